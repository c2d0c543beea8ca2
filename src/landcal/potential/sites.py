"""Site effects: what drivers, focal shares and remembered change add to the neighbourhood effect."""

import numpy as np
from numpy.typing import NDArray

from landcal.errors import InputError
from landcal.potential.smoothing import convolved
from landcal.potential.suitability import driver_epoch, driver_values
from landcal.study.arrays import NODATA, Array, Floats
from landcal.study.cache import per_project
from landcal.study.model import Curve, Model, SiteEffect
from landcal.study.project import Project

_WIDEST = 100


def blur(values: Array, sigma: float) -> NDArray[np.float32]:
    """The sum around each cell under a Gaussian of height 1, with nothing beyond the map's edge."""
    # scipy.ndimage.correlate1d takes 7 to 10 times as long on a million cells.
    reach = int(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    return convolved(values, taps)


def focal_share(project: Project, layer: str, year: int) -> Floats:
    """A class's share of the land around each cell: for "Forest within 3", under a Gaussian of 3 cells."""
    name, _, sigma = layer.rpartition(" within ")
    if not (sigma.isdecimal() and 1 <= int(sigma) <= _WIDEST):
        raise InputError(f"The model's layer {layer!r} should read '<class> within <1 to {_WIDEST} cells>'.")
    return blur(project.observed(year) == project.legend.index(name), int(sigma)) / _land(
        project, year, int(sigma)
    )


@per_project
def _land(project: Project, year: int, sigma: int) -> Floats:
    return np.maximum(blur(project.observed(year) != NODATA, sigma), 1)


class _Same:
    """Makes an array a cache key, by identity."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __hash__(self) -> int:
        return id(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.array is self.array


def in_force(model: Model, start: int) -> Model:
    """A run that starts inside the remembered years goes without memory, which would tell it the answer."""
    return model.without_memory() if model.layers and start < (model.fitted_until or start) else model


def site_effects(project: Project, model: Model, start: int, year: int) -> Floats:
    """(uses, rows, columns) effects for the step from `year`, in a run that began in `start`."""
    layers = tuple((name, _Same(layer)) for name, layer in model.layers.items())
    return _site_effects(project, tuple(model.effects), layers, start, driver_epoch(project, year))


def largest_site_effect(model: Model) -> float:
    totals: dict[str, float] = {}
    for effect in model.effects:
        totals[effect.on] = totals.get(effect.on, 0) + max(map(abs, effect.curve.y))
    return max(totals.values(), default=0.0)


@per_project
def _site_effects(
    project: Project,
    effects: tuple[SiteEffect, ...],
    layers: tuple[tuple[str, _Same], ...],
    start: int,
    year: int,
) -> Floats:
    legend, remembered = project.legend, {name: same.array for name, same in layers}
    total = np.zeros((len(legend.dynamic), *project.grid.shape), np.float32)
    for kind, name in dict.fromkeys((effect.kind, effect.layer) for effect in effects):
        if kind == "driver":
            values = driver_values(project, name, year)
        else:
            values = remembered[name] if kind == "memory" else focal_share(project, name, start)
        if values is None:
            continue
        if values.shape != project.grid.shape:
            raise InputError(
                f"The model's layer {name!r} was made on another grid. Use the model without memory."
            )
        categorical = kind == "driver" and project.drivers[name].kind == "category"
        for effect in effects:
            if (effect.kind, effect.layer) == (kind, name):
                total[legend.dynamic.index(legend.index(effect.on))] += response(
                    effect.curve, values, categorical
                )
    return total


def response(curve: Curve, values: Floats, categorical: bool) -> Floats:
    response = np.interp(values, curve.x, curve.y)
    return np.where(np.isin(values, curve.x) if categorical else ~np.isnan(values), response, 0)
