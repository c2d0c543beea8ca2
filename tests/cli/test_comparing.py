import json
import re
from pathlib import Path

import awkward
import pandas as pd
import pytest

from landcal import fuzzy_kappa, kappa_simulation
from landcal.io.rasters import write_raster
from landcal.study.grid import Grid

MAPS = awkward.maps()


@pytest.fixture(autouse=True)
def rasters(tmp_path):
    for name, values in {**MAPS, "mask": (awkward.REGIONS < 5).astype("uint8")}.items():
        write_raster(tmp_path / f"{name}.tif", values, Grid(awkward.SHAPE, 0, 4000, 100, -100))


def test_json_is_all_that_is_printed(landcal):
    options = ("--original", "2000.tif", "--mask", "mask.tif", "--radius", "inf", "--halving", 3, "--report")
    scores = json.loads(landcal("compare", "2007.tif", "2004.tif", *options, "--json").out)
    mask = awkward.REGIONS < 5
    assert scores["fuzzy_kappa"] == pytest.approx(fuzzy_kappa(MAPS[2007], MAPS[2004], mask, 3, None).value)
    expected = kappa_simulation(MAPS[2000], MAPS[2007], MAPS[2004], mask).value
    assert scores["kappa_simulation"] == pytest.approx(expected)
    reported = pd.read_excel("landcal-comparison/scores.xlsx").query(
        "subject.isna() and predictor == 'model'"
    )
    assert reported.set_index("measure")["value"]["fuzzy_kappa"] == pytest.approx(scores["fuzzy_kappa"])


def test_undefined_is_null_or_has_its_reason(landcal):
    command = ("compare", "2000.tif", "2000.tif", "--original", "2000.tif")
    assert json.loads(landcal(*command, "--json").out)["figure_of_merit"] is None
    assert "undefined   nothing changes in either map" in landcal(*command).out


def test_a_ratio_keeps_its_decimals_and_a_count_has_none(landcal):
    command = ("compare", "2004.tif", "2007.tif", "--original", "2000.tif")
    ratio = json.loads(landcal(*command, "--json").out)["gross_change_ratio"]
    assert ratio > 1 and ratio % 1
    assert re.search(rf"Gross change ratio +{ratio:.4f} ", landcal(*command).out)
    same = landcal("compare", "2004.tif", "2004.tif", "--original", "2000.tif").out
    assert re.search("Misses +0 ", same)


def test_report_takes_names_from_a_legend(landcal):
    awkward.LEGEND.to_csv("legend.csv", index=False)
    landcal("compare", "2007.tif", "2004.tif", "--report", "--legend", "legend.csv", "--out", "out")
    assert "&lt;b&gt;x&lt;/b&gt;" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("option", [("--radius", "-1"), ("--halving", "0"), ("--mask", "missing.tif")])
def test_mistakes(landcal, option):
    assert option[1] in landcal("compare", "2007.tif", "2004.tif", *option, status=2).err


def test_saved_runs_in_one_table(landcal):
    for name, value in (("first", 0.25), ("second", 0.5)):
        Path(name).mkdir()
        lines = ["period,predictor,measure,subject,value,low,high", f"validation,model,kappa,,{value},,"]
        Path(name, "scores.csv").write_text("\n".join(lines), encoding="utf-8")
    shown = landcal("runs", "first", "second", "--csv", "table.csv").out
    assert ["Validation", "Kappa", "0.250", "0.500", "second"] in [s.split() for s in shown.splitlines()]
    assert pd.read_csv("table.csv")["second"].tolist() == [0.5]
    assert "no scores.csv" in landcal("runs", "first", "third", status=2).err
    Path("first/scores.csv").write_text("a;b\n1;2", encoding="utf-8")
    assert "not as landcal wrote it" in landcal("runs", "first", status=2).err
