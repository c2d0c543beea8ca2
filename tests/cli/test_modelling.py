import errno
import re
import shutil
from dataclasses import replace
from pathlib import Path

import awkward
import numpy as np
import pandas as pd
import pytest

from landcal.io.journal import FileJournal
from landcal.io.prior import load_prior
from landcal.io.project.export import write_project
from landcal.io.project.load import load
from landcal.io.saved_model import load_model
from landcal.potential.fitted.model import subject
from landcal.report.page import Report


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_run_leaves_the_results_and_ends_with_a_verdict(landcal, project):
    shown = landcal("run", project).out
    folder = Path("landcal-été-b")
    written = contents(folder)
    assert {"report.html", "scores.xlsx", "model/model.toml", "maps/validation_2007.tif"} <= set(written)
    assert "journal.jsonl" not in written
    scores = pd.read_csv(folder / "scores.csv").query("subject.isna() and period == 'validation'")
    value = scores.set_index(["predictor", "measure"])["value"]["model", "kappa_simulation"]
    assert re.search(rf"validation 2004-2007\n(.*\n)+Kappa Simulation +{value:.3f} ", shown)
    assert re.search(r"Figure of Merit.*\nSimulated gross change", shown)
    assert shown.startswith("Été [b]")
    assert shown.index("stage by stage") < shown.index("Verdict") < shown.index("report.html")

    again = landcal("validate", project, "--threads", 1).out
    assert f"Model: {folder / 'model'}" in again
    now = contents(folder)
    assert all(now[name] == written[name] for name in written if name.startswith(("model/", "scores.csv")))


def test_demo_adds_the_scenarios(landcal, project, monkeypatch):
    small = replace(load(project), synthetic=True)
    monkeypatch.setattr("landcal.example_project", lambda: small)
    assert "Verdict on the synthetic data" in landcal("demo").out
    assert {"report.html", "scenarios.html", "scenarios/trend/landuse.nc"} <= set(contents("landcal-demo"))
    for page, other in (("report", "scenarios"), ("scenarios", "report")):
        text = Path(f"landcal-demo/{page}.html").read_text("utf-8")
        assert f'href="{other}.html"' in text and "has written it" not in text


def test_the_classic_procedure_ends_with_its_own_table(landcal):
    keys = {"calibration": {"objective": "fuzzy_kappa"}, "validation": {"runs": 1, "horizon": 0}}
    shown = landcal("validate", write_project(awkward.coupled_study(**keys), "study"), "--out", "out").out
    scores = pd.read_csv("out/scores.csv").query("subject.isna() and period == 'validation'")
    value = scores.set_index(["measure", "predictor"])["value"]
    assert shown.splitlines()[-3].split()[2:] == [
        *(f"{value['fuzzy_kappa', name]:.3f}" for name in ("model", "random_constraint_match")),
        *(f"{value['growth_not_captured', name]:.1f}" for name in ("model", "constant_share")),
    ]


def test_an_interrupted_calibration_resumes_to_the_same_model(landcal, monkeypatch):
    project = write_project(awkward.study(calibration={"estimate": False, "evaluations": 20}), "study")
    landcal("calibrate", project, "--out", "whole")
    records, append = [], FileJournal.append

    def interrupted(journal, record):
        append(journal, record)
        records.append(record)
        if len(records) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(FileJournal, "append", interrupted)
    assert "same command again to resume" in landcal("calibrate", project, "--out", "out", status=130).err
    assert list(contents("out")) == ["journal.jsonl"]
    landcal("calibrate", project, "--out", "out")
    assert records.count(records[0]) == 1  # the journal was not begun again
    assert contents("out") == contents("whole")


@pytest.mark.parametrize(("demand", "last"), [(None, 2027), (2012, 2012)])
def test_simulate_runs_as_far_as_the_demand_goes(landcal, project, demand, last):
    study = load(project)
    functions = [study.legend.names[position] for position in study.legend.functions]
    table = pd.DataFrame({"year": demand, "region": "", "class": functions, "cells": 30})
    file = write_project(replace(study, scenarios={}, demand=table if demand else None), "study")
    landcal("simulate", file, "--out", "out", "--runs", 1)
    assert pd.read_csv("out/scenarios/baseline/areas.csv")["year"].max() == last


def test_demand_that_ends_inside_a_period_stops_only_the_commands_that_need_it(landcal, project):
    study = load(project)
    functions = [study.legend.names[position] for position in study.legend.functions]
    table = pd.DataFrame({"year": 2005, "region": "", "class": functions, "cells": 30})
    file = write_project(replace(study, scenarios={}, demand=table), "study")
    for command in ("check", "run"):
        assert "missing after 2005" in landcal(command, file, status=2).err
    landcal("simulate", file, "--out", "out", "--runs", 1, "--from", 2004)
    areas = pd.read_csv("out/scenarios/baseline/areas.csv")
    assert areas.query("year == 2005")["cells"].tolist().count(30) == len(functions)


def test_a_scenario_that_zoning_makes_impossible_fails_check_but_not_run(landcal):
    demand = pd.DataFrame({"year": 2012, "class": awkward.LEGEND["name"][1:4], "cells": 400})
    belt = {"file": awkward.REGIONS > 0, "status": {awkward.BOLD: "forbidden"}}
    keys = {
        "validation": {"runs": 1, "horizon": 0},
        "scenarios": {"belt": {"demand": demand, "zoning": belt}},
    }
    file = write_project(awkward.study(**keys), "study")
    assert "scenarios.belt cannot be run" in landcal("check", file, status=2).err
    landcal("run", file, "--out", "out")
    assert Path("out/report.html").is_file()


def test_a_full_disk_gives_a_message_and_leaves_earlier_results(landcal, project, monkeypatch):
    landcal("simulate", project, "--out", "out", "--scenario", "../trend")
    before = contents("out")
    assert "scenarios/trend/landuse_2010.tif" in before

    def full(report, folder):
        (folder / "scenarios.html").write_text("half", encoding="utf-8")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Report, "write", full)
    assert "No space left on device" in landcal("simulate", project, "--out", "out", status=2).err
    assert contents("out") == before


def test_a_model_fitted_on_all_years_is_not_passed_off_as_validated(landcal, project):
    landcal("calibrate", project, "--out", "out", "--all-years")
    assert "validation is no test" in landcal("validate", project, "--out", "out").out


def test_explain_is_about_the_model_that_forecast(landcal, project):
    landcal("calibrate", project, "--out", "out")
    landcal("simulate", project, "--out", "out", "--scenario", "../trend", "--runs", 1)
    assert "refit on all years" in landcal("explain", project, "--out", "out").out
    table, loaded = pd.read_csv("out/importance.csv"), load(project)
    assert list(table) == ["on", "term", "kind", "importance"]
    assert table["importance"].is_monotonic_decreasing and table["importance"][0] > 0
    assert len(list(Path("out/potential").glob("*.tif"))) == len(loaded.legend.dynamic)
    assert Path("out/scenarios.html").is_file()
    row, column = np.argwhere(loaded.landuse[max(loaded.landuse)] == loaded.legend.dynamic[-1])[0] + 0.5
    at = loaded.grid.left + column * loaded.grid.cell_width, loaded.grid.top + row * loaded.grid.cell_height
    assert re.search("The cell (stays|turns)", landcal("explain", project, "--out", "out", "--at", *at).out)


def test_prior_learns_from_a_folder_of_cases(landcal, project):
    shutil.copytree(Path(project).parent, "cases/town")
    Path("cases/credits.csv").write_text("case;producer\ntown;Synthetic\n")
    assert "no case 'twon'" in landcal("prior", "cases", "--without", "twon", status=2).err
    landcal("prior", "cases")
    assert dict(load_prior("prior.toml").cases) == {"town": "Synthetic"}
    refused = landcal("prior", "cases", status=2).err
    assert "already exists" in refused and "Learning" not in refused


def test_see_veto_and_go_on(landcal, project):
    assert "holds no model" in landcal("rules", project, "--out", "out", status=2).err
    landcal("calibrate", project, "--out", "out")
    model = load_model("out")
    on, of = model.log["changed_rules"][["on", "of"]].iloc[0]
    assert re.search(
        f"{re.escape(on)} +{re.escape(of)}", landcal("rules", project, "--out", "out", "--changed").out
    )
    strongest, every = (landcal("rules", project, "--out", "out", *more).out for more in ((), ["--all"]))
    assert "enrichment of" in every and "--all" not in every
    assert "--all" in strongest and strongest.count("\n") < 30 < every.count("\n")
    assert (
        "Did you mean 'Open land'" in landcal("veto", project, "open land", of, "--out", "out", status=2).err
    )

    said = landcal("veto", project, on, of, "--out", "out").out
    assert "stays as it was fitted" in said and "stronger" not in said
    vetoed = load_model("out")
    assert vetoed.rules == model.rules  # so small a study has its pull in the surroundings alone
    assert {(own.on, subject(own)) for own in set(model.effects) ^ set(vetoed.effects)} == {(on, of)}
    assert load_model(next(Path("out/earlier").iterdir())).effects == model.effects

    assert "kept the model" in landcal("calibrate", project, "--model", "out", "--out", "next").out
    assert load_model("next").effects == vetoed.effects
    forecast = ("simulate", project, "--out", "next", "--scenario", "../trend", "--runs", 1)
    assert "edits or vetoes" in landcal(*forecast).err
    landcal(*forecast, "--refit")
    assert load_model("next/forecast-model").fitted_until == 2007


def test_sensitivity(landcal, project):
    shown = landcal("sensitivity", project, "--out", "out").out
    morris = pd.read_excel("out/sensitivity/sensitivity.xlsx", sheet_name="Morris")
    assert morris["parameter"][0] in shown
    assert "Where the fit stays as good" in Path("out/sensitivity.html").read_text(encoding="utf-8")


def test_check_summarises_and_shows_names_as_they_are(landcal, project):
    shown = landcal("check", project).out
    assert all(name in shown for name in awkward.LEGEND["name"])
    assert shown.endswith(f'No problems found.\nNext: landcal run "{project}"\n')


@pytest.mark.parametrize("command", ["check", "run", "calibrate", "validate", "simulate", "sensitivity"])
def test_a_mistake_gives_one_message_and_no_folder(landcal, command):
    Path("bad.toml").write_text('nmae = "x"', encoding="utf-8")
    assert "unknown key nmae" in landcal(command, "bad.toml", status=2).err
    assert [path.name for path in Path().iterdir()] == ["bad.toml"]


def test_a_folder_that_cannot_be_made_is_refused(landcal, project):
    Path("file").touch()
    assert "cannot be written" in landcal("run", project, "--out", "file/out", status=2).err
