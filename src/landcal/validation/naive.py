"""The naive map predictors. They know the demand, and nothing else."""

from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from landcal.errors import InputError
from landcal.jit import kernel
from landcal.potential.fitted.geometry import REACH, distance_to
from landcal.simulation.demand import Demand
from landcal.study.arrays import Array, Floats, Integers, LandUse, Mask, Shares
from landcal.study.legend import Legend

NAIVE = ("no_change", "random_constraint_match", "growing_clusters")
_DRAWS = 20  # of the table of changes, whose mean gives the chances
_UNMET = "The naive predictors cannot meet the demand: {}. Check the demand and the roles in the legend."


def fewest_changes(held: Integers, legend: Legend, demand: Demand, rng: np.random.Generator) -> Integers:
    """Cells by (zone, old class, new class), given those `held` by (zone, class). Free choices are random.

    A cell that its function no longer needs has to change anyway, so it is used before a vacant one. Cells
    that nothing needs go to the vacant classes, in proportion to their areas.
    """
    functions, vacant = np.array(legend.functions, int), legend.having("vacant")
    regional, whole = functions[demand.regional], functions[~demand.regional]
    wanted = demand.cells[~demand.regional].sum(1)
    leaving, arriving = np.zeros((2, *held.shape), np.int64)
    growth = demand.cells[demand.regional].T[: len(held)] - held[:, regional]
    leaving[:, regional], arriving[:, regional] = np.maximum(-growth, 0), np.maximum(growth, 0)

    lacking = np.maximum(growth.sum(1), 0)
    if lacking.any():
        surplus = np.maximum(held[:, whole].sum(0) - wanted, 0)
        leaving[:, whole] = _cells_given_up(lacking, held[:, whole], surplus, held[:, vacant].sum(1), rng)
        for zone in np.flatnonzero(lacking):
            leaving[zone, vacant] = _draw(held[zone, vacant], arriving[zone].sum() - leaving[zone].sum(), rng)

    anywhere = np.zeros(len(legend), np.int64)  # arrivals that are tied to no zone
    in_play = (wanted > 0) | held[:, whole].any(axis=0)
    for function, total in zip(whole[in_play], wanted[in_play], strict=True):
        kept = held[:, function] - leaving[:, function]
        leaving[:, function] += _draw(kept, kept.sum() - total, rng)
        anywhere[function] = max(total - kept.sum(), 0)

    spare = leaving.sum() - arriving.sum() - anywhere.sum()
    leaving[:, vacant] += _draw((held - leaving)[:, vacant], -spare, rng)
    if spare > 0:
        if not vacant:
            raise InputError(_UNMET.format(f"{spare:,} cells are left over and no class is vacant"))
        areas = held[:, vacant].sum(0) + 1e-9  # so that classes with no cells share equally
        anywhere[vacant] = rng.multinomial(spare, areas / areas.sum())
    return _pair(leaving, arriving, anywhere, rng)


def _draw(held: Integers, cells: int, rng: np.random.Generator) -> Integers:
    """How many of `cells` drawn at random come from each group."""
    if cells <= 0:
        return np.zeros_like(held)
    if cells > held.sum():
        raise InputError(_UNMET.format(f"{cells - held.sum():,} cells too few are vacant"))
    return np.asarray(rng.multivariate_hypergeometric(held.ravel(), cells).reshape(held.shape))


def _cells_given_up(
    lacking: Integers, held: Integers, surplus: Integers, vacant: Integers, rng: np.random.Generator
) -> Integers:
    """The cells that whole-map functions give up in each zone, for regional functions that lack cells.

    A transport problem, whose optimum is whole: a surplus cell costs nothing, a vacant one a change, and
    any other cell a second change, where its function is placed anew.
    """
    zones, functions = held.shape
    if not surplus.any() and (lacking <= vacant).all():
        return np.zeros_like(held)
    from scipy import optimize, sparse  # slow to import, and only demand by region gets this far

    by_zone = sparse.kron(sparse.eye(zones), np.ones((1, functions)))
    by_function = sparse.kron(np.ones((1, zones)), sparse.eye(functions))
    # The unknowns: cells given up by zone and function, cells placed anew by function, vacant cells by zone.
    rows = sparse.block_array(
        [[by_zone, None, sparse.eye(zones)], [by_function, -sparse.eye(functions), None]]
    )
    found = optimize.milp(
        np.concatenate(
            [rng.random(held.size) / (4 * (zones + functions)), np.full(functions, 2), np.ones(zones)]
        ),
        integrality=1,
        bounds=optimize.Bounds(0, np.concatenate([held.ravel(), np.full(functions, np.inf), vacant])),
        constraints=(rows, np.append(lacking, np.full(functions, -np.inf)), np.append(lacking, surplus)),
    )
    if not found.success:
        raise InputError(_UNMET.format("a region is asked for more cells than it has"))
    return np.array(found.x[: held.size].round(), np.int64).reshape(held.shape)


def _pair(leaving: Integers, arriving: Integers, anywhere: Integers, rng: np.random.Generator) -> Integers:
    """Match the cells that leave a class with the classes that arrive."""
    changes = np.zeros((*leaving.shape, leaving.shape[1]), np.int64)
    for zone, own in enumerate(arriving):
        floating = _draw(anywhere, leaving[zone].sum() - own.sum(), rng)
        anywhere, waiting = anywhere - floating, own + floating
        for old in np.flatnonzero(leaving[zone]):
            changes[zone, old] = _draw(waiting, leaving[zone, old], rng)
            waiting -= changes[zone, old]
    return changes


class Naive:
    """Predictions from one map. Each method is named as in `NAIVE`, and takes a demand and a seed.

    Args:
        zone: Each cell's zone among `zones`, or a negative number where nothing may change.
    """

    def __init__(self, landuse: LandUse, zone: Integers, zones: int, legend: Legend) -> None:
        self.landuse, self.zone, self.legend = np.ascontiguousarray(landuse), zone, legend
        self.held = np.zeros((zones, len(legend)), np.int64)
        _sort_cells(self.landuse.ravel(), zone.ravel(), self.held, np.empty(0, np.uint32))
        self._starts = np.append(0, self.held.cumsum())

    @cached_property
    def _cells(self) -> Array:
        """By zone and then class. They take no memory until the model's runs are over."""
        cells, places = np.empty(self._starts[-1], np.uint32), self._starts[:-1].reshape(self.held.shape)
        _sort_cells(self.landuse.ravel(), self.zone.ravel(), places.copy(), cells)
        return cells

    def no_change(self, demand: Demand, seed: int) -> LandUse:
        return self.landuse

    def random_constraint_match(self, demand: Demand, seed: int) -> LandUse:
        """Meet the demand with the fewest changed cells, placed at random."""
        rng = np.random.default_rng(seed)
        changes = fewest_changes(self.held, self.legend, demand, rng).reshape(self.held.size, -1)
        result, classes = self.landuse.copy(), np.arange(len(self.legend), dtype=np.uint8)
        for group in np.flatnonzero(changes.any(1)):
            cells = self._cells[self._starts[group] : self._starts[group + 1]]
            result.put(rng.choice(cells, changes[group].sum(), replace=False), classes.repeat(changes[group]))
        return result

    def growing_clusters(self, demand: Demand, seed: int) -> LandUse:
        """The same changes, in the cells nearest to their new class. A new class starts anywhere."""
        rng = np.random.default_rng(seed)
        changes = fewest_changes(self.held, self.legend, demand, rng)
        zone = self.zone
        if not demand.regional.any():  # then growth need not keep to the zone where it was drawn
            zone, changes = np.minimum(zone, 0), changes.sum(0, keepdims=True)
        result, queue = self.landuse.copy(), np.empty(self.landuse.size, np.uint32)
        for new in rng.permutation(np.flatnonzero(changes.any((0, 1)))):
            reached = self.landuse == new
            ring = np.flatnonzero(_edge(reached)) if reached.any() else rng.choice(self._cells, 1)
            reached.put(ring, True)
            queue[: ring.size] = ring
            flat = (self.landuse.ravel(), zone.ravel(), reached.ravel(), result.ravel())
            _grow(
                flat, zone.shape[1], new, changes[..., new].copy(), queue, ring.size, int(rng.integers(2**63))
            )
        return result

    def chances(self, name: str, demand: Demand, seed: int) -> Shares:
        """A predictor's chance that each cell changes, worked out and so free of the noise of counted runs.

        Growing Clusters draws nearly the same map every time, so counting would have it claim certainty, and
        rank no cell past the last that it takes. Its chances spread each transition by nearness instead.
        """
        chance = np.zeros(self.landuse.shape, np.float32)
        if name == "no_change":
            return chance
        rng, held, zone = np.random.default_rng(seed), self.held, self.zone.ravel()
        changes = reduce(
            np.add, (fewest_changes(held, self.legend, demand, rng) / _DRAWS for _ in range(_DRAWS))
        )
        if not demand.regional.any():
            held, changes, zone = (
                held.sum(0, keepdims=True),
                changes.sum(0, keepdims=True),
                np.minimum(zone, 0),
            )
        maps = zone, self.landuse.ravel()
        if name == "random_constraint_match":
            shares = changes.sum(2) / np.maximum(held, 1)
            _add_chances(*maps, np.zeros(zone.size, np.uint8), shares[..., None].copy(), chance.reshape(-1))
        for new in np.flatnonzero(changes.any((0, 1))) if name == "growing_clusters" else ():
            steps, counts = (
                _half_cells_to(self.landuse == new),
                np.zeros((*held.shape, 2 * REACH + 1), np.int32),
            )
            _count_steps(*maps, steps, counts)
            _add_chances(*maps, steps, _by_nearness(counts, changes[..., new]), chance.reshape(-1))
        return np.minimum(chance, 1, out=chance)


def _half_cells_to(cells: Mask) -> NDArray[np.uint8]:
    distance = distance_to(cells).ravel()
    distance *= 2
    return np.rint(distance, out=distance).astype(np.uint8)


def _by_nearness(held: Integers, wanted: Floats) -> Floats:
    """Chances of `1 - exp(-rate / distance^2)`, at the rate that gives the cells `wanted`.

    Both they and the cells `held` are (zones, classes, distance in half cells).
    """
    pull, giving = 1 / np.maximum(np.arange(held.shape[2]), 1) ** 2, wanted > 0
    chances, held, wanted = np.zeros(held.shape), held[giving], wanted[giving]
    rate = np.zeros((len(wanted), 1))
    for _ in range(30):  # Newton's method, which cannot overshoot a concave sum from below
        staying = held * np.exp(-rate * pull)
        rate[:, 0] += (wanted - (held - staying).sum(1)) / np.maximum(staying @ pull, 1e-9)
    chances[giving] = -np.expm1(-np.maximum(rate, 0) * pull)
    return chances


@kernel
def _count_steps(zone: Integers, landuse: LandUse, steps: Integers, counts: Integers) -> None:
    for cell in range(len(zone)):
        if zone[cell] >= 0:
            counts[zone[cell], landuse[cell], steps[cell]] += 1


@kernel
def _add_chances(zone: Integers, landuse: LandUse, steps: Integers, table: Floats, chance: Shares) -> None:
    for cell in range(len(zone)):
        if zone[cell] >= 0:
            chance[cell] += table[zone[cell], landuse[cell], steps[cell]]


def _edge(inside: Mask) -> Mask:
    """The cells that share a side with the inside."""
    # scipy.ndimage.binary_dilation takes 30 times as long, and this runs for each class in each run.
    beside = np.zeros_like(inside)
    beside[1:] |= inside[:-1]
    beside[:-1] |= inside[1:]
    beside[:, 1:] |= inside[:, :-1]
    beside[:, :-1] |= inside[:, 1:]
    return beside & ~inside


@kernel
def _sort_cells(landuse: LandUse, zone: Integers, places: Integers, cells: Array) -> None:
    """Put each cell at the next place of its zone and class; without room for them, only count."""
    for cell in range(len(landuse)):
        if zone[cell] >= 0:
            if len(cells):
                cells[places[zone[cell], landuse[cell]]] = cell
            places[zone[cell], landuse[cell]] += 1


@kernel
def _grow(
    maps: tuple[LandUse, Integers, Mask, LandUse],
    width: int,
    new: int,
    quota: Array,
    queue: Array,
    end: int,
    state: int,
) -> None:
    """Flood outward ring by ring, in random order, taking cells while their zone and class have quota."""
    landuse, zone, reached, result = maps
    left = 0
    for wanted in quota.flat:
        left += wanted
    head, ring_end = 0, end
    while left and head < end:
        if head == ring_end:
            ring_end = end
        state = state * 6364136223846793005 + 1442695040888963407  # a linear congruential generator
        pick = head + ((((state >> 33) & 0x7FFFFFFF) * (ring_end - head)) >> 31)
        cell = np.int64(queue[pick])
        queue[pick] = queue[head]
        head += 1
        if zone[cell] >= 0 and result[cell] == landuse[cell] and quota[zone[cell], landuse[cell]]:
            quota[zone[cell], landuse[cell]] -= 1
            result[cell] = new
            left -= 1
        column = cell % width
        for other in (cell - width, cell + width, cell - (column > 0), cell + (column + 1 < width)):
            if 0 <= other < reached.size and not reached[other]:
                reached[other] = True
                queue[end] = other
                end += 1
