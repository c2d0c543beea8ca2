"""The observed maps of a project, with their legend, grid and mask."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from landcal.errors import InputError
from landcal.io import align
from landcal.io.areas import included
from landcal.io.landuse import encode, left_out
from landcal.io.landuse_polygons import Polygons, polygons_of
from landcal.io.legends import LEGEND, RECLASS, read_legend, read_reclass, require_roles
from landcal.io.project.inputs import Inputs
from landcal.io.project.layers import read_area
from landcal.io.project.spec import AreaSource, MapSource, Spec
from landcal.io.raster_legends import classes_of, disagree, own_classes, reconciled
from landcal.io.rasters import Raster
from landcal.io.tiles import cells_in, joined
from landcal.study import limits
from landcal.study.arrays import NODATA, LandUse
from landcal.study.grid import Grid
from landcal.study.legend import Legend
from landcal.study.project import Project

LARGE = 50_000_000  # cells; of a larger map, only the part round the mask is read


def with_maps(project: Project, spec: Spec, inputs: Inputs) -> Project:
    """What could be read: a part with a mistake stays empty, and the checks that need it are skipped."""
    with inputs.attempt():
        if not spec.legend:
            raise InputError(
                f'{inputs.title} has maps but no legend. Add legend = "legend.csv" above the first [table].'
            )
        project = replace(project, legend=read_legend(inputs.table(spec.legend, LEGEND)))
        require_roles(project.legend, inputs.name(spec.legend))
    opened = _open(spec, inputs)
    cut = False
    with inputs.attempt():
        if first := opened.get(min(spec.maps)):
            whole = whole_grid(first, spec.cell_size, inputs)
            grid = round_the_mask(whole, spec.mask, inputs)
            _require_memory(first.name, grid, spec)
            project, cut = replace(project, grid=grid), grid != whole
    if not has_grid(project):
        return project
    rasters = {}
    for year, source in opened.items():
        with inputs.attempt():
            if isinstance(source, Raster):
                rasters[year] = source
            elif project.legend:
                rasters[year] = source.on(project.grid, project.legend)
    recodings = {}
    with inputs.attempt():
        recodings = _by_name(rasters, project.legend, spec, inputs)
    landuse = {}
    for year, raster in rasters.items():
        with inputs.attempt():
            _require_match(raster, project.grid, spec)
            if project.legend:
                landuse[year] = _read(raster, spec.maps[year], project, spec, inputs, recodings.get(year))
    inputs.notes += _resampling([rasters[year] for year in landuse], project.grid)
    project = replace(project, landuse=landuse)
    if spec.mask:
        with inputs.attempt():
            project = replace(project, mask=read_area(spec.mask, project.grid, inputs))
    _check_cover(project, rasters, inputs, cut)
    return project


def has_grid(project: Project) -> bool:
    return project.grid.shape != (0, 0)


def open_map(source: MapSource, year: int, inputs: Inputs, attribute: str | None = None) -> Raster | Polygons:
    """A year's land use, its tiles joined; `attribute` is for polygons whose source names none."""
    name, tiles = inputs.name(source), inputs.tiles(source)
    if all(map(inputs.is_vector, tiles)):
        return polygons_of([inputs.vector(tile) for tile in tiles], name, source.attribute or attribute, year)
    if source.attribute:
        raise InputError(f"{name} is a raster, and `attribute` is for polygons. Remove the key.")
    return joined([inputs.raster(tile, year) for tile in tiles], name)


def _open(spec: Spec, inputs: Inputs) -> dict[int, Raster | Polygons]:
    opened = {}
    for year in sorted(spec.maps):
        with inputs.attempt():
            opened[year] = source = open_map(spec.maps[year], year, inputs)
            if year == min(spec.maps):
                grid = source.grid if isinstance(source, Raster) else source.cells(inputs.crs, spec.cell_size)
                inputs.plain, inputs.crs = grid, inputs.crs or grid.crs
    return opened


def whole_grid(first: Raster | Polygons, cell_size: float | None, inputs: Inputs) -> Grid:
    """The grid that the earliest map sets."""
    if isinstance(first, Polygons):
        return first.cells(inputs.crs, cell_size)
    return align.study_grid(first, inputs.crs, cell_size)


def round_the_mask(grid: Grid, mask: AreaSource | None, inputs: Inputs) -> Grid:
    """Of a large grid with a small mask, the mask's extent and all that can be its cells' neighbours."""
    box = _extent(mask, grid, inputs) if mask and math.prod(grid.shape) > LARGE else None
    if not (mask and box):
        return grid
    near = align.part(grid, *cells_in(grid, box, limits.RADIUS))
    if not all(near.shape):
        raise InputError(f"{inputs.name(mask)} covers no cell of the maps. Check its extent and its CRS.")
    if math.prod(near.shape) > math.prod(grid.shape) / 2:
        return grid
    sizes = ["{:,} x {:,}".format(*own.shape) for own in (grid, near)]
    inputs.notes.append(f"Of the maps' {sizes[0]} cells, the {sizes[1]} round the mask are read and written.")
    return near


def _extent(mask: AreaSource, grid: Grid, inputs: Inputs) -> align.Bounds | None:
    if inputs.is_vector(mask):
        import shapely

        from landcal.io import vectors  # geopandas is slow to import

        left, bottom, right, top = shapely.total_bounds(
            vectors.shapes_in(grid.crs, inputs.vector(mask), inputs.name(mask))
        )
        return left, bottom, right, top
    raster = inputs.raster(mask)
    rows, columns = (np.zeros(size, bool) for size in raster.grid.shape)
    for first, values in raster.strips():
        cells = included(raster, values, mask.values)
        rows[first : first + len(cells)] = cells.any(axis=1)
        columns |= cells.any(axis=0)
    if not rows.any():
        return None
    spans = (slice(int(held[0]), int(held[-1]) + 1) for held in map(np.flatnonzero, (rows, columns)))
    return align.bounds_in(align.part(raster.grid, *spans), grid.crs)


def _require_memory(name: str, grid: Grid, spec: Spec) -> None:
    layers = sum(map(len, spec.drivers.values())) + len(spec.model.suitability)
    run = limits.run_bytes(2)  # which classes occur is not known yet, so a run checks again
    limits.require_room(name, grid.shape, len(spec.maps) + len(spec.zoning) + 4 * layers + run)


def _by_name(
    rasters: dict[int, Raster], legend: Legend, spec: Spec, inputs: Inputs
) -> dict[int, dict[int, int]]:
    """Where the maps' own tables give a name different codes: each year's codes, in the legend's."""
    if any(source.reclass for source in spec.maps.values()):  # the modeller has seen to it
        return {}
    tables = {year: own_classes(raster) for year, raster in rasters.items()}
    if not disagree(list(tables.values())):
        return {}
    ours = classes_of(legend)
    years = sorted(tables, key=lambda year: not spec.reclass and disagree([ours, tables[year]]))
    names, ordered = [rasters[year].name for year in years], [tables[year] for year in years]
    inputs.notes.append(
        "The maps' own tables give one name different codes, so their classes are matched by name to "
        f"those of {names[0]}. To decide otherwise, give a map its own reclass."
    )
    return dict(zip(years, reconciled(names, ordered, ordered)[1], strict=True))


def _require_match(raster: Raster, grid: Grid, spec: Spec) -> None:
    align.require_overlap(raster, grid)
    if not (spec.align or spec.cell_size) and (how := align.mismatch(raster, grid)):
        raise InputError(
            f"{raster.name} does not match the first map: it {how}. "
            "Set align = true in the project file to resample it to the first map's grid."
        )


def _resampling(rasters: list[Raster], grid: Grid) -> list[str]:
    """Maps on one grid are resampled alike, so land that stays the same does so in the new cells too."""
    found = [(raster.name, how) for raster in rasters if (how := align.mismatch(raster, grid))]
    if found and not any(align.mismatch(raster, rasters[0].grid) for raster in rasters):
        return [f"Every map {found[0][1]}. All are resampled in the same way."]
    return [
        f"{name} {how}. It is resampled, which can make changes that are not real." for name, how in found
    ]


def _read(
    raster: Raster,
    source: MapSource,
    project: Project,
    spec: Spec,
    inputs: Inputs,
    recoding: dict[int, int] | None,
) -> LandUse:
    if reclass := source.reclass or spec.reclass:
        table, known_from = read_reclass(inputs.table(reclass, RECLASS), project.legend), inputs.name(reclass)
    else:
        table, known_from = {code: i for i, code in enumerate(project.legend.codes)}, "the legend"
    if recoding:
        own = {code: table[to] for code, to in recoding.items() if to in table}
        table = own | {
            code: position for code, position in table.items() if position == NODATA and code not in recoding
        }
    if spec.nodata is not None:  # the modeller's list is complete as far as the classes go
        raster = replace(
            raster, nodata=(*spec.nodata, *(code for code in raster.nodata if code not in table))
        )
    return encode(raster, project.grid, table, known_from, inputs.notes)


def _check_cover(project: Project, rasters: dict[int, Raster], inputs: Inputs, cut: bool) -> None:
    empty = [rasters[year].name for year in project.landuse if not project.valid(year).any()]
    within = "" if project.mask is None else " inside the mask"
    inputs.problems += [
        f"{name} has no cell with data{within}. Check its nodata value and extent." for name in empty
    ]
    for before, after in pairwise(project.landuse if not empty else ()):
        if not project.valid(before, after).any():
            inputs.problems.append(
                f"{rasters[before].name} and {rasters[after].name} do not overlap: "
                f"no cell{within} has data in both."
            )
    named = {rasters[year].name: landuse for year, landuse in project.landuse.items()}
    inputs.notes += left_out(
        named, project.mask, [] if cut else [rasters[year] for year in project.landuse], project.grid
    )
