"""The layers that the fitted model's curves read: surroundings, patches, recent change and drivers."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from typing import Literal, NamedTuple, get_args

import numpy as np

from landcal.errors import InputError
from landcal.jit import kernel
from landcal.potential.fitted.geometry import Patches, edge_sides, fill_distances
from landcal.potential.kernel import FIXED
from landcal.potential.lanes import LANES, every, load, prefetch, store, where
from landcal.potential.smoothing import block_sums, convolve, convolved, gaussian, interpolate
from landcal.potential.stretches import stretches_over, whole_rows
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
    """

    def __init__(self, project: Project, landuse: LandUse, start: int, year: int) -> None:
        self.project, self.landuse, self.start, self.year = project, landuse, start, year
        known = spaced_years(sorted(seen for seen in project.landuse if seen <= start))
        *self._earlier, self._latest = map(project.observed, known)
        self.stretches = free_stretches(project, start)
        self._land: dict[float, Floats] = {}

    def at(self, wanted: Sequence[Layer], cells: Integers) -> dict[Layer, Floats]:
        """Some layers' values in cells that can change, by flat index. NaN where there are none."""
        marked = np.zeros(self.landuse.shape, bool)
        marked.put(cells, True)
        stretches, sources = stretches_over(marked), list(dict.fromkeys(layer.source for layer in wanted))

        def taken(layer: Layer) -> Floats:
            values = self.values(layer, stretches)
            return np.full(len(cells), np.nan, np.float32) if values is None else values.take(cells)

        found = dict(zip(sources, together(taken, sources), strict=True))
        return {layer: found[layer.source] for layer in wanted}

    def values(self, layer: Layer, stretches: Integers, out: Floats | None = None) -> Floats | None:
        """A float32 map that holds in some stretches, in the cells that can change. It may use `out`.

        None for a driver before its date, or memory of a first map.
        """
        kind, width = layer.kind, layer.width
        if kind == "driver":
            values = driver_values(self.project, layer.of, self.year)
            return None if values is None else np.ascontiguousarray(values, np.float32)
        if kind in MEMORY and not self._earlier:
            return None
        out = np.empty(self.landuse.shape, np.float32) if out is None else out
        if kind == "patch size":
            self._patches.fill_size(out)
        elif kind == "patch shape":
            self._patches.fill_thinness(self._sides, out)
        elif kind == "earlier":
            maps, position = self._earlier[-8:], self.project.legend.index(layer.of)
            times = reduce(np.add, ((landuse == position).view(np.uint8) for landuse in maps))
            convolve(times, gaussian(0, (len(maps) + 1) ** -0.5), stretches, out, 0)
        elif kind in ("distance", "edge distance"):
            fill_distances(self._cells(layer), stretches, out)
        else:
            self._blur(self._cells(layer), width, kind not in ("share", "just changed"), stretches, out)
        return out

    def _cells(self, layer: Layer) -> Mask:
        """Those that a layer measures the share of, or the distance to."""
        if layer.kind == "edge distance":
            return self._sides > 0
        if not layer.of:
            return self._changed
        side = {"gains": self._latest, "losses": self._earlier and self._earlier[-1]}.get(layer.kind)
        position = self.project.legend.index(layer.of)
        return np.asarray(self.landuse == position if side is None else self._changed & (side == position))

    def _blur(self, cells: Mask, width: float, enriched: bool, stretches: Integers, out: Floats) -> None:
        """The cells' share nearby. `enriched`: their share of the land nearby, over that of all land."""
        side = _block_side(width)
        near = self._near(cells, width, stretches, out)
        if enriched:
            if width not in self._land:
                self._land[width] = self._near(self._has_data, width, self.stretches, np.empty_like(out))
            rarity = float32(self._all_land / (np.count_nonzero(cells) or 1))
            _divide(near, self._land[width], rarity, stretches if side == 1 else whole_rows(near.shape))
        if side > 1:
            interpolate(near, side, stretches, out)

    def _near(self, cells: Mask, width: float, stretches: Integers, out: Floats) -> Floats:
        """The share under a Gaussian: in `out` for a narrow one, and for a wide one by blocks."""
        if (side := _block_side(width)) > 1:
            return convolved(block_sums(cells, side), gaussian(width / side, 1 / side))
        convolve(cells.view(np.uint8), gaussian(width, 1), stretches, out, 0)
        return out

    @cached_property
    def _sides(self) -> LandUse:
        return edge_sides(self.landuse)

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self.landuse)

    @cached_property
    def _changed(self) -> Mask:
        before, after = self._earlier[-1], self._latest
        return np.asarray((before != after) & (before != NODATA) & (after != NODATA))

    @cached_property
    def _has_data(self) -> Mask:
        return np.asarray(self.landuse != NODATA)

    @cached_property
    def _all_land(self) -> int:
        return int(np.count_nonzero(self._has_data))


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
