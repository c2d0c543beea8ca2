"""From the codes in a raster to positions in the legend."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from landcal.errors import InputError
from landcal.io import align
from landcal.io.nodata import (
    NEVER_DATA,
    SOMETIMES_DATA,
    TOPS,
    edge_share,
    says_no_data,
    usual_fill,
    zero_is_background,
)
from landcal.io.raster_legends import Classes
from landcal.io.rasters import Raster
from landcal.study.arrays import NODATA, Array, LandUse, Mask
from landcal.study.codes import places_in
from landcal.study.grid import Grid

UNKNOWN = NODATA - 1
BLOCK = 1 << 18  # cells converted at a time, which keeps the temporary arrays in the cache


def _blocks(values: Array) -> Iterator[slice]:
    step = max(1, BLOCK // values.shape[1])
    return (slice(top, top + step) for top in range(0, len(values), step))


def _positions(raster: Raster, values: Array, table: Mapping[int, int]) -> LandUse:
    codes = np.array(sorted(table))
    targets = np.array([*(table[code] for code in codes), UNKNOWN], np.uint8)

    def search(block: Array) -> Array:
        found: Array = targets[places_in(codes, block)]
        found[raster.declared_gaps(block) | (usual_fill(block) & (found == UNKNOWN))] = NODATA
        return found

    # Nearly every map has small whole codes, and for those a look-up is five times as fast as a search.
    small = search(np.arange(2**16).astype(np.int16))
    result = np.empty(values.shape, np.uint8)
    for rows in _blocks(values):
        with np.errstate(invalid="ignore"):
            short = values[rows].astype(np.int16)
        small.take(short.view(np.uint16), out=result[rows], mode="wrap")
        other = short != values[rows]
        if other.any():
            result[rows][other] = search(values[rows][other])
    return result


def _listed(values: Array) -> str:
    found, counts = np.unique(values, return_counts=True)
    shown = [f"{str(found[i]).removesuffix('.0')} ({counts[i]:,} cells)" for i in np.argsort(-counts)[:8]]
    return ", ".join(shown) + (f" and {len(found) - 8:,} more" if len(found) > 8 else "")


def _require_whole(raster: Raster, values: Array) -> None:
    fractions = values[values != np.round(values)]
    if fractions.size:
        raise InputError(
            f"{raster.name} has fractional classes: {_listed(fractions)}. Classes are whole numbers; "
            "if the map was resampled, do that again by nearest neighbour."
        )


def encode(
    raster: Raster, grid: Grid, table: Mapping[int, int], known_from: str, notes: list[str]
) -> LandUse:
    """A map on the grid; `table` gives each code's position, and `known_from` names it in messages."""
    classes = {code for code, position in table.items() if position != NODATA}

    def convert(values: Array) -> LandUse:
        positions = _positions(raster, values, table)
        unknown = positions == UNKNOWN
        if unknown.any():
            strays = values[unknown]
            _require_whole(raster, strays)
            fill = np.isin(strays, TOPS) & (not np.isfinite(raster.nodata).any())
            if (strays == 0).any() and len(classes) > 1 and zero_is_background(values):
                fill |= strays == 0
            if not fill.all():
                raise InputError(
                    f"{raster.name} has codes that are not in {known_from}: {_listed(strays[~fill])}. "
                    "Add them there, or list them under nodata in the project file."
                )
            notes.append(
                f"{raster.name}: {_listed(strays)} is not in {known_from}, and is taken for no data."
            )
            positions[unknown] = NODATA
        for mark in (code for code in raster.nodata if code in classes):
            if count := np.count_nonzero(values == mark):
                notes.append(
                    f"{raster.name}: "
                    f"code {mark:g} is both a class and the nodata value, so its {count:,} cells "
                    "are left out. To keep them, set nodata = [] in the project file."
                )
        return positions

    return align.onto(grid, raster, convert, NODATA, categorical=True)


def code_counts(raster: Raster) -> Counter[int]:
    """The cells of each code in a raster."""
    counts: Counter[int] = Counter()
    for _, values in raster.strips():
        for rows in _blocks(values):
            found, cells = np.unique(values[rows], return_counts=True)
            data = ~raster.gaps(found)
            if (found[data] % 1).any():
                _require_whole(raster, values[~raster.gaps(values)])
            counts.update(dict(zip(map(int, found[data]), map(int, cells[data]), strict=True)))
    if not counts:
        raise InputError(f"{raster.name} has no cell with data. Check its nodata value.")
    return counts


def no_data_codes(classes: Classes, rasters: Sequence[Raster], kept: Collection[int] = ()) -> dict[int, str]:
    """The codes that are no class, each with the reason. Only the first and last raster are looked at.

    A code that has a name is judged by that alone, and those that are `kept` are classes.
    """
    found = {code: f"is named {name}" for code, (name, _) in classes.items() if says_no_data(name)}
    unnamed = [code for code, (name, _) in classes.items() if not name and code not in kept and rasters]
    for code in sorted(unnamed, key=abs, reverse=True):
        others = [other for other in classes if other != code and other not in found]
        if len(others) < 2:  # 0 and 1, or 0 and 255: built or not
            break
        if code in (*NEVER_DATA, *SOMETIMES_DATA):
            if all(other / code < 0.5 for other in others) or edge_share(rasters[0].read() == code) > 0.1:
                found[code] = "is a usual fill value"
        elif code == 0 and _has_background(rasters[0], rasters[-1]):
            found[code] = "lies round the study area"
    return {code: reason for code, reason in sorted(found.items()) if code not in kept}


def _has_background(first: Raster, last: Raster) -> bool:
    values, later = first.read(), None
    if not (values[[0, -1]] == 0).any() and not (values[:, [0, -1]] == 0).any():
        return False
    if last is not first:
        with suppress(InputError):  # maps that do not overlap are refused where they are put together
            later = align.onto(first.grid, last, last.numbers, np.nan, categorical=True)
    return zero_is_background(first.numbers(values), later)


def left_out(
    maps: Mapping[str, LandUse], mask: Mask | None, rasters: Sequence[Raster], grid: Grid
) -> list[str]:
    """Notes on the cells that not every map covers."""
    notes = []
    for raster in rasters:
        if not align.mismatch(raster, grid) and (beyond := align.cells_beyond(raster, grid)):
            notes.append(f"{raster.name} has {beyond:,} cells beyond the first map, which are left out.")
    every = np.ones(grid.shape, bool) if mask is None else mask.copy()
    some = np.zeros(grid.shape, bool)
    for landuse in maps.values():
        data = landuse != NODATA
        every &= data
        some |= data if mask is None else data & mask
    if partly := np.count_nonzero(some) - np.count_nonzero(every):
        lacking = {name: np.count_nonzero(some & (landuse == NODATA)) for name, landuse in maps.items()}
        detail = ", ".join(f"{name} lacks {count:,}" for name, count in lacking.items() if count)
        notes.append(
            f"{partly:,} cells do not have data in every map ({detail}). They are left out wherever such a "
            f"map is compared; {np.count_nonzero(every):,} cells are common to all."
        )
    return notes
