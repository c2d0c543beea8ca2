"""The validation report, and its map parts alone for maps from any other model."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from landcal.io.rasters import write_landuse, write_raster
from landcal.io.results import write_scores
from landcal.io.sheets import write_table
from landcal.report import charts, map_sections, model_sections
from landcal.report import regional as regional_sections
from landcal.report.blocks import Block, Chart, Prose, Section, glossary, tabbed, table
from landcal.report.drawing import PALE
from landcal.report.map_sections import Compared
from landcal.report.maps import ANIMATION_SIDE, MapRenderer
from landcal.report.methods import methods, of_validation
from landcal.report.page import PageLayout, Report, Writer
from landcal.report.scoreboards import map_scoreboard
from landcal.report.wording import facts, fitted, period_label, terms_with
from landcal.study.arrays import NODATA
from landcal.study.compatibility import only_regions_fitted
from landcal.study.project import Period, Project
from landcal.validation.result import Comparison, DataQuality, LongRun, Validation
from landcal.validation.validate import was_fitted_on

_LAYOUT = PageLayout(
    "report.html", "scores.xlsx", "figures", ("scenarios.html", "The scenario report: what may come")
)


def validation_report(result: Validation) -> Report:
    """`report.html`, with `scores.csv`, `scores.xlsx`, `maps/`, `figures/` and `activities.csv`."""
    project, model, regional = result.project, result.model, result.regional
    # The years that the model has not seen are the test, so they come first.
    periods = {p: period_label(project, p) for p in sorted(project.periods, reverse=True)}
    compared = {label: _compared(result, p) for p, label in periods.items() if p in result.periods}
    regions = {
        label: regional_sections.accuracy(project, model, regional, p)
        for p, label in periods.items()
        if regional
    }
    # The workbook has these for the other period, where they would only repeat the fit.
    tested = dict(list(compared.items())[:1])
    plain, details = _findings(result)
    options = {"runs": next((found.runs for found in result.periods.values()), None)}
    settings = model_sections.settings(project, result.seed, model, options)
    sections = [
        Section("Verdict", plain),
        Section("Maps", _by_period({label: map_sections.maps(c) for label, c in compared.items()})),
        # The first block has the errors by sector, and the others are statistics.
        Section("Regions", _by_period({label: own[:1] for label, own in regions.items()})),
    ]
    appendix = {
        "Scores": [*_by_period({label: _scoreboards(result, p) for p, label in periods.items()}), *details],
        "Local accuracy": _by_period({label: map_sections.accuracy(c) for label, c in tested.items()}),
        "Pattern": _by_period({label: map_sections.pattern(c) for label, c in tested.items()}),
        "Regional statistics": [
            *_by_period({label: own[1:] for label, own in regions.items()}),
            *(regional_sections.tests(regional) if regional else ()),
        ],
        "Rules": model_sections.rules(model, project),
        "Calibration": [*model_sections.search(model), *regional_sections.fit(model)],
        "The long term": _long_run(project, result.long_run) if result.long_run else [],
        "Data quality": _quality(project, result.quality),
        "Methods": methods(project, model, of_validation(result)),
        "To reproduce this": model_sections.reproduction(project, result.seed, model, options),
        "Glossary": [glossary(result.scores, terms_with(result.measures))],
    }
    sections += [Section(name, blocks, appendix=True) for name, blocks in appendix.items()]
    return Report(
        "Validation report",
        project.name,
        [*facts(project), fitted(model, project)],
        sections,
        _LAYOUT,
        _sheets(result, settings),
        _files(result),
        list(project.sources),
        project.synthetic,
        (project, model),
    )


def comparison_report(result: Comparison, title: str = "Two maps compared") -> Report:
    """The map parts alone, for maps from any model: `report.html`, `scores.xlsx` and `figures/`."""
    compared = Compared(result, "map", "Original", "Observed", "Simulated")
    verdict = result.change.verdict if result.change else None
    sections = [
        Section(
            "Verdict",
            [Prose(result.summary), map_scoreboard(result.scores, verdict, result.runs, result.measures)],
        ),
        Section("Maps", map_sections.maps(compared)),
        Section("Local accuracy", map_sections.accuracy(compared), appendix=True),
        Section("Pattern", map_sections.pattern(compared), appendix=True),
        Section("Glossary", [glossary(result.scores, terms_with(result.measures))], appendix=True),
    ]
    sheets = {"Scores": result.scores, **({} if verdict is None else {"Local evaluation": verdict})}
    return Report(
        "Map comparison",
        title,
        [f"{result.valid.sum():,} cells compared"],
        sections,
        _LAYOUT,
        sheets | map_sections.sheets({"": result}),
    )


def _compared(result: Validation, period: Period) -> Compared:
    start, *_, end = result.project.years(period)
    return Compared(
        result.periods[period],
        period,
        f"Observed {start}",
        f"Observed {end}",
        f"Simulated {end}",
        result.project,
        start,
    )


def _by_period(panes: Mapping[str, Sequence[Block]]) -> list[Block]:
    """Paper gets the period that is chosen: both would double the report."""
    return tabbed(panes, print_all=False)


def _findings(result: Validation) -> tuple[list[Block], list[Block]]:
    """What the page opens with, and the lesser findings."""
    found = result.findings
    plain: list[Block] = [Prose([*found.caveats, " ".join(found.test)])]
    details: list[Block] = []
    for part, said in (("the land-use maps", found.maps), ("the regions", found.regions)):
        if main := [sentence for sentence in said if sentence in found.main]:
            plain.append(Prose(main, f"What came out for {part}"))
        if others := [sentence for sentence in said if sentence not in found.main]:
            details.append(Prose(others, f"More on {part}"))
    return plain, details


def _scoreboards(result: Validation, period: Period) -> list[Block]:
    blocks: list[Block] = []
    if was_fitted_on(result.project, result.model, period):
        fitted_too = ", and so was the damped trend" if result.regional and period == "calibration" else ""
        subject = "The regional model" if only_regions_fitted(result.model, result.project) else "The model"
        blocks.append(Prose([f"{subject} was fitted to these years{fitted_too}. Their scores are no test."]))
    if comparison := result.periods.get(period):
        verdict = comparison.change.verdict if comparison.change else None
        blocks.append(
            map_scoreboard(comparison.scores, verdict, comparison.runs, comparison.measures, most_likely=True)
        )
    return blocks + (regional_sections.scoreboards(result.regional, period) if result.regional else [])


def _renderer(project: Project, run: LongRun) -> MapRenderer:
    valid = run.frames[min(run.frames)] != NODATA
    return MapRenderer(
        project.legend, project.grid, valid, project, stride=run.stride, longest=ANIMATION_SIDE
    )


def _long_run(project: Project, run: LongRun) -> list[Block]:
    note = (
        f"One realisation, with demand on its trend after {run.last_observed}. It is a test, not a forecast."
    )
    span = f"{min(run.frames)} to {max(run.frames)}"
    blocks: list[Block] = [Prose(run.summary), _renderer(project, run).player(span, note, {"": run.frames})]
    if (run.drift["measure"] == "clumpiness").any():
        note = "A model whose pattern leaves the band makes a landscape unlike the observed one."
        blocks.append(Chart("long_run_drift", "Does the pattern hold?", note, charts.drift(run)))
    skill = run.lead_time[run.lead_time["measure"] == "kappa_simulation"]
    skill = skill.pivot_table("value", ["year", "lead"], "predictor", sort=False).round(3).reset_index()
    note = f"Kappa Simulation of this one run from {min(run.frames)}, in each later year that has a map."
    blocks += table("Skill against lead time", note, skill)
    astray = run.drift[run.drift["drifts"] & (run.drift["predictor"] == "model")]
    years = {"observed": f"Observed in {run.last_observed}", "value": f"Simulated in {max(run.frames)}"}
    astray = astray.drop(columns=["predictor", "drifts"]).rename(columns=years)
    note = "The bounds are those of the band. The workbook has every check, of the naive predictors too."
    return blocks + table("Where the pattern leaves the band", note, astray, folded=True)


def _quality(project: Project, quality: DataQuality | None) -> list[Block]:
    blocks: list[Block] = [Prose(project.notes)] if project.notes else []
    if quality is None:
        return blocks
    blocks.append(Prose(quality.summary))
    if not (quality.flips | quality.implausible).any():
        return blocks
    dubious = MapRenderer(
        project.legend, project.grid, project.valid(min(project.landuse)), project
    ).categories(
        "dubious_changes",
        "Dubious changes",
        "Changes that are more likely errors in the maps than events on the ground.",
        np.where(quality.flips, np.uint8(1), quality.implausible * np.uint8(2)),
        [("Not dubious", PALE), ("Flips back", "#7a1b2b"), ("Implausible", "#1f5f8b")],
    )
    own = quality.scores[quality.scores["predictor"] == "model"].drop(columns="predictor")
    return [
        *blocks,
        *table("Dubious changes by kind", "", _in_percent(quality.findings)),
        dubious,
        *table("The model's scores with and without the dubious cells", "", own, folded=True),
    ]


def _in_percent(findings: pd.DataFrame) -> pd.DataFrame:
    names = {"share_of_map": "percent_of_the_map", "share_of_change": "percent_of_the_change"}
    return findings.assign(**{key: 100 * findings[key] for key in names}).rename(columns=names)


def _measured(drift: pd.DataFrame) -> pd.DataFrame:
    """Without the classes whose rows are all empty, as they are for one that no map has."""
    measured = drift[["observed", "value", "low"]].notna().any(axis=1)
    return drift[drift["class"].isin(drift["class"][measured])]


def _sheets(result: Validation, settings: pd.DataFrame) -> dict[str, pd.DataFrame]:
    sheets = {
        "Verdict": pd.DataFrame({"verdict": result.summary}),
        "Scores": result.scores,
        "Local evaluation": result.verdict,
        **(regional_sections.sheets(result.regional) if result.regional else {}),
        **map_sections.sheets(dict(result.periods.items())),
    }
    if result.long_run:
        sheets |= {"Drift": _measured(result.long_run.drift), "Map lead time": result.long_run.lead_time}
    if result.quality:
        sheets |= {"Dubious changes": result.quality.findings, "Without dubious": result.quality.scores}
    return sheets | {
        **model_sections.sheets(result.model, result.project.legend),
        "Settings": settings,
        "Inputs": model_sections.checksums(result.project.sources),
    }


def _files(result: Validation) -> dict[str, Writer]:
    project = result.project
    files: dict[str, Writer] = {"scores.csv": partial(write_scores, scores=result.scores)}
    for period, comparison in result.periods.items():
        stem = f"{period}_{project.years(period)[-1]}"
        for name, landuse in ((stem, comparison.simulated), (f"realisation_{stem}", comparison.realisation)):
            files[f"maps/{name}.tif"] = partial(
                write_landuse, landuse=landuse, grid=project.grid, legend=project.legend
            )
        if comparison.change:
            files[f"maps/change_probability_{period}.tif"] = partial(
                write_raster, values=comparison.change.probability, grid=project.grid
            )
    if result.regional:
        files["activities.csv"] = partial(write_table, table=result.regional.activities)
    if run := result.long_run:
        label = "synthetic" if project.synthetic else ""
        files["figures/long_run.gif"] = lambda path: path.write_bytes(
            _renderer(project, run).animation(run.frames, label)
        )
    return files
