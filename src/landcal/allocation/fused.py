"""Greedy and optimal allocation, fused with the potential: a year is solved on a few candidate cells.

The prices then prove that no other cell matters. A poor choice of candidates costs time, and never changes
a map.
"""

from itertools import count
from typing import NamedTuple, Self

import numpy as np

from landcal.allocation.candidates import (
    ENTER,
    LEAVE,
    SAMPLE_EVERY,
    Candidates,
    ShadowPrices,
    all_within,
    list_of,
    reduced_costs_of,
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
from landcal.errors import InputError
from landcal.jit import kernel, leaf
from landcal.potential.interface import Potentials, Step
from landcal.potential.kernel import PotentialInputs
from landcal.study.arrays import Floats, Integers, LandUse, Mask
from landcal.study.model import Allocation


class ListSizes(NamedTuple):
    """The arrays are (2, groups), like the limits."""

    margin: int  # the least quota
    quota: Integers
    net: Integers  # the cells that must enter or leave for demand to be met
    spare: Floats  # the cells expected to do so besides, or to tie with those that do
    depth: Floats  # the span of reduced cost over which a list grows e-fold

    @classmethod
    def blank(cls, groups: int, cells: int) -> "ListSizes":
        margin = min(max(cells // (80 * groups), 3), 24)  # many regions' margins would add up to the map
        return cls(margin, *np.zeros((2, 2, groups), np.int64), *np.zeros((2, 2, groups)))


@leaf
def _quota(sizes: ListSizes, flow: float) -> int:
    """Room for a flow, its random variation, and some cells that are turned away."""
    return int(1.25 * flow + np.sqrt(sizes.margin * flow)) + sizes.margin


@kernel
def expect(sizes: ListSizes, lacking: Integers) -> None:
    """Set the quotas for a year in which each group must grow by so many cells."""
    for group in range(len(lacking)):
        for side in range(2):
            sizes.net[side, group] = max(lacking[group] * (1 - 2 * side), 0)
            sizes.quota[side, group] = _quota(sizes, sizes.net[side, group] + sizes.spare[side, group])


@kernel
def lengthen(sizes: ListSizes, flow: Integers, too_short: Mask, most: int) -> None:
    """After an attempt that could not be proven, in which so many cells entered and left."""
    for group in range(flow.shape[1]):
        for side in range(2):
            quota = max(sizes.quota[side, group], _quota(sizes, flow[side, group]))
            sizes.quota[side, group] = min(2 * quota, most) if too_short[side, group] else quota


@kernel
def flows(found: Candidates, prices: ShadowPrices, slot: Integers) -> Integers:
    """(2, groups) cells that enter and leave if each takes its slot."""
    flow = np.zeros(prices.limit.shape, np.int64)
    for i in range(len(slot)):
        old, new = (
            prices.group[found.place[i, 1], found.place[i, 2]],
            prices.group[found.place[i, 1], slot[i]],
        )
        flow[ENTER, new] += old != new
        flow[LEAVE, old] += old != new
    return flow


@kernel
def learn(
    sizes: ListSizes,
    prices: ShadowPrices,
    found: Candidates,
    stride: int,
    costs: Floats,
    flow: Integers,
    price: Floats,
    tolerance: float,
) -> None:
    """Take the new prices, with limits that should fill next year's quotas if the prices drift on.

    `found` is every `stride`-th candidate.
    """
    length, total_depth, tied = np.zeros(flow.shape), np.zeros(flow.shape), np.zeros(flow.shape)
    for i in range(costs.shape[0]):
        for use in range(costs.shape[1]):
            listed = list_of(found, prices, i, use)
            if -np.inf < costs[i, use] < prices.limit[listed]:
                length[listed] += stride
                total_depth[listed] += stride * (prices.limit[listed] - costs[i, use])
                shift = (price[listed[1]] - prices.price[listed[1]]) * (-1 if listed[0] else 1)
                tied[listed] += stride * (abs(costs[i, use] - shift) <= 4 * tolerance)
    for group in range(len(price)):
        for side in range(2):
            at = side, group
            if prices.limit[at] == -np.inf:
                continue
            needed = (sizes.quota[at] - _quota(sizes, sizes.net[at])) / 2
            sizes.spare[at] = max(
                max(flow[at], tied[at] - stride) - sizes.net[at], 0.6 * max(sizes.spare[at], needed)
            )
            if length[at] and total_depth[at] < np.inf:
                known = 2 * stride * (sizes.depth[at] > 0)  # last year's counts for two cells
                sizes.depth[at] = (total_depth[at] + known * sizes.depth[at]) / (length[at] + known)
            else:
                sizes.depth[at] = sizes.depth[at] or abs(price[group]) / 64 + 1
            shortfall = np.log(_quota(sizes, sizes.net[at] + sizes.spare[at]) / max(length[at], 1))
            shift = (price[group] - prices.price[group]) * (1 - 2 * side)
            if length[at] < 50 * stride:  # a short list's length is mostly chance, so shorten it with care
                shortfall = max(shortfall, shortfall / 2)
            widening = sizes.depth[at] * shortfall + min(max(shift, 0), sizes.depth[at])
            prices.limit[at] = max(prices.limit[at] - shift + widening, 0) + 4 * tolerance
        prices.price[group] = np.rint(price[group])


_SAMPLED_A_GROUP = 500  # candidates that tell how long the lists were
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
        stride = 1 + len(found.place) // (_SAMPLED_A_GROUP * len(lacking))
        some = Candidates(found.place[::stride].copy(), found.potential[::stride].copy())
        costs, flow = reduced_costs_of(some, self.prices), flows(found, self.prices, attempt.slot)
        learn(self._sizes, self.prices, some, stride, costs, flow, attempt.price, self._tolerance())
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
        if zones.all() or (stretches[:, 2] - stretches[:, 1]).sum() > 2 * quota.sum():
            return shortlist(inputs, stretches, self.prices, quota)
        self.prices.limit[:, self.groups.within(zones)] = np.inf
        self._whole.append(all_within(inputs, stretches, self.prices))
        return self._whole[-1]

    def _resumed(self, start: Start, attempt: Assignment, origin: Integers) -> Start:
        """Go on from an attempt, except in the zones where it left demand unmet."""
        again = Start.at(self.prices, len(origin))
        unmet = self.prices.group[attempt.surplus[self.prices.group].any(axis=1)]
        start.price[unmet] = again.price[unmet]
        return Start(start.price, np.append(attempt.slot, -1).take(origin, mode="clip"))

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
