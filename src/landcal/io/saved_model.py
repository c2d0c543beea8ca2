"""The saved model: a folder of text that a modeller can edit, and rasters where it needs them.

    model.toml      the format's version, the parameters, the cell size, and the names of the layers and logs
    rules.csv       on, of, distance, weight
    effects.csv     on, kind, layer, value, effect
    suitability.csv on, driver, value, suitability, default
    regional.json   the regional model, with its sectors and regions
    layers/N.tif    the layers that remember where change happened
    potential/N.csv the tables of a potential model other than the classic one
    log/N.csv       how the model was fitted

Every later landcal must open formats 1 and 2. Format 1 has no cell size but that of its layers, and no
regions but those of its fit factors. Floats are written in full, so a loaded model gives the same maps.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
import tomlkit
from pydantic import Field

from landcal.errors import InputError
from landcal.io import align
from landcal.io.atomic import MODEL_FILE, find, latest, new_files
from landcal.io.project.spec import Parameters, parsed, read_toml
from landcal.io.rasters import open_raster, write_raster
from landcal.io.rules import RULES, class_column, curves, read_rules, require_suited
from landcal.io.sheets import read_text, read_written, write_table
from landcal.io.spelling import file_names
from landcal.io.tables import Layout, read_table
from landcal.study.arrays import Array
from landcal.study.compatibility import known_cell_size
from landcal.study.grid import Grid
from landcal.study.legend import Legend
from landcal.study.model import (
    Access,
    Model,
    Side,
    SiteEffect,
    SiteKind,
    Suitability,
    rules_table,
)
from landcal.study.project import Project
from landcal.study.regional_parameters import RegionalModel
from landcal.study.settings import Options

if TYPE_CHECKING:
    from landcal.potential.interface import PotentialModel

FORMAT = 2
EFFECTS = Layout(("on", "kind", "layer", "value", "effect"), ("side",))
SUITABILITY = Layout(("on", "driver", "value", "suitability", "default"))
INTRODUCTION = """\
# A landcal model. You may edit this file and those that it names.
# rules: the weight of one class (of) on another (on) at a distance in cells; linear between points.
# effects: what a layer's value adds to a class's potential; linear between points. In a fitted model
#   they are the log odds of a gain or a loss of the class, and a rule's weight over `unit` is log odds too.
# suitability: what a driver's value multiplies a classic potential by; the default holds in its gaps.
"""


class _Written(Options):
    file: str
    text: tuple[str, ...] = ()  # the columns that are names even when they look like numbers


class _Potential(Options):
    name: str
    keys: dict[str, Any] = Field(default_factory=dict)
    tables: dict[str, _Written] = Field(default_factory=dict)


class _Saved(Parameters):
    format: int
    cell_size: float | None = Field(None, gt=0)
    fitted_until: int | None = None
    rules: str | None = None
    effects: str | None = None
    suitability: str | None = None
    regional: str | None = None
    forbidden: tuple[tuple[str, str], ...] = ()
    layers: dict[str, str] = Field(default_factory=dict)
    log: dict[str, _Written] = Field(default_factory=dict)
    potential: _Potential | None = None


def parameters_of(model: Model) -> dict[str, Any]:
    """A model's keys for a TOML file."""
    if not isinstance(model.allocation, str):
        raise InputError(
            f"The allocator {model.allocation} cannot be saved. Save the model with 'greedy' or 'optimal' "
            "allocation, and put the allocator back after loading."
        )
    keys = {
        "radius": int(model.radius),
        "alpha": float(model.alpha),
        "amplitude": float(model.amplitude),
        "allocation": model.allocation,
        "deterministic_vacant": bool(model.deterministic_vacant),
    }
    return keys | (
        {"accessibility": [asdict(access) for access in model.accessibility]} if model.accessibility else {}
    )


def with_parameters(model: Model, parameters: Parameters) -> Model:
    """A model with the parameters that were given in a file."""
    given = {
        key: getattr(parameters, key) for key in parameters.model_fields_set & set(Parameters.model_fields)
    }
    if "accessibility" in given:
        given["accessibility"] = tuple(Access(**dict(access)) for access in parameters.accessibility)
    return replace(model, **given)


def save_model(model: Model, folder: str | Path, grid: Grid | None = None) -> None:
    """Write a model to a folder that holds no other; the project's `grid` gives its cell size and place."""
    keys: dict[str, Any] = {"format": FORMAT, **parameters_of(model)}
    if cell_size := model.cell_size or (grid and known_cell_size(grid)):
        keys["cell_size"] = float(cell_size)
    if model.fitted_until is not None:
        keys["fitted_until"] = int(model.fitted_until)
    if model.forbidden:
        keys["forbidden"] = sorted(map(list, model.forbidden))
    with new_files(folder) as new:
        tables = rules_table(model.rules), _effects_table(model), _suitability_table(model)
        for key, table in zip(("rules", "effects", "suitability"), tables, strict=True):
            if len(table):
                keys[key] = f"{key}.csv"
                write_table(new / keys[key], table)
        if model.regional:
            keys["regional"] = "regional.json"
            (new / "regional.json").write_text(
                model.regional.model_dump_json(indent=1) + "\n", encoding="utf-8"
            )
        for name, file in file_names(model.layers, "layers/{}.tif").items():
            keys.setdefault("layers", {})[name] = file
            write_raster(new / file, model.layers[name], grid or Grid(model.layers[name].shape))
        if model.log:
            keys["log"] = _write_tables(new, "log", model.log)
        if model.potential and model.potential.name != "classic":
            keys["potential"] = _write_potential(new, model.potential)
        (new / "model.toml").write_text(INTRODUCTION + tomlkit.dumps(keys), encoding="utf-8")


def _write_tables(home: Path, folder: str, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    keys = {}
    for name, file in file_names(tables, folder + "/{}.csv").items():
        text = list(map(str, tables[name].select_dtypes(exclude=["number", "bool"])))
        keys[name] = {"file": file, "text": text}
        write_table(home / file, tables[name])
    return keys


def _write_potential(home: Path, potential: "PotentialModel") -> dict[str, Any]:
    (keys, tables), kind = potential.saved(), type(potential).__name__
    if not vars(type(potential)).get("name"):
        raise InputError(f"{kind} cannot be saved. Give the class a `name` of its own to be found by.")
    try:
        plain = tomlkit.item(dict(keys)).unwrap()
    except (TypeError, ValueError) as error:
        raise InputError(f"{kind}.saved gave keys that TOML cannot hold: {error}") from None
    return {"name": potential.name, "keys": plain, "tables": _write_tables(home, "potential", tables)}


def _read_potential(saved: _Potential, path: Path) -> "PotentialModel":
    from landcal.potential.fitted.model import FittedPotentialModel  # Numba is slow to import

    known = FittedPotentialModel.by_name  # every potential model that has been imported
    if saved.name not in known:
        raise InputError(
            f"{path} has the potential model {saved.name!r}, which is not known here. In Python, import the "
            "module that defines it before loading."
        )
    try:
        tables = {name: read_written(path.parent / own.file, own.text) for name, own in saved.tables.items()}
        return known[saved.name].restored(saved.keys, tables)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the potential model {saved.name!r} cannot be read: {error!r}") from error


def _effects_table(model: Model) -> pd.DataFrame:
    rows = [(e.on, e.kind, e.layer, *point, e.side) for e in model.effects for point in e.curve.points]
    return pd.DataFrame(rows, columns=[*EFFECTS.required, *EFFECTS.optional])


def _suitability_table(model: Model) -> pd.DataFrame:
    rows = [
        (own.on, own.driver, *point, own.default) for own in model.suitability for point in own.curve.points
    ]
    return pd.DataFrame(rows, columns=list(SUITABILITY.required))


def load_model(folder: str | Path, project: Project | None = None) -> Model:
    """Read a saved model, or the one in a folder of results. Given a project, check it against that."""
    path = model_file(Path(folder))
    keys = read_toml(path)
    if keys.get("format") not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {keys.get('format', 'none')}, and this landcal reads saved models of formats "
            f"1 to {FORMAT}. If a newer landcal wrote it, upgrade."
        )
    saved = parsed(_Saved, keys, str(path))
    home, legend = path.parent, project.legend if project else None
    effects = _read_effects(home / saved.effects, legend) if saved.effects else ()
    if lacking := [
        e.layer for e in effects if e.kind == "memory" and not saved.potential and e.layer not in saved.layers
    ]:
        raise InputError(
            f"{path} names no layer {lacking[0]!r}. Add it under [layers], or remove its effects."
        )
    model = Model(
        rules=read_rules(read_table(home / saved.rules, str(home / saved.rules), RULES), legend)
        if saved.rules
        else {},
        effects=effects,
        suitability=_read_suitability(home / saved.suitability, legend) if saved.suitability else (),
        layers={name: _read_layer(home / file, project) for name, file in saved.layers.items()},
        cell_size=_cell_size(saved, home),
        forbidden=frozenset(saved.forbidden),
        fitted_until=saved.fitted_until,
        regional=_read_regional(home / saved.regional) if saved.regional else None,
        potential=_read_potential(saved.potential, path) if saved.potential else None,
        log={
            name: _read_log(home / log.file, log.text)
            for name, log in saved.log.items()
            if (home / log.file).exists()
        },
    )
    model = with_parameters(model, saved)
    if project:
        require_suited(model, project, str(path))
    return model


def _cell_size(saved: _Saved, home: Path) -> float | None:
    if saved.format == 1 and saved.layers:
        return known_cell_size(open_raster(home / next(iter(saved.layers.values()))).grid)
    return saved.cell_size


def model_file(place: Path) -> Path:
    """The file of a saved model; in a folder of results, that of the latest run."""
    if latest(place) != place and (moved := find(place, MODEL_FILE)):
        return moved
    for path in (place / "model.toml", place / MODEL_FILE, place):
        if path.suffix == ".toml" and path.is_file():
            return path
    raise InputError(
        f"{place} is not a saved model: it holds no model.toml. Give the model folder of a calibration."
    )


def _read_effects(path: Path, legend: Legend | None) -> tuple[SiteEffect, ...]:
    table = read_table(path, str(path), EFFECTS)
    *keys, values, effects = table.gather(
        lambda: class_column(table, "on", legend),
        lambda: table.choices(
            "kind", {kind: kind for kind in get_args(SiteKind)}, "is not a kind of effect."
        ),
        lambda: table.text("layer"),
        lambda: table.choices(
            "side", {"": "both"} | {side: side for side in get_args(Side)}, "is not a side."
        ),
        lambda: table.numbers("value"),
        lambda: table.numbers("effect"),
    )
    table.require_unique("the point", *keys, values)
    found = curves(zip(*keys, strict=True), values, effects)
    return tuple(SiteEffect(on, kind, layer, curve, side) for (on, kind, layer, side), curve in found.items())


def _read_suitability(path: Path, legend: Legend | None) -> tuple[Suitability, ...]:
    table = read_table(path, str(path), SUITABILITY)
    on, driver, values, factors, defaults = table.gather(
        lambda: class_column(table, "on", legend),
        lambda: table.text("driver"),
        lambda: table.numbers("value"),
        lambda: table.numbers("suitability", low=0, high=1),
        lambda: table.numbers("default", low=0, high=1),
    )
    table.require_unique("the point", on, driver, values)
    keys = list(zip(on, driver, strict=True))
    default = dict(zip(keys, map(float, defaults), strict=True))
    if len(set(zip(keys, defaults, strict=True))) > len(default):
        raise InputError(f"{path} gives one class and driver several defaults. Give the same on each row.")
    return tuple(
        Suitability(*key, curve, default[key]) for key, curve in curves(keys, values, factors).items()
    )


def _read_layer(path: Path, project: Project | None) -> Array:
    raster = open_raster(path)
    if not project or raster.grid == Grid(project.grid.shape):
        return np.ascontiguousarray(raster.numbers(raster.read()))
    try:
        return align.numbers_on(project.grid, raster)
    except InputError:
        raise InputError(
            f"{path} remembers change in another area. To use the model here, remove [layers] from "
            "model.toml and the rows of kind memory from its effects."
        ) from None


def _read_regional(path: Path) -> RegionalModel:
    try:
        keys = dict(json.loads(read_text(path, str(path))))
    except (json.JSONDecodeError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object: {error}. Undo the last edit.") from None
    return parsed(RegionalModel, keys, str(path))


def _read_log(path: Path, text: tuple[str, ...]) -> pd.DataFrame:
    """A log never steers a run, so one that has been spoilt is no reason to refuse the model."""
    try:
        return read_written(path, text)
    except ValueError:
        return pd.DataFrame()
