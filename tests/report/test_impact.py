"""What a scenario report says of its scenarios, and what it hands over to a GIS."""

from dataclasses import replace
from xml.etree import ElementTree

import awkward
import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from rasterio.crs import CRS
from towns import towns
from worlds import demand_table

import landcal
from landcal.io.rasters import write_landuse
from landcal.study.layers import ALWAYS
from landcal.study.project import Scenario

WEST = np.indices((60, 60))[1] < 30
ROAD = {ALWAYS: np.ones((60, 60), np.float32)}
METRES = CRS.from_epsg(3035).to_wkt()


def summary(project, **scenarios):
    return "\n".join(landcal.simulate_scenarios(replace(project, scenarios=scenarios), runs=2).summary)


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


@pytest.fixture(scope="module")
def fitted():
    sides = landcal.ReportingLayer(("east", "west"), WEST.astype(np.int32))
    ban = landcal.Plan("Ban", WEST, {"Town": "forbidden"})
    project = towns(
        model=landcal.Model(),
        drivers={"road": landcal.Driver(ROAD, "distance")},
        reporting={"Side": sides},
        scenarios={"trend": Scenario(2012), "ban": Scenario(2012, zoning=(ban,))},
    )
    project = replace(project, grid=replace(project.grid, cell_width=100, cell_height=-100, crs=METRES))
    return project, landcal.calibrate(project)


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    report = landcal.simulate_scenarios(*fitted)
    return report, report.save(tmp_path_factory.mktemp("impact")).parent / "scenarios"


def test_only_the_policies_that_change_nothing_are_named(fitted):
    project, model = fitted
    lake, ban = project.observed(2008) == 2, {"Town": "forbidden"}
    plans = (
        landcal.Plan("Wet", lake, ban),
        landcal.Plan("Late", WEST, ban, 2040),
        landcal.Plan("Ban", WEST, ban),
    )
    road = {"road": landcal.Driver(ROAD | {2010: WEST.astype(np.float32)}, "distance")}
    scenarios = {
        "trend": Scenario(2012),
        "road": Scenario(2012, drivers=road),
        "plans": Scenario(2012, zoning=plans),
    }
    said = landcal.simulate_scenarios(replace(project, scenarios=scenarios), model, runs=2).summary
    assert [sentence for sentence in said if "nothing" in sentence] == [
        "“road” changed nothing against “trend”: every run ends in the same map.",
        "In “road”, the driver 'road' changed nothing: the model has no term for it.",
        "In “plans”, the plan 'Wet' changed nothing: it covers no cell that can change.",
        "In “plans”, the plan 'Late' changed nothing: its dates lie outside the run.",
    ]


def test_a_class_that_dies_out_and_cleared_land_are_named():
    project = towns(groups={"Built-up": ("Town",)})
    project = replace(project, grid=replace(project.grid, cell_width=500, cell_height=-500))  # and no CRS
    gone = Scenario(2012, demand=demand_table((2010, "", "Town", 0), (2012, "", "Town", 0)))
    said = summary(project, trend=Scenario(2012), gone=gone)
    assert "In “gone”, Town dies out in 2010" in said
    assert f"In “gone”, built land is cleared: {(project.observed(2008) == 1).sum()} cells of Town" in said
    assert "against up to 0 in the past maps). That is faster" in said and "km²" not in said
    assert "In “trend”" not in said


def test_cleared_land_is_set_against_the_maps_own_turnover():
    project = towns(groups={"Built-up": ("Town",)})
    project = replace(project, landuse={2000: project.landuse[2008], 2008: project.landuse[2000]})
    before, now = ((project.observed(year) == 1) for year in (2000, 2008))
    slow = Scenario(2012, demand=demand_table((2012, "", "Town", now.sum() - 8)))
    said = summary(project, slow=slow)
    assert (
        f"8 cells of Town (2.00 a year, against up to {(before & ~now).sum() / 8:.1f} in the past maps)"
        in said
    )
    assert "within the maps' own turnover" in said and "forbid" not in said


def test_demand_that_is_cut_is_named():
    project = awkward.coupled_study()
    project = replace(project, model=replace(project.model, regional=landcal.RegionalModel()))
    last = project.regions.activities.query("year == 2007").groupby("sector", as_index=False)["value"].sum()
    boom = Scenario(2009, totals=last.assign(year=2009, value=last["value"] * 100))
    said = summary(project, trend=Scenario(2009), boom=boom)
    assert "In “boom”, demand was cut" in said
    assert "In “trend”, demand was cut" not in said


def test_the_most_likely_map_and_probabilities_are_the_models_own(fitted, saved):
    project, model = fitted
    run = landcal.simulate(project.under("ban"), 2008, 2012, model=model, most_likely=True).values
    folder = saved[1] / "ban"
    np.testing.assert_array_equal(read(folder / "most_likely_2012.tif"), run[-1])
    town, field = (read(folder / f"probability_2012_{name}.tif") for name in ("town", "field"))
    assert town.sum() == pytest.approx((run[-1] == 20).sum(), rel=0.01)
    assert len(np.unique(town)) > 50  # three runs could give four values
    assert not town[WEST & (run[0] != 20)].any()
    assert town + field + (run[0] == 30) == pytest.approx(1, abs=1e-4)
    changed = np.select([run[0] == 10, run[0] == 20], [town, field])
    assert read(folder / "change_probability_2012.tif") == pytest.approx(changed, abs=1e-5)


def test_the_map_of_differences_has_the_area_that_the_summary_gives(saved):
    report, folder = saved
    trend, ban = (read(folder / name / "most_likely_2012.tif") for name in ("trend", "ban"))
    np.testing.assert_array_equal(
        read(folder / "ban" / "difference_2012.tif"), np.where(trend != ban, ban, 255)
    )
    area = f"{(trend != ban).sum() / 100:.2f} km²"
    assert report.summary[0].startswith(
        f"By 2012, the likeliest land use under “ban” differs from “trend” on {area}."
    )


def test_the_geopackage_has_each_zones_outline_and_figures(saved):
    for prefix in ("trend/", "observed_"):
        zones = geopandas.read_file(saved[1] / f"{prefix}zones.gpkg", layer="side").set_index("zone")
        rows = pd.read_csv(saved[1] / f"{prefix}indicators.csv")
        rows = rows.query("layer == 'Side' and indicator == 'gain' and subject == 'Town'")
        fields = zones.loc[rows["zone"], ["gain_town", "gain_town_low", "gain_town_high"]]
        assert fields.to_numpy() == pytest.approx(rows[["value", "low", "high"]].to_numpy())
        assert zones.bounds.loc["east"].tolist() == [3000, -6000, 6000, 0]


def test_a_gis_finds_the_names_and_colours_of_the_classes(tmp_path):
    project = towns()
    legend = replace(
        project.legend, names=("Prés & <bois>", "町", "Lake"), colours=("#010203", "#ff0000", "#0000ff")
    )
    write_landuse(tmp_path / "map.tif", project.observed(2008), project.grid, legend)
    expected = [[10, "Prés & <bois>", 1, 2, 3], [20, "町", 255, 0, 0], [30, "Lake", 0, 0, 255]]
    rasterio.shutil.copy(tmp_path / "map.tif", tmp_path / "seen.vrt", driver="VRT")  # what GDAL reads
    rows = ElementTree.parse(tmp_path / "seen.vrt").iter("Row")
    assert [[cell.text for cell in row] for row in rows] == [list(map(str, row)) for row in expected]
    assert geopandas.read_file(tmp_path / "map.tif.vat.dbf").to_numpy().tolist() == expected
    entries = ElementTree.parse(tmp_path / "map.qml").iterfind(
        "pipe/rasterrenderer/colorPalette/paletteEntry"
    )
    found = [(int(own.get("value")), own.get("label"), own.get("color")) for own in entries]
    assert found == list(zip(legend.codes, legend.names, legend.colours, strict=True))


def test_a_class_in_no_group_is_shown_beside_the_groups():
    sides = landcal.ReportingLayer(("east", "west"), WEST.astype(np.int32))
    project = towns(groups={"Open": ("Field",)}, reporting={"Side": sides}, scenarios={"a": Scenario(2012)})
    page = landcal.simulate_scenarios(project, runs=2).html
    won_and_lost = page.partition("Land won and lost")[2].partition("</table>")[0]
    assert "Open" in won_and_lost and "Town" in won_and_lost and "Field" not in won_and_lost
    assert "The gain of Town" in page and "Net change of Town, by Side" in page
