from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from worlds import LEGEND, TRUTH, bare, demand_table, grown, patchwork, rule

import landcal
from landcal import Access, Curve, InputError, Model, SiteEffect
from landcal.potential.kernel import LEVELS, noise_table
from landcal.simulation.demand import yearly_demand
from landcal.simulation.run import Run
from landcal.study.arrays import NODATA
from landcal.study.layers import ALWAYS, Driver, Placement, Plan, Regions
from landcal.study.project import Scenario

FARM, HOUSING, INDUSTRY, FOREST, WATER = range(5)
STEADY = Model({("Housing", "Housing"): rule(100), ("Housing", "Farm"): rule(10)}, alpha=0, amplitude=0)


def strip(cells, sector_land=None, **fields):
    """A one-row map whose housing is to reach a number of cells in 2001."""
    demand = None if sector_land is None else demand_table((2001, "", "Housing", sector_land))
    landuse = np.array([cells], np.uint8)
    return bare({2000: landuse, 2001: landuse}, demand=demand, **fields)


def potential(project, model, year=2000):
    run = Run(project, model, 2000, 0)
    run.year = year
    return run.next_potentials()[0].ravel()


def layer(*values):
    return np.array([values], np.float32)


def halves(shape):
    cells = (np.indices(shape)[1] >= shape[1] // 2).astype(np.int16)
    return Regions(("west", "east"), np.ones(2), 1 - np.eye(2), cells)


def test_simulate_gives_labelled_codes_and_meets_demand():
    project = grown()
    maps = landcal.simulate(project, 2000, 2008, model=TRUTH)
    assert maps.dims == ("year", "y", "x") and maps["year"].values.tolist() == list(range(2000, 2009))
    assert maps.sel(year=2000).drop_vars("year").equals(project.map(2000))
    for year, demand in yearly_demand(project, 2000, 2008).items():
        assert [int((maps.sel(year=year) == code).sum()) for code in (20, 30, 40)] == demand.cells[
            :, 0
        ].tolist()
    assert ((maps == 50) == (maps[0] == 50)).all()
    assert maps.equals(landcal.simulate(project, 2000, 2008, model=TRUTH))
    assert not maps.equals(landcal.simulate(project, 2000, 2008, model=TRUTH, seed=1))


def test_rules_are_linear_between_points_and_zero_past_the_last():
    model = replace(STEADY, rules={("Housing", "Water"): Curve((1.0, 3.0), (8.0, 4.0))})
    assert potential(strip([WATER, 0, 0, 0, 0]), model)[1:] == pytest.approx([8, 6, 4, 0])


def test_masked_cells_influence_but_never_change_and_missing_cells_do_neither():
    model = replace(STEADY, rules={("Housing", "Forest"): rule(0, 5), ("Forest", "Forest"): rule(9)})
    project = strip([FOREST, 0, 0, 0, NODATA, 0], 1, mask=np.array([[0, 1, 1, 1, 1, 0]], bool))
    assert landcal.simulate(project, 2000, 2001, model=model)[-1].values.tolist() == [
        [40, 20, 10, 10, 255, 10]
    ]


def test_quality_shrinks_positive_and_deepens_negative_potentials():
    model = replace(STEADY, rules={("Housing", "Farm"): rule(10), ("Housing", "Forest"): rule(-10)})
    project = strip([FARM, FOREST], suitability={"Housing": layer(0.25, 0.25)})
    assert potential(project, model) == pytest.approx([2.5, -17.5])


def test_accessibility_combines_link_types():
    drivers = {
        name: Driver({ALWAYS: layer(*d)}, "distance")
        for name, d in {"road": (0, 2, 6), "rail": (3, 1, np.inf)}.items()
    }
    access = Access("Housing", "road", 2, 0.8), Access("Housing", "rail", 1, 0.5, repels=True)
    combined = 1 - (1 - 0.8 * np.array([1, 0.5, 0.25])) * (1 - 0.5 * np.array([0.75, 0.5, 1]))
    found = potential(strip([0, 0, 0], drivers=drivers), replace(STEADY, accessibility=access))
    assert found == pytest.approx(10 * combined / combined.max(), rel=1e-5)


def test_zoning_holds_in_its_years_and_lets_present_use_stay():
    statuses = "stimulated", "weakly restricted", "forbidden", "forbidden"
    plans = tuple(
        Plan(s, np.arange(5)[None] == i, {"Housing": s}, 2003, 2005) for i, s in enumerate(statuses)
    )
    project = strip([0, 0, 0, HOUSING, 0], zoning=plans)
    assert potential(project, STEADY, 2005) == pytest.approx([15, 5, -np.inf, 100, 10])
    for year in (2002, 2006):
        assert potential(project, STEADY, year) == pytest.approx([10, 10, 10, 100, 10])


def test_a_forbidden_cell_loses_even_to_a_negative_potential():
    plan = Plan("park", np.array([[True, False]]), {"Housing": "forbidden"})
    model = replace(STEADY, rules={("Housing", "Farm"): rule(-5)})
    project = strip([0, 0], 1, zoning=(plan,), suitability={"Housing": layer(0, 1)})
    assert landcal.simulate(project, 2000, 2001, model=model)[-1].values.tolist() == [[10, 20]]


def test_site_effects_follow_dated_drivers():
    drivers = {
        "slope": Driver({2002: layer(0, 5, 99, np.nan), 2004: layer(10, 10, 10, 10)}),
        "soil": Driver({ALWAYS: layer(1, 2, 3, 3)}, "category"),
    }
    effects = (
        SiteEffect("Housing", "driver", "slope", Curve((0.0, 10.0), (4.0, -2.0))),
        SiteEffect("Housing", "driver", "soil", Curve((1.0, 3.0), (100.0, 200.0))),
    )
    run = Run(strip([0, 0, 0, 0], drivers=drivers), replace(STEADY, effects=effects), 2000, 0)
    for run.year, slope in {2001: 0, 2002: [4, 1, -2, 0], 2004: -2}.items():
        found = run.next_potentials()[0, 0]
        assert found == pytest.approx(np.array([110, 10, 210, 210]) + slope)


def test_the_random_term_has_its_distribution_and_no_pattern():
    assert stats.kstest((noise_table(0.5, 2)[:LEVELS] - 1) / 2, stats.weibull_min(2).cdf).statistic < 1e-4
    project = bare({2000: np.zeros((150, 600), np.uint8)})
    first, second = (
        potential(project, replace(STEADY, alpha=1, amplitude=1), year) / 10 - 1 for year in (2000, 2001)
    )
    assert stats.kstest(first, "expon").statistic < 0.01
    for other in (second, np.roll(first, 1), np.roll(first, 600), np.roll(first, 512)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.02


def test_a_placed_feature_displaces_land_that_is_then_made_up():
    airport = Placement("Water", np.array([[True, False, False]]), 2001)
    maps = landcal.simulate(strip([HOUSING, FOREST, 0], 1, placements=(airport,)), 2000, 2001)
    assert maps[-1].values.tolist() == [[50, 40, 20]]


def test_regional_and_whole_map_demand_side_by_side():
    first = patchwork(0)
    table = demand_table(
        (2002, "west", "Housing", 5), (2002, "east", "Housing", 900), (2002, "", "Industry", 700)
    )
    project = bare({2000: first, 2002: first}, regions=halves(first.shape), demand=table)
    for allocation in ("greedy", "optimal"):
        last = landcal.simulate(project, 2000, 2002, model=replace(TRUTH, allocation=allocation))[
            -1
        ].to_numpy()
        assert [(last[:, :40] == 20).sum(), (last[:, 40:] == 20).sum(), (last == 30).sum()] == [5, 900, 700]
        assert (last == 40).sum() == (first == FOREST).sum()


def test_demand_is_linear_between_known_years_and_follows_the_trend_only_on_request():
    project = strip([HOUSING] + [0] * 30)
    project = replace(project, demand=demand_table((2004, "", "Housing", 10), (2006, "", "Housing", 4)))
    cells = yearly_demand(replace(project, follow_trend=True), 2000, 2008)
    assert [demand.cells[0, 0] for demand in cells.values()] == [1, 4, 7, 10, 7, 4, 4, 5]
    with pytest.raises(InputError, match="'Housing' is missing after 2006"):
        yearly_demand(project, 2000, 2008)


def test_cells_that_a_later_map_gains_or_loses_are_no_demand():
    maps = {2000: np.array([[1, 1, NODATA, 0]], np.uint8), 2001: np.array([[1, NODATA, 1, 0]], np.uint8)}
    assert yearly_demand(bare(maps), 2000, 2001)[2001].cells[0, 0] == 2


@pytest.mark.parametrize("allocation", ["greedy", "optimal"])
@pytest.mark.parametrize("zoned", [False, True])
def test_unmet_demand_names_the_year_region_and_class(allocation, zoned):
    landuse = np.zeros((4, 4), np.uint8)
    plans = (Plan("park", np.indices((4, 4))[0] > 0, {"Housing": "forbidden"}),) * zoned
    table = demand_table((2002, "east", "Housing", 4 if zoned else 9))
    project = bare({2000: landuse, 2002: landuse}, regions=halves((4, 4)), demand=table, zoning=plans)
    with pytest.raises(
        InputError, match=r"In 2002 .* 'Housing' in region 'east' cannot be met: [12] too few"
    ):
        landcal.simulate(project, 2000, 2002, model=replace(STEADY, allocation=allocation))


def test_a_model_for_another_legend_is_refused():
    with pytest.raises(InputError, match=r"no class 'Housings'\. Did you mean 'Housing'"):
        landcal.simulate(strip([0]), 2000, 2001, model=Model({("Housings", LEGEND.names[0]): rule(1)}))


def test_demand_for_the_future_alone_leaves_the_past_to_the_maps():
    maps = {2000: np.array([[1] + [0] * 30], np.uint8), 2002: np.array([[1] * 3 + [0] * 28], np.uint8)}
    project = bare(maps, demand=demand_table((2004, "", "Housing", 21)))
    assert [demand.cells[0, 0] for demand in yearly_demand(project, 2000, 2002).values()] == [2, 3]
    future = yearly_demand(project, 2002, 2003, skip=["Industry", "Forest"])
    assert future[2003].cells[0, 0] == 12


def row_of(sector_land):
    return np.array([[HOUSING] * sector_land + [FARM] * (700 - sector_land)], np.uint8)


def test_demand_leaves_from_the_first_map_whatever_the_table_says_of_the_past():
    table = demand_table((2000, "", "Housing", 287), (2050, "", "Housing", 600))
    project = bare({2000: row_of(287), 2010: row_of(467)}, demand=table)
    sector_land = yearly_demand(project, 2010, 2050, skip=["Industry", "Forest"])
    assert [sector_land[year].cells[0, 0] for year in (2011, 2030, 2050)] == [470, 534, 600]


def test_a_long_run_passes_through_the_totals_observed_before_its_table_begins():
    maps = {2000: row_of(100), 2005: row_of(200)}
    project = bare(maps, demand=demand_table((2030, "", "Housing", 250)))
    sector_land = yearly_demand(project, 2000, 2030, skip=["Industry", "Forest"])
    assert [sector_land[year].cells[0, 0] for year in (2001, 2005, 2006, 2030)] == [120, 200, 202, 250]


@given(st.integers(0, 2**32), st.booleans(), st.sampled_from(["table", "scenario", "trend"]))
def test_demand_leaves_from_the_first_map_and_a_short_run_begins_a_longer_one(seed, regional, source):
    rng = np.random.default_rng(seed)
    maps = {year: rng.choice([0] * 9 + [1, 2, 3, 4], (8, 12)).astype(np.uint8) for year in (2000, 2004, 2008)}
    regions = halves((8, 12))
    regions.cells[0] = -1
    rows = [
        (int(year), place, name, int(rng.integers(8)))
        for name in LEGEND.names[1:4]
        for place in (regions.ids if regional else [""])
        for year in [*rng.choice(np.arange(1996, 2012), rng.integers(3), replace=False), 2012]
    ]
    table = demand_table(*rows)
    scenario = Scenario(demand=table if source == "scenario" else None)
    project = bare(
        maps, regions=regions, demand=None if source == "scenario" else table, scenarios={"s": scenario}
    )
    project = project if source == "table" else project.under("s")
    start, end = int(rng.choice(list(maps))), 2013 if source == "trend" else 2012
    long, whole = yearly_demand(project, start, end), landcal.simulate(project, start, end, model=TRUTH)
    for stop in range(start + 1, end):
        for year, demand in yearly_demand(project, start, stop).items():
            assert np.array_equal(demand.cells, long[year].cells)
            assert np.array_equal(demand.regional, long[year].regional)
        assert landcal.simulate(project, start, stop, model=TRUTH).equals(whole[: stop - start + 1])
    # What the table says of the first map's year, or of earlier ones, has no bearing on the run.
    spoilt = replace(project, demand=table.assign(cells=table["cells"] + 50 * (table["year"] <= start)))
    for year, demand in yearly_demand(spoilt, start, 2012).items():
        assert np.array_equal(demand.cells, long[year].cells)


@pytest.mark.parametrize("status", ["stimulated", "weakly restricted", "forbidden"])
@pytest.mark.parametrize("suitability", [0, 0.5, None])
def test_zoning_never_acts_on_the_use_that_a_cell_has(status, suitability):
    graded = {} if suitability is None else {"Housing": layer(suitability, suitability)}
    plan = Plan("plan", np.array([[True, False]]), {"Housing": status, "Forest": status})
    project = strip([HOUSING, HOUSING], zoning=(plan,), suitability=graded)
    assert potential(project, STEADY).tolist() == [100 * (1 if suitability is None else suitability)] * 2


@pytest.mark.parametrize("allocation", ["greedy", "optimal"])
def test_a_weak_restriction_evicts_nobody(allocation):
    first = patchwork(0)
    plan = Plan("town", first == HOUSING, {"Housing": "weakly restricted"})
    model = Model(
        {("Housing", "Housing"): rule(100), ("Housing", "Farm"): rule(70)}, alpha=0, allocation=allocation
    )
    maps = landcal.simulate(bare({2000: first, 2001: first}, zoning=(plan,)), 2000, 2001, model=model)
    assert np.array_equal(maps[-1] == 20, first == HOUSING)


def test_a_regional_table_of_the_future_leaves_the_past_alone_and_takes_over_without_a_jump():
    project = replace(grown(), regions=halves((70, 80)))
    later = np.where(np.arange(80) < 40, project.landuse[2000], project.landuse[2008])  # only the east grew
    past = replace(project, landuse={2000: project.landuse[2000], 2008: later})
    rows = [(2018, place, name, 600) for place in ("west", "east") for name in LEGEND.names[1:4]]
    maps = landcal.simulate(replace(past, demand=demand_table(*rows)), 2000, 2018, model=TRUTH)
    assert maps[:9].equals(landcal.simulate(past, 2000, 2008, model=TRUTH))
    west = (maps[8:, :, :40] == 20).sum(["y", "x"]).to_numpy()
    assert west == pytest.approx(np.linspace(west[0], 600, 11), abs=0.5)


def test_rounding_never_asks_a_full_region_for_more_cells_than_it_has():
    landuse = np.array([[HOUSING] * 3 + [INDUSTRY] * 3 + [FOREST] * 2, [FARM] * 8], np.uint8)
    regions = Regions(("full", "empty"), np.ones(2), np.ones((2, 2)), np.indices((2, 8), np.int16)[0])
    wanted = {"Housing": 4, "Industry": 4, "Forest": 0}  # halfway, 3.5 and 3.5 both round up
    demand = demand_table(*((2002, "full", name, cells) for name, cells in wanted.items()))
    maps = landcal.simulate(bare({2000: landuse}, regions=regions, demand=demand), 2000, 2002).values
    assert [np.count_nonzero(own[0] == LEGEND.codes[FOREST]) for own in maps] == [2, 1, 0]
