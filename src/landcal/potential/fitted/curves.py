"""Adding curves of a layer to the potentials of classes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from landcal.jit import kernel, leaf
from landcal.potential.lanes import LANES, clipped, every, first_set, load, prefetch, store, take, where
from landcal.study.arrays import Floats, Integers, LandUse
from landcal.study.model import Curve, Side

_SHORTEST = 1e-20  # the length of a ramp between two points at one x
# What an effect does to the odds of taking up its class, and to those of leaving it.
_SIGNS = {"gain": (1, 0), "loss": (0, 1), "both": (1, -1)}


class Ramps(NamedTuple):
    """Curves through the same x, as sums of ramps. A category is a ramp that counts at its start alone."""

    spans: Floats  # (ramps, 2): start and length
    slopes: Floats  # (1 + ramps, dynamic classes + LANES): the value before the first ramp, then each slope
    uses: Integers  # the dynamic classes that have a curve
    categorical: bool


class Curves(NamedTuple):
    """One layer's effects on the log odds of taking up each class, and of leaving it."""

    gains: tuple[Ramps, ...]
    losses: tuple[Ramps, ...]
    uses: frozenset[int]


@lru_cache(maxsize=4096)
def as_ramps(given: Sequence[tuple[int, Side, Curve]], categorical: bool = False) -> Curves:
    """From (dynamic class, side, curve)."""
    sides: tuple[dict[tuple[float, ...], Floats], ...] = {}, {}
    uses = frozenset(use for use, _, _ in given)
    for use, side, curve in given:
        for by_x, sign in zip(sides, _SIGNS[side], strict=True):
            if sign:
                y = by_x.setdefault(curve.x, np.zeros((len(curve.x), max(uses) + LANES)))
                y[:, use] += sign * np.array(curve.y)
    gains, losses = (tuple(_ramps(np.array(x), y, categorical) for x, y in by_x.items()) for by_x in sides)
    return Curves(gains, losses, uses)


def _ramps(x: Floats, y: Floats, categorical: bool) -> Ramps:
    if categorical:
        last = np.append(x[1:] != x[:-1], True)  # of a category that is given twice
        spans, slopes = [x[last], 0 * x[last]], [0 * y[0], *y[last]]
    else:
        lengths = np.maximum(x[1:] - x[:-1], _SHORTEST)
        spans, slopes = [x[:-1], lengths], [y[0], *((y[1:] - y[:-1]) / lengths[:, None])]
    by_ramp = np.array(spans, np.float32).T.copy()
    return Ramps(by_ramp, np.array(slopes, np.float32), np.flatnonzero(y.any(axis=0)), categorical)


@leaf
def _along(ramps: Ramps, ramp: int, seen: Any) -> Any:
    past, zero = seen - every(ramps.spans[ramp, 0]), every(0)
    if ramps.categorical:
        return where(past == zero, every(1), zero)
    return clipped(past, zero, every(ramps.spans[ramp, 1]))


@leaf
def _unless_gap(seen: Any, value: Any) -> Any:
    return where(seen >= every(-np.inf), value, every(0))  # NaN fails every comparison


@kernel
def add_by_class(
    total: Floats,
    present: LandUse,
    stretches: Integers,
    values: Floats,
    ramps: Ramps,
    if_new: float,
    if_held: float,
) -> None:
    """Add to (rows, dynamic classes, columns) potentials, times one factor or the other. Gaps add nothing."""
    _, uses, columns = total.shape
    for i in range(len(stretches)):
        y, x0, x1 = stretches[i, 0], stretches[i, 1], stretches[i, 2]
        for use in ramps.uses:
            for x in range(x0, x1, LANES):
                seen, value = load(values, y * columns + x, False), every(ramps.slopes[0, use])
                for ramp in range(len(ramps.spans)):
                    value = value + every(ramps.slopes[1 + ramp, use]) * _along(ramps, ramp, seen)
                held, at = load(present, y * columns + x, False) == every(use), (y * uses + use) * columns + x
                value = _unless_gap(seen, value * where(held, every(if_held), every(if_new)))
                store(total, at, load(total, at, False) + value, x1 - x)
                prefetch(total, at + uses * columns)  # the next row
                prefetch(values, (y + 1) * columns + x)


@kernel
def add_by_cell(
    leaving: Floats, present: LandUse, stretches: Integers, values: Floats, ramps: Ramps, factor: float
) -> None:
    """Add to a map the curve of each cell's own class, for `LANES` classes in one pass."""
    columns, width, zero = leaving.shape[1], ramps.slopes.shape[1], every(0)
    for i in range(len(stretches)):
        start, end = stretches[i, 0] * columns + stretches[i, 1], stretches[i, 0] * columns + stretches[i, 2]
        for first in range(0, width - LANES + 1, LANES):
            for at in range(start, end, LANES):
                seen, classes = load(values, at, False), load(present, at, False) - every(first)
                own = clipped(classes, zero, every(LANES - 1))
                value = take(load(ramps.slopes, first, True) * every(factor), own)
                for ramp in range(len(ramps.spans)):
                    slopes = load(ramps.slopes, (1 + ramp) * width + first, True) * every(factor)
                    # Adding a half changes no index. It keeps the compiler from splitting the indices
                    # into sixteen numbers before the loop, which is four times as slow.
                    slope = take(slopes, own + every(ramp & 1) * every(0.5))
                    value = value + slope * _along(ramps, ramp, seen)
                value = where(own == classes, _unless_gap(seen, value), zero)
                store(leaving, at, load(leaving, at, False) + value, end - at)


@kernel
def lower_staying(total: Floats, present: LandUse, stretches: Integers, leaving: Floats) -> None:
    """What raises the odds of a loss lowers the potential of the class that a cell has."""
    _, uses, columns = total.shape
    for i in range(len(stretches)):
        y, x0, x1 = stretches[i, 0], stretches[i, 1], stretches[i, 2]
        for use in range(uses):
            for x in range(x0, x1, LANES):
                held, at = load(present, y * columns + x, False) == every(use), (y * uses + use) * columns + x
                if first_set(held, 0) < LANES:
                    lower = where(held, load(leaving, y * columns + x, False), every(0))
                    store(total, at, load(total, at, False) - lower, x1 - x)
                    prefetch(total, at + uses * columns)
