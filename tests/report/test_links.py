"""The two pages link to each other exactly while one folder has both."""

import re
from dataclasses import replace

import awkward
import pytest

import landcal
from landcal import workflow

PROJECT = awkward.study(validation={"runs": 1, "horizon": 0}, scenarios={})
BOTH = {"report.html": ["scenarios.html"], "scenarios.html": ["report.html"]}


@pytest.fixture(scope="module")
def checked():
    return landcal.validation_report(landcal.validate(PROJECT))


@pytest.fixture(scope="module")
def futures():
    return landcal.simulate_scenarios(PROJECT, end=2008)


def links(folder):
    """Those that show, by page."""
    shown = r'<p class="facts link"><a href="(.*?)"'
    return {page.name: re.findall(shown, page.read_text("utf-8")) for page in folder.glob("*.html")}


def test_the_report_gains_its_link_when_scenarios_follow(tmp_path):
    workflow.validate(PROJECT, tmp_path)
    assert links(tmp_path) == {"report.html": []}
    workflow.simulate(PROJECT, tmp_path, end=2008)
    assert links(tmp_path) == BOTH


def test_a_page_that_moves_to_the_earlier_results_alone_loses_its_link(checked, futures, tmp_path):
    for report in (futures, checked, checked):
        report.save(tmp_path)
    (earlier,) = (tmp_path / "earlier").iterdir()
    assert (links(tmp_path), links(earlier)) == (BOTH, {"report.html": []})


def test_pages_of_different_models_are_not_linked(checked, futures, tmp_path):
    checked.save(tmp_path)
    futures.save(tmp_path)
    replace(futures, origin=(PROJECT, replace(PROJECT.model, alpha=0.123))).save(tmp_path)
    (earlier,) = (tmp_path / "earlier").iterdir()
    assert (links(tmp_path), links(earlier)) == ({"scenarios.html": []}, BOTH)


def test_someone_elses_page_is_neither_linked_nor_touched(checked, tmp_path):
    (tmp_path / "scenarios.html").write_text("mine", encoding="utf-8")
    checked.save(tmp_path)
    assert links(tmp_path) == {"report.html": [], "scenarios.html": []}
    assert (tmp_path / "scenarios.html").read_text("utf-8") == "mine"


def test_the_reader_sees_the_link_only_if_it_leads_somewhere(opened, checked, futures, tmp_path):
    page = checked.save(tmp_path)
    assert not opened(page).locator(".link").is_visible()
    futures.save(tmp_path)
    assert opened(page).locator(".link").is_visible()
