"""What-if runs: their maps and tables as files, and a page that sets them side by side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from landcal.io.geopackage import write_zones
from landcal.io.netcdf import write_netcdf
from landcal.io.rasters import write_landuse, write_raster
from landcal.io.sheets import write_table
from landcal.io.spelling import file_names
from landcal.report.blocks import Block, Chart, Prose, Section, table
from landcal.report.charts import courses
from landcal.report.impact import (
    comparisons,
    impact_blocks,
    overview,
    regional_comparisons,
    warnings_of,
    whole_map,
)
from landcal.report.methods import methods
from landcal.report.model_sections import reproduction
from landcal.report.page import PageLayout, Report, Writer
from landcal.report.scenario_maps import ScenarioMaps, write_animation, write_difference
from landcal.report.wording import facts, fitted
from landcal.simulation.ensemble import Ensemble
from landcal.simulation.impact import Impact, observed_impact
from landcal.simulation.scenarios import run_scenarios, with_baseline
from landcal.simulation.scrutiny import scrutinise
from landcal.study.model import Model
from landcal.study.occurrence import absent_classes
from landcal.study.project import Project
from landcal.validation.evaluation import MOST_ABSENT

_LAYOUT = PageLayout(
    "scenarios.html",
    "scenarios/scenarios.xlsx",
    "scenarios/figures",
    ("report.html", "The validation report: how well the model forecasts"),
)
_MOST_PANELS = 16
# What a decision needs, after the opening section. The others are the appendix.
_DECISIVE = ("Maps", "Differences")


def scenario_report(
    project: Project, outcomes: Mapping[str, Ensemble | pd.DataFrame], model: Model | None = None
) -> Report:
    """`scenarios.html`, and a folder of maps and tables under `scenarios/` for each future.

    Args:
        project: The project that the scenarios belong to.
        outcomes: By name, what `ensemble` gave, or for a project without maps `simulate_regions`.
        model: For a project without maps, the model that was run, if it is not the project's own.
    """
    stems = file_names(outcomes, "{}")
    ensembles = {name: future for name, future in outcomes.items() if isinstance(future, Ensemble)}
    tables = {name: f.activities if isinstance(f, Ensemble) else f for name, f in outcomes.items()}
    activities = {name: frame for name, frame in tables.items() if frame is not None}
    impacts = {name: ensemble.impact for name, ensemble in ensembles.items()}
    paired, past, absent = _paired(ensembles), _past(project, impacts), _absent(project, ensembles)
    files: dict[str, Writer] = _tables(project, past, "scenarios/observed_") if past else {}
    for name, lead in paired.items():
        home, reference = f"scenarios/{stems[name]}", next(iter(ensembles.values()))
        files[f"{home}/differences.csv"] = partial(write_table, table=lead)
        files[f"{home}/difference_{impacts[name].end}.tif"] = partial(
            write_difference, ensembles[name], reference
        )
    for name, ensemble in ensembles.items():
        files |= {
            f"scenarios/{stems[name]}/{file}": write for file, write in _files(name, ensemble, absent).items()
        }
    for name, frame in activities.items():
        files[f"scenarios/{stems[name]}/activities.csv"] = partial(write_table, table=frame)
    # The CSV files have every class; the page and the workbook go without the absent ones.
    areas = {name: own.areas[~own.areas["class"].isin(absent)] for name, own in ensembles.items()}
    paired = {name: lead[~lead["subject"].isin(absent)] for name, lead in paired.items()}
    impacts = {name: _without(absent, own) for name, own in impacts.items()}
    seed = next((ensemble.seed for ensemble in ensembles.values()), 0)
    sections = [
        *(_map_sections(ensembles, stems, paired, _stacked(areas)) if ensembles else ()),
        Section(
            "Impact", impact_blocks(project, past and _without(absent, past), impacts) if impacts else []
        ),
        Section("Activities", _activities(_stacked(activities)) if activities else []),
        Section("To reproduce this", reproduction(project, seed)),
    ]
    decisive = _DECISIVE if ensembles else ("Activities",)
    sections = [replace(section, appendix=section.title not in decisive) for section in sections]
    sections.sort(key=lambda section: section.appendix)
    sections.insert(0, _opening(project, model or project.model, outcomes, paired))
    # The zones' rows are left to the CSV files: a workbook of them would take longer than the runs.
    whole = {
        "Transitions": {name: _unzoned(own.transitions) for name, own in impacts.items()},
        "Indicators": {name: _unzoned(own.indicators) for name, own in impacts.items()},
        "Differences": {name: _unzoned(lead) for name, lead in paired.items()},
    }
    parts = {"Areas": areas, **whole, "Activities": activities}
    sheets = {name: _stacked(own) for name, own in parts.items() if own}
    inputs = list(project.sources)
    return Report(
        "Scenario report",
        project.name,
        facts(project),
        sections,
        _LAYOUT,
        sheets,
        files,
        inputs,
        project.synthetic,
    )


def _opening(
    project: Project,
    model: Model,
    outcomes: Mapping[str, Ensemble | pd.DataFrame],
    paired: Mapping[str, pd.DataFrame],
) -> Section:
    """How the scenarios differ, what each assumes, and what the checks found."""
    ensembles = {name: future for name, future in outcomes.items() if isinstance(future, Ensemble)}
    found = comparisons(ensembles, paired) if ensembles else regional_comparisons(project, model, outcomes)
    caution = "A scenario shows what the model does under stated assumptions. It is not a prediction."
    blocks: list[Block] = [Prose([*found, caution])]
    blocks += overview(project, {name: own.impact for name, own in ensembles.items()}) if ensembles else []
    about = {name: project.scenarios[name].description for name in outcomes if name in project.scenarios}
    checked = (
        warnings_of(name, scrutinise(project, name, own), project.grid) for name, own in ensembles.items()
    )
    lists = {
        "What each assumes": [f"{name}: {text.rstrip('.')}." for name, text in about.items() if text],
        "To check": list(chain(*checked)),
    }
    blocks += [Prose(said, heading) for heading, said in lists.items() if said]
    return Section("How the scenarios differ" if len(outcomes) > 1 else "What the scenario does", blocks)


def _paired(ensembles: Mapping[str, Ensemble]) -> dict[str, pd.DataFrame]:
    """Each scenario's indicators less those of the first, if they cover the same years and runs."""
    futures = list(ensembles.items())
    return {
        name: own.impact.minus(futures[0][1].impact)
        for name, own in futures[1:]
        if own.impact.pairs_with(futures[0][1].impact)
    }


def _past(project: Project, impacts: Mapping[str, Impact]) -> Impact | None:
    """From the first map to the year in which the scenarios start."""
    start = min((own.start for own in impacts.values()), default=None)
    return None if start is None or start == min(project.landuse) else observed_impact(project, end=start)


def _absent(project: Project, ensembles: Mapping[str, Ensemble]) -> set[str]:
    """The classes that no map and no run has, if they are too many to keep their empty rows."""
    legend = project.legend
    absent = set(legend.named(absent_classes(project)))
    for own in ensembles.values():
        absent -= set(own.areas["class"][own.areas["cells"] > 0])
    return absent if len(absent) > MOST_ABSENT else set()


def _without(classes: Collection[str], impact: Impact) -> Impact:
    return replace(impact, indicators=impact.indicators[~impact.indicators["subject"].isin(classes)])


def _unzoned(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["layer"] == ""].drop(columns=["layer", "zone"])


def _stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["scenario"]).reset_index(level=0).reset_index(drop=True)


def _map_sections(
    ensembles: Mapping[str, Ensemble],
    stems: Mapping[str, str],
    paired: Mapping[str, pd.DataFrame],
    areas: pd.DataFrame,
) -> list[Section]:
    first_name, first = next(iter(ensembles.items()))
    maps = ScenarioMaps(ensembles, stems)
    note = "Runs are paired by their random numbers. Below each mean is the 95% interval of a pair."
    numbers = whole_map(f"Each scenario minus “{first_name}”", note, paired, first.project, "+")
    return [
        Section("Maps", maps.years()),
        Section("Maps by zone", maps.zones()),
        Section("Differences", maps.differences()),
        Section("Differences in numbers", numbers),
        Section("Probabilities", maps.probabilities()),
        Section("Areas", _areas(areas, first.project)),
    ]


def _areas(areas: pd.DataFrame, project: Project) -> list[Block]:
    unit, label = ("km2", "km²") if areas["km2"].notna().all() else ("cells", "cells")
    whole = areas[areas["region"] == ""]
    swing = whole.groupby("class", sort=False)[unit].agg(np.ptp)
    moving = whole[whole["class"].isin(swing[swing > 0].nlargest(_MOST_PANELS).index)]
    blocks: list[Block] = []
    if not moving.empty:
        drawing = courses(moving, "class", unit, label)
        blocks.append(Chart("areas", "Area by class", "The classes whose area changes most.", drawing))
    regional = areas[
        (areas["region"] != "") & areas["class"].isin(project.legend.named(project.legend.dynamic))
    ]
    note = f"In {label}, as the mean of the runs."
    return [
        *blocks,
        *_ends("First and last year", note, whole, ["class"], unit),
        *_ends("By region", note, regional, ["region", "class"], unit),
    ]


def _activities(activities: pd.DataFrame) -> list[Block]:
    totals = activities.groupby(["scenario", "sector", "year"], sort=False, as_index=False)["value"].sum()
    return [
        Chart("activities", "National totals", "", courses(totals, "sector", "value", "people or jobs")),
        *_ends("By region", "In people or jobs.", activities, ["region", "sector"], "value"),
    ]


def _ends(title: str, note: str, rows: pd.DataFrame, keys: list[str], value: str) -> list[Block]:
    """A column for the first year, which the scenarios share, and one for the last year of each."""
    columns = {}
    for name, own in rows.groupby("scenario", sort=False):
        for label, year in (("In", own["year"].min()), (name, own["year"].max())):
            columns[f"{label} {year}"] = own[own["year"] == year].set_index(keys)[value]
    return table(title, note, pd.DataFrame(columns).reset_index(), folded="region" in keys, named=columns)


def _files(name: str, ensemble: Ensemble, absent: Collection[str]) -> dict[str, Writer]:
    project, end = ensemble.project, max(ensemble.maps)
    grid, legend = project.grid, project.legend

    def probability(name: str, path: Path) -> None:
        write_raster(path, ensemble.probability(name), grid)

    classes = file_names(legend.named(legend.dynamic), f"probability_{end}_{{}}.tif")
    return {
        **{
            f"landuse_{year}.tif": partial(write_landuse, landuse=landuse, grid=grid, legend=legend)
            for year, landuse in ensemble.maps.items()
        },
        **{file: partial(probability, own) for own, file in classes.items() if own not in absent},
        f"change_probability_{end}.tif": lambda path: write_raster(path, ensemble.change_probability, grid),
        f"most_likely_{end}.tif": lambda path: write_landuse(path, ensemble.most_likely, grid, legend),
        **_tables(project, ensemble.impact),
        "landuse.nc": lambda path: write_netcdf(path, ensemble.maps, grid, legend, f"{project.name}: {name}"),
        "areas.csv": partial(write_table, table=ensemble.areas),
        "animation.gif": partial(write_animation, ensemble),
    }


def _tables(project: Project, impact: Impact, prefix: str = "") -> dict[str, Writer]:
    def zones(path: Path) -> None:
        write_zones(path, project, impact.indicators[impact.indicators["year"] == impact.end])

    return {
        f"{prefix}transitions.csv": lambda path: write_table(path, impact.transitions),
        f"{prefix}indicators.csv": lambda path: write_table(path, impact.indicators),
        **({f"{prefix}zones.gpkg": zones} if project.reporting else {}),
    }


def simulate_scenarios(
    project: Project,
    model: Model | None = None,
    *,
    names: Sequence[str] | None = None,
    start: int | None = None,
    end: int | None = None,
    runs: int | None = None,
    seed: int = 0,
) -> Report:
    """Run scenarios as ensembles, and compare them. A project with none is run as it stands, as "baseline".

    Args:
        names: By default, all of the project's.
        start: By default, the last observed year.
        end: By default, each scenario's own last year, or else that of its demand or totals, or else 20
            years on.
        runs: By default, `[validation] runs`.
    """
    project = project if names else with_baseline(project)
    outcomes = run_scenarios(project, model, names, start, end, runs, seed)
    report = scenario_report(project, outcomes, model)
    model = model or project.model
    made = next((own.runs for own in outcomes.values() if isinstance(own, Ensemble)), None)
    options = {"scenarios": list(outcomes), "start": start, "end": end, "runs": made}
    drawn = f"Each scenario was run {made} time{'s' * (made > 1)}, from seed {seed}." if made else ""
    sections = [
        *(section for section in report.sections if section.title != "To reproduce this"),
        Section("Methods", methods(project, model, drawn), appendix=True),
        Section("To reproduce this", reproduction(project, seed, model, options), appendix=True),
    ]
    return replace(
        report, facts=[*report.facts, fitted(model, project)], sections=sections, origin=(project, model)
    )
