"""Land-use maps and drivers as people download and export them."""

import tomllib
import zipfile

import geopandas
import netCDF4
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from PIL import Image
from shapely import box

from landcal import simulate
from landcal.errors import InputError
from landcal.io.compared_maps import read_maps
from landcal.io.project.init import init
from landcal.io.project.load import from_arrays, load
from landcal.io.raster_legends import own_classes
from landcal.io.rasters import open_raster
from landcal.io.stacks import slots
from landcal.study.arrays import NODATA

NAMES = ("Fields", "Town", "Work", "Lake")
ROWS, COLUMNS = np.indices((12, 16))
OUTSIDE = ((ROWS - 5.5) / 6) ** 2 + ((COLUMNS - 7.5) / 8) ** 2 > 0.9


def started(study, *files, **options):
    names = [str(name).rpartition("=") for name in files]
    return load(
        init([f"{y}{s}{study.folder / name}" for y, s, name in names], study.folder / "new", **options)
    )


def written(study):
    return tomllib.loads((study.folder / "new/project.toml").read_text("utf-8"))


def pair(study, first, second, **profile):
    return study.raster("1990.tif", first, **profile), study.raster("2000.tif", second, **profile)


def holds_the_study(project, study):
    maps = [project.map(year) for year in project.landuse]
    return list(project.landuse) == [1990, 2000] and np.array_equal(maps, [study.first, study.second])


def table(study, name, names, codes=(1, 2, 3, 4)):
    frame = pd.DataFrame({"Value": codes, "Class_name": names})
    pyogrio.write_dataframe(frame, study.folder / f"{name}.vat.dbf", driver="ESRI Shapefile")


@pytest.mark.parametrize(("kind", "fill"), [("u1", 0), ("u1", 255), ("f4", 0), ("i2", -999), ("i1", -128)])
def test_an_undeclared_background_is_no_data_and_the_project_file_says_so(study, kind, fill):
    first, second = (np.where(OUTSIDE, fill, own.astype(kind)) for own in (study.first, study.second))
    second[5:7, 8:10] = fill  # a cloud
    files = pair(study, first, second)
    project = started(study, *files)
    assert (project.legend.codes, written(study)["nodata"]) == ((1, 2, 3, 4), [fill])
    assert np.array_equal(project.valid(1990), ~OUTSIDE)
    assert np.array_equal(project.valid(2000), second != fill)
    assert read_maps([study.folder / file for file in files]).legend.codes == (1, 2, 3, 4)


def test_a_background_needs_no_key_where_the_legend_lacks_its_code(study):
    pair(study, study.first * ~OUTSIDE, study.second * ~OUTSIDE)
    assert np.array_equal(study.load().valid(1990), ~OUTSIDE)


@pytest.mark.parametrize("case", ["scattered", "round a town", "built or not", "named"])
def test_zero_as_a_class_stays_one(study, case):
    town = np.zeros((2, 12, 16), np.uint8)
    town[:, 4:8, 4:8], town[:, 4:8, 8], town[1, 8, 4:8] = 1, 2, 1
    maps = {
        "scattered": (study.first - 1, study.second - 1),
        "round a town": town,
        "built or not": (town > 0).astype(np.uint8) * 255,
        "named": (study.first * ~OUTSIDE, study.second * ~OUTSIDE),
    }[case]
    if case == "named":
        table(study, "1990.tif", ("Sea", *NAMES), range(5))
    assert started(study, *pair(study, *maps)).valid(1990, 2000).all()


@pytest.mark.parametrize("name", ["No Data", "999 - NODATA", "Unclassified", "Clouds", "Não observado"])
def test_a_class_named_as_no_data_is_none(study, name):
    table(study, "1990.tif", ("Cloud forest", "Town", name, "Landfill"))
    project = started(study, "1990.tif", "2000.tif")
    assert (project.legend.codes, written(study)["nodata"]) == ((1, 2, 4), [3])
    assert np.array_equal(project.valid(2000), study.second != 3)


def driver(study, file, **keys):
    return next(iter(study.load(drivers={"d": {"file": file, **keys}}).drivers["d"].versions.values()))


@pytest.mark.parametrize(
    ("kind", "fill", "declared"),
    [
        *[("u2", 65535, None), ("i2", -32767, None), ("f4", -99999, None), ("f4", 65535, None)],
        *[
            ("u1", 255, None),
            ("i2", 32767, None),
            ("f4", -999, None),
            ("f4", 1e20, None),
            ("f4", -9999, np.nan),
        ],
    ],
)
@pytest.mark.parametrize("packing", ["plain", "scaled", "masked"])
def test_fill_in_a_driver_is_a_gap(study, kind, fill, declared, packing):
    file = study.raster("d.tif", np.where(ROWS < 2, fill, COLUMNS).astype(kind), nodata=declared)
    expected = np.where(ROWS < 2, np.nan, COLUMNS)
    with rasterio.open(study.folder / file, "r+") as raster:
        if packing == "scaled":
            raster.scales, expected = [0.5], expected / 2
        if packing == "masked":
            raster.write_mask(ROWS != 5)
            expected[5] = np.nan
    assert np.array_equal(driver(study, file), expected, equal_nan=True)


def test_values_that_only_look_like_fill_are_kept(study):
    for values in (COLUMNS * 17, (COLUMNS > 3) * 255):
        assert np.array_equal(driver(study, study.raster("d.tif", values.astype("u1"))), values)
    depth = np.where(ROWS < 2, -9999, COLUMNS).astype("i2")
    found = driver(study, study.raster("d.tif", depth), nodata=[3])
    assert np.array_equal(found, np.where(depth == 3, np.nan, depth), equal_nan=True)


@pytest.mark.parametrize(
    "names",
    [
        ("nlcd_1990_l48_20210604", "nlcd_2000_l48_20230630"),
        ("nlcd_1990_2021-06-04", "nlcd_2000_2023-06-30"),
        ("31U_19900101-19910101", "31U_20000101-20010101"),
        ("cover_1990-1991", "cover_2000-2001"),
        ("series_1985_2000_1990", "series_1985_2000_2000"),
        ("MCD12Q1.A1990001.h18v03.061.2022146024956", "MCD12Q1.A2000001.h18v03.061.2022147193211"),
        ("lu1990_2000m_v2019", "lu2000_2000m_v2021"),
        ("landuse90_30m_v10", "landuse00_25m_v11"),
    ],
)
def test_other_numbers_in_a_name_are_not_its_year(study, names):
    files = [study.raster(f"{n}.tif", v) for n, v in zip(names, (study.first, study.second), strict=True)]
    assert holds_the_study(started(study, *files), study)


@pytest.mark.parametrize(
    ("names", "shift", "words"),
    [
        (("lu_36", "lu_39"), 1600, "not clear"),
        (("lu_N36E093", "lu_N39E093"), 1600, "not clear"),
        (("lu_2001_20210604", "lu_2001_20230630"), 0, "both of 2001"),
    ],
)
def test_a_year_is_not_made_up(study, names, shift, words):
    files = [study.raster(f"{name}.tif", study.first, shift=(i * shift, 0)) for i, name in enumerate(names)]
    with pytest.raises(InputError, match=words):
        started(study, *files)


def test_tiles_are_joined_and_sidecars_skipped(study):
    for year, values in ((1990, study.first), (2000, study.second)):
        study.raster(f"lc_{year}_N36E093.tif", np.pad(values[:, :7], ((0, 0), (0, 2))))
        study.raster(f"lc_{year}_N36E096.tif", values[:5, 7:], shift=(700, 0), nodata=255)
        study.raster(f"lc_{year}_N33E096.tif", values[:4:-1, 7:], shift=(700, -1200), size=(100, 100))
        for suffix in ("tfw", "tif.aux.xml", "prj", "txt"):
            study.text(f"lc_{year}_old.{suffix}", "")
    assert holds_the_study(started(study, *sorted(study.folder.glob("lc_*"))), study)
    off = study.raster("off.tif", study.first, shift=(1650, 0))
    assert "Merge the tiles" in study.refusal(maps={"1990": ["1990.tif", off], "2000": "2000.tif"})
    assert "does not exist" in study.refusal(maps={"1990": ["1990.tif", "x.tif"], "2000": "2000.tif"})


@pytest.mark.parametrize("described", [True, False])
def test_a_band_for_each_year(study, described):
    with rasterio.open(study.folder / "1990.tif") as source:
        profile = source.profile | {"count": 2}
    with rasterio.open(study.folder / "all.tif", "w", **profile) as target:
        target.write(np.stack([study.first, study.second]))
        target.descriptions = ["class_1990", "class_2000"] if described else ["", ""]
    files = ["all.tif"] if described else ["2000=all.tif", "1990=all.tif"]
    assert holds_the_study(started(study, *files), study)
    assert written(study)["maps"]["2000"]["band"] == 2
    if described:
        assert holds_the_study(study.load(maps={"1990": "all.tif", "2000": "all.tif"}), study)
        assert "no maps of 2005" in study.refusal(maps={"1990": "all.tif", "2005": "all.tif"})


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("step", [1, -1])
def test_netcdf_with_time_flags_unsigned_bytes_and_quality(study, form, step):
    with netCDF4.Dataset(study.folder / "cci.nc", "w", format=form) as file:
        axes = {"time": [7305, 10957], "y": (450 - 100 * np.arange(12))[::step], "x": 100 * np.arange(16)}
        for axis, values in axes.items():
            file.createDimension(axis, len(values))
            file.createVariable(axis, "f8", axis)[:] = values
        file["time"].units = "days since 1970-01-01"
        cover = file.createVariable("cover", "i1", tuple(axes), fill_value=-1)
        codes = np.stack([study.first, study.second]) * 50
        codes[:, 0, 0] = 255
        cover[:] = codes[:, ::step].view("i1")
        flags = np.array([50, 100, 150, 200], "u1").view("i1")
        cover.setncatts(
            {"_Unsigned": "true", "flag_values": flags, "flag_meanings": "Open_land Town Work Lake"}
        )
        file.createVariable("processed_flag", "i1", tuple(axes)).flag_meanings = "no yes"
    project = started(study, "cci.nc")
    assert project.legend.names == ("Open land", *NAMES[1:])
    assert np.array_equal([project.map(1990), project.map(2000)], codes)


def test_zipped_rasters_with_their_tables(study):
    table(study, "1990.tif", NAMES)
    for name, members in {
        "both.zip": ["1990.tif", "1990.tif.vat.dbf", "2000.tif"],
        "one.zip": ["2000.tif"],
    }.items():
        with zipfile.ZipFile(study.folder / name, "w") as archive:
            for member in members:
                archive.write(study.folder / member, f"data/{member}")
    maps = read_maps([study.folder / "one.zip"])
    assert np.array_equal(maps.landuse[0], study.second - 1)
    raster = open_raster(study.folder / "both.zip", layer="1990.tif")
    assert np.array_equal(raster.read(), study.first)
    assert own_classes(raster)[2][0] == "Town"
    assert [slot.year for slot in slots(study.folder / "both.zip")] == [1990, 2000]


def by_usage(study):
    fields = [("Note", 2, 0), ("ID", 0, 5), ("Nutzung", 2, 2), ("R", 0, 6), ("G", 0, 7), ("B", 0, 8)]
    head = "".join(
        f'<FieldDefn index="{i}"><Name>{n}</Name><Type>{t}</Type><Usage>{u}</Usage></FieldDefn>'
        for i, (n, t, u) in enumerate(fields)
    )
    rows = "".join(
        f'<Row index="{code - 1}"><F>ok</F><F>{code}</F><F>{name}</F><F>{code}</F><F>0</F><F>255</F></Row>'
        for code, name in enumerate(NAMES, 1)
    )
    band = f"<GDALRasterAttributeTable>{head}{rows}</GDALRasterAttributeTable>"
    study.text("1990.tif.aux.xml", f'<PAMDataset><PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>')


def qml(study):
    entries = (f'<paletteEntry value="{c}" label="{n}" color="#0{c}00FF"/>' for c, n in enumerate(NAMES, 1))
    study.text("1990.qml", f"<qgis><pipe><colorPalette>{''.join(entries)}</colorPalette></pipe></qgis>")


def clr(study):
    study.text("1990.clr", "".join(f"{c} {c} 0 255 255 {n}\r\n" for c, n in enumerate(NAMES, 1)))


@pytest.mark.parametrize("describe", [by_usage, qml, clr])
def test_names_and_colours_from_tables_and_styles(study, describe):
    describe(study)
    study.text("1990.tif.vat.dbf", "")
    study.text("2000.tif.vat.dbf", "not a table")
    legend = started(study, "1990.tif", "2000.tif").legend
    assert (legend.names, legend.colours) == (NAMES, ("#0100ff", "#0200ff", "#0300ff", "#0400ff"))


def test_terrset_class_names(study):
    file = study.raster("lu1990.rst", study.first, driver="RST")
    (study.folder / "lu1990.rst.aux.xml").unlink(missing_ok=True)
    lines = "".join(f"\ncode {code:6} : {NAMES[code - 1]}" for code in (3, 1, 4, 2))
    header = (study.folder / "lu1990.rdc").read_text().replace("legend cats : 0", f"legend cats : 4{lines}")
    study.text("lu1990.rdc", header.replace("\n", "\r\n"))
    assert started(study, file).legend.names == NAMES


def test_tables_that_give_a_name_other_codes_are_matched_by_name(study):
    study.raster("2000.tif", 5 - study.second)
    table(study, "1990.tif", NAMES)
    table(study, "2000.tif", NAMES[::-1])
    assert holds_the_study(started(study, "1990.tif", "2000.tif"), study)
    assert written(study)["maps"]["2000"]["reclass"] == "reclass_2000.csv"
    assert holds_the_study(study.load(), study)
    compared = read_maps([study.folder / "1990.tif", study.folder / "2000.tif"])
    assert np.array_equal(compared.landuse[1], study.second - 1)


@pytest.mark.parametrize("optimise", [False, True])
def test_a_grey_gif_holds_numbers(study, optimise):
    for name, values in (("1990", study.first), ("2000", study.second), ("slope", 3 * COLUMNS)):
        Image.fromarray(values.astype("u1")).save(study.folder / f"{name}.gif", optimize=optimise)
    project = started(study, "1990.gif", "2000.gif")
    assert holds_the_study(project, study)
    assert "#020202" not in project.legend.colours
    slope = study.load(maps={"1990": "1990.gif", "2000": "2000.gif"}, drivers={"s": "slope.gif"}).drivers["s"]
    assert slope.kind == "number"
    assert np.array_equal(*slope.versions.values(), 3 * COLUMNS)


@pytest.mark.parametrize(
    ("rows", "words"), [("112,A\n211,B", "none of.*1, 2, 3, 4"), ("1,A\n2,B", "some.*3, 4")]
)
def test_a_reclass_table_must_cover_the_maps(study, rows, words):
    with pytest.raises(InputError, match=words):
        started(study, "1990.tif", reclass=study.folder / study.text("t.csv", f"code,class\n{rows}\n"))


def parcels(study, name, values, **columns):
    shapes = [box(x, y, x + 1, y + 1) for y, x in np.ndindex(values.shape)]
    return study.vector(
        name, shapes, **{key: np.take(own, values.ravel() - 1) for key, own in columns.items()}
    )


def test_polygons_are_rasterised(study):
    files = [
        parcels(study, f"clc{year}.gpkg", values, ID=list("abcd"), Label=NAMES, **{code: list("1234")})
        for year, code, values in ((1990, "Code_90", study.first), (2000, "Code_00", study.second))
    ]
    project = started(study, *files, cell_size=100)
    assert holds_the_study(project, study)
    assert (project.legend.names, project.grid.transform) == (NAMES, study.load().grid.transform)
    assert holds_the_study(study.load(maps={"1990": "1990.tif", "2000": files[1]}), study)
    assert "Set cell_size" in study.refusal(maps={"1990": files[0], "2000": files[1]})
    frames = {
        year: geopandas.read_file(study.folder / f) for year, f in zip((1990, 2000), files, strict=True)
    }
    by_name = {year: {"file": frame, "attribute": "label"} for year, frame in frames.items()}
    assert holds_the_study(from_arrays(by_name, project.legend, cell_size=100), study)


def test_polygons_with_names_get_codes_and_a_cell_size(study):
    file = parcels(study, "lu1990.shp", study.first, a=NAMES, b=list("wxyz"))
    with pytest.raises(InputError, match="which attribute"):
        started(study, file)
    project = started(study, file, attribute="a")
    assert (written(study)["cell_size"], project.legend.names) == (10, tuple(sorted(NAMES)))
    names = np.take(project.legend.names, project.landuse[1990][5::10, 5::10])
    assert np.array_equal(names, np.take(NAMES, study.first - 1))


@pytest.mark.parametrize("vector", [True, False])
def test_a_continent_is_read_round_the_mask(study, vector):
    for year in (1990, 2000):
        study.text(
            f"{year}.vrt",
            f'<VRTDataset rasterXSize="60000" rasterYSize="50000"><SRS>{study.crs}</SRS>'
            f"<GeoTransform>{study.left - 3e6},100,0,{study.top + 2.5e6},0,-100</GeoTransform>"
            '<VRTRasterBand dataType="Byte" band="1"><NoDataValue>0</NoDataValue><SimpleSource>'
            f'<SourceFilename relativeToVRT="1">{year}.tif</SourceFilename>'
            '<SrcRect xOff="0" yOff="0" xSize="16" ySize="12"/>'
            '<DstRect xOff="30000" yOff="25000" xSize="16" ySize="12"/>'
            "</SimpleSource></VRTRasterBand></VRTDataset>",
        )
    inner = (abs(ROWS - 5) < 2) & (abs(COLUMNS - 5) < 2)
    mask = study.vector("m.gpkg", [box(4, 4, 7, 7)]) if vector else study.raster("m.tif", inner.astype("u1"))
    with pytest.raises(InputError, match="--mask"):
        started(study, "1990.vrt", "2000.vrt")
    project = started(study, "1990.vrt", "2000.vrt", mask=study.folder / mask)
    assert (project.grid.shape, project.valid(1990).sum()) == ((67, 67), 9)
    assert np.array_equal(project.map(2000)[28:40, 28:44], study.second)  # the neighbours are there
    assert study.load(mask=mask).grid.shape == (12, 16)


def test_simulated_maps_make_a_project(study):
    project = study.load()
    project.landuse[1990][0, 0] = project.landuse[2000][0, 0] = NODATA
    maps = simulate(project, 1990, 1992)
    dates = maps.rename(year="time").assign_coords(time=pd.date_range("1990", periods=3, freq="YS"))
    for given in (maps, dates):
        again = from_arrays(given, project.legend)
        assert (list(again.landuse), again.grid) == ([1990, 1991, 1992], project.grid)
        assert np.array_equal(again.map(1992), maps[-1])
