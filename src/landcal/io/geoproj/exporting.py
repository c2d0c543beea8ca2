"""Writing a classic model into a copy of a Metronamica project."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from landcal.io.atomic import new_files
from landcal.io.geoproj.file import (
    ALPHA,
    DECAYS,
    INERTIA,
    RADIUS,
    RULES,
    WEIGHTS,
    GeoprojFile,
    dated_layers,
    link_drivers,
    suitability_files,
)
from landcal.io.legends import require_classes
from landcal.io.rasters import write_raster
from landcal.io.sheets import as_text
from landcal.potential.suitability import suitability
from landcal.study.model import Access, Curve, Model
from landcal.study.project import Project


def write_rules(
    model: Model, geoproj: str | Path, copy: str | Path, project: Project | None = None
) -> list[str]:
    """Write a model's rules, radius, alpha and accessibility into a new copy of a Metronamica project.

    Given the landcal project, each class's suitability is written as a map, in a folder beside the copy.
    Returns a sentence for each part of the model that the file has no place for.
    """
    from landcal.potential.classic import complete_rules  # brings in the automaton, which is slow to import

    file, copy = GeoprojFile(Path(geoproj)), Path(copy)
    require_classes(
        [*(name for key in model.rules for name in key), *(own.on for own in model.suitability)],
        file.legend,
        f"The model, against {geoproj}",
    )
    rules, absent = complete_rules(model, file.legend), Curve((0.0,), (0.0,))
    file.one(RADIUS).text = str(model.radius)
    for alpha in file.all(ALPHA):
        alpha.text = as_text(float(model.alpha))
    for dated in [file.one(RULES), *file.all(RULES)[1:]]:
        for key, cell in file.matrix(dated, "function").items():
            cell[:] = [_spline(rules.get(key, absent), model.radius)]
    for table in file.all(INERTIA):
        for key, cell in file.matrix(table, "vacant").items():
            cell.text = as_text(float(rules.get(key, absent).weight(0)))
    unplaced, zeroed = _write_accessibility(file, model.accessibility)
    with new_files(copy.parent) as new:
        notes = list(_write_suitability(file, model, project, new / copy.name)) if project else []
        (new / copy.name).write_bytes(ElementTree.tostring(file.root, "UTF-8", xml_declaration=True))
    functions = set(file.legend.named(file.legend.functions))
    lost = {
        "The rules on vacant classes past distance 0": any(
            on not in functions and rule.weight(range(1, model.radius + 1)).any()
            for (on, _), rule in rules.items()
        ),
        "The random term of the vacant classes": not model.deterministic_vacant
        and file.legend.having("vacant")[1:],
        "The site effects": model.effects,
        f"Accessibility to {', '.join(unplaced)}": unplaced,
        "The suitability, which needs the project's drivers,": model.suitability and not project,
        "The forbidden transitions": model.forbidden,
        "The regional parameters": model.regional,
        "Optimal allocation and its prices": model.allocation != "greedy",
        f"The random term's amplitude of {model.amplitude:g}, not 1,": model.amplitude != 1,
    }
    notes += [
        f"Link type {link_type} had a weight for {', '.join(classes)}, and has 0 in the copy, as the model "
        "does not use it there. If the import missed its network, import again with that file in place."
        for link_type, classes in zeroed.items()
    ]
    return notes + [
        f"{part} could not be written, so Metronamica's maps will differ."
        for part, present in lost.items()
        if present
    ]


def _write_accessibility(
    file: GeoprojFile, links: tuple[Access, ...]
) -> tuple[list[str], dict[str, list[str]]]:
    """Returns the networks that the file has no link type for, and by link type who loses a weight."""
    types, functions = file.link_types(), file.legend.named(file.legend.functions)
    known = {
        driver.casefold(): own
        for name, kind, dated in dated_layers(file)
        if kind == "distance" and links
        for driver, own in link_drivers(file, name, dated[file.start]).items()
    }
    placed, unplaced = dict[tuple[str, str], Access](), []
    for link in (own for own in links if own.weight):
        key = known.get(link.network.casefold(), link.network.partition(": ")[2]), link.on
        if key[0] in types and link.on in functions and key not in placed and file.all(WEIGHTS):
            placed[key] = link
        else:
            unplaced.append(link.network)
    zeroed: dict[str, list[str]] = {}
    for dated in file.all(WEIGHTS):
        for key, cell in file.by_link_type(dated).items():
            if key not in placed and file.number(cell) and key[1] not in zeroed.get(key[0], ()):
                zeroed.setdefault(key[0], []).append(key[1])
            cell.text = as_text(float(placed[key].weight if key in placed else 0))
    for cells in map(file.by_link_type, file.all(DECAYS)):
        for key, link in placed.items():
            cells[key].text = as_text(float(-link.decay if link.repels else link.decay))
    return list(dict.fromkeys(unplaced)), zeroed


def _write_suitability(file: GeoprojFile, model: Model, project: Project, copy: Path) -> Iterator[str]:
    """As maps, since how the file's own factors combine is not documented."""
    start, weighted = file.start, {own.on for own in model.suitability}
    paths = suitability_files(copy, file.legend)
    paths = {name: path for name, path in paths.items() if name in weighted or name in project.suitability}
    for name, path in paths.items():
        values = suitability(project, tuple(model.suitability), name, start)
        write_raster(path, np.broadcast_to(values, project.grid.shape).copy(), project.grid)
    if paths:
        yield (
            f"The suitability of {start} is in {copy.stem}_suitability, a map for each class that has one. "
            "In Metronamica, put these in place of the project's suitability factors."
        )


def _spline(rule: Curve, radius: int) -> Element:
    """The ends are spelled out, so that it does not matter how Metronamica extends a curve."""
    points = {0.0: rule.y[0]} | dict(rule.points)
    if rule.x[-1] < radius and (rule.y[-1] or len(points) == 1):
        beyond = min(
            ring for i in range(radius + 1) for j in range(i + 1) if (ring := math.hypot(i, j)) > rule.x[-1]
        )
        points[beyond] = 0.0
    spline = Element("spline")
    spline.extend(Element("point", x=as_text(float(x)), y=as_text(float(y))) for x, y in points.items())
    return spline
