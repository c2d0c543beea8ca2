"""Each command's arguments, its call to `landcal.workflow`, and what it shows.

Commands import what they need when they run, so that `--help` and `compare` start at once.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import landcal

INTERRUPTED = 130  # as shells report Ctrl-C

ProjectFile = Annotated[Path, Argument(metavar="PROJECT", help="The project file.", show_default=False)]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The folder for the results. [default: landcal-<project name>]")
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same results.")]
Threads = Annotated[int | None, Option(metavar="N", min=1, help="Threads to use. [default: every core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Start = Annotated[Path | None, Option("--model", metavar="DIR", help="Go on from this saved model.")]
Saved = Annotated[
    Path | None,
    Option(
        "--model",
        metavar="DIR",
        help="A saved model. [default: the one in the results folder, or else the project's own]",
    ),
]
Calibrated = Annotated[
    Path | None,
    Option("--model", metavar="DIR", help="A saved model. [default: the one in the results folder]"),
]


def demo(out: Out = None, seed: Seed = 0, threads: Threads = None, scheduler: Scheduler = None) -> None:
    """Run the built-in, synthetic example.

    Does what `run` does, and simulates the example's two scenarios.
    """
    from landcal.cli import findings

    with _working(threads, scheduler, resumes=True):
        results = landcal.workflow.demo(out, seed=seed)
    findings.run(results)


def run(
    project: ProjectFile,
    out: Out = None,
    model: Start = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Check, calibrate, validate and report.

    After an interruption, the same command resumes the calibration.
    """
    from landcal.cli import findings

    with _working(threads, scheduler, resumes=True):
        results = landcal.workflow.run(project, out, model=model, seed=seed)
    findings.run(results)


def check(project: ProjectFile) -> None:
    """List every problem in a project, or summarise its data."""
    from landcal.cli import findings, terminal

    with terminal.watching():
        checked = landcal.workflow.check(project)
    for title, frame in checked.tables.items():
        findings.show_frame(title, frame)
    terminal.say("\nNo problems found.")
    terminal.go_on("Next", "run" if "calibration" in checked.project.periods else "simulate", project)


def calibrate(
    project: ProjectFile,
    out: Out = None,
    model: Start = None,
    all_years: Annotated[
        bool, Option("--all-years", help="Fit on the validation years too, for use in scenarios.")
    ] = False,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model and save it.

    After an interruption, the same command resumes.
    """
    from landcal.cli import findings, terminal

    with _working(threads, scheduler, resumes=True):
        results = landcal.workflow.calibrate(project, out, model=model, all_years=all_years, seed=seed)
    findings.stages(results.model)
    terminal.saved(results)


def validate(
    project: ProjectFile,
    out: Out = None,
    model: Saved = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Judge a model against the naive predictors, and report."""
    from landcal.cli import findings, terminal

    with _working(threads, scheduler):
        results = landcal.workflow.validate(project, out, model=model, seed=seed)
    findings.verdict(results.result)
    terminal.saved(results)


def simulate(
    project: ProjectFile,
    out: Out = None,
    model: Saved = None,
    scenario: Annotated[
        list[str] | None, Option(metavar="NAME", help="A scenario to run; may be repeated. [default: all]")
    ] = None,
    start: Annotated[
        int | None, Option("--from", metavar="YEAR", help="The first year. [default: the last observed]")
    ] = None,
    end: Annotated[
        int | None,
        Option(
            "--to",
            metavar="YEAR",
            help="The last year. [default: as far as each scenario or its demand goes]",
        ),
    ] = None,
    runs: Annotated[
        int | None, Option(metavar="N", min=1, help="Runs of each scenario. [default: as in validation]")
    ] = None,
    refit: Annotated[
        bool | None,
        Option(
            "--refit/--no-refit",
            help="Fit on all years first. [default: if the folder's model is unedited and out of date]",
            show_default=False,
        ),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Run the scenarios, and compare them.

    A project without scenarios is run on its own demand, and then on the observed trend.
    """
    from landcal.cli import terminal

    with _working(threads, scheduler):
        results = landcal.workflow.simulate(
            project,
            out,
            model=model,
            scenarios=scenario,
            start=start,
            end=end,
            runs=runs,
            refit=refit,
            seed=seed,
        )
    terminal.tell("Scenarios", results.result.summary)
    terminal.saved(results)


def sensitivity(
    project: ProjectFile,
    out: Out = None,
    model: Saved = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Find which parameters matter, and how firmly."""
    from landcal.cli import findings, terminal

    with _working(threads, scheduler):
        results = landcal.workflow.sensitivity(project, out, model=model, seed=seed)
    findings.show_frame(
        "The most influential", results.result.morris[["parameter", "mu_star", "sigma"]].head(10)
    )
    terminal.tell("Findings", results.result.summary)
    terminal.saved(results)


def compare(
    a: Annotated[Path, Argument(metavar="A", help="The observed map.")],
    b: Annotated[Path, Argument(metavar="B", help="The simulated map.")],
    original: Annotated[
        Path | None, Option(metavar="MAP", help="The map that both began as; adds the measures of change.")
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="MAP", help="The area to compare, as polygons or a raster.")
    ] = None,
    halving: Annotated[float, Option(metavar="CELLS", help="The distance that halves fuzzy similarity.")] = 2,
    radius: Annotated[float, Option(metavar="CELLS", help="How far similarity reaches, or inf.")] = 4,
    align: Annotated[bool, Option("--align", help="Resample maps on another grid to that of A.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print only JSON; an undefined value is null.")] = False,
    report: Annotated[bool, Option("--report", help="Write a report as well.")] = False,
    legend: Annotated[
        Path | None, Option(metavar="TABLE", help="Names, roles and colours for the report.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the report here. [default: landcal-comparison]")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Compare two maps, from landcal or any other model."""
    out = out or (Path("landcal-comparison") if report else None)
    options: dict[str, Any] = {"halving": halving, "radius": radius, "align": align, "seed": seed}
    compared = landcal.workflow.compare(
        a, b, out, original=original, mask=mask, legend=legend, progress=_warn, **options
    )
    for note in compared.notes:
        print(note, file=sys.stderr)
    if as_json:
        values = {name: None if score.reason else score.value for name, score in compared.scores.items()}
        print(json.dumps(values, allow_nan=False))
    else:
        from landcal.cli import terminal

        terminal.show_scores(f"{b.name} against {a.name}", compared.scores)
    if compared.page:
        print(f"Written: {compared.page}", file=sys.stderr if as_json else sys.stdout)


def runs(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="Results folders of `run` or `validate`.")
    ],
    subjects: Annotated[bool, Option("--subjects", help="Add the scores of each class and sector.")] = False,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write every predictor and measure to a new file.")
    ] = None,
) -> None:
    """Compare several saved runs in one table."""
    from landcal.cli import findings

    findings.runs(landcal.workflow.runs(folders, subjects=subjects, csv=csv))


def rules(
    project: ProjectFile,
    out: Out = None,
    model: Calibrated = None,
    changed: Annotated[
        bool, Option("--changed", help="List the rules that calibration changed, before and after.")
    ] = False,
    every: Annotated[bool, Option("--all", help="List every term, and not only the strongest.")] = False,
) -> None:
    """List a model's strongest terms."""
    from landcal.cli import explanation, findings, terminal

    with terminal.watching():
        table = landcal.workflow.rules(project, out, model=model, changed=changed)
    if table.empty:
        terminal.say("Calibration changed no rule." if changed else "No term acts on land use.")
    elif changed:
        findings.show_frame("Changed rules", table)
    else:
        explanation.of_terms(table, every)


def explain(
    project: ProjectFile,
    out: Out = None,
    model: Saved = None,
    at: Annotated[
        tuple[float, float] | None,
        Option(metavar="X Y", help="Only print the reasons of the cell at these map coordinates."),
    ] = None,
    scenario: Annotated[
        str | None, Option(metavar="NAME", help="The scenario to explain. [default: the trend]")
    ] = None,
    end: Annotated[
        int | None, Option("--to", metavar="YEAR", help="The last year. [default: the scenario's, or ten on]")
    ] = None,
) -> None:
    """Show which terms decide the forecast, and where."""
    from landcal.cli import explanation, terminal

    options: dict[str, Any] = {"model": model, "scenario": scenario, "end": end}
    if at:
        with terminal.watching():
            cell = landcal.workflow.explain_cell(project, *at, out, **options)
        explanation.of_cell(cell)
    else:
        with terminal.watching():
            results = landcal.workflow.explain(project, out, **options)
        explanation.of_forecast(results.result)
        terminal.saved(results)


def prior(
    cases: Annotated[Path, Argument(metavar="CASES", help="A folder with a project in each subfolder.")],
    out: Annotated[Path, Option(metavar="FILE", help="The new file.")] = Path("prior.toml"),
    without: Annotated[
        list[str] | None, Option(metavar="CASE", help="A subfolder to leave out; may be repeated.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Learn a prior from regions with three or more maps."""
    from landcal.cli import terminal

    with _working(threads, None):
        found = landcal.workflow.prior(cases, out, without=without or (), seed=seed)
    terminal.say(f"Learnt from: {', '.join(found.cases)}. Name the file as `prior` in a project file.")
    terminal.point_to("Written", out)


def veto(
    project: ProjectFile,
    on: Annotated[str, Argument(metavar="ON", help="The class that the rule acts on.")],
    of: Annotated[str, Argument(metavar="OF", help="The neighbouring class, or a driver.")],
    out: Out = None,
    model: Calibrated = None,
) -> None:
    """Undo the calibrated effect of one class or driver."""
    from landcal.cli import terminal
    from landcal.study.model import CalibrationLog

    with terminal.watching():
        results = landcal.workflow.veto(project, on, of, out, model=model)
    terminal.say(f"What calibration found for the effect of {of} on {on} is undone.")
    if (on, of) in (CalibrationLog.of(results.model.log).start_rules or ()):
        terminal.say("The rule that it started from acts again, and may be the stronger of the two.")
    elif (on, of) in results.model.rules:
        terminal.say(f"{'Inertia' if on == of else 'The constant of the transition'} stays as it was fitted.")
    terminal.say("To keep it so, add it to `freeze` in [calibration], and give this model as --model.")
    terminal.saved(results)


def init(
    maps: Annotated[
        list[str], Argument(metavar="MAP...", help="Land-use maps with a year in their names, or YEAR=MAP.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the project.")] = Path(),
    reclass: Annotated[
        Path | None, Option(metavar="TABLE", help="A table that maps the source codes to a legend.")
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="MAP", help="The study area, as polygons or a raster.")
    ] = None,
    cell_size: Annotated[float | None, Option(metavar="METRES", help="The side of a cell.")] = None,
    layer: Annotated[
        str | None, Option(metavar="NAME", help="The layer of land use, in files with several.")
    ] = None,
    attribute: Annotated[
        str | None, Option(metavar="NAME", help="The attribute with each polygon's class.")
    ] = None,
) -> None:
    """Start a project from your own maps."""
    from landcal.cli import terminal

    project = landcal.workflow.init(
        maps, out, reclass=reclass, mask=mask, cell_size=cell_size, layer=layer, attribute=attribute
    )
    terminal.ready(project, "Check the names and roles in its legend, and then", "check")


def example(folder: Annotated[Path, Argument(metavar="DIR", help="The folder for the project.")]) -> None:
    """Write the built-in, synthetic example as files."""
    from landcal.cli import terminal

    with terminal.watching():
        project = landcal.workflow.example(folder)
    terminal.ready(project, "The data are synthetic. To use them")


def fetch(
    case: Annotated[str, Argument(metavar="CASE", help="madrid, berlin or randstad.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for the project. [default: landcal-data/CASE]")
    ] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A server that has the same paths as the public one.")
    ] = None,
) -> None:
    """Download a public case, ready to run."""
    from landcal.cli import terminal

    with terminal.watching():
        fetched = landcal.workflow.fetch(case, out, mirror=mirror)
    terminal.say(fetched.credit)
    terminal.ready(fetched.project, "Next")


def import_(
    geoproj: Annotated[Path, Argument(metavar="GEOPROJ", help="A Metronamica project file.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for the project. [default: the file's name]")
    ] = None,
) -> None:
    """Start a project from a Metronamica .geoproj file."""
    from landcal.cli import terminal

    imported = landcal.workflow.import_(geoproj, out)
    if imported.left_out:
        terminal.tell("Not carried over, or not found", imported.left_out)
        terminal.say()
    terminal.ready(imported.path, "Next", "check")


def export(
    project: ProjectFile,
    geoproj: Annotated[
        Path, Argument(metavar="GEOPROJ", help="The Metronamica project, which is not changed.")
    ],
    copy: Annotated[Path, Argument(metavar="COPY", help="The new .geoproj file.")],
    out: Out = None,
    model: Calibrated = None,
) -> None:
    """Write a classic model into a copy of a .geoproj file."""
    from landcal.cli import terminal

    with terminal.watching():
        exported = landcal.workflow.export(project, geoproj, copy, out, model=model)
    if exported.left_out:
        terminal.tell("Not carried over", exported.left_out)
    terminal.point_to("Written", exported.path)


@contextmanager
def _working(threads: int | None, scheduler: str | None, resumes: bool = False) -> Iterator[None]:
    """Long work: on the chosen workers, with its progress shown, and advice after Ctrl-C."""
    from landcal.cli import terminal

    try:
        with terminal.watching(), landcal.parallel(threads=threads, client=scheduler):
            yield
    except KeyboardInterrupt:
        advice = (
            "Run the same command again to resume." if resumes else "Run the command again to start afresh."
        )
        print(f"Interrupted; earlier results are untouched. {advice}", file=sys.stderr)
        raise Exit(INTERRUPTED) from None


def _warn(event: "landcal.Progress") -> None:
    if event.kind == "warning":
        print(event.text, file=sys.stderr)
