"""How many cells each function is to have in each year."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.jit import kernel
from landcal.simulation.trend import continued, within_land
from landcal.study.arrays import NODATA, Floats, Integers, LandUse, Mask
from landcal.study.cache import per_project
from landcal.study.limits import SPAN
from landcal.study.project import Project, longer_scenario

OUTSIDE = -1  # the zone of a cell that never changes


@dataclass(frozen=True, eq=False)
class Demand:
    """One year's demand. Zones are the regions and then the cells in none; without regions there is one."""

    cells: Integers  # (functions, zones); a whole-map function has its total in column 0
    regional: Mask  # (functions,)


def zone_count(project: Project) -> int:
    return len(project.regions.ids) + 1 if project.regions and project.regions.cells is not None else 1


@per_project
def zone_map(project: Project, year: int) -> Integers:
    """Each cell's zone, or OUTSIDE where a run from that year cannot go."""
    zone = np.zeros(project.grid.shape, np.int16)
    if project.regions and project.regions.cells is not None:
        zone[:] = np.where(project.regions.cells < 0, len(project.regions.ids), project.regions.cells)
    zone[~project.valid(year)] = OUTSIDE
    return zone


@per_project
def observed_counts(project: Project, start: int, year: int) -> Integers:
    """(classes, zones) cells in a year's map, of those valid at the start. Lost data counts as unchanged."""
    counts = np.zeros((NODATA + 1, zone_count(project)), np.int64)
    _count(
        zone_map(project, start).ravel(),
        project.observed(start).ravel(),
        project.observed(year).ravel(),
        counts,
    )
    return counts[: len(project.legend)]


@kernel
def _count(zone: Integers, first: LandUse, later: LandUse, counts: Integers) -> None:
    for cell in range(len(zone)):
        if zone[cell] != OUTSIDE:
            counts[first[cell] if later[cell] == NODATA else later[cell], np.uint16(zone[cell])] += 1


def in_range(project: Project, place: float) -> Project:
    """The project with each range of demand settled: at 0 its `low`, at 0.5 its `cells`, at 1 its `high`."""
    table = project.demand
    if table is None or "low" not in table or place == 0.5:
        return project
    limit = table["low" if place < 0.5 else "high"].fillna(table["cells"])
    cells = table["cells"] + (limit - table["cells"]) * abs(2 * place - 1)
    return replace(project, demand=table.assign(cells=cells).drop(columns=["low", "high"]))


def yearly_demand(project: Project, start: int, end: int, *, skip: Collection[str] = ()) -> dict[int, Demand]:
    """The demand of each year after `start`: linear between known years, rounded to whole cells.

    The known years are `start` and the mapped years before a function's rows in the demand table begin, with
    their whole-map totals, and then those rows. They do not depend on `end`, so a short run begins any
    longer one.
    Functions in `skip` are left at 0.
    """
    return dict(_yearly_demand(project, start, end, frozenset(skip)))


@per_project
def _yearly_demand(project: Project, start: int, end: int, skip: frozenset[str]) -> dict[int, Demand]:
    return demand_given(project, start, end, {}, skip)


def demand_given(
    project: Project, start: int, end: int, reached: Mapping[int, Integers], skip: Collection[str] = ()
) -> dict[int, Demand]:
    """`yearly_demand` for a run that had these (classes, zones) cells when its demand turned regional."""
    functions, years = project.legend.functions, np.arange(start + 1, end + 1)
    cells = np.zeros((len(years), len(functions), zone_count(project)))
    regional, growth = np.zeros(cells.shape[:2], bool), np.zeros_like(cells)
    for slot, function in enumerate(functions):
        if project.legend.names[function] in skip:
            continue
        totals, rows = _known(project, start, function)
        by_zone = regional[:, slot] = (years > max(totals)) & (rows is not None)
        if not by_zone.all():
            at = ~by_zone, slot, 0
            cells[at], growth[at] = _interpolate(project, function, totals, years[~by_zone], whole=True)
        if rows is not None and by_zone.any():
            first = max(totals)
            held = reached.get(first, observed_counts(project, start, first))[function]
            for zone, known in enumerate(_known_by_zone(project, rows, first, held)):
                at = by_zone, slot, zone
                cells[at], growth[at] = _interpolate(project, function, known, years[by_zone], whole=False)
    counts, legend = observed_counts(project, start, start), project.legend
    capacity = counts[legend.dynamic].sum(axis=0)
    if growth.any():
        land = counts[[own for own in legend.dynamic if legend.names[own] not in skip]].sum(axis=0)
        cells[:] = within_land(project, cells, growth, regional, land)
    return {
        int(year): Demand(_rounded(wanted, split, capacity), split)
        for year, wanted, split in zip(years, cells, regional, strict=True)
    }


def _known(project: Project, start: int, function: int) -> tuple[dict[int, float], pd.DataFrame | None]:
    """A function's whole-map totals by year, and the rows by region that follow them, if any.

    Years before `start` never meet the run; they only set the trend past the last known year.
    """
    totals = {year: float(observed_counts(project, start, year)[function].sum()) for year in project.landuse}
    table = project.demand
    rows = None if table is None else table[table["class"] == project.legend.names[function]]
    if rows is None or rows.empty:
        return totals, None
    begins = rows["year"].min()
    totals = {year: cells for year, cells in totals.items() if year == start or start < year < begins}
    return (_by_year(rows) | totals, None) if (rows["region"] == "").all() else (totals, rows)


def _known_by_zone(
    project: Project, rows: pd.DataFrame, first: int, held: Integers
) -> list[dict[int, float]]:
    """Each zone leaves from what it has in the first year, and keeps that if the table leaves it out."""
    assert project.regions is not None
    series = [{first: float(cells), first + SPAN: float(cells)} for cells in held]
    for region, own in rows.groupby("region"):
        zone = project.regions.ids.index(str(region))
        series[zone] = _by_year(own) | {first: float(held[zone])}
    return series


def _by_year(rows: pd.DataFrame) -> dict[int, float]:
    return dict(zip(rows["year"], rows["cells"], strict=True))


def _interpolate(
    project: Project, function: int, known: dict[int, float], years: Integers, *, whole: bool
) -> tuple[Floats, Floats]:
    """The cells in some years, and how many of them are growth along a trend."""
    given, cells = np.array(sorted(known.items()), float).T
    name, values, past = project.legend.names[function], np.interp(years, given, cells), years > given[-1]
    if past.any() and (name in project.off_trend or not project.follow_trend):
        advice = (
            longer_scenario(int(given[-1]), years[-1])
            if project.follow_trend
            else "Add that year to the table that [model] demand names, or run a scenario."
        )
        raise InputError(
            f"Demand for {name!r} is missing after {given[-1]:.0f}, and the run goes to {years[-1]}. {advice}"
        )
    if past.any():
        values[past] = continued(project, function, known, years[past], whole=whole)
    return values, np.maximum(values - cells[-1], 0) * past


def _rounded(wanted: Floats, regional: Mask, capacity: Integers) -> Integers:
    """To whole cells, which fit each zone's `capacity` and the whole map's if the fractions did."""
    cells = np.rint(wanted).astype(np.int64)
    for zone in np.flatnonzero(cells[regional].sum(axis=0) > capacity):
        cells[regional, zone] = _taken_back(cells[regional, zone], wanted[regional, zone], capacity[zone])
    return _taken_back(cells, wanted, capacity.sum())


def _taken_back(cells: Integers, wanted: Floats, capacity: int) -> Integers:
    """Where rounding alone asks for more than there is, take back what was rounded up most."""
    if wanted.sum() < capacity + 0.5 and cells.sum() > capacity:
        cells.flat[np.argsort(wanted - cells, axis=None, kind="stable")[: cells.sum() - capacity]] -= 1
    return cells
