"""Calibration of the classic model: a start, the search from it, and the log of both."""

from dataclasses import replace

import numpy as np
import pandas as pd

from landcal.calibration.checkpoints import Checkpoints, Journal
from landcal.calibration.likelihood.bases import tidy
from landcal.calibration.objective import Objective
from landcal.calibration.tabu.holdout import HoldOutTest, only, split
from landcal.calibration.tabu.search import Budget, TabuSearch
from landcal.calibration.tabu.start import estimated, last_interval, with_inertia, with_random_term
from landcal.potential.constraints import Constraints
from landcal.potential.fitted.model import is_fitted
from landcal.study.model import Curve, Model, Rules
from landcal.study.project import Project
from landcal.workers import Team, on_threads

# Work is counted in potentials: cells x classes that can change x years.
_SEARCH_WORK = 6e9
_EVALUATIONS = (60, 1500)
_AFTER_ESTIMATE = 0.4  # of that budget, since there is less left to gain
# Small maps are run up to three times for each candidate, since randomness counts more there.
_EVALUATION_WORK = 4e6
_NONE = Curve((0.0,), (0.0,))


def fit_classic(project: Project, start: Model, model: Model, seed: int, journal: Journal | None) -> Model:
    """`model` is `start` with a whole set of rules, within the modeller's constraints."""
    settings, checkpoints = project.calibration, Checkpoints(journal, project, start, seed)
    origin = settings.start or ("rules" if start.rules and not is_fitted(start) else "estimate")
    if is_fitted(model):  # its rules are on the classic scale, and its errors about a twentieth of that
        model = replace(model, potential=None, effects=(), amplitude=0.05)
    if origin == "estimate":
        runs, (model, found, attempts) = 1, _from_estimate(project, model, seed, checkpoints)
    else:
        runs = int(np.clip(_EVALUATION_WORK / _work(project), 1, 3))
        found, attempts = _from_rules(
            project, model, seed, checkpoints, runs, hand_made=start.fitted_until is None
        )
    whole = Team(Objective(_latest(project) if origin == "estimate" else project, seed, runs))
    scores = [own.mean() for own in checkpoints.scores("whole", whole, [model, found])]
    if origin == "estimate" and scores[1] < scores[0]:  # the gain did not outlast the new inertia
        found, scores[1] = model, scores[0]
        attempts["outcome"] = attempts["outcome"].replace("kept", "undone")
    stages = pd.DataFrame({"stage": ["start", "tabu"], "measure": "objective", "score": scores})
    found = with_random_term(project, found, seed) if origin == "estimate" else found
    found = found if settings.memory else found.without_memory()
    return replace(found, log={"attempts": attempts, "stages": stages})


def _latest(project: Project) -> Project:
    """The estimate is for the last interval. Earlier ones would draw the search back to the past."""
    return replace(project, periods={"calibration": last_interval(project)})


def _estimate(project: Project, model: Model, seed: int) -> Model:
    """Without its random term, since that is the run whose location is judged."""
    return with_inertia(project, estimated(project, model, seed).without_randomness())


def _from_estimate(
    project: Project, given: Model, seed: int, checkpoints: Checkpoints
) -> tuple[Model, Model, pd.DataFrame]:
    """The estimate, the same with what the search gains, and the search's attempts.

    The search has an estimate of its own, made without the held-out blocks.
    """
    budget = _budget(project, 1, _AFTER_ESTIMATE)
    seen, objective, held_out = _guarded(project, _latest(project), seed, 1, budget)
    estimates = list(
        on_threads(lambda own: _estimate(own, given, seed), [project, seen][: 2 if held_out else 1])
    )
    model, begun = estimates[0], estimates[-1]
    test = HoldOutTest(held_out, begun, checkpoints) if held_out else None
    found, attempts = TabuSearch(objective, begun, checkpoints, budget).run(test, patient=False)
    if found is begun:
        return model, model, attempts
    rules = Constraints(project.calibration).apply(_moved(model.rules, begun.rules, found.rules))
    return model, with_inertia(project, replace(model, rules=rules)), attempts


def _moved(rules: Rules, before: Rules, after: Rules) -> Rules:
    """The rules, changed by as much as `after` differs from `before`."""
    moved = dict(rules)
    for pair in (pair for pair in after if after[pair] != before.get(pair)):
        own, old, new = (each.get(pair, _NONE) for each in (rules, before, after))
        x = sorted({*own.x, *old.x, *new.x})
        moved[pair] = tidy(Curve.through(zip(x, own.weight(x) + new.weight(x) - old.weight(x), strict=True)))
    return moved


def _from_rules(
    project: Project, model: Model, seed: int, checkpoints: Checkpoints, runs: int, *, hand_made: bool
) -> tuple[Model, pd.DataFrame]:
    budget, bare = _budget(project, runs, 1), model.without_memory()
    seen, objective, held_out = _guarded(project, project, seed, runs, budget)
    search = TabuSearch(objective, bare, checkpoints, budget)
    if hand_made:
        search.open_with_strengths()
    if budget.evaluations and not project.calibration.rules_only:
        search.open_with_factors(estimated(seen, bare, seed) if project.drivers else bare)
    test = HoldOutTest(held_out, bare, checkpoints) if held_out else None
    found, attempts = search.run(test, patient=hand_made)
    return replace(found, effects=model.effects, layers=model.layers), attempts


def _guarded(
    project: Project, scored: Project, seed: int, runs: int, budget: Budget
) -> tuple[Project, Objective, Objective | None]:
    """What an estimate may see, the search's objective, and that of the held-out blocks."""
    if not (project.calibration.guard and budget.evaluations):
        return project, Objective(scored, seed, runs), None
    seen, held_out = split(project, seed)
    return (
        only(project, seen),
        Objective(scored, seed, runs, [seen]),
        Objective(scored, seed + 1, runs, held_out),
    )


def _budget(project: Project, runs: int, share: float) -> Budget:
    settings = project.calibration
    scaled = int(share * np.clip(_SEARCH_WORK / (runs * _work(project)), *_EVALUATIONS))
    default = np.inf if settings.seconds else scaled
    return Budget(
        default if settings.evaluations is None else settings.evaluations, settings.seconds or np.inf
    )


def _work(project: Project) -> int:
    first, *_, last = project.years("calibration")
    return int(np.count_nonzero(project.valid(first))) * len(project.legend.dynamic) * (last - first)
