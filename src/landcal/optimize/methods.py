"""Hill climbing by golden section, random mutation and simulated annealing, on a shared budget."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import exp, inf, isfinite, isnan, sqrt
from typing import NamedTuple

import numpy as np

from landcal.study.arrays import Floats

GOLDEN = (3 - sqrt(5)) / 2  # the shorter part of a golden cut, 0.382
PROBES = 5  # a rough minimum on many lines gains more than an exact one on few
FINITE_STEP = 1e-8  # the step over which a gradient is measured
FIRST_STEP_SCALE = 100  # BFGS mends a step that is too long at once, a short one only slowly
SUCCESS_RATE = 2 / 11  # the share of mutations that should succeed
SHORTEST = 1e-9  # a mutation that is shorter ends the turn
COOLING = 1e-3  # the last temperature, as a share of the first


class Point(NamedTuple):
    """A place in the unit cube, onto which the bounds are mapped, and the function's value there."""

    at: Floats
    value: float


@dataclass(frozen=True)
class Improvement:
    """A new lowest value, and the method that found it."""

    evaluation: int
    method: str
    value: float
    x: Floats


class Finished(Exception):
    """The budget is spent, or the callback has asked to stop."""


class EvaluationCounter:
    """Evaluates points for the methods, and ends the search by raising `Finished`."""

    def __init__(
        self,
        function: Callable[[Floats], float],
        bounds: Floats,
        budget: int,
        callback: Callable[[Improvement], bool | None] | None,
    ) -> None:
        self._function, self._budget, self._callback = function, budget, callback
        self._low, self._high = bounds.T
        self._width = self._high - self._low
        self.method = "start"
        self.evaluations = 0
        self.history: list[Improvement] = []
        self.best = Point(np.full(len(bounds), 0.5), inf)

    def __call__(self, at: Floats) -> Point:
        """The point of the cube nearest to `at`, evaluated. NaN counts as infinitely bad."""
        if self.evaluations >= self._budget:
            raise Finished
        at = np.minimum(np.maximum(at, 0.0), 1.0)
        x = np.minimum(self._low + at * self._width, self._high)
        value = float(self._function(x.copy()))
        point = Point(at, inf if isnan(value) else value)
        self.evaluations += 1
        if point.value < self.best.value or not self.history:
            self.best = point
            self.history.append(Improvement(self.evaluations, self.method, point.value, x))
            if self._callback and self._callback(self.history[-1]):
                raise Finished
        return point


def golden_section(
    function: Callable[[float], float], low: float, high: float, evaluations: int = 12
) -> tuple[float, float]:
    """The lowest (x, value) that `evaluations` calls find strictly between `low` and `high`.

    Each call after the first leaves 0.618 of the interval. With several valleys it finds one of them.
    """
    best = low + GOLDEN * (high - low)
    lowest = function(best)
    for _ in range(evaluations - 1):
        far = high if high - best > best - low else low
        probe = best + GOLDEN * (far - best)
        value = function(probe)
        if value < lowest:
            best, probe, lowest = probe, best, value
        low, high = (low, probe) if probe > best else (probe, high)
    return best, lowest


def climb(counter: EvaluationCounter, point: Point, rng: np.random.Generator, budget: int) -> Point:
    """Search along each parameter over a wide range, and then down the gradient until that gains nothing."""
    until, axes = counter.evaluations + budget, np.eye(len(point.at))
    for axis in rng.permutation(len(axes)):
        reach, here = rng.uniform(0.1, 0.6), point.at[axis]
        point = _along(counter, point, axes[axis], max(-reach, -here), min(reach, 1 - here))
    return _descend(counter, point, until)


def _descend(counter: EvaluationCounter, point: Point, until: int) -> Point:
    """Quasi-Newton descent (BFGS), which follows a curved valley."""
    gradient, axes = _gradient(counter, point), np.eye(len(point.at))
    inverse_hessian = axes * 0.1 / (np.linalg.norm(gradient) or 1.0)
    first = True
    while counter.evaluations < until:
        free = ~((point.at == 0) & (gradient > 0) | (point.at == 1) & (gradient < 0))
        found = _downhill(counter, point, -(inverse_hessian @ (gradient * free)) * free)
        if found is point:
            break
        new_gradient = _gradient(counter, found)
        move, change = found.at - point.at, (new_gradient - gradient) * free
        if (curvature := move @ change) > 1e-30:
            if first:
                inverse_hessian, first = axes * curvature / (change @ change) * FIRST_STEP_SCALE, False
            across = axes - np.outer(move, change) / curvature
            inverse_hessian = across @ inverse_hessian @ across.T + np.outer(move, move) / curvature
        point, gradient = found, new_gradient
    return point


def _gradient(counter: EvaluationCounter, point: Point) -> Floats:
    steps = np.where(point.at < 0.5, FINITE_STEP, -FINITE_STEP)
    rises = np.array([counter(point.at + step).value - point.value for step in np.diag(steps)])
    return np.where(np.isfinite(rises), rises / steps, 0.0)


def _downhill(counter: EvaluationCounter, point: Point, step: Floats) -> Point:
    """Take the step, and lengthen it while that helps; if it is too long, search ever shorter parts."""
    if not step.any():
        return point
    found = counter(point.at + step)
    if found.value < point.value:
        while (further := counter(point.at + (step := step / GOLDEN))).value < found.value:
            found = further
        return found
    for length in (1, 0.1, 0.01, 0.001):
        if (found := _along(counter, point, step, 0.0, length, 3)) is not point:
            break
    return found


def _along(
    counter: EvaluationCounter, point: Point, direction: Floats, low: float, high: float, probes: int = PROBES
) -> Point:
    step, value = golden_section(lambda s: counter(point.at + s * direction).value, low, high, probes)
    return Point(np.clip(point.at + step * direction, 0, 1), value) if value < point.value else point


def mutate(counter: EvaluationCounter, point: Point, rng: np.random.Generator, budget: int) -> Point:
    """Keep each mutation that is no worse: the (1+1) evolution strategy with covariance adaptation.

    Steps grow when many succeed, stretch along the recent successes, and shrink in directions that
    fail badly. A failed step is next tried backwards.
    """
    size = len(point.at)
    shape: Floats = np.eye(size)
    path = np.zeros(size)
    step_size, success = 0.05, SUCCESS_RATE
    path_rate, shape_rate = 2 / (size + 2), 2 / (size**2 + 6)
    ancestors = deque([point.value], maxlen=5)
    retry = None
    for _ in range(budget):
        draw = rng.standard_normal(size) if retry is None else retry
        step = shape @ draw
        child = counter(point.at + step_size * step)
        better = child.value < point.value
        retry = -draw if retry is None and not better else None
        success += (better - success) / 12
        step_size = min(step_size * exp((success - SUCCESS_RATE) / (1 - SUCCESS_RATE) / (1 + size / 2)), 1.0)
        if better:
            ancestors.append(child.value)
            path = (1 - path_rate) * path + sqrt(path_rate * (2 - path_rate)) * draw
            shape = _stretched(shape, path, shape_rate)
        elif child.value > ancestors[0]:
            shape = _stretched(shape, draw, -min(0.4 / (size**1.6 + 1), 0.5 / float(draw @ draw)))
        if child.value <= point.value:
            point = child
        if step_size * sqrt(step @ step) < SHORTEST:
            break
    return point


def _stretched(shape: Floats, direction: Floats, rate: float) -> Floats:
    """A square root of `(1 - rate) C + rate v v'`, where C is `shape shape'` and v is `shape direction`."""
    length = direction @ direction
    gain = (sqrt(1 + rate * length / (1 - rate)) - 1) / length
    return np.asarray(sqrt(1 - rate) * (shape + (gain * (shape @ direction))[:, None] * direction))


def anneal(counter: EvaluationCounter, point: Point, rng: np.random.Generator, budget: int) -> Point:
    """Jump along one parameter at a time, and accept a rise r with probability exp(-r / temperature).

    Jumps have heavy tails, so that other valleys stay in reach. The temperature is a falling share of the
    typical rise, so the function's unit does not matter. Returns the lowest point that it moved to.
    """
    temperatures = np.geomspace(1, COOLING, budget)
    jumps = rng.standard_cauchy(budget) * 0.2 * temperatures**0.4
    axes = rng.integers(len(point.at), size=budget)
    tolerated = rng.exponential(size=budget) * 0.2 * temperatures
    typical, visited = 0.0, []
    for axis, jump, tolerance in zip(axes, jumps, tolerated, strict=True):
        at = point.at.copy()
        at[axis] = abs((at[axis] + jump + 1) % 2 - 1)  # reflected at the bounds
        candidate = counter(at)
        rise = candidate.value - point.value
        if candidate.value <= point.value or rise < typical * tolerance:
            point = candidate
            visited.append(point)
        if isfinite(rise) and rise > 0:
            typical = typical**0.9 * rise**0.1 if typical else rise
    return min(visited, key=lambda seen: seen.value, default=point)
