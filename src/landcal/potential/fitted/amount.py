"""How much changes: what each class is to gain and lose, and the chances that add up to that."""

from typing import NamedTuple

import numpy as np

from landcal.jit import kernel, leaf
from landcal.potential.kernel import FIXED
from landcal.potential.lanes import LANES, clipped, every, load, store, where
from landcal.potential.stretches import cells_in
from landcal.study.arrays import Floats, Integers, LandUse

_SAMPLE = 40_000  # cells on which the factors of a large map are found first
_MOST_ROUNDS = 50
_MOST_FACTOR = 1e20  # times the greatest odds and summed over the classes, still a 32-bit number


def expected_flows(odds: Floats, held: Integers, growth: Floats) -> Floats:
    """(from, to) cells that change if a table of odds is scaled until the functions grow by so much.

    Scaling a gain up scales the opposite loss down, so change in both directions outlasts a net change.
    """
    table, flows = np.where(np.eye(len(held)), 1, odds + 1e-9), np.empty(odds.shape)
    _scale_table(table, held.astype(float), np.append(growth, -growth.sum()).astype(float), flows)
    return flows


def expected_change(odds: Floats, held: Integers, growth: Floats) -> float:
    return float(expected_flows(odds, held, growth).sum())


@leaf
def _ratio(gains: float, losses: float, growth: float) -> float:
    """The factor by which `gains * factor - losses / factor` is the growth, within bounds."""
    root = np.sqrt(growth**2 + 4 * gains * losses) + abs(growth)
    return float(min(max(root / (2 * gains) if growth > 0 else 2 * losses / root, 0.05), 20))


@kernel
def _scale_table(table: Floats, held: Floats, growth: Floats, flows: Floats) -> None:
    """Iterative proportional fitting, with a factor for each function and one for all vacant land."""
    factors, vacant = np.ones(len(growth)), len(growth) - 1
    for _ in range(200):
        gains, losses = np.full(len(growth), 1e-6), np.full(len(growth), 1e-6)
        for a in range(len(held)):
            total = 0.0
            for b in range(len(held)):
                total += table[a, b] * factors[min(b, vacant)]
            for b in range(len(held)):
                flows[a, b] = held[a] * table[a, b] * factors[min(b, vacant)] / total * (a != b)
                if min(a, vacant) != min(b, vacant):
                    gains[min(b, vacant)] += flows[a, b]
                    losses[min(a, vacant)] += flows[a, b]
        for own in range(len(growth)):  # both ends of a change move, so each goes under half the way
            factors[own] = min(
                max(factors[own] * _ratio(gains[own], losses[own], growth[own]) ** 0.45, 1e-30), 1e30
            )


class Cells(NamedTuple):
    """Cells with the odds of each dynamic class against that of staying."""

    odds: Floats  # (rows, dynamic classes, columns)
    present: LandUse  # (rows, columns): the dynamic class, or FIXED
    stretches: Integers  # (n, 4) row, first column, end column and zone


def to_chances(cells: Cells, group: Integers, gains: Floats, losses: Floats) -> None:
    """Turn the odds, in place, into chances under which each group gains and loses so much on average.

    `group` is (zones, dynamic classes): a class in one zone, or on the whole map. Each has a factor on the
    odds of its gains and one on those of its losses, which iterative proportional fitting finds.
    """
    factors, wanted = np.ones((2, len(gains))), np.array([gains, losses], float)
    step = 1 + 2 * (cells_in(cells.stretches) // (2 * _SAMPLE))
    if step > 1:
        _balance(cells._replace(stretches=cells.stretches[::step].copy()), group, wanted / step, factors, 10)
    _balance(cells, group, wanted, factors, _MOST_ROUNDS)
    _sum_chances(cells, group, factors, np.zeros(factors.shape), True)


def _balance(cells: Cells, group: Integers, wanted: Floats, factors: Floats, rounds: int) -> None:
    """Fit the losses and the gains in turn, until all are within a cell and a small share of the aim."""
    for side in (1, 0) * rounds:
        _sum_chances(cells, group, factors, found := np.zeros(factors.shape), False)
        if ((abs(found - wanted) <= 1 + 0.005 * wanted) | (found == 0)).all():
            return
        ratio = np.divide(wanted[side], found[side], out=np.ones(factors.shape[1]), where=found[side] > 0)
        factors[side] = (factors[side] * ratio.clip(1e-3, 1e3)).clip(1 / _MOST_FACTOR, _MOST_FACTOR)


@kernel
def _sum_chances(cells: Cells, group: Integers, factors: Floats, found: Floats, keep: bool) -> None:
    """Sum each group's chances of gains and of losses in `found`. With `keep`, they replace the odds."""
    (_, uses, columns), zero, one = cells.odds.shape, every(0), every(1)
    shares, sums = np.empty((uses, LANES), np.float32), np.empty((2, uses, LANES), np.float32)
    lane = load(np.arange(LANES).astype(np.float32), 0, True)
    for i in range(len(cells.stretches)):
        y, x1, groups = cells.stretches[i, 0], cells.stretches[i, 2], group[cells.stretches[i, 3]]
        sums.fill(0)
        for x in range(cells.stretches[i, 1], x1, LANES):
            classes, first = load(cells.present, y * columns + x, False), y * uses * columns + x
            free, leaving, total = (classes != every(FIXED)) & (lane < every(x1 - x)), zero, zero
            for use in range(uses):
                leaving = where(classes == every(use), every(factors[1, groups[use]]), leaving)
            for use in range(uses):
                factor = clipped(leaving * every(factors[0, groups[use]]), zero, every(_MOST_FACTOR))
                share = load(cells.odds, first + use * columns, False) * where(
                    classes == every(use), one, factor
                )
                store(shares, use * LANES, share, LANES)
                total = total + share
            for use in range(uses):
                share, held = (
                    where(free, load(shares, use * LANES, True) / total, zero),
                    classes == every(use),
                )
                gained, lost = where(held, zero, share), where(held & free, one - share, zero)
                store(sums, use * LANES, load(sums, use * LANES, True) + gained, LANES)
                store(sums, (uses + use) * LANES, load(sums, (uses + use) * LANES, True) + lost, LANES)
                if keep:
                    store(cells.odds, first + use * columns, share, x1 - x)
        for side in range(2):
            for use in range(uses):
                found[side, groups[use]] += sums[side, use].sum()
