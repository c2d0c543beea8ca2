"""Between a project's tables of activities and totals, and the regional model's arrays."""

from math import fsum

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.regional.inputs import RegionalInputs
from landcal.study.arrays import Floats, Integers
from landcal.study.cache import per_project
from landcal.study.layers import Regions
from landcal.study.project import Period, Project
from landcal.study.regional_parameters import RegionalModel
from landcal.study.years import along_trend, check_years


def regions_of(project: Project) -> Regions:
    if project.regions is None or project.regions.activities is None:
        raise InputError(
            "The regional model needs a table of activities. Name one under [regions] activities."
        )
    return project.regions


def counted_span(project: Project, period: Period) -> tuple[int, int]:
    """The regional model's part of a period: from its first count of every sector, if it has one."""
    (first, last), series = project.periods[period], _series(project).values()
    counted = (year for year in range(first, last) if all(year in known for known in series))
    return next(counted, first), last


def later_counts(project: Project, model: RegionalModel, start: int) -> dict[str, int]:
    """The year up to which a coupled run follows each sector's counts. Only one from the last map does."""
    if not model.follows_counts or start < max(project.landuse):
        return {}
    return {sector: max(known) for sector, known in _series(project).items() if max(known) > start}


def regional_inputs(
    project: Project, start: int, end: int, model: RegionalModel | None = None
) -> RegionalInputs:
    """The state in `start` and, of later years, the national totals alone.

    Give the `model` that is to run on them: it may know who the residents are, and else the project must.
    """
    check_years(start, end)
    regions, series, settings = regions_of(project), _series(project), project.calibration.regional
    told = [(model or RegionalModel()).sector(sector).residents for sector in series]
    if model and None in told and (doubts := settings.doubts(series)):
        raise InputError(doubts[0])
    residents = [
        settings.is_population(s) if own is None else own for s, own in zip(series, told, strict=True)
    ]
    if not project.landuse or start < min(project.landuse):
        _require_counts(series, start)
    years = np.arange(start, end + 1)
    totals = np.column_stack([_totals(project, sector, years) for sector in series])
    initial = [
        _state(project, known, start, total) for known, total in zip(series.values(), totals[0], strict=True)
    ]
    return RegionalInputs(
        start,
        regions.ids,
        np.maximum(np.array(regions.area, float), 1e-9),
        np.array(regions.costs, float),
        tuple(series),
        np.array(residents),
        np.array(initial),
        totals,
        site=np.zeros((len(years), len(series), 4, len(regions.ids))),
        crowding=np.zeros((len(years), len(regions.ids))),
    )


def observed_activities(project: Project, inputs: RegionalInputs) -> Floats:
    """(years, sectors, regions) for scoring a run; NaN in the years in which a sector was not counted."""
    unknown = np.full(len(inputs.ids), np.nan)
    years = range(inputs.start, inputs.start + inputs.steps + 1)
    return np.array([[known.get(year, unknown) for known in _series(project).values()] for year in years])


def activity_table(inputs: RegionalInputs, activities: Floats) -> pd.DataFrame:
    """(years, sectors, regions) as rows of region, year, sector and value."""
    years = range(inputs.start, inputs.start + len(activities))
    index = pd.MultiIndex.from_product(
        [inputs.ids, years, inputs.sectors], names=["region", "year", "sector"]
    )
    return pd.DataFrame({"value": activities.transpose(2, 0, 1).ravel()}, index).reset_index()


@per_project
def _series(project: Project) -> dict[str, dict[int, Floats]]:
    """The regions' values by sector and year, in an order that does not depend on the table's."""
    regions = regions_of(project)
    assert regions.activities is not None
    wide = regions.activities.pivot(index=["sector", "year"], columns="region", values="value").sort_index()
    series: dict[str, dict[int, Floats]] = {}
    for (sector, year), values in zip(wide.index, wide[list(regions.ids)].to_numpy(float), strict=True):
        series.setdefault(sector, {})[int(year)] = values
    return series


def _require_counts(series: dict[str, dict[int, Floats]], year: int) -> None:
    for sector, known in series.items():
        if year < min(known):
            raise InputError(
                f"The activities have {sector!r} from {min(known)} on, and a run starts in {year}. "
                "Add that year to the table, or start the period later."
            )


def _backcast(project: Project, known: dict[int, Floats], year: int) -> Floats:
    """Values for a map that is older than the first count: each region grew as in the calibration period."""
    first = min(known)
    until = max(project.periods.get("calibration", (first, first))[1], first)
    last = max(seen for seen in known if seen <= until)
    counted = known[first] * known[last] > 0
    ratio = np.divide(known[first], known[last], np.ones(len(counted)), where=counted)
    # A small sector can double between two counts, which must not be compounded for decades.
    return np.asarray(known[first] * np.clip(ratio ** (1 / max(last - first, 1)), 0.9, 1.1) ** (first - year))


def _state(project: Project, known: dict[int, Floats], year: int, total: float) -> Floats:
    """A year's values or, if it has none, the latest shares before it."""
    if year < min(known):
        return _backcast(project, known, year)
    latest = known[max(seen for seen in known if seen <= year)]
    return latest if year in known else latest * total / (latest.sum() or 1.0)


def _totals(project: Project, sector: str, years: Integers) -> Floats:
    """Linear between known years. A scenario's totals take over from the first year that they name."""
    series = _series(project)[sector]
    if years[0] < min(series):
        series = {years[0]: _backcast(project, series, years[0])} | series
    known = {year: fsum(values) for year, values in series.items()}
    if project.totals is not None:
        rows = project.totals[(project.totals["sector"] == sector) & (project.totals["year"] > years[0])]
        if len(rows):
            known[years[0]] = np.interp(years[0], list(known), list(known.values()))
            known = {year: total for year, total in known.items() if year < rows["year"].min()}
            known |= dict(zip(rows["year"], rows["value"], strict=True))
    given, totals = np.array(sorted(known.items()), float).T
    # Counts need not fall on the years of the maps, nor go as far as a demand table.
    named = [given[-1], *(end for _, end in project.periods.values())]
    named += [] if project.demand is None else list(project.demand["year"])
    if years[-1] > max(named) and not project.follow_trend:
        raise InputError(
            f"The national total of {sector!r} is missing after {given[-1]:.0f}, and the run goes to "
            f"{years[-1]}. Add that year to the activities, or simulate a scenario."
        )
    return along_trend(given, totals, years)
