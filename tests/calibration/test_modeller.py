"""The modeller stays in charge."""

from dataclasses import replace

import numpy as np
import pytest
from worlds import TRUTH, bare, configured, grown, rule

import landcal
from landcal.calibration.checkpoints import fingerprint
from landcal.calibration.objective import Objective

NEAR = np.arange(1, 8.1, 0.25)
WEAK = replace(TRUTH, rules={pair: rule(curve.y[0], curve.y[1] / 50) for pair, curve in TRUTH.rules.items()})


@pytest.fixture(scope="module", params=[True, False], ids=["estimate", "tabu alone"])
def fit(request):
    project = replace(grown(), model=WEAK)
    return lambda **settings: landcal.calibrate(
        configured(project, estimate=request.param, guard=False, evaluations=60, **settings)
    )


def changed(model):
    return set(map(tuple, model.log["changed_rules"][["on", "of"]].values))


def test_frozen_rules_stay(fit):
    assert any(on == "Housing" for on, _ in changed(fit()))
    model = fit(freeze=[{"on": "Housing"}])
    assert changed(model)
    assert {p: c for p, c in model.rules.items() if p[0] == "Housing"} == {
        p: c for p, c in WEAK.rules.items() if p[0] == "Housing"
    }


def test_ignored_rules_are_left_out(fit):
    assert not any(of == "Water" for _, of in fit(ignore=[{"of": "Water"}]).rules)


def test_only_rules_in_focus_change(fit):
    assert changed(fit(focus=[{"on": "Industry", "of": "Water"}])) == {("Industry", "Water")}


def test_focus_also_spares_rules_that_are_passed_as_the_start():
    project = grown(evaluations=10, focus=[{"on": "Industry", "of": "Water"}])
    assert changed(landcal.calibrate(project, start=WEAK)) == {("Industry", "Water")}


def test_ignoring_every_rule_is_refused():
    with pytest.raises(landcal.InputError, match="ignore leaves no rule"):
        landcal.calibrate(grown(ignore=[{}]))


def test_shapes_hold_even_against_the_data(fit):
    shapes = {
        "Water": "repels",
        "Industry": "repels near, attracts far",
        "Housing": "positive",
        "Farm": "attracts",
        "Forest": "negative",
    }
    model = fit(shapes=[{"of": of, "shape": shape} for of, shape in shapes.items()])
    assert changed(model)
    for (_, of), curve in model.rules.items():
        weight = curve.weight(NEAR)
        signs = np.sign(weight[weight != 0])
        holds = {
            "repels": (weight <= 0).all() and (np.diff(weight) >= -1e-9).all(),
            "attracts": (weight >= 0).all() and (np.diff(weight) <= 1e-9).all(),
            "positive": (weight >= 0).all(),
            "negative": (weight <= 0).all(),
            "repels near, attracts far": weight[0] <= 0 and (np.diff(signs) >= 0).all(),
        }
        assert holds[shapes[of]], (of, curve)


def test_forbidden_transitions_never_happen():
    project = grown(evaluations=10)
    first, later = project.landuse[2000], project.landuse[2005].copy()
    later[(first == 3) & (np.random.default_rng(0).random(first.shape) < 0.4)] = 1
    project = replace(project, landuse={2000: first, 2005: later})

    def cleared(**settings):
        model = landcal.calibrate(configured(project, evaluations=10, **settings))
        maps = landcal.simulate(project, 2000, 2005, model=model).to_numpy()
        return np.count_nonzero((maps[:-1] == 40) & (maps[1:] == 20))

    assert cleared() > 0
    assert cleared(forbid=[{"from": "Forest", "to": "Housing"}]) == 0


def test_a_veto_survives_going_on():
    project, pair = grown(evaluations=0), ("Industry", "Water")
    model = landcal.calibrate(project)
    vetoed = landcal.veto(model, *pair)
    assert pair in changed(model) and pair not in vetoed.rules
    assert changed(vetoed) == changed(model) - {pair}
    further = landcal.calibrate(project, start=vetoed)
    assert (further.rules, further.effects) == (vetoed.rules, vetoed.effects)
    with pytest.raises(landcal.InputError, match="did not change"):
        landcal.veto(vetoed, *pair)


def test_a_named_allocation_is_kept():
    assert landcal.calibrate(replace(grown(evaluations=0), allocation_chosen=True)).allocation == "greedy"


def test_weights_and_similarity_reach_the_objective():
    project = grown()
    plain = Objective(configured(project, pattern_weight=0), 0)(WEAK)
    for settings in (
        {"class_weights": {"Housing": 5}},
        {"similarity": [{"classes": ("Housing", "Industry"), "value": 0.8}]},
        {"objective": "kappa"},
    ):
        assert Objective(configured(project, pattern_weight=0, **settings), 0)(WEAK) != pytest.approx(plain)
    assert Objective(configured(project, pattern_weight=1), 0)(WEAK) < 0


def test_dubious_changes_are_counted():
    maps = {2000: [[0, 0, 1, 0, 0]], 2003: [[1, 1, 3, 0, 0]], 2005: [[0, 1, 3, 0, 255]]}
    project = bare({year: np.array(cells, np.uint8) for year, cells in maps.items()})
    found = landcal.dubious_changes(
        configured(project, implausible=[{"from": "Housing", "to": "Forest"}]), list(maps)
    )
    assert found.flips.tolist() == [[True, False, False, False, False]]
    assert found.implausible.tolist() == [[False, False, True, False, False]]
    assert found.table().iloc[-1].tolist() == ["all dubious", 2, 2 / 5, 2 / 3]


def test_flips_do_not_steer_the_search():
    project = grown(years=(2000, 2002, 2005, 2008), estimate=False, evaluations=20)
    first, between, last = (project.landuse[year] for year in (2000, 2002, 2005))
    flipped = between.copy()
    flipped[(first == 0) & (last == 0) & (np.roll(first, 1, axis=0) == 4)] = 3  # as if water drew forest
    assert (flipped != between).sum() > 20
    noisy = replace(project, landuse={**project.landuse, 2002: flipped})
    assert fingerprint(landcal.calibrate(noisy)) == fingerprint(landcal.calibrate(project))


def test_a_veto_gives_the_same_rules_before_and_after_saving(tmp_path):
    model = landcal.calibrate(replace(grown(shape=(30, 30), evaluations=0, memory=False), model=TRUTH))
    landcal.save_model(model, tmp_path)
    pair = tuple(model.log["changed_rules"].loc[0, ["on", "of"]])
    for own in (model, landcal.load_model(tmp_path)):
        vetoed = landcal.veto(own, *pair)
        assert vetoed.rules[pair] == model.log.start_rules[pair]
        assert len(vetoed.log["changed_rules"]) == len(model.log["changed_rules"]) - 1
