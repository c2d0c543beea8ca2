"""The fitted model's own parameters. Its rules and site effects are those of `Model`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Literal, NamedTuple, Self

import pandas as pd

from landcal.errors import InputError
from landcal.potential.fitted.absent import WithAbsent, within, without_absent
from landcal.potential.fitted.layers import layer_named
from landcal.potential.interface import PotentialModel, Potentials
from landcal.study.model import Curve, Model, SiteEffect
from landcal.study.project import Project

_REMEMBERED = 5  # intervals
_RANGES = {"unit": (1e-12, inf), "interval": (1, 1000), "refresh": (1, 1000), "patch_width": (0, 100)}


class Deviation(NamedTuple):
    """How one curve moved in one resample of the map's blocks: a rule, or a driver's effect on a side."""

    resample: int
    side: Literal["rule", "gain", "loss"]
    on: str
    of: str
    curve: Curve


@dataclass(frozen=True)
class FittedPotentialModel(PotentialModel):
    """The log odds of each transition, as docs/fitted.md defines them.

    Attributes:
        unit: The weight of a rule that is worth 1 in log odds. Site effects are in log odds themselves.
        interval: The years that the odds are for, and in which memory fades by half.
        refresh: The years after which rules and surroundings are worked out anew from the simulated map.
        transitions: (from, to, odds) as observed over such an interval. They set how much changes.
        patch_width: In cells, the width of the Gaussian over which a realisation's errors are alike.
        leapfrog: (function, log odds) that a realisation adds where the function is not within two cells.
        deviations: Each realisation adds those of one resample to the curves.
    """

    name = "fitted"

    unit: float = 10.0
    interval: int = 10
    refresh: int = 10
    transitions: tuple[tuple[str, str, float], ...] = ()
    patch_width: float = 1.0
    leapfrog: tuple[tuple[str, float], ...] = ()
    deviations: tuple[Deviation, ...] = ()

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not (
                isinstance(value := getattr(self, name), int | float) and low <= value <= high and value < inf
            ):
                raise InputError(
                    f"The fitted model's {name} is {value!r}; give a number from {low:g} to {high:g}."
                )
        if wrong := [row for row in self.transitions if not 0 <= row[2] < inf]:
            raise InputError(f"The fitted model has the transition {wrong[0]}; give odds of 0 or more.")

    def __repr__(self) -> str:
        return f"<landcal.FittedPotentialModel: odds over {self.interval} years>"

    def start(self, project: Project, model: Model, year: int, seed: int) -> Potentials:
        from landcal.potential.fitted.run import FittedPotentials  # which imports this module

        if (fewer := without_absent(project, model, self.targets)) is project:
            return FittedPotentials(project, model, self, year, seed)
        return WithAbsent(
            project, fewer, year, FittedPotentials(fewer, within(fewer, model), self, year, seed)
        )

    @property
    def targets(self) -> frozenset[str]:
        """The classes that cells were seen to turn to."""
        return frozenset(target for _, target, _ in self.transitions)

    def memory_left(self, years: int) -> float:
        """The share of memory that still acts so far into a run. The last traces are not worth their time."""
        return float(0.5 ** (years / self.interval)) if years <= _REMEMBERED * self.interval else 0.0

    def without(self, on: str, of: str) -> Self:
        """With nothing left that involves a pair of classes, or a class and a driver."""
        return replace(
            self,
            leapfrog=tuple(row for row in self.leapfrog if (row[0], row[0]) != (on, of)),
            deviations=tuple(own for own in self.deviations if (own.on, own.of) != (on, of)),
        )

    def saved(self) -> tuple[Mapping[str, Any], Mapping[str, pd.DataFrame]]:
        keys = {name: getattr(self, name) for name in _RANGES} | {"leapfrog": dict(self.leapfrog)}
        points = [(*own[:4], *point) for own in self.deviations for point in own.curve.points]
        return keys, {
            "transitions": pd.DataFrame(self.transitions, columns=["from", "to", "odds"]),
            "deviations": pd.DataFrame(points, columns=[*Deviation._fields[:4], "value", "change"]),
        }

    @classmethod
    def restored(cls, keys: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Self:
        points: dict[tuple[Any, ...], list[tuple[float, float]]] = {}
        for *key, value, change in tables["deviations"].itertuples(index=False):
            points.setdefault(tuple(key), []).append((value, change))
        rows = tables["transitions"][["from", "to", "odds"]].itertuples(index=False)
        return cls(
            **{
                **keys,
                "leapfrog": tuple((name, float(odds)) for name, odds in keys.get("leapfrog", {}).items()),
            },
            transitions=tuple((source, target, float(odds)) for source, target, odds in rows),
            deviations=tuple(Deviation._make([*key, Curve.through(own)]) for key, own in points.items()),
        )


def is_fitted(model: Model) -> bool:
    return isinstance(model.potential, FittedPotentialModel)


def subject(effect: SiteEffect) -> str:
    """The class or driver that a fitted model's site effect is about; empty for change of any kind."""
    return layer_named(effect.kind, effect.layer).of
