"""The table of rules, and whether a model that was read suits a project."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from landcal.errors import InputError
from landcal.io.legends import require_classes, spellings
from landcal.io.spelling import suggest
from landcal.io.tables import Layout, Table
from landcal.study.compatibility import require_fit
from landcal.study.legend import Legend
from landcal.study.model import (
    Access,
    Curve,
    Model,
    Rules,
    SiteEffect,
    Suitability,
)
from landcal.study.project import Project

RULES = Layout(("on", "of", "distance", "weight"))
HEAVIEST = 1e12
Key = TypeVar("Key")


def class_column(table: Table, column: str, legend: Legend | None) -> list[str]:
    return table.choices(column, spellings(legend), "is not in the legend.") if legend else table.text(column)


def curves(keys: Iterable[Key], x: Sequence[float], y: Sequence[float]) -> dict[Key, Curve]:
    points: dict[Key, list[tuple[float, float]]] = {}
    for key, at, height in zip(keys, x, y, strict=True):
        points.setdefault(key, []).append((at, height))
    return {key: Curve.through(own) for key, own in points.items()}


def read_rules(table: Table, legend: Legend | None) -> Rules:
    on, of, distance, weight = table.gather(
        lambda: class_column(table, "on", legend),
        lambda: class_column(table, "of", legend),
        lambda: table.numbers("distance", low=0),
        lambda: table.numbers("weight", low=-HEAVIEST, high=HEAVIEST),
    )
    table.require_unique("the point", on, of, distance)
    if legend:
        require_classes(on, legend, f"{table.name}, column on", "function", "vacant")
    return curves(zip(on, of, strict=True), distance, weight)


def past_radius(model: Model) -> list[str]:
    """A note if the radius cuts rules short."""
    cut = [key for key, rule in model.rules.items() if any(x > model.radius and y for x, y in rule.points)]
    if not cut:
        return []
    return [
        f"{len(cut)} rule(s), such as that on {cut[0][0]} of {cut[0][1]}, have weight past the radius of "
        f"{model.radius} cells, where it does not count. Set radius under [model] to reach further."
    ]


def require_suited(model: Model, project: Project, where: str) -> None:
    """Refuse a model that names classes or drivers which the project lacks, or does not fit it otherwise."""
    parts: list[SiteEffect | Access | Suitability] = [
        *model.effects,
        *model.accessibility,
        *model.suitability,
    ]
    changing = [on for on, _ in model.rules] + [part.on for part in parts]
    require_classes(changing, project.legend, where, "function", "vacant")
    require_classes(
        (name for pair in (*model.rules, *model.forbidden) for name in pair), project.legend, where
    )
    if problems := list(dict.fromkeys(_lacking_drivers(model, project))):
        raise InputError("\n".join(f"{where}: {problem}" for problem in problems))
    require_fit(model, project, where)


def _lacking_drivers(model: Model, project: Project) -> Iterator[str]:
    networks = [name for name, driver in project.drivers.items() if driver.kind == "distance"]
    for access in model.accessibility:
        if access.network not in networks:
            hint = (
                suggest(access.network, networks)
                or ' Add a vector layer, or a raster with kind = "distance".'
            )
            yield f"the network {access.network!r} is not a distance under [drivers].{hint}"
    used = [effect.layer for effect in model.effects if effect.kind == "driver"]
    for name in (*used, *(factor.driver for factor in model.suitability)):
        if name not in project.drivers:
            yield f"the driver {name!r} is not in the project. Add it under [drivers], or remove its effects."
