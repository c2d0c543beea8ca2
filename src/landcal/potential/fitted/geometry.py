"""Distances to a class, and the size and outline of patches."""

import numpy as np
from numpy.typing import NDArray

from landcal.jit import kernel, leaf
from landcal.potential.lanes import LANES, every, store
from landcal.potential.stretches import whole_rows
from landcal.study.arrays import NODATA, Floats, Integers, LandUse, Mask, uint64

REACH = 24  # cells; a longer distance counts as this


def distance_to(cells: Mask) -> NDArray[np.float32]:
    """The exact distance to the nearest marked cell, up to `REACH`."""
    distances = np.empty(cells.shape, np.float32)
    fill_distances(cells, whole_rows(cells.shape), distances)
    return distances


def fill_distances(cells: Mask, stretches: Integers, distances: Floats) -> None:
    """`distance_to`, on some stretches."""
    vertical = np.empty(cells.shape, np.uint8)
    _fill_distances(np.ascontiguousarray(cells).view(np.uint8), vertical, stretches, distances)


# Only as functions of their own do the next loops become vector code.
@leaf
def _from_above(here: LandUse, above: LandUse, marked: LandUse) -> None:
    for x in range(len(here)):
        further = min(np.uint8(above[x] + np.uint8(1)), np.uint8(REACH))
        here[x] = np.uint8(0) if marked[x] else further


@leaf
def _from_below(here: LandUse, below: LandUse) -> None:
    for x in range(len(here)):
        here[x] = min(here[x], np.uint8(below[x] + np.uint8(1)))


@leaf
def _square(squares: Integers, vertical: LandUse) -> None:
    for x in range(len(vertical)):
        squares[x] = np.int16(vertical[x]) * np.int16(vertical[x])


@leaf
def _nearest(best: Integers, squares: Integers) -> None:
    for x in range(len(best)):
        least = squares[uint64(x + REACH)]
        for step in range(1, REACH):
            sideways = min(squares[uint64(x + REACH - step)], squares[uint64(x + REACH + step)])
            least = min(least, np.int16(sideways + np.int16(step * step)))
        best[x] = least


@leaf
def _root_of(distances: Floats, squares: Integers) -> None:
    for x in range(len(distances)):
        distances[x] = np.sqrt(np.float32(squares[x]))


@kernel
def _fill_distances(cells: LandUse, vertical: LandUse, stretches: Integers, distances: Floats) -> None:
    """With a short reach, trying every column is a vector operation, many times faster than SciPy's way."""
    rows, columns = cells.shape
    beyond = np.full(columns, REACH, np.uint8)
    for y in range(rows):
        _from_above(vertical[y], vertical[y - 1] if y else beyond, cells[y])
    for y in range(rows - 2, -1, -1):
        _from_below(vertical[y], vertical[y + 1])
    squares, best = (
        np.full(columns + 2 * REACH + LANES, REACH**2, np.int16),
        np.empty(columns + LANES, np.int16),
    )
    for i in range(len(stretches)):
        y, x0, x1 = stretches[i, 0], stretches[i, 1], stretches[i, 2]
        left = max(x0 - REACH, 0)
        _square(squares[REACH + left :], vertical[y, left : x1 + REACH])
        _nearest(best[: -(-(x1 - x0) // LANES) * LANES], squares[x0:])
        _root_of(distances[y, x0:x1], best)


def edge_sides(landuse: LandUse) -> NDArray[np.uint8]:
    """How many of each cell's sides touch another class."""
    sides, data = np.zeros(landuse.shape, np.uint8), landuse != NODATA
    for own, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differs = landuse[own] != landuse[other]
        differs &= data[own]
        differs &= data[other]
        sides[own] += differs.view(np.uint8)
        sides[other] += differs.view(np.uint8)
    return sides


class Patches:
    """The patches of a map, as runs of like cells in its rows. `size` has the cells of each patch."""

    def __init__(self, landuse: LandUse) -> None:
        self._landuse = landuse
        begins = np.ones(landuse.size + 1, bool)
        np.not_equal(landuse[:, 1:], landuse[:, :-1], out=begins[:-1].reshape(landuse.shape)[:, 1:])
        self._starts = np.flatnonzero(begins).astype(np.int32)
        self._patch, sizes = _join_runs(landuse.ravel(), landuse.shape[1], self._starts)
        self.size = sizes.astype(np.float32)

    def thinness(self, sides: NDArray[np.uint8]) -> Floats:
        """The share of each patch's sides that are among its cells' `edge_sides`."""
        touching = np.zeros(len(self.size))
        _sum_runs(self._landuse.ravel(), sides.ravel(), self._starts, self._patch, touching)
        return np.asarray(touching / (4 * self.size), np.float32)

    def fill(self, values: Floats, rows: slice, out: Floats) -> None:
        """Give the cells of some rows the value of their patch, where they have data."""
        cells = np.array(rows.indices(len(self._landuse))[:2], np.int32) * np.int32(self._landuse.shape[1])
        first, end = self._starts.searchsorted(cells)
        _fill_runs(
            self._landuse.ravel(), self._starts[first:], self._patch[first:end], values, out.reshape(-1)
        )


@leaf
def _root(parent: Integers, run: int) -> int:
    at = uint64(run)
    while parent[at] != at:
        parent[at] = parent[uint64(parent[at])]
        at = uint64(parent[at])
    return at


@kernel
def _join_runs(landuse: LandUse, columns: int, starts: Integers) -> tuple[Integers, Integers]:
    """Each run's patch, and each patch's cells.

    One union-find serves all classes, where SciPy would label each in turn.
    """
    parent, above = np.arange(len(starts) - 1).astype(np.int32), 0
    for run in range(np.searchsorted(starts, columns), len(parent)):
        start, end, own = starts[run] - columns, starts[run + 1] - columns, uint64(run)
        use = landuse[uint64(starts[run])]
        while starts[uint64(above)] < end:
            if landuse[uint64(starts[uint64(above)])] == use and starts[uint64(above + 1)] > start:
                other = _root(parent, above)
                parent[max(own, other)] = min(own, other)
                own = min(own, other)
            above += 1
        above -= 1
    sizes, patches = np.zeros(len(parent), np.int32), 0
    for run in range(len(parent)):  # a parent comes before its child, so it has its number by then
        is_new = parent[run] == run
        parent[run] = patches if is_new else parent[uint64(parent[run])]
        sizes[uint64(parent[run])] += starts[run + 1] - starts[run]
        patches += is_new
    return parent, sizes[:patches]


@kernel
def _sum_runs(landuse: LandUse, values: LandUse, starts: Integers, patch: Integers, sums: Floats) -> None:
    for run in range(len(patch)):
        if landuse[starts[run]] != NODATA:
            total = 0
            for cell in range(starts[run], starts[run + 1]):
                total += values[uint64(cell)]
            sums[uint64(patch[run])] += total


@kernel
def _fill_runs(landuse: LandUse, starts: Integers, patch: Integers, values: Floats, out: Floats) -> None:
    """Lanes that pass the end of a run are written over by the next one."""
    for run in range(len(patch)):
        if landuse[starts[run]] != NODATA:
            value = every(values[uint64(patch[run])])
            for cell in range(starts[run] - starts[0], starts[run + 1] - starts[0], LANES):
                store(out, cell, value, len(out) - cell)
