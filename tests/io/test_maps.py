import subprocess
import sys

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given
from hypothesis import strategies as st
from shapely import box

from landcal.errors import InputError
from landcal.io.compared_maps import read_maps
from landcal.io.project.load import from_arrays
from landcal.io.rasters import write_landuse
from landcal.study import limits
from landcal.study.arrays import NODATA
from landcal.study.legend import Legend


@pytest.mark.parametrize(
    ("driver", "suffix"),
    [("AAIGrid", "asc"), ("RST", "rst"), ("HFA", "img"), ("netCDF", "nc"), ("PCRaster", "map")],
)
def test_every_format_gives_the_same_map(study, driver, suffix):
    options = {"PCRASTER_VALUESCALE": "VS_NOMINAL"} if driver == "PCRaster" else {}
    source = study.folder / study.raster("wide.tif", study.second.astype(np.int32 if options else np.uint8))
    rasterio.shutil.copy(source, study.folder / f"año 2000.{suffix}", driver=driver, **options)
    project = study.load(maps={"1990": "1990.tif", "2000": f"año 2000.{suffix}"})
    assert np.array_equal(project.map(2000), study.second)
    assert project.landuse[2000].flags.c_contiguous


@pytest.mark.parametrize("step", [1, -1])
def test_netcdf_as_xarray_writes_it(study, step):
    later = study.load().map(2000).drop_attrs().drop_vars("spatial_ref").isel(y=slice(None, None, step))
    later.expand_dims(time=[2000]).to_dataset().assign(other=later * 2).to_netcdf(study.folder / "lu.nc")
    assert "holds the layers landuse, other" in study.refusal(maps={"1990": "1990.tif", "2000": "lu.nc"})
    project = study.load(maps={"1990": "1990.tif", "2000": {"file": "lu.nc", "layer": "landuse"}})
    assert np.array_equal(project.map(2000), study.second)


def test_south_up_maps_are_the_same_inside_and_keep_their_grid_outside(study):
    flipped = study.raster("up.tif", study.first[::-1], size=(100, 100), shift=(0, -1200))
    project = study.load(maps={"1990": flipped, "2000": "2000.tif"})
    for year in (1990, 2000):
        assert np.array_equal(project.landuse[year], study.load().landuse[year])
    write_landuse(study.folder / "out.tif", project.landuse[1990], project.grid, project.legend)
    with rasterio.open(study.folder / "out.tif") as written, rasterio.open(study.folder / flipped) as source:
        assert (written.transform, written.crs) == (source.transform, source.crs)
        assert np.array_equal(written.read(1), source.read(1))
        assert written.colormap(1)[2] == (255, 0, 0, 255)


@pytest.mark.parametrize(
    ("kind", "gap", "declared"),
    [
        ("float32", np.nan, None),
        ("float32", -3.4e38, -3.4028234663852886e38),
        ("float64", -9999, None),
        ("int16", -1, -1),
        ("uint8", 0, 0),
        ("uint8", 255, None),
    ],
)
def test_each_way_of_marking_no_data(study, kind, gap, declared):
    values = study.second.astype(kind)
    values[0, :3] = gap
    project = study.load(maps=study.second_map(values, nodata=declared))
    expected = study.second - 1
    expected[0, :3] = NODATA
    assert np.array_equal(project.landuse[2000], expected)
    assert (project.landuse[1990] != NODATA).all()
    assert any(note.startswith("3 cells do not have data in every map") for note in project.notes)


@given(
    st.sets(st.integers(-(2**31) + 1, 2**31 - 2) | st.integers(-40_000, 70_000), min_size=2, max_size=9),
    st.sampled_from(["int32", "int64", "float64"]),
)
def test_any_codes_come_back_as_they_went_in(codes, kind):
    codes = sorted(codes)
    roles = ("vacant", *["function"] * (len(codes) - 1))
    legend = Legend(tuple(codes), tuple(f"c{code}" for code in codes), roles, ("#000000",) * len(codes))
    values = np.resize(np.array(codes, kind), (3, 5))
    assert np.array_equal(from_arrays({2000: values}, legend).map(2000), values)


@pytest.mark.parametrize("codes", [(0, 255), (111, 523), (-5, 100_000)])
def test_written_maps_keep_codes_names_and_colours(study, codes):
    legend = Legend(codes, ("Open land", "=1+1"), ("vacant", "function"), ("#010203", "#aabbcc"))
    landuse = np.resize(np.array([0, 1, NODATA], np.uint8), (12, 16))
    write_landuse(study.folder / "out.tif", landuse, study.load().grid, legend)
    maps = read_maps([study.folder / "out.tif"])
    assert (maps.legend.codes, maps.legend.names, maps.legend.colours) == (
        codes,
        legend.names,
        legend.colours,
    )
    assert np.array_equal(maps.landuse[0], landuse)


def test_more_codes_can_mean_no_data(study):
    values = study.second.copy()
    values[0, :2] = 0, 200
    project = study.load(maps=study.second_map(values, nodata=200), nodata=0)
    assert np.array_equal(project.valid(2000), (values > 0) & (values < 200))


def test_a_class_that_is_also_the_nodata_value_is_pointed_out_and_can_be_kept(study):
    maps = study.second_map(study.second, nodata=4)
    assert "code 4 is both a class and the nodata value" in study.load(maps=maps).notes[0]
    assert np.array_equal(study.load(maps=maps, nodata=[]).map(2000), study.second)


@pytest.mark.parametrize(
    ("value", "words"), [(99, "not in the legend: 99 (5 cells)"), (2.5, "2.5 (5 cells)")]
)
def test_stray_codes_are_named_with_file_and_count(study, value, words):
    values = study.second.astype(np.float32)
    values[1, :5] = value
    message = study.refusal(maps=study.second_map(values))
    assert "other.tif" in message
    assert words in message


def test_reclassification_leads_source_codes_to_the_legend(study):
    source = np.array([0, 211, 111, 121, 512], np.int16)[study.second]
    source[0, :2] = 112, 999
    table = study.text("clc.csv", "code;class\n211;open\n111;Homes\n112;2\n121;Work\n512;Water\n999;NoData\n")
    maps = {"1990": "1990.tif", "2000": {"file": study.raster("clc.tif", source), "reclass": table}}
    expected = study.second - 1
    expected[0, :2] = 1, NODATA
    assert np.array_equal(study.load(maps=maps).landuse[2000], expected)


def test_grids_that_differ_by_a_sliver_or_whole_cells_share_their_common_cells(study):
    wider = np.pad(study.second[2:], ((0, 0), (3, 0)), constant_values=1)
    project = study.load(maps=study.second_map(wider, shift=(-299.1, -200.4)))
    assert project.grid == study.load().grid
    assert np.array_equal(project.map(2000)[2:], study.second[2:])
    assert (project.landuse[2000][:2] == NODATA).all()
    assert "30 cells beyond the first map" in project.notes[0]
    assert project.notes[1].startswith("32 cells")


def test_other_resolutions_are_refused_until_aligned(study):
    finer = study.second.repeat(3, 0).repeat(3, 1)
    finer[1::3, 1::3] = 4  # the middle cell is outvoted
    maps = study.second_map(finer, size=(100 / 3, -100 / 3))
    assert "33.33333 x 33.33333, not 100 x 100" in study.refusal(maps=maps)
    assert "align = true" in study.refusal(maps=maps)
    assert np.array_equal(study.load(maps=maps, align=True).map(2000), study.second)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shift": (50, 0)}, "shifted by 0.50 of a cell east-west"),
        ({"shift": (1600, 0)}, "does not overlap"),
        ({"crs": "EPSG:3035", "corner": (3_999_000, 3_224_000), "size": (1000, -1000)}, "is in ETRS89"),
    ],
)
def test_mismatches_are_stated(study, options, words):
    assert words in study.refusal(maps=study.second_map(study.second, **options))


def test_maps_in_degrees_are_refused_until_given_a_cell_size(study):
    place = {"crs": "EPSG:4326", "corner": (5, 60.006), "size": (0.001, -0.001)}
    maps = {
        "1990": study.raster("a.tif", study.first, **place),
        "2000": study.raster("b.tif", study.second, **place),
    }
    assert "cell_size" in study.refusal(maps=maps)
    project = study.load(maps=maps, cell_size=10)
    assert project.grid.shape == pytest.approx((133.7, 89.3), abs=1)  # a degree is 111.4 by 55.8 km there
    assert set(np.unique(project.landuse[1990])) <= {0, 1, 2, 3, NODATA}


@pytest.mark.parametrize(
    "place", [{"size": (100, -150)}, {"crs": "EPSG:6933", "corner": (500_000, 6_000_000)}]
)
def test_cells_far_from_square_on_the_ground_are_refused(study, place):
    message = study.refusal(maps={"1990": study.raster("a.tif", study.first, **place)}, periods=None)
    assert "far from square" in message


def test_the_rim_of_a_continental_system_is_square_enough(study):
    rim = study.raster("a.tif", study.first, crs="EPSG:3035", corner=(0, 3_000_000))
    assert np.array_equal(study.load(maps={"1990": rim}, periods=None).map(1990), study.first)


def test_a_mask_from_a_raster_or_polygons(study):
    values = np.zeros((12, 16), np.int16)
    values[2:5, 1:9], values[0] = 7, -1
    for mask in (
        study.raster("m.tif", values, nodata=-1),
        study.raster("cells.gpkg", values.clip(0), driver="GPKG"),
        study.vector("m.gpkg", [box(1, 2, 9, 5)], crs=4326),
    ):
        assert np.array_equal(study.load(mask=mask).mask, values == 7)


def test_a_raster_with_several_bands_needs_one_named(study):
    with rasterio.open(study.folder / "1990.tif") as source:
        profile = source.profile | {"count": 2}
    with rasterio.open(study.folder / "both.tif", "w", **profile) as target:
        target.write(np.stack([study.first, study.second]))
    assert "2 band(s)" in study.refusal(maps={"1990": "1990.tif", "2000": "both.tif"})
    project = study.load(maps={"1990": "1990.tif", "2000": {"file": "both.tif", "band": 2}})
    assert np.array_equal(project.map(2000), study.second)


@pytest.mark.parametrize(("side", "words"), [(40_000, "past the limit"), (10_000, "GB of memory")])
def test_a_grid_that_is_too_large_is_refused_from_its_header(study, monkeypatch, side, words):
    memory = limits.psutil.virtual_memory()._replace(available=10**9)
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: memory)
    band = '<GeoTransform>0,1,0,0,0,-1</GeoTransform><VRTRasterBand dataType="Byte" band="1"/>'
    huge = study.text(
        "huge.vrt", f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band}</VRTDataset>'
    )
    assert words in study.refusal(maps={"1990": huge}, periods=None)


def test_maps_without_a_project_are_read_without_the_heavy_libraries(study):
    code = (
        "import sys, pathlib; from landcal.io.compared_maps import read_maps;"
        "print(read_maps([pathlib.Path(p) for p in sys.argv[1:]]).legend.codes,"
        "{'pandas', 'xarray', 'scipy', 'pydantic'} & set(sys.modules))"
    )
    paths = [study.folder / "1990.tif", study.folder / "2000.tif"]
    assert (
        subprocess.check_output([sys.executable, "-c", code, *paths], text=True).strip()
        == "(1, 2, 3, 4) set()"
    )
    with pytest.raises(InputError, match="shifted"):
        read_maps([paths[0], study.folder / study.raster("off.tif", study.second, shift=(50, 50))])


@pytest.mark.parametrize(("name", "crs"), [("area.gpkg", None), ("area.shp", None), ("area.geojson", 4326)])
def test_a_comparison_takes_polygons_as_a_mask_as_a_project_does(study, name, crs):
    mask = study.vector(name, [box(2, 1, 9, 6)], crs=crs)
    maps = read_maps([study.folder / "1990.tif", study.folder / "2000.tif"], study.folder / mask)
    assert maps.mask.sum() == 35 and np.array_equal(maps.mask, study.load(mask=mask).mask)


def test_only_maps_that_are_resampled_unlike_each_other_are_warned_of(study):
    (note,) = study.load(cell_size=200).notes
    assert "in the same way" in note and "not real" not in note
    for maps in (
        study.second_map(study.second, "shifted.tif", shift=(50, 0)),
        study.second_map(study.second[::2, ::2], "coarse.tif", size=(200, -200)),
    ):
        assert "not real" in study.load(cell_size=200, maps=maps).notes[0]
