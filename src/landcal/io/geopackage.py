"""Zonal results as a GeoPackage: a layer for each reporting layer, and a row for each zone."""

import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import pandas as pd
import rasterio.features
import shapely

from landcal.io.spelling import file_names
from landcal.study.arrays import Array
from landcal.study.cache import per_project
from landcal.study.project import Project

_MOST_INDICATORS = 660  # each takes three fields, and SQLite holds 2,000


def write_zones(path: Path, project: Project, indicators: pd.DataFrame) -> None:
    """Write one year's indicators in fields such as `loss_farmland`, `loss_farmland_low` and `_high`."""
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        made = Path(folder, "zones.gpkg")  # GDAL reads meanings into an unusual path
        for name, title in file_names(project.reporting, "{}").items():
            fields = _fields(indicators[indicators["layer"] == name], project.reporting[name].ids)
            frame = geopandas.GeoDataFrame(fields, geometry=_outlines(project, name), crs=project.grid.crs)
            title = f"_{title}" if title.startswith(("gpkg", "sqlite_")) else title  # reserved by the format
            frame.to_file(made, layer=title, promote_to_multi=True)
        shutil.copyfile(made, path)


def _fields(rows: pd.DataFrame, ids: tuple[str, ...]) -> pd.DataFrame:
    kinds = rows.groupby(["indicator", "subject"], sort=False)
    # Those that most zones have come first, in case some must be left out.
    kept = kinds.size().sort_values(ascending=False, kind="stable").index[:_MOST_INDICATORS]
    zone, numbers = pd.Index(ids).get_indexer(rows["zone"]), rows[["value", "low", "high"]].to_numpy()
    fields = {}
    for indicator, subject in kept:
        own = kinds.indices[indicator, subject]
        values = np.full((len(ids), 3), 0.0 if indicator in ("area", "gain", "loss") else np.nan)
        values[zone[own]] = numbers[own]
        for ending, column in zip(("", "low", "high"), values.T, strict=True):
            fields[f"{indicator}\n{subject}\n{ending}"] = column
    names = file_names(["zone", "fid", "geom", "geometry", *fields], "{}")
    return pd.DataFrame({"zone": ids, **fields}).rename(columns=names)


@per_project
def _outlines(project: Project, name: str) -> Array:
    """The user's own polygons, or else those of the zones' cells."""
    layer = project.reporting[name]
    if layer.shapes is not None:
        return np.asarray(layer.shapes)
    parts: list[list[shapely.Polygon]] = [[] for _ in layer.ids]
    transform = rasterio.Affine(*project.grid.transform)
    for shape, zone in rasterio.features.shapes(layer.cells, layer.cells >= 0, transform=transform):
        parts[int(zone)].append(shapely.geometry.shape(shape))
    return np.array([shapely.MultiPolygon(own) for own in parts])
