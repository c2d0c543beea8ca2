"""Demand, as a table or as amounts in a scenario: in the end cells of each function, by year and region."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.io.project.groups import class_or_group, classes_in
from landcal.io.project.inputs import Inputs
from landcal.io.project.regions import cells_by_region, changeable
from landcal.io.project.reporting import AREAS
from landcal.io.project.spec import Source
from landcal.io.spelling import MARKS, fold, reading
from landcal.io.tables import Layout, NoHeaderError, Table
from landcal.simulation.demand import observed_counts
from landcal.study import limits
from landcal.study.compatibility import known_cell_size
from landcal.study.project import Project

DEMAND = Layout(
    ("year", "class", "cells"), ("region",), across=("year", "class"), aliases={"demand": "cells"}
)
_UNITS = ("cells", "km2", "hectares")
_RANGE = ("low", "high")
_AMOUNT = re.compile(r"([+-]?) ?(\d[\d.,' ]*?) ?(%|[a-z]+2?)")


def demand_table(source: Source, inputs: Inputs, *, in_scenario: bool = False) -> Table:
    """The table, in whichever unit it has a column for."""
    optional, refusals = DEMAND.optional + _RANGE * in_scenario, []
    for unit in _UNITS:
        layout = DEMAND if unit == "cells" else Layout(("year", "class", unit), aliases={"ha": "hectares"})
        try:
            return inputs.table(source, replace(layout, optional=optional))
        except NoHeaderError as error:
            refusals.append(f"{error} km2 or hectares may stand for cells.")
    raise InputError(refusals[0])


def read_demand(table: Table, project: Project, *, in_scenario: bool = False) -> pd.DataFrame:
    """A scenario's table may leave functions out."""
    regions = {name: name for name in ("", *(project.regions.ids if project.regions else ()))}
    no_region = (
        "is not a region."
        if project.regions
        else "is a region, but the project has no [regions] map. Add one, or leave region empty."
    )
    unit = next(unit for unit in _UNITS if unit in table.columns)
    ends = _RANGE if set(_RANGE) & set(table.columns) else ()
    for end in ends:  # a row without a range has one of no width
        given = table.columns.get(end, table.columns[unit])
        filled = [usual if own == "" else own for own, usual in zip(given, table.columns[unit], strict=True)]
        table = replace(table, columns={**table.columns, end: filled})
    years, places, classes, *amounts = table.gather(
        table.years,
        lambda: table.choices("region", regions, no_region),
        lambda: class_or_group(table, "class", project),
        *(
            partial(table.numbers, own, whole=unit == "cells", low=0, high=limits.CELLS)
            for own in (unit, *ends)
        ),
    )
    table.require_unique("the demand for", classes, years, (place or "the whole map" for place in places))
    classes_in(classes, project, f"{table.name} (demand)", "function")
    each = {name: _cells_in(unit, name, project, table.name) for name in set(classes)}
    cells = {
        key: own * [each[name] for name in classes]
        for key, own in zip(("cells", *ends), amounts, strict=True)
    }
    demand = pd.DataFrame({"year": years, "region": places, "class": classes, **cells})
    return _checked(demand, project, table.name, complete=not in_scenario)


def read_amounts(amounts: Mapping[str, Any], end: int | None, project: Project, where: str) -> pd.DataFrame:
    """The table for amounts such as "+20%" or "310 km2" in a scenario's last year, or for ranges of two."""
    if not project.landuse:
        raise InputError(f"{where} needs [maps]. Add them, or remove it.")
    if end is None or end <= max(project.landuse):
        raise InputError(
            f"{where} is for the scenario's last year. Give an end after {max(project.landuse)}."
        )
    classes_in(amounts, project, where, "function")
    ranges = Table.gather(
        *(partial(_range, own, name, project, f"{where}.{name}") for name, own in amounts.items())
    )
    rows = [
        (end, "", name, (low + high) / 2, low, high)
        for name, (low, high) in zip(amounts, ranges, strict=True)
    ]
    demand = pd.DataFrame(rows, columns=["year", "region", "class", "cells", *_RANGE])
    demand = demand.drop(columns=list(_RANGE)) if demand["low"].equals(demand["high"]) else demand
    return _checked(demand, project, where, complete=False)


def _range(given: Any, name: str, project: Project, where: str) -> list[float]:
    ends = given if isinstance(given, list | tuple) and len(given) == 2 else [given, given]
    return [_amount(own, name, project, where) for own in ends]


def _amount(given: Any, name: str, project: Project, where: str) -> float:
    """In cells. With a sign it is a change since the latest map."""
    found = _AMOUNT.fullmatch(fold(str(given)).replace("\N{MINUS SIGN}", "-"))
    sign, number, unit = found.groups() if found else ("", "", "")
    values = [value for mark in MARKS if math.isfinite(value := reading(number, mark))]
    if not values or unit not in (*AREAS, "cells", *["%"] * bool(sign)):
        raise InputError(
            f'{where} is {given!r}. Write a change, as "+20%" or "-500 ha"; an area, as "310 km2" or '
            '"1200 cells"; or a range, as ["+10%", "+30%"].'
        )
    if "," in number and len(set(values)) > 1:
        raise InputError(f"{where} is {given!r}, which is ambiguous. Write a decimal point, and no commas.")
    held = sum(_held(project, own, "") for own in project.members(name))
    cells = values[0] * (held / 100 if unit == "%" else _cells_in(unit, name, project, where))
    cells = {"": cells, "+": held + cells, "-": held - cells}[sign]
    if not 0 <= cells <= limits.CELLS:
        raise InputError(f"{where} is {given!r}, which makes {cells:,.0f} cells of the {held:,} that it has.")
    return cells


def _cells_in(unit: str, name: str, project: Project, where: str) -> float:
    """The cells in one unit. Where cells differ in area, those that the class has set the measure."""
    if unit == "cells" or not project.landuse:
        return 1
    grid, last = project.grid, max(project.landuse)
    if known_cell_size(grid) is None:
        raise InputError(
            f"{where} is in {unit}, and the maps have no cell size. Set cell_size, or give cells."
        )
    if grid.cell_km2:
        return AREAS[unit] / grid.cell_km2
    valid = project.valid(last)
    own = valid & np.isin(project.observed(last), list(map(project.legend.index, project.members(name))))
    cells = own if own.any() else valid
    return AREAS[unit] * int(np.count_nonzero(cells)) / grid.km2(cells)


def _held(project: Project, name: str, region: str) -> int:
    """A class's cells in the latest map."""
    last = max(project.landuse)
    counts = observed_counts(project, last, last)[project.legend.index(name)]
    return int(counts[project.regions.ids.index(region)] if region and project.regions else counts.sum())


def _checked(demand: pd.DataFrame, project: Project, where: str, *, complete: bool) -> pd.DataFrame:
    amounts = list(demand.columns[3:])
    if project.landuse and demand["class"].isin(list(project.groups)).any():
        demand = pd.DataFrame(_shared_out(demand, project, where), columns=demand.columns)
    demand = demand.round().astype(dict.fromkeys(amounts, np.int64))
    if project.landuse:
        problems = list(_missing(demand, project, complete=complete))
        problems += next(
            filter(None, (list(_too_much(demand.assign(cells=demand[own]), project)) for own in amounts)), []
        )
        if problems:
            raise InputError("\n".join(f"{where}: {problem}" for problem in problems[:10]))
    return demand.sort_values(["year", "region", "class"], ignore_index=True)


def _shared_out(demand: pd.DataFrame, project: Project, where: str) -> Iterator[tuple[Any, ...]]:
    """Rows by class. The functions of a group that have no row share the rest of its total, by their size."""
    legend = project.legend
    for (year, region), rows in demand.groupby(["year", "region"]):
        given = dict(zip(rows["class"], rows.iloc[:, 3:].to_numpy(float), strict=True))
        cells = {name: own for name, own in given.items() if name not in project.groups}
        for group in sorted(given.keys() - cells.keys(), key=lambda name: (len(project.groups[name]), name)):
            held = {name: _held(project, name, str(region)) for name in project.groups[group]}
            if vacant := sorted(set(held) & set(legend.named(legend.having("vacant")))):
                raise InputError(
                    f"{where}: the group {group!r} holds the vacant class {vacant[0]!r}, which takes what "
                    "the functions leave. Name its functions."
                )
            free = [name for name in legend.named(legend.functions) if name in held and name not in cells]
            rest = given[group] - sum(cells.get(name, own) for name, own in held.items() if name not in free)
            if not free or (rest < 0).any():
                raise InputError(
                    f"{where}: the demand for the group {group!r} in {year} conflicts with that of its "
                    "classes, or with the area of its features. Remove one, or raise the group's."
                )
            sizes = np.cumsum([0, *(held[name] + 1e-9 for name in free)])
            cells |= zip(free, np.diff(np.rint(np.outer(sizes / sizes[-1], rest)), axis=0), strict=True)
        yield from ((year, region, name, *own) for name, own in cells.items())


def _missing(demand: pd.DataFrame, project: Project, *, complete: bool) -> Iterator[str]:
    mapped, of_sectors = set[str](), set[str]()
    if project.regions and project.regions.on_map is not None:
        mapped.update(compress(project.regions.ids, project.regions.on_map))
        of_sectors.update(*project.regions.land_use.values())
    for name in project.legend.named(project.legend.functions):
        rows = demand[demand["class"] == name]
        regions = set(rows["region"])
        if not regions and (name in of_sectors or not complete):
            continue  # the regional model sets it, or its trend
        if not regions:
            yield f"the demand for the function {name!r} is missing. Add its rows, or change its role."
        elif "" in regions and len(regions) > 1:
            yield f"{name!r} has demand both by region and for the whole map. Keep one of the two."
        elif "" not in regions and (absent := sorted(mapped - regions)):
            yield (
                f"the demand for {name!r} is missing in region {', '.join(absent[:10])}. Add it; "
                "0 is allowed."
            )


def _too_much(demand: pd.DataFrame, project: Project) -> Iterator[str]:
    """Only what no run could meet; a run finds the rest, such as land that zoning forbids."""
    capacity = {year: _capacity(project, year) for year in project.landuse}
    for year, rows in demand.groupby("year"):
        starts = [cells for start, cells in capacity.items() if start < year]
        for region in dict.fromkeys([*rows["region"], ""]) if starts else ():
            wanted = (rows[rows["region"] == region] if region else rows).groupby("class")["cells"].sum()
            if wanted.sum() > (free := max(cells[region] for cells in starts)):
                largest = ", ".join(f"{name} {cells}" for name, cells in wanted.nlargest(8).items())
                yield (
                    f"the demand in {year} for {f'region {region}' if region else 'the whole map'} is "
                    f"{wanted.sum()} cells ({largest}), above the area of {free} cells that can change. "
                    "Lower it."
                )


def _capacity(project: Project, year: int) -> dict[str, int]:
    free = changeable(project, year)
    capacity = {"": int(np.count_nonzero(free))}
    if project.regions and project.regions.cells is not None:
        capacity |= zip(
            project.regions.ids,
            cells_by_region(project.regions.cells, free, len(project.regions.ids)).tolist(),
            strict=True,
        )
    return capacity
