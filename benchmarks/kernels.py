"""The automaton and the fuzzy measures on one thread unless noted, beside the SciPy baseline."""

import cProfile
import pstats
from dataclasses import replace
from functools import partial

import baseline
import numpy as np
from cases import END, KINDS, START, baseline_arguments, generated, observed, workload
from timing import best, on_threads

import landcal

PARTS = {
    "first neighbourhood effect": ["_fill"],
    "updates": ["_update"],
    "potentials and shortlist": ["scan", "tighten", "reduced_costs_of", "_measure", "_adapt"],
    "allocation": ["_rank", "allocate_greedy"],
}


def kernels(setup):
    for name, project in _workloads(setup):
        first, last = project.periods["calibration"]
        arguments = baseline_arguments(project)
        if (share := disagreement(project, arguments)) > 0.01:
            raise AssertionError(f"On {name} the baseline differs in {share:.1%} of the changed cells.")
        calls = {
            f"10 steps, {model.allocation}": partial(landcal.simulate, project, first, last, model=model)
            for model in _allocations(project)
        }
        calls["10 steps, greedy, 2 threads"] = partial(on_threads, 2, calls["10 steps, greedy"])
        yield from _beside(
            name, calls, {k: partial(r.simulate, *arguments) for k, r in _rivals(setup).items()}
        )
        yield from _measures(name, setup, *(project.map(year).to_numpy() for year in (first, last)))


def disagreement(project, arguments):
    """Cells in which the baseline's last map is not landcal's, as a share of those that changed.

    The random term is off, since the two draw other numbers. Rounding can still turn a near tie.
    """
    ours = landcal.simulate(project, *project.periods["calibration"], model=replace(project.model, alpha=0))
    theirs = baseline.simulate(*arguments, alpha=0)
    return np.count_nonzero(ours[-1] != theirs) / np.count_nonzero(ours[-1] != ours[0])


def parts(setup):
    """Where the time of a greedy run goes. The rest is Python between the kernels, and the profiler."""
    name, project = next(_workloads(setup))
    run = partial(landcal.simulate, project, *project.periods["calibration"])
    (whole,), profile = best(run), cProfile.Profile()
    profile.runcall(lambda: [run() for _ in range(30)])
    spent = {key[2]: own[2] / 30 for key, own in pstats.Stats(profile).stats.items()}
    for part, names in PARTS.items():
        yield {
            "input": name,
            "part": part,
            "seconds": sum(spent[kernel] for kernel in names),
        }
    yield {"input": name, "part": "the whole run", "seconds": whole}


def kinds(setup):
    for name, options in KINDS.items():
        project = observed(generated(**options))
        cells = np.count_nonzero(project.valid(START)) * (END - START)
        for model in _allocations(project):
            (seconds,) = best(partial(landcal.simulate, project, START, END, model=model))
            work = f"10 steps, {model.allocation}"
            yield {"input": name, "work": work, "seconds": seconds, "ns a cell-year": 1e9 * seconds / cells}
        yield from _measures(name, setup, *(project.map(year).to_numpy() for year in (START, END)))


def _workloads(setup):
    paths = setup.cases("madrid/project", "berlin/project")
    for case, path in paths.items():
        yield case, workload(landcal.load(path))
    if not paths:
        yield "generated", workload(observed(generated()))


def _rivals(setup):
    return {"baseline": baseline} | ({"yardstick": setup.yardstick} if setup.yardstick else {})


def _allocations(project):
    return [replace(project.model, allocation=allocation) for allocation in ("greedy", "optimal")]


def _measures(name, setup, a, b):
    valid = a != 255
    simulated = np.where(np.roll(a != b, 3) & valid & np.roll(valid, 3), np.roll(b, 3), a)
    mask = None if valid.all() else valid
    for radius in (4, np.inf):
        value = landcal.fuzzy_kappa(a, b, mask, radius=radius).value
        np.testing.assert_allclose(baseline.fuzzy_kappa(a, b, valid, 2, radius), value, atol=1e-6)
        work, plain = f"Fuzzy Kappa, radius {radius}", partial(landcal.fuzzy_kappa, a, b, mask, radius=radius)
        rivals = {
            label: partial(rival.fuzzy_kappa, a, b, valid, 2, radius)
            for label, rival in _rivals(setup).items()
        }
        yield from _beside(name, {work: plain, f"{work}, 2 threads": partial(on_threads, 2, plain)}, rivals)
        of_change = partial(landcal.fuzzy_kappa_simulation, a, b, simulated, mask, radius=radius)
        yield from _beside(name, {f"Fuzzy Kappa Simulation, radius {radius}": of_change}, {})


def _beside(name, calls, rivals):
    """A row for each call: its seconds, and how many times as fast it is as each rival."""
    times = dict(zip(calls | rivals, best(*calls.values(), *rivals.values()), strict=True))
    for work in calls:
        ratios = {f"x {label}": times[label] / times[work] for label in rivals}
        yield {"input": name, "work": work, "seconds": times[work], **ratios}
