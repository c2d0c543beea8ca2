"""The log odds of each transition on one map: rules, site effects, and the odds factors of policy.

Potentials are (rows, dynamic classes, columns), as the allocator reads them, so that one array serves a run.
They are worked out only in stretches over the cells that can change, and are 0 elsewhere.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from landcal.jit import kernel
from landcal.potential.fitted.effects import add_effects
from landcal.potential.fitted.layers import Layers, free_stretches, uses_on
from landcal.potential.fitted.model import FittedPotentialModel
from landcal.potential.kernel import resolution
from landcal.potential.lanes import LANES, every, load, store, where
from landcal.potential.neighbourhood import Neighbourhood, rings, rule_weights
from landcal.potential.stretches import on_stretches, threads_for
from landcal.potential.suitability import accessibility, plans_in, zoning_factor
from landcal.study.arrays import Array, Floats, Integers, LandUse, Mask, float32
from landcal.study.cache import per_project
from landcal.study.model import Model, SiteEffect
from landcal.study.project import Project
from landcal.workers import at_most, together

_BAND = 2_000_000  # potentials for which rules are worked out at once
_BAND_ROWS = 100  # at least, since each band does the rows around it too
_BYTES_SHARED = 16 << 20  # on a larger map, memory counts for more than the time that runs would save
_LEAST_FACTOR = 1e-6  # land of suitability 0 comes last, but unlike forbidden land it can meet demand


def no_potentials(project: Project) -> Floats:
    rows, columns = project.grid.shape
    return np.zeros((rows, len(project.legend.dynamic), columns), np.float32)


def at_cells(potentials: Array, cells: Integers) -> Array:
    """(dynamic classes, cells) values at flat indices."""
    rows, columns = np.divmod(cells, potentials.shape[2])
    return potentials[rows, :, columns].T


def _set_to(total: Floats, stretches: Integers, source: Floats, factor: float) -> None:
    """Make the potentials a multiple of others, or of themselves. A factor of 0 clears anything."""
    on_stretches(lambda some: _multiply(total, some, source, float32(factor)), stretches, total.shape[1] // 4)


@kernel
def _multiply(total: Floats, stretches: Integers, source: Floats, factor: float) -> None:
    _, uses, columns = total.shape
    for i in range(len(stretches)):
        for use in range(uses):
            row = (stretches[i, 0] * uses + use) * columns
            for at in range(row + stretches[i, 1], row + stretches[i, 2], LANES):
                value = load(source, at, False) * every(factor) if factor else every(0)
                store(total, at, value, row + stretches[i, 2] - at)


class Reference(NamedTuple):
    """A map as it was in the year that its rules and surroundings were worked out."""

    year: int
    landuse: LandUse


def potentials_on(
    project: Project, model: Model, start: int, reference: Reference, year: int, total: Floats
) -> LandUse:
    """Make `total` the sum of the rules and site effects, with the drivers of a year.

    Returns the dynamic class of each cell in the reference map.
    """
    fitted, stretches = model.potential, free_stretches(project, start)
    assert isinstance(fitted, FittedPotentialModel)
    memory, near, drivers = (
        tuple(effect for effect in model.effects if effect.kind == kind)
        for kind in ("memory", "surroundings", "driver")
    )
    present, fading = uses_on(project, reference.landuse, start), fitted.memory_left(reference.year - start)
    if not fading:
        _set_to(total, stretches, total, 0)
    elif total.nbytes > _BYTES_SHARED:
        _set_to(total, stretches, total, 0)
        _add_on_first_map(total, project, memory, start, fading)
    elif reference.landuse is project.observed(start):
        _set_to(total, stretches, _shared_by_runs(project, start, memory, near), 1)
        near = ()
    else:
        _set_to(total, stretches, _shared_by_runs(project, start, memory), fading)
    add_effects(total, present, Layers(project, reference.landuse, start, year), near + drivers)
    weights = rule_weights(project.legend, model.rules, model.radius) / fitted.unit
    add_rules(total, stretches, reference.landuse, weights, model.radius)
    return present


@per_project
def _shared_by_runs(project: Project, start: int, *effects: tuple[SiteEffect, ...]) -> Floats:
    """The sum of some sets of effects on the first map."""
    total = no_potentials(project)
    if len(effects) > 1:
        _set_to(total, free_stretches(project, start), _shared_by_runs(project, start, *effects[:-1]), 1)
    _add_on_first_map(total, project, effects[-1], start, 1)
    return total


def _add_on_first_map(
    total: Floats, project: Project, effects: tuple[SiteEffect, ...], start: int, factor: float
) -> None:
    first = project.observed(start)
    add_effects(total, uses_on(project, first, start), Layers(project, first, start, start), effects, factor)


def add_rules(total: Floats, stretches: Integers, landuse: LandUse, weights: Floats, radius: int) -> None:
    """Add each dynamic class's neighbourhood effect."""
    step = resolution(float((np.abs(weights).max(axis=1) @ rings(radius).size).max()), 1)
    uses = np.flatnonzero(weights.any(axis=(1, 2)))
    whole = np.rint(weights[uses] / step).astype(np.int32)

    def add(band: Integers) -> None:
        top, left = max(band[0, 0] - radius, 0), max(band[:, 1].min() - radius, 0)
        near = landuse[top : band[-1, 0] + 1 + radius, left : band[:, 2].max() + radius]
        effect = Neighbourhood(np.ascontiguousarray(near), whole, radius)
        origin = int(effect.margin - top), int(effect.margin - left)
        _add_steps(total, band, uses, effect.padded, *origin, float32(step))

    if len(uses) and len(stretches):
        threads = threads_for(stretches, len(uses))
        count = min(landuse.size * len(uses) // _BAND, len(landuse) // _BAND_ROWS)
        bands = np.array_split(stretches, min(threads * max(count // threads, 1), len(stretches)))
        with at_most(threads):
            together(add, bands)


@kernel
def _add_steps(
    total: Floats,
    stretches: Integers,
    uses: Integers,
    padded: NDArray[np.int32],
    top: int,
    left: int,
    step: float,
) -> None:
    for i in range(len(stretches)):
        y, x0, x1 = stretches[i, 0], stretches[i, 1], stretches[i, 2]
        for own in range(len(uses)):
            source = ((y + top) * len(uses) + own) * padded.shape[2] + left
            row = (y * total.shape[1] + uses[own]) * total.shape[2]
            for x in range(x0, x1, LANES):
                value = load(total, row + x, False) + every(step) * load(padded, source + x, True)
                store(total, row + x, value, x1 - x)


def odds_factors(
    project: Project, model: Model, year: int, zoning: float = 1
) -> Iterator[tuple[int, Floats]]:
    """For each dynamic class that has any: suitability x accessibility x zoning to a power; 0 forbids."""
    plans = plans_in(project, year)
    for use, name in enumerate(project.legend.named(project.legend.dynamic)):
        factor = project.suitability.get(name, np.float32(1)) * accessibility(
            project, model.accessibility, name, year
        )
        factor = np.maximum(factor, np.float32(_LEAST_FACTOR))
        if any(name in plan.status for plan in plans):
            factor = factor * np.maximum(zoning_factor(plans, name), 0) ** np.float32(zoning)
        if factor.ndim:
            yield use, factor


def add_factors(
    scores: Floats, project: Project, model: Model, year: int, present: LandUse, zoning: float = 1
) -> None:
    """Policy acts on a cell that takes up a class, and never on the class that it has."""
    for use, factor in odds_factors(project, model, year, zoning):
        with np.errstate(divide="ignore"):
            np.add(scores[:, use], np.log(factor), out=scores[:, use], where=present != use)


def against_staying(total: Floats, present: LandUse, stretches: Integers, forbidden: Mask) -> None:
    """Turn potentials into log odds in place. Staying gets 0, and a (to, from) that is forbidden -inf."""
    pairs = np.argwhere(forbidden & ~np.eye(len(forbidden), dtype=bool))
    on_stretches(lambda some: _against_staying(total, present, some, pairs), stretches, total.shape[1] // 2)


@kernel
def _against_staying(total: Floats, present: LandUse, stretches: Integers, forbidden: Integers) -> None:
    _, uses, columns = total.shape
    for i in range(len(stretches)):
        y, x1 = stretches[i, 0], stretches[i, 2]
        for x in range(stretches[i, 1], x1, LANES):
            classes, stay, first = load(present, y * columns + x, False), every(0), y * uses * columns + x
            for use in range(uses):
                stay = where(classes == every(use), load(total, first + use * columns, False), stay)
            for use in range(uses):
                store(total, first + use * columns, load(total, first + use * columns, False) - stay, x1 - x)
            for pair in range(len(forbidden)):
                at, barred = first + forbidden[pair, 0] * columns, classes == every(forbidden[pair, 1])
                store(total, at, where(barred, every(-np.inf), load(total, at, False)), x1 - x)
