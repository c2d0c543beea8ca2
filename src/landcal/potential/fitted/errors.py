"""What makes a realisation: the logit's own error, alike in nearby cells and the same in every year."""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np
from scipy import special

from landcal.jit import kernel
from landcal.potential.fitted.curves import add_by_class, as_ramps
from landcal.potential.kernel import STRIP, noise_offset, uniforms
from landcal.potential.smoothing import convolve, gaussian, interpolate
from landcal.potential.stretches import from_row, in_bands, threads_for, whole_rows
from landcal.study.arrays import Array, Floats, Integers, LandUse, float32
from landcal.study.model import Curve
from landcal.workers import at_most, together

LEAP = 2.9  # cells; further than this from a class, a cell has none of it within two rows and columns
# Part of the error is common to whole districts: one booms and the next does not, for reasons unknown.
# Its width as a share of the map's side, and its share of the variance, set how wide a zone's interval is.
_WIDE, _WIDE_SHARE = 1 / 12, 0.2
_STEPS = 29  # of white noise in a standard deviation, so that a byte holds it
# Straight lines through these standard normal values keep within 0.06 of the Gumbel value of equal rank, up
# to four standard deviations.
_NORMAL = (-6, -3.6, -2.2, -1.1, -0.2, 0.6, 1.3, 2, 2.7, 3.4, 4.1, 5, 6)
_GUMBEL = Curve(_NORMAL, (-np.log(-special.log_ndtr(_NORMAL))).tolist())


def add_errors(
    total: Floats,
    present: LandUse,
    stretches: Integers,
    classes: Mapping[int, int],
    seed: int,
    width: float,
    amplitude: float,
) -> None:
    """Add a field of Gumbel errors to some classes' potentials, correlated through a Gaussian copula.

    `classes` gives each one's legend position, by which it has the same errors in every scenario.
    """
    district = max(_WIDE * present.size**0.5, 2 * width)
    bands = in_bands(stretches, present.shape[1], 1)

    def add(use: int) -> None:
        near = _Noise((seed, 0, classes[use]), present.shape, width, 1 - _WIDE_SHARE, 1)
        wide = _Noise((seed, 1, classes[use]), present.shape, district, _WIDE_SHARE, 2)
        (ramps,) = as_ramps(((use, "gain", _GUMBEL),)).gains
        for band in bands:
            top = int(band[0, 0])
            own, field = from_row(band, top), np.empty((band[-1, 0] + 1 - top, present.shape[1]), np.float32)
            near.fill(field, top, own)
            interpolate(wide.values, wide.side, own, field, top=top, add=True)
            add_by_class(
                total[top:], present[top:], own, field, ramps, float32(amplitude), float32(amplitude)
            )

    with at_most(threads_for(stretches, len(classes))):
        together(add, classes)


class _Noise:
    """A normal field that is white noise under a Gaussian, alike up to the map's edge.

    A wide one is smoothed at once, on blocks of `side` cells.
    """

    def __init__(
        self,
        key: tuple[int, int, int],
        shape: tuple[int, ...],
        width: float,
        variance: float,
        least_side: int,
    ) -> None:
        self.side = side = max(int(width / 1.2), least_side)
        self._taps = _taps(width / side, variance, between_blocks=side > 1)
        self._rim, blocks = len(self._taps) // 2, tuple(-(-length // side) for length in shape)
        self.values: Array = np.empty([length + 2 * self._rim for length in blocks], np.int8)
        _draw(_normals(), *key, self.values)
        if side > 1:
            white, self.values = self.values, np.empty(blocks, np.float32)
            convolve(white, self._taps, whole_rows(blocks), self.values, self._rim)

    def fill(self, field: Floats, top: int, stretches: Integers) -> None:
        """Some stretches of the rows from `top` on."""
        if self.side > 1:
            interpolate(self.values, self.side, stretches, field, top=top)
        else:
            convolve(self.values[top:], self._taps, stretches, field, self._rim)


@lru_cache(maxsize=64)
def _taps(width: float, variance: float, *, between_blocks: bool) -> Floats:
    taps = gaussian(width, 1)
    taps = taps / np.sqrt(taps @ taps)
    # Between two blocks' centres, their mean varies less than either.
    kept = 1 - (1 - taps[1:] @ taps[:-1]) / 3 if between_blocks else 1
    return np.asarray(taps * np.sqrt(np.sqrt(variance) / kept / _STEPS), np.float32)


@cache
def _normals() -> Integers:
    return np.asarray(np.rint(special.ndtri(uniforms()) * _STEPS), np.int8)


@kernel
def _draw(normals: Integers, seed: int, field: int, position: int, white: Integers) -> None:
    """Each strip of a row is a random part of one table, which is many times as fast as drawing."""
    for y in range(len(white)):
        for x in range(0, white.shape[1], STRIP):
            strip, drawn = white[y, x : x + STRIP], normals[noise_offset(seed, field, position, y, x) :]
            for i in range(len(strip)):
                strip[i] = drawn[i]
