"""The calibrator: the lowest value of any function within bounds."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from landcal.errors import InputError
from landcal.optimize.methods import EvaluationCounter, Finished, Improvement, Point, anneal, climb, mutate
from landcal.study.arrays import Floats
from landcal.study.settings import METHODS, Method

# Each method, and the evaluations for each parameter that one turn of it may take beside the others.
TURNS = {"golden_section": (climb, 100), "mutation": (mutate, 30), "annealing": (anneal, 80)}
LONGEST_TURN = 100_000


@dataclass(frozen=True)
class Minimum:
    """The best parameters found, their value, the evaluations spent and each improvement on the way."""

    x: Floats
    value: float
    evaluations: int
    history: tuple[Improvement, ...]


def minimise(
    function: Callable[[Floats], float],
    bounds: ArrayLike,
    *,
    start: ArrayLike | None = None,
    evaluations: int = 2000,
    methods: Sequence[Method] = METHODS,
    rng: int | np.random.Generator = 0,
    callback: Callable[[Improvement], bool | None] | None = None,
) -> Minimum:
    """Search for the lowest value of a function that may be rough and have many valleys.

    The methods take turns, each going on from where the last one ended: line searches find a valley and
    follow it down, mutation goes on where slopes mislead, and annealing looks for a better valley.

    Args:
        function: Takes an array of parameters. It is never called outside the bounds.
        bounds: A finite (low, high) for each parameter.
        start: The first parameters to try; by default the middle of the bounds.
        evaluations: How often the function is called.
        methods: Any of "golden_section", "mutation" and "annealing".
        rng: A seed or a generator.
        callback: Told of each improvement; it stops the search by returning True.
    """
    box = np.asarray(bounds, float)
    _check(box, evaluations, methods)
    counter = EvaluationCounter(function, box, evaluations, callback)
    with suppress(Finished):
        point = counter(_in_cube(box.mean(1) if start is None else np.asarray(start, float), box))
        _take_turns(counter, point, methods, np.random.default_rng(rng), evaluations)
    last = counter.history[-1]
    return Minimum(last.x, last.value, counter.evaluations, tuple(counter.history))


def _take_turns(
    counter: EvaluationCounter, point: Point, methods: Sequence[Method], rng: np.random.Generator, budget: int
) -> None:
    size = len(point.at)
    while True:
        for name in methods:
            method, per_parameter = TURNS[name]
            counter.method = name
            turn = int(min(budget, LONGEST_TURN)) if len(methods) == 1 else per_parameter * size
            point = method(counter, point, rng, turn)
            if name != "annealing":
                point = counter.best
        if "annealing" not in methods:
            point = counter(rng.random(size))


def _in_cube(start: Floats, box: Floats) -> Floats:
    low, high = box.T
    if start.shape != low.shape or not np.all((low <= start) & (start <= high)):
        raise InputError("start needs one value for each parameter, inside its bounds.")
    return np.asarray((start - low) / np.where(high > low, high - low, 1.0))


def _check(box: Floats, evaluations: int, methods: Sequence[str]) -> None:
    paired = box.ndim == 2 and box.shape[1] == 2 and len(box)
    if not (paired and np.isfinite(box).all() and (box[:, 0] <= box[:, 1]).all()):
        raise InputError("bounds needs a finite (low, high) for each parameter, with low at most high.")
    if evaluations < 1:
        raise InputError(f"evaluations is {evaluations}; give 1 or more.")
    if not methods or not set(methods) <= set(TURNS):
        raise InputError(f"methods is {methods!r}; give a list of one or more of {', '.join(TURNS)}.")
