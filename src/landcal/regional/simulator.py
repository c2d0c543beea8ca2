"""Runs the regional model through the years."""

from functools import lru_cache
from operator import attrgetter

import numpy as np
import pandas as pd

from landcal.regional.activities import activity_table, regional_inputs
from landcal.regional.equations import advance, log_factors
from landcal.regional.inputs import RegionalInputs
from landcal.regional.intervals import with_intervals
from landcal.study.arrays import Floats
from landcal.study.compatibility import require_fit
from landcal.study.model import Model
from landcal.study.project import Project
from landcal.study.regional_parameters import POWERS, Attractiveness, RegionalModel, SectorModel
from landcal.study.settings import VARIANTS

_powers = attrgetter(*POWERS)


class Simulator:
    """Fills `activities`, (years, sectors, regions). Its parameters are neutral unless it is made by `of`."""

    def __init__(self, inputs: RegionalInputs) -> None:
        self.inputs = inputs
        self.activities = inputs.constant_share()
        sectors, regions = inputs.initial.shape
        self.attractiveness = [Attractiveness()] * sectors
        self._variants = np.tile([0.0, 1.0, 0.0], (sectors, 1))
        self._factors = np.ones((sectors, inputs.steps, regions))
        self._work = np.empty((len(POWERS) + 3, regions))
        # Most steps of a search leave the reaches as they were.
        trips, returns = np.ascontiguousarray(inputs.costs.T), (inputs.costs + inputs.costs.T) / 2
        self._potential_decay = lru_cache(sectors + 1)(lambda reach: np.exp(trips / -reach))
        self._move_decay = lru_cache(sectors + 1)(lambda reach: np.exp(returns / -reach, order="C"))

    @classmethod
    def of(cls, model: RegionalModel, inputs: RegionalInputs) -> "Simulator":
        """With a model's parameters."""
        simulator = cls(inputs)
        for index, name in enumerate(inputs.sectors):
            sector = model.sector(name)
            weights = np.array([sector.variants.get(variant, 0.0) for variant in VARIANTS])
            simulator.attractiveness[index] = sector.attractiveness
            simulator._variants[index] = weights / weights.sum()
            simulator._factors[index] = np.exp(_yearly_factors(sector, model.year, inputs))
        return simulator

    def advance(self, sector: int, first: int, last: int) -> None:
        """Run one sector, with the others as they stand in `activities`."""
        inputs, own = self.inputs, self.attractiveness[sector]
        advance(
            self.activities,
            sector,
            first,
            last,
            inputs.totals,
            inputs.residents,
            inputs.area,
            inputs.site,
            self._potential_decay(own.reach),
            self._move_decay(own.move_reach),
            np.array(_powers(own)),
            1 - own.inertia,
            self._variants[sector],
            self._factors[sector],
            self._work,
        )

    def step(self, year: int) -> None:
        """Run every sector from a year, counted from the start, to the next."""
        for sector in range(len(self.attractiveness)):
            self.advance(sector, year, year + 1)

    def run(self) -> Floats:
        for year in range(self.inputs.steps):
            self.step(year)
        return self.activities

    def log_factors(self, sector: int, year: int, reach: float) -> Floats:
        """(POWERS, regions): what the powers of attractiveness apply to."""
        inputs, logs = self.inputs, np.empty_like(self._work)
        site, decays = inputs.site[year, sector], self._potential_decay(reach)
        log_factors(self.activities[year], sector, inputs.residents, inputs.area, decays, site, logs)
        return logs[: len(POWERS)]

    def move_decays(self, sector: int) -> Floats:
        """(from, to): what the cost leaves of the will to move."""
        return np.asarray(self._move_decay(self.attractiveness[sector].move_reach))

    def share_moving(self, shares: Floats, reach: float) -> float:
        """The share of those who consider a move that make it, when all regions are equally attractive."""
        return float(shares @ self._move_decay(reach) @ shares)


def _yearly_factors(sector: SectorModel, fitted_until: int, inputs: RegionalInputs) -> Floats:
    """(steps, regions) log fit factors; 0 for a region that the model does not know."""
    ahead = np.arange(inputs.start, inputs.start + inputs.steps)[:, None] - fitted_until
    future = np.zeros((inputs.steps, len(inputs.ids)))
    for factors in sector.future_factors:
        future += factors.fade ** np.maximum(ahead, 0) * [factors.rates.get(r, 0.0) for r in inputs.ids]
    return np.where(ahead < 0, [sector.past_factors.get(r, 0.0) for r in inputs.ids], future)


def simulate_regions(project: Project, start: int, end: int, *, model: Model | None = None) -> pd.DataFrame:
    """Run the regional model alone, with the automaton's means neutral.

    Args:
        project: The study, or `project.under(scenario)`.
        start: The year whose observed activities the run starts from.
        end: The last year. National totals must be known up to it.
        model: By default the project's own; one without regional parameters gives Constant Share.

    Returns:
        region, year, sector, value, and the `low` and `high` of its 95% prediction interval (NaN for a model
        that was not calibrated), `start` included.
    """
    model = model or project.model
    require_fit(model, project)
    regional = regional_part(model)
    inputs = regional_inputs(project, start, end, regional)
    return with_intervals(activity_table(inputs, Simulator.of(regional, inputs).run()), regional)


def regional_part(model: Model) -> RegionalModel:
    return model.regional or RegionalModel()
