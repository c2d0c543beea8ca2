"""Starting a project from the files that a modeller lists."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from landcal.errors import InputError
from landcal.io.align import needed_cell_size
from landcal.io.atomic import new_files
from landcal.io.formats import holds_vectors
from landcal.io.landuse import code_counts, no_data_codes
from landcal.io.landuse_polygons import Polygons
from landcal.io.legends import NO_CLASS, RECLASS, legend_table
from landcal.io.nodata import says_no_data
from landcal.io.project.drafts import default_periods, project_text, relative
from landcal.io.project.inputs import Inputs
from landcal.io.project.maps import open_map, round_the_mask, whole_grid
from landcal.io.project.spec import Spec, parsed
from landcal.io.raster_legends import Classes, legend_of, own_classes, reconciled
from landcal.io.rasters import Raster, open_raster
from landcal.io.sheets import write_table
from landcal.io.spelling import commonest
from landcal.io.stacks import Slot, short_years_in, slot_of, slots, years_in
from landcal.io.tables import read_table
from landcal.io.tiles import clipped, overlap
from landcal.study import limits
from landcal.study.grid import Grid
from landcal.study.legend import Legend, Role

_SIDECAR = re.compile(
    r"\.(xml|aux|ovr|rrd|msk|ige|rde|prj|qpj|wld|tfw|tiff?w|[pgjb][gfpl]w|hdr|stx|rdc|smp|ref|sgrd|mgrd"
    r"|dbf|shx|cpg|sbn|sbx|qix|qml|qmd|sld|clr|lyrx?|gpkg-(wal|shm)|csv|xlsx?|toml|md|pdf|html?)",
    re.I,
)
TILES = 0.5  # files that share more of their cells than this are maps of one place
_FIXED = re.compile(
    r"water|\bsea\b|ocean|river|lake|lagoon|estuar|\bports?\b|seaport|airport|\broads?\b|rail|glacier|snow",
    re.I,
)


def dated(maps: Sequence[str | Path], layer: str | None = None) -> dict[int, list[Slot]]:
    """Each year's tiles, from paths and from "1990=path"."""
    given = {str(name): re.fullmatch(r"(\d{1,4})=(.+)", str(name)) for name in maps}
    stated = [(int(match[1]), Path(match[2])) for match in given.values() if match]
    paths = [Path(name) for name, match in given.items() if not match]
    if absent := [path for path in (*paths, *(path for _, path in stated)) if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist. Check the path.")
    pairs = [(year, _stated(path, year, stated, layer)) for year, path in stated]
    single = []
    for path in (path for path in paths if not _is_sidecar(path)):
        found = _slots(path, layer)
        if found[1:] and not found[0].year:
            raise InputError(
                f"{path} has {len(found)} bands, and does not say their years. Give it once for each band, "
                f"as in 1990={path} 2000={path}. If it is a colour picture, export the values behind it."
            )
        pairs += [(slot.year, slot) for slot in found if found[1:] and slot.year]
        single += [] if found[1:] else found
    pairs += zip(_years(single), single, strict=True)
    if not pairs:
        raise InputError("Give one land-use map for each year.")
    if clash := _clash(pairs):
        raise InputError(clash)
    return {year: [slot for own, slot in pairs if own == year] for year in sorted(dict(pairs))}


def _slots(path: Path, layer: str | None) -> list[Slot]:
    return [Slot(path, layer)] if holds_vectors(path) else slots(path, layer)


def _is_sidecar(path: Path) -> bool:
    """Whether a file only describes a map; a pattern such as lu_* catches those too."""
    if path.suffix.lower() == ".txt":  # ArcGIS gives that suffix to ASCII grids
        try:
            open_raster(path)
        except InputError:
            return True
    return bool(_SIDECAR.fullmatch(path.suffix))


def _stated(path: Path, year: int, stated: list[tuple[int, Path]], layer: str | None) -> Slot:
    found, years = _slots(path, layer), sorted(own for own, other in stated if other == path)
    if len(found) == 1:
        return found[0]
    if len(found) == len(years) and not found[0].year:
        return found[years.index(year)]
    return slot_of(path, year, layer)


def _years(single: list[Slot]) -> list[int]:
    """From the names, the folders' names or the files themselves; failing those, from two digits."""
    if not single:
        return []
    names, folders = [s.path.stem for s in single], [s.path.absolute().parent.name for s in single]
    inner = [slot.year for slot in single if slot.year]
    options = [own for own in (years_in(names), inner, years_in(folders)) if own and len(own) == len(single)]
    for short in () if years_in(names) else (short_years_in(names), short_years_in(folders)):
        # Two digits may as well number tiles, so each such year must show the first one's place.
        if short and _one_place(single, short):
            options.append(short)
    for years in options:
        if not _clash(list(zip(years, single, strict=True))):
            return years
    if named := years_in(names):  # the clash is the cause to name
        return named
    unclear = [s.path for s in single if not years_in([s.path.stem]) and not short_years_in([s.path.stem])]
    unclear = unclear or [slot.path for slot in single]
    raise InputError(
        f"The year of {', '.join(path.name for path in unclear)} is not clear from the name. Leave out "
        f"what is not a land-use map, or give the year, as in 1990={unclear[0]}, once for each tile."
    )


def _one_place(single: list[Slot], years: list[int]) -> bool:
    extents = [_extent(slot) for slot in single]
    first = [extent for extent, year in zip(extents, years, strict=True) if year == years[0]]
    return all(any(overlap(extent, other) > TILES for other in first) for extent in extents)


def _extent(slot: Slot) -> Grid:
    if not holds_vectors(slot.path):
        return open_raster(slot.path, band=slot.band, layer=slot.layer).grid
    from landcal.io.landuse_polygons import outline
    from landcal.io.vectors import read_features  # geopandas is slow to import

    return outline(read_features(slot.path, str(slot.path), slot.layer, None))


def _clash(pairs: list[tuple[int, Slot]]) -> str | None:
    """A message on two maps of one year that are not tiles."""
    for year in dict(pairs):
        own = [slot for other, slot in pairs if other == year]
        extents = [_extent(slot) for slot in own] if own[1:] else []
        for (a, here), (b, there) in combinations(zip(own, extents, strict=False), 2):
            if overlap(here, there) > TILES:
                names = " and ".join(f"{s.path}{f' (band {s.band})' if s.band else ''}" for s in (a, b))
                return (
                    f"{names} are both of {year}, and show the same place. Give one land-use map for each "
                    f"year, or state the years, as in 1990={a.path}."
                )
    return None


def init(
    maps: Sequence[str | Path],
    folder: str | Path = ".",
    reclass: str | Path | None = None,
    *,
    mask: str | Path | None = None,
    cell_size: float | None = None,
    layer: str | None = None,
    attribute: str | None = None,
) -> Path:
    """Write a commented project file and a legend for some land-use maps, and return the project file.

    Args:
        maps: Rasters or polygons with their year in the name or the file, or given as "1990=path". Files
            of one year are its tiles.
        folder: Where the files go. Nothing there is overwritten.
        reclass: A table of code and class; the legend then holds its classes in place of the maps' codes.
        mask: The study area. Of a very large map, only the part round it is read.
        cell_size: In metres. By default the rasters' own, or one that suits the polygons.
        layer: The layer of land use, in files with several.
        attribute: The attribute that holds each polygon's class.
    """
    folder = Path(folder)
    entries = {year: _entry(tiles) for year, tiles in dated(maps, layer).items()}
    rasters, labels, cell_size = _opened(entries, mask, cell_size, attribute, bool(reclass))
    counts = {year: code_counts(raster) for year, raster in rasters.items()}
    tables = [
        labels.get(year) or own_classes(rasters[year], set().union(*counts.values())) for year in rasters
    ]
    classes, own = reconciled([raster.name for raster in rasters.values()], tables, list(counts.values()))
    recodings = dict(zip(rasters, own, strict=True))
    recoded = [
        year for year, recoding in recodings.items() if any(code != to for code, to in recoding.items())
    ]
    # The validation map has no say in roles or background, or the validation would not be a fair test.
    first, last = default_periods(list(entries)).get("calibration", [min(entries)] * 2)
    targets, merged = _reclassified(Path(reclass)) if reclass else ({}, {})
    gaps = no_data_codes(classes, [rasters[first], rasters[last]], targets)
    if reclass:
        _require_covered(reclass, [code for code in classes if code not in gaps], targets)
    else:
        merged = {code: entry for code, entry in classes.items() if code not in gaps}
        targets = {code: code for code in merged}
    finals = {
        year: {code: targets.get(to) for code, to in recoding.items()} for year, recoding in recodings.items()
    }
    legend = _legend(merged, *(_totals(counts[year], finals[year]) for year in (first, last)))
    top = {
        "reclass": reclass and relative(Path(reclass), folder),
        # In a map with codes of its own, the same number may be a class; the tables then say it all.
        "nodata": [] if recoded else list(gaps),
        "mask": mask and relative(Path(mask), folder),
        "cell_size": cell_size,
    }
    why = ", ".join(f"{code} {' '.join(reason.split())}" for code, reason in gaps.items())
    reasons = {"nodata": f"{why}. If one is a class, move it to the legend"} if top["nodata"] else {}
    with new_files(folder) as new:
        write_table(new / "legend.csv", legend_table(legend))
        for year in recodings if recoded and gaps else recoded:
            entries[year]["reclass"] = f"reclass_{year}.csv"
            write_table(new / entries[year]["reclass"], _reclass_table(finals[year], legend))
        written = {year: _written(entry, folder) for year, entry in entries.items()}
        text = project_text(folder.resolve().name, written, top, reasons=reasons)
        (new / "project.toml").write_text(text, encoding="utf-8")
    return folder / "project.toml"


def _entry(tiles: list[Slot]) -> dict[str, Any]:
    """A year's keys under [maps]."""
    entry: dict[str, Any] = {"file": [tile.path for tile in tiles]}
    for key in ("layer", "band"):
        values = {getattr(tile, key) for tile in tiles}
        if len(values) == 1 and None not in values:  # otherwise the year finds it in each tile
            entry[key] = values.pop()
    return entry


def _written(entry: Mapping[str, Any], folder: Path) -> object:
    files = [relative(path, folder) for path in entry["file"]]
    file = files if files[1:] else files[0]
    return {**entry, "file": file} if len(entry) > 1 else file


def _opened(
    entries: dict[int, dict[str, Any]],
    mask: str | Path | None,
    cell_size: float | None,
    attribute: str | None,
    reclass: bool,
) -> tuple[dict[int, Raster], dict[int, Classes], float | None]:
    """Each year's raster, the classes of polygons, and the cell size.

    The entries of polygons get their attribute.
    """
    spec = parsed(Spec, {"maps": entries, "mask": mask, "cell_size": cell_size}, "init")
    inputs, opened = Inputs(spec, Path(), "init"), {}
    for year, source in spec.maps.items():
        opened[year] = own = open_map(source, year, inputs, attribute)
        if isinstance(own, Polygons):
            entries[year]["attribute"] = own.attribute
    first = opened[min(opened)]
    if not cell_size:
        cell_size = first.cell_size() if isinstance(first, Polygons) else needed_cell_size(first.grid)
    polygons = [own for own in opened.values() if isinstance(own, Polygons)]
    named = _named(polygons)
    if reclass and len(named):
        raise InputError(
            f"A reclass table leads from numbers, and {polygons[0].name} names its classes. "
            "Give an --attribute that holds codes, or leave the table out."
        )
    labels = {year: own.described(named) for year, own in opened.items() if isinstance(own, Polygons)}
    rasters = {year: own for year, own in opened.items() if isinstance(own, Raster)}
    if polygons or mask:
        whole = whole_grid(first, cell_size, inputs)
        grid = round_the_mask(whole, spec.mask, inputs)
        limits.require_room(first.name, grid.shape, 16)
        for year, own in opened.items():
            if isinstance(own, Polygons):
                rasters[year] = own.on(grid, named)
            elif grid != whole:
                rasters[year] = clipped(own, grid)
    for raster in rasters.values():
        if math.prod(raster.grid.shape) > limits.CELLS:
            raise InputError(
                f"{raster.name} is past the limit of {limits.CELLS:,} cells. Give the study area with --mask."
            )
    return dict(sorted(rasters.items())), labels, cell_size


def _named(polygons: list[Polygons]) -> Legend:
    """Codes for the classes that polygons give by name."""
    names = [name for own in polygons for name in own.classes.dropna() if isinstance(name, str)]
    names = sorted(set(commonest(names).values()))
    _require_few(len(names))
    return legend_of({code: (name, "") for code, name in enumerate(names, 1)})


def _require_few(classes: int) -> None:
    if classes > limits.CLASSES:
        raise InputError(
            f"The maps hold {classes:,} different values; the limit is {limits.CLASSES} classes. "
            "Give land-use maps, or a reclassification table."
        )


def _reclassified(path: Path) -> tuple[dict[int, int | None], Classes]:
    """The legend's code for each of the maps' codes, None for no data; and the legend's classes."""
    table = read_table(path, str(path), RECLASS)
    spelled = commonest(table.text("class"))
    names = [spelled[name] for name in table.text("class")]
    kept = [name for name in dict.fromkeys(names) if not says_no_data(name)]
    numbered = all(name.isdecimal() for name in kept)
    codes = {name: int(name) if numbered else code for code, name in enumerate(kept, 1)}
    targets = dict(zip(table.numbers("code", whole=True).tolist(), map(codes.get, names), strict=True))
    return targets, {code: ("" if numbered else name, "") for name, code in codes.items()}


def _require_covered(reclass: str | Path, codes: list[int], targets: Mapping[int, int | None]) -> None:
    if missing := [code for code in codes if code not in targets]:
        listed = ", ".join(map(str, missing[:50])) + (", ..." if missing[50:] else "")
        lack = "has none of the maps' codes" if missing == codes else "lacks some of the maps' codes"
        raise InputError(f"{reclass} {lack}: {listed}. Give each a row, with its class or {NO_CLASS}.")


def _totals(cells: Counter[int], finals: Mapping[int, int | None]) -> Counter[int]:
    totals: Counter[int] = Counter()
    for code, final in finals.items():
        if final is not None:
            totals[final] += cells[code]
    return totals


def _reclass_table(finals: Mapping[int, int | None], legend: Legend) -> pd.DataFrame:
    names: dict[int | None, str] = dict(zip(legend.codes, legend.names, strict=True))
    return pd.DataFrame({"code": list(finals), "class": [names.get(to, NO_CLASS) for to in finals.values()]})


def _legend(classes: Classes, before: Counter[int], after: Counter[int]) -> Legend:
    _require_few(len(classes))
    if not before:
        raise InputError("Every code of the first map means no data. Check the map, and any reclass table.")
    legend = legend_of(classes)
    return replace(legend, roles=_roles(legend, before, after))


def _roles(legend: Legend, before: Counter[int], after: Counter[int]) -> tuple[Role, ...]:
    """Water, infrastructure and what never changed are features; the class that lost most is vacant."""
    names = dict(zip(legend.codes, legend.names, strict=True))
    free = [code for code, name in names.items() if not _FIXED.search(name)]
    changing = [code for code in free if before[code] != after[code] or not before[code]]
    free = next((codes for codes in (changing, free) if len(codes) > 1), list(names))
    shares = [{code: cells[code] / max(cells.total(), 1) for code in free} for cells in (before, after)]
    vacant = max(free, key=lambda code: (shares[0][code] - shares[1][code], before[code]))
    return tuple("vacant" if code == vacant else "function" if code in free else "feature" for code in names)
