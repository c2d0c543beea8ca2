import math
import re
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from regional_cases import country, strips, wandering
from scipy import stats
from towns import LEGEND, MODEL, towns

import landcal
from landcal.example.landscape import true_model
from landcal.example.study import example_project
from landcal.simulation.coupling import constant_share_demand
from landcal.simulation.demand import zone_map
from landcal.study.arrays import NODATA
from landcal.study.limits import run_bytes, study_bytes
from landcal.study.memory import within_memory
from landcal.study.model import Curve, SiteEffect
from landcal.study.regional_parameters import Attractiveness, RegionalModel
from landcal.study.seeds import run_seeds
from landcal.study.settings import ValidationSettings
from landcal.validation.naive import Naive
from landcal.workers import thread_count

PROJECT = towns()


@pytest.fixture(scope="module")
def result():
    return landcal.validate(PROJECT, seed=7)


def score(result, predictor, measure, period="validation"):
    return result.scores.set_index(["period", "predictor", "measure", "subject"]).loc[
        period, predictor, measure, ""
    ]


def test_each_product_is_scored_for_what_it_is(result):
    runs = [landcal.simulate(PROJECT, 2004, 2008, seed=seed)[-1] for seed in run_seeds(7, 3)]
    likely, maps = landcal.simulate(PROJECT, 2004, 2008, most_likely=True)[-1], result.periods["validation"]
    assert (LEGEND.decode(maps.simulated) == likely).all() and (likely != runs[0]).any()
    assert (LEGEND.decode(maps.realisation) == runs[0]).all()
    for measure in ("kappa", "fuzzy_kappa", "kappa_simulation", "fuzzy_kappa_simulation", "figure_of_merit"):
        observed = (
            [PROJECT.map(2008)] if measure.endswith("kappa") else [PROJECT.map(2004), PROJECT.map(2008)]
        )
        found = score(result, "model", measure)[["value", "low", "high"]]
        assert found.tolist() == pytest.approx([getattr(landcal, measure)(*observed, likely).value] * 3)
    errors = [
        abs(landcal.clumpiness(run, 20).value - landcal.clumpiness(PROJECT.map(2008), 20).value)
        for run in runs
    ]
    found = score(result, "model", "clumpiness_error")[["value", "low", "high"]]
    interval = stats.ttest_1samp(errors, 0).confidence_interval()
    assert found.tolist() == pytest.approx([np.mean(errors), *interval])
    assert score(result, "first_realisation", "clumpiness_error")["value"] == pytest.approx(errors[0])
    changes = np.mean([run != PROJECT.map(2004) for run in runs], 0)
    assert result.periods["validation"].change.probability == pytest.approx(changes)


def test_the_naive_predictors_get_the_same_demand(result):
    for name in ("random_constraint_match", "growing_clusters"):
        assert score(result, name, "gross_change")["value"] == 144
        assert score(result, name, "quantity_disagreement")["value"] == 0
    assert score(result, "no_change", "fuzzy_kappa_simulation")[
        ["value", "low", "high"]
    ].tolist() == pytest.approx([0] * 3)


def test_the_summary_opens_with_the_forecast(result):
    found = result.periods["validation"]
    changed = found.actual != found.change.original
    right = (changed & (found.simulated == found.actual)).sum()
    naive = max(
        score(result, name, "hits")["value"] for name in ("random_constraint_match", "growing_clusters")
    )
    assert (
        "That comparison is the validation" in result.summary[0] and "had not seen" not in result.summary[0]
    )
    assert result.summary[1].startswith("A naive predictor is a simple rule")
    assert result.summary[2] == (
        f"Of the {changed.sum()} cells that changed in 2004-2008, the model placed {right} right "
        f"({right / changed.sum():.0%}), and the best naive predictor {naive:.0f}."
    )
    assert "clearly better than every naive predictor" in result.summary[4]
    assert result.headline == result.summary[:6] and "loses to" in result.headline[5]
    assert "beats the unchanged map (0.000)" in result.summary[6] and "no change" not in repr(result)
    assert (result.scores["value"].isna() == (result.scores["reason"] != "")).all()
    assert repr(result).startswith("The model was")
    assert "<table" in result._repr_html_()


def test_only_the_totals_of_the_validation_map_reach_the_runs(result):
    shuffled = np.random.default_rng(0).permutation(PROJECT.landuse[2008].ravel()).reshape(60, 60)
    other = landcal.validate(towns(landuse={**PROJECT.landuse, 2008: shuffled}), seed=7)
    for period, found in result.periods.items():
        assert (other.periods[period].simulated == found.simulated).all()
        assert (other.periods[period].change.probability == found.change.probability).all()
        patterns = [one.pattern.query("predictor != 'observed'") for one in (found, other.periods[period])]
        pd.testing.assert_frame_equal(*patterns)
    assert score(other, "model", "kappa")["value"] < 0.1


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_nothing(result, threads):
    with landcal.parallel(threads=threads):
        again = landcal.validate(PROJECT, seed=7)
    pd.testing.assert_frame_equal(again.scores, result.scores, check_exact=True)
    pd.testing.assert_frame_equal(again.verdict, result.verdict, check_exact=True)


def test_cells_outside_the_mask_or_without_data_are_not_scored():
    later, mask = PROJECT.landuse[2008].copy(), np.indices((60, 60))[0] >= 10
    later[:, :5] = NODATA
    found = landcal.validate(towns(landuse={**PROJECT.landuse, 2008: later}, mask=mask)).periods["validation"]
    assert found.error_matrix.to_numpy().sum() == pytest.approx(50 * 55)
    assert (np.isnan(found.agreement) == ~found.valid).all()
    assert ((found.change.outcomes == NODATA) == ~found.valid).all()


def test_memory_is_scored_with_and_without_where_it_acts(result):
    hotspots = (PROJECT.landuse[2008] != PROJECT.landuse[2004]).astype(np.float32)
    effect = SiteEffect("Town", "memory", "growth", Curve((0, 1), (0, 200)))
    model = replace(MODEL, effects=(effect,), layers={"growth": hotspots}, fitted_until=2004)
    found, plain = (
        landcal.validate(PROJECT, model, seed=7),
        score(result, "model", "kappa_simulation")["value"],
    )
    assert score(found, "model_without_memory", "kappa_simulation")["value"] == plain
    assert score(found, "model", "kappa_simulation")["value"] > plain + 0.1
    assert any(sentence.startswith("Without its memory") for sentence in found.summary)
    pd.testing.assert_frame_equal(found.periods["calibration"].scores, result.periods["calibration"].scores)


def test_a_model_that_has_seen_the_validation_years_is_not_tested():
    seen = landcal.validate(PROJECT, replace(MODEL, fitted_until=2008))
    assert "no test" in seen.summary[0] and "had not seen" not in repr(seen)
    unseen = landcal.validate(PROJECT, replace(MODEL, fitted_until=2004)).summary[0]
    assert "no test" not in unseen and "forecast 2004-2008, years that it had not seen" in unseen


def test_one_period_one_run_and_no_change():
    still = towns(
        landuse=dict.fromkeys((2000, 2004), PROJECT.landuse[2000]),
        periods={"calibration": (2000, 2004)},
        validation=ValidationSettings(runs=1, horizon=3),
    )
    found = landcal.validate(still)
    assert "no forecast" in found.summary[0]
    assert "No cell changed" in found.summary[3] and "no verdict" in found.summary[4]
    assert "nothing changes" in score(found, "model", "figure_of_merit", "calibration")["reason"]
    assert np.isnan(score(found, "model", "clumpiness_error", "calibration")["low"])


def test_a_project_without_periods_is_refused():
    with pytest.raises(landcal.InputError, match="periods"):
        landcal.validate(towns(periods={}))


def test_scores_with_and_without_cells_that_flip_back(result):
    assert result.quality.summary == ("No dubious changes were found.",)
    flipped = np.zeros((60, 60), bool)
    flipped[::7, ::5] = PROJECT.landuse[2008][::7, ::5] == 0
    project = towns(landuse={**PROJECT.landuse, 2004: np.where(flipped, np.uint8(1), PROJECT.landuse[2004])})
    found = landcal.validate(project)
    assert (found.quality.flips == flipped).all()
    assert found.quality.summary[0].startswith(f"{flipped.sum()} cells have a dubious change")
    likely = landcal.simulate(project, 2000, 2004, most_likely=True)[-1]
    without = landcal.kappa_simulation(project.map(2000), project.map(2004), likely, ~flipped).value
    row = found.quality.scores.set_index(["period", "predictor", "measure"]).loc[
        "calibration", "model", "kappa_simulation"
    ]
    assert row.tolist() == pytest.approx(
        [score(found, "model", "kappa_simulation", "calibration")["value"], without]
    )


def test_a_coupled_model_meets_naive_maps_on_constant_share():
    project = replace(example_project(), validation=ValidationSettings(runs=1, horizon=0))
    found = landcal.validate(project, replace(true_model(), regional=RegionalModel()))
    assert {"fuzzy_kappa", "growth_not_captured"} <= set(found.scores["measure"])
    assert found.summary[-1] == found.regional.summary[-1]
    demand = constant_share_demand(project, 1996, 2000)
    held, zones = project.observed(1996), zone_map(project, 1996)
    naive = Naive(held, zones, demand.cells.shape[1], project.legend).random_constraint_match(demand, 0)
    assert score(found, "random_constraint_match", "gross_change")["value"] == (naive != held).sum()


def test_a_coupled_model_and_its_rivals_see_only_national_totals():
    project = replace(example_project(), validation=ValidationSettings(runs=1, horizon=0))
    model = replace(
        true_model(),
        regional=RegionalModel().changed("population", attractiveness=Attractiveness(free_land=1)),
    )
    # Housing has a sector, so not even its total may be seen.
    later = project.observed(2000)[::-1].copy()
    later[later == project.legend.index("Housing low density")] = project.legend.index("Pasture")
    table = project.regions.activities
    rolled = table.groupby(["year", "sector"])["value"].transform(np.roll, 1)
    regions = replace(
        project.regions, activities=table.assign(value=rolled.where(table["year"] > 1996, table["value"]))
    )
    other = replace(project, landuse={**project.landuse, 2000: later}, regions=regions)
    found = [landcal.validate(own, model) for own in (project, other)]
    maps = [own.periods["validation"] for own in found]
    assert (maps[0].simulated == maps[1].simulated).all() and (maps[0].actual != maps[1].actual).any()
    pd.testing.assert_frame_equal(*(own.pattern.query("predictor != 'observed'") for own in maps))
    for name in ("predictions", "land"):
        tables = [getattr(own.regional, name) for own in found]
        assert not tables[0]["observed"].equals(tables[1]["observed"])
        pd.testing.assert_frame_equal(*(own.drop(columns="observed") for own in tables))


def test_a_model_without_a_regional_part_is_said_to_know_the_totals():
    project = replace(example_project(), validation=ValidationSettings(runs=1, horizon=0))
    assert "told each function's observed total" in landcal.validate(project).headline[0]


def test_runs_share_out_the_free_memory(monkeypatch):
    one_run = math.prod(PROJECT.grid.shape) * run_bytes(len(PROJECT.legend.dynamic))
    study = math.prod(PROJECT.grid.shape) * study_bytes(len(PROJECT.legend.dynamic), fitted=False)
    for free, expected in ((0, 1), (study, 1), (study + 2.5 * one_run, 3), (100 * one_run, 8)):
        monkeypatch.setattr("psutil.virtual_memory", partial(SimpleNamespace, available=free))
        with landcal.parallel(threads=8), within_memory(PROJECT):
            assert thread_count() == expected


@pytest.fixture(scope="module")
def regional():
    """Calibrated on regions alone, and on the years of the maps' validation."""
    return landcal.calibrate(country({"population": wandering(4, 1, 0.01)}))


@pytest.mark.parametrize("rules", [{}, MODEL.rules], ids=["default", "given"])
def test_a_model_of_regions_alone_is_not_passed_off_as_fitted_to_maps(regional, rules, tmp_path):
    landcal.save_model(replace(regional, rules=rules), tmp_path)
    model = landcal.load_model(tmp_path)
    result = landcal.validate(PROJECT, model)
    assert "Only the regional part" in result.headline[0] and "not calibrated" in result.headline[1]
    assert not result.scores["in_sample"].any()
    assert not re.search("(fitted|calibrated on data) (up )?to", landcal.validation_report(result).html)
    assert landcal.calibrate(PROJECT, start=model).rules == (
        landcal.calibrate(PROJECT, start=landcal.Model(rules)).rules
    )


def test_a_calibrated_regional_model_runs_under_rules_by_hand():
    values = {"population": wandering(4, 1, 0.01, years=5)}
    project = strips(values, validation=ValidationSettings(runs=2, horizon=0))
    regional = landcal.calibrate(country(values, periods=project.periods))
    result = landcal.validate(project, replace(regional, rules=project.model.rules))
    said = " ".join(result.headline)
    assert "rules are as they were given" in said and "The regional model was fitted to the years" in said
    assert "The land-use rules were not calibrated" in landcal.validation_report(result).html
    assert result.scores.query("predictor == 'model'")["in_sample"].all()
