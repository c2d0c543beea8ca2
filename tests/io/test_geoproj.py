from dataclasses import replace

import numpy as np
import pytest
from shapely import LineString

from landcal import calibrate, save_model, workflow
from landcal.errors import InputError
from landcal.io.geoproj.exporting import write_rules
from landcal.io.geoproj.importing import import_geoproj
from landcal.io.project.load import load
from landcal.simulation.forecast import final_map
from landcal.study.model import Access, Curve, Model, Suitability
from landcal.study.settings import CalibrationSettings


def vector(*items):
    return "<vector>" + "".join(f"<elem>{item}</elem>" for item in items) + "</vector>"


def splines(on):
    points = '<spline><point x="0" y="{}"/><point x="2.5" y="0"/></spline>'
    return vector(*(points.format(10 * on + of) for of in range(4)))


GEOPROJ = f"""<GeonamicaSimulation><startTime>1990-Jan-01 00:00:00</startTime><!-- kept -->
<NVacants>1</NVacants><NFunctions>2</NFunctions><NFeatures>1</NFeatures>
<LanduseName>{vector("Open", "Homes", "Work &amp; shops", "Water")}</LanduseName>
<RegionBlock><RegionMap>Data/region.asc</RegionMap></RegionBlock>
<RulesBlock><MaximumDistance>6</MaximumDistance>
<Rules><value time="1990-Jan-01 00:00:00">{vector(splines(1), splines(2))}</value></Rules></RulesBlock>
<TotalPotentialBlock><RandomEffect><value>0.7</value></RandomEffect>
<Inertia>{vector(vector(5, 1, 1, 0))}</Inertia></TotalPotentialBlock>
<LanduseMap><initialValue>C:\\Study\\Data\\LU1990.tif</initialValue></LanduseMap>
<LanduseDemands><value time="2000-Jan-01 00:00:00">{vector(50, 30)}</value></LanduseDemands>
<ZoningFactorMaps><second><pair><first>../Data/belt.asc</first></pair></second></ZoningFactorMaps>
<modelBlock name="MB_Ancillary_maps"><modelBlock name="MB_Landuse_2000"><FloatRasterMapBlock>
<RasterMap>../Data/later.tif</RasterMap><Legend>Land use</Legend></FloatRasterMapBlock>
</modelBlock></modelBlock>
</GeonamicaSimulation>"""


@pytest.fixture
def geoproj(study):
    study.raster("lu1990.tif", study.first - 1)
    study.raster("later.tif", study.second - 1)
    return study.folder / study.text("town.geoproj", GEOPROJ)


def test_classes_maps_rules_demand_and_random_term_are_imported(study, geoproj, tmp_path):
    imported = import_geoproj(geoproj, tmp_path / "new")
    project = load(imported.path)
    assert project.legend.roles == ("vacant", "function", "function", "feature")
    assert np.array_equal(project.map(2000), study.second - 1)
    assert project.periods == {"calibration": (1990, 2000)}
    assert project.model.rules["Work & shops", "Homes"] == Curve((0, 2.5), (21, 0))
    assert project.model.rules["Open", "Open"] == Curve((0,), (5,))
    assert (project.model.radius, project.model.alpha, project.demand["cells"].tolist()) == (6, 0.7, [50, 30])
    assert "Data/region.asc, was not found" in imported.left_out[0]
    assert "belt.asc (not found)" in imported.left_out[1]


def test_suitability_factors_and_networks_become_drivers(study, geoproj, tmp_path):
    def factor(name, file):
        return f"<Name>{name}</Name><BaseMaps><value>../Data/{file}</value></BaseMaps>"

    study.raster("soil.tif", study.first)
    study.raster("height.tif", study.second)
    study.vector("roads.shp", [LineString([(0, 0.5), (16, 0.5)])])
    layers = f"""<NumericalFactors>{vector(factor("Height (m)", "height.tif"), factor("Slope", "no.tif"))}
    </NumericalFactors><CategoricalFactors>{vector(factor("Soil", "Soil.tif"))}</CategoricalFactors>
    <NetworkLayers><initialValue><vector><elem name="Roads">Data/roads.shp</elem></vector></initialValue>
    </NetworkLayers>"""
    study.text(geoproj.name, GEOPROJ.replace("<!-- kept -->", layers))
    imported = import_geoproj(geoproj, tmp_path / "new")
    drivers = load(imported.path).drivers
    kinds = {name: driver.kind for name, driver in drivers.items()}
    assert kinds == {"Height (m)": "number", "Soil": "category", "Roads": "distance"}
    assert np.array_equal(drivers["Height (m)"].at(1990), study.second)
    assert drivers["Roads"].at(1990)[:, 3].tolist() == list(range(12))
    assert "The layer Slope, ../Data/no.tif, was not found" in " ".join(imported.left_out)


def test_rules_written_back_have_the_same_weight_on_every_ring(geoproj, tmp_path):
    rules = {("Homes", "Water"): Curve((1, 2), (-1 / 3, 4)), ("Open", "Open"): Curve((0, 3), (9, 1))}
    model = Model(rules, radius=4, alpha=0.25, allocation="optimal")
    lost = write_rules(model, geoproj, geoproj.with_name("copy.geoproj"))
    again = load(import_geoproj(geoproj.with_name("copy.geoproj"), tmp_path).path).model
    rings = np.hypot(*np.indices((5, 5)))
    assert np.array_equal(again.rules["Homes", "Water"].weight(rings), rules["Homes", "Water"].weight(rings))
    assert not again.rules["Homes", "Homes"].weight(rings).any()
    assert (again.radius, again.alpha, again.rules["Open", "Open"].y) == (4, 0.25, (9,))
    assert [sentence[:20] for sentence in lost] == ["The rules on vacant ", "Optimal allocation a"]
    assert "<!-- kept -->" in geoproj.with_name("copy.geoproj").read_text("utf-8")


def test_the_original_is_not_overwritten_nor_given_foreign_classes(geoproj):
    with pytest.raises(InputError, match="already exists"):
        write_rules(Model(), geoproj, geoproj)
    with pytest.raises(InputError, match="'Forest' is not in the legend"):
        write_rules(Model({("Forest", "Open"): Curve((0,), (1,))}), geoproj, geoproj.with_name("b.geoproj"))
    assert geoproj.read_text("utf-8") == GEOPROJ


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("</Rules>", "", "cannot be read"),
        ("RulesBlock", "Other", "lacks RulesBlock"),
        ('y="21"', 'y="many"', "'many'"),
        (">2</NFunctions>", ">3</NFunctions>", "each class"),
    ],
)
def test_a_damaged_file_is_refused(study, tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        import_geoproj(study.folder / study.text("bad.geoproj", GEOPROJ.replace(old, new)), tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("name", "inertia"), [("Randstad_1", 100), ("RndstMod", 0)])
def test_the_real_files(data, tmp_path, name, inertia):
    geoproj = data / "randstad" / f"{name}.geoproj"
    project, original = load(import_geoproj(geoproj, tmp_path).path), load(data / "randstad")
    assert replace(project.legend, colours=()) == replace(original.legend, colours=())
    assert np.array_equal(project.mask, original.mask)
    assert project.model.rules["Industry", "Industry"].weight(0) == inertia
    assert project.demand.query("year == 2000 and `class` == 'Industry'")["cells"].item() == 1895
    write_rules(project.model, geoproj, tmp_path / "copy.geoproj")
    import_geoproj(tmp_path / "copy.geoproj", tmp_path / "again")
    assert (tmp_path / "again/rules.csv").read_bytes() == (tmp_path / "rules.csv").read_bytes()


def two_vacant(study, tmp_path, inertia):
    """Homes become a second vacant class."""
    text = GEOPROJ.replace(">1</NVacants>", ">2</NVacants>").replace(">2</NFunctions>", ">1</NFunctions>")
    text = text.replace(vector(splines(1), splines(2)), vector(splines(2)))
    text = text.replace(vector(vector(5, 1, 1, 0)), vector(*(vector(*row) for row in inertia)))
    geoproj = study.folder / study.text("vacant.geoproj", text.replace(vector(50, 30), vector(30)))
    return geoproj, load(import_geoproj(geoproj, tmp_path / "new").path)


@pytest.mark.parametrize("conversion", [0.9, 1])
@pytest.mark.usefixtures("geoproj")
def test_vacant_classes_are_settled_by_suitability_and_inertia(study, tmp_path, conversion):
    _, project = two_vacant(study, tmp_path, [(1, conversion, 1, 1), (conversion, 1, 1, 1)])
    first = project.observed(1990)
    later = final_map(project, project.model, 1990, 1991, 0)
    vacant = (first < 2) & (later < 2)
    assert vacant.sum() > 80 and np.array_equal(later[vacant], first[vacant])
    poor = np.tile(np.where(np.arange(16) < 8, 0.5, 1).astype(np.float32), (12, 1))
    later = final_map(replace(project, suitability={"Open": poor}), project.model, 1990, 1991, 0)
    vacant = (first < 2) & (later < 2)
    assert np.array_equal(later[vacant], np.where(poor < 1, 1, first)[vacant])


@pytest.mark.usefixtures("geoproj")
def test_vacant_classes_come_back_from_an_export(study, tmp_path):
    geoproj, project = two_vacant(study, tmp_path, [(1, 0.9, 1, 1), (0.8, 1, 1, 1)])
    copy = geoproj.with_name("copy.geoproj")
    assert write_rules(project.model, geoproj, copy) == []
    again = load(import_geoproj(copy, tmp_path / "again").path).model
    assert (again.rules, again.deterministic_vacant) == (project.model.rules, True)
    (lost,) = write_rules(Model(project.model.rules), geoproj, tmp_path / "random.geoproj")
    assert lost.startswith("The random term of the vacant classes")


def test_later_base_maps_hold_from_their_dates(study, geoproj, tmp_path):
    dated = '<value time="1990-Jan-01">lu1990.tif</value><value time="1995-Jan-01">later.tif</value>'
    factor = vector(f"<Name>Noise</Name><BaseMaps>{dated}</BaseMaps>")
    study.text(
        geoproj.name, GEOPROJ.replace("<!-- kept -->", f"<NumericalFactors>{factor}</NumericalFactors>")
    )
    noise = load(import_geoproj(geoproj, tmp_path / "new").path).drivers["Noise"]
    np.testing.assert_equal([noise.at(1994), noise.at(1995)], [study.first - 1, study.second - 1])


OWN_USE = [vector(0, 0), vector(1, 0), vector(0, 1), vector(0, 0)]
DELTAS = '<value time="2005-Jan-01">{}</value>'
BLOCK = '<modelBlocks><modelBlock name="MB_{}"/></modelBlocks>'


@pytest.mark.parametrize(
    ("tag", "neutral", "set_", "words"),
    [
        ("NetworkDeltas", DELTAS.format(vector(vector())), DELTAS.format(vector(vector("a.shp"))), "of 2005"),
        ("ThresholdPotential", "-1e+038", "0.5", "threshold potential of 0.5"),
        ("DeFactoZoning", vector(*OWN_USE), vector(vector(1, 1), *OWN_USE[1:]), "De facto zoning"),
        ("ZoningStateValue", vector(vector(1.5, 1, 0.5, 0)), vector(vector(2, 1, 0.5, 0)), "states' values"),
        ("ZoneMap", "no_file", "zones.asc", "zones.asc"),
        ("NumericalFactors", *(vector(f"<Interpolate>{on}</Interpolate>") for on in (0, 1)), "Interpolation"),
        ("model", BLOCK.format("Regions"), BLOCK.format("Regional_interaction"), "Regional interaction"),
    ],
)
def test_what_is_set_and_not_carried_over_is_listed(study, geoproj, tmp_path, tag, neutral, set_, words):
    def left_out(content, folder):
        study.text(geoproj.name, GEOPROJ.replace("<!-- kept -->", f"<{tag}>{content}</{tag}>"))
        return set(import_geoproj(geoproj, tmp_path / folder).left_out)

    (sentence,) = left_out(set_, "set") - left_out(neutral, "neutral")
    assert words in sentence


def test_an_ancillary_map_that_is_no_later_land_use_is_listed(study, geoproj, tmp_path):
    study.text(geoproj.name, GEOPROJ.replace(">Land use<", ">Soil<"))
    assert "carried over: ../Data/later.tif." in " ".join(import_geoproj(geoproj, tmp_path / "new").left_out)


def test_import_and_export_from_python(geoproj, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    imported = workflow.import_(geoproj)
    assert imported.path.parent.name == "town" and imported.left_out
    rule = Curve((0, 2), (4321.5, 0))
    save_model(Model({("Homes", "Homes"): rule}, allocation="optimal"), "saved")
    exported = workflow.export(imported.path, geoproj, geoproj.with_name("copy.geoproj"), model="saved")
    assert any("Optimal allocation" in sentence for sentence in exported.left_out)
    assert load(workflow.import_(exported.path).path).model.rules["Homes", "Homes"] == rule
    assert capfd.readouterr() == ("", "")


def with_network(study, geoproj, weights, types):
    """Two roads, with a row of weights for each of the link types 3 and 7."""
    study.vector("roads.shp", [LineString([(0, y), (16, y)]) for y in (0.5, 9.5)], **types)
    study.raster("height.tif", np.tile(np.arange(16), (12, 1)))
    blocks = f"""<NetworkLayers><initialValue><vector><elem name="Roads">roads.shp</elem></vector>
    </initialValue></NetworkLayers><AccTypeValues>{vector(3, 7)}</AccTypeValues><AccessibilityWithZABlock>
    <DistanceDecay><value>{vector(vector(2, 4), vector(-6, 8))}</value></DistanceDecay>
    <Weight><value>{vector(*(vector(*row) for row in weights))}</value></Weight></AccessibilityWithZABlock>
    <NumericalFactors>{vector("<Name>Height</Name><BaseMaps><value>height.tif</value></BaseMaps>")}
    </NumericalFactors>"""
    study.text(geoproj.name, GEOPROJ.replace("<!-- kept -->", blocks))


def test_accessibility_is_imported_by_link_type(study, geoproj, tmp_path):
    with_network(study, geoproj, [(1, 0), (0.5, 0.25)], {"AccType": [3, 7]})
    project = load(import_geoproj(geoproj, tmp_path / "new").path)
    assert project.model.accessibility == (
        Access("Homes", "Roads: 3", 2),
        Access("Homes", "Roads: 7", 6, 0.5, repels=True),
        Access("Work & shops", "Roads: 7", 8, 0.25),
    )
    copy = geoproj.with_name("copy.geoproj")
    model = replace(
        project.model, accessibility=(*project.model.accessibility[1:], Access("Homes", "Rail", 1))
    )
    zeroed, lost = write_rules(model, geoproj, copy)
    assert zeroed.startswith("Link type 3 had a weight for Homes, and has 0")
    assert lost.startswith("Accessibility to Rail could not")
    assert load(import_geoproj(copy, tmp_path / "again").path).model.accessibility == model.accessibility[:2]


def test_weights_lost_with_a_missing_network_are_listed(study, geoproj, tmp_path):
    with_network(study, geoproj, [(0, 0), (0.5, 0.25)], {"AccType": [3, 7]})
    (study.folder / "roads.shp").unlink()
    model = load(import_geoproj(geoproj, tmp_path / "new").path).model
    (zeroed,) = write_rules(model, geoproj, geoproj.with_name("copy.geoproj"))
    assert zeroed.startswith("Link type 7 had a weight for Homes, Work & shops, and has 0")


def test_a_link_type_without_links_is_listed(study, geoproj, tmp_path):
    with_network(study, geoproj, [(1, 0), (0.5, 0)], {})
    imported = import_geoproj(geoproj, tmp_path / "new")
    assert load(imported.path).model.accessibility == (Access("Homes", "Roads", 2),)
    assert "link types 7 is not carried over" in " ".join(imported.left_out)


@pytest.mark.parametrize("types", [{"AccType": [3, 7]}, {}])
def test_a_calibrated_model_exports_and_imports_to_the_same_maps(study, geoproj, tmp_path, types):
    with_network(study, geoproj, [(0, 0), (0, 0)], types)
    project = load(import_geoproj(geoproj, tmp_path / "new").path)
    settings = CalibrationSettings(estimate=False, start="estimate", evaluations=6, guard=False)
    model = replace(
        calibrate(replace(project, calibration=settings)),
        accessibility=tuple(Access("Homes", name, 3.3, 0.7) for name in project.drivers if "Roads" in name),
        suitability=(Suitability("Work & shops", "Height", Curve((0, 15), (1, 1 / 3))),),
    )
    (note,) = write_rules(model, geoproj, geoproj.with_name("copy.geoproj"), project)
    assert "copy_suitability" in note
    again = load(import_geoproj(geoproj.with_name("copy.geoproj"), tmp_path / "again").path)
    found = final_map(project, model, 1990, 2000, 3)
    assert np.array_equal(final_map(again, again.model, 1990, 2000, 3), found)
    for part in ("accessibility", "suitability"):
        assert not np.array_equal(final_map(project, replace(model, **{part: ()}), 1990, 2000, 3), found)
