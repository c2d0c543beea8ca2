"""Runs of the fitted model, and their explanation."""

from dataclasses import replace

import numpy as np
import pytest
from worlds import LEGEND, TRUTH, bare, demand_table, grown, patchwork

import landcal
from landcal.potential import stretches
from landcal.potential.fitted import odds
from landcal.simulation.forecast import most_likely
from landcal.simulation.run import Run
from landcal.study.layers import ALWAYS, Driver, Placement, Plan, Regions
from landcal.study.model import Access

HOUSING = LEGEND.codes[1]
WEST = np.indices((70, 80))[1] < 40


@pytest.fixture(scope="module")
def project():
    return replace(grown(), follow_trend=True)


@pytest.fixture(scope="module")
def model(project):
    return landcal.calibrate(project, period="all")


@pytest.mark.parametrize("allocation", ["greedy", "optimal"])
def test_threads_change_no_curve_no_map_and_no_chance(project, allocation, monkeypatch):
    monkeypatch.setattr(stretches, "_WORTH_A_THREAD", 1)
    found = []
    for threads in (1, 3):
        with landcal.parallel(threads=threads):
            model = replace(landcal.calibrate(own := replace(project)), allocation=allocation)
            maps, likely = landcal.simulate(own, 2008, 2022, model=model), most_likely(own, model, 2008, 2022)
        found.append((model.rules, model.effects, maps.values.tobytes(), likely.chances.tobytes()))
    assert found[0] == found[1]


def test_a_large_map_which_keeps_no_layers_gets_the_same_odds(project, model, monkeypatch):
    kept = most_likely(project, model, 2008, 2022)
    monkeypatch.setattr(odds, "_BYTES_SHARED", 0)
    np.testing.assert_allclose(most_likely(project, model, 2008, 2022).chances, kept.chances, atol=2e-3)


@pytest.mark.parametrize("likely", [True, False])
def test_zoning_moves_new_housing_by_degrees_and_clears_none(project, model, likely):
    new = []
    for status in ("forbidden", "weakly restricted", 0.8, "allowed", "stimulated"):
        zoned = replace(project, zoning=(Plan("west", WEST, {"Housing": status}),))
        first, *_, last = (
            landcal.simulate(zoned, 2008, 2018, model=model, most_likely=likely).values == HOUSING
        )
        new.append(np.count_nonzero(WEST & last & ~first))
        assert last[first].all()
    assert new[0] == 0 and (np.diff(new) > 0).all() and new[1] > new[3] / 5


def test_accessibility_moves_new_housing_and_clears_none(project, model):
    road = Driver({ALWAYS: np.indices(WEST.shape, np.float32)[1]}, "distance")
    project, served = (
        replace(project, drivers={"road": road}),
        replace(model, accessibility=(Access("Housing", "road", 3),)),
    )
    plain, drawn = (
        landcal.simulate(project, 2008, 2012, model=own).values == HOUSING for own in (model, served)
    )
    assert drawn[-1][drawn[0]].all()
    assert drawn[-1][WEST].sum() > plain[-1][WEST].sum()


@pytest.fixture(scope="module")
def restless():
    """Land swaps along its edges, with little net change."""
    rng, maps = np.random.default_rng(2), {2000: patchwork(2)}
    for year in (2005, 2010):
        beside = np.roll(first := maps[year - 5], year // 5 % 2 * 2 - 1, axis=1)
        maps[year] = np.where((rng.random(first.shape) < 0.3) & (first < 4) & (beside < 4), beside, first)
    project = replace(bare(maps, periods={"calibration": (2000, 2010)}), follow_trend=True)
    return project, landcal.calibrate(project)


@pytest.mark.parametrize("likely", [True, False])
def test_forty_years_neither_flicker_nor_pile_up_swaps(restless, likely):
    project, model = restless
    maps = landcal.simulate(project, 2010, 2050, model=model, most_likely=likely).values
    times, net = (maps[1:] != maps[:-1]).sum(axis=0), (maps[-1] != maps[0]).sum()
    assert times.sum() < 1.3 * net and times.max() < 5
    assert 1.5 < net / (project.landuse[2010] != project.landuse[2005]).sum() < 4


def test_chances_add_up_to_the_run_and_come_true(project):
    likely = most_likely(project, landcal.calibrate(project), 2005, 2008)
    first, last = project.landuse[2005], project.landuse[2008]
    np.testing.assert_allclose(likely.chances.sum(axis=0)[first < 4], 1, atol=1e-5)
    assert likely.change.sum() == pytest.approx((likely.landuse != first).sum(), rel=0.05)
    assert np.mean((likely.change - (first != last)) ** 2) < 0.8 * (first != last).var()


def test_realisations_differ_in_their_curves_as_well_as_their_draws(project, model):
    sure = replace(model, potential=replace(model.potential, deviations=()))
    one, other = (landcal.simulate(project, 2008, 2018, model=own)[-1] for own in (model, sure))
    assert not one.equals(other)


def test_a_saved_model_gives_the_same_maps(project, model, tmp_path):
    landcal.save_model(model, tmp_path)
    again = landcal.load_model(tmp_path)
    assert again.potential == model.potential
    for likely in (True, False):
        one, other = (
            landcal.simulate(project, 2008, 2020, model=m, most_likely=likely) for m in (model, again)
        )
        assert one.equals(other)


def centre(project, cell):
    (row, column), grid = np.unravel_index(cell, project.grid.shape), project.grid
    return grid.left + (column + 0.5) * grid.cell_width, grid.top + (row + 0.5) * grid.cell_height


@pytest.mark.parametrize("fitted", [True, False])
def test_a_cells_parts_add_up_to_the_score_that_decided(project, model, fitted):
    model = model if fitted else replace(TRUTH, allocation="optimal")
    project = replace(project, zoning=(Plan("west", WEST, {"Housing": "weakly restricted"}),))
    maps = landcal.simulate(project, 2008, 2018, model=model, most_likely=True).values.reshape(11, -1)
    changed, stayed = np.flatnonzero(maps[-1] != maps[0]), np.flatnonzero(maps[-1] == LEGEND.codes[0])
    for cell in (*changed[:: len(changed) // 4], *stayed[:: len(stayed) // 2]):
        why = landcal.explain_cell(project, *centre(project, cell), model)
        scores = why.scores.set_index("class")
        sums = why.parts.groupby("class")["value"].sum().reindex(scores.index, fill_value=0)
        np.testing.assert_allclose(sums, scores["potential"], rtol=1e-4, atol=1e-3)
        assert LEGEND.codes[LEGEND.index(why.after)] == maps[why.year - 2008, cell]
        assert scores["score"][why.after] == pytest.approx(scores["score"].max(), abs=1e-2)
        unexplained = why.parts[why.parts["term"].str.startswith("ties")]
        assert (unexplained["value"].abs() < 0.05).all()


def test_the_term_that_decides_is_ranked_first():
    first, slope = np.zeros((70, 80), np.uint8), 80 * np.random.default_rng(1).random((70, 80), np.float32)
    first[::9, ::9] = 1
    built = np.random.default_rng(0).random(first.shape) < 0.4 * np.exp(-slope / 12)
    maps, drivers = {2000: first, 2005: first | built}, {"slope": Driver({ALWAYS: slope})}
    project = bare(maps, periods={"calibration": (2000, 2005)}, drivers=drivers)
    model = landcal.calibrate(project).without_memory()
    explanation = landcal.explain(project, model)
    assert "slope" in explanation.importance["term"][0]
    assert explanation.is_probability
    housing = explanation.potential.sel({"class": "Housing"}).values
    assert (
        housing[(maps[2005] == 0) & (slope < 20)].mean()
        > 3 * housing[(maps[2005] == 0) & (slope > 60)].mean()
    )
    assert {own.title for own in model.effects if own.on == "Housing"} == set(
        landcal.acting_terms(project, model).query("on == 'Housing' and kind in ['driver', 'surroundings']")[
            "term"
        ]
    )


def test_a_cell_that_cannot_change_gets_the_reason(project, model):
    with pytest.raises(landcal.InputError, match="is Water, a feature"):
        landcal.explain_cell(project, *centre(project, np.flatnonzero(project.landuse[2008] == 4)[0]), model)
    with pytest.raises(landcal.InputError, match="off the maps"):
        landcal.explain_cell(project, -1e9, 0, model)


@pytest.mark.parametrize("likely", [True, False])
def test_classes_that_no_map_shows_get_no_curves_and_only_the_cells_that_demand_asks(project, likely):
    extra = {
        "codes": (60, 70),
        "names": ("Solar", "Heath"),
        "roles": ("function", "vacant"),
        "colours": ("#000000",) * 2,
    }
    legend = replace(LEGEND, **{key: getattr(LEGEND, key) + more for key, more in extra.items()})
    project = replace(project, legend=legend, demand=demand_table((2030, "", "Solar", 44)))
    model = landcal.calibrate(replace(project, demand=None))
    assert not {own.on for own in model.effects} & {"Solar", "Heath"}
    last = landcal.simulate(project, 2008, 2030, model=model, most_likely=likely)[-1]
    assert ((last == 60).sum(), (last == 70).sum()) == (44, 0)


@pytest.mark.parametrize("allocation", ["greedy", "optimal"])
def test_absent_classes_change_no_curve_and_take_no_part(project, model, allocation):
    names, roles = tuple(f"Absent {own}" for own in range(6)), ("function", "vacant", "feature") * 2
    extra = {"codes": tuple(range(60, 66)), "names": names, "roles": roles, "colours": ("#000000",) * 6}
    legend = replace(LEGEND, **{key: getattr(LEGEND, key) + more for key, more in extra.items()})
    larger = replace(project, legend=legend)
    other = replace(landcal.calibrate(larger, period="all"), allocation=allocation)
    assert other.effects == model.effects and other.rules.items() >= model.rules.items()
    plain, found = (
        most_likely(own, replace(fit, allocation=allocation), 2008, 2022)
        for own, fit in ((project, model), (larger, other))
    )
    assert (plain.landuse != found.landuse).sum() <= 4  # exact ties fall by a class's number
    kept = legend.use_table[LEGEND.dynamic]
    np.testing.assert_allclose(found.chances[kept], plain.chances, atol=0.02)
    assert not np.delete(found.chances, kept, axis=0).any()
    run = Run(larger, other, 2008, 0)
    assert run.potentials.inputs(run.view()).effect.shape[1] == len(LEGEND.dynamic)
    why = landcal.explain_cell(larger, *centre(project, np.flatnonzero(found.landuse == 1)[0]), other)
    sums = why.parts.groupby("class")["value"].sum().reindex(why.scores["class"], fill_value=0)
    np.testing.assert_allclose(sums, why.scores["potential"], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("likely", [True, False])
def test_scenarios_share_their_draws_whichever_absent_classes_they_bring_in(project, model, likely):
    extra = {
        "codes": (60, 70),
        "names": ("Solar", "Heath"),
        "roles": ("function", "vacant"),
        "colours": ("#000000",) * 2,
    }
    base = replace(
        project, legend=replace(LEGEND, **{key: getattr(LEGEND, key) + more for key, more in extra.items()})
    )
    alike = (
        replace(base, demand=demand_table((2020, "", "Solar", 0))),
        replace(base, zoning=(Plan("west", WEST, {"Housing": "allowed"}),)),
        replace(base, placements=(Placement("Water", np.zeros_like(WEST), 2009),)),
    )
    first, *others = (
        landcal.simulate(own, 2008, 2020, model=model, most_likely=likely) for own in (base, *alike)
    )
    assert all(first.equals(other) for other in others)


def test_a_zones_sum_is_that_of_its_log_odds_from_a_floor(project, model):
    regions = Regions(("west", "east"), np.ones(2), np.ones((2, 2)), (~WEST).astype(np.int16))
    run = Run(replace(project, regions=regions), model, 2008, 0)
    step, odds = run.view(), np.maximum(run.next_potentials()[:3], -10) + 10
    expected = [odds[:, step.free & (step.zone == zone)].sum(axis=1) for zone in range(3)]
    np.testing.assert_allclose(run.potentials.zone_sums(step).T, expected, rtol=1e-4)


def test_explaining_leaves_a_potential_models_own_array_alone(project):
    kept = np.random.default_rng(0).random((len(LEGEND.dynamic), *WEST.shape), np.float32)

    class Constant(landcal.PotentialModel, landcal.Potentials):
        def start(self, project, model, year, seed):
            return self

        def values(self, step):
            return kept

    shown = landcal.explain(project, landcal.Model(potential=Constant())).potential
    assert shown.isnull().any() and not np.isnan(kept).any()
