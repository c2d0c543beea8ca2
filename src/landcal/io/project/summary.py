"""A summary of a project's data, in tables."""

from itertools import pairwise

import numpy as np
import pandas as pd

from landcal.study.arrays import LandUse, Mask
from landcal.study.layers import ALWAYS
from landcal.study.project import Project


def summarise(project: Project) -> dict[str, pd.DataFrame]:
    """Tables by title; those that the project has no data for are left out."""
    tables = {
        "Maps": _maps(project),
        "Classes (cells)": _classes(project),
        "Change": _change(project),
        "Drivers": _drivers(project),
        "Activities": _activities(project),
        "Periods": pd.DataFrame(
            [(period, *span) for period, span in project.periods.items()], columns=["period", "from", "to"]
        ),
    }
    return {title: table for title, table in tables.items() if len(table)}


def _maps(project: Project) -> pd.DataFrame:
    grid = project.grid
    size = f"{grid.shape[0]} x {grid.shape[1]}"
    rows = []
    for year in sorted(project.landuse):
        valid = project.valid(year)
        rows.append(
            (year, size, round(grid.cell_size, 2), np.count_nonzero(valid), round(grid.km2(valid), 1))
        )
    return pd.DataFrame(rows, columns=["year", "grid", "cell size", "valid cells", "valid area (km2)"])


def _counts(landuse: LandUse, cells: Mask, classes: int) -> list[int]:
    values = landuse[cells]
    return [int(np.count_nonzero(values == position)) for position in range(classes)]


def _classes(project: Project) -> pd.DataFrame:
    legend = project.legend
    counts = {
        str(y): _counts(project.landuse[y], project.valid(y), len(legend)) for y in sorted(project.landuse)
    }
    return pd.DataFrame({"code": legend.codes, "class": legend.names, "role": legend.roles, **counts})


def _change(project: Project) -> pd.DataFrame:
    rows = []
    for first, last in pairwise(sorted(project.landuse)):
        common, before, after = project.valid(first, last), project.landuse[first], project.landuse[last]
        changed = common & (before != after)
        features = project.legend.having("feature")
        fixed = np.count_nonzero(np.isin(before[changed], features) | np.isin(after[changed], features))
        cells, moved = np.count_nonzero(common), np.count_nonzero(changed)
        rows.append((first, last, cells, moved, round(100 * moved / cells, 2), fixed))
    return pd.DataFrame(
        rows, columns=["from", "to", "common cells", "changed cells", "changed (%)", "to or from features"]
    )


def _drivers(project: Project) -> pd.DataFrame:
    rows = []
    for name, driver in project.drivers.items():
        dates = ", ".join("always" if year == ALWAYS else str(year) for year in sorted(driver.versions))
        low = min(float(np.fmin.reduce(values, None)) for values in driver.versions.values())
        high = max(float(np.fmax.reduce(values, None)) for values in driver.versions.values())
        rows.append((name, driver.kind, dates, f"{low:.4g} to {high:.4g}"))
    return pd.DataFrame(rows, columns=["driver", "kind", "holds from", "values"])


def _activities(project: Project) -> pd.DataFrame:
    if not project.regions or project.regions.activities is None:
        return pd.DataFrame()
    rows = []
    for sector, own in project.regions.activities.groupby("sector"):
        totals = own.groupby("year")["value"].sum().round().astype(int)
        rows.append((sector, len(project.regions.ids), *totals.index[[0, -1]], *totals.iloc[[0, -1]]))
    return pd.DataFrame(rows, columns=["sector", "regions", "from", "to", "first total", "last total"])
