import zlib
from dataclasses import dataclass, replace

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, optimize, sparse
from worlds import bare, rule

from landcal import Demand, InputError, Model, PotentialModel, Project
from landcal.potential import neighbourhood, stretches
from landcal.potential.classic import ClassicPotentials, Dynamics
from landcal.potential.neighbourhood import rings
from landcal.potential.suitability import Multipliers
from landcal.simulation.run import Run
from landcal.study.arrays import NODATA
from landcal.study.grid import Grid
from landcal.study.layers import Regions
from landcal.study.legend import Legend
from landcal.workers import parallel


@dataclass
class Case:
    landuse: np.ndarray
    zone: np.ndarray
    zones: int
    dynamics: Dynamics
    suitability: np.ndarray
    zoning: np.ndarray
    site: np.ndarray
    regional: np.ndarray
    demands: list
    seed: int
    greedy: bool

    def start(self):
        """A run on a project of this case's map and zones, with the classic potential on its arrays."""
        roles = ["feature"] * self.dynamics.weights.shape[1]
        for use, position in enumerate(self.dynamics.classes):
            roles[position] = "function" if use < self.dynamics.functions else "vacant"
        codes, ids = tuple(range(len(roles))), tuple(map(str, range(self.zones - 1)))
        legend = Legend(codes, tuple(map(str, codes)), tuple(roles), ("#000000",) * len(roles))
        regions = Regions(ids, None, None, np.where(self.zone == len(ids), -1, self.zone)) if ids else None
        project = Project(
            "Case", {}, legend, Grid(self.landuse.shape), {0: self.landuse}, self.zone >= 0, regions=regions
        )
        model = Model(potential=OnArrays(self), allocation="greedy" if self.greedy else "optimal")
        return Run(project, model, 0, self.seed)

    def layers(self, year):
        uses, zoned = np.arange(len(self.suitability)), (self.zoning != 1).any(axis=(1, 2))
        unzoned = np.where((self.suitability == 1).all(axis=(1, 2)) & ~zoned, -1, uses)
        layers = np.concatenate([self.suitability, self.suitability * self.zoning])
        return self.site, Multipliers(layers, np.where(zoned, len(uses) + uses, unzoned), unzoned)

    def advance(self, run, year):
        run.step(Demand(self.demands[year], self.regional))

    @property
    def free(self):
        return np.flatnonzero((self.zone >= 0) & np.isin(self.landuse, self.dynamics.classes))

    def potentials(self, landuse, year):
        every = reference.potentials(
            landuse, self.dynamics, self.suitability, self.zoning, self.site, self.seed, year
        )
        return every.reshape(len(every), -1)[:, self.free].astype(float)

    def uses(self, landuse):
        return (landuse.flat[self.free][:, None] == self.dynamics.classes).argmax(axis=1)

    def count(self, use):
        cells = np.zeros((len(self.dynamics.classes), self.zones), int)
        np.add.at(cells, (use, self.zone.flat[self.free]), 1)
        cells = cells[: len(self.regional)]
        cells[~self.regional] = cells[~self.regional].sum(axis=1, keepdims=True) * (
            np.arange(self.zones) == 0
        )
        return cells


@dataclass
class OnArrays(PotentialModel):
    case: Case

    def start(self, project, model, year, seed):
        return ClassicPotentials(self.case.landuse, self.case.dynamics, self.case.layers)


def make_case(seed, shape, *, greedy=True, ties=False, prohibitions=False, churn=0.1, zones=1):
    rng = np.random.default_rng(seed)
    functions, vacants, radius = rng.integers(1, 5), rng.integers(1, 4), int(rng.choice([1, 2, 3, 8, 9]))
    uses, classes = functions + vacants, functions + vacants + 2
    present = rng.choice(classes, rng.integers(1, 2 * classes))
    landuse = present[ndimage.median_filter(rng.integers(len(present), size=shape), 2)].astype(np.uint8)
    landuse[rng.random(shape) < rng.choice([0, 0.1])] = NODATA
    zone = np.sort(rng.integers(zones, size=shape), axis=1).astype(np.int16)
    zone[(landuse == NODATA) | (rng.random(shape) < rng.choice([0, 0.2]))] = -1
    order = np.concatenate([np.sort(part) for part in np.split(rng.permutation(classes)[:uses], [functions])])
    weights = rng.normal(size=(uses, classes, len(rings(radius).distance)))
    weights *= np.arange(weights.shape[2]) < rng.integers(weights.shape[2] + 1, size=(uses, classes, 1))
    weights[np.arange(uses), order, 0] += rng.choice([0, 5, 200])
    suitability = np.where(rng.random((uses, 1, 1)) < 0.5, 1, rng.uniform(0, 1.5, (uses, *shape))).astype(
        np.float32
    )
    site = rng.uniform(-2, 2, suitability.shape).astype(np.float32)
    if ties:
        weights, suitability, site = np.trunc(weights / 3), np.ceil(suitability), 0 * site
    forbidden = (rng.random((uses, classes)) < 0.2 * prohibitions) & (order[:, None] != np.arange(classes))
    zoning = np.where(rng.random((uses, 1, 1)) < 0.5, 1, rng.choice([0.5, 1, 1.5], suitability.shape))
    zoning = np.where((rng.random(suitability.shape) < 0.3 * prohibitions) & (suitability > 0), -1, zoning)
    alpha = 0 if ties else rng.choice([0, 0.5, 2])
    dynamics = Dynamics(order, int(functions), weights, forbidden, radius, alpha, rng.choice([0.1, 1]), 2.0)
    dynamics = replace(dynamics, deterministic_vacant=bool(rng.random() < 0.3))
    case = Case(
        landuse,
        zone,
        zones,
        dynamics,
        suitability,
        zoning.astype(np.float32),
        site,
        rng.random(functions) < 0.6,
        [],
        seed,
        greedy,
    )
    use = case.uses(landuse)
    for _ in range(3):
        use = np.where(rng.random(len(use)) < churn * rng.random(uses)[use], rng.integers(uses), use)
        case.demands.append(case.count(use))
    if rng.random() < 0.2:
        case.demands[-1][0] = 0
    return case


def cases(shapes, **fixed):
    options = {"ties": st.booleans(), "churn": st.sampled_from([0, 0.03, 1]), "zones": st.integers(1, 4)}
    options |= {name: st.just(value) for name, value in fixed.items()}
    return st.builds(make_case, st.integers(0, 2**32), st.sampled_from(shapes), **options)


def best_total(case, gain, demand):
    """The highest total of (uses, cells) gain that meets the demand; None if nothing does."""
    uses, cells = gain.shape
    zone = case.zone.flat[case.free]
    rows, totals = [sparse.hstack([sparse.eye(cells)] * uses)], [1] * cells
    for (function, z), wanted in np.ndenumerate(demand):
        if case.regional[function] or z == 0:
            rows.append(
                np.outer(np.arange(uses) == function, (zone == z) | ~case.regional[function]).reshape(1, -1)
            )
            totals.append(wanted)
    allowed = np.isfinite(gain).ravel()
    bounds = np.column_stack([0 * allowed, allowed])
    matrix = sparse.vstack([sparse.csr_matrix(row, dtype=float) for row in rows])
    found = optimize.linprog(-np.where(allowed, gain.ravel(), 0), A_eq=matrix, b_eq=totals, bounds=bounds)
    return gain.ravel()[found.x > 0.5].sum() if found.success else None


@settings(max_examples=150)
@given(cases([(1, 1), (1, 40), (7, 1), (9, 11), (30, 40), (2, 700), (300, 20)]))
def test_greedy_gives_the_reference_maps(case):
    run, expected = case.start(), case.landuse
    for year, demand in enumerate(case.demands):
        case.advance(run, year)
        inputs = (
            case.dynamics,
            case.suitability,
            case.zoning,
            case.site,
            demand,
            case.regional,
            case.seed,
            year,
        )
        expected, sound = reference.step(expected, case.zone, *inputs)
        np.testing.assert_array_equal(case.count(case.uses(run.landuse)), demand)
        if not sound:  # whole-map functions took the cells that a region needed; repair has its own test
            assert case.zones > 1
            return
        np.testing.assert_array_equal(run.landuse, expected)


@pytest.mark.parametrize("prohibitions", [False, True])
@pytest.mark.parametrize("sampled", [False, True])
def test_optimal_reaches_the_linear_programme(prohibitions, sampled):
    """Where thousands of cells are listed, samples of them set the prices first."""
    shapes = [(60, 70)] if sampled else [(1, 30), (6, 7), (24, 30), (120, 9)]
    many = {"churn": 1} if sampled else {}

    @settings(**{"max_examples": 8} if sampled else {})
    @given(cases(shapes, greedy=False, prohibitions=prohibitions, **many))
    def check(case):
        run = case.start()
        for year, demand in enumerate(case.demands if len(case.free) else []):
            potential = case.potentials(run.landuse, year)
            best = best_total(case, potential, demand)
            if best is None:
                with pytest.raises(InputError, match="cannot be met"):
                    case.advance(run, year)
                return
            case.advance(run, year)
            use = case.uses(run.landuse)
            np.testing.assert_array_equal(case.count(use), demand)
            # Tie-breaks are worth under one step of potential for each cell.
            assert best - len(use) <= potential[use, np.arange(len(use))].sum() <= best

    check()


@given(st.booleans().flatmap(lambda bans: cases([(1, 30), (6, 7), (20, 25), (120, 9)], prohibitions=bans)))
def test_repair_overturns_the_fewest_greedy_choices(case):
    run, functions = case.start(), len(case.regional)
    for year, demand in enumerate(case.demands if len(case.free) else []):
        inputs = (
            case.dynamics,
            case.suitability,
            case.zoning,
            case.site,
            demand,
            case.regional,
            case.seed,
            year,
        )
        choice = np.minimum(case.uses(reference.step(run.landuse, case.zone, *inputs)[0]), functions)
        potential = case.potentials(run.landuse, year)
        same = np.minimum(np.arange(len(potential)), functions)[:, None] == choice
        kept = np.where(np.isfinite(potential), same, -np.inf)
        most = best_total(case, kept, demand)
        if most is None:
            with pytest.raises(InputError, match="cannot be met"):
                case.advance(run, year)
            return
        case.advance(run, year)
        use = case.uses(run.landuse)
        np.testing.assert_array_equal(case.count(use), demand)
        assert kept[use, np.arange(len(use))].sum() == most


def test_repair_keeps_its_choice_among_equally_good_maps():
    """Saved models must give the maps that they gave."""
    case = make_case(0, (20, 30), ties=True, prohibitions=True, churn=0.03)
    run = case.start()
    for year in range(3):
        case.advance(run, year)
    assert zlib.crc32(run.landuse.tobytes()) == 399198168


@given(cases([(40, 50), (200, 30)]), st.booleans())
def test_threads_change_nothing(case, greedy):
    case.greedy = greedy
    maps = []
    for threads in (1, 3):
        with pytest.MonkeyPatch.context() as patch, parallel(threads=threads):
            patch.setattr(stretches, "_WORTH_A_THREAD", 1)
            patch.setattr(neighbourhood, "_STAMPS_WORTH_A_THREAD", 1)
            run = case.start()
            for year in range(3):
                case.advance(run, year)
            maps.append(run.landuse)
    np.testing.assert_array_equal(*maps)


def test_an_absent_function_takes_no_part_until_it_is_wanted():
    landuse = np.zeros((20, 20), np.uint8)
    landuse[:5] = 2
    run = Run(bare({2000: landuse}), Model(allocation="optimal"), 2000, 0)
    for wanted in ([0, 120, 0], [0, 120, 7], [0, 120, 0], [0, 130, 0]):
        absent = np.add(run.counts()[1:4, 0], wanted) == 0
        run.step(Demand(np.array(wanted)[:, None], np.zeros(3, bool)))
        assert run.counts()[1:4, 0].tolist() == wanted
        np.testing.assert_array_equal(np.isinf(run.shadow_prices()[0, :3]), absent)


@pytest.mark.parametrize("allocation", ["greedy", "optimal"])
def test_ties_favour_no_part_of_the_map(allocation):
    project = bare({2000: np.zeros((100, 100), np.uint8)})
    model = Model({("Farm", "Farm"): rule(0)}, alpha=0, allocation=allocation)
    maps = []
    for seed in (0, 1):
        run = Run(project, model, 2000, seed)
        run.step(Demand(np.array([[2000], [0], [0]]), np.zeros(3, bool)))
        quarters = run.landuse.reshape(2, 50, 2, 50).sum(axis=(1, 3))
        assert quarters.sum() == 2000
        assert np.abs(quarters.astype(int) - 500).max() < 70
        maps.append(run.landuse)
    assert np.count_nonzero(maps[0] & maps[1]) == pytest.approx(400, abs=70)
