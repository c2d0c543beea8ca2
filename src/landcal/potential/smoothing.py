"""Gaussian smoothing: exact, or on blocks of cells with bilinear interpolation between them."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from landcal.jit import kernel, leaf
from landcal.potential.lanes import LANES, every, load, prefetch, store, take
from landcal.potential.stretches import whole_rows
from landcal.study.arrays import Array, Floats, Integers, LandUse, Mask, uint64


@lru_cache(maxsize=64)
def gaussian(width: float, total: float) -> NDArray[np.float32]:
    """Taps that reach three widths, and add up to `total`."""
    reach = int(3 * width + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(width, 0.1)) ** 2)
    return np.asarray(taps * (total / taps.sum()), np.float32)


def convolved(values: Array, taps: Floats) -> NDArray[np.float32]:
    """Under the same taps down the columns and along the rows, with 0 beyond the map's edge."""
    result, given = np.empty(values.shape, np.float32), np.ascontiguousarray(values)
    given = given.view(np.uint8) if given.dtype == bool else given.astype(np.float32, copy=False)
    convolve(given, taps, whole_rows(values.shape), result, 0)
    return result


@kernel
def convolve(values: Array, taps: Floats, stretches: Integers, result: Floats, rim: int) -> None:
    """`convolved`, on some stretches. The values may have a rim of so many cells around the result."""
    (rows, columns), reach = values.shape, len(taps) // 2
    line = np.zeros(columns + 2 * reach + 2 * LANES, np.float32)
    for i in range(len(stretches)):
        y, x0, x1 = stretches[i, 0], stretches[i, 1], stretches[i, 2]
        top, bottom = max(y + rim - reach, 0), min(y + rim + reach + 1, rows)
        down, end = taps[top - (y + rim - reach) :][: bottom - top], min(x1 + rim + reach, columns)
        for x in range(max(x0 + rim - reach, 0), end, 2 * LANES):
            # Only in the last rows can lanes pass the end of the map.
            if bottom * columns + 2 * LANES <= values.size:
                _apply_taps(
                    values, top * columns + x, columns, down, np.bool_(1), line, reach + x, columns - x
                )
            else:
                _apply_taps(
                    values, top * columns + x, columns, down, np.bool_(0), line, reach + x, columns - x
                )
        for x in range(x0, x1, 2 * LANES):
            _apply_taps(line, x + rim, 1, taps, np.bool_(1), result, y * result.shape[1] + x, x1 - x)
            prefetch(result, (y + 1) * result.shape[1] + x)  # the next row
            prefetch(result, (y + 1) * result.shape[1] + x + LANES)


@leaf
def _apply_taps(
    values: Array, at: int, stride: int, taps: Floats, in_bounds: np.bool_, out: Floats, to: int, count: int
) -> None:
    """Two sets of lanes at once, since each sum must wait for the one before."""
    first = second = every(0)
    further = LANES if count > LANES else 0
    for tap in range(len(taps)):
        first = first + every(taps[tap]) * load(values, at + tap * stride, in_bounds)
        second = second + every(taps[tap]) * load(values, at + tap * stride + further, in_bounds)
    store(out, to, first, count)
    store(out, to + further, second, count - further)


def block_sums(cells: Mask, side: int) -> Floats:
    sums = np.empty([-(-length // side) for length in cells.shape], np.float32)
    _sum_blocks(np.ascontiguousarray(cells).view(np.uint8), side, sums)
    return sums


@leaf
def _add_row(total: Integers, row: LandUse) -> None:
    for x in range(len(row)):
        total[x] += row[x]


@kernel
def _sum_blocks(cells: LandUse, side: int, sums: Floats) -> None:
    line, running = np.empty(sums.shape[1] * side, np.uint16), np.zeros(sums.shape[1] * side + 1, np.int32)
    for block in range(len(sums)):
        line.fill(0)
        for y in range(block * side, min(block * side + side, len(cells))):
            _add_row(line, cells[y])
        total, out = 0, sums[block]
        for x in range(len(line)):
            total += line[x]
            running[x + 1] = total
        for x in range(len(out)):
            out[x] = running[uint64(x * side + side)] - running[uint64(x * side)]


@lru_cache(maxsize=64)
def _between(blocks: int, side: int) -> Floats:
    """For each cell in a line: the blocks whose centres lie on either side, and the second's weight."""
    place = np.clip((np.arange(blocks * side + LANES) + 0.5) / side - 0.5, 0, blocks - 1)
    return np.array([place // 1, np.minimum(place // 1 + 1, blocks - 1), place % 1], np.float32)


def interpolate(
    blocks: Floats, side: int, stretches: Integers, cells: Floats, *, top: int = 0, add: bool = False
) -> None:
    """Give some stretches the values between the centres of blocks, or add them.

    `cells` are the map's rows from `top` on.
    """
    down, across = (_between(length, side) for length in blocks.shape)
    _interpolate(blocks, down, across, top, stretches, cells, add)


@kernel
def _interpolate(
    blocks: Floats, down: Floats, across: Floats, top: int, stretches: Integers, cells: Floats, add: bool
) -> None:
    """With blocks of two cells or more, those around a piece of a row fit in one set of lanes."""
    width, columns, table = blocks.shape[1], cells.shape[1], across.shape[1]
    for i in range(len(stretches)):
        y, x1 = stretches[i, 0], stretches[i, 2]
        upper, lower, weight = (
            int(down[0, top + y]) * width,
            int(down[1, top + y]) * width,
            every(down[2, top + y]),
        )
        for x in range(stretches[i, 1], x1, LANES):
            first = across[0, uint64(x)]
            above, below = load(blocks, upper + int(first), False), load(blocks, lower + int(first), False)
            row = above + weight * (below - above)
            left = take(row, load(across, x, True) - every(first))
            right = take(row, load(across, table + x, True) - every(first))
            value = left + load(across, 2 * table + x, True) * (right - left)
            if add:
                value = value + load(cells, y * columns + x, False)
            store(cells, y * columns + x, value, x1 - x)
