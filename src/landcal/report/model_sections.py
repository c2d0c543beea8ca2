"""The parts of a report that show the model itself, and how to get it again."""

import json
import platform
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from landcal.errors import InputError
from landcal.io.results import checksum
from landcal.io.rules import curves
from landcal.potential.classic import ClassicPotentialModel, complete_rules, is_classic
from landcal.potential.fitted.model import FittedPotentialModel, is_fitted
from landcal.potential.interface import PotentialTerm
from landcal.report import rule_charts
from landcal.report.blocks import Block, Cell, Chart, Prose, TableBlock, meanings, table
from landcal.report.wording import allocator_name, random_term
from landcal.study.legend import Legend
from landcal.study.model import Model, Rules, rules_table
from landcal.study.project import Project

_LIBRARIES = ("landcal", "numpy", "scipy", "numba", "pandas", "xarray", "rasterio")


def logged(model: Model, name: str) -> pd.DataFrame:
    """A table of the calibration log; empty if that part of calibration did not run."""
    return model.log.get(name, pd.DataFrame())


def stages(model: Model) -> pd.DataFrame:
    """A row for each stage of calibration, and a column for each measure."""
    scores = logged(model, "stages")
    if scores.empty:
        return scores
    return scores.pivot_table("score", "stage", "measure", sort=False).astype("Float64").reset_index()


def _start_rules(model: Model) -> Rules:
    points = logged(model, "start_rules")
    if points.empty:
        return {}
    return curves(zip(points["on"], points["of"], strict=True), points["distance"], points["weight"])


def _terms(model: Model, legend: Legend) -> list[PotentialTerm]:
    if is_classic(model) or is_fitted(model):
        model = replace(model, rules=complete_rules(model, legend))
    return (model.potential or ClassicPotentialModel()).terms(model)


def _rules_among(terms: list[PotentialTerm]) -> Rules:
    return {(term.on, term.of): term.curve for term in terms if term.kind == "rule" and term.curve}


def _about(model: Model, project: Project) -> Iterator[str]:
    allocator = allocator_name(model)
    if isinstance(fitted := model.potential, FittedPotentialModel):
        yield (
            f"The model is a fitted one, with {allocator} allocation. Site effects are in log odds, and a "
            f"rule's weight of {fitted.unit:g} is worth 1 in log odds."
        )
    elif is_classic(model):
        yield f"The model uses {allocator} allocation, and {random_term(model)}."
        acting = any(own.kind == "driver" and any(own.curve.y) for own in model.effects)
        if project.drivers and not (
            acting or model.suitability or any(link.weight for link in model.accessibility)
        ):
            yield (
                "No driver has any effect in this model. A classic model reads a driver only through "
                "accessibility, suitability or a site effect."
            )
    else:
        yield f"The potentials come from {type(model.potential).__name__}, with {allocator} allocation."


def rules(model: Model, project: Project) -> list[Block]:
    """The potential model's terms: its rules before and after calibration, and whatever else acts."""
    legend = project.legend
    if not legend.dynamic:
        return []
    terms = _terms(model, legend)
    blocks: list[Block] = [Prose(list(_about(model, project)))]
    blocks += rule_charts.term_blocks(project, model, terms, _start_rules(model))
    undoes = "undoes a fitted pull" if is_fitted(model) else "puts a rule back as it was"
    note = (
        "Each rule's weight at distance 0, and its sum over the cells around, before and after. "
        f'The command "landcal veto" {undoes}.'
    )
    return blocks + table("Rules that calibration changed", note, logged(model, "changed_rules"), folded=True)


def search(model: Model) -> list[Block]:
    """The score after each stage of calibration, and the course of the tabu search."""
    note = "These scores come from the years that the model was fitted on, so they are no test of it."
    scores = stages(model)
    if "land_growth_not_captured" in scores:
        note += " A coupled round is kept if it lowers the error over all years; the table shows the last."
    blocks = table("Stages", f"{note}\n{meanings(scores.columns)}", scores)
    attempts = logged(model, "attempts")
    if not attempts.empty:
        note = (
            "The tabu search moves one point of one rule at a time, and keeps what raises the score. "
            "The guard undoes the gains that do not hold on cells kept out of the search. The "
            "scores here leave those cells out, so they differ from those of the stages."
        )
        blocks.append(Chart("search_history", "Search history", note, rule_charts.search_history(attempts)))
    return blocks


def _flattened(options: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}.{key}")
        elif value is not None and value != []:
            yield f"{prefix}.{key}", json.dumps(value, ensure_ascii=False)


def settings(
    project: Project, seed: int, model: Model | None = None, options: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Every option in force, as the project file would spell it. See `reproduction` for the arguments."""
    rows = {"seed": str(seed)} | (
        {} if model is None else {"model.checksum": _model_checksum(project, model)}
    )
    given = {key: value for key, value in (options or {}).items() if value is not None}
    runs = {"runs": given.pop("runs")} if "runs" in given else {}
    tables: dict[str, Mapping[str, Any]] = {
        "command": given,
        "periods": dict(project.periods.items()),
        "calibration": project.calibration.model_dump(mode="json", by_alias=True),
        "validation": project.validation.model_dump(mode="json", by_alias=True) | runs,
    }
    for name, own in tables.items():
        rows |= _flattened(own, name)
    return pd.DataFrame(rows.items(), columns=["setting", "value"])


def _model_checksum(project: Project, model: Model) -> str:
    try:
        return checksum(project, model)
    except InputError:
        return "none, since the model cannot be saved"


def checksums(sources: Mapping[str, str]) -> pd.DataFrame:
    """Input files, named from their common folder so that a report gives away nothing about the computer."""
    levels = zip(*(Path(path).parent.parts for path in sources), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    rows = [("/".join(Path(path).parts[shared:]), digest) for path, digest in sorted(sources.items())]
    return pd.DataFrame(rows, columns=["file", "sha256"])


def reproduction(
    project: Project, seed: int, model: Model | None = None, options: Mapping[str, Any] | None = None
) -> list[Block]:
    """Seed, versions, settings, and the checksums of the inputs and the model.

    `options` are those that the command really used, by name. `runs` takes the place of the project's own.
    """
    versions = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    blocks: list[Block] = [
        Prose(
            [
                f"With seed {seed}, the same inputs, settings and model give the "
                "same results on any number of threads, unless the calibration budget is in seconds.",
                f"Made with {versions}, on Python {platform.python_version()} ({platform.system()}).",
            ]
        ),
        *table("Settings", "", settings(project, seed, model, options), folded=True),
    ]
    files = checksums(project.sources).itertuples(index=False)
    if rows := [(Cell(name), Cell(digest, style="code")) for name, digest in files]:
        blocks.append(TableBlock("Input files", "", [Cell("File"), Cell("SHA-256")], rows, folded=True))
    return blocks


def sheets(model: Model, legend: Legend) -> dict[str, pd.DataFrame]:
    """The rules and the calibration log."""
    log = {name.replace("_", " ").capitalize(): frame for name, frame in model.log.items()}
    return {**log, "Rules": rules_table(_rules_among(_terms(model, legend)))}
