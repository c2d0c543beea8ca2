"""Runs a project's scenarios, whichever levels it has."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from landcal.errors import InputError
from landcal.regional.simulator import simulate_regions
from landcal.simulation.ensemble import Ensemble, ensemble
from landcal.study.model import Model
from landcal.study.project import Project, Scenario, shortfall
from landcal.study.years import check_years

BASELINE = "baseline"
_AS_IT_STANDS = "The project as it stands, with demand on its observed trend past the last known year."


def with_baseline(project: Project) -> Project:
    """A project without scenarios gets one in which nothing differs."""
    return replace(project, scenarios=project.scenarios or {BASELINE: Scenario(description=_AS_IT_STANDS)})


def run_scenarios(
    project: Project,
    model: Model | None,
    names: Sequence[str] | None,
    start: int | None,
    end: int | None,
    runs: int | None,
    seed: int,
) -> dict[str, Ensemble | pd.DataFrame]:
    """Each scenario's ensemble or, without maps, its activities."""
    start = project.last_observed if start is None else start
    # A slip in a name, or missing demand, is refused before any long work.
    ends = {name: _last_year(project, name, start, end) for name in names or project.scenarios}
    return {
        name: (
            ensemble(project, model, scenario=name, start=start, end=last, runs=runs, seed=seed)
            if project.landuse
            else simulate_regions(project.under(name), start, last, model=model)
        )
        for name, last in ends.items()
    }


def _last_year(project: Project, name: str, start: int, end: int | None) -> int:
    last = project.last_year(name, start) if end is None else end
    check_years(start, last)
    if lack := shortfall(project.scenarios[name].demand, last, in_scenario=True):
        raise InputError(f"The scenario {name!r} runs to {last}, but {lack}")
    return last
