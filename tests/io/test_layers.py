import json
import zipfile

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from shapely import LineString, Point, Polygon, box

from landcal.io.formats import holds_vectors
from landcal.io.vectors import distances
from landcal.study.grid import Grid
from landcal.study.layers import ALWAYS

COLUMNS = np.tile(np.arange(16, dtype=np.float32), (12, 1))


def road(column):
    return LineString([(column + 0.5, -5), (column + 0.5, 20)])


def test_a_driver_on_another_grid_is_interpolated_and_keeps_its_gaps(study):
    ramp = np.tile(np.arange(10, dtype=np.float32) * 2 - 1.5, (8, 1))  # the column number at each centre
    ramp[-3:] = -1000
    driver = study.raster("d.tif", ramp, size=(200, -200), shift=(-200, 200), nodata=-1000)
    project = study.load(drivers={"d": driver})
    values = project.drivers["d"].at(1990)
    assert values[:8] == pytest.approx(COLUMNS[:8])
    assert np.isnan(values[8:]).all()
    assert "no data on 64 modelled cells" in project.notes[-1]


def test_a_driver_of_the_whole_world_is_brought_to_the_grid(study):
    latitude = np.tile(89.5 - np.arange(180, dtype=np.float32)[:, None], 360)
    driver = study.raster("world.tif", latitude, crs="EPSG:4326", corner=(-180, 90), size=(1, -1))
    assert study.load(drivers={"d": driver}).drivers["d"].at(1990) == pytest.approx(52.03, abs=0.02)


@pytest.mark.parametrize(
    ("kind", "declared", "size"),
    [("uint8", {"kind": "category"}, 37), ("uint8", {"kind": "category"}, 230), ("float32", {}, 230)],
)
def test_resampling_never_invents_a_class(study, kind, declared, size):
    soil = np.random.default_rng(0).choice([10, 40], (50, 50)).astype(kind)
    driver = {"file": study.raster("soil.tif", soil, size=(size, -size)), **declared}
    assert set(study.load(drivers={"soil": driver}).drivers["soil"].at(1990).flat) == {10, 40}


@given(st.lists(st.tuples(st.floats(-30, 40), st.floats(-30, 40)), min_size=2, max_size=5, unique=True))
def test_distances_agree_with_geometry_on_and_off_the_map(points):
    shapes = np.array([LineString(points[:2]), *map(Point, points[2:])])
    y, x = np.mgrid[8.5:0:-1, 0.5:11]
    exact = shapely.distance(shapely.points(x, y)[..., None], shapes).min(axis=2)
    assert distances(Grid((9, 11), 0, 9), shapes) == pytest.approx(exact, abs=0.76)


def test_a_road_past_the_edge_counts(study):
    roads = study.vector("roads.shp", [road(-3), road(15)], crs=4326)
    values = study.load(drivers={"roads": roads}).drivers["roads"].at(1990)
    assert np.array_equal(values, np.minimum(COLUMNS + 3, 15 - COLUMNS))


def test_links_have_types_and_dates(study):
    roads = study.vector(
        "r.gpkg", [road(0), road(10), road(5)], Kind=["A", "A", "B"], opened=[None, 1995, 2005]
    )
    project = study.load(drivers={"roads": {"file": roads, "types": "kind", "start": "opened"}})
    main, minor = project.drivers["roads: A"], project.drivers["roads: B"]
    assert np.array_equal(main.at(1994), COLUMNS)
    assert np.array_equal(main.at(1995), np.minimum(COLUMNS, abs(COLUMNS - 10)))
    assert minor.at(2004) is None
    assert project.until(2000).drivers["roads: B"].at(2005) is None
    chosen = study.load(drivers={"roads": {"file": roads, "where": "Kind = 'B'"}})
    assert np.array_equal(chosen.drivers["roads"].at(1990), abs(COLUMNS - 5))


def test_dated_versions_replace_each_other(study):
    versions = {"1990": study.vector("a.shp", [road(0)]), "1996": study.vector("b.shp", [road(15)])}
    driver = study.load(drivers={"rail": versions}).drivers["rail"]
    assert driver.at(1989) is None
    assert np.array_equal(driver.at(1995), COLUMNS)
    assert np.array_equal(driver.at(2050), 15 - COLUMNS)


def test_a_scenario_adds_roads_plans_and_features(study):
    scenario = {
        "end": 2030,
        "demand": "trend",
        "drivers": {"roads": {"file": study.vector("new.shp", [road(15)]), "start": 2010}},
        "zoning": [
            {
                "file": study.vector("belt.shp", [box(0, 0, 4, 2)]),
                "start": 2005,
                "status": {"Homes": "forbidden"},
            }
        ],
        "features": [{"file": "1990.tif", "values": 3, "class": "Water", "year": 2012}],
    }
    old = {"file": study.raster("metres.tif", COLUMNS * 100), "kind": "distance"}
    project = study.load(drivers={"roads": old}, scenarios={"wet": scenario})
    future = project.under("wet")
    assert list(project.drivers["roads"].versions) == [ALWAYS]
    assert np.array_equal(future.drivers["roads"].at(2009), COLUMNS)
    assert np.array_equal(future.drivers["roads"].at(2010), np.minimum(COLUMNS, 15 - COLUMNS))
    (plan,), (lake,) = future.zoning, future.placements
    assert (plan.cells.sum(), plan.cells[:2, :4].all(), plan.start, plan.status) == (
        8,
        True,
        2005,
        {"Homes": "forbidden"},
    )
    assert (lake.feature, lake.year) == ("Water", 2012)
    assert np.array_equal(lake.cells, study.first == 3)


def test_a_scenario_must_name_what_the_project_has(study):
    roads = study.vector("r.shp", [road(1)])
    scenario = {
        "drivers": {"road": roads},
        "features": [{"file": "1990.tif", "class": "Homes", "year": 2012}],
    }
    message = study.refusal(drivers={"roads": roads}, scenarios={"s": scenario})
    assert "no driver 'road'" in message
    assert "'Homes' has the role function" in message


def test_suitability_is_between_0_and_1_without_gaps(study):
    values = COLUMNS / 15
    values[0, 5] = np.nan
    project = study.load(model={"suitability": {"Homes": study.raster("s.tif", values)}})
    assert np.array_equal(project.suitability["Homes"], np.nan_to_num(values))
    assert "runs from 0 to 15" in study.refusal(
        model={"suitability": {"Homes": study.raster("s.tif", COLUMNS)}}
    )


def test_a_vector_layer_in_the_wrong_place_is_refused(study):
    assert "far from the maps" in study.refusal(drivers={"r": study.vector("r.shp", [Point(-1500, 4400)])})


def driver(study, source, **keys):
    return study.load(drivers={"d": source}, **keys).drivers["d"].at(1990)


def in_degrees(study, column, row):
    way = Transformer.from_crs(study.crs, 4326, always_xy=True)
    return way.transform(study.left + 100 * column, study.top - 100 * row)


@pytest.mark.parametrize("declared", [{}, {"kind": "number"}])
def test_fine_whole_numbers_are_averaged(study, declared):
    sealed = study.raster("s.tif", (np.indices((120, 160))[0] % 2 * 100).astype(np.uint8), size=(10, -10))
    assert driver(study, {"file": sealed, **declared}) == pytest.approx(50)


@pytest.mark.parametrize("kind", ["number", "category", "distance"])
@pytest.mark.parametrize("nodata", [None, 0])
@pytest.mark.parametrize(("size", "column"), [(10, 52), (80, 7)])
def test_a_fine_road_survives(study, kind, nodata, size, column):
    cells = np.zeros((1200 // size, 1600 // size), np.uint8)
    cells[:, column] = 1
    values = driver(
        study, {"file": study.raster("r.tif", cells, size=(size, -size), nodata=nodata), "kind": kind}
    )
    assert (values[:, 5] == 0).all() if kind == "distance" else (values[:, 5] > 0).all()
    assert np.array_equal(values[:, :5], 5 - COLUMNS[:, :5] if kind == "distance" else np.zeros((12, 5)))


def test_broad_categories_and_specks_go_by_majority(study):
    patch = np.zeros((120, 160), np.uint8)
    patch[18:62, 18:62] = 1
    specks = (np.random.default_rng(0).random(patch.shape) < 0.1).astype(np.uint8)
    for cells, expected in ((patch, 16), (specks, 0)):
        source = {"file": study.raster("c.tif", cells, size=(10, -10)), "kind": "category"}
        assert driver(study, source).sum() == expected


@pytest.mark.parametrize("unit", ["degrees", "cells", "metres", "kilometres"])
def test_distances_on_a_grid_of_degrees_are_true_in_every_direction(study, unit):
    longitude, latitude = in_degrees(study, 3.5, 2.5)
    north, east = np.mgrid[100:-101:-1, -100:101] * 0.0002
    metres = Geod(ellps="WGS84").inv(
        east * 0 + longitude, east * 0 + latitude, longitude + east, latitude + north
    )[2]
    arc = np.hypot(east, north)
    values = {"degrees": arc, "cells": arc / 0.0002, "metres": metres, "kilometres": metres / 1000}[unit]
    place = {"crs": "EPSG:4326", "size": (0.0002, -0.0002), "corner": (longitude - 0.0201, latitude + 0.0201)}
    found = driver(study, {"file": study.raster("d.tif", values, **place), "kind": "distance"})
    exact = np.hypot(*(np.indices((12, 16)) - np.array([2, 3])[:, None, None]))
    assert found[exact > 0] == pytest.approx(exact[exact > 0], abs=0.1)


@pytest.mark.parametrize("on_the_ground", [False, True])
def test_distances_in_web_mercator_are_true(study, on_the_ground):
    x, y = Transformer.from_crs(4326, 3857, always_xy=True).transform(*in_degrees(study, 0.5, 0))
    values = np.tile(np.abs(np.arange(-10, 300) * 10.0), (250, 1)) * (0.6165 if on_the_ground else 1)
    source = study.raster("d.tif", values, crs="EPSG:3857", size=(10, -10), corner=(x - 105, y + 100))
    assert driver(study, {"file": source, "kind": "distance"})[:, 1:] == pytest.approx(
        COLUMNS[:, 1:], abs=0.1
    )


@pytest.mark.parametrize("first", [0, -180])
@pytest.mark.parametrize("longitude", [-75, 0, 180])
def test_longitudes_run_round_the_globe(study, first, longitude):
    crs = f"+proj=laea +lat_0=10 +lon_0={longitude} +datum=WGS84"
    maps = {"1990": study.raster("m.tif", study.first, crs=crs, size=(2e4, -2e4), corner=(-16e4, 12e4))}
    wave = np.tile(np.sin(np.radians(first + 0.25 + np.arange(720) / 2)), (360, 1))
    world = study.raster("w.tif", wave, crs="EPSG:4326", size=(0.5, -0.5), corner=(first, 90))
    expected = np.sin(np.radians(longitude + (COLUMNS - 7.5) * 20 / 109.6))
    assert driver(study, world, maps=maps, periods=None) == pytest.approx(expected, abs=1e-3)


def test_maps_with_longitudes_past_180_are_resampled_like_others(study):
    found = []
    for west in (-75, 285):
        place = {"crs": "EPSG:4326", "size": (0.01, -0.01), "corner": (west, 10)}
        maps = {"1990": study.raster("m.tif", study.first, **place)}
        found.append(study.load(maps=maps, periods=None, cell_size=1000).landuse[1990])
    assert np.array_equal(*found)


SOILS = [box(0, 0, 8, 12), box(2, 0, 4, 12), box(8, 0, 12, 12), box(12, 0, 16, 12)]


@pytest.mark.parametrize(
    ("values", "declared", "kind", "expected"),
    [
        (["sand", "Clay", "clay ", None], {}, "category", [2, 1, 1, np.nan]),
        ([10, 20, 30, -9999], {"kind": "category"}, "category", [10, 20, 30, np.nan]),
        ([1.5, 2, 7, None], {}, "number", [1.5, 2, 7, np.nan]),
        (["1,5", "2", " 7.0", "n/a"], {}, "number", [1.5, 2, 7, np.nan]),
    ],
)
def test_polygons_give_cells_their_attribute(study, values, declared, kind, expected):
    source = {"file": study.vector("s.gpkg", SOILS, crs=4326, Soil=values), "attribute": "soil", **declared}
    found = study.load(drivers={"d": source}).drivers["d"]
    assert found.kind == kind
    np.testing.assert_array_equal(found.at(1990)[5, [0, 2, 9, 13]], expected)


def test_a_category_keeps_its_number_in_a_scenario(study):
    old = {"file": study.vector("a.shp", SOILS[:2], soil=["sand", "peat"]), "attribute": "soil"}
    new = {
        "file": study.vector("b.shp", SOILS[:2], soil=["Sand", "clay"]),
        "attribute": "soil",
        "start": 2010,
    }
    project = study.load(drivers={"d": old}, scenarios={"s": {"drivers": {"d": new}}})
    soil = project.under("s").drivers["d"]
    assert [soil.at(year)[0, [0, 2]].tolist() for year in (2000, 2010)] == [[2, 1], [2, 3]]
    assert "'sand' for a feature, which is no number" in study.refusal(
        drivers={"d": {**old, "kind": "number"}}
    )


def test_an_openstreetmap_extract_with_its_tags(study):
    tags = {
        2: {"highway": "primary", "uses": "2", "start_date": "C19"},
        9: {"highway": "primary", "uses": "4", "start_date": "~1995", "ref:nl": "it's AND a=1"},
        14: {"waterway": "canal"},
    }
    nodes = ways = ""
    for column, own in tags.items():
        for number, row in ((100 - column, -1), (column, 13)):  # editors do not sort them
            nodes += '<node id="{}" lon="{:.7f}" lat="{:.7f}"/>'.format(
                number, *in_degrees(study, column + 0.5, row)
            )
        pairs = "".join(f'<tag k="{key}" v="{value}"/>' for key, value in own.items())
        ways += f'<way id="{column}"><nd ref="{column}"/><nd ref="{100 - column}"/>{pairs}</way>'
    source = {"file": study.text("map.osm", f'<osm version="0.6">{nodes}{ways}</osm>'), "layer": "lines"}
    roads = {**source, "where": "highway IS NOT NULL", "types": "uses", "start": "start_date"}
    found = study.load(drivers={"r": roads}).drivers
    assert {name: list(own.versions) for name, own in found.items()} == {"r: 2": [1801], "r: 4": [1995]}
    for where in ("uses = '4' AND highway NOT IN ('path')", "\"ref:nl\" = 'it''s AND a=1'"):
        assert np.array_equal(driver(study, {**source, "where": where}), abs(COLUMNS - 9))


@pytest.mark.parametrize(
    ("dates", "start", "end"),
    [
        ("C19", 1801, 1900),
        ("late 19th century", 1801, 1900),
        ("1980s", 1980, 1989),
        ("1975..1982", 1975, 1982),
        ("01/05/95", 1995, 1995),
    ],
)
def test_untidy_dates(study, dates, start, end):
    roads = study.vector(
        "r.gpkg", [road(1), road(5), road(9), road(12)], open=[dates, "unknown", "-9999", "yes"]
    )
    project = study.load(drivers={"r": {"file": roads, "start": "open", "end": "open"}})
    assert list(project.drivers["r"].versions) == [ALWAYS, start, end + 1]
    assert "'yes' for a feature" in project.notes[0]


def geojson(study, features, **members):
    features = [{"type": "Feature", "geometry": shape, "properties": own} for shape, own in features]
    return study.text("f.geojson", json.dumps({"type": "FeatureCollection", "features": features, **members}))


def test_types_of_mixed_kinds_and_spellings(study):
    line = {"type": "LineString", "coordinates": [in_degrees(study, 1, 1), in_degrees(study, 5, 5)]}
    for kinds, names in (
        ([1, "1", " A", "a", None], {"1", "A", "untyped"}),
        ([["main", "minor"], ["minor"]], {"main", "minor"}),
    ):
        roads = geojson(study, [(line, {"kind": kind}) for kind in kinds])
        assert set(study.load(drivers={"r": {"file": roads, "types": "kind"}}).drivers) == {
            f"r: {n}" for n in names
        }


@pytest.mark.filterwarnings("ignore:.*crs.* was not provided")
@pytest.mark.parametrize(
    ("file", "actual", "claimed"),
    [
        ("r.gpkg", 28992, 'LOCAL_CS["Undefined Cartesian SRS",UNIT["metre",1]]'),
        ("r.shp", 28992, 'LOCAL_CS["Unknown",UNIT["Meter",1]]'),
        ("r.geojson", 28992, None),
        ("r.shp", 4326, None),
    ],
)
def test_a_layer_with_an_undefined_crs(study, file, actual, claimed):
    features = geopandas.read_file(study.folder / study.vector("true.gpkg", [road(4)], crs=actual))
    features.set_crs(claimed, allow_override=True).to_file(study.folder / file)
    assert np.array_equal(driver(study, file), abs(COLUMNS - 4))


@pytest.mark.parametrize("stray", [[0, 0], [-174.6, -52.2], [155_000, 463_000], [1e308, 1e308]])
def test_one_stray_feature_does_no_harm(study, stray):
    line = {"type": "LineString", "coordinates": [in_degrees(study, 4.5, -1), in_degrees(study, 4.5, 13)]}
    features = [(line, {}), ({"type": "Point", "coordinates": stray}, {})]
    assert np.array_equal(driver(study, geojson(study, features)), abs(COLUMNS - 4))


@pytest.mark.parametrize(
    "corners", [[(8, 0), (12, 0), (12, 4), (8, 4)], [(8, 0), (12, 4), (12, 0), (8, 4), (8, 0)], [(8, 0)]]
)
def test_one_broken_ring_does_no_harm(study, corners):
    rings = [[(0, 0), (2, 0), (2, 2), (0, 2), (0, 0)], corners]
    shapes = [
        {"type": "Polygon", "coordinates": [[in_degrees(study, *point) for point in ring]]} for ring in rings
    ]
    found = driver(study, geojson(study, [(shape, {}) for shape in shapes]))
    assert found[0, 0] == 0
    assert (found[2, 8] == found[2, 11] == 0) == (len(corners) > 1)


def test_a_polygon_too_large_for_the_maps_system_still_covers_them(study):
    maps = {"1990": study.raster("m.tif", study.first, crs="EPSG:32631", corner=(5e5, 1e5))}
    world = Polygon([(-90, -5), (93, -5), (93, 5), (-90, 5)])
    geopandas.GeoDataFrame(geometry=[world], crs=4326).to_file(study.folder / "belt.gpkg")
    assert study.load(maps=maps, periods=None, mask="belt.gpkg").mask.all()


def test_an_archive_is_judged_by_what_it_holds(study):
    study.vector("r.shp", [road(4)])
    for name, files in (
        ("raster.zip", ["1990.tif", "r.shp"]),
        ("roads.zip", ["r.shp", "r.shx", "r.dbf", "r.prj"]),
    ):
        with zipfile.ZipFile(study.folder / name, "w") as archive:
            for file in files:
                archive.write(study.folder / file, f"folder/{file}")
    assert not holds_vectors(study.folder / "raster.zip")
    assert np.array_equal(driver(study, "roads.zip"), abs(COLUMNS - 4))


def test_an_unnamed_plan_is_called_after_its_file(study):
    (study.folder / "plans").mkdir()
    plan = {"file": study.raster("plans/green belt.tif", study.first), "status": {"Homes": 2}}
    plans = study.load(zoning=[plan, {**plan, "name": "Belt"}]).zoning
    assert [own.name for own in plans] == ["green belt", "Belt"]
