import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landcal.errors import InputError
from landcal.optimize.methods import golden_section
from landcal.optimize.minimise import minimise
from landcal.study.settings import METHODS

CENTRE = np.array([1.3, -2.1, 0.4])
BOUNDS = [(-5, 5)] * 3


def bowl(x):
    return np.sum((x - CENTRE) ** 2)


def rastrigin(x):
    return bowl(x) + np.sum(10 - 10 * np.cos(2 * np.pi * (x - CENTRE)))


@given(st.floats(-9.9, 9.9), st.integers(1, 30))
def test_golden_section_shrinks_by_the_golden_ratio(lowest, evaluations):
    calls = []
    x, value = golden_section(lambda x: calls.append(x) or abs(x - lowest), -10, 10, evaluations)
    assert len(calls) == evaluations
    assert value == abs(x - lowest) <= 20 * 0.6181**evaluations


@pytest.mark.parametrize("method", METHODS)
def test_each_method_works_alone(method):
    found = minimise(bowl, BOUNDS, methods=[method])
    assert found.x == pytest.approx(CENTRE, abs=0.02)
    assert {step.method for step in found.history} == {"start", method}


@pytest.mark.parametrize("seed", range(3))
def test_together_they_leave_local_minima(seed):
    assert minimise(rastrigin, BOUNDS, evaluations=3000, rng=seed).x == pytest.approx(CENTRE, abs=1e-4)


def test_mutation_follows_a_narrow_curved_valley():
    found = minimise(
        lambda x: 1e4 * (x[0] - x[1] ** 2) ** 2 + (x[1] - 1.5) ** 2,
        BOUNDS[:2],
        evaluations=3000,
        methods=["mutation"],
    )
    assert found.x == pytest.approx([2.25, 1.5], abs=1e-3)


@given(st.integers(1, 400), st.sets(st.sampled_from(METHODS), min_size=1), st.integers(0, 9))
def test_keeps_to_bounds_and_budget(evaluations, methods, seed):
    bounds, calls = np.array([(2.0, 3.1), (0.7, 0.7), (-0.1, 0.3)]), []
    found = minimise(
        lambda x: calls.append(x) or bowl(x),
        bounds,
        evaluations=evaluations,
        methods=sorted(methods),
        rng=seed,
    )
    assert len(calls) == found.evaluations == evaluations
    assert np.all((bounds[:, 0] <= calls) & (calls <= bounds[:, 1]))
    assert found.value == bowl(found.x) == min(map(bowl, calls))
    assert np.all(np.diff([step.value for step in found.history]) < 0)


def test_the_seed_decides():
    first, again, other = (minimise(rastrigin, BOUNDS, evaluations=60, rng=seed).value for seed in (1, 1, 2))
    assert first == again != other


def test_callback_stops_the_search():
    found = minimise(bowl, BOUNDS, callback=lambda step: step.value < 1)
    assert found.value < 1 <= found.history[-2].value
    assert found.evaluations == found.history[-1].evaluation


def test_undefined_and_flat_functions():
    found = minimise(lambda x: np.nan if x[0] < 1 else bowl(x), BOUNDS)
    assert found.x == pytest.approx(CENTRE, abs=1e-3)
    assert minimise(lambda x: 1.0, BOUNDS, start=[5, 0, -5]).x.tolist() == [5, 0, -5]


@pytest.mark.parametrize(
    "mistake",
    [
        {"bounds": [(1, 0)]},
        {"bounds": [(0, np.inf)]},
        {"start": [9, 0, 0]},
        {"evaluations": 0},
        {"methods": ["x"]},
    ],
)
def test_mistakes_are_named(mistake):
    with pytest.raises(InputError, match=next(iter(mistake))):
        minimise(bowl, **{"bounds": BOUNDS} | mistake)


@pytest.mark.parametrize("methods", [["mutation"], ["annealing"], ["golden_section", "annealing"]])
@pytest.mark.parametrize(("evaluations", "spent"), [(1e2, 100), (100 / 3, 34)])
def test_the_budget_may_be_a_float(methods, evaluations, spent):
    found = minimise(lambda x: x @ x, [(-1, 2)] * 2, evaluations=evaluations, methods=methods)
    assert found.evaluations == spent
