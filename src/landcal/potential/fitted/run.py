"""One run of the fitted model: log odds, renewed now and then, and a threshold that falls each year."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from landcal.potential.classic import forbidden_changes
from landcal.potential.fitted.amount import Cells, expected_flows, to_chances
from landcal.potential.fitted.effects import effect_parts
from landcal.potential.fitted.errors import LEAP, add_errors
from landcal.potential.fitted.layers import SHORTEST_INTERVAL, Layer, Layers, free_stretches, uses_on
from landcal.potential.fitted.model import FittedPotentialModel
from landcal.potential.fitted.odds import (
    Reference,
    add_factors,
    against_staying,
    no_potentials,
    odds_factors,
    potentials_on,
)
from landcal.potential.fitted.thresholds import STEP, Ranking
from landcal.potential.interface import POLICY, FusedPotentials, Part, Step, rule_parts
from landcal.potential.kernel import FIXED, PotentialInputs, sum_by_zone
from landcal.potential.suitability import driver_epoch, plans_in, zoned_out
from landcal.study.arrays import Floats, Integers, LandUse, Mask
from landcal.study.legend import Legend
from landcal.study.model import Curve, Model, SiteEffect
from landcal.study.project import Project
from landcal.study.seeds import stream

# Without errors the log odds lie closer together, and zoning in full would turn nearly all change away.
_ZONED = 0.4
_SETTLED = 3.0  # log odds of further inertia for a cell that the run has changed before


def realised(model: Model, fitted: FittedPotentialModel, seed: int, legend: Legend) -> Model:
    """The curves of one realisation: with one resample's deviations, and with the pull of far places."""
    resamples = sorted({own.resample for own in fitted.deviations})
    chosen = resamples[stream(seed, "resample").integers(len(resamples))] if resamples else None
    rules, effects = dict(model.rules), list(model.effects)
    acting = {(effect.side, effect.on, effect.layer) for effect in effects if effect.kind == "driver"}
    for resample, side, on, of, curve in fitted.deviations:
        # A curve that the modeller has removed has no deviation either.
        if resample == chosen and side == "rule" and (on, of) in rules:
            x = sorted({*curve.x, *rules[on, of].x})
            rules[on, of] = Curve.through(zip(x, rules[on, of].weight(x) + curve.weight(x), strict=True))
        elif resample == chosen and side != "rule" and (side, on, of) in acting:
            effects.append(SiteEffect(on, "driver", of, curve, side))
    effects += (own for own in leapfrog_effects(fitted.leapfrog) if legend.index(own.on) in legend.dynamic)
    return replace(model, rules=rules, effects=tuple(effects))


def leapfrog_effects(leapfrog: tuple[tuple[str, float], ...]) -> Iterator[SiteEffect]:
    for name, odds in leapfrog:
        yield SiteEffect(
            name, "surroundings", str(Layer("distance", name)), Curve((LEAP, 3), (0, odds)), "gain"
        )


class FittedPotentials(FusedPotentials):
    """Between two refreshes, cells change in the order of their log odds, and each at most once."""

    resolution, largest = STEP, 2.0**26

    def __init__(
        self, project: Project, model: Model, fitted: FittedPotentialModel, start: int, seed: int
    ) -> None:
        self._project, self._fitted, self._start, self._seed = project, fitted, start, seed
        self._amplitude = model.amplitude if model.alpha else 0.0
        self._model = realised(model, fitted, seed, project.legend) if self._amplitude else model
        self._forbidden, legend = forbidden_changes(project, model), project.legend
        self._use_of = legend.use_table
        self._observed = np.zeros((len(legend.dynamic),) * 2)
        for source, target, odds in fitted.transitions:
            if FIXED not in (pair := tuple(self._use_of[[legend.index(source), legend.index(target)]])):
                self._observed[pair] = odds * (not self._forbidden[pair[1], legend.index(source)])
        self._reference = Reference(start, project.observed(start))
        self._scored: list[tuple[Reference, int]] = []  # the years for which odds were worked out
        self._stretches = free_stretches(project, start)
        self._policy: object = None
        self._flows = np.zeros((2, len(legend.dynamic)))  # the gains and losses so far
        self._held: Integers | None = None
        self._seen: dict[int, int] = {}  # the legend position of each dynamic class that the maps show
        self._scores: Floats | None = None  # its memory becomes the ranking's

    def inputs(self, step: Step) -> PotentialInputs:
        """Log odds against staying, with the prices and the inertia that give the year's amount of change."""
        ranking = self._renewed(step)
        added: Floats = np.zeros((2, len(step.classes)), np.float32)
        if step.demand is not None:
            lacking = self._aim(step.year + 1, step.demand.cells.sum(axis=1)) - self._flows
            # A class that is ahead in its gains makes up for it by losing, or the other way round.
            added = ranking.thresholds(*(lacking - np.minimum(lacking.min(axis=0), 0)))
        # Greedy allocation looks only at the functions, so they are measured against vacant land.
        is_greedy = self._model.allocation == "greedy"
        vacant = len(self._project.legend.functions) if is_greedy else FIXED
        return step.plain_inputs(ranking.steps)._replace(added=added, first_vacant=vacant)

    def adjustments(self, step: Step, cells: Integers, parts: Floats) -> Iterator[Part]:
        """To reach the year's amounts, and to break ties."""
        used, added, own = self.values_at(step, cells), self.inputs(step).added, step.present.take(cells)
        stays = np.arange(len(used))[:, None] == own
        threshold = STEP * np.where(stays, added[1, :, None], added[0, :, None])
        total = parts + threshold
        level = np.where(stays, used - total, 0).sum(axis=0)
        with np.errstate(invalid="ignore"):
            rest = np.where(np.isfinite(used), used - total - level, -np.inf)
        settled = step.landuse.take(cells) != self._project.observed(self._start).take(cells)
        for use in range(len(used)):
            yield Part(use, "run", "the year's amount of change", threshold[use])
            yield Part(use, "run", "measured against staying", level)
            yield Part(use, "run", "has changed in this run", np.where(settled, rest[use], 0))
            yield Part(use, "run", "ties and prohibitions", np.where(settled, 0, rest[use]))

    def parts(self, model: Model, step: Step, cells: Integers) -> Iterator[Part]:
        self._move_on(step)
        project, model, (year, landuse) = self._project, self._model, self._reference
        for part in rule_parts(project, model.rules, model.radius, landuse, cells):
            yield part._replace(values=part.values / self._fitted.unit)
        first = Layers(project, project.observed(self._start), self._start, self._start)
        for part in effect_parts(first, (own for own in model.effects if own.kind == "memory"), cells):
            yield part._replace(values=part.values * self._fitted.memory_left(year - self._start))
        yield from effect_parts(
            Layers(project, landuse, self._start, step.year), model.without_memory().effects, cells
        )
        for use, factor in odds_factors(project, model, step.year, _ZONED):
            logs = np.log(np.where(factor.take(cells) > 0, factor.take(cells), 1))
            yield Part(use, "policy", POLICY, logs * (step.present.take(cells) != use))

    def zone_sums(self, step: Step) -> Floats:
        """Of the log odds, each at least -10, so that a few hopeless cells do not decide a region's mean."""
        sums = np.zeros((len(self._project.legend.functions), step.counts.shape[1]), np.int64)
        sum_by_zone(self._renewed(step).steps, 0, step.present, step.stretches, round(-10 / STEP), sums)
        return np.asarray(sums * STEP + 10 * step.counts[step.classes].sum(axis=0))

    def update(self, cells: Integers, old: LandUse, new: LandUse) -> None:
        if not len(cells):
            return
        if (self._use_of[new] == FIXED).any():  # a new feature acts on its surroundings at once
            landuse = self._reference.landuse.copy()
            landuse.put(cells, new)
            self._reference, self._policy = self._reference._replace(landuse=landuse), None
            return
        before, after = self._use_of.take(old), self._use_of.take(new)
        self._ranking.change(cells, before, after, self._closed(cells, new))
        self._flows += [np.bincount(own, minlength=self._flows.shape[1]) for own in (after, before)]

    def _aim(self, year: int, wanted: Integers) -> Floats:
        """(2, dynamic classes): the cells that each is to have gained and lost by a year.

        Much of what comes and goes is rotation and error in the maps, so after the first few years it grows
        as the root of time.
        """
        assert self._held is not None
        years, interval = year - self._start, self._fitted.interval
        scale = np.sqrt(years / interval * min(years / min(SHORTEST_INTERVAL, interval), 1))
        growth = 1.0 * (wanted - self._held[: len(wanted)])
        uses = np.union1d(list(self._seen), np.append(np.flatnonzero(growth), len(wanted)))
        flows, aim = self._observed[np.ix_(uses, uses)] * scale, np.zeros(self._flows.shape)
        flows = expected_flows(flows, self._held[uses], growth[uses[uses < len(wanted)]])
        aim[:, uses] = flows.sum(axis=0), flows.sum(axis=1)
        return aim

    def _move_on(self, step: Step) -> None:
        if step.year >= self._reference.year + self._fitted.refresh:
            self._reference, self._policy = Reference(step.year, step.landuse.copy()), None

    def _renewed(self, step: Step) -> Ranking:
        """Work out the odds anew if the map is due for it, or a driver, plan or feature has come."""
        if self._held is None:
            self._held = step.counts[step.classes].sum(axis=1)
            seen = np.flatnonzero(self._held + self._observed.sum(axis=0)).tolist()
            self._seen = {use: int(step.classes[use]) for use in seen}
        self._move_on(step)
        self._plans = plans_in(self._project, step.year)
        if self._policy != (policy := (driver_epoch(self._project, step.year), self._plans)):
            self._policy = policy
            self._scored.append((self._reference, step.year))
            scores = self._log_odds(self._reference, step.year, step, ranked=True)
            self._ranking = Ranking(scores, step.present, self._stretches, self._seen)
            moved = np.flatnonzero((step.landuse != self._reference.landuse) & step.free)
            uses = step.present.take(moved)
            self._ranking.change(moved, uses, uses, self._closed(moved, step.landuse.take(moved)))
        return self._ranking

    def _log_odds(self, reference: Reference, year: int, step: Step, *, ranked: bool) -> Floats:
        """Against the class of the reference map. `ranked` adds what decides this run's order of change."""
        scores = self._scores = no_potentials(self._project) if self._scores is None else self._scores
        present = potentials_on(self._project, self._model, self._start, reference, year, scores)
        if ranked and self._amplitude:
            seed, width = int(stream(self._seed, "errors").integers(1 << 62)), self._fitted.patch_width
            add_errors(scores, present, self._stretches, self._seen, seed, width, self._amplitude)
        if reference.year > self._start:
            cells = np.flatnonzero(
                (reference.landuse != self._project.observed(self._start)) & (present != FIXED)
            )
            rows, columns = np.divmod(cells, scores.shape[2])
            scores[rows, present.take(cells), columns] += _SETTLED
        against_staying(scores, present, self._stretches, self._forbidden[:, step.classes])
        zoning = _ZONED if ranked and not self._amplitude else 1
        add_factors(scores, self._project, self._model, year, present, zoning)
        return scores

    def _closed(self, cells: Integers, classes: LandUse) -> Mask:
        """The (cells, dynamic classes) that cells of some classes may not take."""
        legend, closed = self._project.legend, self._forbidden.T.take(classes, axis=0)
        for use, name in enumerate(legend.named(legend.dynamic) if self._plans else ()):
            closed[:, use] |= zoned_out(self._project, self._plans, name).take(cells)
        return closed

    def chances(self, step: Step, regional: Mask) -> Floats:
        """From the mean odds over the years, scaled until they give this run's gains and losses."""
        first = uses_on(self._project, self._project.observed(self._start), self._start)
        first[~step.free] = FIXED
        odds, classes = self._mean_odds(step, first), len(step.classes)
        self._scores = self._policy = None  # the chances have taken the ranking's memory
        absent = np.setdiff1d(np.flatnonzero(~step.counts[step.classes].any(axis=1)), list(self._seen))
        odds[:, absent] = 0
        by_zone = np.append(regional, np.zeros(classes - len(regional), bool))
        group = np.arange(classes) + classes * np.arange(step.counts.shape[1])[:, None] * by_zone
        moved = np.flatnonzero(first != step.present)
        # A loss that this run does not make is rare, but not impossible.
        gains, losses = (
            np.bincount(group[step.zone.take(moved), uses.take(moved)], minlength=group.max() + 1) + 0.5
            for uses in (step.present, first)
        )
        to_chances(Cells(odds, first, step.stretches), group, gains, losses)
        return odds.transpose(1, 0, 2)

    def _mean_odds(self, step: Step, first: LandUse) -> Floats:
        """A cell that this run has changed keeps the odds that it had before."""
        original, years = self._project.observed(self._start), max(step.year - self._start, 1)
        total, counting = None, first != FIXED
        for (reference, year), (later, end) in zip(
            self._scored, [*self._scored[1:], (None, step.year)], strict=False
        ):
            odds = self._log_odds(reference, year, step, ranked=False)
            np.exp(np.minimum(odds, 30, out=odds), out=odds)
            unchanged = counting & (later.landuse == original) if later else counting
            lasts = counting * np.float32((step.year - year) / years)
            np.copyto(lasts, (end - year) / years, where=unchanged)
            odds *= lasts[:, None]
            if total is None:
                total, self._scores = odds, None
            else:
                total += odds
            counting = unchanged
        if total is None:  # no year was run
            return np.asarray(first[:, None] == np.arange(len(step.classes))[:, None], np.float32)
        return total
