"""A run: a potential model and an allocator on a project's map, one year at a time."""

import numpy as np

from landcal.allocation.fused import FusedAllocator
from landcal.allocation.groups import UnmetDemandError
from landcal.errors import InputError
from landcal.jit import kernel
from landcal.potential.classic import ClassicPotentialModel, forbidden_changes
from landcal.potential.fitted.model import is_fitted
from landcal.potential.interface import Step
from landcal.potential.kernel import FIXED, STRIP
from landcal.potential.sites import in_force
from landcal.simulation.changes import changed_model
from landcal.simulation.demand import OUTSIDE, Demand, zone_count, zone_map
from landcal.study.arrays import NODATA, Array, Floats, Integers, LandUse
from landcal.study.compatibility import require_fit
from landcal.study.layers import Placement
from landcal.study.memory import require_room_for_run
from landcal.study.model import Model
from landcal.study.project import Project
from landcal.study.seeds import folded

_LONGEST_GAP = 32  # fixed cells that a stretch spans, since ending it would cost more


class Run:
    """A run from an observed map. Each step changes `landuse` in place, at the flat indices `changed`."""

    def __init__(self, project: Project, model: Model, start: int, seed: int) -> None:
        require_fit(model, project)
        require_room_for_run(project, fitted=is_fitted(model))
        model = in_force(changed_model(project, model), start)
        self.project, self.model, self.start, self.year, self.seed = (
            project,
            model,
            start,
            start,
            folded(seed),
        )
        self.landuse, self.zone = project.observed(start).copy(), zone_map(project, start)
        self.changed: Integers = np.empty(0, np.int64)
        self.forbidden = forbidden_changes(project, model)
        self.potentials = (model.potential or ClassicPotentialModel()).start(project, model, start, self.seed)
        chosen = model.allocation
        self._allocator = FusedAllocator(chosen) if isinstance(chosen, str) else chosen.start()
        self._classes = np.array(project.legend.dynamic, np.uint8)
        self.present = np.empty_like(self.landuse)
        self._counts = np.zeros((len(project.legend), zone_count(project)), np.int64)
        self._stretches = _survey(
            self.landuse, self.zone, project.legend.use_table, self.present, self._counts
        )

    def counts(self) -> Integers:
        """(classes, zones) valid cells."""
        return self._counts.copy()

    def view(self, demand: Demand | None = None) -> Step:
        """The run as a potential model and an allocator see it."""
        maps, classes = (self.landuse, self.present, self.zone), (self._counts, self._classes, self.forbidden)
        return Step(self.project, self.start, self.year, self.seed, *maps, *classes, self._stretches, demand)

    def step(self, demand: Demand) -> None:
        """Go on to the next year, whose demand this is."""
        placed = [self._place(placement) for placement in self.placements_due()]
        try:
            self._check_capacity(demand)
            cells, uses = self._allocator.changes(self.potentials, self.view(demand))
        except UnmetDemandError as unmet:
            raise InputError(refusal(self.project, self.year + 1, demand, unmet)) from None
        self._convert(cells, uses, self._classes.take(uses))
        self.changed = np.concatenate([*placed, cells])
        self.year += 1

    def next_potentials(self) -> Floats:
        """(dynamic classes, rows, columns) potentials of the present map, as the potential model has them."""
        return self.potentials.values(self.view())

    def shadow_prices(self) -> Floats:
        """(zones, dynamic classes): what the last step added to the potentials so that demand was met."""
        if not isinstance(self._allocator, FusedAllocator) or self.year == self.start:
            raise InputError("Shadow prices come from a step of greedy or optimal allocation.")
        return self._allocator.shadow_prices() * np.float32(self.potentials.resolution)

    def placements_due(self) -> list[Placement]:
        """The next step's new features. One dated before the run's first step is put down in that step."""
        return [new for new in self.project.placements if max(new.year, self.start + 1) == self.year + 1]

    def _place(self, placement: Placement) -> Integers:
        cells = np.flatnonzero(placement.cells & (self.landuse != NODATA))
        feature = self.project.legend.index(placement.feature)
        self._convert(cells, np.full(len(cells), FIXED, np.uint8), np.full(len(cells), feature, np.uint8))
        return cells

    def _convert(self, cells: Integers, uses: LandUse, new: LandUse) -> None:
        old = _write(
            self.landuse.ravel(), self.present.ravel(), self.zone.ravel(), self._counts, cells, uses, new
        )
        self.potentials.update(cells, old, new)

    def _check_capacity(self, demand: Demand) -> None:
        """Refuse at once the demand that plain counting shows to be too large."""
        counts = self._counts[self._classes]
        capacity, held = counts.sum(axis=0), counts[: len(demand.cells)]
        excess = demand.cells[demand.regional].sum(axis=0) - capacity
        if excess.max() > 0:
            zone = int(excess.argmax())
            growth = np.where(demand.regional, (demand.cells - held)[:, zone], -np.inf)
            raise UnmetDemandError(int(growth.argmax()), zone, -int(excess[zone]))
        if (spare := capacity.sum() - demand.cells.sum()) < 0:
            raise UnmetDemandError(int((demand.cells - held).sum(axis=1).argmax()), None, spare)


def refusal(project: Project, year: int, demand: Demand, unmet: UnmetDemandError) -> str:
    """Why a year's demand cannot be met, and what to do."""
    legend, regions = project.legend, project.regions
    where, wanted = "on the whole map", demand.cells[unmet.function].sum()
    if unmet.zone is not None and regions and demand.regional[unmet.function]:
        inside = unmet.zone < len(regions.ids)
        where = f"in region {regions.ids[unmet.zone]!r}" if inside else "outside the regions"
        wanted = demand.cells[unmet.function, unmet.zone]
    cause = (
        f"{-unmet.surplus:,} too few cells are open to it. Lower the demand"
        if unmet.surplus < 0
        else f"{unmet.surplus:,} of its cells may not become anything else. Raise the demand"
    )
    name = legend.names[legend.functions[unmet.function]]
    return (
        f"In {year} the demand of {wanted:,} cells for {name!r} {where} cannot be met: "
        f"{cause}, or ease any zoning and forbidden transitions."
    )


@kernel
def _write(
    landuse: LandUse,
    use: LandUse,
    zone: Integers,
    counts: Integers,
    cells: Integers,
    uses: LandUse,
    new: LandUse,
) -> LandUse:
    """On flat maps. Returns the cells' old classes."""
    old = np.empty(len(cells), np.uint8)
    for i in range(len(cells)):
        at = np.uint64(cells[i])
        old[i], landuse[at], use[at] = landuse[at], new[i], uses[i]
        if zone[at] != OUTSIDE:
            counts[old[i], zone[at]] -= 1
            counts[new[i], zone[at]] += 1
    return old


def _survey(landuse: LandUse, zone: Integers, use_of: Array, use: Array, counts: Integers) -> Integers:
    """Fill `use` and `counts`; returns the stretches (row, from column, to column, zone) that can change."""
    stretches = np.empty((landuse.size, 4), np.int32)  # the system lends only the pages that get written
    return stretches[: _walk(landuse, zone, use_of, use, counts, stretches)].copy()


@kernel
def _walk(
    landuse: LandUse, zone: Integers, use_of: Array, use: Array, counts: Integers, stretches: Integers
) -> int:
    found = 0
    for y in range(landuse.shape[0]):
        current, strip_end, last = OUTSIDE, 0, 0
        for x in range(landuse.shape[1]):
            here = zone[y, x]
            if here == OUTSIDE:
                use[y, x] = FIXED
                continue
            counts[landuse[y, x], here] += 1
            use[y, x] = use_of[landuse[y, x]]
            if use[y, x] == FIXED:
                continue
            if here != current or x >= strip_end or x - last > _LONGEST_GAP:
                stretches[found, 0], stretches[found, 1], stretches[found, 3] = y, x, here
                current, strip_end = here, x - x % STRIP + STRIP
                found += 1
            stretches[found - 1, 2], last = x + 1, x
    return found
