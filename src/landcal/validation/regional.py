"""The regional model judged on each period, beside Constant Share, the damped trend and its own variants."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.metrics.definitions import REGIONAL_MEASURES
from landcal.regional.activities import (
    activity_table,
    counted_span,
    observed_activities,
    regional_inputs,
    regions_of,
)
from landcal.regional.inputs import RegionalInputs, damped_trend, last_counts
from landcal.regional.intervals import prediction_interval, with_intervals
from landcal.regional.land import whole_cells
from landcal.regional.scores import (
    ALL_JOBS,
    RIVALS,
    Outcome,
    apart_from,
    error_statistics,
    significance_tests,
)
from landcal.regional.simulator import Simulator, regional_part
from landcal.simulation.coupling import Coupling, is_coupled, observed_land
from landcal.study.arrays import Floats
from landcal.study.model import Model
from landcal.study.project import Period, Project
from landcal.study.regional_parameters import Density, RegionalModel
from landcal.study.settings import VARIANTS

COLUMNS = {
    "scores": "period predictor measure subject value low high reason",
    "verdict": "period measure subject rival model naive gain low high wins losses p outcome",
    "activities": "period region year sector value low high",
    "predictions": "period predictor sector region year initial observed predicted low high",
    "statistics": "period predictor sector mad msep relative_error r_squared r_squared_of_growth coverage",
    "tests": "period sector test statistic p note",
    "lead_time": "period predictor sector year lead growth_not_captured mad",
    "land": "period predictor sector region year initial observed predicted",
    "unmet": "period year region sector wanted placed",
}


@dataclass(frozen=True, eq=False)
class RegionalValidation:
    """Tables with the columns of `COLUMNS`; one that does not apply has no rows. Undefined values are NaN.

    Predictors are `model`, `constant_share`, `damped_trend` and the variants `structure` and
    `structure_with_fit_factors`; on land also `no_change` and `land_trend`. In `subject` and `sector`, ""
    pools every sector and "jobs (all)" pools the job sectors, in brackets if a sector has that name.

    Attributes:
        scores: `growth_not_captured` (activities) and `land_growth_not_captured` (cells) in the period's
            last year, in percent; lower is better. `low` and `high` come from resampling the regions.
        verdict: The model's score against a `rival`'s (`naive`). `gain` is naive - model, so positive
            favours the model, with its 95% interval. `wins` and `losses` count regions, `p` is their sign
            test, and `outcome` is "better", "worse" or "no clear difference" by the interval, or "undefined".
        activities: The model's simulated activities and their 95% prediction intervals in every year of the
            period, the first included.
        predictions: The last year by region, with the model's 95% prediction interval.
        statistics: Errors in the last year; `coverage` is the share of regions inside their interval.
        tests: Wilcoxon, Kolmogorov-Smirnov and Kleijnen's F on the model's growth rates up to the last year;
            `note` says why one is undefined.
        lead_time: Skill in each observed year of the period, `lead` years after its start.
        land: Cells of each sector's functions by region in the last year.
        unmet: Each year, region and sector whose demand in cells did not fit in the region.
        all_jobs: The subject that pools the job sectors.
        headline: The verdict on the last period in a few plain sentences.
        summary: Those, and then the lesser findings.
    """

    scores: pd.DataFrame
    verdict: pd.DataFrame
    activities: pd.DataFrame
    predictions: pd.DataFrame
    statistics: pd.DataFrame
    tests: pd.DataFrame
    lead_time: pd.DataFrame
    land: pd.DataFrame
    unmet: pd.DataFrame
    all_jobs: str
    headline: tuple[str, ...]
    summary: tuple[str, ...]


Rows = Iterator[tuple[object, ...]]


def validate_regions(project: Project, model: Model) -> RegionalValidation:
    """Judge the regions in every period; a coupled model on its most likely run."""
    periods = {period: _Forecasts.made(project, model, period) for period in sorted(project.periods)}
    tables = {
        name: pd.DataFrame(
            [(period, *row) for period, made in periods.items() for row in getattr(made, name)()],
            columns=columns.split(),
        )
        for name, columns in COLUMNS.items()
    }
    return RegionalValidation(**tables, all_jobs=periods[max(periods)].all_jobs, headline=(), summary=())


def _history(project: Project, start: int) -> Floats:
    """What the damped trend learns from: the calibration period, or else the years up to the start."""
    table = regions_of(project).activities
    assert table is not None
    earliest = min(table.groupby("sector")["year"].min().max(), start)
    span = counted_span(project, "calibration") if "calibration" in project.periods else (earliest, start)
    return observed_activities(project, regional_inputs(project, *span))


def _runs(
    project: Project, model: Model, inputs: RegionalInputs, coupling: Coupling | None
) -> dict[str, Floats]:
    """(years, sectors, regions) by predictor."""
    regional = regional_part(model)
    runs = {
        "model": coupling.simulator.activities if coupling else Simulator.of(regional, inputs).run(),
        "constant_share": inputs.constant_share(),
        "damped_trend": damped_trend(inputs, _history(project, inputs.start)),
    }
    variants = VARIANTS[1:] if model.regional else ()
    return runs | {variant: Simulator.of(regional.as_variant(variant), inputs).run() for variant in variants}


@dataclass(frozen=True, eq=False)
class _Forecasts:
    """One period. Each method named in `COLUMNS` gives that table's rows."""

    model: RegionalModel
    inputs: RegionalInputs
    observed: Floats
    runs: dict[str, Floats]  # (years, sectors, regions) by predictor
    coupling: Coupling | None
    cells: dict[int, Outcome]  # the land of each sector that has some

    @classmethod
    def made(cls, project: Project, model: Model, period: Period) -> "_Forecasts":
        """Activities are judged over the period's counts, and land over its maps."""
        (start, end), regional, maps = (
            counted_span(project, period),
            regional_part(model),
            project.years(period),
        )
        inputs = regional_inputs(project, start, end, regional)
        observed = observed_activities(project, inputs)
        if not last_counts(observed) and len(maps) < 2:
            raise InputError(
                f"The activities have no year after {start} in the {period} period {start}-{end}. "
                "Add one, or change the period."
            )
        if not is_coupled(project, model) or len(maps) < 2:
            return cls(regional, inputs, observed, _runs(project, model, inputs, None), None, {})
        coupling, _ = Coupling.completed(project, model, maps[0], maps[-1])
        runs = _runs(project, model, coupling.inputs, coupling)
        cells = _land(project, regional, coupling, runs)
        if (start, end) != (maps[0], maps[-1]):
            runs = _runs(project, model, inputs, None)
        return cls(regional, inputs, observed, runs, coupling, cells)

    @property
    def all_jobs(self) -> str:
        """The subject that pools the job sectors."""
        return apart_from(self.inputs.sectors, ALL_JOBS)

    def _outcome(self, sector: int, step: int) -> Outcome:
        predicted = {name: run[step, [sector]] for name, run in self.runs.items()}
        return Outcome(self.inputs.initial[[sector]], self.observed[step, [sector]], predicted)

    def _subjects(self, sectors: dict[int, Outcome]) -> dict[str, Outcome]:
        """The pools, then the sectors."""
        jobs = [outcome for sector, outcome in sectors.items() if not self.inputs.residents[sector]]
        pools = {"": list(sectors.values())} | ({self.all_jobs: jobs} if 1 < len(jobs) < len(sectors) else {})
        named = {self.inputs.sectors[sector]: outcome for sector, outcome in sectors.items()}
        return {name: Outcome.pooled(parts) for name, parts in pools.items() if parts} | named

    def _judged(self) -> Iterator[tuple[str, str, Outcome]]:
        last = {sector: self._outcome(sector, step) for sector, step in last_counts(self.observed).items()}
        for measure, sectors in zip(REGIONAL_MEASURES, (last, self.cells), strict=True):
            for subject, outcome in self._subjects(sectors).items():
                yield measure, subject, outcome

    def scores(self) -> Rows:
        for measure, subject, outcome in self._judged():
            for predictor, *score in outcome.scores():
                yield predictor, measure, subject, *score

    def verdict(self) -> Rows:
        for measure, subject, outcome in self._judged():
            for rival, model, naive, verdict in outcome.verdicts():
                yield measure, subject, rival, model, naive, *verdict

    def activities(self) -> Rows:
        yield from with_intervals(activity_table(self.inputs, self.runs["model"]), self.model).itertuples(
            index=False
        )

    def _last_year(self) -> Iterator[tuple[str, int, int, Floats, Floats, Floats]]:
        """predictor, sector, step, predicted, low and high; only the model has an interval."""
        for sector, step in last_counts(self.observed).items():
            spread = self.model.sector(self.inputs.sectors[sector]).spread
            for name, run in self.runs.items():
                interval = prediction_interval(run[step, sector], spread if name == "model" else None, step)
                yield name, sector, step, run[step, sector], *interval

    def predictions(self) -> Rows:
        inputs = self.inputs
        for name, sector, step, *predicted in self._last_year():
            for region, *values in zip(
                inputs.ids, inputs.initial[sector], self.observed[step, sector], *predicted, strict=True
            ):
                yield name, inputs.sectors[sector], region, inputs.start + step, *values

    def statistics(self) -> Rows:
        for name, sector, step, predicted, low, high in self._last_year():
            observed = self.observed[step, sector]
            inside = np.isclose(np.clip(observed, low, high), observed, rtol=1e-9)
            coverage = np.nan if np.isnan(low).any() else inside.mean()
            found = error_statistics(predicted, observed, self.inputs.initial[sector])
            yield name, self.inputs.sectors[sector], *found.values(), coverage

    def tests(self) -> Rows:
        for sector, step in last_counts(self.observed).items():
            predicted, observed = self.runs["model"][step, sector], self.observed[step, sector]
            for row in significance_tests(predicted, observed, self.inputs.initial[sector]):
                yield self.inputs.sectors[sector], *row

    def lead_time(self) -> Rows:
        for step in range(1, self.inputs.steps + 1):
            counted = np.flatnonzero(~np.isnan(self.observed[step, :, 0])).tolist()
            for subject, outcome in self._subjects({s: self._outcome(s, step) for s in counted}).items():
                for name in self.runs:
                    missed = outcome.missed(name)
                    mad = missed.sum() / outcome.observed.size
                    yield name, subject, self.inputs.start + step, step, outcome.of_growth(missed), mad

    def land(self) -> Rows:
        inputs = self.coupling.inputs if self.coupling else self.inputs
        for sector, outcome in self.cells.items():
            for name, predicted in outcome.predicted.items():
                for region, *cells in zip(
                    inputs.ids, outcome.initial[0], outcome.observed[0], predicted[0], strict=True
                ):
                    yield name, inputs.sectors[sector], region, inputs.start + inputs.steps, *cells

    def unmet(self) -> Rows:
        if not self.coupling:
            return
        inputs, sector_land = self.coupling.inputs, self.coupling.sector_land
        for step, year in enumerate(zip(self.coupling.wanted, self.coupling.placed, strict=True)):
            wanted, placed = map(sector_land.by_sector, year)
            for sector, region in np.argwhere(wanted > placed):
                names = inputs.ids[region], inputs.sectors[sector]
                yield inputs.start + step, *names, wanted[sector, region], placed[sector, region]


def _land(
    project: Project, model: RegionalModel, coupling: Coupling, runs: dict[str, Floats]
) -> dict[int, Outcome]:
    """The model's cells as placed, the others' as demanded. Naive forecasts of activity keep its density."""
    inputs, sector_land = coupling.inputs, coupling.sector_land
    predicted = {}
    for name, run in runs.items():
        densities = [Density() if name in RIVALS else model.sector(s).density for s in inputs.sectors]
        wanted = whole_cells(sector_land.demand(inputs, densities, run, inputs.steps))
        predicted[name] = sector_land.by_sector(coupling.placed[-1] if name == "model" else wanted)
    initial = sector_land.by_sector(sector_land.cells)
    predicted["no_change"] = initial
    if "calibration" in project.periods and len(years := project.years("calibration")) > 1:
        first, last = (observed_land(project, years[0], year) for year in (years[0], years[-1]))
        change = sector_land.by_sector(last - first) * inputs.steps / (years[-1] - years[0])
        predicted["land_trend"] = np.maximum(initial + change, 0).round()
    observed = sector_land.by_sector(observed_land(project, inputs.start, inputs.start + inputs.steps))
    return {
        s: Outcome(initial[[s]], observed[[s]], {n: p[[s]] for n, p in predicted.items()})
        for s in sector_land.sectors
    }
