"""Fuzzy memberships within a short radius, counted a word of cells at a time.

A membership is a similarity times the decay at a distance between two cell centres, so it takes few
distinct values. Numbering these *levels*, from 1 down, turns Fuzzy Kappa into counting.

The cells within a distance of a class are its cells' bits shifted by every offset up to that distance.
A word carries `reach` extra cells at either end, so that the shifts need no neighbouring word.
Side 0 is the actual map and side 1 the simulated.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from landcal.errors import InputError
from landcal.jit import leaf
from landcal.metrics.contingency import ContingencyTables
from landcal.metrics.padded import EVERY, MARGIN, NONE, ONE, WORD, PaddedGrid, count, first, holding, matching
from landcal.study.arrays import NODATA, Array, Floats, LandUse
from landcal.workers import thread_count, together

HALVINGS = 40  # a membership below 2^-40, about 1e-12, is taken as 0
MOST_COUNTS = 2**27  # pairs of classes times levels
CELLS_WORTH_A_THREAD = 100_000


@dataclass(frozen=True, eq=False)
class Levels:
    """`values[table[grade, squared distance]]` is a membership; a grade numbers a nonzero similarity."""

    values: Floats  # falling from 1, and ending in 0
    table: Array  # the last column stands for every greater distance
    reach: int  # no cell more rows or columns away than this has any membership

    @property
    def steps(self) -> Floats:
        """The drop from each level to the next: a membership is the sum of the steps from its level on."""
        return self.values[:-1] - self.values[1:]


def grade(similarity: Floats) -> tuple[tuple[float, ...], Array]:
    """The distinct nonzero similarities, and each pair's position among them or -1."""
    distinct = np.unique(similarity[similarity > 0])
    return tuple(distinct), np.where(similarity > 0, np.searchsorted(distinct, similarity), -1)


def levels(
    similarities: tuple[float, ...], halving: float, radius: float, shape: tuple[int, ...], classes: int
) -> Levels:
    """The levels of `similarity * 2^(-distance / halving)` within the radius, on a map of some shape."""
    if not halving > 0:
        raise InputError(f"The halving distance is {halving}; give a number of cells above 0.")
    if not radius >= 0:
        raise InputError(f"The radius is {radius}; give 0 or more cells, or inf for no limit.")
    farthest = min(radius, HALVINGS * halving, math.hypot(*shape))
    # About a quarter of the whole numbers in this range are sums of two squares.
    if max(classes**2 / 4, 1) * len(similarities) * farthest**2 > MOST_COUNTS:
        raise InputError(
            f"A fuzzy comparison of {classes} classes that reaches {farthest:.0f} cells needs too much "
            "memory. Give a smaller radius or halving distance, or fewer distinct similarities."
        )
    return _levels(similarities, float(halving), float(farthest))


@lru_cache(maxsize=4)
def _levels(similarities: tuple[float, ...], halving: float, farthest: float) -> Levels:
    squares = np.arange(int(farthest) + 1) ** 2
    squared = np.unique(np.add.outer(squares, squares))
    squared = squared[np.sqrt(squared) <= farthest]
    memberships = np.outer(similarities, 0.5 ** (np.sqrt(squared) / halving))
    rising = np.unique(np.append(memberships, 0.0))
    table = np.full((len(similarities), squared[-1] + 2), rising.size - 1, np.uint32)
    table[:, squared] -= np.searchsorted(rising, memberships).astype(np.uint32)
    return Levels(rising[::-1].copy(), table, int(farthest))


MOST_LEVELS = 128  # the work grows with the levels; past this, distance transforms are quicker


class _Decay(NamedTuple):
    shifts: Array  # (shift, 2): rows and columns, the nearest first
    within: Array  # (grade, level): how many of the shifts give that level or better
    alike: Array  # (side, class, k): the classes in which a class gives membership, and then the rest
    grades: Array  # their grades


class _Near(NamedTuple):
    """What is known of one side around one word."""

    member: Array  # (class, level): the cells with that membership of the class or better
    reached: Array  # (class,): the cells of other classes with any
    targets: Array  # the classes that reach some cell
    pending: Array  # by row around the word, the cells whose class is still to be spread
    sources: Array  # and those of the class being spread
    discs: Array  # the cells that its first so many shifts reach


class NearCounter:
    """Counts memberships against one actual map, whose own side is counted at the first call only."""

    def __init__(
        self, padded: PaddedGrid, original: LandUse, actual: LandUse, grades: Array, levels: Levels
    ) -> None:
        self.padded, self.original, self.actual, self.levels = padded, original, actual, levels
        shifts = np.indices((levels.reach + 1,) * 2, np.uint8).reshape(2, -1).T
        squared = (shifts**2).sum(1)
        order = np.argsort(squared)[: np.count_nonzero(squared < levels.table.shape[1] - 1)]
        within = (levels.table[:, squared[order], None] <= np.arange(levels.steps.size)).sum(1, np.uint8)
        sides = np.stack([grades, grades.T])
        alike = np.argsort(sides < 0, axis=2, kind="stable")
        self._decay = _Decay(
            shifts[order].copy(), within, alike.astype(np.uint8), np.take_along_axis(sides, alike, 2)
        )
        self._actual_counts: Array | None = None

    def __call__(
        self, simulated: LandUse, counted: ContingencyTables, agreement: Array
    ) -> tuple[Array, Array]:
        """The summed agreement of each pair of different classes, observed and expected."""
        classes, steps, known = self.padded.classes, self.levels.steps, self._actual_counts
        present = counted.tables[:2] > 0
        rows = np.cumsum(present.reshape(2, -1), 1).reshape(present.shape) - 1  # numbers the transitions
        shape, height = (2, rows.max() + 1, classes, steps.size), self.padded.shape[0]
        bands = min(thread_count(), 1 + simulated.size // max(CELLS_WORTH_A_THREAD, math.prod(shape)))

        def count_band(band: int) -> tuple[Array, Array]:
            counts, joint = np.zeros(shape, np.int64), np.zeros((classes, classes, steps.size), np.int64)
            _count(
                self.original.ravel(),
                (self.actual.ravel(), simulated.ravel()),
                (height * band // bands, height * (band + 1) // bands, self.original.shape[1]),
                self._decay,
                (self._scratch(), self._scratch()),
                known is not None,
                (rows, counts, joint),
                self.levels.values,
                agreement.ravel(),
            )
            return counts, joint

        counts, joint = (reduce(iadd, own) for own in zip(*together(count_band, range(bands)), strict=True))
        if known is None:
            known = self._actual_counts = counts[0]
        was, became, made = np.nonzero(present[0, :, :, None] & present[1, :, None, :])
        pairs = (known[rows[0, was, became], made] * counts[1, rows[1, was, made], became]) @ steps
        expected = np.bincount(became * classes + made, pairs / counted.actual.sum(1)[was], classes**2)
        return joint @ steps, expected.reshape(classes, classes)

    def _scratch(self) -> _Near:
        classes, rows, discs = self.padded.classes, 2 * self.levels.reach + 1, len(self._decay.shifts) + 1
        shapes = [(classes, self.levels.values.size - 1), (classes,), (classes,), (rows,), (rows,), (discs,)]
        return _Near(*(np.zeros(shape, np.uint64) for shape in shapes))


@leaf
def _count(
    original: LandUse,
    maps: tuple[LandUse, LandUse],
    band: tuple[int, int, int],
    decay: _Decay,
    sides: tuple[_Near, _Near],
    actual_known: bool,
    out: tuple[Array, Array, Array],
    values: Floats,
    agreement: Array,
) -> None:
    """Count the cells at each level or better: of each map in each other class, and of both in the other's.

    Only cells with the same original class are each other's neighbours. `band` is a range of the map's rows,
    and the length of a laid one.
    """
    (rows, counts, joint), (top, bottom, stride) = out, band
    reach = sides[0].pending.size // 2
    core = (EVERY >> np.uint64(2 * reach)) << np.uint64(reach)
    for row in range(MARGIN + top, MARGIN + bottom):
        for column in range(MARGIN, stride - MARGIN - WORD, WORD - 2 * reach):
            at = row * stride + column - reach
            left = core & ~holding(original, at, NODATA)
            differing = ~matching(maps[0], at, maps[1], at)
            while left:
                was = original[np.uint64(at + first(left))]
                cells = left & holding(original, at, was)
                left ^= cells
                wrong, found = cells & differing, (0, 0)
                for side in range(2):
                    counting, near, targets = side == 1 or not actual_known, sides[side], 0
                    wanted = cells if counting else wrong
                    if wanted:
                        _neighbours(original, was, at, stride, wanted, near.pending)
                        targets = _spread(maps[side], side, at, stride, wanted, decay, near)
                    if counting and targets:
                        _count_own(maps[side], at, cells, near, targets, rows[side, was], counts[side])
                    found = (found[1], targets)
                if found[0] and found[1]:
                    _count_joint(maps, at, wrong, sides, joint, values, agreement)
                for side in range(2):
                    for k in range(found[side]):
                        sides[side].reached[sides[side].targets[k]] = NONE


@leaf
def _neighbours(original: LandUse, was: int, at: int, stride: int, cells: np.uint64, out: Array) -> None:
    """The cells of one original class, in each row around a word, that may be within reach of `cells`."""
    reach = out.size // 2
    for _ in range(reach):
        cells |= (cells << ONE) | (cells >> ONE)
    for k in range(out.size):
        out[k] = cells & holding(original, at + (k - reach) * stride, was)


@leaf
def _spread(
    landuse: LandUse, side: int, at: int, stride: int, cells: np.uint64, decay: _Decay, near: _Near
) -> int:
    """Find the memberships of `cells` in classes other than their own. Returns the number of such classes."""
    pending, sources, found = near.pending, near.sources, 0
    top = at - pending.size // 2 * stride
    for row in range(pending.size):
        while pending[row]:
            source = landuse[np.uint64(top + row * stride + first(pending[row]))]
            for k in range(pending.size):
                sources[k] = pending[k] & holding(landuse, top + k * stride, source)
                pending[k] ^= sources[k]
            for k in range(decay.alike.shape[2]):
                target, grade = decay.alike[side, source, k], decay.grades[side, source, k]
                if grade < 0:
                    break
                others = cells & ~holding(landuse, at, target)
                others &= _dilate(sources, decay.shifts, near.discs) if others else NONE
                if others:
                    kept = EVERY if near.reached[target] else NONE
                    if not kept:
                        near.targets[found] = target
                        found += 1
                    near.reached[target] |= others
                    levels, within = near.member[target], decay.within[np.uint64(grade)]
                    for level in range(levels.size):
                        levels[level] = (levels[level] & kept) | near.discs[within[level]]
    return found


@leaf
def _dilate(rows: Array, shifts: Array, discs: Array) -> np.uint64:
    """Fill `discs`, and return the widest."""
    middle, disc = np.uint64(rows.size // 2), NONE
    for shift in range(shifts.shape[0]):
        down, across = np.uint64(shifts[shift, 0]), np.uint64(shifts[shift, 1])
        bits = rows[middle - down] | rows[middle + down]
        disc |= (bits << across) | (bits >> across)
        discs[shift + 1] = disc
    return disc


@leaf
def _count_own(
    landuse: LandUse, at: int, cells: np.uint64, near: _Near, targets: int, rows: Array, counts: Array
) -> None:
    while cells:
        own = landuse[np.uint64(at + first(cells))]
        part = cells & holding(landuse, at, own)
        cells ^= part
        table = counts[np.uint64(rows[own])]
        for k in range(targets):
            target = near.targets[k]
            if part & near.reached[target]:
                for level in range(table.shape[1]):
                    table[target, level] += count(part & near.member[target, level])


@leaf
def _count_joint(
    maps: tuple[LandUse, LandUse],
    at: int,
    cells: np.uint64,
    sides: tuple[_Near, _Near],
    joint: Array,
    values: Floats,
    agreement: Array,
) -> None:
    while cells:
        cell = np.uint64(at + first(cells))
        became, made = maps[0][cell], maps[1][cell]
        pair = cells & holding(maps[0], at, became) & holding(maps[1], at, made)
        cells ^= pair
        pair &= sides[0].reached[made] & sides[1].reached[became]
        if not pair:
            continue
        one, other = sides[0].member[made], sides[1].member[became]
        for level in range(one.size):
            joint[became, made, level] += count(pair & one[level] & other[level])
        while pair and agreement.size:
            bit, short = np.uint64(first(pair)), NONE
            pair &= pair - ONE
            for level in range(one.size):
                short += (~(one[level] & other[level]) >> bit) & ONE
            agreement[np.uint64(at) + bit] = values[short]
