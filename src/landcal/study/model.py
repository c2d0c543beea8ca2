"""Everything that calibration fits, and that a saved model holds."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import inf, isfinite
from operator import le
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from landcal.errors import InputError
from landcal.study import limits
from landcal.study.arrays import Floats
from landcal.study.regional_parameters import RegionalModel

if TYPE_CHECKING:
    from landcal.allocation.interface import Allocator
    from landcal.potential.interface import PotentialModel


@dataclass(frozen=True)
class Curve:
    """Points in rising order of `x`: a distance in cells for a rule, a layer's value for a site effect."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    def __init__(self, x: Iterable[float], y: Iterable[float]) -> None:
        try:
            x, y = tuple(x), tuple(y)  # a curve is a cache key, which a list cannot be
            sound = 0 < len(x) == len(y) and all(map(isfinite, x + y)) and all(map(le, x, x[1:]))
        except TypeError:
            sound = False
        if not sound:
            raise InputError(
                f"A curve needs one or more rising x and a y for each, all finite numbers, not {x} and {y}. "
                "Curve.through takes (x, y) points in any order."
            )
        object.__setattr__(self, "x", x)
        object.__setattr__(self, "y", y)

    @classmethod
    def through(cls, points: Iterable[tuple[float, float]]) -> "Curve":
        """The curve through (x, y) points given in any order."""
        ordered = sorted((float(x), float(y)) for x, y in points)
        return cls(tuple(x for x, _ in ordered), tuple(y for _, y in ordered))

    @property
    def points(self) -> list[tuple[float, float]]:
        return list(zip(self.x, self.y, strict=True))

    def times(self, factor: float) -> "Curve":
        return Curve(self.x, (y * factor for y in self.y))

    def weight(self, distance: ArrayLike) -> Floats:
        """A rule's weight: level before the first point, 0 past the last."""
        return np.asarray(np.interp(np.asarray(distance, float), self.x, self.y, right=0.0))


Allocation = Literal["greedy", "optimal"]
SiteKind = Literal["driver", "surroundings", "memory"]
Side = Literal["both", "gain", "loss"]
Rules = Mapping[tuple[str, str], Curve]  # keyed by (on, of) class names

_ALLOCATIONS, _SITE_KINDS = get_args(Allocation), get_args(SiteKind)
_WILDEST = 20  # alpha; files stop at 5, and sensitivity tries up to four times as much
_WHOLE, _FLAG = (int, np.integer), (bool, np.bool_)
_REAL = (*_WHOLE, float, np.floating)


def _require(part: object, name: str, holds: object, expected: str) -> None:
    if not holds:
        raise InputError(f"{type(part).__name__}.{name} is {getattr(part, name)!r:.200}; give {expected}.")


def _within(value: Any, low: float, high: float = inf) -> bool:
    return isinstance(value, _REAL) and bool(low <= value <= high and value < inf)


def _all_are(kind: type, items: object) -> bool:
    return isinstance(items, Collection) and all(issubclass(own, kind) for own in set(map(type, items)))


def _has(instance: object, method: str) -> bool:
    """The interfaces lie above this package, so their methods stand in for their types."""
    return callable(getattr(type(instance), method, None))


def _is_pair(names: object) -> bool:
    return isinstance(names, tuple) and len(names) == 2


@dataclass(frozen=True)
class SiteEffect:
    """What a layer adds to a class's potential; level past the curve's ends, and 0 in gaps.

    The layer is one of the project's drivers, a view of a cell's surroundings, or a memory of where change
    happened. For a categorical driver the curve has a point for each category, and others add nothing.
    In a fitted model the effect is in log odds, and may act only on a "gain" or on a "loss" of the class.
    """

    on: str
    kind: SiteKind
    layer: str
    curve: Curve
    side: Side = "both"

    def __post_init__(self) -> None:
        _require(self, "kind", self.kind in _SITE_KINDS, "'driver', 'surroundings' or 'memory'")
        _require(self, "curve", isinstance(self.curve, Curve), "a Curve")
        _require(self, "side", self.side in get_args(Side), "'both', 'gain' or 'loss'")

    @property
    def title(self) -> str:
        """The layer, and the side that it acts on."""
        return self.layer if self.side == "both" else f"{self.layer} ({self.side})"


@dataclass(frozen=True)
class Access:
    """How much a class needs one link type: `decay / (decay + distance)`, or one minus that if it repels."""

    on: str
    network: str  # the name of a distance driver
    decay: float  # cells
    weight: float = 1.0
    repels: bool = False

    def __post_init__(self) -> None:
        _require(self, "decay", _within(self.decay, 0) and self.decay, "a distance in cells above 0")
        _require(self, "weight", _within(self.weight, 0, 1), "a number from 0 to 1")
        _require(self, "repels", isinstance(self.repels, _FLAG), "True or False")


@dataclass(frozen=True)
class Suitability:
    """How well a driver's values suit a class, from 0 to 1. A class's factors multiply.

    The curve is level past its ends. A gap in the driver, or a category without a point, counts as `default`.
    """

    on: str
    driver: str
    curve: Curve
    default: float = 1.0

    def __post_init__(self) -> None:
        sound = isinstance(self.curve, Curve) and all(_within(y, 0, 1) for y in self.curve.y)
        _require(self, "curve", sound, "a Curve with values from 0 to 1")
        _require(self, "default", _within(self.default, 0, 1), "a number from 0 to 1")


@dataclass(frozen=True, eq=False)
class Model:
    """A land-use model, a regional model, or both. It knows classes, sectors and regions by name."""

    rules: Rules = field(default_factory=dict)
    radius: int = 8
    alpha: float = 0.5  # 0 switches the random term off
    amplitude: float = 1.0
    allocation: "Allocation | Allocator" = "greedy"
    effects: tuple[SiteEffect, ...] = ()
    layers: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    accessibility: tuple[Access, ...] = ()
    forbidden: frozenset[tuple[str, str]] = frozenset()  # (from, to) class names
    regional: RegionalModel | None = None
    fitted_until: int | None = None  # the last year that calibration saw
    log: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # how it was fitted; never steers a run
    deterministic_vacant: bool = False  # vacant classes have no random term, and keep their cells in a tie
    cell_size: float | None = None  # metres on the ground; None runs on cells of any size
    potential: "PotentialModel | None" = None  # None is the classic one, which reads the fields above
    suitability: tuple[Suitability, ...] = ()  # of the classic model; multiplies the project's own

    def __post_init__(self) -> None:
        radius, size, until = self.radius, self.cell_size, self.fitted_until
        whole = isinstance(radius, _WHOLE) and 0 <= radius <= limits.RADIUS
        _require(self, "radius", whole, f"a whole number of cells from 0 to {limits.RADIUS}")
        _require(self, "alpha", _within(self.alpha, 0, _WILDEST), f"a number from 0 to {_WILDEST}")
        _require(self, "amplitude", _within(self.amplitude, 0), "a number of 0 or more")
        known = self.allocation in _ALLOCATIONS or _has(self.allocation, "changes")
        _require(self, "allocation", known, "'greedy', 'optimal' or an instance of Allocator")
        known = self.potential is None or (_has(self.potential, "start") and _has(self.potential, "terms"))
        _require(self, "potential", known, "an instance of PotentialModel, or None")
        _require(self, "deterministic_vacant", isinstance(self.deterministic_vacant, _FLAG), "True or False")
        _require(self, "cell_size", size is None or (_within(size, 0) and size), "metres above 0, or None")
        _require(self, "fitted_until", until is None or isinstance(until, _WHOLE), "a year, or None")
        _require(
            self, "regional", isinstance(self.regional, RegionalModel | None), "a RegionalModel, or None"
        )
        self._check_parts()

    def _check_parts(self) -> None:
        rules = self.rules
        sound = isinstance(rules, Mapping) and all(map(_is_pair, rules)) and _all_are(Curve, rules.values())
        _require(self, "rules", sound, "a Curve for each (on, of) pair of class names")
        _require(self, "effects", _all_are(SiteEffect, self.effects), "a tuple of SiteEffect")
        _require(self, "accessibility", _all_are(Access, self.accessibility), "a tuple of Access")
        _require(self, "suitability", _all_are(Suitability, self.suitability), "a tuple of Suitability")
        fitted = self.potential and self.potential.name == "fitted"
        _require(self, "suitability", not (fitted and self.suitability), "none in a fitted model")
        sound = _all_are(tuple, self.forbidden) and all(map(_is_pair, self.forbidden))
        _require(self, "forbidden", sound, "a set of (from, to) pairs of class names")
        for effect in self.effects:
            if self.potential and self.potential.name != "classic":
                break
            if effect.side != "both":
                raise InputError(
                    f"The effect of {effect.title} on {effect.on} has a side, which needs a fitted model."
                )
            if effect.kind == "memory" and effect.layer not in self.layers:
                raise InputError(
                    f"The model names no layer {effect.layer!r}. Add it to its layers, or remove its effects."
                )

    def __repr__(self) -> str:
        curves = f"{len(self.rules)} rules, {len(self.effects)} site effects"
        kind = f"{type(self.potential).__name__}, " if self.potential else ""
        parts = f"{kind}{curves}, {self.allocation} allocation"
        return f"<landcal.Model: {parts}{', regional model' if self.regional else ''}>"

    @property
    def rules_fitted_until(self) -> int | None:
        """The last year that calibration of the land-use rules saw; None if it fitted only the regions."""
        # Only the log tells calibrated rules from those that were put beside a regional model by hand.
        of_regions = "regional_parameters" in self.log or (self.regional and not self.rules)
        of_maps = "start_rules" in self.log or self.potential is not None
        return None if of_regions and not of_maps else self.fitted_until

    def without_randomness(self) -> "Model":
        """The same model with its random term switched off. A run of it is the most likely one."""
        return replace(self, amplitude=0.0)

    def without_memory(self) -> "Model":
        """The same model with the site effects that remember past change switched off."""
        return replace(self, effects=tuple(e for e in self.effects if e.kind != "memory"), layers={})


def rules_table(rules: Rules) -> pd.DataFrame:
    """Columns: on, of, distance, weight."""
    rows = [(on, of, *point) for (on, of), curve in rules.items() for point in curve.points]
    return pd.DataFrame(rows, columns=["on", "of", "distance", "weight"])


@dataclass(frozen=True, eq=False)
class CalibrationLog(Mapping[str, pd.DataFrame]):
    """How a model was fitted: tables by name, and as curves the rules from which the fit started."""

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    start_rules: Rules | None = None

    @classmethod
    def of(cls, log: Mapping[str, pd.DataFrame]) -> "CalibrationLog":
        """The record for a model's log, which is bare tables if it was read from files."""
        if isinstance(log, CalibrationLog):
            return log
        table = log.get("start_rules", pd.DataFrame())
        if not {"on", "of", "distance", "weight"} <= set(table):
            return cls(log)
        points = table.groupby(["on", "of"], sort=False)[["distance", "weight"]]
        return cls(log, {(str(on), str(of)): Curve.through(own.to_numpy()) for (on, of), own in points})

    def with_tables(self, **tables: pd.DataFrame) -> "CalibrationLog":
        return replace(self, tables={**self.tables, **tables})

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)
