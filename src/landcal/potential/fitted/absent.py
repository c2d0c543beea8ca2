"""Keeping classes that no map has, and no run can bring in, from costing the fitted model time and memory."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from landcal.potential.classic import forbidden_transitions
from landcal.potential.fitted.layers import uses_on
from landcal.potential.interface import FusedPotentials, Part, Potentials, Step
from landcal.potential.kernel import PotentialInputs
from landcal.study.arrays import Floats, Integers, LandUse, Mask
from landcal.study.cache import per_project
from landcal.study.model import Model
from landcal.study.occurrence import classes_on_map, unreachable
from landcal.study.project import Project


def vacant_in_use(project: Project, model: Model, targets: frozenset[str]) -> frozenset[int]:
    """A vacant class that is none of the model's `targets` is taken only where all others are ruled out."""
    legend = project.legend
    vacant = frozenset(legend.having("vacant"))
    if project.zoning or project.placements or forbidden_transitions(project, model):
        return vacant
    if not all(vacant & classes_on_map(project, year) for year in project.landuse):
        return vacant
    return vacant & set(map(legend.index, targets))


def without_absent(project: Project, model: Model, targets: frozenset[str] = frozenset()) -> Project:
    """The project with such classes as features."""
    absent = unreachable(project, vacant_in_use(project, model, targets)) & set(project.legend.dynamic)
    return _as_features(project, absent) if absent else project


@per_project
def _as_features(project: Project, absent: frozenset[int]) -> Project:
    roles = ("feature" if position in absent else role for position, role in enumerate(project.legend.roles))
    return replace(project, legend=replace(project.legend, roles=tuple(roles)))


def within(fewer: Project, model: Model) -> Model:
    """The model without what acts on the classes that `without_absent` has made features."""
    legend = fewer.legend
    fixed = set(legend.named(legend.having("feature")))
    rules = {pair: curve for pair, curve in model.rules.items() if pair[0] not in fixed}
    return replace(model, rules=rules, effects=tuple(own for own in model.effects if own.on not in fixed))


class WithAbsent(FusedPotentials):
    """A run's potentials, from those of the same run `without_absent`. The absent classes are ruled out."""

    def __init__(self, project: Project, fewer: Project, start: int, potentials: Potentials) -> None:
        self._fewer, self._potentials = fewer, potentials
        self.resolution, self.largest = potentials.resolution, potentials.largest
        self._classes = np.array(fewer.legend.dynamic, np.uint8)
        self._uses = project.legend.use_table[self._classes].astype(np.int64)
        self._functions = self._uses[: len(fewer.legend.functions)]
        self._present = uses_on(fewer, fewer.observed(start), start)

    def _narrowed(self, step: Step) -> Step:
        demand, some = step.demand, self._functions
        return replace(
            step,
            project=self._fewer,
            present=self._present,
            classes=self._classes,
            forbidden=step.forbidden[self._uses],
            demand=demand and replace(demand, cells=demand.cells[some], regional=demand.regional[some]),
        )

    def update(self, cells: Integers, old: LandUse, new: LandUse) -> None:
        self._present.put(cells, self._fewer.legend.use_table[new])
        self._potentials.update(cells, old, new)

    def inputs(self, step: Step) -> PotentialInputs:
        own = self._potentials.inputs(self._narrowed(step))
        planes = np.full(len(step.classes), -1)
        planes[self._uses] = np.arange(len(self._uses))
        return step.plain_inputs(own.effect)._replace(
            added=own.added, first_vacant=own.first_vacant, planes=planes
        )

    def parts(self, model: Model, step: Step, cells: Integers) -> Iterator[Part]:
        return self._renumbered(self._potentials.parts(model, self._narrowed(step), cells))

    def adjustments(self, step: Step, cells: Integers, parts: Floats) -> Iterator[Part]:
        yield from self._renumbered(
            self._potentials.adjustments(self._narrowed(step), cells, parts[self._uses])
        )
        for use in np.setdiff1d(np.arange(len(parts)), self._uses).tolist():
            yield Part(use, "run", "in no map and no demand", np.full(len(cells), -np.inf))

    def _renumbered(self, parts: Iterator[Part]) -> Iterator[Part]:
        return (part._replace(use=int(self._uses[part.use])) for part in parts)

    def chances(self, step: Step, regional: Mask) -> Floats | None:
        own = self._potentials.chances(self._narrowed(step), regional[self._functions])
        return None if own is None else _among_zeros(own, self._uses, len(step.classes))

    def zone_sums(self, step: Step) -> Floats:
        own = self._potentials.zone_sums(self._narrowed(step))
        return _among_zeros(own, self._functions, len(step.project.legend.functions))


def _among_zeros(rows: Floats, places: Integers, count: int) -> Floats:
    whole = np.zeros((count, *rows.shape[1:]), rows.dtype)  # the system lends only the pages that get written
    whole[places] = rows
    return whole
