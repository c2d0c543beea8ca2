"""A checked study, held in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from landcal.errors import InputError
from landcal.study.arrays import NODATA, Floats, LandUse, Mask
from landcal.study.grid import Grid
from landcal.study.layers import ClassValues, Driver, Placement, Plan, Regions, ReportingLayer
from landcal.study.legend import Legend
from landcal.study.model import Model, Rules
from landcal.study.prior import Prior
from landcal.study.settings import CalibrationSettings, Factor, ValidationSettings

if TYPE_CHECKING:
    import xarray as xr

Period = Literal["calibration", "validation"]
Trend = Literal["damped", "linear", "markov"]
HORIZON = 20  # years, for a scenario that neither its own `end` nor its tables give an end


@dataclass(frozen=True, eq=False)
class ModelChanges:
    """What a scenario changes in whichever model it is run with."""

    rules: Rules = field(default_factory=dict)
    factors: tuple[Factor, ...] = ()
    allowed: frozenset[tuple[str, str]] = frozenset()  # (from, to) changes that are forbidden elsewhere


@dataclass(frozen=True, eq=False)
class Scenario:
    """What differs from the project in one possible future."""

    end: int | None = None
    description: str = ""
    # A function without rows has the project's demand, and then its trend. Columns low and high give a range.
    demand: pd.DataFrame | None = None
    totals: pd.DataFrame | None = None
    drivers: Mapping[str, Driver] = field(default_factory=dict)  # whole timelines, replacing the project's
    zoning: tuple[Plan, ...] = ()
    placements: tuple[Placement, ...] = ()
    trend: Trend = "damped"
    suitability: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    forbidden: frozenset[tuple[str, str]] = frozenset()
    model_changes: ModelChanges = field(default_factory=ModelChanges)
    costs: Floats | None = None  # between the regions


@dataclass(frozen=True, eq=False)
class Project:
    """Maps, regions or both, with the modeller's own model and settings. Every raster lies on `grid`.

    What runs derive from a project (zones, demand, site effects) is cached for as long as it lives. So never
    change its arrays or tables in place: make another project, with `dataclasses.replace`.
    """

    name: str
    periods: Mapping[Period, tuple[int, int]] = field(default_factory=dict)
    legend: Legend = field(default_factory=lambda: Legend((), (), (), ()))
    grid: Grid = field(default_factory=lambda: Grid((0, 0)))
    landuse: Mapping[int, LandUse] = field(default_factory=dict)  # by year; each keeps its own NODATA
    mask: Mask | None = None
    drivers: Mapping[str, Driver] = field(default_factory=dict)
    suitability: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)  # by class; 0 to 1, no gaps
    zoning: tuple[Plan, ...] = ()
    placements: tuple[Placement, ...] = ()
    demand: pd.DataFrame | None = None  # year, region ("" for the whole map), class, cells
    totals: pd.DataFrame | None = None  # year, sector, value: national totals past the observed ones
    follow_trend: bool = False  # past the last known year, demand and totals follow the observed trend
    regions: Regions | None = None
    model: Model = field(default_factory=Model)  # no rules: a plain default set applies
    allocation_chosen: bool = False  # the modeller named the allocation, so calibration keeps it
    calibration: CalibrationSettings = field(default_factory=CalibrationSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # names for sets of classes
    reporting: Mapping[str, ReportingLayer] = field(default_factory=dict)
    values: Mapping[str, ClassValues] = field(default_factory=dict)  # by the indicator's name
    prior: Prior | None = None  # for the fitted model; None is the one that comes with landcal
    forbidden: frozenset[tuple[str, str]] = frozenset()  # (from, to) changes that no run may make
    trend: Trend = "damped"
    off_trend: frozenset[str] = frozenset()  # the functions whose demand ends with a scenario's table
    model_changes: ModelChanges = field(default_factory=ModelChanges)
    synthetic: bool = False
    notes: tuple[str, ...] = ()  # what loading did that the modeller should know
    sources: Mapping[str, str] = field(default_factory=dict)  # absolute path to SHA-256 of each input file

    def __post_init__(self) -> None:
        # Kernels read maps row by row.
        by_rows = {year: np.ascontiguousarray(own) for year, own in self.landuse.items()}
        object.__setattr__(self, "landuse", by_rows)

    def __repr__(self) -> str:
        maps = f"{len(self.legend)} classes, maps of {sorted(self.landuse)}" if self.landuse else "no maps"
        regions = len(self.regions.ids) if self.regions else "no"
        return f"<landcal.Project {self.name!r}: {maps}, {regions} regions>"

    @property
    def last_observed(self) -> int:
        """The year of the last map, or without maps that of the last count."""
        activities = self.regions.activities if self.regions else None
        return max(self.landuse) if self.landuse or activities is None else int(activities["year"].max())

    @property
    def has_activities(self) -> bool:
        return self.regions is not None and self.regions.activities is not None

    def members(self, name: str) -> tuple[str, ...]:
        """The classes of a group, or a class alone."""
        return self.groups.get(name) or (self.legend.names[self.legend.index(name)],)

    def grouped(self, classes: Iterable[str]) -> list[str]:
        """The groups, and then those of some classes that are in none."""
        members = set().union(*self.groups.values())
        return [*self.groups, *(name for name in classes if name not in members)]

    def observed(self, year: int) -> LandUse:
        """The observed map of a year, as legend positions."""
        if year not in self.landuse:
            known = ", ".join(map(str, sorted(self.landuse))) or "none"
            raise InputError(f"The project has no map of {year}. Years with a map: {known}.")
        return self.landuse[year]

    def map(self, year: int) -> "xr.DataArray":
        """The observed map of a year, in class codes."""
        return self.grid.label(
            self.legend.decode(self.observed(year)), "landuse", {"nodata": self.legend.nodata}
        )

    def valid(self, *years: int) -> Mask:
        """The cells inside the mask that have data in each of the years."""
        cells = np.ones(self.grid.shape, bool) if self.mask is None else self.mask.copy()
        for year in years:
            cells &= self.observed(year) != NODATA
        return cells

    def years(self, period: Period) -> list[int]:
        """The years of a period that have a map, in order."""
        first, last = self.periods[period]
        return sorted(year for year in self.landuse if first <= year <= last)

    def until(self, last: int) -> "Project":
        """The project as it was known in a year. Calibration gets only this, so nothing later can leak."""
        regions = self.regions
        if regions and regions.activities is not None:
            regions = replace(regions, activities=regions.activities.query("year <= @last"))
        drivers = {
            name: replace(driver, versions={y: v for y, v in driver.versions.items() if y <= last})
            for name, driver in self.drivers.items()
        }
        return replace(
            self,
            landuse={year: landuse for year, landuse in self.landuse.items() if year <= last},
            periods={name: span for name, span in self.periods.items() if span[1] <= last},
            drivers=drivers,
            zoning=tuple(plan for plan in self.zoning if plan.start <= last),
            demand=self._demand_until(last),
            regions=regions,
            totals=None,
            scenarios={},
        )

    def _demand_until(self, last: int) -> pd.DataFrame | None:
        """Only the functions whose demand needs no later row; the others fall back on the maps' totals."""
        if self.demand is None:
            return None
        table, last_map = self.demand, max((year for year in self.landuse if year <= last), default=last)
        reaches = table["year"].between(last_map, last).groupby([table["class"], table["region"]]).any()
        short = [name for (name, _), enough in reaches.items() if not enough]
        return table[(table["year"] <= last) & ~table["class"].isin(short)]

    def last_year(self, scenario: str, start: int) -> int:
        """Where a scenario ends if no year is asked for."""
        future = self.under(scenario)
        demand = future.demand if (own := self.scenarios[scenario].demand) is None else own
        tables = (table for table in (demand, future.totals) if table is not None)
        known = min((int(table["year"].max()) for table in tables), default=start)
        if (end := self.scenarios[scenario].end) is not None:
            return end
        return known if known > start else start + HORIZON

    def under(self, name: str) -> "Project":
        """The project with one of its scenarios applied."""
        if name not in self.scenarios:
            known = ", ".join(self.scenarios) or "none"
            raise InputError(f"The project has no scenario {name!r}. Its scenarios: {known}.")
        scenario, regions = self.scenarios[name], self.regions
        if regions and scenario.costs is not None:
            regions = replace(regions, costs=scenario.costs)
        return replace(
            self,
            demand=self.demand
            if scenario.demand is None
            else overlaid(self.demand, scenario.demand, "class"),
            totals=self.totals if scenario.totals is None else scenario.totals,
            follow_trend=True,
            trend=scenario.trend,
            off_trend=frozenset(() if scenario.demand is None else scenario.demand["class"]),
            suitability={**self.suitability, **scenario.suitability},
            forbidden=(self.forbidden | scenario.forbidden) - scenario.model_changes.allowed,
            model_changes=scenario.model_changes,
            regions=regions,
            drivers={**self.drivers, **scenario.drivers},
            zoning=self.zoning + scenario.zoning,
            placements=self.placements + scenario.placements,
        )


def overlaid(base: pd.DataFrame | None, table: pd.DataFrame, subject: str) -> pd.DataFrame:
    """A table, with the rows of `base` for the classes or sectors that it leaves out."""
    if base is None or (rest := base[~base[subject].isin(table[subject])]).empty:
        return table
    return pd.concat([table, rest], ignore_index=True)


def shortfall(demand: pd.DataFrame | None, last: int, *, in_scenario: bool = False) -> str | None:
    """What a demand table lacks to reach a year, if anything."""
    if demand is None:
        return None
    ends = demand.groupby(["class", "region"])["year"].max()
    (name, region), end = ends.idxmin(), ends.min()
    subject = f"{name!r} in region {region}" if region else repr(name)
    advice = longer_scenario(end, last) if in_scenario else f"Add {last} to its table."
    return f"the demand for {subject} is missing after {end}. {advice}" if end < last else None


def longer_scenario(end: int, last: int) -> str:
    """Advice that holds whether a scenario's demand came as amounts or as a table."""
    ways = f"as an amount, with `end = {last}`, or in a table of years"
    return f"Stop in {end}, or give the scenario's demand for {last}: {ways}."
