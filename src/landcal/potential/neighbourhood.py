"""The neighbourhood effect: its rings, and its sum, kept up to date as cells change.

Weights are integers, so adding and removing a cell's influence is exact in any order. A *use* is a class
that cells can take; its effect is stored row by row, with a margin that lets a stamp overhang the map.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from landcal.errors import InputError
from landcal.jit import kernel, leaf
from landcal.study.arrays import NODATA, Floats, Integers, LandUse, int64
from landcal.study.legend import Legend
from landcal.study.model import Curve, Rules
from landcal.workers import thread_count, together

PIECE = 16  # cells that one vector instruction covers


class Rings(NamedTuple):
    """Cells at equal distance form a ring. Pieces of rows cover the lower half of the disc, nearest first."""

    distance: Floats  # (rings,), rising from 0
    size: Integers  # (rings,), cells in each
    ring: Integers  # (2 radius + 1, 2 radius + 1); outside the disc, the number of rings
    piece_origin: Integers  # (pieces, 2): row and column offset of each piece's first cell
    piece_ring: Integers  # (pieces, PIECE)


@cache
def rings(radius: int) -> Rings:
    squared = (np.mgrid[-radius : radius + 1, -radius : radius + 1] ** 2).sum(axis=0)
    inside = squared <= radius**2
    levels, size = np.unique(squared[inside], return_counts=True)
    ring = np.searchsorted(levels, squared)
    padded = np.pad(ring, ((0, 0), (0, PIECE)), constant_values=len(levels))
    origins = [
        (row, column)
        for row, within in enumerate(inside[radius:], radius)
        for column in range(within.argmax(), within.argmax() + within.sum(), PIECE)
    ]
    covered = np.array([padded[row, column : column + PIECE] for row, column in origins])
    order = np.argsort(covered.min(axis=1), kind="stable")
    return Rings(np.sqrt(levels), size, ring, np.array(origins)[order] - radius, covered[order])


_STAMPS_WORTH_A_THREAD = 700
_CELLS_FOR_A_STAMP = 5  # on a usual map, one cell in so many differs from the one above


@lru_cache(maxsize=16384)
def _ring_weights(curve: Curve, radius: int) -> Floats:
    return curve.weight(rings(radius).distance)


def rule_weights(legend: Legend, rules: Rules, radius: int) -> Floats:
    """(dynamic classes, classes, rings)."""
    uses = {legend.names[position]: use for use, position in enumerate(legend.dynamic)}
    weights = np.zeros((len(uses), len(legend), len(rings(radius).distance)))
    for (on, of), curve in rules.items():
        if on not in uses:
            raise InputError(
                f"The model has a rule on {legend.names[legend.index(on)]!r}, which is a feature."
            )
        weights[uses[on], legend.index(of)] = _ring_weights(curve, radius)
    return weights


def summed_effects(rules: Rules, radius: int) -> dict[tuple[str, str], float]:
    """Each rule's weight summed over the neighbourhood, the cell itself aside."""
    distance, size, *_ = rings(radius)
    return {pair: float(curve.weight(distance[1:]) @ size[1:]) for pair, curve in rules.items()}


class _Stamps(NamedTuple):
    weights: Integers  # flat (1 + rules, pieces, PIECE); pairs without a rule share the first, of zeros
    start: Integers  # (classes + 1, uses): where each pair's weights begin; the extra class is no data
    used: Integers  # (classes + 1, uses): the pieces up to the rule's reach
    along: Integers  # (pieces,): the offsets, in the flat effect, of a piece's first column
    across: Integers  # (pieces,): and of its row


class Neighbourhood:
    """The effect of every cell's neighbours on every use."""

    def __init__(self, landuse: LandUse, weights: Integers, radius: int) -> None:
        """`weights` is (uses, classes, rings)."""
        rows, columns = landuse.shape
        self.margin = radius
        self.padded = np.empty((rows + 2 * radius + 1, len(weights), columns + 2 * radius + PIECE), np.int32)
        self._stamps = _stamps(weights, radius, self.padded[0].size)
        self._on_uses(_fill, landuse.size // _CELLS_FOR_A_STAMP, landuse)

    @property
    def effect(self) -> Integers:
        """A (uses, rows, columns) view."""
        m = self.margin
        return self.padded[m : -m - 1, :, m : -m - PIECE].transpose(1, 0, 2)

    def update(self, cells: Integers, old: LandUse, new: LandUse) -> None:
        """Take in the change of some cells, given by flat index."""
        self._on_uses(_update, len(cells), cells, old, new)

    def add(self, site: Floats, scale: float) -> None:
        """Add (uses, rows, columns) site effects, times `scale` and rounded."""
        self._on_uses(_add, site[0].size // (8 * _CELLS_FOR_A_STAMP), site, np.float32(scale))

    def _on_uses(self, work: Any, stamps: int, *arguments: Any) -> None:
        """Share out the uses, if the work is as long as enough stamps."""
        shared, uses = (self.padded, self.margin, self._stamps), self.padded.shape[1]
        parts = min(thread_count(), uses, 1 + stamps // _STAMPS_WORTH_A_THREAD)
        shares = [(uses * i // parts, uses * (i + 1) // parts) for i in range(parts)]
        together(lambda share: work(*shared, *share, *arguments), shares)


def _stamps(weights: Integers, radius: int, row_stride: int) -> _Stamps:
    geometry = rings(radius)
    uses, classes, count = weights.shape
    on, of = np.nonzero(weights.any(axis=2))
    table = np.zeros((1 + len(on), count + 1), np.int32)
    table[1:, :count] = weights[on, of]
    rule = np.zeros((classes + 1, uses), np.int64)
    rule[of, on] = np.arange(1, len(table))
    reach = ((table != 0) * np.arange(1, count + 2)).max(axis=1)
    used = np.searchsorted(geometry.piece_ring.min(axis=1), reach)[rule]
    rows, columns = geometry.piece_origin.T
    pieces = _aligned(table.take(geometry.piece_ring, axis=1).ravel())
    return _Stamps(pieces, rule * geometry.piece_ring.size, used, columns.copy(), rows * row_stride)


def _aligned(values: Integers) -> Integers:
    """A copy in which no piece straddles two cache lines."""
    buffer = np.empty(len(values) + PIECE, values.dtype)
    copy = buffer[-buffer.ctypes.data // buffer.itemsize % PIECE :][: len(values)]
    copy[:] = values
    return copy


@intrinsic  # type: ignore[untyped-decorator]
def _swap_piece(_: Any, effect: Any, at: Any, across: Any, weights: Any, old: Any, new: Any) -> Any:
    """Add `weights[new:][:PIECE] - weights[old:][:PIECE]` to the flat effect at `at` ± `across`.

    Numba unrolls so short a loop into scalar code, so the vector instructions are spelled out.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        effect, at, across, weights, old, new = values

        def piece(array: Any, index: Any) -> Any:
            data = context.make_array(signature.args[values.index(array)])(context, builder, array).data
            return builder.bitcast(
                builder.gep(data, [index]), ir.VectorType(ir.IntType(32), PIECE).as_pointer()
            )

        def add(target: Any) -> None:
            builder.store(builder.add(builder.load(target, align=4), change), target, align=4)

        change = builder.sub(
            builder.load(piece(weights, new), align=4), builder.load(piece(weights, old), align=4)
        )
        add(piece(effect, builder.add(at, across)))
        with builder.if_then(builder.icmp_signed("!=", across, across.type(0))):
            add(piece(effect, builder.sub(at, across)))

    return types.void(effect, types.int64, types.int64, weights, types.int64, types.int64), generate


@leaf
def _stamp(
    padded: Integers, stamps: _Stamps, first: int, last: int, row: int, column: int, old: int, new: int
) -> None:
    _, uses, width = padded.shape
    nodata = len(stamps.used) - 1
    old, new = min(old, nodata), min(new, nodata)
    for use in range(first, last):
        centre = (row * uses + use) * width + column
        removed, added = stamps.start[old, use], stamps.start[new, use]
        for piece in range(max(stamps.used[old, use], stamps.used[new, use])):
            at = piece * PIECE
            _swap_piece(
                padded,
                centre + stamps.along[piece],
                stamps.across[piece],
                stamps.weights,
                removed + at,
                added + at,
            )


@leaf
def _accumulate(total: Integers, above: Integers) -> None:
    for x in range(len(total)):
        total[x] += above[x]


@kernel
def _fill(padded: Integers, margin: int, stamps: _Stamps, first: int, last: int, landuse: LandUse) -> None:
    """Stamp only where a cell differs from the one above it; a running sum down the rows does the rest."""
    rows, columns = landuse.shape
    padded[: 2 * margin, first:last] = 0
    for y in range(rows + margin + 1):
        for use in range(first, last if y <= rows else first):
            padded[y + 2 * margin, use].fill(0)  # only now, so that it is in the cache for the stamps
        for x in range(columns if y <= rows else 0):
            above = int64(landuse[y - 1, x]) if y > 0 else NODATA
            here = int64(landuse[y, x]) if y < rows else NODATA
            if here != above:
                _stamp(padded, stamps, first, last, y + margin, x + margin, above, here)
        for use in range(first, last if y > 0 else first):
            _accumulate(padded[y, use], padded[y - 1, use])


@kernel
def _update(
    padded: Integers,
    margin: int,
    stamps: _Stamps,
    first: int,
    last: int,
    cells: Integers,
    old: LandUse,
    new: LandUse,
) -> None:
    columns = padded.shape[2] - 2 * margin - PIECE
    for i in range(len(cells)):
        y, x = cells[i] // columns, cells[i] % columns
        _stamp(padded, stamps, first, last, y + margin, x + margin, int64(old[i]), int64(new[i]))


@kernel
def _add(
    padded: Integers, margin: int, _: _Stamps, first: int, last: int, site: Floats, scale: float
) -> None:
    for y in range(site.shape[1]):
        for use in range(first, last):
            total, values = padded[y + margin, use, margin:], site[use, y]
            for x in range(len(values)):
                total[x] += np.int32(np.rint(values[x] * scale))


_SAMPLE = 400


def thinned(cells: Integers) -> Integers:
    """Few enough cells to be quick, and enough to stand for their group."""
    return cells[:: 1 + len(cells) // _SAMPLE]


def profiles(landuse: LandUse, cells: Integers, classes: int, radius: int, weights: Floats) -> Floats:
    """(cells, classes, curves): each class's cells around each cell, summed under (curves, rings) weights."""
    table = np.vstack([weights.T, np.zeros(len(weights))]).astype(np.float32, order="C")
    sums = np.zeros((len(cells), classes, len(weights)), np.float32)
    parts = min(thread_count(), 1 + len(cells) // _STAMPS_WORTH_A_THREAD)
    shares = zip(np.array_split(cells.astype(np.int64), parts), np.array_split(sums, parts), strict=True)
    together(lambda share: _sum_around(landuse, rings(radius).ring, table, *share), shares)
    return sums


def class_profiles(landuse: LandUse, cells: Integers, of: int, radius: int, weights: Floats) -> Floats:
    """(cells, curves): the `profiles` of one class alone."""
    return profiles((landuse != of).view(np.uint8), cells, 1, radius, weights)[:, 0]


@kernel
def _sum_around(landuse: LandUse, ring: Integers, table: Floats, cells: Integers, sums: Floats) -> None:
    rows, columns = landuse.shape
    radius = len(ring) // 2
    for i in range(len(cells)):
        row, column = cells[i] // columns, cells[i] % columns
        for y in range(max(row - radius, 0), min(row + radius + 1, rows)):
            for x in range(max(column - radius, 0), min(column + radius + 1, columns)):
                found, at = landuse[y, x], ring[y - row + radius, x - column + radius]
                if found < sums.shape[1]:
                    for curve in range(table.shape[1]):
                        sums[i, found, curve] += table[at, curve]
