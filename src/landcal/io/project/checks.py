"""Whether a project's periods and prohibitions make sense."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import pandas as pd

from landcal.errors import InputError
from landcal.study import limits
from landcal.study.project import Period, Project, shortfall


def period_problems(project: Project, map_years: Collection[int]) -> Iterator[str]:
    for period, (first, last) in project.periods.items():
        where = f"periods.{period} = [{first}, {last}]"
        if not 0 < last - first <= limits.SPAN:
            yield f"{where} should run forward, over 1 to {limits.SPAN} years."
        else:
            yield from (f"{where} {problem}" for problem in _uncovered(project, map_years, period))
    if len(project.periods) == 2:
        calibration, validation = project.periods["calibration"], project.periods["validation"]
        if validation[0] < calibration[1]:
            how = "overlaps" if validation[1] > calibration[0] else "comes before"
            yield (
                f"periods.validation {list(validation)} {how} periods.calibration {list(calibration)}. "
                f"It must test years that the model has not seen: start it in {calibration[1]} or later."
            )


def _uncovered(project: Project, map_years: Collection[int], period: Period) -> Iterator[str]:
    first, last = project.periods[period]
    activities = project.regions.activities if project.regions else None
    if activities is not None and map_years:
        yield from _uncovered_by_both(activities, map_years, period, first, last)
        return
    for year in (first, last):
        if map_years and year not in map_years:
            known = ", ".join(map(str, sorted(map_years)))
            yield f"needs a map of {year}. Add it under [maps], or choose from {known}."
        if activities is not None:
            counted = set(activities.loc[activities["year"] == year, "sector"])
            if lacking := sorted(set(activities["sector"]) - counted):
                yield (
                    f"needs activities in {year} for {', '.join(lacking)}. Add them, or choose another year."
                )


def _counted(activities: pd.DataFrame) -> set[int]:
    """The years with a count of every sector."""
    sectors = activities.groupby("year")["sector"].nunique()
    return set(sectors.index[sectors == activities["sector"].nunique()])


def _uncovered_by_both(
    activities: pd.DataFrame, map_years: Collection[int], period: Period, first: int, last: int
) -> Iterator[str]:
    """The two levels may have different years: each takes its own inside the period."""
    counts, known = _counted(activities), ", ".join(map(str, sorted(map_years)))
    ends = [year for year in (first, last) if year not in map_years and year not in counts]
    for year in ends:
        yield f"needs a map of {year}, or a count of every sector in it. Add one, or choose from {known}."
    maps, counted = (sum(first <= year <= last for year in years) for years in (map_years, counts))
    if not ends and maps < 2 and (period == "calibration" or counted < 2):
        yield f"needs two maps. Add them under [maps], or choose from {known}."
    if lacking := sorted(
        set(activities["sector"]) - set(activities.loc[activities["year"] <= last, "sector"])
    ):
        yield (
            f"needs activities by {last} for {', '.join(lacking)}. Add them, or end the period in a year "
            "that has them: it may run on past its last map."
        )


def short_demand(project: Project) -> Iterator[str]:
    for period, (_, last) in project.periods.items():
        if lack := shortfall(project.demand, last):
            yield f"periods.{period} ends in {last}, but {lack}"


def period_notes(project: Project) -> Iterator[str]:
    """Tables with too few years in a period, which would steer the scored runs unnoticed."""
    activities = project.regions.activities if project.regions else None
    for period, (first, last) in project.periods.items():
        if activities is not None and sum(first <= year <= last for year in _counted(activities)) < 2:
            yield (
                f"The {period} period has under two counts of every sector, so it cannot show how all of "
                "them move between regions. It may begin before its first map, or end after its last."
            )
        years = None if project.demand is None else project.demand["year"]
        if years is not None and years.min() <= first and not years.between(first + 1, last).any():
            yield (
                f"model.demand has no year in the {period} period, so demand there is interpolated and "
                "differs from the maps' totals. Add the period's last year, or leave out the past."
            )


def impossible_periods(project: Project) -> Iterator[str]:
    """A problem for each period that no run can get through."""
    for period in project.periods:
        if not _prohibits(project) or len(years := project.years(period)) < 2:
            continue
        first, last = years[0], years[-1]
        reason = _reason(project, first, last, coupled=True)
        if period == "calibration" and not reason and (project.has_activities or project.demand is not None):
            from landcal.calibration.dubious import as_calibrated

            # Calibration runs the automaton alone, and without the table's later years.
            reason = _reason(as_calibrated(project, first, last), first, last, coupled=False)
        if reason:
            yield f"periods.{period} cannot be run. {reason}"


def impossible_scenarios(project: Project) -> Iterator[str]:
    """A problem for each scenario that no run can get through."""
    for name in project.scenarios if project.landuse else ():
        scenario, start = project.under(name), max(project.landuse)
        if _prohibits(scenario) and (
            reason := _reason(scenario, start, project.last_year(name, start), coupled=True)
        ):
            yield f"scenarios.{name} cannot be run. {reason}"


def _prohibits(project: Project) -> bool:
    zoned = any(not plan.factor(name) for plan in project.zoning for name in plan.status)
    return zoned or bool(project.placements or project.forbidden or project.model.forbidden)


def _reason(project: Project, start: int, end: int, *, coupled: bool) -> str | None:
    # These bring in the automaton, which is slow to import.
    from landcal.regional.activities import regional_inputs
    from landcal.simulation.coupling import has_both_levels, sector_land_use
    from landcal.simulation.feasibility import unmet_demand

    with suppress(InputError):  # demand that is missing has a message of its own
        of_sectors = []
        if coupled and has_both_levels(project):  # the regional model asks only for the land that is open
            uses = sector_land_use(project, regional_inputs(project, start, start)).functions.nonzero()[0]
            of_sectors = project.legend.named(project.legend.functions[use] for use in uses)
        return unmet_demand(project, start, end, skip=of_sectors)
    return None
