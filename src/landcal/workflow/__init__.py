"""What each command does, as a function that prints nothing. docs/commands.md describes them.

`project` is a project file or a `Project`, and `out` the results folder, by default `landcal-<project name>`.
`progress` is called with each `Progress`. Once the event `cancel` is set, the work ends in `CancelledError`:
earlier results are untouched, and the same call resumes a calibration.

Each function imports what it needs when it is called, so that `compare` starts at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import landcal
from landcal.errors import InputError
from landcal.progress import Callback, monitored, note
from landcal.workflow.results import Checked as Checked
from landcal.workflow.results import ComparedMaps as ComparedMaps
from landcal.workflow.results import ComparedRuns as ComparedRuns
from landcal.workflow.results import Results as Results
from landcal.workflow.steps import (
    Place,
    add_calibrated,
    add_report,
    calibrate_and_validate,
    introduce,
    legend_in,
    open_folder,
    require_maps,
    results_in,
    save_alone,
    up_to_date,
)

if TYPE_CHECKING:
    import pandas as pd


def demo(
    out: Place | None = None, *, seed: int = 0, progress: Callback | None = None, cancel: Event | None = None
) -> Results[landcal.Validation]:
    """`run` on the built-in, synthetic example, and its scenarios. `out` is by default `landcal-demo`."""
    with monitored(progress, cancel):
        return calibrate_and_validate(
            open_folder(landcal.example_project(), out or "landcal-demo"), None, seed, scenarios=True
        )


def run(
    project: Place | landcal.Project,
    out: Place | None = None,
    *,
    model: Place | None = None,
    seed: int = 0,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> Results[landcal.Validation]:
    """Check, calibrate, validate and report, going on from a saved `model` if one is named."""
    with monitored(progress, cancel):
        return calibrate_and_validate(open_folder(project, out), model, seed)


@monitored()
def check(project: Place) -> Checked:
    """Summarise a project file's data, or raise every problem in it, impossible scenarios included."""
    from landcal.io.project.checks import impossible_scenarios
    from landcal.io.project.summary import summarise

    loaded = landcal.load(project, for_periods=True)
    if problems := list(impossible_scenarios(loaded)):
        raise InputError("\n".join(f"{project}: {problem}" for problem in problems))
    introduce(loaded)
    return Checked(loaded, summarise(loaded))


def calibrate(
    project: Place | landcal.Project,
    out: Place | None = None,
    *,
    model: Place | None = None,
    all_years: bool = False,
    seed: int = 0,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> Results[None]:
    """Fit a model and save it; with `all_years`, on the validation years too."""
    with monitored(progress, cancel):
        folder = open_folder(project, out)
        with folder.new_results() as stage:
            fitted = add_calibrated(folder, stage, model, seed, "all" if all_years else "calibration")
        folder.journal.clear()
        return results_in(folder, stage, fitted, None)


def validate(
    project: Place | landcal.Project,
    out: Place | None = None,
    *,
    model: Place | None = None,
    seed: int = 0,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> Results[landcal.Validation]:
    """Judge a saved model and write the report. By default it is the folder's, or else the project's own."""
    from landcal.potential.fitted.model import is_fitted
    from landcal.study.memory import require_room_for_study

    with monitored(progress, cancel):
        folder = open_folder(project, out)
        with folder.using(model) as (used, stage):
            require_room_for_study(folder.project, fitted=is_fitted(used))
            result = landcal.validate(folder.project, used, seed=seed)
            page = add_report(landcal.validation_report(result), stage)
        return results_in(folder, stage, used, result, page)


def simulate(
    project: Place | landcal.Project,
    out: Place | None = None,
    *,
    model: Place | None = None,
    scenarios: Sequence[str] | None = None,
    start: int | None = None,
    end: int | None = None,
    runs: int | None = None,
    refit: bool | None = None,
    seed: int = 0,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> Results[landcal.Report]:
    """Save what `simulate_scenarios` gives. The model is found as in `validate`.

    If it has not seen the latest map, `refit` says whether to calibrate on all years first. By default that
    is done for the folder's own model, unless it was edited.
    """
    from landcal.simulation.scenarios import with_baseline

    with monitored(progress, cancel):
        folder = open_folder(project, out, for_periods=False)
        futures = with_baseline(folder.project)
        for name in scenarios or ():
            futures.under(name)  # refuses a slip of the pen before the long work
        with folder.using(model) as (saved, stage):
            used = saved
            if refit or (refit is None and (start is None or start >= folder.project.last_observed)):
                used = up_to_date(folder, stage, used, seed, named=bool(model), insist=bool(refit))
            report = landcal.simulate_scenarios(
                futures, used, names=scenarios, start=start, end=end, runs=runs, seed=seed
            )
            page = add_report(report, stage)
        return results_in(folder, stage, used, report, page)


def sensitivity(
    project: Place | landcal.Project,
    out: Place | None = None,
    *,
    model: Place | None = None,
    seed: int = 0,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> Results[landcal.Sensitivity]:
    """Find which parameters matter, and write the report. The model is found as in `validate`."""
    with monitored(progress, cancel):
        folder = open_folder(project, out)
        with folder.using(model) as (used, stage):
            result = landcal.sensitivity(folder.project, used, seed=seed)
            page = add_report(landcal.sensitivity_report(folder.project, result), stage)
        return results_in(folder, stage, used, result, page)


def compare(
    a: Place,
    b: Place,
    out: Place | None = None,
    *,
    original: Place | None = None,
    mask: Place | None = None,
    legend: Place | None = None,
    halving: float = 2,
    radius: float = 4,
    align: bool = False,
    seed: int = 0,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> ComparedMaps:
    """Compare the files of an observed map `a` and a simulated map `b`. With `out`, write a report there."""
    from landcal.io.compared_maps import read_maps
    from landcal.metrics.measures import headline

    with monitored(progress, cancel):
        paths = [Path(path) for path in (a, b, original) if path]
        given = legend_in(Path(legend)) if legend else None
        maps = read_maps(
            paths, Path(mask) if mask else None, resample=align, kept=given.codes if given else ()
        )
        actual, simulated, *start = maps.in_codes()
        options: dict[str, Any] = {"mask": maps.mask, "halving": halving, "radius": radius}
        options["original"] = start[0] if start else None
        scores, page = headline(actual, simulated, **options), None
        if out:
            options |= {"legend": given or maps.legend, "grid": maps.grid, "seed": seed}
            result = landcal.compare_maps(actual, simulated, **options)
            report = landcal.comparison_report(result, f"{paths[1].name} against {paths[0].name}")
            page = replace(report, inputs=[str(path) for path in (*paths, mask, legend) if path]).save(out)
        return ComparedMaps(scores, maps.notes, page)


def runs(folders: Sequence[Place], *, subjects: bool = False, csv: Place | None = None) -> ComparedRuns:
    """Set the scores of saved runs in one table; `subjects` adds each class and sector."""
    from landcal.io.atomic import new_files
    from landcal.io.sheets import write_table
    from landcal.validation.runs import RESERVED

    named = {f"./{folder}" if str(folder) in RESERVED else str(folder): folder for folder in folders}
    table = landcal.compare_runs(
        {name: landcal.read_scores(f) for name, f in named.items()}, subjects=subjects
    )
    if file := Path(csv) if csv else None:
        with new_files(file.parent) as new:
            write_table(new / file.name, table)
    return ComparedRuns(table, list(named), file)


@monitored()
def rules(
    project: Place | landcal.Project,
    out: Place | None = None,
    *,
    model: Place | None = None,
    changed: bool = False,
) -> pd.DataFrame:
    """The `acting_terms` of a saved model, by default the folder's; or the rules that were `changed`."""
    import pandas as pd

    folder = open_folder(project, out)
    saved = folder.saved_model(model)
    if not folder.project.landuse:
        note("Without maps there are no rules. The regional parameters are in the model's regional.json.")
    if changed or not folder.project.landuse:
        return saved.log.get("changed_rules", pd.DataFrame())
    return landcal.acting_terms(folder.project, saved)


@monitored()
def explain(
    project: Place | landcal.Project,
    out: Place | None = None,
    *,
    model: Place | None = None,
    scenario: str | None = None,
    end: int | None = None,
) -> Results[landcal.Explanation]:
    """Save what `landcal.explain` gives, for the model that last forecast or else that of `validate`."""
    from landcal.io.results import write_explanation
    from landcal.simulation.scenarios import with_baseline

    folder = open_folder(project, out, for_periods=False)
    with folder.using(model) as (saved, stage):
        used = folder.refit_of(model) or saved
        result = landcal.explain(with_baseline(folder.project), used, scenario=scenario, end=end)
        names = write_explanation(stage.path, result, folder.project.grid)
    return results_in(folder, stage, used, result, *names)


@monitored()
def explain_cell(
    project: Place | landcal.Project,
    x: float,
    y: float,
    out: Place | None = None,
    *,
    model: Place | None = None,
    scenario: str | None = None,
    end: int | None = None,
) -> landcal.CellExplanation:
    """`explain --at`: why one cell does or does not change. Nothing is written."""
    from landcal.simulation.scenarios import with_baseline

    folder = open_folder(project, out, for_periods=False)
    used = folder.refit_of(model) or folder.model_in_use(model)
    return landcal.explain_cell(with_baseline(folder.project), x, y, used, scenario=scenario, end=end)


def prior(
    cases: Place,
    file: Place = "prior.toml",
    *,
    without: Sequence[str] = (),
    seed: int = 0,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> landcal.Prior:
    """Learn a prior from the projects in the subfolders of `cases`, and write it to a new file."""
    from landcal.io.prior import cases_in, credits_in

    with monitored(progress, cancel):
        folder = Path(cases)
        if Path(file).exists():  # saving refuses it too, but only after the long work
            raise InputError(f"{file} already exists, and landcal does not overwrite it. Name a new file.")
        (found,) = landcal.fit_prior(cases_in(folder, without), credits=credits_in(folder), seed=seed)
        landcal.save_prior(found, file)
        return found


@monitored()
def veto(
    project: Place | landcal.Project,
    on: str,
    of: str,
    out: Place | None = None,
    *,
    model: Place | None = None,
) -> Results[None]:
    """Undo what calibration found for the effect of a class or driver on a class, and save that model."""
    from landcal.io.spelling import suggest

    folder = open_folder(project, out)
    require_maps(folder.project, "veto")
    classes = folder.project.legend.names
    drivers = [part for name in folder.project.drivers for part in (name.partition(": ")[0], name)]
    for name, kind, known in ((on, "class", classes), (of, "class or driver", [*drivers, *classes])):
        if name not in known:
            raise InputError(f"The project has no {kind} {name!r}.{suggest(name, known)}")
    return save_alone(folder, landcal.veto(folder.saved_model(model), on, of))


@monitored()
def export(
    project: Place | landcal.Project,
    geoproj: Place,
    copy: Place,
    out: Place | None = None,
    *,
    model: Place | None = None,
) -> landcal.Converted:
    """Write a saved classic model into a new copy of a Metronamica file."""
    from landcal.io.geoproj.exporting import write_rules
    from landcal.io.geoproj.file import Converted
    from landcal.potential.fitted.model import is_fitted

    folder = open_folder(project, out)
    require_maps(folder.project, "export")
    saved = folder.saved_model(model)
    if is_fitted(saved):  # without its other terms, its rules can forecast worse than uncalibrated ones
        raise InputError(
            "This is a fitted model, whose log odds Metronamica cannot run. For a classic one, set "
            "`estimate = false` under [calibration], and calibrate again."
        )
    return Converted(Path(copy), write_rules(saved, geoproj, copy, folder.project))


def import_(geoproj: Place, out: Place | None = None) -> landcal.Converted:
    """Start a project from a Metronamica file, by default in a folder of the file's name."""
    from landcal.io.geoproj.importing import import_geoproj

    return import_geoproj(geoproj, out or Path(geoproj).stem)


def init(
    maps: Sequence[Place],
    out: Place = ".",
    *,
    reclass: Place | None = None,
    mask: Place | None = None,
    cell_size: float | None = None,
    layer: str | None = None,
    attribute: str | None = None,
) -> Path:
    """Start a project from land-use maps, and return its file. docs/maps.md explains the arguments."""
    from landcal.io.project.init import init

    return init(maps, out, reclass, mask=mask, cell_size=cell_size, layer=layer, attribute=attribute)


@monitored()
def example(out: Place) -> Path:
    """Write the built-in, synthetic example as files, and return its project file."""
    from landcal.io.project.export import write_project

    return write_project(landcal.example_project(), out)


def fetch(
    case: str,
    out: Place | None = None,
    *,
    mirror: str | None = None,
    progress: Callback | None = None,
    cancel: Event | None = None,
) -> landcal.Fetched:
    """Download madrid, berlin or randstad, by default to `landcal-data/CASE`."""
    from landcal.io.project.fetch import fetch

    with monitored(progress, cancel):
        return fetch(case, out, mirror=mirror)
