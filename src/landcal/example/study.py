"""The example as a project: maps and regional counts made by known models, with classification errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.crs import CRS
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.spatial.distance import cdist

from landcal.example.landscape import FARMLAND, HIGH, LEGEND, LOW, SHAPE, disc, landscape, line, true_model
from landcal.regional.activities import activity_table, regional_inputs
from landcal.regional.inputs import log_shares, shifted
from landcal.regional.simulator import Simulator
from landcal.simulation.coupling import observed_land
from landcal.simulation.forecast import iterate_years
from landcal.study.arrays import Floats, LandUse, Mask
from landcal.study.grid import Grid
from landcal.study.layers import ALWAYS, ClassValues, Driver, Placement, Plan, Regions, ReportingLayer, Zoning
from landcal.study.project import Project, Scenario
from landcal.study.regional_parameters import Attractiveness, RegionalModel, SectorModel

# Each region is the land nearest to a row and column.
_SEATS = {
    "Amstelgouw": (38, 88),
    "Duinkant": (34, 62),
    "Bollenland": (72, 58),
    "Hofland": (96, 42),
    "Havenmond": (126, 66),
    "Groenmidden": (104, 90),
    "Domland": (84, 128),
    "Heuvelland": (58, 150),
    "Noordpolder": (20, 150),
    "Waarden": (148, 104),
    "Rivierland": (150, 160),
    "Oostvallei": (100, 176),
}


class _Sector(NamedTuple):
    """The true parameters of one sector."""

    functions: tuple[str, ...]
    density: float  # activity per cell
    growth: float  # national, a year
    cycle: float  # the spread of that growth between years
    shocks: float  # and of a region's own growth
    attractiveness: Attractiveness


# As in Dutch statistics, jobs swing far more from year to year than residents do.
_SECTORS = {
    "population": _Sector(
        (LOW, HIGH), 1100, 0.016, 0.002, 0.006, Attractiveness(jobs=0.06, density=-0.06, reach=20)
    ),
    "industry": _Sector(("Industry",), 700, 0.012, 0.015, 0.03, Attractiveness(population=-0.1, reach=20)),
    "services": _Sector(("Services",), 3500, 0.03, 0.015, 0.02, Attractiveness(population=0.1, reach=20)),
}
_CELL_KM = 0.5
YEARS = (1989, 1993, 1996, 2000)
_GROWTH = {  # over all the years
    "Greenhouses": 0.35,
    LOW: 0.4,
    HIGH: 0.25,
    "Industry": 0.55,
    "Services": 0.45,
    "Recreation": 0.5,
    "Forest": 0.08,
    "Nature": 0.16,
}
_ENDINGS = "dam", "hoven", "meer", "veen", "wijk"
_URBAN = LOW, HIGH, "Industry", "Services"
_VALUES = {
    "carbon": ClassValues("t", {"Forest": 15_000, "Nature": 9_000, "Pasture": 8_000, "Arable land": 5_000}),
    "dwellings": ClassValues("dwellings", {LOW: 1_500, HIGH: 4_000}),
    "sealed": ClassValues("km2", {LOW: 0.4, HIGH: 0.7, "Industry": 0.8, "Services": 0.8, "Greenhouses": 0.9}),
}
_MISCLASSIFIED = 0.01  # of the cells on a boundary between classes, anew in each map


def example_project() -> Project:
    """A synthetic Dutch-style region at 500 m, calibrated on 1989-1996 and validated on 1996-2000."""
    rng = np.random.default_rng(YEARS[0])
    land = landscape(rng)
    project = Project(
        "Synthetic Holland",
        periods={"calibration": (1989, 1996), "validation": (1996, 2000)},
        legend=LEGEND,
        grid=Grid(SHAPE, 50_000.0, 505_000.0, 500.0, -500.0, CRS.from_epsg(28992).to_wkt()),
        landuse={YEARS[0]: land.landuse},
        drivers={
            "motorways": Driver({ALWAYS: _distance(land.motorways)}, "distance"),
            "elevation": Driver({ALWAYS: land.elevation.astype(np.float32)}),
        },
        groups={"Urban": _URBAN, "Farmland": FARMLAND},
        reporting=_reporting(land.landuse, land.elevation),
        values=_VALUES,
        synthetic=True,
    )
    states = iterate_years(
        replace(project, demand=_true_demand(land.landuse)), true_model(), YEARS[0], YEARS[-1], seed=1
    )
    maps = {state.year: _misclassify(state.landuse, rng) for state in states if state.year in YEARS}
    return with_regions(replace(project, landuse=maps, scenarios=_scenarios(land.motorways)))


def _distance(cells: Mask) -> NDArray[np.float32]:
    return np.asarray(ndimage.distance_transform_edt(~cells), np.float32)


def _reporting(landuse: LandUse, elevation: Floats) -> dict[str, ReportingLayer]:
    """Thirty municipalities, and the land that lies low enough to flood."""
    names = [stem + end for stem in ("Aal", "Berk", "Els", "Lin", "Riet", "Wil") for end in _ENDINGS]
    land = landuse != LEGEND.index("Sea")
    places = np.argwhere(land)
    seats = np.random.default_rng(len(names)).choice(places, len(names), replace=False)
    nearest = np.full(SHAPE, -1, np.int32)
    nearest[land] = cdist(places, seats).argmin(axis=1)
    depth = np.select([~land, elevation < -2, elevation < -0.5], [-1, 1, 0], -1).astype(np.int32)
    return {
        "municipality": ReportingLayer(tuple(names), nearest),
        "flood": ReportingLayer(("shallow", "deep"), depth),
    }


def _true_demand(landuse: LandUse) -> pd.DataFrame:
    rows = [
        (YEARS[-1], "", name, round((1 + growth) * np.count_nonzero(landuse == LEGEND.index(name))))
        for name, growth in _GROWTH.items()
    ]
    return pd.DataFrame(rows, columns=["year", "region", "class", "cells"])


def _misclassify(landuse: LandUse, rng: np.random.Generator) -> LandUse:
    """Give a few cells the class of the cell beside them, as a mixed pixel might get."""
    padded, sea = np.pad(landuse, 1, mode="edge"), LEGEND.index("Sea")
    beside = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    neighbour = np.choose(rng.integers(4, size=SHAPE), beside)
    wrong = (rng.random(SHAPE) < _MISCLASSIFIED) & (neighbour != sea) & (landuse != sea)
    return np.where(wrong, neighbour, landuse)


def _scenarios(motorways: Mask) -> dict[str, Scenario]:
    built: dict[str, Zoning] = dict.fromkeys((*_URBAN, "Greenhouses"), "forbidden")
    extended = motorways | line((38, 88), (60, 110), (104, 90), (148, 104))
    return {
        "green heart": Scenario(
            2030,
            "From 2005 nothing more is built in the open land between the cities.",
            zoning=(Plan("Green Heart", disc(82, 88, 30), built, start=2005),),
        ),
        "mainport": Scenario(
            2030,
            "A motorway crosses the open land from 2008, and a second airport opens in 2012.",
            drivers={
                "motorways": Driver({ALWAYS: _distance(motorways), 2008: _distance(extended)}, "distance")
            },
            placements=(Placement("Airport", disc(112, 100, 3.5), 2012),),
        ),
    }


def with_regions(project: Project) -> Project:
    """The project with yearly activities: a known model's, shifted with each region's land and by noise."""
    mapped, regions = sorted(project.landuse), _regions(project)
    years, rng = np.arange(mapped[0], mapped[-1] + 1), np.random.default_rng(mapped[-1])
    land = np.array([_sector_land(replace(project, regions=regions), mapped[0], year) for year in mapped])
    rows = []
    for cells, (name, sector) in zip(land[0], _SECTORS.items(), strict=True):
        initial = cells * sector.density * rng.lognormal(0, 0.1, len(_SEATS))
        national = np.exp(_random_walk(rng.normal(sector.growth, sector.cycle, len(years))))
        for year, values in zip(years, np.outer(national, initial), strict=True):
            rows += [(region, year, name, value) for region, value in zip(_SEATS, values, strict=True)]
    even = replace(regions, activities=pd.DataFrame(rows, columns=["region", "year", "sector", "value"]))
    inputs = regional_inputs(replace(project, regions=even), mapped[0], mapped[-1])
    known = {name: SectorModel(attractiveness=sector.attractiveness) for name, sector in _SECTORS.items()}
    activities = Simulator.of(RegionalModel(sectors=known), inputs).run()
    with_land = make_interp_spline(mapped, log_shares(land) - log_shares(land[0]), k=1)(years)
    shocks = _random_walk(rng.normal(0, [[sector.shocks] for sector in _SECTORS.values()], activities.shape))
    # The inputs have their sectors in alphabetical order.
    change = (with_land + shocks)[:, [list(_SECTORS).index(name) for name in inputs.sectors]]
    table = activity_table(inputs, shifted(activities, change).round())
    return replace(project, regions=replace(regions, activities=table))


def _random_walk(steps: Floats) -> Floats:
    """The running sum over the years, from 0."""
    return np.asarray(steps.cumsum(axis=0) - steps[0])


def _regions(project: Project) -> Regions:
    places = np.indices(SHAPE).reshape(2, -1).T
    cells = cdist(places, list(_SEATS.values())).argmin(axis=1).reshape(SHAPE).astype(np.int16)
    cells[project.observed(min(project.landuse)) == LEGEND.index("Sea")] = -1
    own = [places[cells.ravel() == region] for region in range(len(_SEATS))]
    centroids = np.array([points.mean(axis=0) for points in own]) * _CELL_KM
    area = np.array([len(points) for points in own]) * _CELL_KM**2
    land_use = {name: sector.functions for name, sector in _SECTORS.items()}
    return Regions(tuple(_SEATS), area, cdist(centroids, centroids), cells, np.ones(len(own)), None, land_use)


def _sector_land(project: Project, first: int, year: int) -> Floats:
    """(sectors, regions) cells."""
    cells, names = observed_land(project, first, year), [LEGEND.names[f] for f in LEGEND.functions]
    return np.array(
        [cells[np.isin(names, sector.functions)].sum(axis=0) for sector in _SECTORS.values()], float
    )
