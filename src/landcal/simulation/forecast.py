"""Whole runs: the automaton on its own demand, or coupled to the regional model."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from landcal.simulation.coupling import Coupling, is_coupled
from landcal.simulation.demand import Demand, demand_given, in_range, yearly_demand
from landcal.simulation.run import Run
from landcal.study.arrays import Floats, LandUse
from landcal.study.limits import SMALL_RUN, require_memory
from landcal.study.model import Model
from landcal.study.project import Project
from landcal.study.seeds import stream
from landcal.study.years import check_years

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class State:
    """A run in one year. The next step changes `landuse` and `run` in place."""

    year: int
    landuse: LandUse
    run: Run
    demand: Demand | None = None  # None in the first year
    activities: pd.DataFrame | None = None  # region by sector, in a coupled run


def iterate_years(project: Project, model: Model, start: int, end: int, seed: int) -> Iterator[State]:
    """The state in each year from `start` to `end`."""
    check_years(start, end)
    drawn = in_range(project, stream(seed, "demand").random() if model.amplitude else 0.5)
    if is_coupled(project, model):
        run, coupling = Run(drawn, model, start, seed), Coupling(drawn, model, start, end)
        yield State(start, run.landuse, run, None, coupling.activities)
        while run.year < end:
            run.step(demand := coupling.step(run))
            yield State(run.year, run.landuse, run, demand, coupling.activities)
        return
    run = Run(project, model, start, seed)  # not `drawn`, for which no layers are cached
    demands, reached = yearly_demand(drawn, start, end), {}
    yield State(start, run.landuse, run)
    for year in range(start + 1, end + 1):
        if run.year > start and demands[year].regional.tobytes() != demands[run.year].regional.tobytes():
            # Demand by region leaves from where this run has put the land, or the map would jump.
            reached[run.year] = run.counts()
            demands = demand_given(drawn, start, end, reached)
        run.step(demands[year])
        yield State(year, run.landuse, run, demands[year])


def most_likely_years(project: Project, model: Model, start: int, end: int) -> Iterator[State]:
    """The run without randomness. Ties fall the same way every time."""
    return iterate_years(project, model.without_randomness(), start, end, 0)


@dataclass(frozen=True, eq=False)
class MostLikely:
    """The last map of the run without randomness, and the chances that the model works out beside it.

    Attributes:
        chances: (dynamic classes, rows, columns) of ending in each; 0 for a cell that cannot change. None
            for a potential model that knows no chances.
        change: The chance of ending in another class, NaN outside the study area; or None likewise.
    """

    landuse: LandUse
    chances: Floats | None
    change: Floats | None


def most_likely(project: Project, model: Model, start: int, end: int) -> MostLikely:
    state = deque(most_likely_years(project, model, start, end), maxlen=1)[0]
    step, first = state.run.view(), project.observed(start)
    regional = state.demand.regional if state.demand else np.zeros(len(project.legend.functions), bool)
    if (chances := state.run.potentials.chances(step, regional)) is None:
        return MostLikely(state.landuse, None, None)
    change = (~step.free & (state.landuse != first)).astype(np.float32)  # a placed feature is certain
    for position, own in zip(step.classes, chances, strict=True):
        np.add(change, own, out=change, where=first != position)
    np.minimum(change, 1, out=change)
    change[step.zone < 0] = np.nan
    return MostLikely(state.landuse, chances, change)


def final_map(project: Project, model: Model, start: int, end: int, seed: int) -> LandUse:
    return deque(iterate_years(project, model, start, end, seed), maxlen=1)[0].landuse


def simulate(
    project: Project,
    start: int,
    end: int,
    *,
    model: Model | None = None,
    seed: int = 0,
    most_likely: bool = False,
) -> "xr.DataArray":
    """Run a model from an observed map: one realisation, or the most likely run.

    Args:
        project: The study, or `project.under(scenario)`.
        start: A year with a map.
        end: The last year. Demand must be known up to it.
        model: By default the project's own.
        seed: The same seed gives the same maps, on any number of threads.
        most_likely: In place of a realisation, give the run without randomness, for which there is no seed.

    Returns:
        The (year, y, x) maps in the legend's codes, `start` included.
    """
    model, legend = model or project.model, project.legend
    states = (
        most_likely_years(project, model, start, end)
        if most_likely
        else iterate_years(project, model, start, end, seed)
    )
    check_years(start, end)
    shape = end - start + 1, *project.grid.shape
    if (size := math.prod(shape) * legend.code_table.itemsize) > SMALL_RUN:
        require_memory(size, f"A stack of {shape[0]} yearly maps")
    maps = np.empty(shape, legend.code_table.dtype)
    maps[0] = legend.decode(next(states).landuse)
    for index, state in enumerate(states, 1):
        maps[index] = maps[index - 1]
        maps[index].put(state.run.changed, legend.decode(state.landuse.take(state.run.changed)))
    return project.grid.label(maps, "landuse", {"nodata": legend.nodata}, year=np.arange(start, end + 1))
