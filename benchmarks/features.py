"""Every feature through Python and through the command line."""

import os
import sys
from dataclasses import replace
from functools import partial

from cases import KINDS, country, generated, observed
from timing import best, once, process

import landcal
from landcal.io.project.export import write_project
from landcal.simulation.demand import yearly_demand, zone_count, zone_map
from landcal.validation.naive import Naive

LANDCAL = [sys.executable, "-m", "landcal"]
REAL = ["randstad/project", "madrid/project", "cedar_creek/project", "dublin/project"]
REGIONAL = ["randstad/coupled", "netherlands/project", "netherlands/jobs"]


def features(setup):
    for name, path in _project_files(setup, REAL + REGIONAL):
        yield {
            "input": name,
            "load": best(partial(landcal.load, path))[0],
            **_stages(landcal.load(path), setup),
        }
    for name, options in KINDS.items():
        yield {"input": name, **_stages(observed(generated(**options)), setup)}
    yield {"input": "400 regions, 11 sectors", **_stages(country(20, 11), setup)}


def _stages(project, setup):
    times, results = {}, {}

    def timed(stage, call):
        times[stage] = once(lambda: results.update({stage: call()}))
        return results[stage]

    if project.landuse:
        alone = replace(project, regions=project.regions and replace(project.regions, activities=None))
        fitted = timed("estimate", partial(landcal.calibrate, alone))
        search = _with(alone, "calibration", estimate=False, evaluations=50)
        timed("tabu, 50 tries", partial(landcal.calibrate, search))
    if project.has_activities:
        fitted = timed("regional", partial(landcal.calibrate, project, start=results.get("estimate")))
    result = timed("validate", partial(landcal.validate, project, fitted))
    timed("report", lambda: landcal.validation_report(result).save(setup.scratch / "report"))
    if project.landuse:
        first, last = project.periods["calibration"]
        times["simulate"] = best(partial(landcal.simulate, project, first, last, model=fitted))[0]
    return times


def measures(setup):
    for name, path in _project_files(setup, REAL):
        project = landcal.load(path)
        first, last = project.periods["calibration"]
        maps = project.map(first), project.map(last), landcal.simulate(project, first, last)[-1]
        naive = Naive(project.observed(first), zone_map(project, first), zone_count(project), project.legend)
        demand = yearly_demand(project, first, last)[last]
        calls = {
            **{call: partial(getattr(landcal, call), *maps[1:]) for call in ("kappa", "fuzzy_kappa")},
            **{
                call: partial(getattr(landcal, call), *maps)
                for call in ("kappa_simulation", "fuzzy_kappa_simulation", "figure_of_merit")
            },
            "clumpiness": partial(landcal.clumpiness, maps[1]),
            **{
                call: partial(getattr(naive, call), demand, 0)
                for call in ("random_constraint_match", "growing_clusters")
            },
        }
        yield {"input": name, **dict(zip(calls, best(*calls.values(), rounds=2), strict=True))}


def commands(setup):
    """Whole processes, on every core."""
    out = setup.scratch / "out"
    empty_cache = {"env": os.environ | {"NUMBA_CACHE_DIR": str(setup.scratch / "kernels")}}
    yield _command("demo, compiling first", ["demo", "--out", out / "first"], **empty_cache)
    yield _command("demo", ["demo", "--out", out / "demo"], **empty_cache)
    yield _command("--help", ["--help"])
    for name, path in _project_files(setup, REAL + REGIONAL):
        yield _command(f"run {name}", ["run", path, "--out", out / name])
        if name in ("example", "madrid/project"):
            for command in ("check", "validate", "sensitivity"):
                model = [] if command == "check" else ["--out", out / name]
                yield _command(f"{command} {name}", [command, path, *model])
            yield _command(
                f"compare {name}", ["compare", *sorted((out / name / "maps").glob("[cv]*_[12]*.tif"))]
            )


def _command(name, words, **options):
    seconds, peak = process([*LANDCAL, *words], **options)
    return {"command": name, "seconds": seconds, "peak MB": peak / 1e6}


def _project_files(setup, cases):
    folder = setup.scratch / "example"
    yield (
        "example",
        folder / "project.toml" if folder.exists() else write_project(landcal.example_project(), folder),
    )
    yield from setup.cases(*cases).items()


def _with(project, table, **settings):
    return replace(project, **{table: getattr(project, table).model_copy(update=settings)})
