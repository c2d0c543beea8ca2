"""Why a forecast is as it is: each class's potential, the terms that matter, and the reasons of one cell."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.potential.interface import Part, Step
from landcal.simulation.forecast import most_likely, most_likely_years
from landcal.simulation.run import Run
from landcal.study.arrays import Floats, Integers
from landcal.study.model import Model
from landcal.study.project import Project

if TYPE_CHECKING:
    import xarray as xr

_YEARS = 10  # that a forecast is explained over, unless its scenario or the caller says otherwise
_CELLS = 200_000  # on which the terms are weighed


@dataclass(frozen=True, eq=False)
class Explanation:
    """The most likely run from `start` to `end`, explained.

    Attributes:
        potential: (class, y, x): each cell's chance of ending in the class or, for a potential model that
            knows no chances, its potential in the first year. NaN where a cell cannot change.
        is_probability: Which of the two that is.
        importance: on, term, kind, importance: the share of all gains and losses that would fall on other
            cells without the term, judged by the potentials of the first year. The largest comes first.
    """

    start: int
    end: int
    potential: "xr.DataArray"
    is_probability: bool
    importance: pd.DataFrame


@dataclass(frozen=True, eq=False)
class CellExplanation:
    """One cell in the most likely run: in the step that first changes it, or else in the last.

    Attributes:
        year: The year that the step leads to.
        before, after: Its class before the step, and the class that won.
        parts: class, term, kind, value. A class's values add up to its potential.
        scores: class, potential (as the run used it; -inf where prohibited), price (what the allocation
            added so that demand was met) and score, their sum. The highest score comes first.
    """

    year: int
    before: str
    after: str
    parts: pd.DataFrame
    scores: pd.DataFrame


def explain(
    project: Project, model: Model | None = None, *, scenario: str | None = None, end: int | None = None
) -> Explanation:
    """Explain the forecast from the last map: a scenario, or by default ten years on the trend."""
    project, model, start, end = _forecast(project, model, scenario, end)
    likely, run = most_likely(project, model, start, end), Run(project, model.without_randomness(), start, 0)
    step, names = run.view(), project.legend.named(project.legend.dynamic)
    # A copy, since a potential model may give an array that it keeps.
    shown = np.array(run.next_potentials(), np.float32) if likely.chances is None else likely.chances
    cells = _sample(step)
    table = _importance(run, cells, project.legend.use_table[likely.landuse.take(cells)])
    for own in shown:
        own[~(step.free & np.isfinite(own))] = np.nan
    labelled = project.grid.label(shown, "potential", **{"class": names})  # type: ignore[arg-type]
    return Explanation(start, end, labelled, likely.chances is not None, table)


def explain_cell(
    project: Project,
    x: float,
    y: float,
    model: Model | None = None,
    *,
    scenario: str | None = None,
    end: int | None = None,
) -> CellExplanation:
    """Why the cell at some map coordinates does or does not change, in the forecast of `explain`."""
    project, model, start, end = _forecast(project, model, scenario, end)
    cell, first, legend = _cell_at(project, x, y), project.observed(start), project.legend
    if not project.valid(start).take(cell)[0] or legend.roles[first.take(cell)[0]] == "feature":
        what = (
            f"is {legend.names[first.take(cell)[0]]}, a feature"
            if project.valid(start).take(cell)[0]
            else "lies outside the study area"
        )
        raise InputError(f"The cell at {x:.10g}, {y:.10g} {what}, so the model never changes it.")
    year, demand = next(
        (state.year, state.demand)
        for state in most_likely_years(project, model, start, end)
        if state.year == end or state.landuse.take(cell) != first.take(cell)
    )
    run = deque(most_likely_years(project, model, start, year - 1), maxlen=1)[0].run
    assert demand is not None
    step, names = run.view(demand), legend.named(legend.dynamic)
    terms, sums = list(run.potentials.parts(run.model, step, cell)), np.zeros((len(names), 1))
    for part in terms:
        sums[part.use] += part.values
    terms += run.potentials.adjustments(step, cell, sums)
    found = [(names[use], term, kind, float(own[0])) for use, kind, term, own in terms]
    used = run.potentials.values_at(step, cell)[:, 0]
    run.step(demand)
    prices = (
        run.shadow_prices()[run.zone.take(cell)[0]]
        if isinstance(model.allocation, str)
        else np.zeros(len(names))
    )
    scores = pd.DataFrame({"class": names, "potential": used, "price": prices, "score": used + prices})
    parts = pd.DataFrame(found, columns=["class", "term", "kind", "value"]).query("value != 0")
    before, after = legend.named([first.take(cell)[0], run.landuse.take(cell)[0]])
    return CellExplanation(
        year,
        before,
        after,
        parts.sort_values("value", key=abs, ascending=False, kind="stable", ignore_index=True),
        scores.sort_values("score", ascending=False, kind="stable", ignore_index=True),
    )


def acting_terms(project: Project, model: Model | None = None, *, cells: int = _CELLS) -> pd.DataFrame:
    """Every term that acts on the last map, the strongest first.

    Columns: on, term, kind; `strength`, the standard deviation of what it adds to the potential of the cells
    that it can act on; and the `lowest` and `highest` that it adds. For a fitted model these are log odds.
    A larger map is sampled, to about as many `cells`.
    """
    project, model, start, _ = _forecast(project, model, None, None)
    run, rows = Run(project, model.without_randomness(), start, 0), []
    sample, names = _sample(run.view(), cells), project.legend.named(project.legend.dynamic)
    for use, kind, term, values in run.potentials.parts(run.model, run.view(), sample):
        acting = values[np.isfinite(values) & ((values != 0) | (kind in ("rule", "policy")))]
        if kind != "run" and acting.any():
            rows.append(
                (names[use], term, kind, float(acting.std()), float(acting.min()), float(acting.max()))
            )
    table = pd.DataFrame(rows, columns=["on", "term", "kind", "strength", "lowest", "highest"]).round(6)
    return table.sort_values(["strength", "highest"], ascending=False, kind="stable", ignore_index=True)


def _forecast(
    project: Project, model: Model | None, scenario: str | None, end: int | None
) -> tuple[Project, Model, int, int]:
    if not project.landuse:
        raise InputError("There is no land-use model to explain without maps. Add them under [maps].")
    start = max(project.landuse)
    if end is None:
        end = start + _YEARS if scenario is None else project.last_year(scenario, start)
    if end <= start:
        raise InputError(f"The forecast starts from the map of {start}. Give a later year than {start}.")
    future = replace(project, follow_trend=True) if scenario is None else project.under(scenario)
    return future, model or project.model, start, end


def _cell_at(project: Project, x: float, y: float) -> Integers:
    grid = project.grid
    row, column = (y - grid.top) / grid.cell_height, (x - grid.left) / grid.cell_width
    if not (0 <= row < grid.shape[0] and 0 <= column < grid.shape[1]):
        right, bottom = (
            grid.left + grid.shape[1] * grid.cell_width,
            grid.top + grid.shape[0] * grid.cell_height,
        )
        raise InputError(
            f"{x:.10g}, {y:.10g} is off the maps, which cover x {grid.left:.10g} to {right:.10g} and "
            f"y {bottom:.10g} to {grid.top:.10g}. Give coordinates in their system."
        )
    return np.array([int(row) * grid.shape[1] + int(column)])


def _sample(step: Step, about: int = _CELLS) -> Integers:
    cells = np.flatnonzero(step.free)
    return cells[:: 1 + 2 * (len(cells) // (2 * about))].copy()


def _importance(run: Run, cells: Integers, last: Integers) -> pd.DataFrame:
    """A class gains the cells where it leads most and loses those where it trails, as many as forecast."""
    step, names = run.view(), run.project.legend.named(run.project.legend.dynamic)
    present, values = step.present.take(cells), run.potentials.values_at(step, cells)
    leads = values - values[present, np.arange(len(cells))]
    others = np.where(np.arange(len(values))[:, None] == present, -np.inf, leads)
    leaving, rival, changed, rows = others.max(axis=0), others.argmax(axis=0), last != present, []

    def displaced(use: int, lift: Floats, held: bool) -> int:
        """`lift` is what the term adds to the class, less what it adds to the class that it is up against."""
        among = np.flatnonzero((present == use) == held)
        count = int(np.count_nonzero((changed & ((present if held else last) == use))[among]))
        lead, own = (leaving if held else leads[use])[among], np.nan_to_num(lift[among], neginf=0)
        if not (count and np.ptp(own)):
            return 0
        return count - len(np.intersect1d(_best(lead, count), _best(lead + (own if held else -own), count)))

    for use, kind, term, lift in _lifts(run, cells, present, rival):
        moved = displaced(use, lift, False) + displaced(use, lift, True)
        rows.append((names[use], term, kind, moved / max(2 * int(changed.sum()), 1)))
    table = pd.DataFrame(rows, columns=["on", "term", "kind", "importance"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _lifts(run: Run, cells: Integers, present: Integers, rival: Integers) -> Iterator[Part]:
    """A driver is judged as a whole, since a pull on one class and a push from another do the same.

    So are the weights at distance 0, of which only the differences mean anything.
    """
    wholes: dict[tuple[str, str], Floats] = {}
    shape = len(run.project.legend.dynamic), len(cells)
    for part in run.potentials.parts(run.model, run.view(), cells):
        if part.kind in ("driver", "inertia", "conversion"):
            name = part.term.removesuffix(" (gain)").removesuffix(" (loss)")
            key = ("driver", name) if part.kind == "driver" else ("conversion", "the cell's present class")
            wholes.setdefault(key, np.zeros(shape, np.float32))[part.use] += part.values
        elif part.kind != "run":
            yield part
    for key, values in wholes.items():
        for use in np.flatnonzero(values.any(axis=1)).tolist():
            against = values[np.where(present == use, rival, present), np.arange(len(cells))]
            yield Part(use, *key, values[use] - against)


def _best(values: Floats, count: int) -> Integers:
    return np.argpartition(-values, count - 1)[:count]
