"""Simulated maps, from this model or any other, judged against an observed map."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landcal.errors import InputError
from landcal.metrics.codes import Coder
from landcal.metrics.contingency import ContingencyTables, contingency
from landcal.metrics.definitions import OUTCOMES, Measure, checked
from landcal.metrics.padded import PaddedGrid
from landcal.metrics.pattern import pattern
from landcal.simulation.demand import Demand
from landcal.study.arrays import NODATA, LandUse
from landcal.study.grid import Grid
from landcal.study.legend import Legend, Role, fill_colours
from landcal.study.occurrence import classes_in
from landcal.study.seeds import run_seeds
from landcal.study.settings import ValidationSettings
from landcal.validation import tables
from landcal.validation.bootstrap import verdicts
from landcal.validation.evaluation import (
    MapEvaluator,
    Predictor,
    PredictorEvaluation,
    Record,
    evaluate_predictors,
)
from landcal.validation.naive import NAIVE, Naive
from landcal.validation.probabilities import judge_probabilities
from landcal.validation.result import Change, Comparison

_FUNCTION: tuple[Role] = ("function",)
_YEAR_AXES = ("year", "time")


def compare_maps(
    actual: Any,
    simulated: Any,
    *,
    original: Any = None,
    mask: Any = None,
    legend: Legend | None = None,
    grid: Grid | None = None,
    halving: float = 2,
    radius: float | None = 4,
    seed: int = 0,
    measures: Iterable[Measure] = (),
) -> Comparison:
    """Judge maps made by any model. Maps and mask are as `fuzzy_kappa` takes them.

    Args:
        actual: The observed map.
        simulated: One map, or the maps of several runs: a list, or an array with a leading axis. Of
            a run with an axis of years, as `simulate` gives it, the last year is judged. Scores are means
            over the runs, and the share of several runs in which a cell changed is scored as its chance.
        original: The map that the runs started from. With it come the measures of change, and a verdict
            against naive predictors that reach the class totals of the first run.
        legend: Names, colours and roles. Without one, every code is a function.
        grid: Where the cells lie, for the report.
        seed: For the naive predictors and the bootstrap.
        measures: Further measures, scored beside the built-in ones.
    """
    runs = _runs(simulated)
    named = {f"simulated map {n}" if len(runs) > 1 else "the simulated map": m for n, m in enumerate(runs, 1)}
    named = {"the actual map": actual, **named} | ({} if original is None else {"the original map": original})
    coder = Coder(named, mask, legend.codes if legend else None)
    maps = [coder.encode(name) for name in named]
    valid = PaddedGrid.common(len(coder.codes), *maps).valid
    if not valid.any():
        raise InputError("No cell has data in every map and lies inside the mask. Check both.")
    if legend is None:
        codes = tuple(sorted(coder.codes))
        names = [f"Class {code}" for code in codes]
        legend = Legend(codes, tuple(names), _FUNCTION * len(codes), fill_colours(names, [""] * len(codes)))
        order = np.full(NODATA + 1, NODATA, np.uint8)
        order[: len(legend)] = np.searchsorted(legend.codes, coder.codes)
        maps = [order[landuse] for landuse in maps]
    start = None if original is None else maps[-1]
    if start is not None and isinstance(simulated, np.ndarray):
        _refuse_bare_years(start[valid], maps[1][valid], maps[-2][valid])
    predictors = {"model": Predictor(maps.__getitem__, range(1, len(runs) + 1))}
    if start is not None:
        # Another model may change any class, so its rivals may too.
        naive = Naive(start, valid.astype(np.int16) - 1, 1, replace(legend, roles=_FUNCTION * len(legend)))
        totals = contingency(maps[1], start, len(legend), valid).sum(1, keepdims=True)
        demand = Demand(totals, np.zeros(len(legend), bool))
        predictors |= naive_predictors(
            naive, demand, run_seeds(seed, ValidationSettings().runs), len(runs) > 1
        )
    reach, absent = math.inf if radius is None else radius, set(range(len(legend))) - classes_in(*maps)
    evaluator = MapEvaluator(legend, maps[0], start, valid, halving, reach, checked(measures), absent)
    records = evaluate_predictors(PredictorEvaluation(predictors, evaluator), "Comparing the maps")
    return conclude(evaluator, records, maps[0], start, grid or Grid(valid.shape), seed)


def _runs(simulated: Any) -> list[Any]:
    """One map for each run. Years are no runs."""
    for axis in _YEAR_AXES:
        if axis in getattr(simulated, "dims", ()):
            years = simulated[axis].values
            simulated = simulated.isel({axis: years == years.max()})
    if not len(simulated) or np.ndim(simulated[0]) < 2:
        return [simulated]
    runs = [run for part in simulated for run in (_runs(part) if hasattr(part, "dims") else [part])]
    years = {run.coords[a].item() for run in runs for a in _YEAR_AXES if a in getattr(run, "coords", ())}
    if len(years) > 1:
        raise InputError(
            "The simulated maps are of different years. Give each run's map of the actual map's year."
        )
    return runs


def _refuse_bare_years(original: LandUse, first: LandUse, last: LandUse) -> None:
    """An array without labels may hold years as well as runs."""
    if np.array_equal(first, original) and not np.array_equal(last, original):
        raise InputError(
            "The first of the simulated maps is the original, so they may be the years of one run. If they "
            "are, give the last; if they are runs, give them as a list."
        )


def naive_predictors(naive: Naive, demand: Demand, seeds: list[int], chances: bool) -> dict[str, Predictor]:
    """No draw of theirs is likelier than another, so location too is scored on their realisations."""
    return {
        name: Predictor(
            partial(getattr(naive, name), demand),
            seeds[:1] if name == "no_change" else seeds,
            chances=partial(naive.chances, name, demand, seeds[0]) if chances else None,
        )
        for name in NAIVE
    }


def conclude(
    evaluator: MapEvaluator,
    records: Mapping[str, Record],
    actual: LandUse,
    original: LandUse | None,
    grid: Grid,
    seed: int,
) -> Comparison:
    """Put the predictors' records together."""
    legend, padded, model = evaluator.legend, evaluator.padded, records["model"]
    laid, whole = (
        evaluator.lay(model.maps["location"]),
        ContingencyTables(model.mean_blocks("location").tables.sum(0)),
    )
    # The realisation that is saved has rows of its own, so that its file can be checked against them.
    saved = {"first_realisation": Record({"pattern": model.values["pattern"][:1]})} if model.exact else {}
    scores, change = tables.scores(evaluator.measures, {**records, **saved}), None
    runs = len(model.values["pattern"])
    if original is not None:
        counted = model.probability is None
        probability = (
            padded.lift(np.divide(model.changes, runs, dtype=np.float32))
            if model.probability is None
            else np.where(padded.valid, model.probability, np.float32(np.nan))
        )
        rivals = {name: record.chances for name, record in records.items() if record.chances}
        with threadpool_limits(1):  # on these small products BLAS's threads only wait for each other
            counts = rivals and {"model": evaluator.count_chances(probability), **rivals}
            chances, verdict = judge_probabilities(counts, seed), _verdict(evaluator, records, scores, seed)
        if rivals:
            verdict = pd.concat([verdict, chances.verdict], ignore_index=True)
            order = {name: place for place, name in enumerate([*records, *saved])}
            scores = pd.concat([scores, chances.scores]).sort_values(
                "predictor", key=lambda names: names.map(order), kind="stable", ignore_index=True
            )
        change = Change(
            original,
            _outcomes(*(padded.crop(landuse) for landuse in (evaluator.original, evaluator.actual, laid))),
            probability,
            tables.resolutions(padded.shape, records),
            tables.transitions(legend, whole),
            verdict,
            evaluator.side,
            chances.reliability,
            chances.toc,
            counted,
        )
    patterns = {"observed": pattern(padded, evaluator.actual)} | {
        name: r.pattern for name, r in records.items()
    }
    return Comparison(
        legend=evaluator.whole_legend,
        grid=grid,
        actual=actual,
        simulated=model.maps["location"],
        realisation=model.maps["pattern"],
        most_likely=model.exact,
        valid=padded.valid,
        runs=runs,
        scores=scores,
        error_matrix=tables.error_matrix(legend, whole),
        classes=tables.classes(legend, whole, model),
        agreement=padded.lift(evaluator.fuzzy["fuzzy_kappa"].mapped(laid)[1]),
        pattern=tables.patterns(legend, patterns),
        enrichment=tables.enrichments(evaluator, evaluator.lay(model.maps["pattern"])),
        change=change,
        measures=tuple(evaluator.further),
    )


def _verdict(
    evaluator: MapEvaluator, records: Mapping[str, Record], scores: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """On location and then on pattern, among the predictors that have maps for each."""
    means, parts = scores[scores["subject"] == ""].set_index(["predictor", "measure"])["value"], []
    for kind in ("location", "pattern"):
        blocks = {name: record.mean_blocks(kind) for name, record in records.items() if kind in record.blocks}
        measures = [measure for measure in evaluator.measures if measure.kind == kind]
        parts.append(
            verdicts(measures, {name: means[name] for name in blocks}, blocks, evaluator.legend, seed)
        )
    return pd.concat(parts, ignore_index=True)


def _outcomes(original: LandUse, actual: LandUse, simulated: LandUse) -> LandUse:
    right, changed, moved = simulated == actual, actual != original, simulated != original
    cases = {"hit": changed & right, "wrong hit": changed & moved, "miss": changed, "false alarm": moved}
    positions = [np.uint8(NODATA), *(np.uint8(OUTCOMES.index(name)) for name in cases)]
    return np.select([original == NODATA, *cases.values()], positions, np.uint8(0))
