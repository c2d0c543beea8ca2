"""Whether a model fits a project: its classes, cell size, sectors and regions."""

import math
from collections.abc import Collection, Iterator
from functools import lru_cache

from landcal.errors import InputError
from landcal.study.grid import Grid
from landcal.study.model import Model
from landcal.study.project import Project
from landcal.study.regional_parameters import RegionalModel

_SAME_SIZE = 0.05  # one nominal cell size comes out a little differently in another projection or place


@lru_cache(maxsize=8)  # every run asks
def known_cell_size(grid: Grid) -> float | None:
    """Metres on the ground; None for bare arrays, which do not say."""
    return None if grid.crs is None and grid.cell_width == 1 else float(f"{grid.cell_size:.4g}")


def require_fit(model: Model, project: Project, where: str = "The model") -> None:
    """Refuse a model that would mean something else here. A level that the project lacks goes unused."""
    problems = list(_on_maps(model, project)) if project.landuse else []
    if model.regional and project.has_activities:
        problems += _on_regions(model.regional, project)
    if problems:
        raise InputError("\n".join(f"{where} {problem}" for problem in problems))


def last_year_seen(model: Model, project: Project) -> int | None:
    """By calibration of the levels that the project uses; None if neither was calibrated."""
    if project.has_activities and model.regional and model.regional.year:
        return max(model.regional.year, model.fitted_until or 0)
    return model.rules_fitted_until if project.landuse else None


def only_regions_fitted(model: Model, project: Project) -> bool:
    """Whether a calibrated regional model drives land-use rules that were never calibrated."""
    return bool(project.landuse and last_year_seen(model, project) and model.rules_fitted_until is None)


def _on_maps(model: Model, project: Project) -> Iterator[str]:
    size, legend = model.cell_size and known_cell_size(project.grid), project.legend
    if model.cell_size and size and not math.isclose(model.cell_size, size, rel_tol=_SAME_SIZE):
        yield (
            f"is for cells of {model.cell_size:g} m, and the project's are {size:g} m. Its rules count "
            f"distance in cells. Set cell_size = {model.cell_size:g} in the project, or calibrate afresh."
        )
    changing = {effect.on for effect in model.effects} | {access.on for access in model.accessibility}
    changing |= {factor.on for factor in model.suitability}
    for name in sorted(changing.union(*model.forbidden)):
        if legend.roles[legend.index(name)] == "feature" and name in changing:
            yield f"has an effect on {name!r}, which is a feature. Remove it, or change the class's role."


def _on_regions(regional: RegionalModel, project: Project) -> Iterator[str]:
    """A fitted model has every sector and region. One made by hand may leave some neutral."""
    assert project.regions is not None and project.regions.activities is not None
    sectors, regions = project.regions.activities["sector"].unique(), regional.named_regions()
    yield from _unlike("sectors", regional.sectors, list(sectors), complete=bool(regional.year))
    yield from _unlike("regions", regions, project.regions.ids, complete=bool(regional.year and regions))


def _unlike(what: str, own: Collection[str], given: Collection[str], *, complete: bool) -> Iterator[str]:
    sides = {"the model": set(own) - set(given), "the project": set(given) - set(own) if complete else set()}
    if found := [f"only {side} has {_listed(names)}" for side, names in sides.items() if names]:
        yield (
            f"is for other {what}: {', and '.join(found)}. Give the project the model's {what}, calibrate "
            "afresh, or use the model without its regional part."
        )


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
