"""The cells that a fit looks at: many that changed between two maps, and a weighted sample of the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from landcal.calibration.blocks import block_side
from landcal.calibration.likelihood.bases import GENERAL, General, ring_weights, rule_basis
from landcal.potential.fitted.geometry import Patches
from landcal.potential.fitted.layers import Layer, Layers
from landcal.potential.fitted.odds import odds_factors
from landcal.potential.kernel import FIXED
from landcal.potential.neighbourhood import profiles
from landcal.study.arrays import Floats, Integers, LandUse, Mask
from landcal.study.model import Model
from landcal.study.project import Project

_MOST_PATCHES = 3000  # more say no more, since nearby patches are no independent decisions either


class Interval(NamedTuple):
    """Two maps as dynamic classes, FIXED where a cell tells nothing."""

    start: int
    end: int
    before: LandUse
    after: LandUse


@dataclass(frozen=True, eq=False)
class Sample:
    """Some cells of an interval, and what was known of them at its start. Cells run along each last axis."""

    start: int
    years: int
    counts: Floats  # (from, to): the cells of the whole map
    cells: Integers  # flat indices
    before: Integers
    after: Integers
    weight: Floats  # how many cells each stands for
    patch: Floats  # the size of the patch that changed with it
    block: Integers
    general: dict[General, Floats]  # (dynamic classes, cells); NaN for memory that there is none of
    around: Floats  # (cells, classes, ramps): each class's share under the ramps of a rule
    drivers: dict[str, Floats]
    factors: Floats  # (dynamic classes, cells): suitability x accessibility x zoning, over the years

    @cached_property
    def level(self) -> float:
        """The log odds of any change."""
        stays = self.counts.trace()
        return float(np.log((self.counts.sum() - stays + 1) / (stays + 1)))

    @cached_property
    def evidence(self) -> float:
        """The weight of a cell at which all change together counts for the number of its patches."""
        changed = self.before != self.after
        cells, patches = self.weight[changed].sum(), (self.weight / self.patch)[changed].sum()
        return float(min(patches, _MOST_PATCHES) / cells) if cells else 1.0

    def choices(self, source: int, target: int) -> Integers:
        """The cells that could make one transition, and either made it or stayed."""
        chose = (self.before == source) & ((self.after == target) | (self.after == source))
        return np.flatnonzero(chose & (self.factors[target] > 0))


def interval(project: Project, trusted: Mask, start: int, end: int) -> Interval:
    """Land that turns into a feature counts as turning vacant, since that is what a run must make of it."""
    legend = project.legend
    before, after = (legend.use_table[project.observed(year)] for year in (start, end))
    vacant = range(len(legend.functions), len(legend.dynamic))
    commonest = max(vacant, key=lambda own: np.count_nonzero(before == own))
    after = np.where(after != FIXED, after, np.where(before < vacant[0], np.uint8(commonest), before))
    untold = ~(trusted & project.valid(start, end)) | (before == FIXED)
    before[untold] = after[untold] = FIXED
    return Interval(start, end, before, after)


def draw(
    project: Project,
    model: Model,
    span: Interval,
    size: int,
    rng: np.random.Generator,
    *,
    memory: bool = False,
) -> Sample:
    """About `size` cells that stayed, and up to two thirds as many that changed."""
    legend, landuse = project.legend, project.observed(span.start)
    layers, classes = Layers(project, landuse, span.start, span.start), len(legend.dynamic)
    told = np.flatnonzero(span.before != FIXED)
    transition = span.before.take(told).astype(np.uint16) * classes + span.after.take(told)
    counts = np.bincount(transition, minlength=classes**2).reshape(classes, classes).astype(float)
    (depth,) = layers.at([Layer("edge distance")], told).values()
    chosen, weight = _choose(transition, counts, depth, size, rng)
    cells, changed = told[chosen], np.where(span.before != span.after, span.after, FIXED)
    side, (rows, columns) = block_side(project.valid(span.start)), np.divmod(cells, landuse.shape[1])
    patches, sizes = Patches(changed), np.ones(changed.shape, np.float32)
    patches.fill(patches.size, np.s_[:], sizes)
    drivers = layers.at([Layer("driver", name) for name in project.drivers], cells)
    return Sample(
        span.start,
        span.end - span.start,
        counts,
        cells,
        *np.divmod(transition[chosen].astype(np.intp), classes),
        weight,
        sizes.take(cells),
        rows // side * (landuse.shape[1] // side + 1) + columns // side,
        _general(layers, cells, memory),
        profiles(
            landuse, cells, len(legend), model.radius, ring_weights(rule_basis(model.radius), model.radius)
        ),
        {layer.of: values for layer, values in drivers.items()},
        _factors(project, model, span, cells),
    )


def _choose(
    transition: Integers, counts: Floats, depth: Floats, size: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Rare transitions are drawn more densely, and so are cells that stayed near an edge, which tell most."""
    stays = np.eye(len(counts), dtype=bool)
    roots = np.sqrt(counts * ~stays)
    quota = np.where(stays, np.sqrt(roots.sum(axis=1) + 1) * counts.any(axis=1), roots)
    quota = quota * np.where(stays, size / max(quota[stays].sum(), 1), 2 / 3 * size / max(roots.sum(), 1))
    interest = np.where(stays.ravel()[transition], 1 / (1 + depth), np.float32(1))
    chance = (quota.ravel() / np.maximum(np.bincount(transition, interest, counts.size), 1e-9)).astype(
        np.float32
    )
    chance = chance[transition] * interest
    chosen = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
    return chosen, 1 / np.minimum(chance[chosen].astype(float), 1)


def _general(layers: Layers, cells: Integers, memory: bool) -> dict[General, Floats]:
    names = layers.project.legend.named(layers.project.legend.dynamic)
    terms = [term for term in GENERAL if memory or term.layer.family != "memory"]
    found = layers.at([term.layer_of(name) for term in terms for name in names], cells)
    return {term: np.array([found[term.layer_of(name)] for name in names]) for term in terms}


def _factors(project: Project, model: Model, span: Interval, cells: Integers) -> Floats:
    """The mean over the interval's years, since a plan or a road may come in any of them."""
    dates = {year for plan in project.zoning for year in (plan.start, plan.end + 1)}
    dates |= {year for link in model.accessibility for year in project.drivers[link.network].versions}
    starts = sorted({span.start, *(year for year in dates if span.start < year < span.end)})
    mean = np.zeros((len(project.legend.dynamic), len(cells)))
    for year, years in zip(starts, np.diff([*starts, span.end]), strict=True):
        factors = np.ones_like(mean)
        for use, factor in odds_factors(project, model, year):
            factors[use] = factor.take(cells)
        mean += factors * (years / (span.end - span.start))
    return mean
