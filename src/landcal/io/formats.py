"""Whether a file holds a vector layer or a raster."""

import zipfile
from pathlib import Path

VECTORS = {
    ".shp",
    ".geojson",
    ".json",
    ".gml",
    ".kml",
    ".kmz",
    ".fgb",
    ".gdb",
    ".tab",
    ".mif",
    ".sqlite",
    ".osm",
    ".pbf",
    ".gpx",
    ".geojsonl",
    ".topojson",
}
EITHER = {".gpkg", ".zip"}
COMPANIONS = {".json", ".kml", ".tab", ".gml"}  # also the metadata, outline or georeference of a raster
RASTERS = {".tif", ".tiff", ".img", ".asc", ".adf", ".nc", ".rst", ".bil", ".flt", ".hgt", ".jp2", ".sdat"}


def holds_vectors(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".zip" and (members := _suffixes_in(path)):
        if members & RASTERS:  # a tile often comes with a shapefile of its outline
            return False
        if members & (VECTORS - COMPANIONS):
            return True
    if suffix in EITHER:
        from landcal.io.vectors import holds_features  # geopandas is slow to import

        return holds_features(path)
    return suffix in VECTORS


def _suffixes_in(path: Path) -> set[str]:
    if not zipfile.is_zipfile(path):
        return set()
    with zipfile.ZipFile(path) as archive:
        members = [Path(name) for name in archive.namelist()]
    return {part.suffix.lower() for member in members for part in (member, member.parent)}  # .gdb is a folder
