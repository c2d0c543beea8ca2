"""Calibration from start to end, on a project cut off at the end of its calibration period."""

from dataclasses import replace
from functools import partial
from typing import Literal

from threadpoolctl import threadpool_limits

from landcal.calibration.checkpoints import Journal
from landcal.calibration.dubious import as_calibrated, without_flips
from landcal.calibration.likelihood.fit import fit_log_odds
from landcal.calibration.stepwise import stepwise
from landcal.calibration.tabu.procedure import fit_classic
from landcal.calibration.veto import changed_rules, given_rules
from landcal.errors import InputError
from landcal.potential.classic import complete_rules, forbidden_transitions, is_classic
from landcal.potential.constraints import Constraints
from landcal.potential.fitted.model import is_fitted
from landcal.study.compatibility import known_cell_size, last_year_seen, require_fit
from landcal.study.memory import require_room_for_study, within_memory
from landcal.study.model import CalibrationLog, Model, rules_table
from landcal.study.project import Project
from landcal.study.seeds import folded
from landcal.study.settings import STEERING


def calibrate(
    project: Project,
    *,
    seed: int = 0,
    start: Model | None = None,
    journal: Journal | None = None,
    period: Literal["calibration", "all"] = "calibration",
) -> Model:
    """Fit the automaton, the regional model or both, seeing nothing dated after the period.

    Args:
        project: The study; its `[calibration]` settings apply.
        seed: The same seed gives the same model, on any number of threads.
        start: A model to go on from; by default the project's own.
        journal: Where to record progress, and to resume from after an interruption.
        period: "all" fits on every year observed, for scenarios once validation is done.
    """
    first, last = _span(project, period)
    require_room_for_study(project, fitted=project.calibration.estimate)
    known = as_calibrated(project, first, last)
    start, seed = start or project.model, folded(seed)
    require_fit(start, project)
    until = max(last, start.rules_fitted_until or last, last_year_seen(start, project) or last)
    start = replace(start, fitted_until=start.rules_fitted_until)  # so that rules by hand are fitted as such
    has_maps = len(known.years("calibration")) > 1
    if not has_maps and not known.has_activities:
        raise InputError(
            f"Calibration needs two maps in {first}-{last}. Add them under [maps], or change [periods]."
        )
    fit = partial(fit_automaton, known, seed=seed, journal=journal) if has_maps else None
    # Our own threads do the sharing out, and a sum in BLAS depends on how many threads made it.
    with threadpool_limits(1), within_memory(project):
        model = fit(start) if fit and not known.has_activities else stepwise(known, fit, start, seed=seed)
    cell_size = known_cell_size(project.grid) if project.landuse else None
    return replace(model, fitted_until=until, cell_size=cell_size or start.cell_size)


def _span(project: Project, period: str) -> tuple[int, int]:
    if period not in ("calibration", "all"):
        raise InputError(f"period is {period!r}; give 'calibration' or 'all'.")
    if "calibration" not in project.periods:
        raise InputError(
            "The project has no calibration period. Add `calibration = [first, last]` under [periods]."
        )
    first, last = project.periods["calibration"]
    return first, project.last_observed if period == "all" else last


def fit_automaton(project: Project, start: Model, seed: int, journal: Journal | None) -> Model:
    """`project` holds nothing later than its calibration period."""
    settings, last, fitted = project.calibration, project.years("calibration")[-1], is_fitted(start)
    if not ((fitted or is_classic(start)) and isinstance(start.allocation, str)):
        raise InputError(
            "Calibration fits landcal's own potential models under 'greedy' or 'optimal' allocation, and "
            "this model has a potential model or an allocator of its own. Calibrate without it, and put it "
            "into the result with dataclasses.replace."
        )
    if start.radius < 1:
        raise InputError("A radius of 0 leaves no neighbourhood to calibrate. Set radius to 1 or more.")
    # A model that was fitted on these maps before is gone on from, edits and vetoes included.
    is_current = start.fitted_until is not None and start.fitted_until >= last
    if is_current and fitted and settings.estimate and not any(getattr(settings, key) for key in STEERING):
        kept = replace(start, forbidden=forbidden_transitions(project, start))
        return kept if settings.memory else kept.without_memory()
    rules = complete_rules(start, project.legend)
    allowed = Constraints(settings).apply(rules)
    model = replace(start, rules=allowed, forbidden=forbidden_transitions(project, start), log={})
    if not model.rules:
        raise InputError("[calibration] ignore leaves no rule at all. Name fewer rules there.")
    if settings.estimate and (fitted or not is_current):
        allocation = model.allocation if project.allocation_chosen or fitted else "optimal"
        model = fit_log_odds(project, replace(model, allocation=allocation, suitability=()), seed)
        rules = given_rules(start, rules, model)
    else:
        model = fit_classic(without_flips(project), start, model, seed, journal)
    changed = changed_rules(rules, model)
    log = CalibrationLog(model.log, rules).with_tables(start_rules=rules_table(rules), changed_rules=changed)
    return replace(model, fitted_until=max(last, start.fitted_until or last), log=log)
