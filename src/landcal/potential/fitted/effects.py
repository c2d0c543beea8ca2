"""The fitted model's site effects: each layer in turn, through the curves that read it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from landcal.potential.fitted.curves import Curves, add_by_cell, add_by_class, as_ramps, lower_staying
from landcal.potential.fitted.layers import Band, Layer, Layers, layer_named
from landcal.potential.interface import Part
from landcal.potential.stretches import narrowed, on_stretches, threads_for, whole_rows
from landcal.study.arrays import Floats, Integers, LandUse, float32
from landcal.study.model import Curve, Side, SiteEffect
from landcal.study.project import Project
from landcal.workers import at_most, together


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
