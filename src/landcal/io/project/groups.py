"""Groups of classes, which loading replaces by their classes wherever they stand."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from landcal.errors import InputError
from landcal.io.legends import require_classes, spellings
from landcal.io.rules import read_rules
from landcal.io.spelling import suggest
from landcal.io.tables import Table
from landcal.study.legend import Role
from landcal.study.model import Rules
from landcal.study.project import Project
from landcal.study.settings import ANY, Options

Value = TypeVar("Value")
Pattern = TypeVar("Pattern", bound=Options)


def read_group(name: str, members: Iterable[str], project: Project, where: str) -> tuple[str, ...]:
    """A group's classes. It may name groups that come before it."""
    if name == ANY or not name.strip() or name in project.legend.names:
        raise InputError(f"{where}: {name!r} is a class, or no name. Give the group a name of its own.")
    return classes_in(members, project, where)


def classes_in(names: Iterable[str], project: Project, where: str, *roles: Role) -> tuple[str, ...]:
    """The classes that some classes and groups stand for. Of a group, only those with one of the roles."""
    legend, found = project.legend, list[str]()
    names, known = list(names), [*project.legend.names, *project.groups]
    if unknown := [name for name in names if name not in known]:
        lack = _lack(project)
        raise InputError("\n".join(f"{where}: {name!r} {lack}.{suggest(name, known)}" for name in unknown))
    require_classes([name for name in names if name in legend.names], legend, where, *roles)
    for name in names:
        own = [own for own in project.members(name) if not roles or legend.roles[legend.index(own)] in roles]
        if not own:
            raise InputError(
                f"{where}: the group {name!r} has no {' or '.join(roles)} class. Remove it here."
            )
        found += own
    return tuple(dict.fromkeys(found))


def by_class(given: Mapping[str, Value], project: Project, where: str, *roles: Role) -> dict[str, Value]:
    """With each group's value given to its classes. A class's own value wins, and a smaller group's."""
    classes_in(given, project, where, *roles)
    order = sorted(given, key=lambda name: _widest_first(name, project))
    return {own: given[name] for name in order for own in classes_in([name], project, where, *roles)}


def _widest_first(name: str, project: Project) -> tuple[bool, int]:
    return name not in project.groups, -len(project.members(name))


def spelled_out(
    patterns: Iterable[Pattern], project: Project, where: str, *roles: Role
) -> tuple[Pattern, ...]:
    """A pattern for each class of the groups that some patterns name. `on` must have one of the roles."""
    found = []
    for pattern in patterns:
        sides: dict[str, Iterable[Any]] = {}
        for key, name in pattern:
            if key == "classes":
                sides[key] = list(product(*(classes_in([own], project, where) for own in name)))
            elif key in ("on", "of", "source", "target") and name != ANY:
                sides[key] = classes_in([name], project, where, *(roles if key == "on" else ()))
        found += [
            pattern.model_copy(update=dict(zip(sides, own, strict=True))) for own in product(*sides.values())
        ]
    return tuple(found)


def class_or_group(table: Table, column: str, project: Project) -> list[str]:
    options = spellings(project.legend) | {name: name for name in project.groups}
    return table.choices(column, options, f"{_lack(project)}.")


def _lack(project: Project) -> str:
    return "is not in the legend" + (" or under [groups]" if project.groups else "")


def rules_by_class(table: Table, project: Project) -> Rules:
    """A table of rules. Those of a class win over those of its group."""
    on, of, _ = table.gather(
        lambda: class_or_group(table, "on", project),
        lambda: class_or_group(table, "of", project),
        lambda: read_rules(table, None),  # so that mistakes in the numbers are told with those in the names
    )
    rules = read_rules(replace(table, columns={**table.columns, "on": on, "of": of}), None)
    changing = {
        name: classes_in([name], project, f"{table.name}, column on", "function", "vacant") for name in on
    }
    order = sorted(rules, key=lambda pair: [_widest_first(name, project) for name in pair])
    return {own: rules[on, of] for on, of in order for own in product(changing[on], project.members(of))}
