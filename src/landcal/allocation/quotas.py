"""How long the lists of candidates should be. A poor guess costs time, and never gives a worse map."""

from typing import NamedTuple

import numpy as np

from landcal.allocation.candidates import (
    ENTER,
    LEAVE,
    Candidates,
    ShadowPrices,
    list_of,
    reduced_costs_of,
)
from landcal.allocation.greedy import (
    Assignment,
)
from landcal.jit import kernel, leaf
from landcal.study.arrays import Floats, Integers, Mask

_SAMPLED_A_GROUP = 500  # candidates that tell how long the lists were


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


def learn(
    sizes: ListSizes, prices: ShadowPrices, found: Candidates, attempt: Assignment, tolerance: float
) -> None:
    """Take the new prices, with limits that should fill next year's quotas if the prices drift on."""
    stride = 1 + len(found.place) // (_SAMPLED_A_GROUP * len(prices.price))
    some = Candidates(found.place[::stride].copy(), found.potential[::stride].copy())
    lists = stride * _measure(some, prices, reduced_costs_of(some, prices), attempt.price, tolerance)
    _adapt(sizes, prices, lists, stride, flows(found, prices, attempt.slot), attempt.price, tolerance)


@kernel
def _measure(
    found: Candidates, prices: ShadowPrices, costs: Floats, price: Floats, tolerance: float
) -> Floats:
    """(3, 2, groups): each list's length, its summed depth below the limit, and its ties at `price`."""
    lists = np.zeros((3, 2, len(price)))
    for i in range(costs.shape[0]):
        for use in range(costs.shape[1]):
            side, group = list_of(found, prices, i, use)
            if -np.inf < costs[i, use] < prices.limit[side, group]:
                shift = (price[group] - prices.price[group]) * (-1 if side else 1)
                lists[0, side, group] += 1
                lists[1, side, group] += prices.limit[side, group] - costs[i, use]
                lists[2, side, group] += abs(costs[i, use] - shift) <= 4 * tolerance
    return lists


@kernel
def _adapt(
    sizes: ListSizes,
    prices: ShadowPrices,
    lists: Floats,
    stride: int,
    flow: Integers,
    price: Floats,
    tolerance: float,
) -> None:
    length, total_depth, tied = lists[0], lists[1], lists[2]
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
