"""The log odds of each transition on one map: rules, site effects, and the odds factors of policy.

Potentials are (rows, dynamic classes, columns), as the allocator reads them, so that one array serves a run.
They are worked out only in stretches over the cells that can change, and are 0 elsewhere.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from landcal.jit import kernel
from landcal.potential.fitted.curves import Curves, add_by_cell, add_by_class, as_ramps, lower_staying
from landcal.potential.fitted.layers import Band, Layer, Layers, layer_named
from landcal.potential.interface import Part
from landcal.potential.kernel import resolution
from landcal.potential.lanes import LANES, every, load, store, where
from landcal.potential.neighbourhood import Neighbourhood, rings
from landcal.potential.stretches import narrowed, on_stretches, threads_for, whole_rows
from landcal.potential.suitability import accessibility, plans_in, zoning_factor
from landcal.study.arrays import Array, Floats, Integers, LandUse, Mask, float32
from landcal.study.model import Curve, Model, Side, SiteEffect
from landcal.study.project import Project
from landcal.workers import at_most, together

_BAND = 2_000_000  # potentials for which rules are worked out at once, in at least so many rows:
_BAND_ROWS = 100
_LEAST_FACTOR = 1e-6  # land of suitability 0 comes last, but unlike forbidden land it can meet demand


def no_potentials(project: Project) -> Floats:
    rows, columns = project.grid.shape
    return np.zeros((rows, len(project.legend.dynamic), columns), np.float32)


def at_cells(potentials: Array, cells: Integers) -> Array:
    """(dynamic classes, cells) values at flat indices."""
    rows, columns = np.divmod(cells, potentials.shape[2])
    return potentials[rows, :, columns].T


def set_to(total: Floats, stretches: Integers, source: Floats, factor: float) -> None:
    """Make the potentials a multiple of others, or of themselves. A factor of 0 clears anything."""
    on_stretches(lambda some: _set_to(total, some, source, float32(factor)), stretches, total.shape[1] // 4)


@kernel
def _set_to(total: Floats, stretches: Integers, source: Floats, factor: float) -> None:
    _, uses, columns = total.shape
    for i in range(len(stretches)):
        for use in range(uses):
            row = (stretches[i, 0] * uses + use) * columns
            for at in range(row + stretches[i, 1], row + stretches[i, 2], LANES):
                value = load(source, at, False) * every(factor) if factor else every(0)
                store(total, at, value, row + stretches[i, 2] - at)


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


def add_effects(
    total: Floats, present: LandUse, layers: Layers, effects: Iterable[SiteEffect], factor: float = 1
) -> None:
    """Each layer is worked out when needed, and not kept. `present` has the dynamic classes of its map."""
    by_class: dict[int, dict[Layer, Curves]] = {}
    common: dict[Layer, Curves] = {}
    for layer, curves in _curves_by_layer(layers.project, effects).items():
        is_own = len(curves.uses) == 1 and layer.of and layer.family != "driver"
        (by_class.setdefault(min(curves.uses), {}) if is_own else common)[layer] = curves
    for band in layers.bands() if by_class or common else ():
        _add_on_band(total[band.rows], present[band.rows], band, float32(factor), by_class, common)


def _add_on_band(
    total: Floats,
    present: LandUse,
    band: Band,
    factor: float,
    by_class: dict[int, dict[Layer, Curves]],
    common: dict[Layer, Curves],
) -> None:
    """A class's potentials are one thread's, so the order of the sums never depends on the threads."""
    jobs: list[Callable[[], Floats | None]] = [partial(_leaving, present, band, factor, common)]
    jobs += [partial(_add_own, total, present, band, factor, *own) for own in by_class.items()]
    with at_most(threads_for(band.stretches, 2 * total.shape[1])):
        leaving, *_ = together(lambda job: job(), jobs)
    if leaving is not None:
        on_stretches(
            lambda some: lower_staying(total, present, some, leaving), band.stretches, total.shape[1] // 2
        )
    for layer, curves in common.items():
        if curves.gains and (values := band.values(layer, band.stretches, band.blank())) is not None:
            add = partial(_add_sides, total, present, values, curves._replace(losses=()), factor)
            on_stretches(add, band.stretches, len(curves.uses))


def _leaving(present: LandUse, band: Band, factor: float, acting: dict[Layer, Curves]) -> Floats | None:
    """What layers that act on many classes add to the log odds that a cell leaves its own."""
    out, leaving = band.blank(), None
    for layer, curves in acting.items():
        if curves.losses and (values := band.values(layer, band.stretches, out)) is not None:
            leaving = np.zeros(present.shape, np.float32) if leaving is None else leaving
            for ramps in curves.losses:
                add_by_cell(leaving, present, band.stretches, values, ramps, factor)
    return leaving


def _add_own(
    total: Floats, present: LandUse, band: Band, factor: float, use: int, acting: dict[Layer, Curves]
) -> None:
    """Layers that act on one class. For its losses, only its own cells matter."""
    out, held = band.blank(), narrowed(band.stretches, present == use)
    for layer, curves in acting.items():
        stretches = band.stretches if curves.gains else held
        if (values := band.values(layer, stretches, out)) is not None:
            _add_sides(total, present, values, curves, factor, stretches)


def _add_sides(
    total: Floats, present: LandUse, values: Floats, curves: Curves, factor: float, stretches: Integers
) -> None:
    for ramps in curves.gains:
        add_by_class(total, present, stretches, values, ramps, factor, float32(0))
    for ramps in curves.losses:
        add_by_class(total, present, stretches, values, ramps, float32(0), -factor)


def _curves_by_layer(project: Project, effects: Iterable[SiteEffect]) -> dict[Layer, Curves]:
    legend, drivers = project.legend, project.drivers
    use_of = {name: use for use, name in enumerate(legend.named(legend.dynamic))}
    by_layer: dict[Layer, list[tuple[int, Side, Curve]]] = {}
    for effect in effects:
        layer = layer_named(effect.kind, effect.layer).source
        by_layer.setdefault(layer, []).append((use_of[effect.on], effect.side, effect.curve))
    categorical = {Layer("driver", name) for name in drivers if drivers[name].kind == "category"}
    return {layer: as_ramps(tuple(own), layer in categorical) for layer, own in by_layer.items()}


def effect_parts(layers: Layers, effects: Iterable[SiteEffect], cells: Integers) -> Iterator[Part]:
    legend = layers.project.legend
    present = legend.use_table[layers.landuse.take(cells)][None]
    each = [(effect, *_curves_by_layer(layers.project, [effect]).popitem()) for effect in effects]
    found = layers.at(list({layer for _, layer, _ in each}), cells)
    for effect, layer, curves in each:
        if not np.isnan(values := found[layer][None]).all():
            total = np.zeros((1, len(legend.dynamic), len(cells)), np.float32)
            _add_sides(total, present, values, curves, float32(1), whole_rows(present.shape))
            yield Part(min(curves.uses), effect.kind, effect.title, total[0, min(curves.uses)])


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
