import hashlib

import numpy as np
import pandas as pd
import pytest

from landcal.errors import InputError
from landcal.io.project.fetch import configs
from landcal.io.project.load import from_arrays, load
from landcal.io.project.summary import summarise
from landcal.study.model import Access, Curve

LEGEND = pd.DataFrame(
    {
        "code": [1, 2, 3, 4],
        "name": ["Open", "Homes", "Work", "Water"],
        "role": ["vacant", "function", "function", "feature"],
    }
)


def test_a_modellers_own_model(study):
    model = {
        "rules": study.text(
            "rules.csv", "on,of,distance,weight\nHomes,Homes,1,5\nhomes,HOMES,0,90\nWork,4,12,-1\n"
        ),
        "demand": study.text("demand.csv", "class;1995;2000\nHomes;40;50\nWork;30;30\n"),
        "alpha": 0,
        "allocation": "optimal",
        "accessibility": [{"on": "Work", "network": "roads", "decay": 2}],
    }
    project = study.load(model=model, drivers={"roads": {"file": "1990.tif", "kind": "distance"}})
    assert project.model.rules == {
        ("Homes", "Homes"): Curve((0, 1), (90, 5)),
        ("Work", "Water"): Curve((12,), (-1,)),
    }
    assert (project.model.alpha, project.model.allocation, project.allocation_chosen) == (0, "optimal", True)
    assert project.model.accessibility == (Access("Work", "roads", 2),)
    assert project.demand.query("year == 1995")["cells"].tolist() == [40, 30]
    assert "past the radius of 8" in project.notes[0]
    rules = study.folder / "rules.csv"
    assert project.sources[str(rules.resolve())] == hashlib.sha256(rules.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"legnd": "x"}, "unknown key legnd. Did you mean 'legend'?"),
        ({"model": {"mask": "x"}}, "unknown key model.mask. A key belongs to the last [table]"),
        ({"calibration": {"regional": {"round": 2}}}, "unknown key calibration.regional.round"),
        ({"calibration": {"freeze": [{"on": "Home"}]}}, "calibration.freeze: 'Home' is not in the legend"),
        ({"maps": {"1990": "1990.tif", "later": "2000.tif"}}, "maps.later is not a year"),
        ({"maps": {"1990": "1990.tif", "2000": "2000.tiff"}}, "does not exist. Did you mean '2000.tif'?"),
        ({"maps": {"1990": "1990.tif", "2000": "data\new.tif"}}, "Write paths with /"),
        ({"maps": {"1990": "1990.tif", "2000": "legend.csv"}}, "cannot be read as a raster"),
        ({"maps": None}, "has no data"),
        ({"legend": None}, "no legend"),
        ({"legend": 5}, "legend is 5: should be a path"),
        ({"crs": "EPSG:0"}, "not a coordinate system"),
        ({"example": True}, "the example brings its own maps"),
        ({"model": {"radius": 33}}, "model.radius is 33: should be less than or equal to 32"),
        ({"model": {"allocation": "best"}}, "'greedy' or 'optimal'"),
        ({"model": {"saved": "nowhere"}}, "not a saved model"),
        ({"model": {"accessibility": [{"on": "Work", "network": "rail", "decay": 1}]}}, "network 'rail'"),
        ({"zoning": [{"file": "1990.tif"}]}, "zoning[1] needs the key status"),
        ({"periods": {"calibration": [2000, 1990]}}, "should run forward"),
        ({"periods": {"calibration": [1990, 2001]}}, "needs a map of 2001"),
        (
            {"periods": {"calibration": [1990, 2000], "validation": [1990, 2000]}},
            "overlaps periods.calibration",
        ),
    ],
)
def test_mistakes_in_the_project_file(study, keys, words):
    assert words in study.refusal(**keys)


@pytest.mark.parametrize(
    ("key", "rows", "words"),
    [
        ("demand", "2000,Homes,40", "the function 'Work' is missing"),
        ("demand", "2000,Homes,-4\n2000,Work,9", "line 2: cells '-4' for 2000, Homes is negative"),
        ("demand", "2000,Homes,400\n2000,Work,9", "409 cells (Homes 400, Work 9), above the area"),
        ("demand", "1995,Homes,4\n1995,Work,9", "missing after 1995"),
        ("demand", "2000,Homes,4\n1995,Work,9", "'Work' is missing after 1995"),
        ("demand", "2000,Homes,4\n2000,Work,9\n2000,Water,1", "'Water' has the role feature"),
        ("rules", "Homes,Hoems,0,1", "line 2: 'Hoems' is not in the legend. Did you mean 'Homes'?"),
        ("rules", "Water,Homes,0,1", "'Water' has the role feature"),
        (
            "rules",
            "Homes,Homes,1,1\nHomes,Homes,1.0,2",
            "line 3: the point Homes, Homes, 1.0 is also on line 2",
        ),
        ("rules", "Homes,Homes,-1,1", "is negative"),
    ],
)
def test_mistakes_in_the_models_tables(study, key, rows, words):
    header = {"demand": "year,class,cells\n", "rules": "on,of,distance,weight\n"}[key]
    message = study.refusal(model={key: study.text("table.csv", header + rows)})
    assert words in message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Open,vacant", "Open,function", "no vacant class"),
        (",function", ",vacant", "no function"),
        ("feature", "fixed", "'fixed' is not a role"),
        ("3,Work", "2,Work", "the code 2 is also on line 3"),
        ("Work", "homes", "the name homes is also on line 3"),
        ("#ff0000", "reddish", "'reddish' is not a colour"),
        ("4,Water,feature,#0000ff\n", "".join(f"{n},c{n},function,\n" for n in range(4, 70)), "limit is 64"),
    ],
)
def test_mistakes_in_the_legend(study, old, new, words):
    text = (study.folder / "legend.csv").read_text(encoding="utf-8")
    assert words in study.refusal(legend=study.text("other.csv", text.replace(old, new)))


def test_demand_that_skips_a_period_is_pointed_out(study):
    demand = study.text("d.csv", "year,Homes,Work\n2030,60,40\n")
    spanning = study.text("e.csv", "year,Homes,Work\n1900,1,1\n2030,60,40\n")
    assert "is interpolated" in study.load(model={"demand": spanning}).notes[0]
    assert not study.load(model={"demand": demand}).notes
    assert not study.load(scenarios={"s": {"end": 2030, "demand": demand}}).notes
    assert "missing after 2030" in study.refusal(scenarios={"s": {"end": 2040, "demand": demand}})


def test_every_problem_is_listed_at_once(study):
    message = study.refusal(
        colour="red",
        maps=study.second_map(study.second + 1),
        drivers={"slope": "slope.tif"},
        model={"alpha": -1, "rules": study.text("r.csv", "on,of,distance,weight\nHomes,Sea,0,x\n")},
        periods={"calibration": [1990, 2005]},
    )
    first, *problems = message.splitlines()
    assert first.endswith("has 7 problems:")
    for words in ("colour", "alpha", "slope.tif", "other.tif", "'Sea'", "'x'", "2005"):
        assert sum(words in problem.replace(str(study.folder), "") for problem in problems) >= 1


def test_text_that_is_not_toml_is_shown(study):
    with pytest.raises(InputError, match=r"line 2.*Write paths with /"):
        load(study.folder / study.text("p.toml", '\ufeffname = "x"\r\nlegend = "C:\\Users\\legend.csv"\r\n'))


def test_the_validation_map_has_no_say_in_anything_else(study):
    def with_last(values, **options):
        maps = {**study.keys["maps"], "2006": study.raster("2006.tif", values, nodata=0, **options)}
        periods = {"calibration": [1990, 2000], "validation": [2000, 2006]}
        return study.load(maps=maps, periods=periods, drivers={"d": "1990.tif"}).until(2000)

    whole, part = with_last(study.second), with_last(study.second[3:, 2:] % 3, shift=(200, -300))
    assert (whole.grid, whole.legend, whole.mask) == (part.grid, part.legend, part.mask)
    for year in (1990, 2000):
        assert np.array_equal(whole.landuse[year], part.landuse[year])
    assert np.array_equal(whole.drivers["d"].at(1990), part.drivers["d"].at(1990))


def test_data_arrays_are_placed_by_their_coordinates(study):
    files = study.load()
    later = files.map(2000).isel(x=slice(None, 1, -1), y=slice(None, None, -1)).transpose()
    project = from_arrays({1990: files.map(1990), 2000: later}, files.legend, drivers={"d": study.second})
    assert (project.grid, project.legend, project.sources) == (files.grid, files.legend, {})
    assert np.array_equal(project.map(2000)[:, 2:], study.second[:, 2:])
    assert not project.valid(2000)[:, :2].any()
    assert np.array_equal(project.drivers["d"].at(1990), study.second)


def test_plain_arrays_get_the_same_checks_as_files(study):
    project = from_arrays(
        {1990: np.ma.masked_equal(study.first, 4)}, LEGEND, cell_size=30, mask=study.first > 1
    )
    assert (project.grid.shape, project.grid.cell_width) == ((12, 16), 30)
    assert np.array_equal(project.valid(1990), np.isin(study.first, [2, 3]))
    with pytest.raises(InputError, match=r"(?s)maps.2000 has shape \(11, 16\).*maps.1990 has codes"):
        from_arrays({1990: study.first + 1, 2000: study.second[1:]}, LEGEND)


def test_the_summary_counts_classes_change_and_area(study):
    tables = summarise(study.load())
    assert tables["Classes (cells)"]["2000"].tolist() == np.bincount(study.second.flat)[1:].tolist()
    assert tables["Change"]["changed cells"].tolist() == [(study.first != study.second).sum()]
    assert tables["Maps"]["valid area (km2)"].tolist() == [1.9, 1.9]


def test_the_classic_config_is_the_classic_procedure_on_the_example():
    project = load(configs() / "classic.toml")
    assert project.synthetic
    assert sorted(project.landuse) == [1989, 1993, 1996, 2000]
    assert (project.model.allocation, project.allocation_chosen) == ("greedy", True)
    assert (project.calibration.objective, project.calibration.estimate) == ("fuzzy_kappa", False)


def test_the_dutch_template_lacks_only_its_files():
    with pytest.raises(InputError) as caught:
        load(configs() / "netherlands.toml")
    assert all("does not exist" in line for line in str(caught.value).splitlines()[1:])


def test_every_real_project_loads(data):
    projects = {path.relative_to(data).as_posix(): load(path) for path in data.glob("*/*.toml")}
    assert all(summarise(project) for project in projects.values())
    assert projects["madrid/project.toml"].valid(1990, 2000, 2006).sum() == 160_000
    assert "urb90.map lacks 155,470" in projects["dublin/project.toml"].notes[0]
    assert projects["netherlands/jobs.toml"].regions.activities.shape == (40 * 18 * 11, 4)


def test_names_that_look_the_same_are_the_same(study):
    legend = (study.folder / "legend.csv").read_text("utf-8").replace("Work", "Cafe\u0301\u00a0zone")
    zone = study.raster("cafe\u0301.tif", study.first / 4)
    project = study.load(legend=study.text("l.csv", legend), model={"suitability": {"Cafe\u0301 zone": zone}})
    assert project.legend.names[2] == next(iter(project.suitability)) == "Caf\u00e9 zone"
