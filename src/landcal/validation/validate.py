"""A model judged on each period of a project, beside the naive predictors."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landcal.calibration.dubious import dubious_changes
from landcal.errors import InputError
from landcal.metrics.definitions import Measure, checked
from landcal.potential.fitted.absent import vacant_in_use
from landcal.potential.fitted.model import FittedPotentialModel, is_fitted
from landcal.potential.sites import in_force
from landcal.regional.scores import LAND_RIVALS, RIVALS
from landcal.simulation.coupling import constant_share_demand, is_coupled
from landcal.simulation.demand import yearly_demand, zone_count, zone_map
from landcal.simulation.forecast import final_map, most_likely, most_likely_years
from landcal.study import limits
from landcal.study.arrays import LandUse, Mask, Shares
from landcal.study.compatibility import last_year_seen, require_fit
from landcal.study.memory import within_memory
from landcal.study.model import Model
from landcal.study.occurrence import unreachable
from landcal.study.project import Period, Project
from landcal.study.seeds import run_seeds
from landcal.validation.bootstrap import COLUMNS
from landcal.validation.evaluation import (
    MapEvaluator,
    Predictor,
    PredictorEvaluation,
    Record,
    evaluate_predictors,
)
from landcal.validation.long_run import long_run
from landcal.validation.maps import conclude, naive_predictors
from landcal.validation.naive import NAIVE, Naive
from landcal.validation.regional import validate_regions
from landcal.validation.result import Comparison, DataQuality, LongRun, Validation
from landcal.validation.tables import SCORES, mean
from landcal.workers import meanwhile, on_threads

_CELLS_REALISED, _FEWEST_RUNS = 1e6, 3
_LARGE_RUN = 128 << 20  # bytes


def validate(
    project: Project, model: Model | None = None, *, seed: int = 0, measures: Iterable[Measure] = ()
) -> Validation:
    """Run a model and the naive predictors over each period, and judge them.

    Args:
        project: The study. `[validation]` sets the number of runs and the length of the long run.
        model: By default the project's own.
        seed: The first realisation of a period is the one that `simulate` gives for this seed.
        measures: Further measures of the maps, scored beside the built-in ones.
    """
    model, further = model or project.model, checked(measures)
    require_fit(model, project)
    if not project.periods:
        raise InputError("There is nothing to validate on. Name a calibration period under [periods].")
    periods, quality, future = (
        _judge_maps(project, model, seed, further) if project.landuse else ({}, None, None)
    )
    scores = _by_period({period: found.scores for period, found in periods.items()}, SCORES)
    verdict = _by_period({p: found.change.verdict for p, found in periods.items() if found.change}, COLUMNS)
    regional = validate_regions(project, model) if project.has_activities else None
    if regional:
        scores = pd.concat([scores, regional.scores], ignore_index=True) if periods else regional.scores
    scores = scores.assign(in_sample=_in_sample(project, model, scores))
    return Validation(project, model, seed, scores, verdict, periods, future, quality, regional, further)


def _judge_maps(
    project: Project, model: Model, seed: int, further: tuple[Measure, ...]
) -> tuple[dict[Period, Comparison], DataQuality, LongRun | None]:
    spans = dict(sorted(project.periods.items()))
    if project.has_activities:  # a period may reach beyond its maps
        spans = {period: (own[0], own[-1]) for period in spans if len(own := project.years(period)) > 1}
    # A fitted model makes few runs. On a large map each gets all threads, in the memory of one.
    run = math.prod(project.grid.shape) * limits.run_bytes(len(project.legend.dynamic))
    in_turn = is_fitted(model) and run > _LARGE_RUN
    records: dict[Period, dict[str, Record]] = {}
    far_ahead = meanwhile(partial(long_run, project, model, seed=seed), "Running far ahead", in_turn=in_turn)

    def concluded(period: Period) -> Comparison:
        start, end = spans[period]
        evaluator = _evaluator(project, model, start, end, project.valid(start, end), further)
        maps = project.observed(end), project.observed(start)
        return conclude(evaluator, records[period], *maps, project.grid, seed)

    with within_memory(project), threadpool_limits(1), ExitStack() as stack:
        wait = stack.enter_context(far_ahead) if spans and project.validation.horizon else None
        for period, (start, end) in spans.items():
            records[period] = evaluate_predictors(
                _evaluation(project, model, start, end, seed, further),
                f"Scoring {start}-{end}",
                in_turn=in_turn,
            )
        # Only now, since a comparison's maps would add to the memory of the next period's runs.
        periods = dict(zip(spans, on_threads(concluded, spans), strict=True))
        return periods, _quality(project, records), wait() if wait else None


def _quality(project: Project, records: Mapping[Period, Mapping[str, Record]]) -> DataQuality:
    dubious = dubious_changes(project, sorted(project.landuse))
    careful = [row for period, own in records.items() for row in _quality_scores(period, own)]
    scores = pd.DataFrame(careful, columns=["period", "predictor", "measure", "all_cells", "without_dubious"])
    return DataQuality(dubious.flips, dubious.implausible, dubious.table(), scores)


def _evaluator(
    project: Project, model: Model, start: int, end: int, cells: Mask, further: tuple[Measure, ...] = ()
) -> MapEvaluator:
    maps = project.observed(end), project.observed(start)
    return MapEvaluator(
        project.legend,
        *maps,
        cells,
        further=further,
        absent=unreachable(project, _vacant_in_use(project, model)),
    )


def _vacant_in_use(project: Project, model: Model) -> frozenset[int]:
    if isinstance(model.potential, FittedPotentialModel):
        return vacant_in_use(project, model, model.potential.targets)
    return frozenset(project.legend.having("vacant"))


def _evaluation(
    project: Project, model: Model, start: int, end: int, seed: int, further: tuple[Measure, ...]
) -> PredictorEvaluation:
    legend, seeds = project.legend, run_seeds(seed, _runs(project, model))
    original, valid = project.observed(start), project.valid(start, end)
    if not valid.any():
        raise InputError(f"No cell inside the mask has data in both {start} and {end}. Check the maps.")
    realise, span = partial(final_map, project, model, start, end), (start, end)
    predictors = {"model": Predictor(realise, seeds, partial(_map_and_chances, project, model, *span))}
    if remembers(project, model, start):
        forgetful = partial(_map_alone, project, model.without_memory(), *span)
        predictors["model_without_memory"] = Predictor(realise, (), forgetful)
    coupled = is_coupled(project, model)
    demand = (
        constant_share_demand(project, start, end) if coupled else yearly_demand(project, start, end)[end]
    )
    naive = Naive(original, zone_map(project, start), zone_count(project), legend)
    dubious = dubious_changes(project, sorted(project.landuse)).cells
    sound = valid & ~dubious
    return PredictorEvaluation(
        predictors | naive_predictors(naive, demand, seeds, chances=True),
        _evaluator(project, model, start, end, valid, further),
        _evaluator(project, model, start, end, sound) if dubious.any() and sound.any() else None,
    )


def _runs(project: Project, model: Model) -> int:
    """A fitted model needs realisations only for its pattern, which on a large map a few of them show."""
    settings = project.validation
    if "runs" in settings.model_fields_set or not is_fitted(model):
        return settings.runs
    cells = int(project.valid(min(project.landuse)).sum())
    return int(np.clip(_CELLS_REALISED / max(cells, 1), _FEWEST_RUNS, settings.runs))


def remembers(project: Project, model: Model, start: int) -> bool:
    """Whether memory acts in a run from a year. A fitted model's is of the maps before that year."""
    has_memory = any(effect.kind == "memory" for effect in in_force(model, start).effects)
    return has_memory and not (is_fitted(model) and start == min(project.landuse))


def _map_and_chances(project: Project, model: Model, start: int, end: int) -> tuple[LandUse, Shares | None]:
    found = most_likely(project, model, start, end)
    return found.landuse, found.change


def _map_alone(project: Project, model: Model, start: int, end: int) -> tuple[LandUse, None]:
    return deque(most_likely_years(project, model, start, end), maxlen=1)[0].landuse, None


def _by_period(tables: Mapping[Period, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=["period", *columns])
    return pd.concat(tables, names=["period", None]).reset_index(0).reset_index(drop=True)


def was_fitted_on(project: Project, model: Model, period: Period) -> bool:
    """Whether a model's calibration saw any year after the start of a period."""
    until = last_year_seen(model, project)
    return until is not None and until > project.periods[period][0]


def _in_sample(project: Project, model: Model, scores: pd.DataFrame) -> "pd.Series[bool]":
    """Of the naive predictors only the two trends are fitted, and those on the calibration period."""
    fitted = [period for period in project.periods if was_fitted_on(project, model, period)]
    last = project.periods["calibration"][1] if "calibration" in project.periods else None
    trended = [name for name, (start, _) in project.periods.items() if last is not None and last > start]
    predictor, period = scores["predictor"], scores["period"]
    of_model = ~predictor.isin([*NAIVE, *RIVALS, *LAND_RIVALS]) & period.isin(fitted)
    return of_model | predictor.isin(["damped_trend", "land_trend"]) & period.isin(trended)


def _quality_scores(period: Period, records: Mapping[str, Record]) -> list[tuple[object, ...]]:
    """Rows of `DataQuality.scores`; none if there were no dubious cells to leave out."""
    rows: list[tuple[object, ...]] = []
    for name, record in records.items():
        for measure in record.careful[0] if record.careful else ():
            runs = [
                (every[measure, ""], own[measure])
                for every, own in zip(record.values["location"], record.careful, strict=True)
            ]
            rows.append((period, name, measure, *mean(np.array(runs))))
    return rows
