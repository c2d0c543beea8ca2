"""What makes a realisation: the logit's own error, alike in nearby cells and the same in every year."""

from functools import cache

import numpy as np
from scipy import special

from landcal.jit import kernel
from landcal.potential.fitted.curves import add_by_class, as_ramps
from landcal.potential.kernel import STRIP, noise_offset, uniforms
from landcal.potential.smoothing import convolve, gaussian, interpolate
from landcal.potential.stretches import threads_for, whole_rows
from landcal.study.arrays import Floats, Integers, LandUse, float32
from landcal.study.model import Curve
from landcal.workers import at_most, together

LEAP = 2.9  # cells; further than this from a class, a cell has none of it within two rows and columns
# Part of the error is common to whole districts: one booms and the next does not, for reasons unknown.
# Its width as a share of the map's side, and its share of the variance, set how wide a zone's interval is.
_WIDE, _WIDE_SHARE = 1 / 12, 0.2
_STEPS = 29  # of white noise in a standard deviation, so that a byte holds it
# Straight lines through these standard normal values keep within 0.05 of the Gumbel value of equal rank.
_NORMAL = (-6, -3.6, -2.2, -1.1, -0.2, 0.6, 1.3, 2, 2.7, 3.4, 4.1, 5, 6)
_GUMBEL = Curve(_NORMAL, (-np.log(-special.log_ndtr(_NORMAL))).tolist())


def add_errors(
    total: Floats,
    present: LandUse,
    stretches: Integers,
    uses: Integers,
    seed: int,
    width: float,
    amplitude: float,
) -> None:
    """Add a field of Gumbel errors to some classes' potentials, correlated through a Gaussian copula."""
    district = max(_WIDE * present.size**0.5, 2 * width)

    def add(some: Integers) -> None:
        field = np.empty(present.shape, np.float32)
        for use in some.tolist():
            _smooth_noise((seed, 0, use), width, 1 - _WIDE_SHARE, stretches, field)
            _smooth_noise((seed, 1, use), district, _WIDE_SHARE, stretches, field, add=True)
            (ramps,) = as_ramps(((use, "gain", _GUMBEL),)).gains
            add_by_class(total, present, stretches, field, ramps, float32(amplitude), float32(amplitude))

    with at_most(threads := threads_for(stretches, len(uses))):
        together(add, np.array_split(uses, threads))


def _smooth_noise(
    key: tuple[int, int, int],
    width: float,
    variance: float,
    stretches: Integers,
    field: Floats,
    add: bool = False,
) -> None:
    """A normal field that is white noise under a Gaussian, alike up to the map's edge."""
    side = max(int(width / 1.2), 1 + add)
    taps = _taps(width / side, variance, between_blocks=side > 1)
    rim, shape = len(taps) // 2, tuple(-(-length // side) for length in field.shape)
    white = np.empty((shape[0] + 2 * rim, shape[1] + 2 * rim), np.int8)
    _draw(_normals(), *key, white)
    if side == 1:
        convolve(white, taps, stretches, field, rim)
    else:
        convolve(white, taps, whole_rows(shape), blocks := np.empty(shape, np.float32), rim)
        interpolate(blocks, side, stretches, field, add=add)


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
def _draw(normals: Integers, seed: int, field: int, use: int, white: Integers) -> None:
    """Each strip of a row is a random part of one table, which is many times as fast as drawing."""
    for y in range(len(white)):
        for x in range(0, white.shape[1], STRIP):
            strip, drawn = white[y, x : x + STRIP], normals[noise_offset(seed, field, use, y, x) :]
            for i in range(len(strip)):
                strip[i] = drawn[i]
