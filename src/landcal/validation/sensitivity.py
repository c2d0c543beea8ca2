"""Which parameters matter, how far each can move, and which rules keep their sign."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from landcal.calibration.calibrate import calibrate
from landcal.calibration.objective import Objective
from landcal.errors import InputError
from landcal.potential.classic import complete_rules, dynamics, forbidden_transitions, is_classic
from landcal.potential.fitted.model import FittedPotentialModel, is_fitted
from landcal.potential.neighbourhood import rings, summed_effects
from landcal.potential.suitability import driver_values
from landcal.progress import task
from landcal.regional.activities import counted_span, observed_activities, regional_inputs
from landcal.regional.scores import errors, growth_not_captured
from landcal.regional.simulator import Simulator, regional_part
from landcal.study.arrays import Floats
from landcal.study.compatibility import require_fit
from landcal.study.memory import within_memory
from landcal.study.model import Curve, Model, SiteEffect
from landcal.study.project import Project
from landcal.study.regional_parameters import POWERS
from landcal.study.seeds import folded, run_seeds
from landcal.validation.result import Sensitivity
from landcal.validation.tables import mean
from landcal.validation.validate import remembers
from landcal.workers import Team

SPAN = 0.25  # Morris moves each parameter by up to this share of its value
# Weights at distance 0 are large and act by their differences: a wide span would wreck every sample.
NARROW_SPANS = {"inertia": 0.05, "conversion": 0.05}
RANGED = 20  # ranges are found for this many of the most influential parameters
RANGED_FITTED = 8  # each of which stands for many curves
LADDERS = (
    (0.98, 0.95, 0.9, 0.75, 0.5, 0.25, 0.0),
    (1.02, 1.05, 1.1, 1.25, 1.5, 2.0, 4.0),
)  # the factors tried
LEAST_TOLERANCE = 0.02  # of the score
_NOISE_RUNS = 5


class Parameter(NamedTuple):
    """A number, or a part of a curve that is scaled as one. `of` is a class, a layer or a power."""

    kind: str
    on: str = ""
    of: str = ""

    def __str__(self) -> str:
        wording = {"inertia": "Inertia of {on}", "conversion": "Ease of conversion to {on}"}
        plain = "{kind}: {of} on {on}" if self.of else "{kind}: {on}" if self.on else "{kind}"
        return wording.get(self.kind, plain).format(kind=self.kind.capitalize(), on=self.on, of=self.of)


Factors = Mapping[Parameter, float]
_AMPLITUDE, _ALPHA = Parameter("random amplitude"), Parameter("random exponent")


def automaton_parameters(model: Model) -> dict[Parameter, float]:
    """Each parameter that is not 0, with its value; for a curve, the weight that is farthest from 0."""
    found: dict[Parameter, float] = {}
    for parameter, values in _automaton_values(model):
        found[parameter] = float(max([found.get(parameter, 0.0), *values], key=abs))
    return {parameter: value for parameter, value in found.items() if value}


def _automaton_values(model: Model) -> Iterator[tuple[Parameter, tuple[float, ...]]]:
    for (on, of), curve in model.rules.items():
        weights = _split(curve).y
        yield _at_zero(on, of), weights[:1]
        yield _around(model, on, of), weights[1:]
    for effect in model.effects:
        yield _of_effect(model, effect), effect.curve.y
    for link in model.accessibility:
        yield Parameter("accessibility", link.on, link.network), (link.decay,)
    if model.alpha and model.amplitude:
        yield from ((_AMPLITUDE, (model.amplitude,)), (_ALPHA, (model.alpha,)))


def acting(project: Project, model: Model) -> Model:
    """The automaton without the parts that cannot act in the calibration period; to list, not to run."""
    legend, (start, *_, end) = project.legend, project.years("calibration")
    model = model if remembers(project, model, start) else model.without_memory()
    present = _present(project, end)
    # A class that takes whatever is left has no classic potential, and so no weights.
    weighed = len(dynamics(project, model).weights) if is_classic(model) else None
    chosen = set(legend.named(legend.dynamic)[:weighed]) & present
    changing, barred = set(legend.named(legend.dynamic)) & present, forbidden_transitions(project, model)
    distances = rings(model.radius).distance[1:]

    def rule(on: str, of: str, curve: Curve) -> Curve:
        converts = of in changing and (of, on) not in barred
        reaches = of in present and curve.weight(distances).any()
        return Curve(curve.x, (curve.y[0] * converts, *(y * reaches for y in curve.y[1:])))

    def exists(driver: str) -> bool:
        return driver_values(project, driver, end - 1) is not None

    return replace(
        model,
        rules={pair: rule(*pair, _split(curve)) for pair, curve in model.rules.items() if pair[0] in chosen},
        effects=tuple(e for e in model.effects if e.on in chosen and (e.kind != "driver" or exists(e.layer))),
        accessibility=tuple(
            a for a in model.accessibility if a.on in chosen and a.weight and exists(a.network)
        ),
    )


def _present(project: Project, end: int) -> set[str]:
    """The classes that a run over the calibration period can hold."""
    legend, names = project.legend, project.legend.names
    first, *later = (project.observed(year) for year in project.years("calibration"))
    return {
        *legend.named(legend.having("vacant")),
        *(name for position, name in enumerate(names) if (first == position).any()),
        *(names[function] for function in legend.functions if any((m == function).any() for m in later)),
        *(placement.feature for placement in project.placements if placement.year <= end),
        *(() if project.demand is None else project.demand["class"]),
    }


def _at_zero(on: str, of: str) -> Parameter:
    return Parameter("inertia" if on == of else "conversion", on)


def _around(model: Model, on: str, of: str) -> Parameter:
    """A fitted model has hundreds of curves, too many to screen one by one. Like ones move together."""
    return Parameter("neighbourhood", on, "" if is_fitted(model) else of)


def _of_effect(model: Model, effect: SiteEffect) -> Parameter:
    if not is_fitted(model):
        return Parameter("site effect", effect.on, effect.layer)
    return Parameter(effect.kind, effect.layer if effect.kind == "driver" else effect.on)


def _studied(project: Project, model: Model) -> Model:
    """The automaton as it is scored: a fitted one by its most likely run, a user's own with its `terms`."""
    model = replace(model, regional=None)
    if model.potential is None or is_classic(model) or is_fitted(model):
        model = replace(model, rules=complete_rules(model, project.legend))
        return model.without_randomness() if is_fitted(model) else model
    if not {term.curve for term in model.potential.terms(model)} & {
        *model.rules.values(),
        *(effect.curve for effect in model.effects),
    }:
        raise InputError(
            f"Sensitivity varies a model's rules and site effects, and the terms of "
            f"{type(model.potential).__name__} name none. Keep its curves in Model.rules or Model.effects."
        )
    return model


def _split(curve: Curve) -> Curve:
    """The same rule with points at 0 and 1. No cell lies between, so the two parts can be scaled apart."""
    x = (0.0, 1.0, *(x for x in curve.x if x > 1))
    return Curve(x, tuple(curve.weight(x).tolist()))


def scale_automaton(model: Model, factors: Factors) -> Model:
    """The model with some of its `automaton_parameters` multiplied."""

    def factor(*key: str) -> float:
        return factors.get(Parameter(*key), 1.0)

    def rule(on: str, of: str, curve: Curve) -> Curve:
        around = factor(*_around(model, on, of))
        return Curve(curve.x, (curve.y[0] * factor(*_at_zero(on, of)), *(y * around for y in curve.y[1:])))

    return replace(
        model,
        rules={pair: rule(*pair, _split(curve)) for pair, curve in model.rules.items()},
        effects=tuple(replace(e, curve=e.curve.times(factor(*_of_effect(model, e)))) for e in model.effects),
        accessibility=tuple(
            replace(link, decay=max(link.decay * factor("accessibility", link.on, link.network), 1e-6))
            for link in model.accessibility
        ),
        amplitude=model.amplitude * factor(*_AMPLITUDE),
        alpha=model.alpha * factor(*_ALPHA),
    )


def regional_parameters(model: Model) -> dict[Parameter, float]:
    """The powers, mobility and reaches of each sector that has a power other than 0."""
    found: dict[Parameter, float] = {}
    for sector, own in (model.regional.sectors if model.regional else {}).items():
        values = own.attractiveness
        powers = {Parameter("attraction", sector, name): getattr(values, name) for name in POWERS}
        if any(powers.values()):
            found |= powers | {
                Parameter("mobility", sector): 1 - values.inertia,
                Parameter("reach", sector): values.reach,
                Parameter("reach of moves", sector): values.move_reach,
            }
    return {parameter: value for parameter, value in found.items() if value}


def scale_regional(model: Model, factors: Factors) -> Model:
    """The model with some of its `regional_parameters` multiplied."""
    regional, values = model.regional, regional_parameters(model)
    assert regional is not None
    for parameter, factor in factors.items():
        value = values[parameter] * factor
        update = {
            "attraction": {parameter.of: value},
            "mobility": {"inertia": max(1 - value, 0.0)},
            "reach": {"reach": max(value, 1e-6)},
            "reach of moves": {"move_reach": max(value, 1e-6)},
        }[parameter.kind]
        changed = regional.sector(parameter.on).attractiveness.model_copy(update=update)
        regional = regional.changed(parameter.on, attractiveness=changed)
    return replace(model, regional=regional)


def effects(model: Model) -> dict[tuple[str, str], float]:
    """By (on, of), each rule's weight summed over the neighbourhood, and each regional power."""
    rules = summed_effects(model.rules, model.radius)
    return rules | {(p.on, p.of): v for p, v in regional_parameters(model).items() if p.kind == "attraction"}


@dataclass(frozen=True, eq=False)
class _Probe:
    """The score of a model with some parameters scaled, always on the same random numbers."""

    model: Model
    scale: Callable[[Model, Factors], Model]
    score: Callable[[Model], float]

    def __call__(self, factors: Factors) -> float:
        return self.score(self.scale(self.model, factors))


def sensitivity(project: Project, model: Model | None = None, *, seed: int = 0) -> Sensitivity:
    """Study a model's calibration score. The validation years play no part.

    With maps it is the automaton that is studied, on the calibration objective; without, the regional
    structure, on the share of growth captured. `[validation]` sets `trajectories` and `refits`.
    """
    if "calibration" not in project.periods:
        raise InputError("Sensitivity needs a calibration period. Name one under [periods].")
    project, model = project.until(project.periods["calibration"][1]), model or project.model
    require_fit(model, project)
    studied, seed = model, folded(seed)
    if len(project.years("calibration")) > 1:
        model = _studied(project, model)
        every, acted = automaton_parameters(model), acting(project, model)
        values, pairs = (
            automaton_parameters(acted),
            {pair for pair, effect in effects(acted).items() if effect},
        )
        probe, noise = _Probe(model, scale_automaton, Objective(project, seed)), 0.0
        if not is_fitted(model):
            noise = float(Objective(project, seed, _NOISE_RUNS).scores(model).std(ddof=1))
    else:
        every, noise = regional_parameters(model), 0.0
        values = {p: value for p, value in every.items() if _moves_regions(project, model, p)}
        pairs = {(p.on, p.of) for p in values}
        probe = _Probe(model, scale_regional, partial(_growth_captured, project))
    if not values:
        raise InputError(
            "The model has no parameter that acts in the calibration period. Calibrate it first."
        )
    score = probe({})
    if not np.isfinite(score):
        raise InputError(
            "The calibration score is undefined. Does anything change in the calibration period?"
        )
    tolerance, team = max(2 * noise, LEAST_TOLERANCE * abs(score)), Team(probe)
    with within_memory(project):
        morris = _morris(team, list(values), project.validation.trajectories, seed)
        leading = morris.head(RANGED_FITTED if is_fitted(model) else RANGED)
        ranked = [Parameter(*key) for key in leading[["kind", "on", "of"]].to_numpy()]
        ranges = _ranges(team, {parameter: values[parameter] for parameter in ranked}, score - tolerance)
    signs = _signs(project, model, pairs, seed)
    left_out = pd.DataFrame([p for p in every if p not in values], columns=Parameter._fields)
    return Sensitivity(studied, score, tolerance, morris, ranges, signs, left_out)


def _structure(project: Project, model: Model) -> Floats:
    """The last year's activities without the fit factors, which would mend any structure."""
    inputs = regional_inputs(project, *counted_span(project, "calibration"), regional_part(model))
    return np.asarray(Simulator.of(regional_part(model).as_variant("structure"), inputs).run()[-1])


def _moves_regions(project: Project, model: Model, parameter: Parameter) -> bool:
    """A power of the map's means does not without maps, nor a reach that no potential uses."""
    halved = scale_regional(model, {parameter: 0.5})
    return bool(errors(_structure(project, halved), _structure(project, model)).any())


def _growth_captured(project: Project, model: Model) -> float:
    """The mean over the sectors."""
    inputs, simulated = (
        regional_inputs(project, *counted_span(project, "calibration"), regional_part(model)),
        _structure(project, model),
    )
    sectors = zip(simulated, observed_activities(project, inputs)[-1], inputs.initial, strict=True)
    return 1 - float(mean(np.array([growth_not_captured(*sector) for sector in sectors]))) / 100


def _morris(team: Team[_Probe], varied: list[Parameter], trajectories: int, seed: int) -> pd.DataFrame:
    # Imported here, so that validating does not wait for it.
    from SALib.analyze import morris as morris_analysis
    from SALib.sample import morris as morris_sample

    problem = {
        "num_vars": len(varied),
        "names": [str(number) for number in range(len(varied))],
        "bounds": [[1 - span, 1 + span] for span in (NARROW_SPANS.get(p.kind, SPAN) for p in varied)],
    }
    samples, scores = morris_sample.sample(problem, trajectories, seed=folded(seed, 32)), []
    with task("Screening parameters", len(samples)) as advance:
        for score in team.map(
            _Probe.__call__, (dict(zip(varied, row, strict=True)) for row in samples.tolist())
        ):
            scores.append(score)
            advance(1)
    found = morris_analysis.analyze(problem, samples, np.array(scores), seed=folded(seed, 32))
    table = pd.DataFrame([(str(p), *p) for p in varied], columns=["parameter", *Parameter._fields])
    table = table.assign(
        **{name: np.asarray(found[name]) for name in ("mu_star", "mu_star_conf", "mu", "sigma")}
    )
    return table.sort_values("mu_star", ascending=False, kind="stable", ignore_index=True)


def _ranges(team: Team[_Probe], values: dict[Parameter, float], least: float) -> pd.DataFrame:
    rows = []
    with task("Finding ranges", len(values)) as advance:
        for parameter, ends in zip(values, team.map(_climb, [(p, least) for p in values]), strict=True):
            value = values[parameter]
            (low, open_low), (high, open_high) = ends[:: 1 if value > 0 else -1]
            rows.append((str(parameter), value, value * low + 0.0, value * high + 0.0, open_low, open_high))
            advance(1)
    return pd.DataFrame(rows, columns=["parameter", "value", "low", "high", "open_low", "open_high"])


def _climb(probe: _Probe, job: tuple[Parameter, float]) -> list[tuple[float, bool]]:
    """Down and up, the last factor before the score falls below the least, and whether it never did."""
    (parameter, least), ends = job, []
    for ladder in LADDERS:
        good = list(takewhile(lambda factor: probe({parameter: factor}) >= least, ladder))
        ends.append((good[-1] if good else 1.0, len(good) == len(ladder)))
    return ends


def _folds(model: Model) -> list[dict[tuple[str, str], float]]:
    """The `effects` in each resample of a fitted model, or in each fold that a classic one's log has."""
    if not isinstance(fitted := model.potential, FittedPotentialModel):
        log = model.log.get("folds", pd.DataFrame(columns=["fold", "on", "of", "effect"]))
        return [
            dict(zip(zip(f["on"], f["of"], strict=True), f["effect"], strict=True))
            for _, f in log.groupby("fold")
        ]
    resamples: dict[int, dict[tuple[str, str], Curve]] = {own.resample: {} for own in fitted.deviations}
    for own in fitted.deviations:
        if own.side == "rule":
            resamples[own.resample][own.on, own.of] = own.curve
    found, moves = effects(model), (summed_effects(rules, model.radius) for rules in resamples.values())
    return [{pair: effect + moved.get(pair, 0) for pair, effect in found.items()} for moved in moves]


def _signs(project: Project, model: Model, acting: Collection[tuple[str, str]], seed: int) -> pd.DataFrame:
    """A rule that a fold or a refit leaves out, or at 0, does not agree. A user's own model has no refits."""
    seeds = (
        run_seeds(seed, project.validation.refits + 1)[1:] if is_classic(model) or is_fitted(model) else []
    )
    rows, folds, refits = [], _folds(model), [effects(calibrate(project, seed=own)) for own in seeds]
    for pair, effect in effects(model).items():
        if effect and pair in acting:
            by_fold, by_seed = (
                sum(fit.get(pair, 0) * effect > 0 for fit in fits) for fits in (folds, refits)
            )
            stable = by_fold + by_seed == len(folds) + len(refits) > 0
            rows.append((*pair, effect, len(folds), by_fold, len(refits), by_seed, stable))
    columns = ["on", "of", "effect", "folds", "folds_agreeing", "seeds", "seeds_agreeing", "stable"]
    return pd.DataFrame(rows, columns=columns)
