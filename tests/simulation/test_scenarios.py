"""What a scenario can say, and what its runs make of it."""

from dataclasses import replace

import awkward
import numpy as np
import pandas as pd
import pytest

import landcal
from landcal import Curve, InputError, Model
from landcal.io.prior import load_prior
from landcal.io.project.export import write_project
from landcal.potential.fitted.model import FittedPotentialModel
from landcal.simulation.demand import yearly_demand
from landcal.simulation.run import Run
from landcal.study.model import SiteEffect

NAMES = ["Farm", "Homes", "Works", "Wood"]
LEGEND = pd.DataFrame({"code": range(4), "name": NAMES, "role": ["vacant", *["function"] * 3]})
EAST = np.tile(np.arange(40) >= 20, (25, 1))


def painted(homes, works, wood):
    """1,000 cells of a hectare."""
    cells = np.zeros(1000, int)
    cells[:homes], cells[500 : 500 + works], cells[800 : 800 + wood] = 1, 2, 3
    return cells.reshape(25, 40)


def study(more=None, **scenarios):
    maps = {2000: painted(100, 50, 200), 2010: painted(150, 50, 100)}
    keys = {
        "groups": {"Urban": ["Homes", "Works"], "Green": ["Farm", "Wood"]},
        "drivers": {"east": EAST * 1.0},
    }
    scenarios = {
        name: {"end": 2020} | own if "based_on" not in own else own for name, own in scenarios.items()
    }
    return landcal.from_arrays(maps, LEGEND, cell_size=100, scenarios=scenarios, **keys | (more or {}))


def asked(project, name, year=2020):
    return yearly_demand(project.under(name), 2010, year)[year].cells[:, 0].tolist()


def last_map(project, name, **options):
    return landcal.simulate(project.under(name), 2010, 2020, **options)[-1].to_numpy()


@pytest.mark.parametrize(
    ("demand", "cells"),
    [
        ({"Homes": "+20%", "Wood": "1.3 km²"}, [180, 50, 130]),
        ({"Works": "-10 ha"}, [200, 40, 50]),
        ({"Urban": "+10 %"}, [165, 55, 50]),
        ({"Urban": "3 km2", "Works": "60 cells"}, [240, 60, 50]),
        (pd.DataFrame({"year": [2020], "class": ["urban"], "km2": [4]}), [300, 100, 50]),
        (pd.DataFrame({"year": [2030], "class": ["Wood"], "Hectares": [140.2]}), [200, 50, 120]),
    ],
)
def test_demand_in_any_unit_leaves_the_other_functions_on_trend(demand, cells):
    assert np.bincount(last_map(study(s={"demand": demand}), "s").ravel())[1:].tolist() == cells


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        *(
            ({"demand": {"Homes": bad}}, "s.demand.Homes is ")
            for bad in (20, "20%", "3 acres", "-120%", "1,200 ha")
        ),
        ({"demand": {"Homes": ["+1%", "+900%"]}}, "above the area"),
        ({"demand": {"Urbn": "+1%"}}, "Did you mean 'Urban'"),
        ({"demand": {"Green": "+1%"}}, "vacant class 'Farm'"),
        ({"demand": {"Urban": "1 km2", "Homes": "2 km2"}}, "'Urban' in 2020 conflicts"),
        ({"demand": {"Homes": "+1%"}, "end": None}, "Give an end after 2010"),
        ({"based_on": "s"}, "and so on itself"),
        ({"based_on": "t"}, "'t', which is no scenario"),
        ({"factors": {"driver": "eest", "times": 2}}, "s.factors: 'eest' is not under"),
        ({"forbid": {"from": "Wod"}}, "s.forbid: 'Wod'"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        study(s=keys)


def test_a_range_is_drawn_by_the_seed_alike_in_every_scenario():
    project = study(
        a={"demand": {"Homes": ["200 ha", "300 ha"]}}, b={"demand": {"Homes": ["300 ha", "400 ha"]}}
    )
    a, b = (np.array([(last_map(project, name, seed=seed) == 1).sum() for seed in range(8)]) for name in "ab")
    assert (b - a == 100).all() and 200 <= a.min() < 240 and 260 < a.max() <= 300
    assert (last_map(project, "a", most_likely=True) == 1).sum() == 250
    short, long = (landcal.simulate(project.under("a"), 2010, end, seed=3) for end in (2014, 2020))
    assert short.equals(long[:5])
    with pytest.raises(InputError, match="'Homes' is missing after 2020"):
        asked(project, "a", 2021)


def test_trends():
    project = study(
        damped={}, linear={"trend": "linear"}, markov={"trend": "markov"}, kept={"forbid": {"from": "Wood"}}
    )
    assert asked(project, "damped", 2030) == [250, 50, 25]
    assert asked(project, "linear", 2030) == [250, 50, 0]
    assert asked(project, "kept", 2030) == [250, 50, 100]
    assert asked(project, "markov", 2020) == [round(150 + 700 * 50 / 650), 50, 50]
    homes = [own.cells[0, 0] for own in yearly_demand(project.under("damped"), 2010, 2250).values()]
    assert homes == sorted(homes) and 850 < homes[-1] < 950
    assert asked(project, "linear", 2250) == [950, 50, 0]


def test_a_scenario_builds_on_another_and_survives_export(tmp_path):
    rules = pd.DataFrame({"on": ["Urban", "Works"], "of": "Wood", "distance": 1, "weight": [2, 3]})
    project = study(
        {"calibration": {"forbid": [{"from": "Urban", "to": "Wood"}]}},
        child={
            "based_on": "base",
            "demand": {"Works": ["+20%", "+60%"]},
            "allow": {"from": "Homes"},
            "factors": {"on": "Urban", "driver": "east", "times": 2},
            "suitability": {"Urban": EAST * 0.5},
        },
        base={
            "demand": {"Urban": "+20%"},
            "trend": "linear",
            "rules": rules,
            "forbid": {"from": "Wood", "to": "Urban"},
            "zoning": {"file": ~EAST, "status": {"Urban": "forbidden", "Works": 0.25}},
        },
    )
    for own in (project, landcal.load(write_project(project, tmp_path))):
        child = own.under("child")
        assert list(own.scenarios) == ["child", "base"] and asked(own, "child") == [180, 70, 0]
        assert child.zoning[0].status == {"Homes": "forbidden", "Works": 0.25}
        assert child.forbidden == {("Works", "Wood"), ("Wood", "Homes"), ("Wood", "Works")}
        assert set(child.suitability) == {"Homes", "Works"} and not own.under("base").suitability
        assert [rule.y for rule in child.model_changes.rules.values()] == [(2,), (3,)]
        assert [factor.on for factor in child.model_changes.factors] == ["Homes", "Works"]
    assert np.array_equal(last_map(project, "child", seed=1), last_map(own, "child", seed=1))


def test_policy_moves_the_new_land():
    shun = pd.DataFrame({"on": "Homes", "of": "Homes", "distance": [0, 1, 4], "weight": [900, -9, -9]})
    project = study(plain={}, east={"suitability": {"Homes": 0.01 + EAST * 0.99}}, apart={"rules": shun})
    new = {name: (last_map(project, name) == 1) & (project.observed(2010) != 1) for name in project.scenarios}
    assert new["plain"][:8].sum() > 25 > new["apart"][:8].sum()
    assert new["plain"][~EAST].any() and not np.array_equal(new["east"], new["plain"])


def test_a_rule_replaces_every_term_of_its_pair_in_a_fitted_model_and_a_factor_scales_them():
    ramp, rule = Curve((0.0, 1.0), (0.0, 1.0)), Curve((0.0, 1.0, 2.0), (5.0, 2.0, 1.0))
    layers = [("surroundings", "distance to Wood"), ("surroundings", "distance to Works"), ("driver", "east")]
    model = Model(
        {("Homes", "Wood"): rule, ("Homes", "Works"): rule},
        effects=tuple(SiteEffect("Homes", kind, layer, ramp, "gain") for kind, layer in layers),
        forbidden=frozenset({("Wood", "Homes")}),
        potential=FittedPotentialModel(),
    )
    keys = {
        "rules": pd.DataFrame({"on": ["Homes"], "of": "Wood", "distance": 1, "weight": 7}),
        "factors": [{"on": "Urban", "of": "Works", "times": 3}, {"driver": "east", "times": 0.5}],
        "allow": {"from": "Green"},
    }
    used = Run(study(s=keys).under("s"), model, 2010, 0).model
    assert [own.y for own in used.rules.values()] == [(7,), (5, 6, 3)] and not used.forbidden
    assert {own.layer: own.curve.y[1] for own in used.effects} == {"distance to Works": 3, "east": 0.5}


def test_a_scenario_has_its_own_travel_costs(tmp_path):
    costs = pd.DataFrame(
        [(a, b, 7) for a in range(1, 9) for b in range(1, a)], columns=["from", "to", "cost"]
    )
    project = awkward.coupled_study(scenarios={"rail": {"costs": costs}, "same": {}})
    for own in (project, landcal.load(write_project(project, tmp_path))):
        assert own.under("rail").regions.costs[0, 1] == 7 != own.under("same").regions.costs[0, 1]


def test_settings_name_groups_and_drivers_and_survive_export(tmp_path):
    settings = {
        "freeze": [{"on": "Urban", "of": "Wood"}, {"driver": "east"}],
        "shapes": [{"on": "Homes", "driver": "east", "shape": "rising"}],
        "reach": [{"driver": "east", "cells": 4}],
        "class_weights": {"Urban": 2, "Works": 3},
    }
    project = study(
        {"calibration": settings, "prior": landcal.__path__[0] + "/calibration/likelihood/prior.toml"}
    )
    assert [own.on for own in project.calibration.freeze] == ["Homes", "Works", "*"]
    assert project.calibration.class_weights == {"Homes": 2, "Works": 3}
    assert any("class_weights, which only the tabu search reads" in note for note in project.notes)
    assert not study({"calibration": settings | {"estimate": False}}).notes
    again = landcal.load(write_project(replace(project, forbidden=frozenset({("Wood", "Farm")})), tmp_path))
    assert again.calibration.model_copy(update={"forbid": ()}) == project.calibration
    assert again.forbidden == {("Wood", "Farm")} and again.prior is not None
    assert repr(load_prior(tmp_path / "prior.toml")) == repr(project.prior)
    assert not replace(project, calibration=again.calibration).forbidden


def test_a_run_past_an_amount_is_told_to_move_the_end():
    wood = {"demand": {"Wood": "90 ha"}}
    for too_far in (
        lambda: landcal.simulate_scenarios(study(a=wood), end=2040),
        lambda: landcal.simulate(study(a=wood).under("a"), 2010, 2040),
        lambda: study(a=wood, b={"based_on": "a", "end": 2040}),
    ):
        with pytest.raises(InputError, match=r"Stop in 2020, or .* an amount, with `end = 2040`"):
            too_far()
