"""A penalised logit by Newton's method, on groups of rows that each use a few of the coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from landcal.jit import kernel
from landcal.progress import log
from landcal.study.arrays import Floats, Integers, Mask
from landcal.workers import together

_MOST_ITERATIONS = 50
_TOLERANCE = 0.05  # of the log likelihood that another step promises to gain


@dataclass(frozen=True, eq=False)
class Rows:
    """Cells that made one change or stayed.

    Entry i adds `signs[i] * design[:, columns[i]]` times the coefficient `coefficients[i]` to their log odds.
    """

    design: Floats  # (rows, columns)
    changed: Mask
    weight: Floats
    offset: Floats
    columns: Integers
    coefficients: Integers  # each at most once
    signs: Floats

    def slopes(self, coefficients: Floats) -> Floats:
        """What each column of the design is multiplied by."""
        own = self.signs * coefficients[self.coefficients]
        return np.bincount(self.columns, own, self.design.shape[1]).astype(np.float32)

    def at(self, coefficients: Floats) -> "RowFit":
        """How the rows fare under some coefficients."""
        residuals, spread = np.empty((2, len(self.design)), np.float32)
        odds = self.design @ self.slopes(coefficients)
        return RowFit(
            _loss_and_residuals(odds, self.offset, self.changed, self.weight, residuals, spread),
            residuals,
            spread,
        )


class RowFit(NamedTuple):
    loss: float
    residuals: Floats  # weighted
    spread: Floats  # the root of each row's part in the curvature


@kernel
def _loss_and_residuals(
    odds: Floats, offset: Floats, changed: Mask, weight: Floats, residuals: Floats, spread: Floats
) -> float:
    loss = 0.0
    for row in range(len(odds)):
        own = odds[row] + offset[row]
        lesser = np.exp(-abs(own))
        chance = (lesser if own < 0 else 1.0) / (1 + lesser)
        loss += weight[row] * (np.log(1 + lesser) + max(own, 0.0) - own * changed[row])
        residuals[row] = weight[row] * (chance - changed[row])
        spread[row] = np.sqrt(weight[row] * lesser) / (1 + lesser)
    return loss


def _products(rows: Rows, fitted: RowFit) -> tuple[Floats, Floats]:
    """The gradient and the curvature by the design's columns."""
    scaled = rows.design * fitted.spread[:, None]
    return fitted.residuals @ rows.design, scaled.T @ scaled


@kernel
def _spread_out(
    sums: Floats,
    products: Floats,
    links: tuple[Integers, Integers, Floats],
    gradient: Floats,
    curvature: Floats,
) -> None:
    """From the design's columns to the coefficients."""
    columns, own, signs = links
    for i in range(len(own)):
        gradient[own[i]] += signs[i] * sums[columns[i]]
        for j in range(len(own)):
            curvature[own[i], own[j]] += signs[i] * signs[j] * products[columns[i], columns[j]]


@dataclass(frozen=True, eq=False)
class Logit:
    """Each coefficient has a normal prior about 0."""

    groups: Sequence[Rows]
    variance: Floats

    def at(self, coefficients: Floats) -> tuple[float, list[RowFit]]:
        """The loss, and how each group fares."""
        fitted = together(lambda rows: rows.at(coefficients), self.groups)
        penalty = 0.5 * float(coefficients @ (coefficients / self.variance))
        return penalty + sum(own.loss for own in fitted), fitted

    def derivatives(self, coefficients: Floats, fitted: Sequence[RowFit]) -> tuple[Floats, Floats]:
        """The loss's gradient and curvature."""
        gradient, curvature = coefficients / self.variance, np.diag(1 / self.variance)
        found = together(lambda job: _products(*job), zip(self.groups, fitted, strict=True))
        for rows, own in zip(self.groups, found, strict=True):
            _spread_out(*own, (rows.columns, rows.coefficients, rows.signs), gradient, curvature)
        curvature[np.diag_indices_from(curvature)] *= 1 + 1e-5  # covers the rounding of 32-bit products
        return gradient, curvature

    def fit(self, start: Floats, free: Mask) -> tuple[Floats, Floats]:
        """The coefficients of least loss, with those that are not free at 0, and the curvature there."""
        coefficients = start * free
        loss, fitted = self.at(coefficients)
        for _ in range(_MOST_ITERATIONS):
            gradient, curvature = self.derivatives(coefficients, fitted)
            step = solve(curvature, gradient, free)
            if gradient @ step / 2 < _TOLERANCE:
                return coefficients - step, curvature
            while (shorter := self.at(coefficients - step))[0] > loss and np.abs(step).max() > 1e-6:
                step /= 2
            coefficients, (loss, fitted) = coefficients - step, shorter
        log.warning(
            "The fit did not converge. Look for a driver or a fixed rule that decides all change alone."
        )
        return coefficients, curvature


def solve(curvature: Floats, pull: Floats, free: Mask) -> Floats:
    """How far a pull, or several as columns, moves the free coefficients."""
    moved = np.zeros_like(pull)
    moved[free] = linalg.cho_solve(_factor(curvature, free), pull[free], check_finite=False)
    return moved


def covariance_of(curvature: Floats, free: Mask) -> Floats:
    """Of the free coefficients; 0 for the rest."""
    covariance = np.zeros_like(curvature)
    upper = np.triu(linalg.lapack.dpotri(_factor(curvature, free)[0], overwrite_c=True)[0])
    covariance[np.ix_(free, free)] = upper + np.triu(upper, 1).T
    return covariance


def _factor(curvature: Floats, free: Mask) -> Any:
    among_free = curvature.compress(free, axis=0).compress(free, axis=1).T  # in LAPACK's order
    return linalg.cho_factor(among_free, overwrite_a=True, check_finite=False)
