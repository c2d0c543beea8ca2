import numpy as np
import pytest
from regional_cases import country, model_of, wandering

import landcal
from landcal.regional.activities import observed_activities, regional_inputs
from landcal.regional.inputs import damped_trend
from landcal.regional.scores import Outcome
from landcal.study.regional_parameters import FitFactors, SectorModel, Spread


def test_scores_by_sector_pool_and_lead():
    values = {
        "population": [[100, 100], [110, 110], [150, 110]],
        "shops": [[10, 30], [10, 30], [20, 20]],
        "farms": [[5, 5], [5, 5], [5, 5]],
    }
    project = country(values, periods={"validation": (2000, 2002)})
    result = landcal.validate(project, project.model).regional
    scores = result.scores.query("predictor == 'constant_share'").set_index("subject")
    expected = {"": 75, "jobs (all)": 100, "farms": np.nan, "population": 200 / 3, "shops": 100}
    assert scores["value"].to_dict() == pytest.approx(expected, nan_ok=True)
    assert scores["reason"]["farms"] == "no region changed"
    lead = result.lead_time.query("predictor == 'model' and sector == 'population'")
    assert lead[["lead", "growth_not_captured", "mad"]].to_numpy() == pytest.approx(
        np.array([[1, 0, 0], [2, 200 / 3, 20]])
    )
    assert set(result.verdict["outcome"]) == {"undefined"}


def test_the_verdict_says_where_the_naive_predictor_wins():
    project = country({"population": wandering(30, 1, 0.01), "shops": wandering(30, 2, 0, 0.002)})
    wrong = FitFactors(fade=1, rates={f"R{region}": 0.05 * (region % 2) for region in range(30)})
    result = landcal.validate(project, model_of(shops=SectorModel(future_factors=(wrong,)))).regional
    row = result.verdict.query("period == 'validation' and subject == 'shops'").iloc[0]
    assert (row["rival"], row["outcome"], row["wins"], row["losses"]) == ("constant_share", "worse", 0, 30)
    assert row["p"] == pytest.approx(2**-29) and row["gain"] == pytest.approx(row["naive"] - row["model"])
    assert (
        "By sector, the model clearly loses to the damped trend on population and shops; "
        "and Constant Share on shops." in result.headline
    )
    assert "The model does no more than Constant Share for population." in result.summary


def test_the_interval_over_regions_covers_the_true_score():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        sizes = rng.lognormal(0, 0.6, (1, 40))
        outcome = Outcome(0 * sizes, sizes * rng.normal(size=40), {})
        low, high = outcome.interval(np.abs(sizes[0] * rng.normal(0, 0.5, 40)))
        covered.append(low <= 50 <= high)
    assert 0.9 < np.mean(covered) < 0.98


@pytest.mark.parametrize(
    ("later", "expected"), [([0.2, 0.3], 0.4), ([0.0, 0.0], 0.0), ([0.15, 0.2], 0.2 + 0.2 / 3 * 0.5)]
)
def test_damping_is_learnt_from_the_history(later, expected):
    odds = np.exp([0, 0.1, *later, 0])
    project = country({"population": np.column_stack([odds, np.ones(5)]) / (1 + odds[:, None])})
    history = observed_activities(project, regional_inputs(project, 2000, 2003))
    forecast = damped_trend(regional_inputs(project, 2003, 2004), history)[-1, 0]
    assert np.log(forecast[0] / forecast[1]) == pytest.approx(expected, abs=0.002)


def test_the_summary_gives_the_coverage_of_the_prediction_intervals():
    project = country({"population": [[100] * 4, [101, 99, 150, 50]]}, periods={"validation": (2000, 2001)})
    result = landcal.validate(
        project, model_of(population=SectorModel(spread=Spread(width=0.1, power=1)))
    ).regional
    assert "The model's 95% prediction intervals hold 50% of the observed values." in result.summary


def test_every_test_and_statistic_can_fail_though_the_total_is_given():
    sizes = np.geomspace(1e3, 1e6, 30)
    project = country(
        {"population": [sizes, sizes * np.linspace(0.95, 1.05, 30)]}, periods={"validation": (2000, 2001)}
    )
    result = landcal.validate(project, project.model).regional
    assert len(result.tests) == 3 and (result.tests["p"] < 0.01).all()
    statistics = result.statistics.query("predictor == 'model'").select_dtypes("number").iloc[0]
    assert (statistics != 0).all()
    assert statistics["r_squared_of_growth"] < 0.95 < statistics["r_squared"]
