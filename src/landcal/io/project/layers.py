"""Drivers through time, suitability, zoning plans and new features."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from rasterio.enums import Resampling

from landcal.errors import InputError
from landcal.io import align, vector_attributes
from landcal.io.areas import area_on
from landcal.io.distances import read_distances
from landcal.io.legends import require_classes
from landcal.io.project.groups import by_class
from landcal.io.project.inputs import Inputs
from landcal.io.project.spec import AreaSource, DriverSource, FeatureSource, PlanSource, Source
from landcal.io.rasters import Raster
from landcal.io.spelling import suggest
from landcal.study import limits
from landcal.study.arrays import Array, Mask
from landcal.study.grid import Grid
from landcal.study.layers import ALWAYS, Driver, NamedCategories, Placement, Plan
from landcal.study.project import Project
from landcal.study.settings import ANY, RulePattern

CATEGORIES = 255
THIN = 0.25  # lines such as roads cover less than this share of a raster


@dataclass(frozen=True, eq=False)
class _Piece:
    """A raster replaces the one before it; vector features add to what is there."""

    values: Array
    kind: Literal["number", "category", "distance"]
    start: int
    end: int
    adds: bool = False


def read_all_drivers(
    timelines: Mapping[str, Sequence[DriverSource]], project: Project, inputs: Inputs
) -> dict[str, Driver]:
    found = inputs.each(lambda name: read_drivers(name, timelines[name], project, inputs), timelines)
    return {name: driver for drivers in found for name, driver in drivers.items()}


def driver_problems(patterns: Iterable[RulePattern], where: str, project: Project) -> Iterator[str]:
    drivers = [part for name in project.drivers for part in (name, name.partition(": ")[0])]
    for own in patterns:
        if own.driver and own.driver not in (ANY, *drivers):
            yield f"{where}: {own.driver!r} is not under [drivers].{suggest(own.driver, drivers)}"


def read_drivers(
    name: str, sources: Sequence[DriverSource], project: Project, inputs: Inputs
) -> dict[str, Driver]:
    """One driver, or one for each link type, on top of what the project has under that name."""
    pieces: dict[str, list[_Piece]] = {}
    base = project.drivers.get(name)
    names = list(base.names) if isinstance(base, NamedCategories) else []
    for source in sources:
        if not inputs.is_vector(source):
            pieces.setdefault(name, []).append(_surface(source, base, project, inputs))
        elif source.attribute:
            pieces.setdefault(name, []).append(_polygons(source, base, names, project, inputs))
        else:
            for link, piece in _network(source, project.grid, inputs):
                pieces.setdefault(f"{name}: {link}" if link else name, []).append(piece)
    drivers = {
        key: _timeline(f"{inputs.title}: driver {key}", project.drivers.get(key), own)
        for key, own in pieces.items()
    }
    if names and name in drivers:
        key = ", ".join(f"{number} {category}" for number, category in enumerate(names, 1))
        inputs.notes.append(f"The categories of {name} are numbered: {key}.")
        drivers[name] = NamedCategories(drivers[name].versions, "category", tuple(names))
    return drivers


def _timeline(where: str, base: Driver | None, own: list[_Piece]) -> Driver:
    known = [_Piece(values, base.kind, y, -ALWAYS) for y, values in base.versions.items()] if base else []
    pieces = known + own
    kinds = sorted({piece.kind for piece in pieces})
    if kinds[1:]:
        raise InputError(f"{where} has layers of the kinds {' and '.join(kinds)}. Give them one kind.")
    starts = [piece.start for piece in own if not piece.adds]
    if len(set(starts)) < len(starts):
        raise InputError(f"{where} has two maps from the same year. Give each its own start.")
    versions = {}
    for year in sorted({p.start for p in pieces} | {p.end + 1 for p in pieces if p.end != -ALWAYS}):
        current = sorted((p for p in pieces if p.start <= year <= p.end), key=lambda piece: piece.start)
        parts = [p.values for p in current if not p.adds][-1:] + [p.values for p in current if p.adds]
        nothing = np.inf if kinds == ["distance"] else np.nan
        versions[year] = reduce(np.fmin, parts) if parts else np.full_like(own[0].values, nothing)
    return Driver(versions, kinds[0])


def _span(start: Any, end: Any, name: str) -> tuple[int, int]:
    first, last = ALWAYS if start is None else int(start), -ALWAYS if end is None else int(end)
    if first > last:
        raise InputError(f"{name} has its end ({last}) before its start ({first}). Swap them.")
    return first, last


def _surface(source: DriverSource, base: Driver | None, project: Project, inputs: Inputs) -> _Piece:
    raster = inputs.raster(source)
    if source.attribute or source.types or isinstance(source.start, str) or isinstance(source.end, str):
        raise InputError(
            f"{raster.name} is a raster, so it has no attributes. "
            "Remove attribute and types, and give start and end as years."
        )
    kind = source.kind or (base.kind if base else "category" if raster.has_palette else "number")
    if kind == "distance":
        values = read_distances(raster, project.grid, inputs.notes)
    else:
        values = _resampled(raster, project.grid, categorical=kind == "category")
    if kind == "category":
        _require_few(len(pd.unique(values.ravel())), raster.name)
    if how := align.mismatch(raster, project.grid):
        inputs.notes.append(f"{raster.name} {how}, and is resampled to the maps' grid.")
    _note_gaps(values, raster.name, "has no effect there", project, inputs)
    return _Piece(values, kind, *_span(source.start, source.end, raster.name))


def _require_few(count: int, name: str) -> None:
    if count > CATEGORIES + 1:
        raise InputError(
            f"{name} has {count:,} different values; the limit is {CATEGORIES} categories. "
            'Set kind = "number".'
        )


def _resampled(raster: Raster, grid: Grid, *, categorical: bool) -> Array:
    """A raster's numbers or categories on the grid. Lines survive, though they are narrower than a cell."""
    own, values = align.window(grid, raster, raster.numbers)
    one_value = 0 != np.fmin.reduce(values, None) == np.fmax.reduce(values, None)
    if one_value and np.count_nonzero(~np.isnan(values)) < THIN * values.size:
        values = np.nan_to_num(values)  # roads on no data: between them there is no road, which is no gap
    cells = align.fitted(grid, own, values, np.nan, categorical=categorical)
    if not categorical or align.fineness(grid, own) <= align.FINER:
        return cells
    return _with_lines(cells, grid, own, values)


def _with_lines(cells: Array, grid: Grid, own: Grid, values: Array) -> Array:
    """Where all but the commonest category are lines, which a majority wipes out, each cell they touch."""
    counts = pd.Series(cells.ravel()).value_counts()
    if counts.empty:
        return cells
    marked = (values != counts.index[0]) & ~np.isnan(values)
    total = np.count_nonzero(marked)
    if not 0 < total < THIN * np.count_nonzero(~np.isnan(values)):
        return cells
    step = math.ceil(math.sqrt(align.fineness(grid, own)))  # a cell of the grid, in the raster's
    broad = marked[step:, step:] & marked[:-step, step:] & marked[step:, :-step] & marked[:-step, :-step]
    if 2 * np.count_nonzero(broad) > total:
        return cells
    lines = align.warped(grid, own, np.where(marked, values, np.float32(np.nan)), np.nan, Resampling.mode)
    specks = np.count_nonzero(~np.isnan(lines)) > 0.9 * counts.sum()  # all over the map, so no lines
    return cells if specks else np.where(np.isnan(lines), cells, lines)


def _polygons(
    source: DriverSource, base: Driver | None, names: list[str], project: Project, inputs: Inputs
) -> _Piece:
    """A cell takes the value of the smallest polygon that holds its centre. New categories join `names`."""
    import shapely

    from landcal.io import vectors  # geopandas is slow to import

    name, features = inputs.name(source), inputs.vector(source)
    if source.kind == "distance" or source.types or str in (type(source.start), type(source.end)):
        raise InputError(
            f"{name} has an attribute, whose value the cells take. Remove types and the kind distance, and "
            "give start and end as years; or remove attribute, for the distance to the features."
        )
    column = vectors.attribute(features, str(source.attribute), name)
    shapes = vectors.shapes_on(project.grid, features, name)
    area = shapely.area(shapes)
    if not area.any():
        raise InputError(f"{name} has no polygons. Remove attribute, for the distance to its features.")
    order = np.argsort(-area, kind="stable")[: np.count_nonzero(area)]
    kind = source.kind or (base.kind if base else vector_attributes.kind_of(column))
    if kind == "category":
        own = vector_attributes.categories(column, names)
        _require_few(max(len(pd.unique(own)), len(names)), f"{name}: {column.name}")
    else:
        own = vector_attributes.numbers(column, name)
    values = np.append(own, np.nan).astype(np.float32)[vectors.burn(project.grid, shapes[order], order)]
    _note_gaps(values, name, "has no effect there", project, inputs)
    return _Piece(
        values, "category" if kind == "category" else "number", *_span(source.start, source.end, name)
    )


def _note_gaps(values: Array, name: str, outcome: str, project: Project, inputs: Inputs) -> None:
    modelled = project.valid(*sorted(project.landuse)[:1])
    gaps = np.count_nonzero(np.isnan(values) & modelled)
    if gaps and gaps == np.count_nonzero(modelled):
        raise InputError(f"{name} has no data on any modelled cell. Check its nodata value and extent.")
    if gaps:
        inputs.notes.append(f"{name} has no data on {gaps:,} modelled cells, and {outcome}.")


def _network(source: DriverSource, grid: Grid, inputs: Inputs) -> Iterator[tuple[str, _Piece]]:
    from landcal.io import vectors  # geopandas is slow to import

    name, features = inputs.name(source), inputs.vector(source)
    if source.kind not in (None, "distance"):
        raise InputError(
            f"{name} is a vector layer, which means the distance to it. Remove kind, or name the "
            "attribute whose value the cells take."
        )
    shapes = vectors.shapes_on(grid, features, name)
    if not vectors.any_on(grid, shapes):
        inputs.notes.append(f"{name} has no feature on the maps; distances are to those past their edge.")
    keys = pd.DataFrame({"link": ""}, features.index)
    if source.types:
        keys["link"] = vector_attributes.texts(vectors.attribute(features, source.types, name)).fillna(
            "untyped"
        )
    for key, given, undated in (("start", source.start, ALWAYS), ("end", source.end, -ALWAYS)):
        years: Any = given
        if isinstance(given, str):
            years = vector_attributes.years(vectors.attribute(features, given, name), name, inputs.notes, key)
        keys[key] = pd.Series(years, keys.index, float).fillna(undated)
    groups = keys.groupby(list(keys)).indices
    limits.require_room(f"{name} in {len(groups)} layers", grid.shape, 8 * len(groups) + 12)
    for (link, start, end), members in groups.items():
        yield (
            link,
            _Piece(vectors.distances(grid, shapes[members]), "distance", *_span(start, end, name), adds=True),
        )


def read_suitabilities(
    sources: Mapping[str, Source], table: str, project: Project, inputs: Inputs
) -> dict[str, Array]:
    """By class. `table` is where in the project file they stand."""
    maps = dict(inputs.each(lambda name: (name, read_suitability(sources[name], project, inputs)), sources))
    with inputs.attempt():
        named = by_class(
            {name: name for name in sources},
            project,
            f"{inputs.title}: {table}.suitability",
            "function",
            "vacant",
        )
        return {own: maps[name] for own, name in named.items() if name in maps}
    return {}


def read_suitability(source: Source, project: Project, inputs: Inputs) -> Array:
    raster = inputs.raster(source)
    values = align.numbers_on(project.grid, raster)
    if count := np.count_nonzero((values < -1e-6) | (values > 1 + 1e-6)):
        raise InputError(
            f"{raster.name} runs from {np.nanmin(values):g} to {np.nanmax(values):g}, with {count:,} cells "
            "outside the 0 to 1 of a suitability. Rescale it, or check its nodata value."
        )
    _note_gaps(values, raster.name, "counts as 0 there", project, inputs)
    return np.asarray(np.nan_to_num(values, copy=False).clip(0, 1, out=values))


def read_area(source: AreaSource, grid: Grid, inputs: Inputs) -> Mask:
    """The cells that polygons cover, or those where a raster has one of the given values."""
    opened = inputs.vector(source) if inputs.is_vector(source) else inputs.raster(source)
    return area_on(grid, opened, inputs.name(source), source.values)


def read_plan(source: PlanSource, project: Project, inputs: Inputs) -> Plan:
    path = inputs.path(source)
    name = source.name or (path.stem if path else inputs.name(source))
    status = by_class(source.status, project, f"{inputs.title}: zoning plan {name}", "function", "vacant")
    cells = read_area(source, project.grid, inputs)
    return Plan(name, cells, status, *_span(source.start, source.end, f"The zoning plan {name}"))


def read_placement(source: FeatureSource, project: Project, inputs: Inputs) -> Placement:
    require_classes(
        [source.feature], project.legend, f"{inputs.title}: the class of {inputs.name(source)}", "feature"
    )
    return Placement(source.feature, read_area(source, project.grid, inputs), source.year)
