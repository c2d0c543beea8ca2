"""The benchmarks' SciPy baseline computes what landcal computes, so their ratio is a fair one."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from towns import towns

import landcal


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module


@pytest.fixture
def project(benchmark_module):
    cases = benchmark_module("cases")
    return cases.workload(cases.observed(cases.generated(side=90, valid=0.8)))


def test_every_benchmark_imports(benchmark_module):
    assert "kernels" in benchmark_module("run").PARTS
    assert callable(benchmark_module("fitted_years").main)
    assert "landcal" in benchmark_module("calibrator").OPTIMISERS


def test_a_tiled_case_keeps_its_shares_of_change(benchmark_module):
    project = towns()
    large = benchmark_module("whole_runs").tiled(project, 180**2)
    assert large.grid.shape == (180, 180)
    assert (large.map(2000) != large.map(2008)).sum() == 9 * (project.map(2000) != project.map(2008)).sum()


def test_baseline_makes_the_same_map_without_the_random_term(benchmark_module, project):
    arguments = benchmark_module("cases").baseline_arguments(project)
    assert benchmark_module("kernels").disagreement(project, arguments) < 0.01


def test_baseline_changes_as_many_cells_with_the_random_term(benchmark_module, project):
    arguments, simulate = (
        benchmark_module("cases").baseline_arguments(project),
        benchmark_module("baseline").simulate,
    )
    ours = [landcal.simulate(project, 2000, 2010, seed=seed)[-1].to_numpy() for seed in range(5)]
    theirs = [simulate(*arguments, seed=seed) for seed in range(5)]
    first = arguments[0]
    assert np.mean(theirs != first) == pytest.approx(np.mean(ours != first), rel=0.05)
    # Runs with other seeds lie as far apart, which they would not with another size of noise.
    apart = [np.mean(np.diff(np.array(runs, int), axis=0) != 0) for runs in (ours, theirs)]
    assert apart[1] == pytest.approx(apart[0], rel=0.1)


@pytest.mark.parametrize("radius", [1.5, 4, np.inf])
def test_baseline_gives_the_same_fuzzy_kappa(benchmark_module, project, radius):
    a, b = project.map(2000), project.map(2010)
    found = benchmark_module("baseline").fuzzy_kappa(a.values, b.values, a.values != 255, 2, radius)
    assert found == pytest.approx(landcal.fuzzy_kappa(a, b, radius=radius).value, abs=1e-9)


def test_the_generated_country_can_be_calibrated(benchmark_module):
    assert len(landcal.calibrate(benchmark_module("cases").country(3, 2)).regional.sectors) == 2
