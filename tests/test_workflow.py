"""The commands from Python. Those of fetch, import and export are tested with their formats."""

import logging
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import awkward
import numpy as np
import pandas as pd
import pytest

import landcal
from landcal import workflow
from landcal.cli import app
from landcal.io.project.export import write_project
from landcal.progress import monitored
from landcal.workers import on_threads


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    study = awkward.study(
        name="Town",
        calibration={"estimate": False, "evaluations": 20},  # the search is what keeps a journal
        validation={"runs": 2, "horizon": 0, "trajectories": 2, "refits": 1},
    )
    return write_project(study, tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def first(project, tmp_path_factory):
    """The results of a run, and its progress."""
    events = []
    return workflow.run(project, tmp_path_factory.mktemp("first"), progress=events.append), events


@pytest.fixture
def out(first, tmp_path):
    """A folder that holds that run."""
    return shutil.copytree(first[0].folder, tmp_path / "out")


@pytest.fixture(autouse=True)
def silent(tmp_path, monkeypatch, capfd):
    """Every test here fails if anything is printed. pytest's own log handlers would hide a warning."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("landcal"), "parent", None)
    monkeypatch.setattr("landcal.report.page.figures", lambda blocks: ())
    yield
    assert capfd.readouterr() == ("", "")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_every_command_has_its_function():
    names = [command.callback.__name__ for command in app.registered_commands]
    assert len(names) == 18 and all(callable(getattr(workflow, name)) for name in names)


def test_run_says_where_its_results_are(first):
    results, _ = first
    assert results.written == (results.folder / "report.html",) and results.written[0].is_file()
    assert results.earlier is None
    assert landcal.load_model(results.folder).rules == results.model.rules
    np.testing.assert_array_equal(
        landcal.read_scores(results.folder)["value"], results.result.scores["value"]
    )


def test_progress_is_reported_task_by_task(first):
    _, events = first
    assert events[0] == landcal.Progress("note", "Town")
    begun = []
    for event in events:
        if event.kind == "begun":
            begun.append(event.text)
        elif event.kind == "advanced":
            assert event.text == begun[-1]
        elif event.kind == "ended":
            assert event.text == begun.pop()
    assert not begun
    done = [event.done for event in events if event.text == "Refining the rules"]
    assert done == sorted(done) and done[0] == 0 < done[-1]


def test_demo_adds_the_scenarios(project, monkeypatch):
    monkeypatch.setattr(landcal, "example_project", lambda: landcal.load(project))
    written = workflow.demo().written
    assert written == (Path("landcal-demo/report.html"), Path("landcal-demo/scenarios.html"))
    assert all(page.is_file() for page in written)
    assert [
        landcal.load_model(f"landcal-demo/{own}").fitted_until for own in ("model", "forecast-model")
    ] == [2004, 2007]


def test_validate_uses_the_folders_model(project, first, out):
    again = workflow.validate(project, out)
    pd.testing.assert_frame_equal(again.result.scores, first[0].result.scores)
    assert (again.earlier / "report.html").is_file()


def test_simulate_takes_a_project_in_memory_and_names_the_folder():
    results = workflow.simulate(awkward.study(name="Town"), scenarios=["../trend"], end=2009, runs=1)
    assert results.written == (Path("landcal-town/scenarios.html"),)
    assert results.result.sheets["Areas"]["year"].max() == 2009


def test_a_file_in_the_way_is_a_warning_to_the_callback_alone(project):
    events = []
    for folder, progress in ((Path("heard"), events.append), (Path("unheard"), None)):
        folder.mkdir()
        (folder / "scenarios.html").write_text("mine", encoding="utf-8")
        results = workflow.simulate(project, folder, runs=1, progress=progress)
        assert results.folder.parent == folder and results.written[0].is_file()
    assert sum(event.kind == "warning" and "not landcal's" in event.text for event in events) == 1


def test_sensitivity(project, out):
    results = workflow.sensitivity(project, out)
    assert (
        results.result.morris["parameter"][0]
        in pd.read_excel(out / "sensitivity/sensitivity.xlsx", "Morris").values
    )
    assert results.written == (out / "sensitivity.html",)


def test_rules_veto_and_runs(project):
    project, out = replace(landcal.load(project), calibration=landcal.CalibrationSettings()), Path("out")
    fitted = workflow.run(project, out).model
    on, of = workflow.rules(project, out, changed=True)[["on", "of"]].iloc[0]
    vetoed = workflow.veto(project, on, of, "second", model=out)
    assert vetoed.written == (Path("second/model"),)
    assert landcal.load_model("second").rules == landcal.veto(fitted, on, of).rules
    workflow.validate(project, "second")
    compared = workflow.runs([out, "second"], csv="runs.csv")
    assert compared.names == [str(out), "second"]
    np.testing.assert_allclose(pd.read_csv(compared.csv)["second"], compared.table["second"])


def test_veto_suggests_drivers_as_well_as_classes(out):
    project = awkward.study(drivers={"motorways": awkward.REGIONS * 0.5})
    with pytest.raises(landcal.InputError, match="Did you mean 'motorways'"):
        workflow.veto(project, awkward.BOLD, "Motorway", out)


def test_a_fitted_model_is_not_exported(project):
    project = replace(landcal.load(project), calibration=landcal.CalibrationSettings())
    workflow.calibrate(project, "out")
    with pytest.raises(landcal.InputError, match="estimate = false"):
        workflow.export(project, "town.geoproj", "copy.geoproj", "out")


def test_regions_alone_have_no_rules_to_veto_or_export():
    project = replace(awkward.coupled_study(), landuse={})
    with pytest.raises(landcal.InputError, match="no rules to veto"):
        workflow.veto(project, "population", "population")
    with pytest.raises(landcal.InputError, match="no rules to export"):
        workflow.export(project, "town.geoproj", "copy.geoproj")


def test_the_baseline_goes_by_the_name_that_the_results_give_it(project, out):
    project = replace(landcal.load(project), scenarios={})
    workflow.simulate(project, out, scenarios=["baseline"], end=2009, runs=1, refit=False)
    assert (out / "scenarios/baseline/landuse_2009.tif").is_file()
    assert workflow.explain(project, out, scenario="baseline").result.end == 2027


def test_compare(project):
    a, b, original = (str(project.with_name(f"landuse_{year}.tif")) for year in (2007, 2004, 2000))
    compared, maps = workflow.compare(a, b), awkward.maps()
    assert compared.scores["kappa"].value == pytest.approx(landcal.kappa(maps[2007], maps[2004]).value)
    assert compared.page is None and not list(Path().iterdir())
    assert workflow.compare(a, b, "page", original=original).page.is_file()


def test_example_init_and_check():
    checked = workflow.check(workflow.example("study"))
    years = sorted(checked.project.landuse)
    assert checked.project.synthetic and checked.tables["Maps"]["year"].tolist() == years
    own = landcal.load(workflow.init(sorted(Path("study").glob("landuse_*.tif")), "own"))
    np.testing.assert_array_equal(own.map(years[0]), checked.project.map(years[0]))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_cancelled_calibration_leaves_earlier_results_and_resumes(project, out, threads):
    study, before, stop = landcal.load(project), contents(out), threading.Event()

    def midway(event):
        if event.text == "Refining the rules" and event.done:
            stop.set()

    with landcal.parallel(threads=threads):
        with pytest.raises(landcal.CancelledError):
            workflow.calibrate(study, out, seed=1, progress=midway, cancel=stop)
        after, journals = contents(out), []
        journal = after.pop("journal.jsonl")
        assert after == before and journal.count(b"\n") > 2

        def watch(event):
            if event.text == "Refining the rules":
                journals.append((out / "journal.jsonl").read_bytes())

        resumed = workflow.calibrate(study, out, seed=1, progress=watch)
    assert journals[0] == journal  # neither begun again nor scored twice
    assert contents(resumed.written[0]) == contents(workflow.calibrate(study, "whole", seed=1).written[0])
    assert not (out / "journal.jsonl").exists()


def test_another_thread_cancels_a_run_whose_results_are_all_but_in_place(project, out):
    before, stop, reached = contents(out), threading.Event(), threading.Event()

    def pause(event):
        if (event.kind, event.text) == ("ended", "Writing the report"):
            reached.set()
            stop.wait(60)

    threading.Thread(target=lambda: reached.wait(60) and stop.set(), daemon=True).start()
    with pytest.raises(landcal.CancelledError):
        workflow.run(project, out, seed=1, progress=pause, cancel=stop)
    after = contents(out)
    assert after.pop("journal.jsonl") and after == before


def test_cancelling_validation_does_not_replace_the_model(project, first, out, monkeypatch):
    before, stop = contents(out), threading.Event()
    monkeypatch.setattr(landcal, "calibrate", lambda *_, **__: stop.set() or replace(first[0].model, alpha=2))
    with pytest.raises(landcal.CancelledError):
        workflow.run(project, out, cancel=stop)
    assert contents(out) == before


def test_cancelling_reaches_jobs_on_threads_and_spares_later_work():
    stop, both, begun, finished = threading.Event(), threading.Barrier(2), [], []

    def job(number):
        begun.append(number)
        both.wait(60)
        stop.set()
        finished.extend(on_threads(abs, [number]))  # as each year of a run does

    with landcal.parallel(threads=2):
        with pytest.raises(landcal.CancelledError), monitored(cancel=stop):
            list(on_threads(job, range(10)))
        assert list(on_threads(abs, [-1, -2, -3])) == [1, 2, 3]
    assert (sorted(begun), finished) == ([0, 1], [])
