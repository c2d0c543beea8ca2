"""The project file's keys. docs/project-file.md explains each."""

import os
import re
import reprlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator, model_validator

from landcal.errors import InputError
from landcal.io.sheets import read_text
from landcal.io.spelling import nearest, tidy
from landcal.study import limits
from landcal.study.layers import Zoning
from landcal.study.model import Allocation
from landcal.study.project import Trend
from landcal.study.settings import CalibrationSettings, Factor, Options, Transition, ValidationSettings

Year = Annotated[int, Field(ge=0, le=limits.LAST_YEAR)]
Parsed = TypeVar("Parsed", bound=BaseModel)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class Source(Options):
    """A path, or in Python an array or data frame. A bare value is short for `{ file = value }`."""

    file: Any
    band: int | None = Field(None, ge=1)
    layer: str | None = None  # a NetCDF variable, a GeoPackage layer, a zipped raster or a sheet
    where: str | None = None  # an SQL condition on a vector layer's attributes

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"file": value}

    @field_validator("file")
    @classmethod
    def _is_source(cls, file: Any) -> Any:
        if not (str(file).strip() if isinstance(file, str | Path) else hasattr(file, "shape")):
            raise ValueError("should be a path in quotes (or in Python an array or data frame)")
        return file


class MapSource(Source):
    """`file` may also be a list of tiles."""

    reclass: Source | None = None
    attribute: str | None = None  # of polygons: the one that holds their class

    @field_validator("file")
    @classmethod
    def _is_source(cls, file: Any) -> Any:
        for tile in _as_list(file) or [None]:
            Source._is_source(tile)
        return file


class DriverSource(Source):
    kind: Literal["number", "category", "distance"] | None = None
    attribute: str | None = None  # of polygons: the one whose value the cells take
    nodata: Annotated[tuple[float, ...], BeforeValidator(_as_list)] | None = None  # and no others are guessed
    types: str | None = None  # the attribute that holds each link's type
    start: Year | str | None = None  # a year, or the attribute that holds one for each feature
    end: Year | str | None = None


def _versions(value: Any) -> Any:
    """`{ 1990 = a, 2005 = b }` is short for layers that each last until the next."""
    if not (isinstance(value, dict) and value and all(str(key).isdecimal() for key in value)):
        return _as_list(value)
    dated = sorted(((int(year), source) for year, source in value.items()), key=lambda pair: pair[0])
    ends = [year - 1 for year, _ in dated[1:]]
    return [
        {**(source if isinstance(source, dict) else {"file": source}), "start": year, "end": end}
        for (year, source), end in zip(dated, [*ends, None], strict=True)
    ]


Timeline = Annotated[tuple[DriverSource, ...], BeforeValidator(_versions), Field(min_length=1)]


class AreaSource(Source):
    values: Annotated[tuple[float, ...], BeforeValidator(_as_list)] = ()  # by default all but 0 and no data


class ZonesSource(Source):
    id: str | None = None  # of polygons: the attribute that names each zone


def _status(value: Any) -> Any:
    if value not in get_args(Zoning) and not (type(value) in (int, float) and 0 <= value <= 1e6):
        raise ValueError(f"should be {', '.join(map(repr, get_args(Zoning)))} or a factor of 0 or more")
    return value


class PlanSource(AreaSource):
    name: str | None = None
    status: dict[str, Annotated[Zoning | float, BeforeValidator(_status)]] = Field(min_length=1)
    start: Year | None = None
    end: Year | None = None


class FeatureSource(AreaSource):
    feature: str = Field(alias="class")
    year: Year


class AccessSpec(Options):
    on: str
    network: str
    decay: float = Field(gt=0)
    weight: float = Field(1.0, ge=0, le=1)
    repels: bool = False


class Parameters(Options):
    """What a project's `[model]` and a saved model have in common."""

    radius: int = Field(8, ge=0, le=limits.RADIUS)
    alpha: float = Field(0.5, ge=0, le=5)
    amplitude: float = Field(1.0, ge=0)
    allocation: Allocation = "greedy"
    deterministic_vacant: bool = False
    accessibility: tuple[AccessSpec, ...] = ()


class ModelSpec(Parameters):
    saved: Path | None = None
    rules: Source | None = None
    demand: Source | None = None
    suitability: dict[str, Source] = Field(default_factory=dict)


class RegionsSpec(Options):
    map: Source
    id: str | None = None
    activities: Source | None = None
    costs: Source | None = None
    land_use: dict[str, Annotated[tuple[str, ...], BeforeValidator(_as_list)]] = Field(default_factory=dict)


class Periods(Options):
    calibration: tuple[Year, Year] | None = None
    validation: tuple[Year, Year] | None = None


class ScenarioSpec(Options):
    description: str = ""
    based_on: str | None = None
    trend: Trend | None = None
    end: Year | None = None
    demand: Annotated[
        Source | None,
        BeforeValidator(lambda value: None if isinstance(value, str) and value == "trend" else value),
    ] = None
    amounts: dict[str, Any] = Field(default_factory=dict)  # `demand`, where it is not a table
    totals: Source | None = None
    costs: Source | None = None
    suitability: dict[str, Source] = Field(default_factory=dict)
    forbid: Annotated[tuple[Transition, ...], BeforeValidator(_as_list)] = ()
    allow: Annotated[tuple[Transition, ...], BeforeValidator(_as_list)] = ()
    rules: Source | None = None
    factors: Annotated[tuple[Factor, ...], BeforeValidator(_as_list)] = ()
    drivers: dict[str, Timeline] = Field(default_factory=dict)
    zoning: Annotated[tuple[PlanSource, ...], BeforeValidator(_as_list)] = ()
    features: Annotated[tuple[FeatureSource, ...], BeforeValidator(_as_list)] = ()

    @model_validator(mode="before")
    @classmethod
    def _inline_demand(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and isinstance(keys.get("demand"), dict) and "file" not in keys["demand"]:
            return {"amounts" if key == "demand" else key: value for key, value in keys.items()}
        return keys


class Spec(Options):
    name: str | None = Field(None, coerce_numbers_to_str=True)
    example: bool = False
    synthetic: bool = False
    crs: Any = None
    cell_size: float | None = Field(None, ge=0.01)
    align: bool = False
    nodata: Annotated[tuple[float, ...], BeforeValidator(_as_list)] | None = None
    prior: Path | None = None
    legend: Source | None = None
    reclass: Source | None = None
    mask: AreaSource | None = None
    maps: dict[Year, MapSource] = Field(default_factory=dict)
    drivers: dict[str, Timeline] = Field(default_factory=dict)
    zoning: Annotated[tuple[PlanSource, ...], BeforeValidator(_as_list)] = ()
    groups: dict[str, Annotated[tuple[str, ...], BeforeValidator(_as_list), Field(min_length=1)]] = Field(
        default_factory=dict
    )
    reporting: dict[str, ZonesSource] = Field(default_factory=dict)
    values: Source | None = None
    periods: Periods = Periods()
    regions: RegionsSpec | None = None
    model: ModelSpec = ModelSpec()
    calibration: CalibrationSettings = CalibrationSettings()
    validation: ValidationSettings = ValidationSettings()
    scenarios: dict[str, ScenarioSpec] = Field(default_factory=dict)


def sources(value: Any, key: str = "") -> Iterator[tuple[str, Source]]:
    """Every source under a table, with its key."""
    if isinstance(value, Source):
        yield key, value
    if isinstance(value, BaseModel | dict):
        for name, item in dict(value).items():
            yield from sources(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, tuple):
        for item in value:
            yield from sources(item, key)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, str(path))
    try:
        return dict(_tidied(tomllib.loads(text), path.parent))
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1].strip() if at else text.rstrip().rpartition("\n")[2]
        usual = 'Use plain spaces, "straight quotes" around text, decimal points, and each key once.'
        hint = "Write paths with /." if "\\" in line else usual
        raise InputError(f"{path} is not valid TOML: {error}, in {line[:100]!r}. {hint}") from None


def _tidied(value: Any, folder: Path) -> Any:
    """Names in the form that tables give them; a path stays as the disk has it."""
    if isinstance(value, dict):
        return {tidy(key): _tidied(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidied(item, folder) for item in value]
    return tidy(value) if isinstance(value, str) and not os.path.lexists(folder / value) else value


def parse(kind: type[Parsed], data: dict[str, Any], name: str) -> tuple[Parsed | None, list[str]]:
    """What is right in a file's keys, so that checking can go on, and a message for each mistake."""
    try:
        return kind.model_validate(data), []
    except ValidationError as failure:
        errors = failure.errors()
    problems = [f"{name}: {_explained(dict(error), data)}" for error in errors]
    rest = {key: dict(value) if isinstance(value, dict) else value for key, value in data.items()}
    for error in errors:
        table, key = (*error["loc"], None)[:2]
        if isinstance(rest.get(str(table)), dict) and key in rest[str(table)]:
            del rest[str(table)][key]
        elif key is None or not isinstance(data.get(str(table)), dict):
            rest.pop(str(table), None)
    try:
        return kind.model_validate(rest), problems
    except ValidationError:
        return None, problems


def parsed(kind: type[Parsed], data: dict[str, Any], name: str) -> Parsed:
    """A file's keys, which must all be right."""
    keys, problems = parse(kind, data, name)
    if problems or not keys:
        raise InputError("\n".join(problems))
    return keys


def _explained(error: dict[str, Any], data: Any) -> str:
    path = []
    for part in error["loc"]:  # keep the parts that the user wrote, not those of short forms and unions
        if isinstance(data, dict) and part in data:
            path.append(f".{part}")
        elif isinstance(data, list | tuple) and isinstance(part, int) and part < len(data):
            path.append(f"[{part + 1}]")
        else:
            continue
        data = data[part]
    key, last = "".join(path).lstrip("."), error["loc"][-1] if error["loc"] else ""
    misplaced = (
        " A key belongs to the last [table] above it; move it to its own."
        if last in _keys() or key.rpartition(".")[2] in _keys()
        else ""
    )
    if error["type"] == "extra_forbidden":
        return f"unknown key {key}.{misplaced or nearest(str(last), _keys()) or ' Remove it.'}"
    if error["type"] == "missing":
        return (
            f"{key} needs {f'the key {last}' if isinstance(last, str) else 'another value'}. Add it.".lstrip()
        )
    if last == "[key]":
        hint = misplaced or ' Write, say, 1990 = "map.tif".'
        return f"{key} is not a year from 0 to {limits.LAST_YEAR}.{hint}"
    reason = re.sub(r"^(Input|Value error,) ", "", error["msg"])
    reason = re.sub(
        r"a valid (dictionary.*|tuple)", lambda m: "a list" if m[1] == "tuple" else "a table of keys", reason
    )
    return f"{key} is {reprlib.repr(error['input'])}: {reason[0].lower()}{reason[1:]}."


def _keys(kind: type[BaseModel] = Options) -> list[str]:
    own = [field.alias or name for name, field in kind.model_fields.items()]
    return own + [key for subclass in kind.__subclasses__() for key in _keys(subclass)]
