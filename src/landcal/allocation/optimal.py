"""Optimal allocation, by successive shortest paths between groups.

Every cell always holds its best slot at the going prices. A group with too many cells passes one on, and
one with too few draws one in, along the cheapest chain of moves; the prices then shift by just enough to make
that chain break even. Vacant land has price 0, and gives and takes any number of cells.

That costs a search for each cell that moves. So ever denser samples of the cells first bring the prices near,
and tell which few moves are close enough to breaking even to be worth listing.
"""

from typing import NamedTuple

import numpy as np

from landcal.allocation.candidates import ENTER, LEAVE, ShadowPrices
from landcal.allocation.greedy import (
    RULED_OUT,
    UNIT,
    Assignment,
    IntegerPotentials,
    as_integer,
    blank_assignment,
)
from landcal.jit import kernel, leaf
from landcal.study.arrays import Integers, int64, uint64

_FAR = np.iinfo(np.int64).max
_LOSS, _CELL, _LEFT, _RIGHT = range(4)
_DISTANCE, _PREVIOUS, _MOVER, _TARGET, _SEEN = range(5)
_THINNING = 8  # each sample is this many times as dense as the one before
_SINGLY = 3  # a heap takes in one move at a time this often, and then all
_LEAST_SAMPLE = 24  # cells for each group


class _Network(NamedTuple):
    group: Integers  # (zones, uses); the last group is vacant land
    home: Integers  # (groups, 3): the slot, and the range of zones
    reach: Integers  # (zones, slots, slots): see `_safe_gaps`
    bid: Integers  # (zones, slots): room for each one's price


class Start(NamedTuple):
    """Where the search begins. It ends with as good a map wherever that is, but sooner from near the end."""

    price: Integers  # (groups,), which the search moves on in place
    slot: Integers  # (cells,): the slot that each prefers if it is as good as any other, or -1

    @classmethod
    def at(cls, prices: ShadowPrices, cells: int) -> "Start":
        return cls(prices.price.astype(np.int64) * UNIT, np.full(cells, -1))


class _Moves(NamedTuple):
    """For each zone and pair of slots, a skew heap of the cells that could move, least loss first."""

    root: Integers  # (zones, slots, slots), as are the next three
    bound: Integers  # moves that lose this much or more may be missing from the heap
    refills: Integers  # how often the bound has been raised
    made: Integers  # the moves so far
    first: Integers  # (zones, slots): the start of a chain of the cells that began in each
    after: Integers  # (cells,): its links
    node: Integers  # (capacity, 4); the first holds the number in use


@kernel
def allocate_optimal(
    ranks: IntegerPotentials,
    prices: ShadowPrices,
    start: Start,
    home: Integers,
    demand: Integers,
    tolerance: float,
    prune: bool,
    in_order: bool,
) -> Assignment:
    """Proven if no two prices drew further apart than the reduced cost of any cell left off the shortlist.

    With `prune`, moves that lose more than that are not even considered. `in_order` lists every move at
    once, with no sample: where equally good allocations abound, saved models rely on the one that this finds.
    """
    cells, slots = ranks.value.shape
    attempt, price = blank_assignment(cells, len(demand)), start.price
    for cell in range(cells):
        attempt.slot[cell] = start.slot[cell]
    for group in range(len(demand)):
        prune &= min(prices.limit[ENTER, group], prices.limit[LEAVE, group]) > 0
    pairs = np.empty((5, len(prices.group), slots, slots), np.int64)
    bids, chains = np.empty((len(prices.group), slots), np.int64), np.empty(prices.group.shape, np.int64)
    network = _Network(prices.group, home, pairs[0], bids)
    nodes = np.empty((1 + (3 * cells + len(price)) * slots, 4), np.int64)
    moves = _Moves(pairs[1], pairs[2], pairs[3], pairs[4], chains, np.empty(cells, np.int64), nodes)
    path, stride = np.empty((5, len(price)), np.int64), int64(1)
    _safe_gaps(prices, network.reach)
    moves.bound.fill(_FAR if in_order else -_FAR)
    while not in_order and cells >= _LEAST_SAMPLE * _THINNING * stride * len(price):
        stride *= _THINNING
    while stride:
        counted = max(stride // _THINNING, 1)  # the next sample tells the surplus well enough
        _take_best(ranks, network, price, counted, attempt.slot, attempt.surplus, prune and counted == 1)
        for group in range(len(price)):
            attempt.surplus[group] = int((attempt.surplus[group] * counted - demand[group]) / stride)
        while not _balance(ranks, network, moves, attempt.slot, attempt.surplus, price, path, stride):
            pass  # stale moves filled the heaps, and the next call builds them anew
        if stride > 1:
            _set_bounds(ranks, moves, attempt.slot)
        stride, prune = stride // _THINNING, prune and counted > 1
    _prove(network, price, as_integer(tolerance), attempt)
    return attempt


@leaf
def _safe_gaps(prices: ShadowPrices, gap: Integers) -> None:
    """How far a target's price may exceed a source's before a cell left off the shortlist could move."""
    for zone in range(len(gap)):
        for a in range(gap.shape[1]):
            for b in range(gap.shape[1]):
                source, target = prices.group[zone, a], prices.group[zone, b]
                cost = np.float64(max(prices.limit[LEAVE, source], prices.limit[ENTER, target]))
                gap[zone, a, b] = as_integer(cost + prices.price[target] - prices.price[source])


@leaf
def _prove(network: _Network, price: Integers, tolerance: int, attempt: Assignment) -> None:
    attempt.surplus[-1] = 0
    for group in range(len(price)):
        attempt.price[group] = price[group] / UNIT
        attempt.too_short[ENTER, group] = attempt.surplus[group] < 0
        attempt.too_short[LEAVE, group] = attempt.surplus[group] > 0
    for zone in range(len(network.reach)):
        unmet = False
        for group in network.group[zone]:
            unmet |= attempt.surplus[group] != 0
        for a in range(0 if unmet else network.reach.shape[1]):
            for b in range(network.reach.shape[1]):
                source, target = network.group[zone, a], network.group[zone, b]
                if a != b and price[target] - price[source] + tolerance > network.reach[zone, a, b]:
                    attempt.too_short[LEAVE, source] = attempt.too_short[ENTER, target] = True


@leaf
def _take_best(
    ranks: IntegerPotentials,
    network: _Network,
    price: Integers,
    stride: int,
    slot: Integers,
    held: Integers,
    prune: bool,
) -> None:
    """Give every `stride`-th cell its best slot, and strike out the potentials out of reach from there."""
    held.fill(0)
    for zone in range(len(network.bid)):
        for choice in range(network.bid.shape[1]):
            network.bid[zone, choice] = price[network.group[zone, choice]]
    for cell in range(uint64(0), uint64(len(slot)), uint64(stride)):
        best, chosen, zone = RULED_OUT, uint64(0), uint64(ranks.zone[cell])
        for choice in range(ranks.value.shape[1]):
            rank = ranks.value[cell, choice]
            worth = rank if rank == RULED_OUT else rank + network.bid[zone, choice]
            best, chosen = max(best, worth), max(chosen, uint64(choice) * uint64(worth > best))
        preferred = uint64(slot[cell] if slot[cell] >= 0 else int64(chosen))
        rank = ranks.value[cell, preferred]
        chosen = preferred if (rank + network.bid[zone, preferred] == best) & (rank != RULED_OUT) else chosen
        slot[cell], own = chosen, ranks.value[cell, chosen]
        held[uint64(network.group[zone, chosen])] += 1
        for choice in range(ranks.value.shape[1] if prune else 0):
            rank = ranks.value[cell, choice]
            far = (choice != slot[cell]) & (own - rank > network.reach[zone, chosen, choice])
            ranks.value[cell, choice] = RULED_OUT if far else rank


@leaf
def _merge(node: Integers, a: int, b: int) -> int:
    if a < 0 or b < 0:
        return max(a, b)
    if node[b, _LOSS] < node[a, _LOSS]:
        a, b = b, a
    root = a
    while True:
        rest, node[a, _RIGHT] = node[a, _RIGHT], node[a, _LEFT]
        if rest < 0:
            node[a, _LEFT] = b
            return root
        if node[b, _LOSS] < node[rest, _LOSS]:
            rest, b = b, rest
        node[a, _LEFT] = rest
        a = rest


@leaf
def _push(moves: _Moves, zone: int, source: int, target: int, cell: int, loss: int) -> None:
    node = moves.node
    new = node[0, 0] = node[0, 0] + 1
    node[new, _LOSS], node[new, _CELL], node[new, _LEFT], node[new, _RIGHT] = loss, cell, -1, -1
    moves.root[zone, source, target] = _merge(node, moves.root[zone, source, target], new)


@leaf
def _within_bounds(ranks: IntegerPotentials, moves: _Moves, cell: int, source: int) -> int:
    """How many of a cell's moves are. For most cells none is, which this finds without a branch."""
    zone, held, found = uint64(ranks.zone[cell]), ranks.value[cell, source], 0
    for target in range(ranks.value.shape[1]):
        rival = ranks.value[cell, target]
        found += (held - rival < moves.bound[zone, source, target]) & (rival != RULED_OUT)
    return found


@leaf
def _list_moves(ranks: IntegerPotentials, moves: _Moves, cell: int, source: int, every: np.bool_) -> None:
    """Those within the bounds, or every one."""
    zone, values = ranks.zone[cell], ranks.value[cell]
    held, bound = values[source], moves.bound[zone, source]
    for target in range(len(values)):
        loss = held - values[target]
        if (every | (loss < bound[target])) & (target != source) & (values[target] != RULED_OUT):
            _push(moves, zone, source, target, cell, loss)


@leaf
def _refill(ranks: IntegerPotentials, moves: _Moves, slot: Integers, zone: int, a: int, b: int) -> None:
    """Raise a heap's bound. Most heaps are only asked for their first move or two."""
    old, new = moves.bound[zone, a, b], _FAR
    moves.refills[zone, a, b] += 1
    for listing in range(moves.refills[zone, a, b] > _SINGLY, 2):
        cell = moves.first[zone, a]
        while cell >= 0:
            at = uint64(cell)
            rival = ranks.value[at, uint64(b)]
            loss = ranks.value[at, uint64(a)] - rival
            due = (loss >= old) & (loss < new) & (rival != RULED_OUT) & (slot[at] == a)
            if not listing:
                new = loss + 1 if due else new
            elif due:
                _push(moves, zone, a, b, cell, loss)
            cell = moves.after[at]
    moves.bound[zone, a, b] = new


@leaf
def _cheapest(ranks: IntegerPotentials, moves: _Moves, slot: Integers, zone: int, a: int, b: int) -> int:
    """The node of the move from slot a to b that loses least, or -1."""
    node, top = moves.node, moves.root[zone, a, b]
    while top >= 0 and slot[node[top, _CELL]] != a:
        top = moves.root[zone, a, b] = _merge(node, node[top, _LEFT], node[top, _RIGHT])
    if a != b and moves.bound[zone, a, b] < (_FAR if top < 0 else node[top, _LOSS]):
        _refill(ranks, moves, slot, zone, a, b)
    return int64(moves.root[zone, a, b])


@leaf
def _set_bounds(ranks: IntegerPotentials, moves: _Moves, slot: Integers) -> None:
    """After a sample, bound each heap at a few times the sample's error."""
    for zone in range(len(moves.root)):
        for a in range(moves.root.shape[1]):
            for b in range(moves.root.shape[1]):
                for _ in range(8 + int(3 * np.sqrt(moves.made[zone, a, b] + moves.made[zone, b, a]))):
                    top = _cheapest(ranks, moves, slot, zone, a, b)
                    if top < 0:
                        break
                    moves.root[zone, a, b] = _merge(
                        moves.node, moves.node[top, _LEFT], moves.node[top, _RIGHT]
                    )
                moves.bound[zone, a, b] = -_FAR if a == b else _FAR if top < 0 else moves.node[top, _LOSS]


@leaf
def _relax(
    ranks: IntegerPotentials,
    network: _Network,
    moves: _Moves,
    slot: Integers,
    price: Integers,
    path: Integers,
    here: int,
    sign: int,
    seen: int,
) -> int:
    """Try every move out of a group (sign 1) or into it (-1). Returns the number of groups seen."""
    own = network.home[here, 0]
    for zone in range(network.home[here, 1], network.home[here, 2]):
        for other in range(network.reach.shape[1]):
            source, target = (own, other) if sign > 0 else (other, own)
            top = _cheapest(ranks, moves, slot, zone, source, target)
            if top < 0:
                continue
            there = network.group[zone, other]
            distance = path[_DISTANCE, here] + moves.node[top, _LOSS] + sign * (price[here] - price[there])
            if distance < path[_DISTANCE, there]:
                if path[_DISTANCE, there] == _FAR:
                    path[_SEEN, seen] = there
                    seen += 1
                path[_DISTANCE, there], path[_PREVIOUS, there] = distance, here
                path[_MOVER, there], path[_TARGET, there] = moves.node[top, _CELL], target
    return seen


@leaf
def _search(
    ranks: IntegerPotentials,
    network: _Network,
    moves: _Moves,
    slot: Integers,
    surplus: Integers,
    price: Integers,
    path: Integers,
    origin: int,
) -> int:
    """Dijkstra's search for the nearest group that can offset `origin`, or -1. Shifts the prices."""
    sign = 1 if surplus[origin] > 0 else -1
    distance, order = path[_DISTANCE], path[_SEEN]
    distance[origin], order[0] = 0, origin
    seen, settled, end = int64(1), 0, -1
    while settled < seen and end < 0:
        for i in range(settled + 1, seen):
            if distance[order[i]] < distance[order[settled]]:
                order[i], order[settled] = order[settled], order[i]
        here = order[settled]
        settled += 1
        if here == len(price) - 1 or sign * surplus[here] < 0:
            end = here
        else:
            seen = _relax(ranks, network, moves, slot, price, path, here, sign, seen)
    for i in range(settled if end >= 0 else 0):
        price[order[i]] -= sign * (distance[end] - distance[order[i]])
    for i in range(seen):
        distance[order[i]] = _FAR
    return end


@leaf
def _balance(
    ranks: IntegerPotentials,
    network: _Network,
    moves: _Moves,
    slot: Integers,
    surplus: Integers,
    price: Integers,
    path: Integers,
    stride: int,
) -> bool:
    """Move cells, of every `stride`-th, until no surplus can be offset. False if the heaps fill up."""
    moves.root.fill(-1)
    moves.first.fill(-1)
    moves.refills.fill(0)
    moves.made.fill(0)
    path.fill(_FAR)
    moves.node[0, 0] = 0
    for cell in range(0, len(slot), stride):
        chain = ranks.zone[cell], slot[cell]
        moves.after[cell], moves.first[chain] = moves.first[chain], cell
        if _within_bounds(ranks, moves, uint64(cell), uint64(slot[cell])):
            _list_moves(ranks, moves, cell, slot[cell], np.bool_(0))
    for origin in range(len(price) - 1):
        while surplus[origin] != 0:
            if moves.node[0, 0] > 2 * ranks.value.size:  # the rest is for refills, and one chain
                return False
            at = _search(ranks, network, moves, slot, surplus, price, path, origin)
            if at < 0:
                break
            sign = 1 if surplus[origin] > 0 else -1
            surplus[origin] -= sign
            surplus[at] += sign
            while at != origin:
                cell = path[_MOVER, at]
                moves.made[ranks.zone[cell], slot[cell], path[_TARGET, at]] += 1
                slot[cell] = path[_TARGET, at]
                _list_moves(ranks, moves, cell, slot[cell], np.bool_(1))
                at = path[_PREVIOUS, at]
    return True
