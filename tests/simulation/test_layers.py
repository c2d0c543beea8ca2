"""The fitted model's layers, curves and errors, beside plain references."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from worlds import LEGEND, bare, patchwork

from landcal.calibration.likelihood.bases import GENERAL
from landcal.potential import stretches
from landcal.potential.fitted import amount, odds
from landcal.potential.fitted.effects import add_effects
from landcal.potential.fitted.errors import add_errors
from landcal.potential.fitted.geometry import REACH, distance_to
from landcal.potential.fitted.layers import Layer, Layers, uses_on
from landcal.potential.stretches import stretches_over, whole_rows
from landcal.study.arrays import NODATA
from landcal.study.layers import ALWAYS, Driver
from landcal.study.legend import Legend
from landcal.study.model import Curve, SiteEffect

SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 150))


def islands(seed, shape):
    """A map with wide gaps, so that its rows fall into several stretches."""
    landuse, columns = patchwork(seed, shape), np.indices(shape).sum(axis=0)
    return np.where((columns + 7 * seed) % 90 < 50, NODATA, landuse).astype(np.uint8)


def layer_at(project, layer, cells):
    year = max(project.landuse)
    return Layers(project, project.landuse[year], year, year).at([layer], cells)[layer]


def gaussian(cells, width):
    return ndimage.gaussian_filter(cells.astype(float), width, mode="constant", truncate=3)


@given(st.integers(0, 99), SHAPES, st.sampled_from([0.01, 0.3, 1]))
def test_stretches_cover_their_cells_once(seed, shape, share):
    cells, times = np.random.default_rng(seed).random(shape) < share, np.zeros(shape, int)
    for row, first, end in stretches_over(cells):
        times[row, first:end] += 1
        assert cells[row, first : first + 16].any()
    assert times.max() <= 1 and times[cells].all()


@given(st.integers(0, 99), SHAPES)
def test_layers_are_those_of_scipy(seed, shape):
    landuse, before = islands(seed, shape), patchwork(seed + 1, shape)
    project, land = bare({2000: before, 2005: landuse}), landuse != NODATA
    cells = np.flatnonzero(landuse < 4)[:: 1 + seed % 2 * 40]
    own, name = landuse == seed % 4, LEGEND.names[seed % 4]
    gained, padded = (
        own & (before != landuse) & (before != NODATA),
        np.pad(landuse, 1, constant_values=NODATA),
    )
    beside = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    sides = sum((other != landuse) & (other != NODATA) & land for other in beside)
    patch = sum(ndimage.label(landuse == use)[0] * 4 + use * (landuse == use) for use in range(4))
    size = np.maximum(np.bincount(patch.ravel()), 1)

    def distance(to):
        return np.minimum(ndimage.distance_transform_edt(~to), REACH) if to.any() else np.full(shape, REACH)

    def enrichment(of, width):
        return gaussian(of, width) / np.maximum(gaussian(land, width), 1e-6) * land.sum() / max(of.sum(), 1)

    for layer, expected in {
        Layer("share", name, 0.7): gaussian(own, 0.7),
        Layer("share", name, 3): gaussian(own, 3),
        Layer("enrichment", name, 1.5): enrichment(own, 1.5),
        Layer("gains", name, 3): enrichment(gained, 3),
        Layer("distance", name): distance(own),
        Layer("edge distance", name): distance(sides > 0),
        Layer("patch size", name): size[patch],
        Layer("patch shape", name): (np.bincount(patch.ravel(), sides.ravel()) / (4 * size))[patch],
        Layer("earlier", name): (before == seed % 4) / 2,
        Layer("just changed"): (before != landuse) & (before != NODATA),
    }.items():
        found = layer_at(project, layer, cells)
        np.testing.assert_allclose(found, expected.take(cells), rtol=1e-4, atol=1e-6, err_msg=str(layer))
    np.testing.assert_allclose(distance_to(own), distance(own), rtol=1e-6)


@pytest.mark.parametrize("width", [3.5, 5, 15])
def test_a_share_on_blocks_is_near_the_exact_one(width):
    landuse = patchwork(0)
    inner = np.pad(landuse[8:-8, 8:-8] < 4, 8)
    found = layer_at(bare({2000: landuse}), Layer("share", LEGEND.names[0], width), np.flatnonzero(inner))
    assert np.abs(found - gaussian(landuse == 0, width)[inner]).max() < 0.03


@given(st.integers(0, 99), SHAPES, st.sampled_from([2, 16, 17, 40]), st.booleans())
def test_curves_add_what_they_read(seed, shape, classes, categorical):
    rng, names = np.random.default_rng(seed), tuple(f"class {own}" for own in range(classes))
    roles = (*["function"] * (classes - 1), "vacant")
    landuse = np.where(islands(seed, shape) == NODATA, NODATA, rng.integers(classes, size=shape))
    values = rng.integers(-2, 9, shape) + (0 if categorical else rng.random(shape))
    values = np.where(rng.random(shape) < 0.1, np.nan, values).astype(np.float32)
    project = replace(
        bare({2000: np.asfortranarray(landuse, np.uint8)}),
        legend=Legend(tuple(range(classes)), names, roles, ("#808080",) * classes),
        drivers={"soil": Driver({ALWAYS: values}, "category" if categorical else "number")},
    )
    effects, expected = [], np.zeros((shape[0], classes, shape[1]))
    for use in rng.integers(classes, size=12):
        x = [[0, 1, 4], [2], [0, 3, 5, 6] if categorical else [0, 3, 3, 6]][rng.integers(3)]
        curve, side = Curve(x, rng.normal(size=len(x))), ("gain", "loss", "both")[rng.integers(3)]
        effects.append(SiteEffect(names[use], "driver", "soil", curve, side))
        counts = np.isin(values, x) if categorical else ~np.isnan(values)
        sign = {"gain": landuse != use, "loss": -1 * (landuse == use), "both": 1}[side]
        expected[:, use] += sign * np.where(counts, np.interp(values, curve.x, curve.y), 0)
    total, first = odds.no_potentials(project), project.landuse[2000]
    add_effects(total, uses_on(project, first, 2000), Layers(project, first, 2000, 2000), effects)
    cells = np.flatnonzero(first != NODATA)
    np.testing.assert_allclose(odds.at_cells(total, cells), odds.at_cells(expected, cells), atol=1e-5)


@pytest.mark.parametrize("width", [0.25, 1.5, 4])
def test_errors_are_gumbel_alike_nearby_and_unrelated_between_classes(width):
    present, total = np.zeros((120, 600), np.uint8), np.zeros((120, 40, 600), np.float32)
    add_errors(total, present, whole_rows(present.shape), dict(enumerate(range(40))), 5, width, 1)
    shares = [0.01, 0.1, 0.5, 0.9, 0.99]
    np.testing.assert_allclose(np.quantile(total, shares), stats.gumbel_r.ppf(shares), atol=0.15)

    def likeness(a, b):
        return stats.spearmanr(a.ravel()[::7], b.ravel()[::7]).statistic

    assert abs(likeness(total[:, 1:], total[:, :-1])) < 0.04
    expected = 0.2 + 0.8 * np.exp(-1 / (4 * width**2))
    assert likeness(total[1:], total[:-1]) == pytest.approx(expected, abs=0.04)
    assert likeness(total[..., 1:], total[..., :-1]) == pytest.approx(expected, abs=0.04)


def test_bands_of_rows_give_the_odds_of_the_whole_map(monkeypatch):
    project = bare({2000: patchwork(1, (400, 120)), 2005: islands(2, (400, 120))})
    curve, first, found = Curve((0, 1, 30, 1000), (0, 1, 2, 3)), project.landuse[2005], []
    own = [(term, term.layer_of(name), name) for term in GENERAL for name in LEGEND.names[:4]]
    effects = [SiteEffect(name, layer.family, str(layer), curve, term.side) for term, layer, name in own]
    for size in (10**6, 100):
        monkeypatch.setattr(stretches, "_BAND", size)
        total, each = odds.no_potentials(project), Layers(project, first, 2005, 2005)
        add_effects(total, uses_on(project, first, 2005), each, effects)
        for width in (1, 3):
            add_errors(total, first, each.stretches, {0: 3, 2: 1}, 7, width, 1)
        found.append((len(list(each.bands())), odds.at_cells(total, np.flatnonzero(first < 4))))
    assert [count for count, _ in found] == [1, 5]
    np.testing.assert_array_equal(found[0][1], found[1][1])


@pytest.mark.parametrize("seed", range(5))
def test_chances_reach_their_totals_though_the_sampled_rows_mislead(seed, monkeypatch):
    monkeypatch.setattr(amount, "_SAMPLE", 500)
    rng, present = np.random.default_rng(seed), patchwork(seed, (90, 70)) % 4
    held = present[:, None] == np.arange(4)[:, None]
    given = np.exp(rng.normal(0, 4, (90, 4, 1)) + rng.normal(-5, 2, held.shape))
    given = np.where(held, 1, given).astype(np.float32)
    rows = np.pad(whole_rows(present.shape), ((0, 0), (0, 1)))
    flows = np.array([[0.0, 20, 100, 10], [80, 0, 30, 5], [10, 5, 0, 5], [60, 10, 20, 0]])
    gains, losses = flows.sum(axis=0), flows.sum(axis=1)
    amount.to_chances(amount.Cells(given, present, rows), np.arange(4)[None], gains, losses)
    found = (given * ~held).sum(axis=(0, 2)), ((1 - given) * held).sum(axis=(0, 2))
    np.testing.assert_allclose(found, [gains, losses], rtol=0.01, atol=1)
