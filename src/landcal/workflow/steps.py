"""The steps that commands share: opening a results folder, and adding a model or a report to it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import landcal
from landcal.errors import CancelledError, InputError
from landcal.progress import log, note, task
from landcal.workflow.results import Result, Results

if TYPE_CHECKING:
    from landcal.io.atomic import Stage
    from landcal.io.results import ResultsFolder

Place = str | Path


def open_folder(
    source: Place | landcal.Project, out: Place | None, *, for_periods: bool = True
) -> ResultsFolder:
    from landcal.io.results import ResultsFolder

    project = source if isinstance(source, landcal.Project) else landcal.load(source, for_periods=for_periods)
    introduce(project)
    return ResultsFolder.of(project, out)


def introduce(project: landcal.Project) -> None:
    from landcal.report.wording import SYNTHETIC, facts

    for text in (project.name, "; ".join(facts(project)), *[SYNTHETIC] * project.synthetic, *project.notes):
        note(text)


def require_maps(project: landcal.Project, action: str) -> None:
    if not project.landuse:
        raise InputError(f"There are no rules to {action} without maps. Add them under [maps].")


def legend_in(path: Path) -> landcal.Legend:
    from landcal.io.legends import LEGEND, read_legend
    from landcal.io.tables import read_table

    return read_legend(read_table(path, str(path), LEGEND))


def calibrate_and_validate(
    folder: ResultsFolder, start: Place | None, seed: int, *, scenarios: bool = False
) -> Results[landcal.Validation]:
    with folder.new_results() as stage:
        model = add_calibrated(folder, stage, start, seed, "calibration")
        try:
            result = landcal.validate(folder.project, model, seed=seed)
            pages = [add_report(landcal.validation_report(result), stage)]
            if scenarios:
                latest = up_to_date(folder, stage, model, seed)
                futures = landcal.simulate_scenarios(folder.project, latest, seed=seed)
                pages.append(add_report(futures, stage))
        except CancelledError:
            raise
        except Exception:
            kept = save_alone(folder, model)
            note(
                f"The calibration finished and its model is kept in {kept.written[0]}, but later work failed."
            )
            if kept.earlier:
                note(f"Earlier results moved to: {kept.earlier}")
            raise
    folder.journal.clear()
    return results_in(folder, stage, model, result, *pages)


def add_calibrated(
    folder: ResultsFolder, stage: Stage, start: Place | None, seed: int, period: Literal["calibration", "all"]
) -> landcal.Model:
    from landcal.io.results import checksum, marked, origin

    saved = folder.saved_model(start) if start else None
    model = landcal.calibrate(folder.project, seed=seed, start=saved, journal=folder.journal, period=period)
    if saved and checksum(folder.project, model) == checksum(folder.project, saved):
        note("Calibration kept the model as it was. For a new fit, leave out --model.")
    if not saved or saved.fitted_until is None or origin(folder.project, saved):  # else it may hold edits
        model = marked(folder.project, model, went_on=bool(saved))
    folder.add_model(stage, model)
    return model


def up_to_date(
    folder: ResultsFolder,
    stage: Stage,
    model: landcal.Model,
    seed: int,
    *,
    named: bool = False,
    insist: bool = False,
) -> landcal.Model:
    """The model to forecast with: a refit on all years, unless that would lose what the modeller chose."""
    from landcal.io.results import REFITTED, origin
    from landcal.study.compatibility import last_year_seen

    project, until, last = folder.project, last_year_seen(model, folder.project), folder.project.last_observed
    if until is None or until >= last:
        return model
    began = origin(project, model)
    if not insist and (named or not began):
        why = "you named it" if named else "it may hold edits or vetoes that a new fit would lose"
        log.warning(
            f"The model has seen nothing after {until}, and the data go to {last}. It is used as it is, "
            f"since {why}. --refit fits on all years, keeping what [calibration] freeze and ignore name."
        )
        return model
    note(f"Refitting on all years, to {last}. That model gives the scenarios, and is saved in {REFITTED}/.")
    refitted = landcal.calibrate(
        project, seed=seed, start=None if began == "project" else model, journal=None, period="all"
    )
    folder.add_refit(stage, refitted)
    return refitted


def add_report(report: landcal.Report, stage: Stage) -> str:
    """Add a report to the new results, and give the name of its page."""
    with task("Writing the report"):
        report.write(stage.path)
    return report.layout.page


def save_alone(folder: ResultsFolder, model: landcal.Model) -> Results[None]:
    """Make a model the only result."""
    with folder.new_results() as stage:
        folder.add_model(stage, model)
    return results_in(folder, stage, model, None)


def results_in(
    folder: ResultsFolder, stage: Stage, model: landcal.Model, result: Result, *pages: str
) -> Results[Result]:
    from landcal.io.atomic import MODEL

    written = tuple(stage.destination / name for name in pages or [MODEL])
    return Results(folder.project, model, result, stage.destination, written, stage.earlier)
