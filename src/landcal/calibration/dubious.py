"""Changes that are more likely errors in the maps than events on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from landcal.study.arrays import NODATA, Mask
from landcal.study.project import Project
from landcal.study.settings import transitions_in


@dataclass(frozen=True, eq=False)
class Dubious:
    """Maps of the cells that are valid, that changed at any time, and whose change is in doubt."""

    valid: Mask
    changed: Mask
    flips: Mask  # left a class and came back to it
    implausible: Mask  # made a transition that the modeller calls implausible, or forbids

    @property
    def cells(self) -> Mask:
        return self.flips | self.implausible

    def table(self) -> pd.DataFrame:
        """Columns: kind, cells, share_of_map, share_of_change."""
        kinds = {"flip and flip back": self.flips, "implausible": self.implausible, "all dubious": self.cells}
        cells = pd.Series({kind: np.count_nonzero(found) for kind, found in kinds.items()})
        shares = {"share_of_map": cells / self.valid.sum(), "share_of_change": cells / self.changed.sum()}
        return pd.DataFrame({"cells": cells, **shares}).reset_index(names="kind")


def dubious_changes(project: Project, years: Sequence[int]) -> Dubious:
    """What the maps of these years, and no others, reveal."""
    names, rules = project.legend.names, project.calibration.implausible + project.calibration.forbid
    doubted = np.zeros((NODATA + 1, NODATA + 1), bool)
    for source, target in transitions_in(rules, names):
        doubted[names.index(source), names.index(target)] = True
    changed, flips, implausible = np.zeros((3, *project.grid.shape), bool)
    for before, after in pairwise(years):
        changed |= project.valid(before, after) & (project.observed(before) != project.observed(after))
        if rules:
            implausible |= (
                project.valid(before, after) & doubted[project.observed(before), project.observed(after)]
            )
    for three in combinations(years, 3):
        first, between, last = map(project.observed, three)
        flips |= project.valid(*three) & (first == last) & (first != between)
    return Dubious(project.valid(years[0]), changed, flips, implausible)


def trusted_cells(project: Project) -> Mask:
    """The cells that may steer a fit."""
    return project.valid() & ~dubious_changes(project, project.years("calibration")).cells


def without_flips(project: Project) -> Project:
    """With each cell that flipped and flipped back in the calibration period shown as unchanged."""
    maps = dict(project.landuse)
    for first, between, last in combinations(project.years("calibration"), 3):
        flipped = (maps[first] == maps[last]) & (maps[first] != NODATA) & (maps[between] != NODATA)
        maps[between] = np.where(flipped, maps[first], maps[between])
    return replace(project, landuse=maps)


def as_calibrated(project: Project, first: int, last: int) -> Project:
    """What a calibration on these years sees of a project."""
    forbidden = project.forbidden | transitions_in(project.calibration.forbid, project.legend.names)
    return replace(project.until(last), periods={"calibration": (first, last)}, forbidden=forbidden)
