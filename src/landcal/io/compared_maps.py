"""Maps that belong to no project, read onto one grid and one legend to be compared."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from landcal.errors import InputError
from landcal.io import align
from landcal.io.areas import area_on
from landcal.io.formats import holds_vectors
from landcal.io.landuse import code_counts, encode, left_out, no_data_codes
from landcal.io.raster_legends import legend_of, own_classes, reconciled
from landcal.io.rasters import Raster, open_raster
from landcal.io.stacks import slot_of
from landcal.study.arrays import NODATA, Array, LandUse, Mask
from landcal.study.grid import Grid
from landcal.study.legend import Legend
from landcal.study.limits import CLASSES, require_room


@dataclass(frozen=True, eq=False)
class Maps:
    """Maps on the first one's grid, with a legend of the codes that occur in them."""

    legend: Legend
    grid: Grid
    landuse: list[LandUse]
    mask: Mask | None
    notes: list[str]

    def in_codes(self) -> list[Array]:
        """The maps in the legend's codes, masked where they have no data."""
        return [np.ma.masked_array(self.legend.decode(own), own == NODATA) for own in self.landuse]


def read_maps(
    paths: Sequence[Path], mask: Path | None = None, *, resample: bool = False, kept: Collection[int] = ()
) -> Maps:
    """Read categorical rasters that belong to no project, such as the output of another model.

    The codes that are `kept` are classes, however much they look like no data.
    """
    rasters = [open_raster(path, layer=slot_of(path, None).layer) for path in paths]
    grid = rasters[0].grid
    require_room(rasters[0].name, grid.shape, 16 + 9 * len(rasters))
    for raster in rasters:
        align.require_overlap(raster, grid)
        if not resample and (how := align.mismatch(raster, grid)):
            raise InputError(
                f"{raster.name} {how}, compared with {rasters[0].name}. Add --align to resample it."
            )
    notes = []
    if not align.is_square(grid):
        notes.append(
            f"The cells of {rasters[0].name} are not square on the ground, and the fuzzy measures count "
            "distance in cells. For true distances, project the maps to square cells first."
        )
    rasters = [replace(raster, stored=_held(raster)) for raster in rasters]
    counts = [code_counts(raster) for raster in rasters]
    tables = [own_classes(raster, set().union(*counts)) for raster in rasters]
    classes, recodings = reconciled([raster.name for raster in rasters], tables, counts)
    gaps = no_data_codes(classes, [] if any(raster.nodata for raster in rasters) else rasters, kept)
    notes += [f"Code {code} {reason}, and is taken for no data." for code, reason in gaps.items()]
    codes = [code for code in classes if code not in gaps]
    if not codes:
        raise InputError(f"{rasters[0].name} has no cell with data. Check its nodata value.")
    if len(codes) > CLASSES:
        names = ", ".join(raster.name for raster in rasters)
        raise InputError(
            f"{names} hold {len(codes):,} different values; the limit is {CLASSES} classes. Reclassify them."
        )
    positions = {code: position for position, code in enumerate(codes)}
    landuse = [
        encode(
            raster,
            grid,
            {code: positions.get(to, NODATA) for code, to in recoding.items()},
            "the other maps",
            notes,
        )
        for raster, recoding in zip(rasters, recodings, strict=True)
    ]
    cells = _mask_on(grid, mask) if mask else None
    notes += left_out(
        {r.name: values for r, values in zip(rasters, landuse, strict=True)}, cells, rasters, grid
    )
    return Maps(legend_of({code: classes[code] for code in codes}), grid, landuse, cells, notes)


def _mask_on(grid: Grid, path: Path) -> Mask:
    if not (path.exists() and holds_vectors(path)):
        return area_on(grid, open_raster(path), str(path))
    from landcal.io.vectors import read_features  # geopandas is slow to import

    features = read_features(path, str(path), None, None)
    return area_on(grid, features.set_crs(grid.crs) if grid.crs and not features.crs else features, str(path))


def _held(raster: Raster) -> Callable[[slice, slice], Array]:
    """Reads the file once, however often its cells are asked for."""
    values = raster.stored(*(slice(0, size) for size in raster.grid.shape))
    return lambda rows, columns: values[rows, columns]
