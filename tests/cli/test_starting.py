import os
import re
import subprocess
import sys
from pathlib import Path

import awkward
import numpy as np
import pytest

from landcal import Curve, Model, load, save_model
from landcal.io.rasters import write_raster
from landcal.study.grid import Grid


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "landcal", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "rich"}


def test_output_survives_a_windows_code_page(project):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [sys.executable, "-m", "landcal", "check", project], capture_output=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    assert "Été [b]" in done.stdout.decode("cp1252")


def test_progress_bars_in_a_terminal(landcal, project, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert f"Simulating {awkward.BOLD}" in landcal("simulate", project, "--scenario", awkward.BOLD).err


def test_init(landcal):
    for year, values in awkward.maps().items():
        write_raster(Path(f"land use {year}.tif"), values, Grid(awkward.SHAPE, 0, 4000, 100, -100))
    assert "landcal check" in landcal("init", *Path().glob("*.tif"), "--out", "study").out
    np.testing.assert_array_equal(load("study/project.toml").map(2004), awkward.maps()[2004])


@pytest.mark.parametrize("years", [[2000], [2000, 2004]])
def test_each_command_that_is_advised_works(landcal, years):
    for year in years:
        write_raster(Path(f"{year}.tif"), awkward.maps()[year], Grid(awkward.SHAPE, 0, 4000, 100, -100))
    shown = landcal("init", *Path().glob("*.tif"), "--out", "study").out
    while advised := re.search('landcal (\\w+) "(.*)"', shown):
        shown = landcal(*advised.groups()).out
    assert shown.endswith(".html\n")


def test_example_is_called_synthetic(landcal):
    assert "synthetic" in landcal("example", "study").out
    assert "These data are synthetic" in landcal("check", "study/project.toml").out


def test_fetch_names_the_cases(landcal):
    assert "madrid" in landcal("fetch", "paris", status=2).err


def test_import_lists_what_it_left_out(landcal, data):
    source = sorted((data / "randstad").glob("*.geoproj"))[0]
    assert "Not carried over" in landcal("import", source, "--out", "study").out
    assert Path("study/project.toml").exists()


def test_export_writes_a_copy_and_overwrites_nothing(landcal, data):
    source, project = sorted((data / "randstad").glob("*.geoproj"))[0], data / "randstad" / "project.toml"
    name = load(project).legend.names[load(project).legend.functions[0]]
    save_model(Model({(name, name): Curve((0, 1, 2), (4321.5, 1, 0))}), "saved")
    landcal("export", project, source, "copy.geoproj", "--model", "saved")
    assert b"4321.5" in Path("copy.geoproj").read_bytes()
    Path("mine.geoproj").write_bytes(b"mine")
    landcal("export", project, source, "mine.geoproj", "--model", "saved", status=2)
    assert Path("mine.geoproj").read_bytes() == b"mine"
