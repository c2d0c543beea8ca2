"""Log odds as whole numbers, and the prices and inertia at which each class gains and loses so much."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from landcal.jit import kernel, leaf
from landcal.potential.kernel import BARRED, FIXED, noise_offset, uniforms
from landcal.potential.lanes import LANES, clipped, every, load, prefetch, rint, store, where
from landcal.potential.stretches import on_stretches
from landcal.study.arrays import Floats, Integers, LandUse, Mask, int64, uint64
from landcal.workers import at_most

BINS_A_UNIT, _STEPS_A_BIN = 64, 1024
STEP = 1 / (BINS_A_UNIT * _STEPS_A_BIN)  # of log odds
LOWEST, HIGHEST = -40, 24  # log odds outside these count as equal
_BINS = (HIGHEST - LOWEST) * BINS_A_UNIT
_FIRST = LOWEST * BINS_A_UNIT * _STEPS_A_BIN
_BINS_AT_ONCE = 8 << 20  # each thread counts in a histogram of its own
_LAST_TO_CHANGE = round((LOWEST + 1) / STEP)


class Ranking:
    """The allocator's potentials, with a histogram of the log odds of each transition.

    Attributes:
        steps: (rows, dynamic classes, columns) log odds against staying.
    """

    def __init__(
        self, scores: Floats, present: LandUse, stretches: Integers, classes: Mapping[int, int]
    ) -> None:
        """Takes over the memory of the log odds against staying, and spreads each evenly over its bin.

        Then the counts above any threshold are known, however many cells had the same score.
        Only the dynamic `classes` are counted; any other comes after all of them, in every cell. Their legend
        positions decide how ties fall, so that this is the same in every scenario.
        """
        uses, positions = np.array(list(classes), int), np.zeros(scores.shape[1], int)
        positions[uses], shape = list(classes.values()), (len(uses) + 1, len(uses) + 1, _BINS)
        self.steps, self._uses = scores.view(np.int32), uses
        # A last row and column of the histogram take what is not counted.
        self._place = np.full(FIXED + 1, len(uses), np.int32)
        self._place[uses] = np.arange(len(uses))

        def spread(some: Integers) -> Integers:
            counts = np.zeros(shape, np.int32)
            _spread(scores, self.steps, present, some, _places_in_a_bin(), positions, self._place, counts)
            return counts

        with at_most(1 + _BINS_AT_ONCE // math.prod(shape)):
            self._counts, *others = on_stretches(spread, stretches, len(uses))
        for counts in others:
            self._counts += counts
        self._above = np.zeros((len(uses), len(uses), _BINS + 1), np.int32)

    def change(self, cells: Integers, old: LandUse, new: LandUse, closed: Mask) -> None:
        """Make cells the last to change again. `closed` is what each may not take, by dynamic class."""
        _change(self.steps, cells, old, new, closed, self._place, self._counts)

    def thresholds(self, gains: Floats, losses: Floats) -> Floats:
        """The steps to add to each class where it is new (row 0) and held, for about these gains and losses.

        A cell that passes for two classes counts twice, so somewhat fewer will change.
        """
        found, added = np.zeros((2, len(self._uses))), np.zeros((2, self.steps.shape[1]))
        _count_above(self._counts, self._above)
        _find_thresholds(self._above, np.array([gains, losses], float).take(self._uses, axis=1), found)
        added[0] = 4.0 * LOWEST
        added[:, self._uses] = found
        return np.asarray(np.rint(added / STEP), np.float32)


@cache
def _places_in_a_bin() -> Floats:
    return np.floor(uniforms() * _STEPS_A_BIN).astype(np.float32)


@kernel
def _spread(
    scores: Floats,
    steps: Integers,
    present: LandUse,
    stretches: Integers,
    drawn: Floats,
    positions: Integers,
    place: Integers,
    counts: Integers,
) -> None:
    (_, uses, columns), zero = scores.shape, every(0)
    bins, rows = np.empty(columns + LANES, np.int32), np.empty(columns, np.int32)
    for i in range(len(stretches)):
        y, x0, x1 = stretches[i, 0], stretches[i, 1], stretches[i, 2]
        classes = present[y, x0:x1]
        for x in range(len(classes)):
            rows[x] = place[classes[x]] * counts[0].size
        for use in range(uses):
            for x in range(x0, x1, LANES):
                at, held = (y * uses + use) * columns + x, load(present, y * columns + x, False)
                score, within = (
                    load(scores, at, False),
                    load(drawn, noise_offset(0, 0, positions[use], y, x), True),
                )
                own = rint(
                    clipped((score - every(LOWEST)) * every(BINS_A_UNIT) - every(0.5), zero, every(_BINS - 1))
                )
                possible, moves = every(-np.inf) < score, (held != every(FIXED)) & (held != every(use))
                step = where(possible, own * every(_STEPS_A_BIN) + every(_FIRST) + within, every(BARRED))
                store(steps, at, where(moves, step, zero), x1 - x)
                # What is not counted is scattered too, since adding to one place again and again is slow.
                unused = every((len(counts) - 1) * _BINS) + within
                store(bins, x - x0, where(moves & possible, own + every(place[use] * _BINS), unused), LANES)
            _add_one(counts.reshape(-1), rows[: len(classes)], bins)


@leaf
def _add_one(counts: Integers, rows: Integers, bins: Integers) -> None:
    for x in range(len(rows)):
        counts[np.uint32(rows[x] + bins[x])] += 1


@leaf
def _bin(step: int) -> int:
    return uint64(step - _FIRST) // uint64(_STEPS_A_BIN)


@kernel
def _change(
    steps: Integers,
    cells: Integers,
    old: LandUse,
    new: LandUse,
    closed: Mask,
    place: Integers,
    counts: Integers,
) -> None:
    _, uses, columns = steps.shape
    flat, first = steps.reshape(-1), np.empty(len(cells), np.int64)
    for i in range(len(cells)):
        first[i] = cells[i] + int64(uint64(cells[i]) // uint64(columns)) * (uses - 1) * columns
    for i in range(len(cells)):
        before, after = uint64(place[old[i]]), uint64(place[new[i]])
        for use in range(uses):
            prefetch(flat, first[min(i + 8, len(cells) - 1)] + use * columns)
            at = uint64(first[i] + use * columns)
            target, step = uint64(place[use]), flat[at]
            if use != old[i] and step != BARRED:
                counts[before, target, _bin(step)] -= 1
            flat[at] = 0 if use == new[i] else BARRED if closed[i, use] else _LAST_TO_CHANGE
            counts[after, target, _bin(_LAST_TO_CHANGE)] += use != new[i] and not closed[i, use]


@kernel
def _count_above(counts: Integers, above: Integers) -> None:
    for source in range(len(above)):
        for target in range(len(above)):
            own, out, total = counts[source, target], above[source, target], 0
            for end in range(_BINS if source != target else 0, 0, -BINS_A_UNIT):
                total = _count_unit(own[end - BINS_A_UNIT : end], out[end - BINS_A_UNIT : end], total)


@leaf
def _count_unit(counts: Integers, above: Integers, total: int) -> int:
    """Most units of log odds hold no cells, which vector code finds at once."""
    held = np.int32(0)
    for at in range(BINS_A_UNIT):
        held |= counts[at]
        above[at] = total
    for at in range(BINS_A_UNIT if held else 0):
        total += counts[uint64(BINS_A_UNIT - 1 - at)]
        above[uint64(BINS_A_UNIT - 1 - at)] = total
    return total


@leaf
def _flow(above: Integers, added: Floats, side: int, use: int) -> float:
    """A class's gains (side 0) or losses (side 1)."""
    total = 0.0
    for other in range(len(above)):
        source, target = (use, other) if side else (other, use)
        place = min(max((added[1, source] - added[0, target] - LOWEST) * BINS_A_UNIT, 0.0), _BINS - 1e-6)
        counts, at = above[source, target], int64(place)
        total += counts[at] + (place - at) * (counts[at + 1] - counts[at])
    return total


@leaf
def _meet(above: Integers, added: Floats, side: int, use: int, wanted: float) -> bool:
    """Move one threshold until its flow is as wanted. Returns whether it was so already."""
    step, heading = 1 / 16, 0
    for tries in range(50):
        lacking = wanted - _flow(above, added, side, use)
        if abs(lacking) < 0.4 + 0.002 * wanted or step < 1e-5:
            return tries == 0
        # Steps double until the flow is passed, and then halve.
        direction = 1 if (lacking > 0) != (side == 1) else -1
        heading = direction if heading == 0 or heading == direction else 2
        step = step / 2 if heading == 2 else min(2 * step, 4)
        added[side, use] = min(max(added[side, use] + direction * step, 2 * LOWEST), -2 * LOWEST)
    return True


@kernel
def _find_thresholds(above: Integers, wanted: Floats, added: Floats) -> None:
    for _ in range(40):
        met = True
        for side in (1, 0):
            for use in range(len(above)):
                met &= _meet(above, added, side, use, wanted[side, use])
        if met:
            break
