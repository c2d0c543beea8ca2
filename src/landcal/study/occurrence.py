"""Which classes of a legend occur: in a map, in a study, or in any run of it."""

import numpy as np

from landcal.jit import kernel
from landcal.study.arrays import NODATA, LandUse, Mask
from landcal.study.cache import per_project
from landcal.study.project import Project


def classes_in(*maps: LandUse) -> frozenset[int]:
    """The legend positions that some maps hold."""
    seen = np.zeros(NODATA + 1, bool)
    for landuse in maps:
        _mark(landuse.ravel(), seen)
    return frozenset(np.flatnonzero(seen[:NODATA]).tolist())


@kernel
def _mark(landuse: LandUse, seen: Mask) -> None:
    for position in landuse:
        seen[position] = True


@per_project
def classes_on_map(project: Project, year: int) -> frozenset[int]:
    return classes_in(project.observed(year))


def absent_classes(project: Project) -> frozenset[int]:
    """Those that none of the maps has. The latest come first, and mostly settle it."""
    absent = frozenset(range(len(project.legend)))
    for year in sorted(project.landuse, reverse=True):
        absent = absent and absent - classes_on_map(project, year)
    return absent


def unreachable(project: Project, vacant: frozenset[int]) -> frozenset[int]:
    """The classes that no map has and no run can bring in, if runs may turn to these `vacant` ones."""
    legend = project.legend
    named = {placement.feature for placement in project.placements}
    named |= set(() if project.demand is None else project.demand["class"].unique())
    possible = {*map(legend.index, named), *vacant, *(legend.functions if project.has_activities else ())}
    return absent_classes(project) - possible
