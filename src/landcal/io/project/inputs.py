"""Opens what a project names, from files or from memory, and gathers notes, problems and checksums."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.io.formats import holds_vectors
from landcal.io.project.spec import DriverSource, Source, Spec, sources
from landcal.io.rasters import Raster, north_up, open_raster
from landcal.io.spelling import nearest
from landcal.io.stacks import slot_of
from landcal.io.tables import Layout, Table, read_table
from landcal.study.codes import centres, no_data_values, unpack, upright
from landcal.study.grid import Grid

Item = TypeVar("Item")
Result = TypeVar("Result")

SHAPEFILE = (".shx", ".dbf", ".prj", ".cpg")


class Inputs:
    """One project's sources while it is being read."""

    def __init__(self, spec: Spec, folder: Path, name: str) -> None:
        self.folder, self.title = folder, name
        self.crs: str | None = None  # for sources that carry none
        self.plain: Grid | None = None  # where an array without coordinates lies
        self.cell_size = spec.cell_size or 1.0
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.checksums: dict[str, str] = {}
        self._keys = {id(source): key for key, source in sources(spec)}

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Keep a mistake for later and go on, so that the modeller hears of all at once."""
        try:
            yield
        except InputError as error:
            self.problems += str(error).splitlines()

    def each(self, read: Callable[[Item], Result], items: Iterable[Item]) -> tuple[Result, ...]:
        """The items that could be read."""
        results = []
        for item in items:
            with self.attempt():
                results.append(read(item))
        return tuple(results)

    def report(self, problems: Iterable[str]) -> None:
        """Keep mistakes in the project file itself."""
        self.problems += (f"{self.title}: {problem}" for problem in problems)

    def raise_problems(self) -> None:
        problems = list(dict.fromkeys(self.problems))
        if problems[1:]:
            raise InputError("\n- ".join([f"{self.title} has {len(problems)} problems:", *problems]))
        if problems:
            raise InputError(problems[0])

    def tiles(self, source: Source) -> list[Source]:
        """A source for each file of a list."""
        if not isinstance(source.file, list | tuple):
            return [source]
        tiles = [source.model_copy(update={"file": file}) for file in source.file]
        self._keys |= {id(tile): self._keys[id(source)] for tile in tiles}
        return tiles

    def name(self, source: Source) -> str:
        if isinstance(source.file, list | tuple):
            first, *others = self.tiles(source)
            return self.name(first) + (f" (with {len(others)} more)" if others else "")
        return str(source.file) if isinstance(source.file, str | Path) else self._keys[id(source)]

    def locate(self, file: str | Path) -> Path:
        return self.folder / Path(str(file).replace("\\", "/")).expanduser()

    def path(self, source: Source) -> Path | None:
        """The file that a source names; None for one in memory."""
        if not isinstance(source.file, str | Path):
            return None
        path, where = self.locate(source.file), f"{self.title}: {self._keys[id(source)]}"
        if os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
            return path
        if not str(source.file).isprintable():  # TOML read the \n of "data\new.tif" as a line break
            raise InputError(f"{where} is {source.file!r}. Write paths with /, or in 'single quotes'.")
        near = nearest(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(
            f"{where} names {path}, which does not exist.{near or ' Paths start from the project file.'}"
        )

    def remember(self, files: Iterable[Path]) -> None:
        for path in files:
            if path.is_dir():
                self.remember(path.iterdir())
            elif path.is_file() and str(path.resolve()) not in self.checksums:
                with path.open("rb") as file:
                    self.checksums[str(path.resolve())] = hashlib.file_digest(file, "sha256").hexdigest()

    def table(self, source: Source, layout: Layout) -> Table:
        path = self.path(source)
        if not path and not isinstance(source.file, pd.DataFrame):
            raise InputError(f"{self.name(source)} should be a DataFrame with {', '.join(layout.required)}.")
        table = read_table(path or source.file, self.name(source), layout, source.layer)
        self.remember([path] if path else [])
        return table

    def is_vector(self, source: Source) -> bool:
        path = self.path(source)
        return holds_vectors(path) if path else isinstance(source.file, pd.DataFrame)

    def raster(self, source: Source, year: int | None = None) -> Raster:
        """With a year, the source is a land-use map, whose layer and band need not be named."""
        name, path = self.name(source), self.path(source)
        if source.where:
            raise InputError(
                f"{name} is a raster, and `where` picks features of a vector layer. Remove the key."
            )
        if path and year is not None and not source.band:
            slot = slot_of(path, year, source.layer)
            raster = open_raster(path, band=slot.band, layer=slot.layer)
        elif path:
            raster = open_raster(path, band=source.band, layer=source.layer)
        else:
            raster = self._array(source.file, name)
        self.remember(raster.files)
        if isinstance(source, DriverSource) and source.nodata is not None:
            raster = replace(raster, nodata=(*raster.nodata, *source.nodata), infer_fill=False)
        return replace(raster, name=name, grid=replace(raster.grid, crs=raster.grid.crs or self.crs))

    def vector(self, source: Source) -> Any:
        """A GeoDataFrame of the features that have a shape."""
        from landcal.io.vectors import read_features  # geopandas is slow to import

        path = self.path(source)
        features = read_features(path or source.file, self.name(source), source.layer, source.where)
        if path:
            parts = [path.with_suffix(suffix) for suffix in SHAPEFILE if path.suffix.lower() == ".shp"]
            self.remember([path, *parts])
        return features.set_crs(self.crs) if self.crs and not features.crs else features

    def _array(self, array: Any, name: str) -> Raster:
        nodata = tuple(no_data_values(array, "attrs"))
        array, grid = _placed(upright(array), name)
        values, masked = unpack(array)
        values = values if masked is None else np.where(masked, np.nan, values.astype(float))
        if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
            raise InputError(
                f"{name} has shape {values.shape} and type {values.dtype}. Give numbers by (y, x)."
            )
        values = values.view(np.uint8) if values.dtype == bool else values
        grid = grid or self.plain or Grid(values.shape, 0, 0, self.cell_size, -self.cell_size)
        if values.shape != grid.shape:
            raise InputError(
                f"{name} has shape {values.shape}, and the first map {grid.shape}. "
                "Give it that shape, or coordinates."
            )
        return Raster(name, grid, nodata, lambda rows, columns: values[rows, columns])


def _placed(array: Any, name: str) -> tuple[Any, Grid | None]:
    """An upright map with its columns from west to east, and the grid that its coordinates describe."""
    if array.ndim != 2 or (y := centres(array, 0)) is None or (x := centres(array, 1)) is None:
        return array, None
    y, x = y.astype(float), x.astype(float)
    if x[0] > x[-1]:
        array, x = array[:, ::-1], x[::-1]
    height, width = ((axis[-1] - axis[0]) / max(len(axis) - 1, 1) for axis in (y, x))
    width = width or abs(height) or 1.0
    height = height or -width
    if any(
        np.abs(axis - axis[0] - step * np.arange(len(axis))).max() > 0.05 * abs(step)
        for axis, step in ((y, height), (x, width))
    ):
        raise InputError(f"The coordinates of {name} are not evenly spaced. Resample it to a regular grid.")
    crs = next((c.attrs["crs_wkt"] for c in array.coords.values() if "crs_wkt" in c.attrs), None)
    return array, north_up(
        array.shape, float(x[0] - width / 2), float(y[0] - height / 2), float(width), float(height), crs
    )
