"""The curves that can be fitted, each a weighted sum of a few ramps."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from landcal.potential.fitted.layers import Layer
from landcal.potential.neighbourhood import rings
from landcal.potential.sites import response
from landcal.study.arrays import Floats
from landcal.study.model import Curve, Side

_QUANTILES = (0.01, 0.1, 0.35, 0.65, 0.9, 0.99)
_MOST_CATEGORIES = 32


@dataclass(frozen=True, eq=False)
class Basis:
    """Curves through the same `x`; `y` is (curves, points)."""

    x: Floats
    y: Floats
    categorical: bool = False

    def curve(self, coefficients: Floats) -> Curve:
        return Curve(self.x.tolist(), (coefficients @ self.y).tolist())

    @cached_property
    def _curves(self) -> list[Curve]:
        return [self.curve(unit) for unit in np.eye(len(self.y))]

    def responses(self, values: Floats) -> Floats:
        """(values, curves), as a site effect responds to its layer."""
        return np.array([response(curve, values, self.categorical) for curve in self._curves], np.float32).T


class General(NamedTuple):
    """A term that names no class but its own, so that it means the same in every region.

    The points lie about evenly on a logarithmic scale, and the curve is 0 at `usual`.
    """

    side: Side
    layer: Layer  # a class's name takes the place of OWN
    points: tuple[float, ...]
    usual: float
    pieces: int  # of the prior's curve
    local: bool = False  # the study's own maps set a slope too

    def layer_of(self, name: str) -> Layer:
        return self.layer._replace(of=name) if self.layer.of else self.layer

    def basis(self, pieces: int) -> Basis:
        """Ramps from 0 to 1 that share the points between them."""
        return _ramps(self.points, self.usual, pieces)


@cache
def _ramps(points: tuple[float, ...], usual: float, pieces: int) -> Basis:
    steps = np.arange(len(points))
    ends = np.rint(np.linspace(0, steps[-1], pieces + 1))
    y = np.array([np.clip((steps - low) / (high - low), 0, 1) for low, high in pairwise(ends)])
    return Basis(np.array(points, float), y - y[:, [points.index(usual)]])


OWN = "the class"
_NEW, _HELD = (0, 0.02, 0.06, 0.17, 0.4, 1), (0, 0.6, 0.83, 0.94, 0.98, 1)
_RATIOS, _DISTANCES = (0, 0.07, 0.3, 1, 3, 10, 30), (0, 1, 2, 4, 7, 13, 24)
GENERAL = (
    General("gain", Layer("share", OWN, 0.7), _NEW, 0, 2, local=True),
    General("gain", Layer("enrichment", OWN, 1.5), _RATIOS, 1, 3, local=True),
    General("gain", Layer("enrichment", OWN, 5), _RATIOS, 1, 3, local=True),
    General("gain", Layer("enrichment", OWN, 15), _RATIOS, 1, 3, local=True),
    General("gain", Layer("distance", OWN), (1, 1.5, 2.5, 4, 7, 13, 24), 4, 3),
    General("loss", Layer("share", OWN, 0.7), _HELD, 1, 2, local=True),
    General("loss", Layer("share", OWN, 3), _HELD, 1, 2, local=True),
    General("loss", Layer("edge distance", OWN), _DISTANCES, 1, 2),
    General("loss", Layer("patch size", OWN), (1, 4, 16, 100, 1e3, 1e4, 1e5), 1e3, 3, local=True),
    General("loss", Layer("patch shape", OWN), (0, 0.03, 0.1, 0.2, 0.4, 1), 0.1, 2),
    General("loss", Layer("change", "", 1), _RATIOS, 1, 3),
    General("loss", Layer("change", "", 3), _RATIOS, 1, 3),
    General("loss", Layer("change", "", 9), _RATIOS, 1, 3),
    General("loss", Layer("losses", OWN, 27), _RATIOS, 1, 3),
    General("gain", Layer("gains", OWN, 3), _RATIOS, 1, 3),
    General("gain", Layer("earlier", OWN), (0, 1), 0, 1),
    General("loss", Layer("just changed"), (0, 1), 0, 1),
)


def rule_basis(radius: int) -> Basis:
    """Ramps from distance 1 to 0 at 2 cells, half the radius and the radius, each summing to 1."""
    ends = sorted({2.0, max(2.0, radius / 2), max(2.0, radius)})
    x = np.array([0, 1, *ends])
    y = np.array([np.clip((end - x) / (end - 1), 0, 1) * (x > 0) for end in ends])
    ramps = Basis(x[x <= radius], y[:, x <= radius])
    return Basis(ramps.x, ramps.y / (ring_weights(ramps, radius) @ rings(radius).size)[:, None])


def ring_weights(basis: Basis, radius: int) -> Floats:
    return np.array([basis.curve(unit).weight(rings(radius).distance) for unit in np.eye(len(basis.y))])


def driver_basis(values: Floats, kind: str, reach: float | None) -> Basis | None:
    """Steps between a driver's quantiles, or its commonest categories; None if it does not vary.

    A distance's curve ends at 0, at its reach if it has one. Any other averages 0, as its gaps do.
    """
    known = values[np.isfinite(values)]
    levels, counts = np.unique(known, return_counts=True)
    if len(levels) < 2:
        return None
    if kind == "category":
        x = np.sort(levels[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
        return Basis(x.astype(float), np.eye(len(x)), categorical=True)
    if reach is not None and reach <= levels[0]:
        return None
    within = known if reach is None else known[known < reach]
    x = np.unique(
        np.quantile(within, _QUANTILES[:-1] if kind == "distance" else _QUANTILES, method="nearest")
    )
    x = np.append(x, reach) if reach is not None else x if len(x) > 1 else levels[[0, -1]]
    x = np.array([float(str(point)) for point in x])  # as short as 32 bits allow, for people to read
    steps = Basis(x, np.triu(np.ones((len(x) - 1, len(x))), 1))
    level = 1 if kind == "distance" or reach is not None else steps.responses(known).mean(axis=0)[:, None]
    return Basis(steps.x, steps.y - level)


def tidy(curve: Curve) -> Curve:
    """With weights to four significant digits, since people read and edit them."""
    return Curve(curve.x, tuple(float(f"{y:.4g}") + 0.0 for y in curve.y))
