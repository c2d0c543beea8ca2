"""The stepwise calibration: the automaton alone, the regional model alone, then both coupled."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.metrics.scorer import Scorer
from landcal.progress import task
from landcal.regional.activities import counted_span, observed_activities, regional_inputs
from landcal.regional.fit import RegionalFit, fit_regions, refit
from landcal.regional.inputs import last_counts
from landcal.regional.scores import growth_not_captured
from landcal.regional.search import RegionalObservations, fit_density, shrink_density
from landcal.regional.simulator import Simulator, regional_part
from landcal.simulation.coupling import (
    Coupling,
    fed_back,
    has_both_levels,
    observed_land,
    open_shares,
    sector_land_use,
)
from landcal.simulation.demand import zone_map
from landcal.simulation.forecast import most_likely_years
from landcal.study.arrays import Floats, Integers
from landcal.study.model import CalibrationLog, Model
from landcal.study.project import Project
from landcal.study.regional_parameters import RegionalModel, Room
from landcal.study.seeds import folded

Score = tuple[str, str, float]  # stage, measure, score
LEAST_GAIN = 0.001  # of the error; a round that gains less is the last


def stepwise(
    project: Project, fit_automaton: Callable[[Model], Model] | None, start: Model, *, seed: int = 0
) -> Model:
    """Calibrate a project that has activities, and add each step's score to `log["stages"]`.

    Args:
        project: As known at the end of its calibration period.
        fit_automaton: Fits the automaton alone, on observed demand. None for a project without maps.
        start: The model to go on from.
    """
    observations, of_land, seed = gather_observations(project), _land_observations(project), folded(seed)
    model = replace(start, regional=None)
    model = fit_automaton(model) if fit_automaton else model
    if of_land:
        of_land = _with_feedback(project, model, of_land)
    # The two levels are fitted together only if they start in the same year.
    joint = of_land is not None and of_land.inputs.start == observations.inputs.start
    if of_land and joint:
        observations = of_land
    fit = fit_regions(observations, regional_part(start), seed)
    scores = _scores("regional", observations, *_uncoupled(observations, fit.model))
    if of_land and joint:
        fit = _coupled_rounds(project, model, of_land, fit, seed, scores)
    elif of_land:
        fit = replace(fit, model=fit_density(of_land, fit.model, seed))
        scores += _scores("regional", of_land, *_uncoupled(of_land, fit.model))[-1:]
    if of_land:
        fit = replace(fit, model=_with_room(project, of_land, shrink_density(of_land, fit.model, seed)))
    stages = pd.DataFrame(scores, columns=["stage", "measure", "score"])
    if fit_automaton and "stages" in model.log:
        stages = pd.concat([model.log["stages"], stages], ignore_index=True)
    log = CalibrationLog.of(model.log).with_tables(**fit.log(), stages=stages)
    return replace(model, regional=fit.model, log=log)


def gather_observations(project: Project) -> RegionalObservations:
    """The calibration period's activities. Beside maps, one count will do: it gives Constant Share."""
    first, last = counted_span(project, "calibration")
    observations = _observations(project, first, last)
    if not last_counts(observations.observed) and not project.landuse:
        raise InputError(
            f"The activities have no year after {first} in the calibration period {first}-{last}. "
            "Add one, or change the period."
        )
    return observations


def _observations(project: Project, first: int, last: int) -> RegionalObservations:
    inputs = regional_inputs(project, first, last, RegionalModel())
    return RegionalObservations(inputs, observed_activities(project, inputs), project.calibration.regional)


def _land_observations(project: Project) -> RegionalObservations | None:
    """The activities and the sectors' land from the period's first map on, if it has two."""
    if not has_both_levels(project) or len(years := project.years("calibration")) < 2:
        return None
    observations = _observations(project, years[0], project.periods["calibration"][1])
    land = {year - years[0]: observed_land(project, years[0], year) for year in years[1:]}
    return replace(observations, sector_land=sector_land_use(project, observations.inputs), land=land)


def _with_feedback(
    project: Project, model: Model, observations: RegionalObservations
) -> RegionalObservations:
    """With the regional means of the automaton's own run. After the last map they stay as they are."""
    assert observations.sector_land is not None
    inputs, last = observations.inputs, max(observations.land)
    for state in most_likely_years(project, model, inputs.start, inputs.start + last):
        inputs = fed_back(state.run, inputs, observations.sector_land)
    for step in range(last + 1, inputs.steps + 1):
        inputs = inputs.fed_back(step, inputs.site[last], inputs.crowding[last])
    return replace(observations, inputs=inputs)


def _uncoupled(observations: RegionalObservations, model: RegionalModel) -> tuple[Floats, dict[int, Floats]]:
    """The activities and the demand on the stored feedback, without a run of the automaton."""
    activities = Simulator.of(model, observations.inputs).run()
    return activities, observations.demand([sector.density for sector in model.sectors.values()], activities)


def _with_room(project: Project, observations: RegionalObservations, model: RegionalModel) -> RegionalModel:
    """Record how fast density rose in each region, and under what zoning; later runs are held to that."""
    inputs, land, step = observations.inputs, observations.sector_land, max(observations.land)
    assert land is not None
    year, activities = inputs.start + step, inputs.filled(observations.observed)
    still_open = open_shares(project, land, project.observed(year), zone_map(project, year), year - 1)
    now, then = (
        activities[step] * land.by_sector(land.cells),
        inputs.initial * land.by_sector(observations.land[step]),
    )
    infill = np.divide(now, then, np.ones_like(now), where=then > 0) ** (1 / step) - 1
    for sector in land.sectors:
        room = model.sector(inputs.sectors[sector]).room or Room()
        rose = {r: float(rate) for r, rate in zip(inputs.ids, infill[sector], strict=True) if rate > 0}
        zoned = {
            r: float(share) for r, share in zip(inputs.ids, still_open[sector], strict=True) if share < 1
        }
        model = model.changed(
            inputs.sectors[sector], room=Room(infill=room.infill, past_infill=rose, open_shares=zoned)
        )
    return model


def _coupled_rounds(
    project: Project,
    model: Model,
    observations: RegionalObservations,
    fit: RegionalFit,
    seed: int,
    scores: list[Score],
) -> RegionalFit:
    """Run coupled, and refit the regions on what the automaton then fed back, while the error falls.

    The automaton is not fitted again: it learns from observed demand, which no round changes. A
    refit is run coupled only if it gains on the stored feedback, since whole runs take the time.
    """
    first, last = observations.inputs.start, observations.inputs.start + max(observations.land)
    measure = project.calibration.objective
    scorer = Scorer(
        measure,
        project.observed(last),
        len(project.legend),
        original=project.observed(first),
        mask=project.mask,
    )
    best, lowest = fit, np.inf
    with task("Fitting the coupled model", observations.settings.rounds) as advance:
        for number in range(1, observations.settings.rounds + 1):
            if number > 1:
                fit = refit(observations, fit, seed)
                old, new = (_uncoupled_error(observations, own.model) for own in (best, fit))
                if new >= old * (1 - LEAST_GAIN):
                    break
            coupling, run = Coupling.completed(project, replace(model, regional=fit.model), first, last)
            inputs = observations.inputs
            for step in range(last - first):
                inputs = inputs.fed_back(step, coupling.inputs.site[step], coupling.inputs.crowding[step])
            observations = replace(observations, inputs=inputs)
            activities = Simulator.of(fit.model, inputs).run()
            placed = {step: coupling.placed[step] for step in observations.land}
            error = observations.error(activities, observations.land_error(placed))
            advance(1)
            if error > lowest * (1 - LEAST_GAIN):
                break
            best, lowest, stage = fit, error, "coupled" if number == 1 else f"coupled, round {number}"
            scores += [
                *_scores(stage, observations, activities, placed),
                (stage, measure, scorer(run.landuse)),
            ]
    return best


def _uncoupled_error(observations: RegionalObservations, model: RegionalModel) -> float:
    activities, demand = _uncoupled(observations, model)
    return observations.error(activities, observations.land_error(demand))


def _scores(
    stage: str,
    observations: RegionalObservations,
    activities: Floats,
    demand: dict[int, Floats] | dict[int, Integers],
) -> list[Score]:
    """Growth not captured in the last year observed, pooled over the sectors."""
    scores = []
    if counts := last_counts(observations.observed):
        sectors, years = np.transpose(list(counts.items()))
        simulated, observed = activities[years, sectors], observations.observed[years, sectors]
        missed = growth_not_captured(simulated, observed, observations.inputs.initial[sectors])
        scores.append((stage, "growth_not_captured", missed))
    if land_use := observations.sector_land:
        step = max(observations.land)
        cells = (land_use.by_sector(own) for own in (demand[step], observations.land[step], land_use.cells))
        scores.append((stage, "land_growth_not_captured", growth_not_captured(*cells)))
    return scores
