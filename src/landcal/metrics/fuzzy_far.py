"""Fuzzy memberships at any radius, from exact distance transforms.

Along a row, the squared distance from column q to a source in column x, g rows away, is
`(g^2 + x^2) - 2 x q + q^2`. So the nearest source is on the lower convex hull of the points
`(x, g^2 + x^2)`. Only columns with a source and cells that ask are visited, which keeps rare
transitions cheap. Indices are unsigned, to spare Numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np

from landcal.jit import leaf
from landcal.metrics.contingency import ContingencyTables
from landcal.metrics.fuzzy_near import CELLS_WORTH_A_THREAD, Levels
from landcal.metrics.padded import NONE, ONE, WORD, PaddedGrid, first, holding, lowest
from landcal.study.arrays import Array, LandUse
from landcal.workers import at_most, thread_count, together

_NEVER = 1 << 30  # a row beyond every map


class _Cells(NamedTuple):
    """The cells of one original class, row by row."""

    starts: Array  # where each row begins
    column: Array
    own: LandUse  # the class in the map whose memberships are wanted, and a word to spare
    other: LandUse


class _Sweep(NamedTuple):
    """The working state of a distance transform. All but `below` have the length of a row."""

    below: Array  # for each source cell, the row of the next one in its column
    columns: Array  # those that have a source
    previous: Array  # by column, the row of the last source passed
    following: Array  # and of the next
    xs: Array  # the hull
    ys: Array


class FarCounter:
    """Counts memberships against one actual map, an original class at a time."""

    def __init__(
        self, padded: PaddedGrid, original: LandUse, actual: LandUse, grades: Array, levels: Levels
    ) -> None:
        self.padded, self.original, self.actual = padded, original, actual
        self.grades, self.levels = grades, levels

    def __call__(
        self, simulated: LandUse, counted: ContingencyTables, agreement: Array
    ) -> tuple[Array, Array]:
        """The summed agreement of each pair of different classes, observed and expected."""
        observed, expected = np.zeros((2, *self.grades.shape))
        rows, stride = self.original.shape
        for was in np.flatnonzero(counted.actual.any(1)):
            places = np.flatnonzero(self.original == was)
            starts = np.searchsorted(places, np.arange(rows + 1) * stride)
            column = (places - places // stride * stride).astype(np.uint32)
            became, made = (np.pad(laid.take(places), (0, WORD)) for laid in (self.actual, simulated))
            in_actual, in_simulated = (
                np.flatnonzero(counted.actual[was]),
                np.flatnonzero(counted.simulated[was]),
            )
            sides = [
                (_Cells(starts, column, became, made), in_actual, in_simulated, self.grades),
                (_Cells(starts, column, made, became), in_simulated, in_actual, self.grades.T),
            ]
            # A cell costs ten times as much here as within a short radius.
            with at_most(1 if 10 * places.size < CELLS_WORTH_A_THREAD else thread_count()):
                (one, level), (two, also) = together(lambda side: self._side(*side), sides)
            pairs = np.einsum("jil,ijl,l->ij", one, two, self.levels.steps)
            expected[np.ix_(in_actual, in_simulated)] += pairs / places.size
            near = np.flatnonzero(np.maximum(level, also, out=level) < self.levels.steps.size)
            values = self.levels.values.take(level.take(near))
            pair = became.take(near) * np.intp(len(observed)) + made.take(near)
            observed += np.bincount(pair, values, observed.size).reshape(observed.shape)
            if agreement.size:
                agreement.put(places.take(near), values)
        return observed, expected

    def _side(self, cells: _Cells, owned: Array, targets: Array, grades: Array) -> tuple[Array, Array]:
        """Cells by target class, own class and level or better; and each wrong cell's other level."""
        numbers, similar = np.zeros(len(grades), np.uint8), np.full((targets.size, len(grades)), -1)
        numbers[owned], similar[:, owned] = np.arange(owned.size), grades[np.ix_(owned, targets)].T
        nothing, size = self.levels.steps.size, cells.column.size
        counts, level = (
            np.zeros((targets.size, owned.size, nothing), np.int32),
            np.full(size, nothing, np.uint32),
        )
        below, best = np.empty(size, np.int32), np.empty(size, np.uint32)
        sweep = _Sweep(below, *np.empty((5, self.original.shape[1]), np.int64))
        _count(cells, sweep, best, numbers, targets, similar, self.levels.table, counts, level)
        return counts, level


@leaf
def _count(
    cells: _Cells,
    sweep: _Sweep,
    best: Array,
    numbers: Array,
    targets: Array,
    grades: Array,
    table: Array,
    counts: Array,
    in_other: Array,
) -> None:
    """One transform for each class that is like a target; `best` carries the levels from one to the next."""
    nothing, limit = counts.shape[2], table.shape[1] - 1
    for number in range(targets.size):
        target, histogram, similar = targets[number], counts[number], 0
        for grade in grades[number]:
            similar += grade >= 0
        done = 0
        for source in range(grades.shape[1]):
            if grades[number, source] < 0:
                continue
            done += 1
            levels, used = table[grades[number, source]], _link(cells, sweep, source)
            for row in range(cells.starts.size - 1):
                if not _advance(cells, sweep, row, source, target):
                    continue
                if not _hull(sweep, row, used, limit) and similar == 1:
                    continue
                nearest, end = NONE, cells.starts[row + 1]
                for at in range(cells.starts[row], end, WORD):
                    asking = ~holding(cells.own, at, target) & lowest(end - at)
                    while asking:
                        cell = np.uint64(at + first(asking))
                        asking &= asking - ONE
                        nearest, squared = _nearest(sweep.xs, sweep.ys, nearest, cells.column[cell])
                        level = levels[np.uint64(min(squared, limit))]
                        if done > 1:
                            level = min(level, best[cell])
                        if done < similar:
                            best[cell] = level
                        elif level < nothing:
                            histogram[numbers[cells.own[cell]], level] += 1
                            if cells.other[cell] == target:
                                in_other[cell] = level
        for row in range(histogram.shape[0]):
            for step in range(1, nothing):
                histogram[row, step] += histogram[row, step - 1]


@leaf
def _link(cells: _Cells, sweep: _Sweep, source: int) -> int:
    """Chain the sources of each column, from the bottom up. Returns how many columns have one."""
    for column in range(sweep.columns.size):
        sweep.previous[column], sweep.following[column] = -_NEVER, _NEVER
    for row in range(cells.starts.size - 2, -1, -1):
        end = cells.starts[row + 1]
        for at in range(cells.starts[row], end, WORD):
            sources = holding(cells.own, at, source) & lowest(end - at)
            while sources:
                cell = np.uint64(at + first(sources))
                sources &= sources - ONE
                sweep.below[cell] = sweep.following[cells.column[cell]]
                sweep.following[cells.column[cell]] = row
    used = 0
    for column in range(sweep.columns.size):
        sweep.columns[used] = column
        used += sweep.following[column] != _NEVER
    return used


@leaf
def _advance(cells: _Cells, sweep: _Sweep, row: int, source: int, target: int) -> bool:
    """Pass a row's sources. Returns whether any of its cells needs a distance."""
    asking, end = NONE, cells.starts[row + 1]
    for at in range(cells.starts[row], end, WORD):
        asking |= ~holding(cells.own, at, target) & lowest(end - at)
        sources = holding(cells.own, at, source) & lowest(end - at)
        while sources:
            cell = np.uint64(at + first(sources))
            sources &= sources - ONE
            sweep.previous[cells.column[cell]], sweep.following[cells.column[cell]] = row, sweep.below[cell]
    return bool(asking)


@leaf
def _thin(xs: Array, ys: Array, points: np.uint64) -> np.uint64:
    """Drop the points that lie above the line between their neighbours. Returns how many are left.

    It has no branch to mispredict, so on ragged maps it does most of the hull's work at less cost.
    """
    kept, x, y, run, rise = NONE, xs[0], ys[0], 0, -1
    for point in range(ONE, points):
        next_x, next_y = xs[point], ys[point]
        xs[kept], ys[kept] = x, y
        kept += np.uint64(rise * (next_x - x) < (next_y - y) * run)
        run, rise, x, y = next_x - x, next_y - y, next_x, next_y
    xs[kept], ys[kept] = x, y
    return kept + ONE


@leaf
def _hull(sweep: _Sweep, row: int, used: int, limit: int) -> bool:
    """The lower hull of the columns with a source in reach, if any. A far point closes it."""
    xs, ys, points = sweep.xs, sweep.ys, NONE
    for k in range(used):
        x = sweep.columns[k]
        gap = min(row - sweep.previous[np.uint64(x)], sweep.following[np.uint64(x)] - row)
        xs[points], ys[points] = x, gap * gap + x * x
        points += np.uint64(gap * gap < limit)
    while points > 16:  # for as long as a pass drops an eighth
        before, points = points, _thin(xs, ys, points)
        if 8 * points > 7 * before:
            break
    top, last_x, last_y, run, rise = NONE, xs[0], ys[0], 0, -1
    for point in range(ONE, points):
        x, y = xs[point], ys[point]
        while rise * (x - last_x) >= (y - last_y) * run:
            top -= ONE
            last_x, last_y = xs[top], ys[top]
            run, rise = (last_x - xs[top - ONE], last_y - ys[top - ONE]) if top else (0, -1)
        top += ONE
        xs[top], ys[top] = x, y
        run, rise, last_x, last_y = x - last_x, y - last_y, x, y
    end = top + np.uint64(points > 0)
    xs[end], ys[end], xs[end + ONE], ys[end + ONE] = 0, _NEVER**2, 0, _NEVER**2
    return bool(points)


@leaf
def _nearest(xs: Array, ys: Array, point: np.uint64, column: int) -> tuple[np.uint64, int]:
    """The hull's nearest point to a column, searching on from `point`, and its squared distance."""
    q = np.int64(column)
    here = ys[point] - 2 * q * xs[point]
    while True:
        further = ys[point + ONE] - 2 * q * xs[point + ONE]
        if further >= here:
            return point, here + q * q
        here, point = further, point + ONE
