"""Greedy and optimal allocation, fused with the potential: a year is solved on a few candidate cells.

The prices then prove that no other cell matters.
"""

from itertools import count
from typing import Self

import numpy as np

from landcal.allocation.candidates import (
    SAMPLE_EVERY,
    Candidates,
    ShadowPrices,
    all_within,
    shorten,
    shortlist,
    united,
)
from landcal.allocation.greedy import (
    RULED_OUT,
    Assignment,
    IntegerPotentials,
    allocate_greedy,
    integer_potentials,
)
from landcal.allocation.groups import DemandGroups, UnmetDemandError, growth
from landcal.allocation.interface import Allocator
from landcal.allocation.optimal import Start, allocate_optimal
from landcal.allocation.quotas import ListSizes, expect, flows, learn, lengthen
from landcal.errors import InputError
from landcal.jit import kernel
from landcal.potential.interface import Potentials, Step
from landcal.potential.kernel import PotentialInputs
from landcal.potential.stretches import cells_in
from landcal.study.arrays import Floats, Integers, LandUse, Mask
from landcal.study.model import Allocation

_FLOAT_ERROR = 2.0**-21  # bounds the relative rounding of a reduced cost, three float32 operations deep


class _Solver:
    """Allocates to one set of demand groups, and carries prices, limits and quotas from year to year."""

    def __init__(self, groups: DemandGroups, in_play: Mask, greedy: bool, cells: int) -> None:
        self.groups, self.in_play, self.largest_potential = groups, in_play, 0.0
        self.prices = _zero_prices(groups, in_play, greedy)
        self._sizes = ListSizes.blank(len(groups.home), cells)
        self._whole: list[Candidates] = []  # of the zones whose limits this year has lifted

    def allocate(
        self, inputs: PotentialInputs, stretches: Integers, lacking: Integers
    ) -> tuple[Candidates, IntegerPotentials, Integers]:
        """The candidates, their potentials, and the slots that give each group what it lacks."""
        expect(self._sizes, lacking)
        if not (self.prices.greedy or self._sizes.depth.any()):
            self._expect_first(inputs, stretches, lacking)
        found, ranks, attempt = self._settle(inputs, stretches, lacking)
        learn(self._sizes, self.prices, found, attempt, self._tolerance())
        while self._whole:
            shorten(self._whole.pop(), self.prices, 2 * self._sizes.quota)
        if np.count_nonzero(attempt.surplus):
            return self._repair(inputs, stretches, lacking, found, attempt.slot)
        return found, ranks, attempt.slot

    def _expect_first(self, inputs: PotentialInputs, stretches: Integers, lacking: Integers) -> None:
        """With no year to go by, make room for as many cells as a sample shows both coming and going."""
        prices = self.prices._replace(limit=np.zeros_like(self.prices.limit))
        quota = np.full(prices.limit.shape, 1 + inputs.use.size // (SAMPLE_EVERY * prices.limit.size))
        found = shortlist(inputs, stretches[::SAMPLE_EVERY].copy(), prices, quota)
        self._sizes.spare[:] = SAMPLE_EVERY * flows(found, prices, found.potential.argmax(axis=1)).min(axis=0)
        expect(self._sizes, lacking)

    def _settle(
        self, inputs: PotentialInputs, stretches: Integers, lacking: Integers
    ) -> tuple[Candidates, IntegerPotentials, Assignment]:
        prices, sizes = self.prices, self._sizes
        found = shortlist(inputs, stretches, prices, sizes.quota, guess=not sizes.depth.any())
        start = Start.at(prices, len(found.place))
        for rounds in count(1):
            ranks, demand = integer_potentials(found, prices, lacking, inputs.seed)
            if prices.greedy:
                attempt = allocate_greedy(ranks, prices, demand, self._tolerance())
            else:
                attempt = self._optimal(ranks, prices, start, demand, prune=rounds <= 3)
            if not np.count_nonzero(attempt.too_short):
                break
            zones = self._recover(attempt, rounds)
            prices.limit[attempt.too_short] = np.inf
            lengthen(sizes, flows(found, prices, attempt.slot), attempt.too_short, inputs.use.size + 1)
            # Cells stay listed once they are, so that poor prices cannot lose a feasible allocation.
            found, origin = united(found, self._relisted(inputs, stretches[zones[stretches[:, 3]]], zones))
            start = self._resumed(start, attempt, origin)
        return found, ranks, attempt

    def _relisted(self, inputs: PotentialInputs, stretches: Integers, zones: Mask) -> Candidates:
        """A few small zones are listed whole, which costs less than to fail in them again."""
        quota = self._sizes.quota
        if zones.all() or cells_in(stretches) > 2 * quota.sum():
            return shortlist(inputs, stretches, self.prices, quota)
        self.prices.limit[:, self.groups.within(zones)] = np.inf
        self._whole.append(all_within(inputs, stretches, self.prices))
        return self._whole[-1]

    def _resumed(self, start: Start, attempt: Assignment, origin: Integers) -> Start:
        """Go on from an attempt, except in the zones where it left demand unmet."""
        again = Start.at(self.prices, len(origin))
        unmet = self.prices.group[attempt.surplus[self.prices.group].any(axis=1)]
        start.price[unmet] = again.price[unmet]
        return Start(start.price, np.append(attempt.slot, -1).take(origin, mode="clip"))  # new cells get -1

    def _tolerance(self) -> float:
        return 2 + _FLOAT_ERROR * (self.largest_potential + float(np.abs(self.prices.price).max()))

    def _optimal(
        self,
        ranks: IntegerPotentials,
        prices: ShadowPrices,
        start: Start,
        demand: Integers,
        *,
        prune: bool,
        in_order: bool = False,
    ) -> Assignment:
        attempt = allocate_optimal(
            ranks, prices, start, self.groups.home, demand, self._tolerance(), prune, in_order
        )
        if np.count_nonzero(attempt.surplus) and prices.limit.min() == np.inf:
            group = attempt.surplus.argmin() if attempt.surplus.min() < 0 else attempt.surplus.argmax()
            function, first, last = map(int, self.groups.home[group])
            raise UnmetDemandError(
                int(prices.uses[function]), first if last - first == 1 else None, int(attempt.surplus[group])
            )
        return attempt

    def _recover(self, attempt: Assignment, rounds: int) -> Mask:
        """The zones to search again, to which this confines the lists that were too short."""
        prices, short = self.prices, attempt.too_short
        if not prices.greedy and rounds > 3 and attempt.surplus.any():
            short[:] = True  # what blocks a chain of moves may be any list
        zones = np.asarray(short[:, prices.group[:, : prices.functions]].any(axis=(0, 2)))
        zones |= not zones.any()
        short &= self.groups.within(zones)
        if not prices.greedy:
            # Prices that met the demand are better ones to list by. Those that did not mean nothing.
            met = self.groups.within(zones & ~attempt.surplus[prices.group].any(axis=1))
            prices.price[met], prices.limit[:, met] = np.rint(attempt.price[met]), np.inf
        return zones

    def _repair(
        self,
        inputs: PotentialInputs,
        stretches: Integers,
        lacking: Integers,
        tried: Candidates,
        tried_slot: Integers,
    ) -> tuple[Candidates, IntegerPotentials, Integers]:
        """Greedy choices stranded some demand: overturn as few of them as possible, at the least loss."""
        prices = _zero_prices(self.groups, self.in_play, greedy=False)
        found = all_within(inputs, stretches, prices)
        ranks, demand = integer_potentials(found, prices, lacking, inputs.seed)
        chosen = np.minimum(found.place[:, 2], prices.functions)
        _, here, there = np.intersect1d(found.place[:, 0], tried.place[:, 0], True, return_indices=True)
        chosen[here] = tried_slot[there]
        kept = np.arange(prices.functions + 1) == chosen[:, None]
        value = np.where(ranks.value == RULED_OUT, RULED_OUT, (ranks.value >> 20) + (kept << 50))
        start = Start.at(prices, len(value))
        repaired = self._optimal(
            ranks._replace(value=value), prices, start, demand, prune=False, in_order=True
        )
        return found, ranks, repaired.slot


class FusedAllocator(Allocator):
    """The allocator that `Model.allocation` names by "greedy" or "optimal"."""

    def __init__(self, method: Allocation) -> None:
        if method not in ("greedy", "optimal"):
            raise InputError(f"method is {method!r}; give 'greedy' or 'optimal'.")
        self.method = method
        self._solvers: dict[bytes, _Solver] = {}  # by the uses in play, and those whose demand is regional

    def __str__(self) -> str:
        return self.method

    def start(self) -> Self:
        return type(self)(self.method)

    def allocate(self, potentials: Floats, step: Step) -> tuple[Integers, Integers]:
        return self.start().changes(_Given(potentials), step)

    def changes(self, potentials: Potentials, step: Step) -> tuple[Integers, LandUse]:
        assert step.demand is not None
        inputs, wanted, regional = potentials.inputs(step), step.demand.cells, step.demand.regional
        # A function that has no cells and is to get none costs nothing.
        in_play = inputs.planes >= 0 if len(inputs.planes) else np.ones(len(step.classes), bool)
        active = in_play[: len(wanted)] = (wanted + step.counts[step.classes[: len(wanted)]]).any(axis=1)
        if (key := in_play.tobytes() + regional.tobytes()) not in self._solvers:
            groups = DemandGroups.of(regional[active], step.counts.shape[1], int(in_play.sum()))
            self._solvers[key] = _Solver(groups, in_play, self.method == "greedy", int(step.counts.sum()))
        solver = self._last = self._solvers[key]
        solver.largest_potential = potentials.largest
        lacking = growth(solver.groups, wanted[active], step.counts, step.classes[in_play])
        return _moves(*solver.allocate(inputs, step.stretches, lacking), solver.prices.uses)

    def shadow_prices(self) -> Floats:
        """(zones, dynamic classes) prices of the last step, in whole steps; -inf for an absent function."""
        prices = self._last.prices
        return np.where(self._last.in_play, prices.price[prices.group[:, prices.number]], np.float32(-np.inf))


class _Given(Potentials):
    def __init__(self, values: Floats) -> None:
        self._values = values

    def values(self, step: Step) -> Floats:
        return self._values


@kernel
def _moves(
    found: Candidates, ranks: IntegerPotentials, slot: Integers, in_play: Integers
) -> tuple[Integers, LandUse]:
    """The cells that change, and their new uses."""
    cells, uses, count = np.empty(len(slot), np.int64), np.empty(len(slot), np.uint8), 0
    for i in range(len(slot)):
        use = slot[i] if slot[i] < ranks.value.shape[1] - 1 else ranks.vacant_use[i]
        cells[count], uses[count] = found.place[i, 0], in_play[use]
        count += use != found.place[i, 2]
    return cells[:count], uses[:count]


def _zero_prices(groups: DemandGroups, in_play: Mask, greedy: bool) -> ShadowPrices:
    limit = np.full((2, len(groups.home)), np.inf, np.float32)
    if greedy:
        limit[:, -1] = -np.inf  # vacant land takes no part in the ranking
    uses, number, price = np.flatnonzero(in_play), in_play.cumsum() - 1, np.zeros(limit.shape[1], np.float32)
    return ShadowPrices(greedy, uses, number, int(groups.home[-1, 0]), groups.of_use, price, limit)
