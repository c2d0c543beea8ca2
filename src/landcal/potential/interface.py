"""The interface of a potential model.

Arrays with an axis of dynamic classes follow `Legend.dynamic`: the functions, then the vacant classes.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.potential.kernel import (
    BARRED,
    EFFECT_BITS,
    FIXED,
    PotentialInputs,
    all_potentials,
    noise_table,
    potentials_at,
    resolution,
)
from landcal.potential.neighbourhood import class_profiles, rings, rule_weights
from landcal.potential.suitability import plans_in, zoned_out
from landcal.study.arrays import Floats, Integers, LandUse, Mask
from landcal.study.model import Curve, Model, Rules
from landcal.study.project import Project

if TYPE_CHECKING:
    from landcal.simulation.demand import Demand


POLICY = "suitability, accessibility and zoning"


@dataclass(frozen=True, eq=False)
class Step:
    """A run as it is about to go from `year` to the next. The arrays are the run's own: read them only."""

    project: Project
    start: int
    year: int
    seed: int
    landuse: LandUse  # (rows, columns) legend positions, or 255 for no data
    present: LandUse  # (rows, columns) index of each cell's dynamic class, or 255 where it cannot change
    zone: Integers  # (rows, columns): the regions, then the cells in none; -1 outside the study area
    counts: Integers  # (classes, zones) cells
    classes: Integers  # (dynamic classes,) legend positions
    forbidden: Mask  # (dynamic classes, classes): the changes to one from the other that no cell may make
    stretches: Integers  # (n, 4) row, first column, end column and zone: these cover the `free` cells
    demand: "Demand | None"  # None when the run only asks to look

    @property
    def free(self) -> Mask:
        """The cells that can change."""
        return np.asarray(self.present != FIXED)

    def closed_to(self, use: int) -> Mask:
        """The free cells that zoning or a forbidden transition keeps from turning to a dynamic class."""
        closed = self.forbidden[use].take(self.landuse, mode="clip")
        if plans := plans_in(self.project, self.year):
            closed |= zoned_out(self.project, plans, self.project.legend.names[self.classes[use]])
        return np.asarray(closed & self.free & (self.present != use))

    def plain_inputs(self, steps: Integers) -> PotentialInputs:
        """(rows, dynamic classes, columns) int32 potentials for the fused kernel to take as they are."""
        no_layer = np.full(len(self.classes), -1, np.int64)
        return PotentialInputs(
            steps,
            margin=0,
            use=self.present,
            multipliers=np.empty((0, 0, 0), np.float32),
            multiplier_layer=no_layer,
            unzoned_layer=no_layer,
            perturbed=0,
            noise=noise_table(0, 0),
            seed=self.seed,
            year=self.year,
        )


class Part(NamedTuple):
    """What one term adds to a dynamic class's potential at some cells."""

    use: int
    kind: str
    term: str
    values: Floats


def rule_parts(
    project: Project, rules: Rules, radius: int, landuse: LandUse, cells: Integers
) -> Iterator[Part]:
    """Each rule's weight at distance 0, and its sum over the neighbours."""
    legend, weights = project.legend, rule_weights(project.legend, rules, radius)
    for of in np.flatnonzero(weights.any(axis=(0, 2))).tolist():
        around = class_profiles(landuse, cells, of, radius, weights[:, of] * (rings(radius).distance > 0))
        for use, own in enumerate(weights[:, of]):
            if own[0]:
                kind = "inertia" if legend.dynamic[use] == of else "conversion"
                yield Part(use, kind, legend.names[of], own[0] * (landuse.take(cells) == of))
            if own[1:].any():
                yield Part(use, "rule", legend.names[of], around[:, use])


class Potentials(ABC):
    """The transition potentials of one run. Only `values` is required."""

    resolution = 0.0  # the potential that one whole step of `inputs` stands for
    largest = 2.0 ** (EFFECT_BITS + 1)  # in steps; no potential from `inputs` is further from 0

    @abstractmethod
    def values(self, step: Step) -> Floats:
        """(dynamic classes, rows, columns) potentials, random term included; -inf rules a class out.

        Cells that cannot change are ignored, and the run applies prohibitions itself. Differences under
        about 1e-7 of the largest value are ties.
        """

    def values_at(self, step: Step, cells: Integers) -> Floats:
        """The (dynamic classes, cells) `values` at flat indices."""
        return self.values(step).reshape(len(step.classes), -1)[:, cells]

    def update(self, cells: Integers, old: LandUse, new: LandUse) -> None:  # noqa: B027
        """Take in that these cells (flat indices) changed class (legend positions), new features too."""

    def allowed(self, step: Step) -> Floats:
        """`values`, checked, with -inf where a change is prohibited or the cell cannot change."""
        values, free, name = np.array(self.values(step), np.float32), step.free, type(self).__name__
        if values.shape != (shape := (len(step.classes), *free.shape)):
            raise InputError(
                f"{name}.values has the shape {values.shape}; give {shape}: dynamic classes, rows, columns."
            )
        for use, own in enumerate(values):
            own[~free | step.closed_to(use)] = -np.inf
        if not (values < np.inf).all():
            raise InputError(f"{name}.values gave NaN or +inf in {step.year}; give numbers, or -inf.")
        if (stuck := free & (values.max(axis=0) == -np.inf)).any():
            raise InputError(
                f"{name}.values leaves {stuck.sum():,} cells no class at all in {step.year}. "
                "Give each cell a finite potential for the class that it has."
            )
        return values

    def inputs(self, step: Step) -> PotentialInputs:
        """The potentials as the fused kernel takes them. An override must apply prohibitions itself."""
        values = self.allowed(step)
        possible = values > -np.inf
        needed = resolution(float(np.abs(values).max(where=possible, initial=0)), 1)
        if not needed <= self.resolution <= 16 * needed:
            self.resolution = 4 * needed  # with slack, since last year's prices help only on the same scale
        effect = np.where(possible, np.rint(values / self.resolution), BARRED).transpose(1, 0, 2)
        return step.plain_inputs(effect.astype(np.int32, order="C"))

    def parts(self, model: Model, step: Step, cells: Integers) -> Iterator[Part]:
        """The terms of `values` at some cells (flat indices), in a run without randomness."""
        for use, own in enumerate(self.values_at(step, cells)):
            yield Part(use, "potential", "all terms", own)

    def adjustments(self, step: Step, cells: Integers, parts: Floats) -> Iterator[Part]:
        """What else is in `values`, beyond the (dynamic classes, cells) sums of `parts`."""
        return iter(())

    def chances(self, step: Step, regional: Mask) -> Floats | None:
        """After a run without randomness: each cell's chance of ending in each dynamic class, if known.

        `regional` marks the functions whose demand was by region. With None, many runs are counted instead.
        """
        return None

    def zone_sums(self, step: Step) -> Floats:
        """(functions, zones) sums over the free cells, which a coupled run feeds back to the regions."""
        values, free = self.allowed(step)[: len(step.project.legend.functions)], step.free
        finite = np.nan_to_num(values[:, free], neginf=0)
        return np.array([np.bincount(step.zone[free], own, step.counts.shape[1]) for own in finite], float)


class FusedPotentials(Potentials):
    """Potentials that are first of all `inputs` to the fused kernel, which makes their values."""

    @abstractmethod
    def inputs(self, step: Step) -> PotentialInputs: ...

    def values(self, step: Step) -> Floats:
        return all_potentials(self.inputs(step), len(step.classes), self.resolution)

    def values_at(self, step: Step, cells: Integers) -> Floats:
        return potentials_at(self.inputs(step), len(step.classes), self.resolution, cells)


@dataclass(frozen=True)
class PotentialTerm:
    """One thing that acts on a class's potential."""

    on: str
    kind: str  # "rule", "accessibility", a kind of site effect, or a model's own word
    of: str  # the class or layer that acts
    curve: Curve | None = None


class PotentialModel(ABC):
    """How potentials follow from a map: an immutable value that pickles, held as `Model.potential`.

    To be saved, a subclass sets a `name` of its own, and has `saved` and `restored`.
    """

    name: ClassVar[str] = ""
    by_name: ClassVar[dict[str, type["PotentialModel"]]] = {}  # so that loading need not import any code

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if vars(cls).get("name"):
            cls.by_name[cls.name] = cls

    @abstractmethod
    def start(self, project: Project, model: Model, year: int, seed: int) -> Potentials:
        """A new run's potentials, from the observed map of a year. Runs may go on in parallel."""

    def terms(self, model: Model) -> list[PotentialTerm]:
        """What acts on each class; by default the model's rules, site effects and accessibility."""
        return [
            *(PotentialTerm(on, "rule", of, curve) for (on, of), curve in model.rules.items()),
            *(PotentialTerm(own.on, own.kind, own.title, own.curve) for own in model.effects),
            *(PotentialTerm(link.on, "accessibility", link.network) for link in model.accessibility),
            *(PotentialTerm(own.on, "suitability", own.driver, own.curve) for own in model.suitability),
        ]

    def saved(self) -> tuple[Mapping[str, Any], Mapping[str, pd.DataFrame]]:
        """Keys that TOML can hold, and tables, from which `restored` makes the same model."""
        raise InputError(f"{type(self).__name__} cannot be saved. Give it the methods saved and restored.")

    @classmethod
    def restored(cls, keys: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Self:
        """The model that gave these from `saved`."""
        raise InputError(f"{cls.__name__} cannot be loaded. Give it the method restored.")
