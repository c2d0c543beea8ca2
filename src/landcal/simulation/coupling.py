"""Both levels together: the regions set the automaton's demand, and its map sets their attractiveness."""

from dataclasses import replace

import numpy as np
import pandas as pd

from landcal.potential.interface import Step
from landcal.potential.suitability import accessibility, plans_in, suitability, zoned_out
from landcal.regional.activities import later_counts, observed_activities, regional_inputs, regions_of
from landcal.regional.equations import crowding, relative_means
from landcal.regional.inputs import RegionalInputs
from landcal.regional.land import SectorLandUse, displaced, fit_in, whole_cells
from landcal.regional.simulator import Simulator, regional_part
from landcal.simulation.demand import Demand, demand_given, observed_counts, yearly_demand, zone_count
from landcal.simulation.run import Run
from landcal.study.arrays import Array, Floats, Integers, LandUse, Mask
from landcal.study.model import Model
from landcal.study.project import Project
from landcal.study.regional_parameters import Density


def has_both_levels(project: Project) -> bool:
    """Whether a project has maps, activities and a link between them."""
    return bool(project.landuse and project.has_activities and regions_of(project).land_use)


def is_coupled(project: Project, model: Model) -> bool:
    return model.regional is not None and has_both_levels(project)


def sector_land_use(project: Project, inputs: RegionalInputs) -> SectorLandUse:
    """The land of each sector in the inputs' first year.

    A function whose future the demand table spells out follows that table, in runs from the last map.
    """
    names = project.legend.named(project.legend.functions)
    planned = set()
    if project.demand is not None and inputs.start >= max(project.landuse):
        planned = set(project.demand.loc[project.demand["year"] > inputs.start, "class"])
    linked = regions_of(project).land_use
    houses = [[name in set(linked.get(sector, ())) - planned for name in names] for sector in inputs.sectors]
    return SectorLandUse.of(
        observed_land(project, inputs.start, inputs.start), np.array(houses, bool), inputs.initial
    )


def observed_land(project: Project, start: int, year: int) -> Integers:
    """(functions, regions) cells in a year's map."""
    return observed_counts(project, start, year)[project.legend.functions, :-1]


def other_demand(project: Project, land_use: SectorLandUse, start: int, end: int) -> dict[int, Demand]:
    """The demand of the functions that house no sector."""
    return yearly_demand(project, start, end, skip=_housing(project, land_use.functions))


def _housing(project: Project, housed: Mask) -> list[str]:
    return [project.legend.names[function] for function in np.array(project.legend.functions, int)[housed]]


def open_shares(
    project: Project, land_use: SectorLandUse, landuse: LandUse, zone: Integers, year: int
) -> Floats:
    """(sectors, regions): the share that zoning leaves open of the dynamic land that houses no sector.

    A sector with several functions takes their mean, by the cells that it has of each.
    """
    shares = np.ones(land_use.cells.shape)
    if plans := plans_in(project, year):
        legend, zones = project.legend, zone_count(project)
        other = np.setdiff1d(legend.dynamic, np.array(legend.functions)[land_use.functions])
        land = np.isin(landuse, other) & (zone >= 0)
        cells = np.maximum(np.bincount(zone[land], minlength=zones), 1)
        for use, name in zip(
            np.flatnonzero(land_use.functions), _housing(project, land_use.functions), strict=True
        ):
            closed = np.bincount(zone[land & zoned_out(project, plans, name)], minlength=zones)
            shares[use] -= (closed / cells)[:-1]
    held = land_use.by_sector(land_use.cells)
    return np.divide(land_use.by_sector(shares * land_use.cells), held, np.ones_like(held), where=held > 0)


def joint_demand(
    others: Demand, housed: Mask, wanted: Integers, held: Integers, open_to: Integers, capacity: Integers
) -> Demand:
    """`others` with as much of the regions' demand as fits beside it. Cells in no region keep their count.

    `wanted` is (functions, regions); `held` and `open_to` are (functions, zones), and `capacity` is (zones,).
    """
    cells = others.cells.copy()
    cells[housed, -1] = np.minimum(held[housed, -1], capacity[-1])
    left = capacity - cells[others.regional].sum(axis=0)
    spare = capacity.sum() - cells.sum()
    cells[housed, :-1] = fit_in(wanted[housed], held[housed, :-1], open_to[housed, :-1], left[:-1], spare)
    return Demand(cells, others.regional | housed)


def regional_means(run: Run) -> Floats:
    """(4, functions, zones): neighbourhood effect, suitability, accessibility and the vacant share.

    Means are over the cells that can change; NaN where a zone has none.
    """
    project, legend, step = run.project, run.project.legend, run.view()
    cells = step.counts[legend.dynamic].sum(axis=0)
    sums = np.empty((4, len(legend.functions), len(cells)))
    sums[0], sums[3] = run.potentials.zone_sums(step), step.counts[legend.having("vacant")].sum(axis=0)
    for use, name in enumerate(legend.named(legend.functions)):
        access = accessibility(project, run.model.accessibility, name, run.year)
        suited = suitability(project, run.model.suitability, name, run.year)
        for row, layer in enumerate((suited, access), 1):
            sums[row, use] = cells if not layer.ndim else _by_zone(step, step.free, layer)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums / cells)


def _covered(project: Project) -> Floats:
    regions = regions_of(project)
    return np.ones(len(regions.ids)) if regions.on_map is None else np.minimum(regions.on_map, 1.0)


def fed_back(run: Run, inputs: RegionalInputs, land_use: SectorLandUse) -> RegionalInputs:
    """The inputs with the present map's regional means. A sector takes the mean over its functions."""
    covered, means = _covered(run.project), regional_means(run)[:, :, :-1]
    site = np.zeros_like(inputs.site[0])
    for sector in land_use.sectors:
        own = means[:, land_use.shares[sector].any(axis=1)].mean(axis=1)
        site[sector] = relative_means(own, covered, inputs.area)
    return inputs.fed_back(run.year - inputs.start, site, crowding(means[3, 0], covered, inputs.area))


class Coupling:
    """The regional side of a coupled run.

    Attributes:
        wanted: Each year's (functions, regions) cells that the regions asked for.
        placed: Those that fitted.
        displaced: Each year's (sectors, regions) activity that came, or left, because land was short.
    """

    def __init__(self, project: Project, model: Model, start: int, end: int) -> None:
        self._model = regional_part(model)
        self.simulator = Simulator.of(self._model, regional_inputs(project, start, end, self._model))
        self.sector_land = sector_land_use(project, self.inputs)
        self.wanted, self.placed = [self.sector_land.cells], [self.sector_land.cells]
        self.displaced = [np.zeros_like(self.inputs.initial)]
        self._sectors = [self._model.sector(name) for name in self.inputs.sectors]
        self._others = other_demand(project, self.sector_land, start, end)
        self._reached: dict[int, Integers] = {}
        counted = later_counts(project, self._model, start)
        self._counted_until = np.array([counted.get(name, start) for name in self.inputs.sectors])
        if counted:  # a run that ends between two counts goes towards the next, as a longer one does
            longer = regional_inputs(replace(project, follow_trend=True), start, max(counted.values()))
            self._counts = longer.shares(longer.filled(observed_activities(project, longer)))

    @property
    def inputs(self) -> RegionalInputs:
        """With the feedback so far."""
        return self.simulator.inputs

    @classmethod
    def completed(
        cls, project: Project, model: Model, start: int, end: int, seed: int | None = None
    ) -> tuple["Coupling", Run]:
        """Both sides after a seed's realisation, or else after the most likely run."""
        model = model.without_randomness() if seed is None else model
        coupling, run = cls(project, model, start, end), Run(project, model, start, seed or 0)
        while run.year < end:
            run.step(coupling.step(run))
        return coupling, run

    @property
    def activities(self) -> pd.DataFrame:
        """Region by sector, in the year of the latest demand."""
        values = self.simulator.activities[len(self.placed) - 1].T
        return pd.DataFrame(
            values,
            pd.Index(self.inputs.ids, name="region"),
            pd.Index(self.inputs.sectors, name="sector"),
            copy=True,
        )

    def step(self, run: Run) -> Demand:
        """Move the activities on by a year, and give the demand for the run's next step."""
        step, functions = run.year - self.inputs.start, self.sector_land.functions
        self.simulator.inputs = fed_back(run, self.inputs, self.sector_land)
        self.simulator.step(step)
        after, counted = self.simulator.activities[step + 1], self._counted_until > run.year
        if counted.any():
            after[counted] = (self._counts[step + 1] * self.inputs.totals[step + 1, :, None])[counted]
        self._hand_over(run)
        wanted, demand = self._demand(run)
        moved = self._displaced(run, wanted, demand.cells[:, :-1]) * ~counted[:, None]
        if moved.any():
            after += moved
            wanted, demand = self._demand(run)
        self.wanted.append(wanted)
        self.placed.append(demand.cells[:, :-1] * functions[:, None])
        self.displaced.append(moved)
        return demand

    def _hand_over(self, run: Run) -> None:
        """Demand that turns regional leaves from where this run has put the land, or the map would jump."""
        now = self._others.get(run.year)
        if now and (now.regional != self._others[run.year + 1].regional).any():
            self._reached[run.year] = run.counts()
            skip = _housing(run.project, self.sector_land.functions)
            self._others = demand_given(run.project, run.start, max(self._others), self._reached, skip)

    def _demand(self, run: Run) -> tuple[Integers, Demand]:
        """The cells that next year's activities ask for, and the demand that fits."""
        legend, housed = run.project.legend, self.sector_land.functions
        densities, step = [sector.density for sector in self._sectors], run.year + 1 - self.inputs.start
        wanted = whole_cells(self.sector_land.demand(self.inputs, densities, self.simulator.activities, step))
        counts, taken = run.counts(), _taken_by_features(run)
        held, capacity = counts[legend.functions], counts[legend.dynamic].sum(axis=0) - taken
        open_to = np.maximum(_open_to(run, housed) - taken, 0)
        lasting = np.maximum(wanted, (held - taken)[:, :-1] * _cannot_shrink(run)[:, None])
        return wanted, joint_demand(self._others[run.year + 1], housed, lasting, held, open_to, capacity)

    def _displaced(self, run: Run, wanted: Integers, placed: Integers) -> Floats:
        """(sectors, regions) activity that moves for lack of land. Up to the end of the fit, none does."""
        land, ids, step = self.sector_land, self.inputs.ids, run.year - self.inputs.start
        moved = np.zeros_like(self.inputs.initial)
        rooms = {s: room for s in land.sectors if (room := self._sectors[s].room)}
        if not rooms or run.year < self._model.year:
            return moved
        cut, growth = (land.by_sector(np.maximum(wanted - own, 0)) for own in (placed, self.placed[-1]))
        refused = np.minimum(cut / np.where(growth > 0, growth, 1.0), 1)
        still_open = open_shares(run.project, land, run.landuse, run.zone, run.year)
        for sector, room in rooms.items():
            was_open = np.array([room.open_shares.get(region, 1.0) for region in ids])
            closed = np.maximum(was_open - still_open[sector], 0) / np.maximum(was_open, 1e-9)
            # Those whose site is closed try one more in the same region.
            short = np.maximum(closed**2, refused[sector]) * _covered(run.project)
            infill = np.maximum(room.infill, [room.past_infill.get(region, 0.0) for region in ids])
            before, after = self.simulator.activities[step : step + 2, sector]
            moved[sector] = displaced(before, after, infill, short, self.simulator.move_decays(sector))
        return moved


def _open_to(run: Run, housed: Mask) -> Integers:
    """(functions, zones) cells that each may have after the next step.

    Where zoning or forbidden transitions close cells to a function, it counts on the open vacant ones
    alone, since a function that it would displace may have nowhere to go.
    """
    legend, step = run.project.legend, run.view()
    open_to = np.tile(step.counts[legend.dynamic].sum(axis=0), (len(housed), 1))
    for use in np.flatnonzero(housed).tolist():
        name = legend.names[legend.functions[use]]
        if run.forbidden[use].any() or any(not p.factor(name) for p in run.project.zoning):
            closed, vacant = step.closed_to(use), step.free & (step.present >= len(housed))
            shut, free = (_by_zone(step, cells) for cells in (closed, vacant & ~closed))
            open_to[use] = np.where(shut, step.counts[legend.functions[use]] + free, open_to[use])
    return open_to


def _cannot_shrink(run: Run) -> Mask:
    """The functions that may not become any vacant class."""
    functions = run.project.legend.functions
    return np.asarray(run.forbidden[len(functions) :, functions].all(axis=0))


def _taken_by_features(run: Run) -> Integers:
    """The cells in each zone that new features take from the other classes in the next step."""
    step, due = run.view(), [placement.cells for placement in run.placements_due()]
    return _by_zone(step, np.any(due, axis=0) & step.free) if due else np.zeros_like(step.counts[0])


def _by_zone(step: Step, cells: Mask, layer: Floats | None = None) -> Array:
    """The number of these cells in each zone, or a layer's sum over them."""
    return np.bincount(step.zone[cells], None if layer is None else layer[cells], step.counts.shape[1])


def constant_share_demand(project: Project, start: int, end: int) -> Demand:
    """The demand in `end` if every region keeps its share and its density, cut back to what fits."""
    inputs, legend = regional_inputs(project, start, end), project.legend
    land_use, counts = sector_land_use(project, inputs), observed_counts(project, start, start)
    wanted = land_use.demand(inputs, [Density()] * len(inputs.sectors), inputs.constant_share(), inputs.steps)
    held, capacity = counts[legend.functions], counts[legend.dynamic].sum(axis=0)
    others = other_demand(project, land_use, start, end)[end]
    return joint_demand(
        others, land_use.functions, whole_cells(wanted), held, np.broadcast_to(capacity, held.shape), capacity
    )
