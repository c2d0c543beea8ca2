"""What scenarios do to the land, in sentences and tables: checks, impact and paired differences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from landcal.metrics.patches import GROWTH
from landcal.report.blocks import Block, Cell, TableBlock, tabbed
from landcal.report.wording import amount, counts_people, listed
from landcal.simulation.ensemble import Ensemble
from landcal.simulation.impact import Impact
from landcal.simulation.scrutiny import Clearing, Scrutiny
from landcal.study.grid import Grid
from landcal.study.model import Model
from landcal.study.project import Project

_POLICIES = {
    "drivers": "driver",
    "zoning": "plan",
    "placements": "new feature",
    "totals": "national totals",
    "forbidden": "forbidden transitions",
    "model_changes": "changes to the model",
    "costs": "travel costs",
    "suitability": "suitability for",
}
_TOGETHER = {
    "drivers": "drivers",
    "zoning": "plans",
    "placements": "new features",
    "suitability": "suitability",
}
_MOST_ZONES, _MOST_SUBJECTS = 40, 8
_INTERVAL = "The mean of the runs, and below it the range that holds a run 95 times in 100."


def warnings_of(name: str, found: Scrutiny, grid: Grid) -> Iterator[str]:
    """A sentence on each thing that the checks of a scenario found."""
    for key, part, cause in found.idle:
        policy = (
            f"{_POLICIES.get(key, key)} {part!r}" if part else _TOGETHER.get(key, _POLICIES.get(key, key))
        )
        yield f"In “{name}”, the {policy} changed nothing: {cause or 'the maps are the same either way'}."
    if found.cut:
        amounts = ", ".join(f"{cells:,} cells of {own}" for own, cells in found.cut.items())
        yield f"In “{name}”, demand was cut for lack of room: {amounts} in the first run's last year."
    for own, year in found.extinct.items():
        yield f"In “{name}”, {own} dies out in {year}. Check the demand."
    if found.cleared:
        yield _clearing(name, found.cleared, grid)


def _clearing(name: str, cleared: Mapping[str, Clearing], grid: Grid) -> str:
    """Beside the past rate, since a model that follows the maps repeats their turnover."""
    size, _ = area_unit(grid)
    parts, faster = [], []
    for own, (km2, yearly, observed) in cleared.items():
        past = amount((observed or 0) / size)
        rates = f" ({amount(yearly / size)} a year, against up to {past} in the past maps)"
        parts.append(f"{_area(km2, grid)} of {own}{rates * (observed is not None)}")
        faster += [own] * bool(observed is not None and yearly > observed)
    if any(own.observed_yearly is None for own in cleared.values()):
        advice = "The setting “forbid” can stop it."
    elif faster:
        that = "That" if len(faster) == len(cleared) else f"For {listed(faster)} that"
        advice = f"{that} is faster than the maps' own turnover. The setting “forbid” can stop it."
    else:
        advice = "That is within the maps' own turnover, some of which may be error."
    return f"In “{name}”, built land is cleared: {', '.join(parts)}. {advice}"


def comparisons(ensembles: Mapping[str, Ensemble], paired: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """How each scenario differs from the first, and then what the first does."""
    (first_name, first), *others = ensembles.items()
    grid, start, end = first.project.grid, min(first.maps), max(first.maps)
    for name, future in others:
        twin = next(own for own, other in ensembles.items() if other.checksums == future.checksums)
        if twin != name:
            yield f"“{name}” changed nothing against “{twin}”: every run ends in the same map."
        elif max(future.maps) != end:
            yield _apart(name, max(future.maps), first_name, end)
        else:
            area = _area(grid.km2(future.most_likely != first.most_likely), grid)
            most = _clearest(paired[name], future.project) if name in paired else ""
            differs = f"differs from “{first_name}” on {area}"
            yield f"By {end}, the likeliest land use under “{name}” {differs}.{most}"
    changed = _area(grid.km2(first.most_likely != first.maps[start]), grid)
    yield f"Under “{first_name}”, the likeliest land use in {end} differs from that of {start} on {changed}."


def _apart(name: str, end: int, reference: str, reference_end: int) -> str:
    return f"“{name}” ends in {end} and “{reference}” in {reference_end}, so they are not compared."


def _clearest(lead: pd.DataFrame, project: Project) -> str:
    """The largest differences in land taken or lost whose intervals leave out 0."""
    rows = lead[(lead["layer"] == "") & lead["indicator"].isin(["gain", "loss"])]
    rows = rows[(rows["low"] * rows["high"] > 0) & rows["subject"].isin(_subjects(project))]
    parts = [
        f"{row.subject} {'gains' if row.indicator == 'gain' else 'loses'} "
        f"{_area(abs(row.value), project.grid)} {'more' if row.value > 0 else 'less'}"
        for row in rows.sort_values("value", key=abs, ascending=False).head(3).itertuples()
    ]
    return f" On average over the runs, {listed(parts)}." if parts else ""


def regional_comparisons(
    project: Project, model: Model, futures: Mapping[str, pd.DataFrame]
) -> Iterator[str]:
    """For a study without maps: how the residents and jobs of each scenario differ from the first's."""
    (first_name, first), *others = futures.items()
    start, end = first["year"].min(), first["year"].max()
    pairs = [(name, own, f"under “{first_name}”", end) for name, own in others]
    for name, own, other, year in [*pairs, (first_name, first, f"in {start}", start)]:
        if own["year"].max() != end:
            yield _apart(name, own["year"].max(), first_name, end)
            continue
        after, before = (
            rows[rows["year"] == when].set_index(["sector", "region"])["value"]
            for rows, when in ((own, end), (first, year))
        )
        people = {sector: counts_people(project, model, sector) for sector in own["sector"].unique()}
        kinds = [("people" if people[sector] else "jobs") for sector, _ in after.index]
        lead = after - before.reindex(after.index)
        for unit, part in lead.groupby(kinds, sort=False):
            by_region = part.groupby("region").sum()
            most = by_region.abs().idxmax()
            said = (
                f"By {end} under “{name}”, the regions together have {_more(by_region.sum(), unit)} {other}."
            )
            yield f"{said} The largest difference is in {most}: {by_region[most]:+z,.0f}."


def _more(difference: float, unit: str) -> str:
    if not round(difference):
        return f"as many {unit} as"
    return f"{abs(difference):,.0f} {'fewer' if difference < 0 else 'more'} {unit} than"


def overview(project: Project, impacts: Mapping[str, Impact]) -> list[Block]:
    """The area of each land use at the start, and what it gains and loses in each scenario."""
    size, unit = area_unit(project.grid)
    first = next(iter(impacts.values()))
    values = {
        name: own.indicators.query("layer == ''").set_index(["subject", "indicator", "year"])["value"] / size
        for name, own in impacts.items()
    }
    rows, places = [], 0 if unit == "cells" else None
    for subject in _subjects(project):
        ends = [
            [values[n][subject, kind, own.end] for kind in ("gain", "loss")] for n, own in impacts.items()
        ]
        held = amount(values[next(iter(impacts))][subject, "area", first.start], "", places)
        cells = [
            Cell(
                amount(gain - loss, "+", places),
                f"gains {amount(gain, '', places)}, loses {amount(loss, '', places)}",
                "number",
            )
            for gain, loss in ends
        ]
        rows += [[Cell(subject), Cell(held, style="number"), *cells]] * any(map(any, ends))
    header = [f"Area in {first.start}", *(f"{name}, by {own.end}" for name, own in impacts.items())]
    note = (
        "The net change, as the mean of the runs. Scenarios can agree on it and still put it in other places."
    )
    header_cells = [Cell("Land use"), *(Cell(text, style="number") for text in header)]
    return [TableBlock(f"Land won and lost, in {unit}", note, header_cells, rows)] if rows else []


def impact_blocks(project: Project, past: Impact | None, impacts: Mapping[str, Impact]) -> list[Block]:
    """The whole map's figures with a column for each impact, and those of each reporting layer."""
    ends = {
        f"{name} {own.start}-{own.end}": own.indicators[own.indicators["year"] == own.end]
        for name, own in [*([("Observed", past)] if past else []), *impacts.items()]
    }
    panes = {"Whole map": whole_map("Land use in the last year", _INTERVAL, ends, project)}
    for layer in project.reporting:
        own = {name: rows[rows["layer"] == layer] for name, rows in ends.items()}
        changing = set(
            pd.concat(own.values()).query("indicator in ('gain', 'loss') and value > 0")["subject"]
        )
        subjects = [subject for subject in _subjects(project) if subject in changing][:_MOST_SUBJECTS]
        panes[f"By {layer}"] = [_by_zone(subject, own, project.grid) for subject in subjects]
    return tabbed(panes)


def whole_map(
    title: str, note: str, tables: Mapping[str, pd.DataFrame], project: Project, sign: str = ""
) -> list[Block]:
    shown = {
        name: _in_units(
            rows[(rows["layer"] == "") & rows["subject"].isin(["", *_subjects(project)])], project.grid
        )
        for name, rows in tables.items()
    }
    cells = {name: _cells(rows, ["subject", "indicator", "unit"], sign) for name, rows in shown.items()}
    keys = sorted(dict.fromkeys(key for own in cells.values() for key in own), key=lambda k: (not k[0], k[0]))
    if any(key[1] in GROWTH for key in keys):
        note += " A new patch is infill if half its outline touches the old, and leapfrog if none does."
    rows = [[*map(Cell, key), *(own.get(key, Cell("")) for own in cells.values())] for key in keys]
    header = [
        Cell("Land use"),
        Cell("Indicator"),
        Cell("Unit"),
        *(Cell(name, style="number") for name in cells),
    ]
    return [TableBlock(title, note, header, rows)] if rows else []


def _by_zone(subject: str, tables: Mapping[str, pd.DataFrame], grid: Grid) -> TableBlock:
    """The gain of a subject or, if it loses more, its loss."""
    own = {name: _in_units(rows[rows["subject"] == subject], grid) for name, rows in tables.items()}
    both = pd.concat(own.values()).query("indicator in ('gain', 'loss')")
    kind = both.groupby("indicator")["value"].sum().idxmax()
    largest = both[both["indicator"] == kind].groupby("zone", sort=False)["value"].max()
    zones = largest.nlargest(_MOST_ZONES).index
    cells = {n: _cells(r[(r["indicator"] == kind) & r["zone"].isin(zones)], ["zone"]) for n, r in own.items()}
    rows = [[Cell(zone), *(found.get((zone,), Cell("")) for found in cells.values())] for zone in zones]
    header = [Cell("Zone"), *(Cell(name, style="number") for name in cells)]
    more = f" The {len(zones)} zones with most; indicators.csv has them all." * (len(largest) > len(zones))
    return TableBlock(
        f"The {kind} of {subject}, in {area_unit(grid)[1]}", _INTERVAL + more, header, rows, len(rows) > 12
    )


def _subjects(project: Project) -> list[str]:
    return project.grouped(project.legend.named(project.legend.dynamic))


def _cells(rows: pd.DataFrame, keys: list[str], sign: str = "") -> dict[tuple[str, ...], Cell]:
    return {
        tuple(getattr(row, key) for key in keys): Cell(
            amount(row.value, sign), _range(row, sign) * (row.low < row.high), "number"
        )
        for row in rows.itertuples()
    }


def _range(row: pd.Series, sign: str) -> str:
    return f"{amount(row.low, sign)} to {amount(row.high, sign)}"


def area_unit(grid: Grid) -> tuple[float, str]:
    """The page's unit of area, and its size in the tables' km2. Without a CRS a cell's area is a guess."""
    return (1.0, "km²") if grid.crs else (grid.cell_km2 or 1.0, "cells")


def _in_units(rows: pd.DataFrame, grid: Grid) -> pd.DataFrame:
    (size, unit), areas = area_unit(grid), rows["unit"] == "km2"
    scaled = {key: rows[key].mask(areas, rows[key] / size) for key in ("value", "low", "high")}
    return rows.assign(**scaled, unit=rows["unit"].mask(areas, unit))


def _area(km2: float, grid: Grid) -> str:
    size, unit = area_unit(grid)
    return f"{amount(km2 / size, '', 0 if unit == 'cells' else None)} {unit}"
