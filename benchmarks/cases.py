"""Inputs to time: generated studies of any size and kind, and a like workload on real maps."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial.distance import cdist

import landcal
from landcal.study.arrays import NODATA
from landcal.study.grid import Grid
from landcal.study.layers import Regions
from landcal.study.legend import Legend

START, END = 2000, 2010
KINDS = {
    "plain": {},
    "40 classes": {"functions": 36},
    "radius 16": {"radius": 16},
    "400 regions": {"regions": 20},
    "mostly nodata": {"side": 1200, "valid": 1 / 9},
    "a third changing": {"growth": 1 / 3},
    "all cells tying": {"ties": True},
}


def patches(side, classes, rng):
    """Patches of a few dozen cells, half of them vacant; tiled from 500 x 500 to keep large maps cheap."""
    tile = min(side, 500)
    fields = ndimage.gaussian_filter(rng.standard_normal((classes, tile, tile), np.float32), (0, 3, 3))
    fields[0] += 1.6 * fields.std()
    repeats = -(-side // tile)
    return np.ascontiguousarray(
        np.tile(fields.argmax(axis=0).astype(np.uint8), (repeats, repeats))[:side, :side]
    )


def generated(side=400, functions=8, radius=8, regions=0, valid=1.0, growth=0.05, ties=False, seed=0):
    """Dense rules, and demand that moves a share `growth` of the cells; `regions` counts along one side.

    With `ties` there is only inertia, and no random term.
    """
    rng, classes = np.random.default_rng(seed), functions + 4
    names = tuple(f"class {position}" for position in range(classes))
    roles = ("vacant", *["function"] * functions, *["feature"] * 3)
    landuse = patches(side, classes, rng)
    if valid < 1:
        y, x = np.ogrid[:side, :side]
        landuse[np.abs(y - x) > side * (1 - np.sqrt(1 - valid))] = NODATA  # a diagonal band, like a valley
    project = landcal.Project(
        "Generated",
        legend=Legend(tuple(range(classes)), names, roles, ("#808080",) * classes),
        grid=Grid(landuse.shape),
        landuse={START: landuse},
        regions=_squares(side, regions) if regions else None,
        model=landcal.Model(_dense_rules(names, functions, radius, rng), radius),
    )
    if ties:
        inertia = {(name, name): landcal.Curve((0, 1), (1, 0)) for name in names[: functions + 1]}
        project = replace(project, model=landcal.Model(inertia, radius, alpha=0))
    return replace(project, demand=_demand(project, growth))


def _distances(radius):
    return np.sqrt((np.mgrid[-radius : radius + 1, -radius : radius + 1] ** 2).sum(axis=0))


def _dense_rules(names, functions, radius, rng):
    distance = np.unique(_distances(radius))
    distance = distance[distance <= radius]
    return {
        (on, of): landcal.Curve.through(
            zip(distance, np.where(distance, pull * np.exp(-distance * 5 / radius), stay), strict=True)
        )
        for on in names[1 : functions + 1]
        for of in names
        for stay, pull in [(1000, 20) if on == of else (20 * rng.random(), rng.uniform(-1, 2))]
    }


def _squares(side, count):
    y, x = np.indices((side, side)) * count // side
    centres = np.argwhere(np.ones((count, count))) * 10.0
    ids = tuple(f"R{number}" for number in range(count**2))
    return Regions(ids, np.full(len(ids), 100.0), cdist(centres, centres), (y * count + x).astype(np.int16))


def _demand(project, growth):
    """The first function shrinks, and the others grow on vacant land."""
    landuse, legend, regions = project.landuse[START], project.legend, project.regions
    rows = []
    for zone, region in enumerate(regions.ids if regions else [""]):
        cells = landuse[regions.cells == zone] if regions else landuse
        counts = sum(np.bincount(part.ravel(), minlength=256) for part in np.array_split(cells, 50))
        extra = min(growth * counts[:NODATA].sum(), counts[0]) // (len(legend.functions) - 1)
        for function in legend.functions:
            wanted = counts[function] * (1 - growth) if function == 1 else counts[function] + extra
            rows.append((END, region, legend.names[function], int(wanted)))
    return pd.DataFrame(rows, columns=["year", "region", "class", "cells"])


def observed(project):
    """With the map that its own model makes of the last year, so that it can be calibrated."""
    last = landcal.simulate(project, START, END, seed=99)[-1].to_numpy()
    maps = {**project.landuse, END: last}
    return replace(project, landuse=maps, periods={"calibration": (START, END)})


def country(regions, sectors, years=15):
    """A regional study with no maps, in which each region has a lasting rate of growth."""
    rng, squares = np.random.default_rng(0), _squares(regions, regions)
    rates = rng.normal(0.01, 0.01, (sectors, 1, regions**2)) + rng.normal(
        0, 0.005, (sectors, years, regions**2)
    )
    values = rng.lognormal(10, 0.7, (sectors, 1, regions**2)) * np.exp(rates.cumsum(axis=1))
    names = ["population", *(f"jobs {number}" for number in range(1, sectors))]
    labels = [names, range(START, START + years), squares.ids]
    index = pd.MultiIndex.from_product(labels, names=["sector", "year", "region"])
    activities = pd.DataFrame({"value": values.ravel()}, index).reset_index()
    periods = {"calibration": (START, END), "validation": (END, START + years - 1)}
    return landcal.Project("Country", periods, regions=replace(squares, cells=None, activities=activities))


def workload(project):
    """A study's maps under a rule for every pair of classes, and a smooth suitability for each function.

    The legend must be as `baseline` takes it, which those of Madrid, Berlin and `generated` are.
    """
    rng, names, functions = np.random.default_rng(0), project.legend.names, len(project.legend.functions)
    noise = ndimage.gaussian_filter(rng.standard_normal((functions, *project.grid.shape)), (0, 5, 5))
    suitability = np.clip(0.75 + 0.08 * noise / noise.std(), 0, 1).astype(np.float32)
    model = landcal.Model(_dense_rules(names, functions, 8, rng))
    return replace(project, model=model, suitability=dict(zip(names[1:], suitability, strict=False)))


def baseline_arguments(project):
    """The calibration period of a `workload`, as the arguments of `baseline.simulate`."""
    names, model = project.legend.names, project.model
    functions, distance = names[1 : len(project.legend.functions) + 1], _distances(model.radius)
    weights = np.array([[model.rules[on, of].weight(distance) for of in names] for on in functions])
    maps = landcal.simulate(project, *project.periods["calibration"]).to_numpy()
    demands = np.array([np.bincount(landuse.ravel())[1 : len(functions) + 1] for landuse in maps[1:]])
    suitability = np.array([project.suitability[name] for name in functions])
    return maps[0], weights * (distance <= model.radius), suitability, demands
