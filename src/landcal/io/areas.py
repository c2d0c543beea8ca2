"""The cells of an area, such as a mask or a plan, from polygons or a raster."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from landcal.errors import InputError
from landcal.io import align
from landcal.io.rasters import Raster
from landcal.study.arrays import NODATA, Array, Mask
from landcal.study.grid import Grid


def included(raster: Raster, values: Array, chosen: Sequence[float]) -> Mask:
    """The values that a mask includes: the chosen ones, or all but 0 and no data."""
    return np.asarray((np.isin(values, chosen) if chosen else values != 0) & ~raster.gaps(values))


def area_on(grid: Grid, source: Any, name: str, chosen: Sequence[float] = ()) -> Mask:
    """The cells that a GeoDataFrame's polygons cover, or those that a `Raster` includes."""
    if isinstance(source, Raster):
        cells = _inside(source, grid, chosen)
    else:
        from landcal.io import vectors  # geopandas is slow to import

        if chosen:
            raise InputError(f"{name} is a vector layer. Pick its features with where, not with values.")
        cells = vectors.covered(grid, vectors.shapes_on(grid, source, name))
    if not cells.any():
        raise InputError(
            f"{name} covers no cell of the maps. Check its extent, and its values: 0 and nodata are outside."
        )
    return cells


def _inside(raster: Raster, grid: Grid, chosen: Sequence[float]) -> Mask:
    def convert(values: Array) -> Array:
        return included(raster, values, chosen).view(np.uint8)

    return np.equal(align.onto(grid, raster, convert, NODATA, categorical=True), 1)
