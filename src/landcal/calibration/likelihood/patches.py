"""Giving realisations the compactness and the leapfrog share that change had in the last interval."""

from collections.abc import Collection

import numpy as np
from scipy import special

from landcal.jit import kernel
from landcal.metrics.change_pattern import compactness, far_from, leapfrog
from landcal.potential.fitted.errors import add_errors
from landcal.potential.fitted.odds import against_staying
from landcal.potential.fitted.thresholds import Ranking
from landcal.potential.kernel import FIXED
from landcal.potential.lanes import LANES, every, load, store, where
from landcal.potential.stretches import stretches_over
from landcal.study.arrays import Floats, Integers, LandUse
from landcal.study.project import Project

_CELLS, _BAND = 400_000, 32  # a larger map is tried on bands of so many rows
_ROUNDS = 8
_WIDTHS, _MOST_LEAP = (0.25, 16.0), 4.0


def fit_patches(
    project: Project,
    years: tuple[int, int],
    counts: Floats,
    scores: Floats,
    present: LandUse,
    leaping: Collection[int],
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The width of the errors, and the log odds that the `leaping` functions get in far places.

    Each round draws the interval of `years` anew, from the log odds of its first map.
    """
    legend, (first, last), free = project.legend, map(project.observed, years), present != FIXED
    far, valid = far_from(first, legend.functions), project.valid(*years)
    observed = compactness(first, last, valid), leapfrog(first, last, valid, far)
    rows = _bands(present)
    scores, present = scores[rows], present[rows]
    stretches = stretches_over(present != FIXED)
    far = {use: own[rows] for use, own in enumerate(far.values())}
    share = free[rows].sum() / max(int(free.sum()), 1)
    moves = counts * share * (1 - np.eye(len(counts)))
    held = np.bincount(present.ravel(), minlength=len(moves))[: len(moves)]  # the bands may lack a class
    moves *= np.minimum(held / (moves.sum(axis=1) + 1), 1)[:, None]
    seen = {use: legend.dynamic[use] for use in np.flatnonzero((counts + counts.T).any(axis=0)).tolist()}
    width, leap, tried = 1.5, 0.0, []
    for _ in range(_ROUNDS):
        drawn = scores.copy()
        for use in leaping:
            drawn[:, use] += np.float32(leap) * (far[use] & (present != use))
        add_errors(drawn, present, stretches, seen, int(rng.integers(1 << 62)), width, 1)
        later = _allocated(drawn, present, stretches, moves, seen)
        found = compactness(present, later, present != FIXED), leapfrog(present, later, present != FIXED, far)
        # The sides that touch no like cell go about as one over the width.
        wider, further = np.nan_to_num(
            np.diff(special.logit(np.clip([found, observed], 0.01, 0.99)), axis=0)[0]
        )
        width = float(np.clip(width * np.exp(np.clip(0.8 * wider, -1, 1)), *_WIDTHS))
        leap = (
            float(np.clip(leap + np.clip(0.8 * further, -1.5, 1.5), -_MOST_LEAP, _MOST_LEAP))
            if leaping
            else 0.0
        )
        tried.append((width, leap))
    width, leap = np.mean(tried[_ROUNDS // 2 :], axis=0).round(2).tolist()  # evens out the luck of each draw
    return width, leap


def _bands(present: LandUse) -> Integers:
    rows = np.arange(len(present))
    return np.flatnonzero(rows // _BAND % -(-present.size // _CELLS) == 0)


def _allocated(
    potentials: Floats, present: LandUse, stretches: Integers, moves: Floats, seen: dict[int, int]
) -> LandUse:
    """One allocation for a whole interval, near enough to demand."""
    against_staying(potentials, present, stretches, np.zeros((len(moves),) * 2, bool))
    ranking, later = Ranking(potentials, present, stretches, seen), np.zeros(present.shape, np.int32)
    _take_best(
        ranking.steps, present, stretches, ranking.thresholds(moves.sum(axis=0), moves.sum(axis=1)), later
    )
    return later.astype(np.uint8)


@kernel
def _take_best(
    steps: Integers, present: LandUse, stretches: Integers, added: Floats, later: Integers
) -> None:
    _, uses, columns = steps.shape
    for i in range(len(stretches)):
        y, x1 = stretches[i, 0], stretches[i, 2]
        for x in range(stretches[i, 1], x1, LANES):
            classes, best, chosen = load(present, y * columns + x, False), every(-np.inf), every(0)
            for use in range(uses):
                own = load(steps, (y * uses + use) * columns + x, False)
                own = own + where(classes == every(use), every(added[1, use]), every(added[0, use]))
                best, chosen = where(best < own, own, best), where(best < own, every(use), chosen)
            store(later, y * columns + x, chosen, x1 - x)
