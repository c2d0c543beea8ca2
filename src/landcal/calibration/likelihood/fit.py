"""Fitting the fitted model: the study's own curves and the prior's, within the modeller's constraints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy import optimize, special

from landcal.calibration.dubious import dubious_changes
from landcal.calibration.likelihood.bases import GENERAL, tidy
from landcal.calibration.likelihood.local import OLDER, LocalFit
from landcal.calibration.likelihood.patches import fit_patches
from landcal.calibration.likelihood.prior import MOST_INTERVALS, shipped_prior
from landcal.calibration.likelihood.sample import Sample, draw, interval
from landcal.potential.classic import forbidden_changes
from landcal.potential.constraints import Constraints
from landcal.potential.fitted.absent import within, without_absent
from landcal.potential.fitted.effects import add_effects
from landcal.potential.fitted.layers import Layers, free_stretches, spaced_years, uses_on
from landcal.potential.fitted.model import Deviation, FittedPotentialModel, subject
from landcal.potential.fitted.odds import (
    Reference,
    add_factors,
    add_rules,
    against_staying,
    at_cells,
    no_potentials,
    potentials_on,
)
from landcal.potential.kernel import FIXED
from landcal.potential.neighbourhood import rule_weights
from landcal.progress import task
from landcal.study.arrays import Floats, LandUse
from landcal.study.model import Curve, Model, Rules, SiteEffect
from landcal.study.prior import Prior
from landcal.study.project import Project
from landcal.study.seeds import stream
from landcal.workers import on_threads

_INERTIA = 10.0  # log odds. A logit has no zero; this one makes the rules read like classic ones
_CELLS = 14_000  # that stayed, in the sample of each interval
_RESAMPLES = 8
_REFRESH = 10  # years. Odds worked out more often forecast no better, and they are most of the time of a run


def fit_log_odds(project: Project, start: Model, seed: int) -> Model:
    """Fit on the maps of the calibration period. What the modeller fixed stays as it is in `start`."""
    constraints, unit = Constraints(project.calibration), _unit(start, project)
    changing = project.legend.named(project.legend.dynamic)
    pairs = product(changing, project.legend.names)
    fixed = {pair for pair in pairs if constraints.is_fixed(*pair) or not constraints.in_focus(*pair)}
    kept, fewer = _kept(start, fixed, constraints, unit), without_absent(project, start)
    model = _fit(fewer, within(fewer, kept), fixed, unit, seed)
    # An absent class gets only inertia, for the scenario that brings it in.
    inertia = Curve((0.0, 1.0), (_INERTIA * unit, 0.0))
    absent = {(name, name): inertia for name in changing if (name, name) not in fixed}
    effects = (*model.effects, *(own for own in kept.effects if own not in model.effects))
    return replace(model, rules=_filled(model.rules, absent | dict(kept.rules)), effects=effects)


def _filled(rules: Rules, others: Rules) -> Rules:
    return {**rules, **{pair: curve for pair, curve in others.items() if pair not in rules}}


def _fit(project: Project, kept: Model, fixed: set[tuple[str, str]], unit: float, seed: int) -> Model:
    years = spaced_years(project.years("calibration"))[-MOST_INTERVALS - 1 :]
    constraints, prior = Constraints(project.calibration), project.prior or shipped_prior()
    with task("Fitting the curves", 3) as advance:
        samples = _samples(project, kept, years, seed)
        advance(1)
        local = LocalFit(
            project, kept.radius, samples, fixed, [_given(project, kept, unit, own) for own in samples]
        )
        advance(1)
        fitted = _amounts(local, samples, unit)
        effects = (
            *kept.effects,
            *_driver_effects(local, prior),
            *_general_effects(local, prior, constraints),
        )
        model = replace(
            kept, rules=_rules(local, prior, kept.rules, unit, 0), effects=effects, potential=fitted
        )
        scores, present = _log_odds(project, model, years[-2])
        level = _level(scores, present, fitted, project)
        leaping = [
            use
            for use, name in enumerate(local.names[: len(project.legend.functions)])
            if use in local.seen and _may_leap(name, local, constraints)
        ]
        width, leap = fit_patches(
            project,
            (years[-2], years[-1]),
            samples[-1].counts,
            scores,
            present,
            leaping,
            stream(seed, "patches"),
        )
        advance(1)
    earlier = kept.potential.leapfrog if isinstance(kept.potential, FittedPotentialModel) else ()
    leapfrog = (
        *((local.names[use], leap) for use in leaping),
        *(row for row in earlier if (row[0],) * 2 in kept.rules),
    )
    deviations = tuple(_deviations(local, prior, unit, seed))
    fitted = replace(fitted, patch_width=width, leapfrog=leapfrog, deviations=deviations)
    rules = constraints.apply(_rules(local, prior, kept.rules, unit, level))
    return replace(model, rules=rules, potential=fitted, log={"stages": _stages(local)})


def _stages(local: LocalFit) -> pd.DataFrame:
    """McFadden's R2 of the study's own curves, against each transition's base rate."""
    return pd.DataFrame({"stage": ["estimate"], "measure": "deviance_explained", "score": local.explained()})


def _unit(start: Model, project: Project) -> float:
    """A scale on which fitted inertia is like the modeller's, so that fixed rules keep their standing."""
    if isinstance(start.potential, FittedPotentialModel):
        return start.potential.unit
    names = project.legend.named(project.legend.dynamic)
    inertia = [float(start.rules[name, name].weight(0)) for name in names if (name, name) in start.rules]
    return float(np.median([weight for weight in inertia if weight > 0] or [100.0])) / _INERTIA


def _kept(start: Model, fixed: set[tuple[str, str]], constraints: Constraints, unit: float) -> Model:
    """The rules and site effects that the modeller fixed, in a model that has no others yet."""
    effects = start.effects
    if not isinstance(start.potential, FittedPotentialModel):  # its effects are weights, on other layers
        effects = tuple(
            replace(
                own,
                layer=own.layer if own.kind == "driver" else f"share of {own.layer}",
                curve=own.curve.times(1 / unit),
            )
            for own in effects
            if own.kind != "memory"
        )

    def stays(effect: SiteEffect) -> bool:
        pair = effect.on, subject(effect)
        if effect.kind == "driver":
            return not (constraints.fits_driver(*pair) or constraints.ignores_driver(*pair))
        return pair in fixed and not constraints.is_ignored(*pair)

    rules = {pair: curve for pair, curve in start.rules.items() if pair in fixed}
    return replace(start, rules=rules, effects=tuple(filter(stays, effects)), layers={}, amplitude=1.0)


def _samples(project: Project, model: Model, years: Sequence[int], seed: int) -> list[Sample]:
    trusted = project.valid() & ~dubious_changes(project, years).implausible
    jobs = zip(pairwise(years), stream(seed, "estimate").spawn(len(years) - 1), strict=True)
    return list(
        on_threads(
            lambda job: draw(project, model, interval(project, trusted, *job[0]), _CELLS, job[1]), jobs
        )
    )


def _given(project: Project, kept: Model, unit: float, sample: Sample) -> Floats:
    """(dynamic classes, cells): what the fixed curves add, weights at distance 0 and memory aside."""
    if not (kept.rules or kept.effects):
        return np.zeros(sample.factors.shape)
    total = no_potentials(project)
    landuse = project.observed(sample.start)
    weights = rule_weights(project.legend, kept.rules, kept.radius) / unit
    weights[..., 0] = 0
    layers = Layers(project, landuse, sample.start, sample.start)
    add_rules(total, layers.stretches, landuse, weights, kept.radius)
    add_effects(total, uses_on(project, landuse, sample.start), layers, kept.without_memory().effects)
    return at_cells(total, sample.cells)


def _amounts(local: LocalFit, samples: Sequence[Sample], unit: float) -> FittedPotentialModel:
    """The observed odds of each transition, over an interval of the usual length.

    The mean is geometric, since a transition that only one interval shows is mostly a change of mapping.
    """
    weights = OLDER ** np.arange(len(samples))[::-1]
    years = round(np.average([sample.years for sample in samples], weights=weights))
    logs = np.log1p([sample.counts * np.sqrt(years / sample.years) for sample in samples])
    moves = np.expm1(np.average(logs, axis=0, weights=weights))
    stays = np.average([sample.counts.diagonal() for sample in samples], axis=0, weights=weights) + 1
    rows = (
        (local.names[a], local.names[b], float(f"{moves[a, b] / stays[a]:.4g}"))
        for a, b in local.pairs
        if moves[a, b]
    )
    return FittedPotentialModel(unit, years, max(years, _REFRESH), tuple(rows))


def _rules(local: LocalFit, prior: Prior, kept: Rules, unit: float, level: float) -> Rules:
    """Inertia is the same for all classes, and the weights of conversion carry each transition's constant."""
    names, rules = local.names, dict(kept)
    at_zero = {
        (name, name): _INERTIA
        if (name, name) not in local.fixed
        else float(kept[name, name].weight(0)) / unit
        if (name, name) in kept
        else 0.0
        for name in names
    }
    for source, target in local.pairs:
        own = prior.base_weight * local.base[source, target] + prior.local_weight * local.constant(
            (source, target), local.coefficients
        )
        # Policy and the fixed curves act in full, so the constant makes up for their mean in full.
        at_zero[names[target], names[source]] = (
            own + level - local.transitions[source, target].mean_offset + at_zero[(names[source],) * 2]
        )
    for pair, curve in _curves(local, at_zero, prior.local_weight * local.coefficients).items():
        rules[pair] = tidy(curve.times(unit))
    return rules


def _curves(local: LocalFit, at_zero: dict[tuple[str, str], float], coefficients: Floats) -> Rules:
    around = {
        (local.names[term.on], term.of): term.basis.curve(coefficients[term.coefficients]).points[1:]
        for term in local.terms
        if term.kind == "rule" and coefficients[term.coefficients].any()
    }
    pairs = (pair for pair in {**at_zero, **around} if pair not in local.fixed)
    return {pair: Curve.through([(0, at_zero.get(pair, 0)), *around.get(pair, [(1, 0)])]) for pair in pairs}


def _driver_effects(
    local: LocalFit, prior: Prior, coefficients: Floats | None = None
) -> Iterator[SiteEffect]:
    coefficients = prior.local_weight * (local.coefficients if coefficients is None else coefficients)
    for term in local.terms:
        if term.kind != "rule" and (own := coefficients[term.coefficients]).any():
            yield SiteEffect(local.names[term.on], "driver", term.of, tidy(term.basis.curve(own)), term.kind)


def _general_effects(local: LocalFit, prior: Prior, constraints: Constraints) -> Iterator[SiteEffect]:
    """For each class and general term, the sum of the prior's curve and the study's own."""
    given: dict[tuple[str, str], Curve] = {
        (own.side, own.layer): Curve(own.values, own.log_odds) for own in prior.curves
    }
    for use, term in product(local.seen, GENERAL):
        name = local.names[use]
        layer = term.layer_of(name)
        if (name, layer.of) in local.fixed or (layer.family == "memory" and not constraints.settings.memory):
            continue
        own = term.basis(1).curve(np.array([prior.local_weight * local.slope(term, use)]))
        general = given.get((term.side, str(term.layer)), own.times(0))
        x = sorted({*own.x, *general.x})
        curve = Curve.through(
            zip(x, np.interp(x, own.x, own.y) + np.interp(x, general.x, general.y), strict=True)
        )
        effect = constraints.conform_effect(
            SiteEffect(name, layer.family, str(layer), tidy(curve), term.side)
        )
        if any(effect.curve.y):
            yield effect


def _may_leap(name: str, local: LocalFit, constraints: Constraints) -> bool:
    return (name, name) not in local.fixed and not constraints.shape(name, name)


def _log_odds(project: Project, model: Model, year: int) -> tuple[Floats, LandUse]:
    """The log odds on the map of a year, and its dynamic classes."""
    scores = no_potentials(project)
    present = potentials_on(project, model, year, Reference(year, project.observed(year)), year, scores)
    forbidden = forbidden_changes(project, model)[:, project.legend.dynamic]
    against_staying(scores, present, free_stretches(project, year), forbidden)
    add_factors(scores, project, model, year, present)
    return scores, present


def _level(scores: Floats, present: LandUse, fitted: FittedPotentialModel, project: Project) -> float:
    """What all log odds lack for as much to change as was observed. No run depends on it much."""
    cells = np.flatnonzero(present != FIXED)
    cells = cells[:: 1 + len(cells) // 50_000]
    source, odds = present.take(cells), np.full(scores.shape[1], 1e-6)
    for name, _, own in fitted.transitions:
        odds[project.legend.named(project.legend.dynamic).index(name)] += own
    others = np.where(np.arange(len(odds))[:, None] == source, -np.inf, at_cells(scores, cells))
    leaving, wanted = special.logsumexp(others, axis=0), (odds / (1 + odds))[source].sum()
    found = optimize.minimize_scalar(
        lambda level: abs(np.log((special.expit(leaving + level).sum() + 1e-9) / (wanted + 1e-9))),
        bounds=(-15, 15),
        method="bounded",
    )
    return round(float(found.x), 2)


def _deviations(local: LocalFit, prior: Prior, unit: float, seed: int) -> Iterator[Deviation]:
    names = local.names
    for resample, moved in enumerate(local.resampled(stream(seed, "resample"), _RESAMPLES), 1):
        at_zero = {
            (names[b], names[a]): prior.local_weight
            * (local.constant((a, b), moved) - local.constant((a, b), 0 * moved))
            for a, b in local.pairs
        }
        for (on, of), curve in _curves(local, at_zero, prior.local_weight * moved).items():
            if any(curve.y):
                yield Deviation(resample, "rule", on, of, tidy(curve.times(unit)))
        for effect in _driver_effects(local, prior, moved):
            yield Deviation(
                resample, "gain" if effect.side == "gain" else "loss", effect.on, effect.layer, effect.curve
            )
