"""The transition potential with its stochastic perturbation, and the integer scale on which it is held."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from landcal.jit import kernel, leaf
from landcal.potential.lanes import LANES, every, load, prefetch, rint, store, where
from landcal.study.arrays import Floats, Integers, float32, int64, uint64

LEVELS = 1 << 16  # equally likely values of the random term
STRIP = 512  # cells of a row that read consecutive values, which is what lets their potentials be vectorised
TIE_BITS = 22


@leaf
def mix(state: int, value: int) -> int:
    """A well-stirred 63-bit hash of two integers (the SplitMix64 finaliser)."""
    z = uint64(state) + (uint64(value) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return int64((z ^ (z >> uint64(31))) >> uint64(1))


@leaf
def noise_offset(seed: int, year: int, use: int, row: int, column: int) -> int:
    """Where a cell's random term stands in `noise_table`."""
    strip = (row << 32) + (use << 24) + column // STRIP
    return (mix(mix(seed, year), strip) & (LEVELS - 1)) + column % STRIP


@leaf
def tie_break(seed: int, cell: int, use: int) -> int:
    """What decides between equal potentials."""
    return mix(seed, (cell << 8) + use) & ((1 << TIE_BITS) - 1)


@cache
def uniforms() -> NDArray[np.float64]:
    """Evenly spaced numbers between 0 and 1, shuffled, for `noise_offset` to point into."""
    # A bit generator's raw stream, unlike a Generator's shuffle, is the same in every NumPy release.
    order = np.argsort(np.random.PCG64(0).random_raw(LEVELS))
    return (np.concatenate([order, order[: STRIP + LANES]]) + 0.5) / LEVELS


@lru_cache(maxsize=16)
def noise_table(alpha: float, amplitude: float) -> NDArray[np.float32]:
    """`1 + amplitude * (-ln u) ** alpha` at evenly spaced u, shuffled."""
    return (1 + amplitude * (-np.log(uniforms())) ** alpha).astype(np.float32)


def largest_noise(alpha: float, amplitude: float) -> float:
    return float(1 + amplitude * np.log(2 * LEVELS) ** alpha)


EFFECT_BITS = 28
POTENTIAL_BITS = 37  # leaves room in 64 bits for the tie-break and for sums of prices
BARRED = -(1 << 30)  # the weight at distance 0 of a forbidden transition; no sum of others comes near it
FIXED = 255  # the use of a cell that cannot change


class PotentialInputs(NamedTuple):
    """What the fused kernel makes one year's potentials of. A *use* is a dynamic class, by its index."""

    effect: Integers  # int32 (rows, uses, columns), in whole steps; uses that it lacks have potential 0
    margin: int  # the rows and columns of padding before the map's first
    use: Integers  # (rows, columns): each cell's present use, or FIXED
    multipliers: Floats  # (layers, rows, columns): suitability x accessibility x zoning; < 0 forbids
    multiplier_layer: Integers  # (uses,): the layer of each use, or -1 where the multiplier is 1
    unzoned_layer: Integers  # (uses,): the same without zoning, for the cells that have the use already
    perturbed: int  # the uses from here on have no random term
    noise: Floats
    seed: int
    year: int
    added: Floats = np.zeros((0, 0), np.float32)  # (2, planes) steps, where a use is new and where held
    first_vacant: int = FIXED  # potentials are measured against the best of the planes from here on
    planes: Integers = np.zeros(0, np.int64)  # (uses,): each one's place in `effect` and `added`, if any


def resolution(largest_effect: float, largest_noise: float) -> float:
    """The power of two that one integer step of weight or potential stands for."""
    needed = max(largest_effect / 2**EFFECT_BITS, 2 * largest_effect * largest_noise / 2**POTENTIAL_BITS)
    return math.ldexp(1.0, math.frexp(max(needed, 1e-30))[1])


@leaf
def potentials(inputs: PotentialInputs, uses: Integers, y: int, x0: int, x1: int, table: Floats) -> None:
    """Write the potentials of part of a strip to a (uses, STRIP) table of zeros; -inf if forbidden."""
    # Only in the last rows can lanes pass the end of an array. Two calls let the rest go without that check.
    if (len(inputs.use) - 1 - y) * inputs.use.shape[1] >= LANES:
        _write_potentials(inputs, uses, y, x0, x1, table, np.bool_(1))
    else:
        _write_potentials(inputs, uses, y, x0, x1, table, np.bool_(0))
    if inputs.first_vacant != FIXED:
        _against_vacant(inputs, uses, x1 - x0, table)


@leaf
def _plane(inputs: PotentialInputs, use: int) -> int:
    """Negative for a use that is ruled out everywhere."""
    return int64(inputs.planes[use] if len(inputs.planes) else use)


@leaf
def _write_potentials(
    inputs: PotentialInputs, uses: Integers, y: int, x0: int, x1: int, table: Floats, in_bounds: np.bool_
) -> None:
    (rows, columns), (_, kept, width) = inputs.use.shape, inputs.effect.shape
    zero, one, never, cell = every(0), every(1), every(-np.inf), y * columns + x0
    for row in range(len(uses)):
        use, plane = uses[row], _plane(inputs, uses[row])
        if plane >= kept:
            break
        if plane < 0:
            table[row].fill(-np.inf)
            continue
        source = ((y + inputs.margin) * kept + plane) * width + inputs.margin + x0
        perturbed, draw = use < inputs.perturbed, noise_offset(inputs.seed, inputs.year, use, y, x0)
        next_draw = noise_offset(inputs.seed, inputs.year, use + 1, y, x0)
        zoned = inputs.multiplier_layer[use] * rows * columns + cell
        unzoned = inputs.unzoned_layer[use] * rows * columns + cell
        for x in range(0, x1 - x0, LANES):
            prefetch(inputs.effect, source + x + kept * width)  # the next row
            value, held = (
                load(inputs.effect, source + x, in_bounds),
                load(inputs.use, cell + x, in_bounds) == every(use),
            )
            possible = every(BARRED // 2) < value
            if len(inputs.added):
                value = value + where(held, every(inputs.added[1, plane]), every(inputs.added[0, plane]))
            if perturbed:
                prefetch(inputs.noise, next_draw + x)
                value = value * load(inputs.noise, draw + x, in_bounds)
            if zoned >= 0:
                prefetch(inputs.multipliers, zoned + x + columns)
                q = load(inputs.multipliers, zoned + x, in_bounds)
                if unzoned != zoned:
                    q = where(held, load(inputs.multipliers, unzoned + x, in_bounds), q)
                value, possible = value * where(value >= zero, q, every(2) - q), possible & (q >= zero)
            value = rint(value)
            if not perturbed:
                # Without perturbation, ties are common. The least step up lets a cell keep its class in one.
                step, scaled = value + one, value * where(value < zero, every(1 - 2**-23), every(1 + 2**-23))
                value = where(held, where(step < scaled, scaled, step), value)
            store(table, row * STRIP + x, where(possible, value, never), LANES)


@leaf
def _against_vacant(inputs: PotentialInputs, uses: Integers, columns: int, table: Floats) -> None:
    """The best vacant use that is possible then counts as 0."""
    never = every(-np.inf)
    for x in range(0, columns, LANES):
        best = never
        for row in range(len(table)):
            if _plane(inputs, uses[row]) >= inputs.first_vacant:
                own = load(table, row * STRIP + x, True)
                best = where(best < own, own, best)
        level = where(never < best, best, every(0))
        for row in range(len(table)):
            store(table, row * STRIP + x, load(table, row * STRIP + x, True) - level, LANES)


def all_potentials(inputs: PotentialInputs, uses: int, step: float) -> Floats:
    """(uses, rows, columns) potentials, where a whole step stands for `step`."""
    rows, columns = inputs.use.shape
    firsts = np.add.outer(np.arange(rows) * columns, np.arange(0, columns, STRIP)).ravel()
    values = np.empty((uses, rows, columns), np.float32)
    _fill(inputs, firsts, STRIP, float32(step), values.reshape(uses, -1))
    return values


def potentials_at(inputs: PotentialInputs, uses: int, step: float, cells: Integers) -> Floats:
    """The same as (uses, cells), at flat indices."""
    values = np.empty((uses, len(cells)), np.float32)
    _fill(inputs, cells.astype(np.int64), 1, float32(step), values)
    return values


@kernel
def _fill(inputs: PotentialInputs, firsts: Integers, length: int, step: float, out: Floats) -> None:
    """With the potentials of so many cells from each of some on, or up to the end of the row."""
    table, uses, done = np.zeros((len(out), STRIP), np.float32), np.arange(len(out)), 0
    for first in firsts:
        y, x0 = divmod(first, inputs.use.shape[1])
        count = min(length, inputs.use.shape[1] - x0)
        potentials(inputs, uses, y, x0, x0 + count, table)
        for use in range(len(out)):
            part = out[use, done:]
            for x in range(count):
                part[x] = table[use, x] * step
        done += count


@kernel
def sum_by_zone(
    effect: Integers, margin: int, use: Integers, stretches: Integers, least: int, sums: Integers
) -> None:
    """Add to (uses, zones) sums the effect in the cells that can change, each at `least` so much."""
    for i in range(len(stretches)):
        y, x0, x1, zone = stretches[i, 0], stretches[i, 1], stretches[i, 2], stretches[i, 3]
        for on in range(len(sums)):
            own, present, total = effect[y + margin, on, x0 + margin :], use[y, x0:x1], 0
            for x in range(len(present)):
                total += max(own[x], least) * (present[x] != FIXED)
            sums[on, zone] += total
