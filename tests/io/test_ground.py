import numpy as np
import pytest
from pyproj import CRS

from landcal.io.align import is_square, needed_cell_size
from landcal.io.project.summary import summarise
from landcal.study.grid import Grid

WEB = {"crs": "EPSG:3857", "corner": (500_000, 6_800_000)}  # at 52 degrees north


@pytest.mark.parametrize(
    ("code", "left", "top", "side"),
    [
        (3857, 5e5, 68e5, 61.64),
        (3035, 0, 3e6, 100),
        (2263, 1e6, 2e5, 30.48),
        (27572, 6e5, 22e5, 100),
        (None, 0, 0, 100),
    ],
)
def test_the_size_of_a_cell_on_the_ground(code, left, top, side):
    grid = Grid((60, 60), left, top, 100, -100, code and CRS(code).to_wkt())
    assert grid.cell_size == pytest.approx(side, abs=0.01)


@pytest.mark.parametrize(
    ("grid", "km2"),
    [
        (Grid((720, 1440), 0, 90, 0.25, -0.25, CRS(4326).to_wkt()), 510_065_622),
        (Grid((500, 500), -20037508.34, 20037508.34, 80150.033, -80150.033, CRS(3857).to_wkt()), 508_147_000),
    ],
)
def test_cells_add_up_to_the_globe(grid, km2):
    assert grid.km2(np.ones(grid.shape, bool)) == pytest.approx(km2, rel=0.0025)


def test_check_gives_sizes_on_the_ground(study):
    maps = {"1990": study.raster("m.tif", np.tile(study.first, (5, 4))[:, :60], **WEB)}
    row = summarise(study.load(maps=maps, periods=None))["Maps"].iloc[0]
    assert (row["cell size"], row["valid area (km2)"]) == (61.64, 13.7)


def test_cell_size_is_in_metres_on_the_ground(study):
    grid = study.load(
        maps={"1990": study.raster("m.tif", study.first, **WEB)}, periods=None, cell_size=10
    ).grid
    assert grid.cell_size == pytest.approx(10, rel=1e-3)
    assert grid.shape == (74, 99)


@pytest.mark.parametrize(("size", "corner"), [(0.25, (5, 55)), (0.5, (280, 60)), (1, (-10, 60))])
def test_coarse_degrees_without_a_crs_are_not_square(study, size, corner):
    maps = {"1990": study.raster("m.tif", study.first, crs=None, size=(size, -size), corner=corner)}
    assert "seems to be in degrees" in study.refusal(maps=maps, periods=None)
    grid = Grid((12, 16), *corner, size, -size)
    assert not is_square(grid)
    assert needed_cell_size(grid) == pytest.approx(size * 85_000, rel=0.05)


@pytest.mark.parametrize("grid", [Grid((12, 16)), Grid((12, 16), 0, 12), Grid((12, 16), 9.5, 70.5)])
def test_cells_that_are_only_counted_are_square(grid):
    assert is_square(grid)
    assert needed_cell_size(grid) is None
