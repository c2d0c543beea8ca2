"""The layers that the fitted model's curves read: surroundings, patches, recent change and drivers."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from typing import Literal, NamedTuple, get_args

import numpy as np

from landcal.errors import InputError
from landcal.jit import kernel
from landcal.potential.fitted.geometry import REACH, Patches, edge_sides, fill_distances
from landcal.potential.kernel import FIXED
from landcal.potential.lanes import LANES, every, load, prefetch, store, where
from landcal.potential.smoothing import block_sums, convolve, convolved, gaussian, interpolate
from landcal.potential.stretches import from_row, in_bands, stretches_over, whole_rows
from landcal.potential.suitability import driver_values
from landcal.study.arrays import NODATA, Floats, Integers, LandUse, Mask, float32
from landcal.study.cache import per_project
from landcal.study.model import SiteKind
from landcal.study.project import Project
from landcal.workers import together

Surroundings = Literal["share", "enrichment", "distance", "edge distance", "patch size", "patch shape"]
Memory = Literal["change", "gains", "losses", "earlier", "just changed"]
LayerKind = Literal["driver", Surroundings, Memory]
MEMORY: tuple[LayerKind, ...] = get_args(Memory)

SHORTEST_INTERVAL = 3  # years; over fewer, most of what differs between two maps is error
_FINEST = 1.6  # a Gaussian is worked out on blocks of cells, as long as it stays this many blocks wide
_TITLES: dict[LayerKind, str] = {
    "driver": "{of}",
    "share": "share of {of} within {width:g}",
    "enrichment": "enrichment of {of} within {width:g}",
    "distance": "distance to {of}",
    "edge distance": "depth in its patch of {of}",
    "patch size": "size of its patch of {of}",
    "patch shape": "thinness of its patch of {of}",
    "change": "recent change within {width:g}",
    "gains": "recent gains of {of} within {width:g}",
    "losses": "recent losses of {of} within {width:g}",
    "earlier": "was {of} before",
    "just changed": "has just changed",
}


class Layer(NamedTuple):
    """A value for each cell. `of` is a class or a driver, and `width` that of a Gaussian, in cells."""

    kind: LayerKind
    of: str = ""
    width: float = 0.0

    def __str__(self) -> str:
        return _TITLES[self.kind].format(of=self.of, width=self.width)

    @property
    def source(self) -> "Layer":
        """The map that holds this layer. For a cell's own patch, one serves all classes."""
        return Layer(self.kind) if self.kind in ("edge distance", "patch size", "patch shape") else self

    @property
    def family(self) -> SiteKind:
        return "driver" if self.kind == "driver" else "memory" if self.kind in MEMORY else "surroundings"


@lru_cache(maxsize=4096)
def layer_named(family: SiteKind, name: str) -> Layer:
    """The layer that a site effect names."""
    for kind, title in _TITLES.items():
        pattern = title.format(of="(?P<of>.+)", width=0).replace(
            "within 0", r"within (?P<width>\d{1,3}(\.\d+)?)"
        )
        if Layer(kind).family == family and (found := re.fullmatch(pattern, name, re.DOTALL)):
            return Layer(kind, found.groupdict().get("of", ""), float(found.groupdict().get("width", 0)))
    known = (str(Layer(kind, "CLASS", 3)) for kind in _TITLES if Layer(kind).family == family)
    raise InputError(f"The model's layer {name!r} should read like one of these: {'; '.join(known)}.")


def spaced_years(years: Sequence[int]) -> list[int]:
    """The first and last year, and those between that lie `SHORTEST_INTERVAL` before the next one kept."""
    kept = [years[-1]]
    for year in reversed(years[:-1]):
        if kept[-1] - year >= SHORTEST_INTERVAL or year == years[0]:
            kept.append(year)
    return kept[::-1]


def uses_on(project: Project, landuse: LandUse, start: int) -> LandUse:
    """Each cell's dynamic class; FIXED where a run from `start` cannot change it."""
    uses = np.empty_like(landuse)
    _look_up(project.legend.use_table, landuse.ravel(), uses.reshape(-1))
    uses |= -(~project.valid(start)).view(np.uint8)
    return uses


@kernel
def _look_up(table: LandUse, keys: LandUse, found: LandUse) -> None:
    for i in range(len(keys)):
        found[i] = table[keys[i]]


@per_project
def free_stretches(project: Project, start: int) -> Integers:
    """Over the cells that a run from a year can change."""
    return stretches_over(uses_on(project, project.observed(start), start) != FIXED)


class Layers:
    """The layers of one map, observed or simulated, in a run that began in `start`.

    Drivers are those of `year`. Memory comes from the observed maps up to `start`, and from no later one.
    This holds what takes the whole map to work out. The values come from its bands.
    """

    def __init__(self, project: Project, landuse: LandUse, start: int, year: int) -> None:
        self.project, self.landuse, self.year = project, landuse, year
        known = spaced_years(sorted(seen for seen in project.landuse if seen <= start))
        *self.earlier, self._latest = map(project.observed, known)
        self.stretches = free_stretches(project, start)
        self._wide: dict[Layer, Floats] = {}
        self._counts: dict[Layer, int] = {}

    def bands(self) -> Iterator["Band"]:
        return (Band(self, own) for own in in_bands(self.stretches, self.landuse.shape[1], 4 * REACH))

    def at(self, wanted: Sequence[Layer], cells: Integers) -> dict[Layer, Floats]:
        """Some layers' values in cells that can change, by flat index. NaN where there are none."""
        marked, gaps = np.zeros(self.landuse.shape, bool), np.full(len(cells), np.nan, np.float32)
        marked.put(cells, True)
        if not len(cells):
            return dict.fromkeys(wanted, gaps)
        band, sources = Band(self, stretches_over(marked)), list({layer.source: None for layer in wanted})
        within = cells - band.rows.start * self.landuse.shape[1]

        def taken(layer: Layer) -> Floats:
            values = band.values(layer, band.stretches, band.blank())
            return gaps if values is None else values.take(within)

        found = dict(zip(sources, together(taken, sources), strict=True))
        return {layer: found[layer.source] for layer in wanted}

    def cells(self, layer: Layer, rows: slice = np.s_[:]) -> Mask:
        """Those that a layer measures the share of, or the distance to."""
        if layer.kind == "edge distance":
            return self.sides[rows] > 0
        if not layer.of:
            return self._changed[rows] if layer.kind in MEMORY else self.landuse[rows] != NODATA
        position = self.project.legend.index(layer.of)
        if layer.kind not in MEMORY:
            return np.asarray(self.landuse[rows] == position)
        side = self._latest if layer.kind == "gains" else self.earlier[-1]
        return np.asarray(self._changed[rows] & (side[rows] == position))

    def rarity(self, layer: Layer) -> float:
        """All land over a layer's cells."""
        return float32(self._count(_land(0)) / (self._count(layer._replace(width=0)) or 1))

    def _count(self, layer: Layer) -> int:
        if layer not in self._counts:
            self._counts[layer] = int(np.count_nonzero(self.cells(layer)))
        return self._counts[layer]

    def on_blocks(self, layer: Layer) -> Floats:
        """A wide layer, with a value for each block of cells."""
        if layer not in self._wide:
            side = _block_side(layer.width)
            near = convolved(block_sums(self.cells(layer), side), gaussian(layer.width / side, 1 / side))
            if layer.kind != "share":
                _divide(near, self.on_blocks(_land(layer.width)), self.rarity(layer), whole_rows(near.shape))
            self._wide[layer] = near
        return self._wide[layer]

    @cached_property
    def sides(self) -> LandUse:
        return edge_sides(self.landuse)

    @cached_property
    def patches(self) -> Patches:
        return Patches(self.landuse)

    @cached_property
    def thinness(self) -> Floats:
        return self.patches.thinness(self.sides)

    @cached_property
    def _changed(self) -> Mask:
        before, after = self.earlier[-1], self._latest
        return np.asarray((before != after) & (before != NODATA) & (after != NODATA))


class Band:
    """The `rows` of a map that some stretches need. Its own `stretches` count from the first of them."""

    def __init__(self, layers: Layers, stretches: Integers) -> None:
        top, bottom = int(stretches[0, 0]), int(stretches[-1, 0]) + 1
        self.rows = slice(max(top - REACH, 0), min(bottom + REACH, len(layers.landuse)))
        self.stretches = from_row(stretches, self.rows.start)
        self._layers, self._land = layers, dict[float, Floats]()

    def blank(self) -> Floats:
        return np.empty(self._layers.landuse[self.rows].shape, np.float32)

    def values(self, layer: Layer, stretches: Integers, out: Floats) -> Floats | None:
        """A layer that holds within some of the band's stretches, in the cells that can change.

        It is mostly `out`, and None for a driver before its date, or for memory of a first map.
        """
        layers, rows, kind = self._layers, self.rows, layer.kind
        if kind == "driver":
            values = driver_values(layers.project, layer.of, layers.year)
            return None if values is None else np.ascontiguousarray(values[rows], np.float32)
        if kind in MEMORY and not layers.earlier:
            return None
        if kind in ("patch size", "patch shape"):
            layers.patches.fill(layers.patches.size if kind == "patch size" else layers.thinness, rows, out)
        elif kind in ("distance", "edge distance"):
            fill_distances(layers.cells(layer, rows), stretches, out)
        elif kind == "earlier":
            maps, position = layers.earlier[-8:], layers.project.legend.index(layer.of)
            times = reduce(np.add, ((landuse[rows] == position).view(np.uint8) for landuse in maps))
            convolve(times, gaussian(0, (len(maps) + 1) ** -0.5), stretches, out, 0)  # only divides
        elif (side := _block_side(layer.width)) > 1:
            interpolate(layers.on_blocks(layer), side, stretches, out, top=rows.start)
        else:
            convolve(layers.cells(layer, rows).view(np.uint8), gaussian(layer.width, 1), stretches, out, 0)
            if kind not in ("share", "just changed"):
                _divide(out, self._land_near(layer.width), layers.rarity(layer), stretches)
        return out

    def _land_near(self, width: float) -> Floats:
        if width not in self._land:
            self.values(_land(width), self.stretches, land := self.blank())
            self._land[width] = land
        return self._land[width]


def _land(width: float) -> Layer:
    """The share of the cells nearby that have data."""
    return Layer("share", "", width)


def _block_side(width: float) -> int:
    return max(int(width / _FINEST), 1)


@kernel
def _divide(near: Floats, land: Floats, factor: float, stretches: Integers) -> None:
    least = every(1e-6)
    for i in range(len(stretches)):
        row = stretches[i, 0] * near.shape[1]
        for at in range(row + stretches[i, 1], row + stretches[i, 2], LANES):
            prefetch(land, at + near.shape[1])  # the next row
            prefetch(near, at + near.shape[1])
            share = load(land, at, False)
            ratio = load(near, at, False) / where(least < share, share, least)
            store(near, at, ratio * every(factor), row + stretches[i, 2] - at)
