"""Greedy allocation without sorting.

Handing out the highest remaining potential again and again ends in the only stable matching of cells to
functions, so deferred acceptance finds the same map: each cell applies to its best function, and a function
that is full turns its weakest cell away.
"""

from typing import NamedTuple

import numpy as np

from landcal.allocation.candidates import ENTER, LEAVE, Candidates, Heaps, ShadowPrices, empty_heaps, offer
from landcal.jit import kernel, leaf
from landcal.potential.kernel import TIE_BITS, tie_break
from landcal.study.arrays import Floats, Integers, Mask, int64, uint64
from landcal.workers import thread_count, together

RULED_OUT = -(1 << 62)  # a forbidden choice
UNIT = 1 << TIE_BITS  # one step of potential
_WORTH_A_THREAD = 80_000  # candidates times classes


class IntegerPotentials(NamedTuple):
    """One *slot* for each function, and a last one for the cell's best vacant class."""

    value: Integers  # (n, slots)
    zone: Integers  # (n,)
    vacant_use: Integers  # (n,)


class Assignment(NamedTuple):
    """An allocation of the shortlist. It holds for the whole map if no list was too short."""

    slot: Integers  # (n,)
    price: Floats  # (groups,)
    surplus: Integers  # (groups,): cells beyond the demand; for vacant land, cells that may not be vacant
    too_short: Mask  # (2, groups)


@kernel
def blank_assignment(cells: int, groups: int) -> Assignment:
    return Assignment(
        np.empty(cells, np.int64),
        np.zeros(groups),
        np.zeros(groups, np.int64),
        np.zeros((2, groups), np.bool_),
    )


@leaf
def as_integer(potential: float) -> int:
    """Infinities become `RULED_OUT` and its opposite."""
    return int(min(max(potential * UNIT, RULED_OUT), -RULED_OUT))


def integer_potentials(
    found: Candidates, prices: ShadowPrices, growth: Integers, seed: int
) -> tuple[IntegerPotentials, Integers]:
    """The listed cells' potentials, and how many of those cells each group is to have."""
    cells, parts = len(found.place), min(thread_count(), 1 + found.potential.size // _WORTH_A_THREAD)
    ranks = IntegerPotentials(
        np.empty((cells, prices.functions + 1), np.int64), *np.empty((2, cells), np.int64)
    )
    held = together(
        lambda i: _rank(found, prices, seed, cells * i // parts, cells * (i + 1) // parts, ranks),
        range(parts),
    )
    return ranks, sum(held, growth)


@kernel
def _rank(
    found: Candidates, prices: ShadowPrices, seed: int, first: int, end: int, ranks: IntegerPotentials
) -> Integers:
    """Fill `ranks` for a range of the cells. Returns how many of them each group holds."""
    functions, held = prices.functions, np.zeros(len(prices.price), np.int64)
    for i in range(uint64(first), uint64(end)):
        ranks.zone[i], best, vacant = found.place[i, 1], int64(RULED_OUT), functions
        held[prices.group[found.place[i, 1], found.place[i, 2]]] += 1
        for use in range(found.potential.shape[1]):
            rank = RULED_OUT
            if found.potential[i, use] > -np.inf:
                rank = int64(found.potential[i, use]) * UNIT + tie_break(
                    seed, found.place[i, 0], prices.uses[use]
                )
            if use < functions:
                ranks.value[i, use] = rank
            else:
                best, vacant = max(best, rank), max(vacant, use * (rank > best))
        ranks.value[i, functions], ranks.vacant_use[i] = best, vacant
    return held


@kernel
def allocate_greedy(
    ranks: IntegerPotentials, prices: ShadowPrices, demand: Integers, tolerance: float
) -> Assignment:
    """Proven if each cut-off lies above every entrant that is not listed, and below every such holder."""
    attempt, heaps = blank_assignment(len(ranks.value), len(demand)), empty_heaps(demand)
    cutoff = np.empty(len(demand), np.int64)
    for group in range(len(demand)):
        cutoff[group] = as_integer(tolerance - prices.price[group] - prices.limit[ENTER, group])
    attempt.surplus[-1] = _match(ranks, prices.group, heaps, cutoff, attempt.slot)
    for group in range(len(demand) - 1):
        ceiling = as_integer(np.float64(prices.limit[LEAVE, group]) - prices.price[group] - tolerance)
        surplus = attempt.surplus[group] = heaps.size[group] - demand[group]
        overlap = cutoff[group] > ceiling
        attempt.too_short[ENTER, group] = (surplus < 0 or overlap) and prices.limit[ENTER, group] < np.inf
        attempt.too_short[LEAVE, group] = surplus > 0 or overlap
        weakest = heaps.keys[heaps.start[group]] if heaps.size[group] and not surplus else cutoff[group]
        attempt.price[group] = -min(weakest, ceiling) / UNIT if weakest > RULED_OUT else prices.price[group]
    return attempt


@leaf
def _match(ranks: IntegerPotentials, group: Integers, heaps: Heaps, cutoff: Integers, slot: Integers) -> int:
    """Fill `slot`, raising each cut-off to the best potential turned away. Returns the stranded cells."""
    vacant, stranded = ranks.value.shape[1] - 1, 0
    for newcomer in range(len(slot)):
        cell = newcomer
        while cell >= 0:
            best, choice, groups = int64(RULED_OUT), vacant, group[ranks.zone[cell]]
            for function in range(vacant):
                rank = ranks.value[cell, function]
                if (rank > best) & (rank > cutoff[groups[function]]):
                    best, choice = rank, function
            slot[cell] = choice
            if choice == vacant:
                stranded += ranks.value[cell, vacant] == RULED_OUT
                break
            refused, cell = offer(heaps, groups[choice], best, cell)
            if cell >= 0:
                cutoff[groups[choice]] = refused
    return stranded
