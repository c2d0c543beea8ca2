"""Ensembles: many runs of one scenario, and what they have in common."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from landcal.errors import InputError
from landcal.progress import task
from landcal.regional.activities import later_counts
from landcal.regional.intervals import with_intervals
from landcal.regional.simulator import regional_part
from landcal.simulation.demand import zone_count, zone_map
from landcal.simulation.forecast import State, iterate_years, most_likely
from landcal.simulation.impact import Impact, Tally, impact_of, interval
from landcal.simulation.zonal import Zones
from landcal.study.arrays import Floats, Integers, LandUse, Shares
from landcal.study.memory import within_memory
from landcal.study.model import Model
from landcal.study.project import Project
from landcal.study.seeds import run_seeds
from landcal.workers import Team

# From a run's first and last map, as `Project.map` gives them, to a number or to numbers by subject.
Indicator = Callable[[Any, Any], float | Mapping[str, float]]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Many runs of one scenario.

    Attributes:
        project: The project with its scenario applied.
        maps: The first run's map in each year, the start included.
        arrivals: Sparse (legend position, flat cell): in how many runs a cell changes to each class.
        most_likely: The last map of the run without randomness.
        chances: (dynamic classes, rows, columns) that `probability` reads; None if the model knows none.
        change_probability: The chance that each cell ends in another class than it began.
        areas: year, region (empty for the whole map), class, cells (mean), low, high (the 95% interval of
            the runs), km2 (NaN unless the grid has a projected CRS).
        impact: The tables `transitions` and `indicators`, by reporting zone.
        checksums: Of each run's last map.
        activities: region, year, sector, value in the first run, and the low and high of its 95%
            prediction interval; None unless the model is coupled.
    """

    project: Project
    model: Model
    runs: int
    seed: int
    maps: Mapping[int, LandUse]
    arrivals: sparse.csr_array
    most_likely: LandUse
    chances: Floats | None
    change_probability: Shares
    areas: pd.DataFrame
    impact: Impact
    checksums: tuple[int, ...]
    activities: pd.DataFrame | None

    def probability(self, name: str) -> Shares:
        """The chance that each cell ends in a class or group: the model's own, or else the share of runs."""
        legend = self.project.legend
        total = np.where(np.isnan(self.change_probability), np.float32(np.nan), np.float32(0))
        for member in self.project.members(name):
            total += self._chance(legend.index(member))
        return np.minimum(total, 1, out=total)

    def _chance(self, position: int) -> Floats:
        legend, start, chances = self.project.legend, self.maps[min(self.maps)], self.chances
        if chances is not None and position in legend.dynamic:
            return np.asarray(chances[legend.dynamic.index(position)])
        if chances is not None:
            return np.asarray(self.most_likely == position, np.float32)
        arrived = self.arrivals[[position]].toarray().reshape(start.shape) / np.float32(self.runs)
        return np.asarray(arrived + (start == position) * (1 - self.change_probability), np.float32)

    def _repr_html_(self) -> str:
        whole = self.areas[self.areas["region"] == ""]
        cells = whole.pivot_table("cells", "year", "class", sort=False)
        return f"<p>Cells of each class, as the mean of {self.runs} runs.</p>{cells.to_html(max_rows=60)}"


@dataclass(frozen=True, eq=False)
class _Outcome:
    arrivals: sparse.csr_array
    counts: Integers  # (year, class, zone)
    gained: Floats  # the same in km2, since the first year; only where cells differ in area
    maps: dict[int, LandUse]
    activities: dict[int, pd.DataFrame]
    tally: Tally
    checksum: int


class _Shared(NamedTuple):
    zones: Zones
    model: Model
    end: int
    indicators: Mapping[str, Indicator]


def ensemble(
    project: Project,
    model: Model | None = None,
    *,
    scenario: str | None = None,
    start: int | None = None,
    end: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    indicators: Mapping[str, Indicator] | None = None,
) -> Ensemble:
    """Run a model many times. The first run is the one that `simulate` gives for the seed.

    Args:
        model: By default the project's own.
        scenario: The name of one of the project's scenarios.
        start: A year with a map; by default the last.
        end: By default the scenario's.
        runs: By default `[validation] runs`.
        indicators: By name, your own functions of each run's first and last map. What they give joins
            `impact.indicators`. They may be called on several threads at once.
    """
    if not project.landuse:
        raise InputError("An ensemble needs a map to start from. Add one under [maps].")
    if scenario is not None:
        project = project.under(scenario)
        end = project.scenarios[scenario].end if end is None else end
    start = max(project.landuse) if start is None else start
    runs = project.validation.runs if runs is None else runs
    if end is None:
        raise InputError("Give the year in which the runs end, here or as the scenario's `end`.")
    if not 1 <= runs <= 1000:
        raise InputError(f"runs is {runs}; give 1 to 1000.")
    model, zones = model or project.model, Zones(project, start, project.valid(start))
    team = Team(_Shared(zones, model, end, indicators or {}))
    counts: list[Integers] = []
    gained: list[Floats] = []
    tallies, checksums = [], []
    with task(f"Simulating {scenario or project.name}", runs) as advance, within_memory(project):
        for outcome in team.map(_run, enumerate(run_seeds(seed, runs))):
            if not counts:
                first, arrivals = outcome, outcome.arrivals
            else:
                arrivals = arrivals + outcome.arrivals
            counts.append(outcome.counts)
            gained.append(outcome.gained)
            tallies.append(outcome.tally)
            checksums.append(outcome.checksum)
            advance(1)
        likely = most_likely(project, model, start, end)
    changes = _share_changed(project, start, arrivals, runs) if likely.change is None else likely.change
    km2 = _km2(project, start, np.mean(counts, 0), gained)
    areas = _areas(project, list(first.maps), np.array(counts), km2)
    results = changes.astype(np.float32, copy=False), areas, impact_of(zones, end, tallies), tuple(checksums)
    return Ensemble(
        project,
        model,
        runs,
        seed,
        first.maps,
        arrivals,
        likely.landuse,
        likely.chances,
        *results,
        _long(project, first.activities, model),
    )


def _share_changed(project: Project, start: int, arrivals: sparse.csr_array, runs: int) -> Shares:
    changes = np.zeros(project.grid.shape, np.float32)
    np.add.at(changes.ravel(), arrivals.indices, arrivals.data.astype(np.float32))
    changes /= runs
    changes[~project.valid(start)] = np.nan
    return changes


def _run(shared: _Shared, job: tuple[int, int]) -> _Outcome:
    (zones, model, end, indicators), (number, seed) = shared, job
    project, start = zones.project, zones.start
    counts, gains, maps, activities = [], [], {}, {}
    before = None if project.grid.cell_km2 else project.observed(start).copy()
    for state in iterate_years(project, model, start, end, seed):
        counts.append(state.run.counts())
        if before is not None:
            gains.append(_gain(state, before))
        if not number:
            maps[state.year] = state.landuse.copy()
            if state.activities is not None:
                activities[state.year] = state.activities.copy()
    cells = np.flatnonzero(state.landuse != project.observed(start))
    entries = np.ones(cells.size, np.uint16), (state.landuse.take(cells), cells)
    arrivals = sparse.csr_array(entries, (len(project.legend), state.landuse.size))
    tally = Tally.of(zones, end, state.landuse, _own_indicators(indicators, state))
    yearly = np.array(counts, np.int32), np.cumsum(gains, 0), maps, activities
    return _Outcome(arrivals, *yearly, tally, zlib.crc32(state.landuse.tobytes()))


def _own_indicators(indicators: Mapping[str, Indicator], state: State) -> dict[tuple[str, str], float]:
    project = state.run.project
    found: dict[tuple[str, str], float] = {}
    for name, indicator in indicators.items():
        first = project.map(state.run.start)
        last = project.grid.label(project.legend.decode(state.landuse), "landuse", first.attrs)
        given: Any = indicator(first, last)
        try:
            parts = given.items() if isinstance(given, Mapping | pd.Series) else [("", given)]
            found |= {(name, str(subject)): float(value) for subject, value in parts}
        except (TypeError, ValueError):
            raise InputError(f"The indicator {name!r} must give a number, or a dict of numbers.") from None
    return found


def _gain(state: State, before: LandUse) -> Floats:
    """The (class, zone) km2 won and lost since the map `before`, which is brought up to date."""
    project, zones = state.run.project, state.run.zone
    cells = np.flatnonzero(state.landuse != before)
    km2 = project.grid.km2_at(*np.divmod(cells, before.shape[1]))
    gain = np.zeros((len(project.legend), zone_count(project)))
    np.subtract.at(gain, (before.take(cells), zones.take(cells)), km2)
    before.put(cells, state.landuse.take(cells))
    np.add.at(gain, (before.take(cells), zones.take(cells)), km2)
    return gain


def _km2(project: Project, start: int, cells: Floats, gained: list[Floats]) -> Floats:
    """The (year, class, zone) area on the ground that goes with the runs' mean cells."""
    grid, (_, classes, zones) = project.grid, cells.shape
    if not grid.crs:
        return cells * np.nan
    if grid.cell_km2:
        return cells * grid.cell_km2
    zone = zone_map(project, start)
    labels = project.observed(start) * np.int32(zones) + zone
    first = grid.km2_by(labels, zone >= 0, classes * zones).reshape(classes, zones)
    return np.where(
        cells > 0, first + np.mean(gained, 0), 0
    )  # rounding leaves no trace of a class that is gone


def _areas(project: Project, years: list[int], counts: Integers, km2: Floats) -> pd.DataFrame:
    """The table of `Ensemble.areas`, from (run, year, class, zone) cells and their mean area."""
    regions = project.regions.ids if project.regions and counts.shape[-1] > 1 else ()
    cells, areas = (
        np.concatenate([own.sum(-1, keepdims=True), own[..., : len(regions)]], -1).swapaxes(-2, -1)
        for own in (counts, km2)
    )
    index = pd.MultiIndex.from_product(
        [years, ["", *regions], project.legend.names], names=["year", "region", "class"]
    )
    mean, low, high = interval(cells.reshape(len(cells), -1).astype(float))
    return pd.DataFrame({"cells": mean, "low": low, "high": high, "km2": areas.ravel()}, index).reset_index()


def _long(project: Project, activities: dict[int, pd.DataFrame], model: Model) -> pd.DataFrame | None:
    if not activities:
        return None
    table = pd.concat(activities).stack().rename_axis(["year", "region", "sector"]).reset_index(name="value")
    regional = regional_part(model)
    counted = later_counts(project, regional, min(activities))
    return with_intervals(table[["region", "year", "sector", "value"]], regional, counted)
