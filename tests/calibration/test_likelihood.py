"""The likelihood fit, the modeller's hold on it, and the prior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize
from worlds import LEGEND, TRUTH, bare, configured, grown

import landcal
from landcal.calibration.likelihood import logit
from landcal.calibration.likelihood.prior import shipped_prior
from landcal.potential.fitted.model import subject
from landcal.study.layers import ALWAYS, Driver, Plan


@pytest.fixture
def problem():
    """Columns on very different scales."""
    rng, scale = np.random.default_rng(0), np.logspace(-1.5, 1.5, 30)
    design = (rng.normal(size=(2000, 30)) * scale).astype(np.float32)
    changed = design @ (0.4 * rng.normal(size=30) / scale) + rng.logistic(size=2000) > 0
    rows = logit.Rows(design, changed, np.ones(2000), np.zeros(2000), *[np.arange(30)] * 2, np.ones(30))
    return logit.Logit([rows], np.full(30, 50.0))


def test_a_fit_reaches_the_least_loss(problem, caplog):
    design, changed = problem.groups[0].design.astype(float), problem.groups[0].changed

    def loss(own):
        odds = design @ own
        gradient = (1 / (1 + np.exp(-odds)) - changed) @ design + own / 50
        return np.logaddexp(0, odds).sum() - odds @ changed + own @ own / 100, gradient

    least = optimize.minimize(loss, np.zeros(30), jac=True, method="BFGS").fun
    assert loss(problem.fit(np.zeros(30), np.ones(30, bool))[0])[0] == pytest.approx(least, abs=0.1)
    assert not caplog.records


def test_a_fit_that_does_not_converge_says_so(problem, monkeypatch, caplog):
    monkeypatch.setattr(logit, "_MOST_ITERATIONS", 1)
    problem.fit(np.zeros(30), np.ones(30, bool))
    assert "did not converge" in caplog.text


@pytest.fixture(scope="module")
def project():
    return grown(years=(2000, 2004, 2008, 2012))


@pytest.fixture(scope="module")
def model(project):
    return landcal.calibrate(project)


@pytest.mark.parametrize("status", ["stimulated", "weakly restricted"])
def test_zoning_over_existing_use_leaves_the_fit_alone(project, model, status):
    plan = Plan("town", project.landuse[2000] == 1, {"Housing": status})
    assert landcal.calibrate(replace(project, zoning=(plan,))).rules == model.rules


def involving(model, on=None, of=None):
    """Every term of any width, and its deviations, by which a class acts on a class."""
    terms = [(*pair, curve) for pair, curve in model.rules.items()]
    terms += [(own.on, subject(own), own) for own in model.effects if own.kind != "driver"]
    terms += [(own.on, own.of, own) for own in model.potential.deviations if own.side == "rule"]
    terms += [(name, name, odds) for name, odds in model.potential.leapfrog]
    return {term for term in terms if term[1] and on in (None, term[0]) and of in (None, term[1])}


def test_with_every_rule_frozen_no_neighbourhood_term_changes(project, model):
    by_hand = landcal.calibrate(replace(configured(project, freeze=[{}]), model=TRUTH))
    assert involving(by_hand) == {(*pair, curve) for pair, curve in TRUTH.rules.items()}
    again = landcal.calibrate(configured(project, freeze=[{}]), start=model, period="all")
    assert involving(again) == involving(replace(model, potential=replace(model.potential, deviations=())))


def test_an_ignored_or_vetoed_pair_has_no_term_of_any_width(project, model):
    pair = {"on": "Housing", "of": "Housing"}
    assert len(involving(model, **pair)) > 5
    assert not involving(landcal.calibrate(configured(project, ignore=[pair])), **pair)
    vetoed = landcal.veto(model, *pair.values())
    assert involving(vetoed, **pair) == {(*pair.values(), landcal.Curve((0, 1), (100, 0)))}


def pull(model, pair):
    return model.rules[pair].weight(np.arange(1, 9)).tolist()


@pytest.mark.parametrize("pair", [("Industry", "Industry"), ("Housing", "Industry")])
def test_a_veto_takes_the_pull_and_leaves_the_constant(project, model, pair, tmp_path):
    landcal.save_model(model, tmp_path)
    refitted = landcal.calibrate(project, start=model, period="all")
    for own in (model, landcal.load_model(tmp_path), refitted):
        vetoed = landcal.veto(own, *pair)
        assert any(pull(own, pair)) and not any(pull(vetoed, pair))
        assert vetoed.rules[pair].weight(0) == own.rules[pair].weight(0) != 0
        with pytest.raises(landcal.InputError, match="distance 0 stays"):
            landcal.veto(vetoed, *pair)
    further = landcal.calibrate(configured(project, freeze=[{"on": pair[0], "of": pair[1]}]), start=vetoed)
    assert further.rules[pair] == vetoed.rules[pair]


def test_a_veto_returns_to_the_rule_that_was_given_and_to_no_other(project):
    whole, around, vacant = ("Housing", "Housing"), ("Housing", "Industry"), ("Farm", "Farm")
    given = replace(TRUTH, rules={pair: own for pair, own in TRUTH.rules.items() if pair != vacant})
    model = landcal.calibrate(replace(project, model=given))
    for own in (model, landcal.calibrate(project, start=model, period="all")):
        assert landcal.veto(own, *whole).rules[whole] == TRUTH.rules[whole]
        vetoed = landcal.veto(own, *around)
        assert pull(vetoed, around) == pull(TRUTH, around)
        assert vetoed.rules[around].weight(0) == own.rules[around].weight(0) != 0
        assert landcal.veto(own, *vacant).rules[vacant].points == [(0, 1000), (1, 0)]


def test_a_repelling_class_draws_at_no_width(project, model):
    def draws(model):
        wide = (own for own in model.effects if own.on == "Housing" and own.side == "gain")
        return any(np.diff(own.curve.y).max() > 0 for own in wide if "of Housing within" in own.layer)

    held = configured(project, shapes=[{"on": "Housing", "of": "Housing", "shape": "repels"}])
    assert draws(model) and not draws(landcal.calibrate(held))


@pytest.fixture(scope="module")
def ring_road():
    """Housing comes near the road and, more still, 50 cells from it."""
    first, distance = np.zeros((90, 90), np.uint8), np.indices((90, 90), np.float32)[1]
    first[::9, ::9] = 3
    chance = 0.01 + 0.2 * np.exp(-distance / 6) + 0.3 * (abs(distance - 55) < 8)
    later = np.where((first == 0) & (np.random.default_rng(0).random(first.shape) < chance), 1, first)
    drivers = {"road": Driver({ALWAYS: distance}, "distance")}
    return bare(
        {2000: first, 2005: later.astype(np.uint8)}, periods={"calibration": (2000, 2005)}, drivers=drivers
    )


def pull_of_road(model):
    """On the odds of farmland becoming housing, by distance."""
    sides = {("Housing", "gain"), ("Farm", "loss")}
    curves = [own.curve for own in model.effects if own.layer == "road" and (own.on, own.side) in sides]
    return sum((np.interp(np.arange(90), own.x, own.y) for own in curves), np.zeros(90))


def test_a_distance_effect_fades_unless_it_is_set_free(ring_road):
    fading = pull_of_road(landcal.calibrate(ring_road))
    assert fading[0] > fading[-1] == 0 and (np.diff(fading) <= 1e-9).all()
    free = pull_of_road(
        landcal.calibrate(configured(ring_road, shapes=[{"driver": "road", "shape": "free"}]))
    )
    assert free[55] > free[30] + 0.3


def test_a_driver_keeps_to_its_reach_and_can_be_ignored_frozen_or_vetoed(ring_road):
    near = landcal.calibrate(configured(ring_road, reach=[{"driver": "road", "cells": 20}]))
    assert pull_of_road(near)[0] > 0.5 and not pull_of_road(near)[20:].any()
    assert not pull_of_road(landcal.calibrate(configured(ring_road, ignore=[{"driver": "road"}]))).any()
    frozen = landcal.calibrate(configured(ring_road, freeze=[{"driver": "road"}]), start=near)
    assert np.array_equal(pull_of_road(frozen), pull_of_road(near))
    assert not [
        own
        for own in landcal.veto(near, "Housing", "road").effects
        if (own.on, own.layer) == ("Housing", "road")
    ]


def test_a_prior_sees_only_the_cases_that_it_may_and_steers_the_fit(project, model, tmp_path):
    cases = {name: grown(seed, shape=(50, 50)) for seed, name in enumerate("ab")}
    both, held_out = landcal.fit_prior(cases.items(), credits={"a": "A's maps"}, without=[(), ["b"]])
    assert dict(both.cases) == {"a": "A's maps", "b": ""}
    assert held_out == landcal.fit_prior([("a", cases["a"])], credits={"a": "A's maps"})[0] != both
    landcal.save_prior(both, tmp_path / "prior.toml")
    assert landcal.load_prior(tmp_path / "prior.toml") == both
    assert landcal.calibrate(replace(project, prior=both)).effects != model.effects


def test_cases_of_two_maps_give_no_prior(ring_road):
    with pytest.raises(landcal.InputError, match="three maps"):
        landcal.fit_prior([("road", ring_road)])


def test_the_shipped_prior_credits_every_case_and_names_no_class():
    prior = shipped_prior()
    assert len(prior.cases) > 20 and all(prior.cases.values())
    assert not any(name in curve.layer for curve in prior.curves for name in LEGEND.names)
