"""Finding the few cells that might change this year, by their reduced costs.

Both allocations come down to a shadow price for each demand *group*: a function in one zone or on the whole
map, or all vacant land. (A greedy cut-off is a price with its sign turned.) A cell's *reduced cost* is how
far the prices must move before it changes. Each group has two lists, of the cells whose reduced cost of
entering it, or of leaving it, is under a limit.

Every cell left out has a reduced cost of at least its lists' limits, which is what later proves that leaving
it out changed nothing. A (2, groups) quota says how long each list should be.
"""

from typing import Any, NamedTuple

import numpy as np

from landcal.jit import kernel, leaf
from landcal.potential.kernel import FIXED, STRIP, PotentialInputs, potentials
from landcal.potential.lanes import LANES, every, first_set, load, where
from landcal.potential.stretches import cells_in, threads_for
from landcal.study.arrays import Floats, Integers, float32, int64, uint64
from landcal.workers import together


class Heaps(NamedTuple):
    """Heap h owns `start[h]:start[h + 1]`. Once it is full, its least key stands first."""

    start: Integers
    size: Integers
    keys: Integers
    items: Integers


@kernel
def empty_heaps(capacity: Integers) -> Heaps:
    start = np.zeros(len(capacity) + 1, np.int64)
    for h in range(len(capacity)):
        start[h + 1] = start[h] + max(capacity[h], 0)
    return Heaps(
        start, np.zeros(len(capacity), np.int64), np.empty(start[-1], np.int64), np.empty(start[-1], np.int64)
    )


@leaf
def is_full(heaps: Heaps, h: int) -> bool:
    return bool(heaps.size[h] == heaps.start[h + 1] - heaps.start[h])


@leaf
def _sink(keys: Integers, items: Integers, at: int, key: int, item: int) -> None:
    while 2 * at + 1 < len(keys):
        child = 2 * at + 1
        child += keys[min(child + 1, len(keys) - 1)] < keys[child]
        if keys[child] >= key:
            break
        keys[at], items[at] = keys[child], items[child]
        at = child
    keys[at], items[at] = key, item


@leaf
def offer(heaps: Heaps, h: int, key: int, item: int) -> tuple[int, int]:
    """Add an item. Returns the key and item that this pushes out, which may be the new ones, or item -1."""
    keys, items = heaps.keys[heaps.start[h] : heaps.start[h + 1]], heaps.items[heaps.start[h] :]
    size = heaps.size[h]
    if size < len(keys):
        keys[size], items[size] = key, item
        heaps.size[h] += 1
        for at in range(size // 2 if size + 1 == len(keys) else -1, -1, -1):
            _sink(keys, items, at, keys[at], items[at])
        return key, -1
    if size == 0 or key <= keys[0]:
        return key, item
    dropped = keys[0], items[0]
    _sink(keys, items, int64(0), key, item)
    return dropped


ENTER, LEAVE, _PRICE, _USE = range(4)


class ShadowPrices(NamedTuple):
    """The terms on which cells are listed. Here the uses are only those in play, numbered anew."""

    greedy: bool
    uses: Integers  # (uses,): the index of each among all dynamic classes
    number: Integers  # the reverse
    functions: int  # uses from here on are vacant
    group: Integers  # (zones, uses)
    price: Floats  # (groups,)
    limit: Floats  # (2, groups): ENTER and LEAVE


class Candidates(NamedTuple):
    """Cells in map order."""

    place: Integers  # (n, 3): flat index, zone, present use
    potential: Floats  # (n, uses)


@leaf
def _greedy_cost(held: float, vacant: bool, rival: float, price: float) -> float:
    """A cell goes to a rival only if that outranks its present function and passes the cut-off."""
    return -(rival + price) if vacant | (rival >= held) else float32(np.inf)


@leaf
def _flags(prices: ShadowPrices, terms: Floats, present: Any, table: Floats, x: int) -> Any:
    """The cells from `x` on that fall within some limit. `terms` has each use's limits, price and index."""
    held = price = leave = every(0)
    greedy, functions = prices.greedy, prices.functions
    for use in range(len(table)):
        own = present == every(terms[use, _USE])
        held = where(own, load(table, use * STRIP + x, True), held)
        price, leave = (
            where(own, every(terms[use, _PRICE]), price),
            where(own, every(terms[use, LEAVE]), leave),
        )
    worth, vacant = held + price, present >= every(terms[functions, _USE])
    flags = worth < (leave if greedy else every(-np.inf))
    for use in range(len(table)):
        rival, other = load(table, use * STRIP + x, True), present != every(terms[use, _USE])
        bid, limit = rival + every(terms[use, _PRICE]), every(terms[use, ENTER])
        if not greedy:
            flags = flags | (other & (worth - bid < where(limit < leave, leave, limit)))
        elif use < functions:
            flags = flags | (other & (vacant | (rival >= held)) & (every(0) - bid < limit))
        if use >= functions:
            flags = flags | (other & vacant & (rival >= held))
    return flags & (present != every(FIXED))


@kernel
def scan(
    inputs: PotentialInputs,
    stretches: Integers,
    prices: ShadowPrices,
    found: Candidates,
    done: int,
    count: int,
) -> tuple[int, int]:
    """Append flagged cells, until the map ends or `found` is nearly full."""
    uses = prices.group.shape[1]
    table, terms = np.zeros((uses, STRIP), np.float32), np.zeros((uses, 4), np.float32)
    while done < len(stretches) and count + STRIP <= len(found.place):
        y, x0, x1, zone = stretches[done, 0], stretches[done, 1], stretches[done, 2], stretches[done, 3]
        for use in range(uses):
            group = prices.group[zone, use]
            terms[use, ENTER], terms[use, LEAVE] = prices.limit[ENTER, group], prices.limit[LEAVE, group]
            terms[use, _PRICE], terms[use, _USE] = prices.price[group], prices.uses[use]
        potentials(inputs, prices.uses, int64(y), int64(x0), int64(x1), table)
        cell = y * inputs.use.shape[1] + x0
        for x in range(0, x1 - x0, LANES):
            flags = _flags(prices, terms, load(inputs.use, cell + x, False), table, x)
            lane = first_set(flags, 0)
            while lane < min(LANES, x1 - x0 - x):
                row, at = uint64(count), uint64(x + lane)
                found.place[row, 0], found.place[row, 1] = cell + x + lane, zone
                found.place[row, 2] = prices.number[inputs.use[y, x0 + x + lane]]
                for use in range(uses):
                    found.potential[row, use] = table[use, at]
                count, lane = count + 1, first_set(flags, lane + 1)
        done += 1
    return done, count


@kernel
def reduced_costs_of(found: Candidates, prices: ShadowPrices) -> Floats:
    """(cells, uses): the reduced cost of entering each use, and at the present use that of leaving it.

    It is -inf where another vacant class contests a vacant cell, which no price settles.
    """
    costs, never = np.empty_like(found.potential), float32(np.inf)
    for i in range(len(costs)):
        group, present = prices.group[found.place[i, 1]], np.uint32(found.place[i, 2])
        held, vacant = found.potential[i, present], found.place[i, 2] >= prices.functions
        worth = held + prices.price[group[present]]
        leaving = worth if prices.greedy else never
        for use in range(len(group)):
            rival, price = found.potential[i, use], prices.price[uint64(group[use])]
            if vacant & (use >= prices.functions):
                costs[i, use] = -never if rival >= held else never
            elif prices.greedy:
                costs[i, use] = _greedy_cost(held, vacant, rival, price)
            else:
                costs[i, use] = worth - (rival + price)
                leaving = leaving if use == present else min(leaving, costs[i, use])
        costs[i, present] = leaving
    return costs


@leaf
def list_of(found: Candidates, prices: ShadowPrices, i: int, use: int) -> tuple[int, int]:
    """The side and group of the list that a cell's reduced cost at a use counts for."""
    group = prices.group[np.uint32(found.place[i, 1]), use]
    return uint64(use == found.place[i, 2]), uint64(group)


@kernel
def tighten(found: Candidates, prices: ShadowPrices, costs: Floats, heaps: Heaps) -> int:
    """Lower each limit to the quota-th reduced cost, and move the cells still within a limit to the front."""
    cells, uses = costs.shape
    for i in range(cells):
        for use in range(uses):
            side, group = list_of(found, prices, i, use)
            if -np.inf < costs[i, use] < prices.limit[side, group]:
                h = int64(side) * len(prices.price) + int64(group)
                offer(heaps, h, -int64(costs[i, use]), i)
                if is_full(heaps, h):
                    prices.limit[side, group] = -heaps.keys[heaps.start[h]]
    count = 0
    for i in range(cells):
        keep = False
        for use in range(uses):
            at = list_of(found, prices, i, use)
            keep |= (costs[i, use] < prices.limit[at]) | (costs[i, use] == -np.inf)
        if keep:
            for column in range(3):
                found.place[count, column] = found.place[i, column]
            for use in range(uses):
                found.potential[count, use] = found.potential[i, use]
            count += 1
    return count


SAMPLE_EVERY = 7  # stretches


def shortlist(
    inputs: PotentialInputs, stretches: Integers, prices: ShadowPrices, quota: Integers, guess: bool = True
) -> Candidates:
    """The cells within the limits, which drop in place if they let in far more than the quota.

    Without `guess`, infinite limits are taken to be those of short lists.
    """
    capacity = min(2 * int(quota.sum()), inputs.use.size)
    loose = guess and capacity < inputs.use.size and prices.limit.max() == np.inf
    if loose and len(stretches) > SAMPLE_EVERY**2:
        _guess_limits(inputs, stretches, prices, quota)
        loose = False
    parts = threads_for(stretches, len(prices.uses))
    if parts == 1:
        found, flagged = _sift(inputs, stretches, prices, quota, capacity)
    else:
        found, flagged = _sift_bands(inputs, stretches, prices, quota, capacity, parts)
    return _first(found, shorten(found, prices, quota)) if loose or flagged > capacity else found


def all_within(inputs: PotentialInputs, stretches: Integers, prices: ShadowPrices) -> Candidates:
    """The cells within the limits, however many."""
    cells = cells_in(stretches)
    return _sift(inputs, stretches, prices, np.full(prices.limit.shape, cells), cells)[0]


def _sift_bands(
    inputs: PotentialInputs,
    stretches: Integers,
    prices: ShadowPrices,
    quota: Integers,
    capacity: int,
    parts: int,
) -> tuple[Candidates, int]:
    limits = np.repeat(prices.limit[None], parts, axis=0)

    def sift(band: int) -> tuple[Candidates, int]:
        own = stretches[len(stretches) * band // parts : len(stretches) * (band + 1) // parts]
        return _sift(inputs, own, prices._replace(limit=limits[band]), quota, capacity)

    bands, flagged = zip(*together(sift, range(parts)), strict=True)
    # The quota-th cost of the whole map is at most that of any band, so banding leaves no trace.
    limits.min(axis=0, out=prices.limit)
    return _joined(*bands), sum(flagged)


def united(a: Candidates, b: Candidates) -> tuple[Candidates, Integers]:
    """The cells on either list, and each one's first place in the two lists joined."""
    both = _joined(a, b)
    _, first = np.unique(both.place[:, 0], return_index=True)
    return Candidates(both.place.take(first, 0), both.potential.take(first, 0)), first


def _guess_limits(
    inputs: PotentialInputs, stretches: Integers, prices: ShadowPrices, quota: Integers
) -> None:
    """Replace infinite limits by those of a sample of the map, which cost far less to find."""
    stride = max(min(int(quota.max()) // 500, len(stretches) // 50), SAMPLE_EVERY)
    sampled, share = prices._replace(limit=prices.limit.copy()), quota * 5 // (4 * stride) + 3
    found, _ = _sift(inputs, stretches[::stride].copy(), sampled, share, 3 * int(share.sum()))
    shorten(found, sampled, share)
    np.copyto(prices.limit, sampled.limit, where=prices.limit == np.inf)


def _sift(
    inputs: PotentialInputs, stretches: Integers, prices: ShadowPrices, quota: Integers, capacity: int
) -> tuple[Candidates, int]:
    """The cells of one band, and how many were listed before any limit dropped."""
    size, uses = capacity + STRIP, prices.group.shape[1]
    found = Candidates(np.empty((size, 3), np.int32), np.empty((size, uses), np.float32))
    done, count = scan(inputs, stretches, prices, found, 0, 0)
    flagged = count
    while done < len(stretches):
        count = shorten(_first(found, count), prices, quota)
        if 2 * count > len(found.place) - STRIP:
            found = _joined(found, found)
        done, count = scan(inputs, stretches, prices, found, done, count)
    return _first(found, count), flagged


def shorten(found: Candidates, prices: ShadowPrices, quota: Integers) -> int:
    return tighten(found, prices, reduced_costs_of(found, prices), empty_heaps(quota.ravel()))


def _joined(*parts: Candidates) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]


def _first(found: Candidates, count: int) -> Candidates:
    return Candidates(found.place[:count], found.potential[:count])
