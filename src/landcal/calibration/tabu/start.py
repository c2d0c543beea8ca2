"""The estimated start of the tabu search: a likelihood fit as a classic model, and its amount of change."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from landcal.calibration.dubious import trusted_cells
from landcal.calibration.likelihood.bases import tidy
from landcal.calibration.likelihood.fit import fit_log_odds
from landcal.calibration.likelihood.prior import MOST_INTERVALS
from landcal.calibration.likelihood.sample import interval
from landcal.calibration.tabu.diagnosis import move
from landcal.calibration.tabu.projection import CUT_OFF, UNIT, Projection
from landcal.potential.classic import forbidden_changes
from landcal.potential.constraints import Constraints
from landcal.potential.fitted.amount import expected_change
from landcal.potential.fitted.layers import spaced_years
from landcal.potential.kernel import FIXED
from landcal.simulation.forecast import iterate_years, most_likely
from landcal.study.arrays import Floats
from landcal.study.model import Curve, Model, Rules
from landcal.study.project import Project
from landcal.study.seeds import stream
from landcal.workers import on_threads

_LEAST_EXCHANGE = 0.02  # of all change
_FLICKER = 0.3  # what a cell's further changes count for
_SLACK = 1.05  # times the aim is near enough
_INERTIAS = (-1.0, 0.0, 1.0, 2.0, 4.0, 8.0, 20.0, 100.0)  # further log odds, which bracket the one sought
_HALVINGS = 4
_NOISES = (0.4, 0.2, 0.1, 0.05, 0.025)  # scales of the random term in log odds, tried in turn
_NOISY = 1.2  # the most that a realisation changes, against the run without randomness


def estimated(project: Project, model: Model, seed: int) -> Model:
    """Rules, accessibility and suitability from the maps. What the modeller fixed or gave stays."""
    constraints, legend = Constraints(project.calibration), project.legend
    first, last = last_interval(project)
    # Its own totals, since a table may ask for other change than the maps show.
    project = replace(project, demand=None, regions=None, placements=())
    given = replace(
        model, rules={pair: own for pair, own in model.rules.items() if constraints.is_fixed(*pair)}
    )
    plain = Model(radius=model.radius, allocation="optimal", forbidden=model.forbidden)
    chances = most_likely(project, fit_log_odds(project, plain, seed).without_memory(), first, last).chances
    assert chances is not None
    rules, links, factors = dict(_vacant_rules(project)), list(model.accessibility), list(model.suitability)
    streams = stream(seed + 1, "estimate").spawn(len(legend.functions))
    for function, chance, rng in zip(legend.functions, chances, streams, strict=False):
        own = Projection(project, given, function, first, chance, rng).model()
        rules |= own.rules
        links += own.accessibility
        factors += own.suitability
    free = {pair: own for pair, own in rules.items() if not constraints.is_fixed(*pair)}
    return replace(
        model,
        rules={**constraints.apply(free), **given.rules},
        accessibility=tuple(links),
        suitability=tuple(factors),
        deterministic_vacant=True,
        effects=(),
        layers={},
    )


def last_interval(project: Project) -> tuple[int, int]:
    *_, first, last = spaced_years(project.years("calibration"))
    return first, last


def _transitions(project: Project, start: int, end: int) -> Floats:
    """(from, to) cells of the dynamic classes."""
    span, uses = interval(project, trusted_cells(project), start, end), len(project.legend.dynamic)
    told = span.before != FIXED
    pairs = span.before[told].astype(np.intp) * uses + span.after[told]
    return np.bincount(pairs, minlength=uses**2).reshape(uses, uses).astype(float)


def _vacant_rules(project: Project) -> Rules:
    """As in Metronamica, weights at distance 0 alone. Land that is given up goes where it mostly went."""
    names, functions = project.legend.named(project.legend.dynamic), len(project.legend.functions)
    left = _transitions(project, *last_interval(project))[:functions, functions:] + 1
    shares = left / left.sum(axis=1, keepdims=True)
    rules = {(name, name): Curve((0.0,), (1.0,)) for name in names[functions:]}
    for (source, target), share in np.ndenumerate(shares if shares.shape[1] > 1 else shares[:0]):
        rules[names[functions + target], names[source]] = tidy(Curve((0.0,), (share,)))
    return rules


def _changed(project: Project, model: Model, seed: int) -> float:
    """The cells that a run changes, and more for those that change again, since that is flicker."""
    events = 0
    for state in iterate_years(project, replace(model, regional=None), *last_interval(project), seed):
        events += len(state.run.changed)
    cells = int(np.count_nonzero(state.landuse != project.observed(state.run.start)))
    return cells + _FLICKER * (events - cells)


def _at_rest(project: Project) -> Project:
    """An interval that starts from the last map, and in which demand stands still."""
    first, last = last_interval(project)
    span = last, 2 * last - first
    maps = dict.fromkeys(span, project.observed(last))
    return replace(
        project, landuse=maps, periods={"calibration": span}, demand=None, regions=None, placements=()
    )


def _amounts(project: Project, model: Model) -> tuple[float, float]:
    """The change that the last interval's totals force, and the exchange of the quietest interval."""
    legend, spans = (
        project.legend,
        list(pairwise(spaced_years(project.years("calibration"))))[-MOST_INTERVALS:],
    )
    tables, years = np.array([_transitions(project, *span) for span in spans]), np.diff(spans)[:, :, None]
    odds = tables / (tables.diagonal(axis1=1, axis2=2)[:, :, None] + 1) * np.sqrt(years[-1] / years)
    odds *= ~forbidden_changes(project, model)[:, legend.dynamic].T
    held = tables[-1].sum(axis=1)
    growth = (tables[-1].sum(axis=0) - held)[: len(legend.functions)]
    forced = max(growth[growth > 0].sum(), -growth[growth < 0].sum())
    gross = min(expected_change(own + 1e-9, held.astype(np.int64), growth) for own in odds)
    return float(forced) + 1, max(gross - forced, _LEAST_EXCHANGE * gross) + 1


def with_inertia(project: Project, model: Model) -> Model:
    """With the least inertia at which the run without randomness changes no more than it should.

    Slower growth raises the cut-offs, so that more cells are given up. A run at rest is therefore tried too.
    """
    legend, constraints = project.legend, Constraints(project.calibration)
    (forced, exchange), at_rest = _amounts(project, model), _at_rest(project)
    pairs = [(name, name) for name in legend.named(legend.functions) if not constraints.is_fixed(name, name)]

    def shifted(more: float) -> Model:
        firmer = {pair: tidy(move(model.rules.get(pair), "a", more * UNIT, model.radius)) for pair in pairs}
        return replace(model, rules={**model.rules, **firmer})

    def changed(more: float) -> float:
        """As a multiple of the aim."""
        own = shifted(more).without_randomness()
        moving, resting = on_threads(lambda span: _changed(span, own, 0), (project, at_rest))
        return max(moving / (forced + exchange), resting / exchange)

    tried: dict[float, float] = {}
    for more in _INERTIAS[1:]:
        tried[more] = changed(more)
        # With too much inertia land changes hands by way of vacant land, which is more change again.
        if not _SLACK < tried[more] <= 1.1 * min(tried.values()):
            break
    enough = _SLACK * max(1, min(tried.values()))
    low, high = next(pair for pair in pairwise(_INERTIAS) if tried[pair[1]] <= enough)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if changed(middle) <= enough else (middle, high)
    return shifted(high)


def with_random_term(project: Project, model: Model, seed: int) -> Model:
    """With the largest alpha that adds little to the amount of change. The amplitude is Metronamica's, 1.

    For a small alpha, the random term moves a potential by alpha / 2 of itself times a Gumbel variate.
    """
    most = _NOISY * _changed(project, model.without_randomness(), 0)
    for noise in _NOISES:
        model = replace(model, alpha=round(2 * noise / CUT_OFF, 4), amplitude=1.0)
        if _changed(project, model, seed) <= most:
            break
    return model
