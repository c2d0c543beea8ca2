"""Starting a landcal project from a Metronamica one."""

from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd
import tomlkit

from landcal.io.atomic import new_files
from landcal.io.geoproj.file import (
    ALPHA,
    DECAYS,
    INERTIA,
    ITEMS,
    LINK_TYPE,
    NO_FILE,
    RADIUS,
    RULES,
    WEIGHTS,
    Converted,
    GeoprojFile,
    dated_layers,
    later_maps,
    link_drivers,
    suitability_files,
    text_of,
)
from landcal.io.geoproj.left_out import not_carried
from landcal.io.legends import legend_table
from landcal.io.project.drafts import project_text, relative
from landcal.io.sheets import write_table
from landcal.study.model import Access, Curve, Rules, rules_table


def import_geoproj(path: str | Path, folder: str | Path = ".") -> Converted:
    """Write a landcal project with a Metronamica project's classes, maps, rules, demand and random term."""
    file, folder, left_out = GeoprojFile(Path(path)), Path(folder), list[str]()

    def located(named: str, what: str) -> str | None:
        if found := file.find(named):
            return relative(found, folder)
        left_out.append(f"{what}, {named}, was not found. Give its path in project.toml.")
        return None

    start, first = file.start, text_of(file.one("LanduseMap/initialValue"))
    maps = {start: located(first, f"The land-use map of {start}") or PureWindowsPath(first).as_posix()}
    for year, named in later_maps(file):
        if found := located(named, f"The land-use map of {year}"):
            maps[year] = found
    region_map = file.root.findtext(".//RegionBlock/RegionMap", NO_FILE).strip()
    mask = region_map != NO_FILE and located(region_map, "The region map")
    drivers, networks = {}, dict[str, str]()
    for name, kind, dated in dated_layers(file):
        layers = [
            {"file": found, "kind": kind} | ({"start": year} if year > start else {})
            for year, named in dated.items()
            if (found := located(named, f"The layer {name}" + (f" of {year}" if year > start else "")))
        ]
        if layers:
            title = f"{name} ({kind})" if name in drivers else name
            if kind == "distance":
                networks |= (own := link_drivers(file, title, dated[start]))
                layers[0] |= {"types": LINK_TYPE} if own and title not in own else {}
            drivers[title] = _inline(layers)
    model: dict[str, object] = {"rules": "rules.csv", "radius": round(file.number(file.one(RADIUS)))}
    model |= {"alpha": file.number(file.one(ALPHA)), "allocation": "greedy", "deterministic_vacant": True}
    if links := _accessibility(file, networks, left_out):
        model["accessibility"] = list(map(asdict, links))
    written = suitability_files(file.path, file.legend)
    if found_maps := {name: relative(path, folder) for name, path in written.items() if path.is_file()}:
        model["suitability"] = found_maps
    with new_files(folder) as new:
        write_table(new / "legend.csv", legend_table(file.legend))
        write_table(new / "rules.csv", rules_table(_rules(file)))
        if len(demand := _demand(file, left_out)):
            write_table(new / "demand.csv", demand)
            if demand["year"].max() >= max(maps):
                model["demand"] = "demand.csv"
            else:
                left_out.append(
                    f"demand.csv ends before {max(maps)}, so the maps' totals are used in its place."
                )
        text = project_text(file.path.stem, maps, {"mask": mask}, model, drivers)
        (new / "project.toml").write_text(text, encoding="utf-8")
    return Converted(folder / "project.toml", [*left_out, *not_carried(file)])


def _inline(layers: list[dict[str, Any]]) -> Any:
    """A driver's layers as one TOML value."""
    tables = tomlkit.array()
    for layer in layers:
        tables.append(layer)
    return tables if len(layers) > 1 else layers[0]


def _accessibility(file: GeoprojFile, networks: dict[str, str], left_out: list[str]) -> list[Access]:
    """Of the first date. A link type repels if its decay is negative."""
    if not file.all(WEIGHTS):
        return []
    decays, weights = (
        {key: file.number(cell) for key, cell in file.by_link_type(file.one(place)).items()}
        for place in (DECAYS, WEIGHTS)
    )
    used = [key for key in weights if weights[key]]
    sound = [key for key in used if decays[key] and 0 < weights[key] <= 1]
    layers = list(networks.values())
    if lost := sorted({key[0] for key in used if key not in sound or layers.count(key[0]) != 1}):
        left_out.append(
            f"Accessibility to the link types {', '.join(lost)} is not carried over as it is. That takes "
            "links of the type in just one network, weights up to 1, and decays other than 0."
        )
    return [
        Access(on, network, abs(decays[own, on]), weights[own, on], decays[own, on] < 0)
        for network, link_type in networks.items()
        for own, on in sound
        if own == link_type
    ]


def _rules(file: GeoprojFile) -> Rules:
    """A vacant class has only its inertia and conversion: rules at distance 0."""
    rules = {
        key: Curve.through(points.items())
        for key, cell in file.matrix(file.one(RULES), "function").items()
        if (points := {file.number(p, "x"): file.number(p, "y") for p in cell.iter("point")})
    }
    return rules | {
        key: Curve((0.0,), (file.number(cell),))
        for table in file.all(INERTIA)
        for key, cell in file.matrix(table, "vacant").items()
    }


def _demand(file: GeoprojFile, left_out: list[str]) -> pd.DataFrame:
    functions = file.legend.named(file.legend.functions)
    dated = {
        file.year(value.get("time", "")): value.findall(ITEMS) for value in file.all("LanduseDemands/value")
    }
    if not dated or any(len(cells) != len(functions) or any(map(len, cells)) for cells in dated.values()):
        left_out.append(
            "Demand is not one number for each function, so the maps' totals are used in its place."
        )
        return pd.DataFrame()
    rows = [
        (year, "", name, round(file.number(cell)))
        for year, cells in dated.items()
        for name, cell in zip(functions, cells, strict=True)
    ]
    return pd.DataFrame(rows, columns=["year", "region", "class", "cells"])
