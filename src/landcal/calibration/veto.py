"""Seeing which rules calibration changed, and taking a change back."""

from dataclasses import replace

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.potential.fitted.model import FittedPotentialModel, is_fitted, subject
from landcal.potential.neighbourhood import rings
from landcal.study.model import CalibrationLog, Curve, Model, Rules, SiteEffect

_NONE = Curve((0.0,), (0.0,))


def changed_rules(start: Rules, model: Model) -> pd.DataFrame:
    """For each changed rule, its weight at distance 0 and its sum over the neighbours, before and after."""
    distance, size, *_ = rings(model.radius)
    rows = []
    for pair in dict.fromkeys([*start, *model.rules]):
        old, new = (rules.get(pair, _NONE).weight(distance) for rules in (start, model.rules))
        if not np.array_equal(old, new):
            rows.append((*pair, old[0], new[0], old[1:] @ size[1:], new[1:] @ size[1:]))
    return pd.DataFrame(
        rows, columns=["on", "of", "at_0_before", "at_0_after", "around_before", "around_after"]
    )


def given_rules(start: Model, whole: Rules, fitted: Model) -> Rules:
    """What a veto in a fitted model returns to: the modeller's own rules, and those that were frozen.

    Neither the defaults that complete them to the `whole` set are the modeller's, nor an earlier fit's rules.
    """
    if is_fitted(start):
        return CalibrationLog.of(start.log).start_rules or {}
    return {pair: own for pair, own in whole.items() if pair in start.rules or fitted.rules.get(pair) == own}


def veto(model: Model, on: str, of: str) -> Model:
    """The model with the pull of one class, or of a driver, on a class as it was before calibration.

    In a fitted model every site effect that involves the two goes as well, at whatever distance it acts.
    The weight at distance 0, which is inertia or a transition's constant, stays unless the modeller gave one.
    In a classic model a driver loses its suitability curve or its accessibility, also if that was given.
    """
    log, fitted = CalibrationLog.of(model.log), model.potential
    if (start := log.start_rules) is None:
        raise InputError("This model was not calibrated, so there is no change to veto.")

    def is_named(name: str) -> bool:
        return of in (name, name.partition(": ")[0])  # a network stands for its link types too

    gone = {own.layer for own in model.effects if own.kind == "driver" and is_named(own.layer)} | {of}
    effects = tuple(own for own in model.effects if own.on != on or _subject(model, own) not in gone)
    factors = tuple(own for own in model.suitability if (own.on, own.driver) != (on, of))
    links = tuple(own for own in model.accessibility if fitted or own.on != on or not is_named(own.network))
    untouched = (effects, factors, links) == (model.effects, model.suitability, model.accessibility)
    rule, found = start.get((on, of)), model.rules.get((on, of))
    if is_fitted(model) and found:
        rule = _with_constant(rule or _NONE, found)
    if rule == found and untouched:
        constant = " A weight at distance 0 stays; to stop a transition, use `forbid`."
        raise InputError(
            f"Calibration did not change a rule or an effect on {on!r} of {of!r} that a veto can undo. Check "
            f"the names and their order.{constant * bool(is_fitted(model) and found)}"
        )
    for name in gone:
        fitted = fitted.without(on, name) if isinstance(fitted, FittedPotentialModel) else fitted
    rules = {pair: curve for pair, curve in {**model.rules, (on, of): rule}.items() if curve}
    vetoed = replace(
        model, rules=rules, effects=effects, suitability=factors, accessibility=links, potential=fitted
    )
    return replace(vetoed, log=log.with_tables(changed_rules=changed_rules(start, vetoed)))


def _with_constant(given: Curve, fitted: Curve) -> Curve | None:
    """The given rule, with the fitted weight at distance 0 unless it has one; None if that is all zero."""
    constant = float(fitted.weight(0))
    if given == fitted or (given.x[0] == 0 and given.y[0]):
        return given
    around = [(1, float(given.weight(1))), *(point for point in given.points if point[0] > 1)]
    rule = Curve.through([(0, constant), *around])
    return rule if any(rule.y) else None


def _subject(model: Model, effect: SiteEffect) -> str:
    if is_fitted(model):
        return subject(effect)
    return effect.layer.rpartition(" within ")[0] if effect.kind == "surroundings" else effect.layer
