"""Rasters made into the layers of a viewer, into figures and into animations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from itertools import cycle

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from landcal.report.drawing import PALE
from landcal.report.viewer import Key, Layer, Picture, Raster, Scale, Viewer
from landcal.study.arrays import NODATA, Array, Floats, LandUse, Mask
from landcal.study.grid import Grid
from landcal.study.layers import Regions, ReportingLayer
from landcal.study.legend import Legend
from landcal.study.project import Project

LONGEST_SIDE = 3000  # cells
ANIMATION_SIDE = 700
MOST_FRAMES = 60
_BORDERS = ("#30363d", "#0b4f9c", "#9c1d6b", "#00695c")
_NETWORKS = ("#111111", "#0b4f9c", "#7a4a00", "#9c1d6b")
_PLANS = ("#00695c", "#5e35b1", "#b45309", "#0b4f9c")
BLANK = "#ffffff"


@dataclass(frozen=True)
class View:
    """The part of a grid that is drawn: without empty margins, and thinned if it is huge."""

    rows: slice
    columns: slice
    step: int

    @classmethod
    def of(cls, cells: Mask, longest: int = LONGEST_SIDE) -> "View":
        """The smallest view that holds all of `cells`."""
        rows, columns = np.flatnonzero(cells.any(axis=1)), np.flatnonzero(cells.any(axis=0))
        step = int(max(rows[-1] - rows[0], columns[-1] - columns[0]) // longest) + 1
        return cls(slice(rows[0], rows[-1] + 1, step), slice(columns[0], columns[-1] + 1, step), step)

    def __call__(self, values: Array) -> Array:
        return values[self.rows, self.columns]


@dataclass(frozen=True)
class Ramp:
    """Colours for the values from `low` to `high`, which are written in a `form`."""

    stops: tuple[str, ...]
    form: str
    low: float = 0
    high: float = 1
    steps: int = 100

    @cached_property
    def colours(self) -> list[str]:
        stops = np.array([ImageColor.getrgb(stop) for stop in self.stops])
        at = np.linspace(0, len(stops) - 1, self.steps + 1)
        channels = [np.interp(at, np.arange(len(stops)), channel).round().astype(int) for channel in stops.T]
        return [f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue in zip(*channels, strict=True)]

    @cached_property
    def labels(self) -> list[str]:
        return [format(value, self.form) for value in np.linspace(self.low, self.high, self.steps + 1)]

    @property
    def key(self) -> Key:
        return list(
            zip([self.labels[0], *[""] * (len(self.stops) - 2), self.labels[-1]], self.stops, strict=True)
        )

    def positions(self, values: Floats) -> LandUse:
        """Each value's position in `colours`; NODATA for NaN."""
        places = np.rint((values - self.low) * (self.steps / (self.high - self.low))).clip(0, self.steps)
        return np.where(np.isnan(values), NODATA, places).astype(np.uint8)


# Most chances are low, so the colours darken early.
PROBABILITY = Ramp((PALE, "#f2a93f", "#dd6b30", "#b5432a", "#8c2429", "#5e1426"), ".0%")
DIFFERENCE = Ramp(("#1f5f8b", "#8fbfdc", PALE, "#f0ad6b", "#a93a25"), "+z.0%", low=-1, steps=200)
SIMILARITY = Ramp(("#7a1b2b", "#dd6b30", "#f6c667", PALE), ".2f")


def _paint(positions: LandUse, colours: Sequence[str]) -> Image.Image:
    image = Image.fromarray(positions)
    padded = [*colours, *[BLANK] * (NODATA + 1 - len(colours))]
    image.putpalette(b"".join(bytes.fromhex(colour[1:]) for colour in padded))
    return image


def gif(frames: Mapping[int, LandUse], colours: Sequence[str], title: str) -> bytes:
    """A looping animation with the year written above each frame."""
    zoom = max(1, ANIMATION_SIDE // max(next(iter(frames.values())).shape))
    ink = min(range(len(colours)), key=lambda position: sum(bytes.fromhex(colours[position][1:])))
    font = ImageFont.load_default(20)
    images = []
    for year, frame in frames.items():
        enlarged = frame.repeat(zoom, axis=0).repeat(zoom, axis=1)
        image = _paint(np.pad(enlarged, ((32, 0), (0, 0)), constant_values=NODATA), colours)
        ImageDraw.Draw(image).text((6, 4), f"{year}  {title}", fill=ink, font=font)
        images.append(image)
    buffer = BytesIO()
    pauses = [250] * (len(images) - 1) + [1500]
    images[0].save(
        buffer, "gif", save_all=True, append_images=images[1:], duration=pauses, loop=0, optimize=False
    )
    return buffer.getvalue()


class MapRenderer:
    """Draws the `valid` cells of maps that hold every `stride`-th row and column of `grid`.

    With a `project`, each viewer offers its borders, plans, and networks as they are in `year`. A layer
    that is given a `name` also becomes a figure file.
    """

    def __init__(
        self,
        legend: Legend,
        grid: Grid,
        valid: Mask,
        project: Project | None = None,
        *,
        year: int = 10**6,
        stride: int = 1,
        longest: int = LONGEST_SIDE,
    ) -> None:
        self.legend, self._project, self._year, self._stride = legend, project, year, stride
        self._view = View.of(valid, longest)
        self._valid = self._view(valid)
        self._contexts: dict[Project, list[Layer]] = {}
        row, column = (
            stride * (span.start + span.stop - 1) / 2 for span in (self._view.rows, self._view.columns)
        )
        step, (height, width) = stride * self._view.step, self._valid.shape
        cell, unit = (grid.size_at(row, column) / 1000, "km") if grid.crs else (1, "cells")
        self.scale = Scale(width, height, step * cell, unit, step)

    def crop(self, positions: Array) -> LandUse:
        return np.where(self._valid, self._view(positions), np.uint8(NODATA)).astype(np.uint8, copy=False)

    def pictured(self, name: str, layer: Layer, positions: LandUse, colours: Sequence[str]) -> Layer:
        """The layer with a figure of some cropped positions in `colours`."""
        if not name:
            return layer
        buffer = BytesIO()
        _paint(positions, colours).save(buffer, "png", transparency=NODATA, compress_level=2)
        picture = Picture(name, layer.title, buffer.getvalue(), self.scale, layer.key, layer.graded)
        return replace(layer, picture=picture)

    def _key(self, *cropped: LandUse) -> Key:
        present = np.sum([Image.fromarray(landuse).histogram() for landuse in cropped], axis=0)
        entries = zip(self.legend.names, self.legend.colours, present, strict=False)
        return [(name, colour) for name, colour, cells in entries if cells]

    def _landuse(self, title: str, rasters: Sequence[Raster], key: Key) -> Layer:
        return Layer(title, rasters, self.legend.names, self.legend.colours, heading="Land use", key=key)

    def landuse(self, maps: Sequence[tuple[str, str, LandUse]], original: bool = True) -> list[Layer]:
        """A layer for each (name, title, map), with one key. With `original`, all began as the first."""
        cropped = [self.crop(landuse) for *_, landuse in maps]
        key, first = self._key(*cropped), Raster.of(cropped[0])
        rasters = [first, *(Raster.of(own, first if original else None) for own in cropped[1:])]
        return [
            self.pictured(name, self._landuse(title, [raster], key), own, self.legend.colours)
            for (name, title, _), raster, own in zip(maps, rasters, cropped, strict=True)
        ]

    def marks(self, name: str, title: str, positions: Array, key: Key) -> Layer:
        """Positions in `key`, to lay over another map, which shows through the first of them."""
        cropped, (labels, colours) = self.crop(positions), zip(*key, strict=True)
        layer = Layer(title, [Raster.of(cropped)], labels, ["", *colours[1:]], "marks", title, key)
        return replace(self.pictured(name, layer, cropped, colours), key=key[1:])

    def shares(self, name: str, title: str, values: Floats, ramp: Ramp, heading: str = "") -> Layer:
        cropped = ramp.positions(np.where(self._valid, self._view(values), np.nan))
        layer = Layer(
            title, [Raster.of(cropped)], ramp.labels, ramp.colours, "fill", heading or title, ramp.key, True
        )
        return self.pictured(name, layer, cropped, ramp.colours)

    def _gridded(self, values: Array) -> Array:
        """The view of a raster that has every row and column of the grid."""
        return self._view(values[:: self._stride, :: self._stride])

    def borders(self, title: str, ids: Sequence[str], cells: Array, colour: str = _BORDERS[0]) -> Layer:
        """Zones, from each cell's position in `ids` or -1. In the layer they count from 1."""
        raster = Raster.of((self._gridded(cells) + 1).astype(np.min_scalar_type(len(ids))), blank=0)
        return _optional(f"Borders: {title}", colour, Layer(title, [raster], ["", *ids], [colour], "borders"))

    def context(self, project: Project | None) -> list[Layer]:
        """What helps a reader to find their way, each under a switch."""
        if project and project not in self._contexts:
            self._contexts[project] = [*self._plans(project), *self._networks(project), *self._zones(project)]
        return self._contexts[project] if project else []

    def _zones(self, project: Project) -> Iterator[Layer]:
        zonings: list[tuple[str, Regions | ReportingLayer | None]]
        zonings = [("Region", project.regions), *project.reporting.items()]
        for (title, zones), colour in zip(zonings, cycle(_BORDERS)):
            if zones and zones.cells is not None:
                yield self.borders(title, zones.ids, zones.cells, colour)

    def _networks(self, project: Project) -> Iterator[Layer]:
        networks = {name: own for name, own in project.drivers.items() if own.kind == "distance"}
        for (name, driver), colour in zip(networks.items(), cycle(_NETWORKS)):
            distance = driver.at(self._year)
            # Thinning would break a line, so it is as wide as the step.
            if distance is not None and (on := self._gridded(distance) <= self.scale.step / 2).any():
                raster = Raster.of(on.view(np.uint8), blank=0)
                yield _optional(f"Network: {name}", colour, Layer(name, [raster], [], ["", colour]))

    def _plans(self, project: Project) -> Iterator[Layer]:
        for plan, colour in zip(project.zoning, cycle(_PLANS)):
            raster = Raster.of(self._gridded(plan.cells).astype(np.uint8), blank=0)
            layer = Layer("Plan", [raster], ["", plan.name], [colour], "hatched")
            yield _optional(f"Plan: {plan.name}", colour, layer)

    def viewer(
        self,
        title: str,
        note: str,
        panels: Mapping[str, Sequence[Layer]],
        projects: Mapping[str, Project] | None = None,
        *,
        swipe: bool = False,
        years: Sequence[int] = (),
    ) -> Viewer:
        """The panels with their context: that of their own project, if `projects` has their label."""
        layers = {
            label: [*own, *self.context((projects or {}).get(label, self._project))]
            for label, own in panels.items()
        }
        return Viewer(title, note, self.scale, layers, swipe, years)

    def categories(self, name: str, title: str, note: str, positions: Array, key: Key) -> Viewer:
        """Positions in `key`, over the project's first map."""
        assert self._project
        year, landuse = min(self._project.landuse.items())
        below = self.landuse([("", f"Observed {year}", landuse)])
        return self.viewer(title, note, {"": [*below, self.marks(name, title, positions, key)]})

    def player(
        self,
        title: str,
        note: str,
        runs: Mapping[str, Mapping[int, LandUse]],
        projects: Mapping[str, Project] | None = None,
    ) -> Viewer:
        """Runs from one first map. One that ends before the others keeps its last map."""
        years = _thinned(sorted({year for maps in runs.values() for year in maps}))
        start = Raster.of(self.crop(next(iter(runs.values()))[years[0]]))
        key = self._key(start.cells, *(self.crop(maps[max(maps)]) for maps in runs.values()))
        first, panels = unseen(self._landuse(f"Observed {years[0]}", [start], key)), {}
        for label, maps in runs.items():
            frames = [Raster.of(self.crop(maps[min(year, max(maps))]), start) for year in years]
            panels[label] = [first, self._landuse(label or "Simulated", frames, key)]
        return self.viewer(title, note, panels, projects, years=years)

    def animation(self, maps: Mapping[int, LandUse], label: str) -> bytes:
        """A run as a GIF file."""
        frames = {year: self.crop(maps[year]) for year in _thinned(sorted(maps))}
        return gif(frames, self.legend.colours, label)


def unseen(layer: Layer) -> Layer:
    """The layer for pointing at only."""
    return replace(layer, style="unseen", colours=())


def switched(layer: Layer) -> Layer:
    return replace(layer, switch=layer.heading)


def _optional(switch: str, colour: str, layer: Layer) -> Layer:
    return replace(layer, switch=switch, key=[(switch, colour)])


def _thinned(years: Sequence[int]) -> list[int]:
    return sorted({*years[:: math.ceil(len(years) / MOST_FRAMES)], years[-1]})
