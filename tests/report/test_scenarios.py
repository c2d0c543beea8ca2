import re
from dataclasses import replace

import awkward
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from rasterio.crs import CRS

import landcal
from landcal.io.netcdf import write_netcdf
from landcal.study.grid import Grid


@pytest.fixture(scope="module")
def saved(validation, tmp_path_factory):
    report = landcal.simulate_scenarios(validation.project, validation.model, seed=3)
    return report.save(tmp_path_factory.mktemp("futures") / "out").parent


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def test_yearly_maps_are_the_first_run(saved, validation):
    run = landcal.simulate(validation.project.under(awkward.BOLD), 2007, 2012, model=validation.model, seed=3)
    folder = saved / "scenarios" / "b_x_b"
    np.testing.assert_array_equal([read(folder / f"landuse_{year}.tif") for year in range(2007, 2013)], run)
    with xr.open_dataset(folder / "landuse.nc") as stored:
        xr.testing.assert_equal(stored["landuse"].astype(run.dtype), run)


def test_a_name_cannot_lead_out_of_the_folder(saved):
    assert [path.name for path in saved.parent.iterdir()] == ["out"]
    assert (saved / "scenarios" / "trend" / "animation.gif").exists()


def test_probabilities_add_up_to_the_areas(saved):
    folder = saved / "scenarios" / "trend"
    areas = pd.read_csv(folder / "areas.csv", keep_default_na=False).query("year == 2010")
    cells = areas[areas["class"] == "Open land"].set_index("region")["cells"]
    probability = read(folder / "probability_2010_open_land.tif")
    assert probability.sum() == pytest.approx(cells[""], rel=0.002)  # the prices are found by iteration
    assert probability[awkward.REGIONS == 3].sum() == pytest.approx(cells["3"], rel=0.02)
    assert (
        read(saved / "scenarios" / "b_x_b" / "change_probability_2012.tif")[awkward.REGIONS == 8] == 1
    ).all()
    assert set(pd.read_csv(folder / "activities.csv")["year"]) == {2007, 2008, 2009, 2010}


def test_page_sets_the_scenarios_side_by_side(opened, saved):
    page = opened(saved / "scenarios.html")
    assert page.locator(".viewer:has([name=year]) .panel b").all_inner_texts() == ["../trend", awkward.BOLD]
    assert page.locator(".swipe .panel b").all_inner_texts() == ["../trend 2010", f"{awkward.BOLD} 2012"]


@pytest.mark.parametrize("south_up", [False, True])
def test_gdal_places_the_netcdf_file(tmp_path, validation, south_up):
    project = validation.project
    grid = Grid(awkward.SHAPE, 1000, 9000, 100, -100, CRS.from_epsg(3035).to_wkt(), south_up)
    write_netcdf(tmp_path / "run.nc", project.landuse, grid, project.legend, "title")
    with rasterio.open(tmp_path / "run.nc") as raster:
        assert (raster.crs.to_epsg(), raster.transform[:6]) == (3035, grid.transform)
        np.testing.assert_array_equal(raster.read(3), awkward.maps()[2007])


def test_a_project_without_scenarios_follows_the_trend():
    project = awkward.study(scenarios={})
    areas = landcal.simulate_scenarios(project, end=2010, runs=1).sheets["Areas"]
    cells = areas[areas["class"] == awkward.DOLLARS].set_index("year")["cells"]
    assert set(areas["scenario"]) == {"baseline"}
    assert cells[2010] > cells[2007]


def test_an_unknown_scenario_is_refused(validation):
    with pytest.raises(landcal.InputError, match="no scenario 'trnd'"):
        landcal.simulate_scenarios(validation.project, names=["trnd"])


def test_regions_without_maps(validation, tmp_path):
    regions = replace(validation.project.regions, cells=None, on_map=None, land_use={})
    landcal.simulate_scenarios(landcal.Project("Regions", regions=regions), end=2012).save(tmp_path)
    totals = (
        pd.read_csv(tmp_path / "scenarios" / "baseline" / "activities.csv").groupby("year")["value"].sum()
    )
    assert list(totals.index) == list(range(2007, 2013))
    assert totals.is_monotonic_increasing


def with_absent(**keys):
    """Twelve further functions, which no map has, come first in the legend."""
    absent = pd.DataFrame(
        {"code": range(-12, 0), "name": [f"absent {n}" for n in range(12)], "role": "function"}
    )
    return awkward.study(legend=pd.concat([absent, awkward.LEGEND], ignore_index=True).fillna(""), **keys)


def test_absent_classes_get_no_rows_and_no_maps_unless_a_run_brings_them_in():
    plan = {"end": 2009, "demand": {"absent 3": "20 cells"}}
    project = with_absent(
        scenarios={"trend": {"end": 2009}, "plan": plan}, validation={"runs": 1, "horizon": 2}
    )
    report = landcal.simulate_scenarios(project)
    for shown in (
        report.html,
        *(report.sheets[name].to_csv() for name in ("Areas", "Indicators", "Differences")),
    ):
        assert set(re.findall(r"[>,]absent (\d+)[<,]", shown)) == {"3"}
    assert [file for file in report.files if "plan/probability_2009_absent" in file] == [
        "scenarios/plan/probability_2009_absent_3.tif"
    ]
    drift = landcal.validation_report(landcal.validate(project)).sheets["Drift"]
    assert set(drift["class"]) == set(awkward.LEGEND["name"][awkward.LEGEND["role"] == "function"])


def test_classes_that_do_not_change_take_no_place_among_the_tables_by_zone():
    def titles(project):
        report = landcal.simulate_scenarios(project, end=2009, runs=1)
        (tabs,) = next(section.blocks for section in report.sections if section.title == "Impact")
        return [block.title for block in tabs.panes["By district"]]

    keys = {"scenarios": {}, "reporting": {"district": awkward.REGIONS}}
    assert titles(with_absent(**keys)) == titles(awkward.study(**keys)) != []
