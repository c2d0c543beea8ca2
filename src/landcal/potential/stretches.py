"""Stretches of rows that cover the cells of interest, so that kernels spend no time on the rest of a map.

They are (n, 3) int32: the row, the first column and the end column, in map order. Each is made of whole
pieces of `LANES` columns, except at the end of a row.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from landcal.jit import kernel
from landcal.potential.lanes import LANES, every, first_set, load
from landcal.study.arrays import Integers, LandUse, Mask
from landcal.workers import thread_count, together

Result = TypeVar("Result")
_BAND = 600_000  # cells
_WORTH_A_THREAD = 300_000  # cells times classes


def stretches_over(cells: Mask) -> Integers:
    return narrowed(whole_rows(cells.shape), cells)


def narrowed(stretches: Integers, cells: Mask) -> Integers:
    """The parts of some stretches that cover the marked cells."""
    found = np.empty((len(stretches) + cells.size // (2 * LANES), 3), np.int32)
    return found[: _cover(stretches, np.ascontiguousarray(cells).view(np.uint8), found)].copy()


def whole_rows(shape: tuple[int, ...]) -> Integers:
    rows = np.zeros((shape[0], 3), np.int32)
    rows[:, 0], rows[:, 2] = np.arange(shape[0]), shape[1]
    return rows


@kernel
def _cover(stretches: Integers, cells: LandUse, found: Integers) -> int:
    """A gap of one piece is spanned, since a new stretch would cost more."""
    count = 0
    for i in range(len(stretches)):
        y, x1, end = stretches[i, 0], stretches[i, 2], -2 * LANES
        for x in range(stretches[i, 1], x1, LANES):
            if first_set(load(cells, y * cells.shape[1] + x, False) != every(0), 0) < min(LANES, x1 - x):
                if x - end > LANES:
                    found[count, 0], found[count, 1] = y, x
                    count += 1
                found[count - 1, 2] = end = min(x + LANES, x1)
    return count


def in_bands(stretches: Integers, columns: int, least_rows: int) -> list[Integers]:
    """Parts small enough for a few maps of their rows to stay in the processor's cache."""
    if not len(stretches):
        return []
    rows = int(stretches[-1, 0] - stretches[0, 0]) + 1
    count = 1 + max(cells_in(stretches), rows * columns // 4) // _BAND
    return np.array_split(stretches, min(count, 1 + rows // least_rows, len(stretches)))


def from_row(stretches: Integers, top: int) -> Integers:
    """The same stretches, on a map that begins at a row of this one."""
    return stretches - np.array([top, 0, 0], np.int32)


def cells_in(stretches: Integers) -> int:
    return int((stretches[:, 2] - stretches[:, 1]).sum())


def threads_for(stretches: Integers, classes: int) -> int:
    """As many as a pass over some classes' potentials keeps busy."""
    cells = cells_in(stretches) if thread_count() > 1 else 0
    return max(min(thread_count(), cells * classes // _WORTH_A_THREAD), 1)


def on_stretches(work: Callable[[Integers], Result], stretches: Integers, classes: int) -> list[Result]:
    """Share out the stretches among the threads."""
    if (parts := threads_for(stretches, classes)) == 1:
        return [work(stretches)]
    return together(work, np.array_split(stretches, parts))
