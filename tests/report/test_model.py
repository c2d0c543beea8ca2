from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import awkward
import numpy as np
import pytest

import landcal
from landcal.cli import findings
from landcal.io.results import checksum
from landcal.potential.interface import PotentialTerm
from landcal.report import model_sections
from landcal.report import regional as regional_sections
from landcal.report.methods import REFERENCES, methods, of_validation, prior_note
from landcal.study.layers import Driver
from landcal.study.model import Access, Curve
from landcal.study.prior import Prior

PROJECT = awkward.study(validation={"runs": 1, "horizon": 2}, calibration={"objective": "fuzzy_kappa"})
FUNCTION = PROJECT.legend.names[PROJECT.legend.functions[0]]


class Staying(landcal.Potentials):
    def values(self, step):
        return (step.landuse == step.classes[:, None, None]).astype(float)


class Own(landcal.PotentialModel):
    def start(self, project, model, year, seed):
        return Staying()

    def terms(self, model):
        return [
            PotentialTerm(FUNCTION, "habit", "its own cells"),
            PotentialTerm(FUNCTION, "surroundings", "bustle", Curve((0, 1), (0, 2))),
        ]


def test_the_rule_chart_shows_the_wide_terms(saved_report):
    labels = set(ElementTree.parse(saved_report / "figures" / "rules.svg").getroot().itertext())
    assert "log odds" in labels
    assert any("its own enrichment within" in label or "its own share" in label for label in labels)


def test_a_users_model_is_shown_by_its_terms():
    model = landcal.Model(potential=Own(), allocation="optimal")
    report = landcal.validation_report(landcal.validate(PROJECT, model))
    *_, chart, _, others = next(section.blocks for section in report.sections if section.title == "Rules")
    assert b"bustle" in chart.drawing.svg() and [row[2].text for row in others.rows] == ["its own cells"]
    assert report.sheets["Rules"].empty and "cannot be saved" in report.html
    with pytest.raises(landcal.InputError, match="terms of Own name none"):
        landcal.sensitivity(PROJECT, model)


def test_a_classic_model_says_when_no_driver_acts():
    project = replace(
        PROJECT, drivers={"road": Driver({2000: np.ones(awkward.SHAPE, np.float32)}, "distance")}
    )
    for links, idle in (((), True), ((Access(FUNCTION, "road", 5),), False)):
        said = model_sections.rules(landcal.Model(accessibility=links), project)[0].sentences
        assert said[-1].startswith("No driver has any effect") == idle


def test_the_prior_is_named_only_where_it_was_used(validation):
    assert any("docs/fitted.md" in sentence for sentence in validation.summary)
    assert not prior_note(validation.project, landcal.Model())
    assert not prior_note(replace(validation.project, prior=Prior()), validation.model)


def test_the_methods_cite_what_was_run(validation):
    text, cited = methods(validation.project, validation.model, of_validation(validation))
    authors = {entry.partition(",")[0] for entry in cited.sentences}
    assert {"McFadden", "Brier", "Engelen"} <= authors and "Glover" not in authors
    assert "coupled to the automaton" in text.sentences[1]
    searched = landcal.Model(fitted_until=2004, log={"attempts": validation.scores.head(7)})
    text, cited = methods(PROJECT, searched)
    assert "of 7 attempts, on Fuzzy Kappa" in text.sentences[0]
    assert {entry.partition(",")[0] for entry in cited.sentences} == {"White", "Glover", "Straatman"}
    listed = (Path(__file__).parents[2] / "docs" / "references.md").read_text("utf-8").replace("*", "")
    assert [entry for entry in REFERENCES.values() if entry not in listed] == []


def test_the_record_has_the_model_and_the_options_that_were_used(validation):
    project, model = validation.project, validation.model
    blocks = model_sections.reproduction(project, 3, model, {"runs": 10, "end": 2030, "start": None})
    record = {name.text: value.text for name, value in blocks[1].rows}
    assert (record["validation.runs"], record["command.end"]) == ("10", "2030")
    assert record["model.checksum"] == checksum(project, model) and "command.start" not in record


def test_the_terminal_shows_the_objective_and_the_brier_skill(capsys):
    findings.verdict(landcal.validate(PROJECT))
    rows = [line.strip().partition("  ")[0] for line in capsys.readouterr().out.splitlines()]
    assert {"Fuzzy Kappa", "Brier skill"} <= set(rows)


def test_the_regional_parameters_are_explained_and_follow_an_edit(validation):
    regional = validation.model.regional
    name, sector = next(iter(regional.sectors.items()))
    density = sector.density.model_copy(update={"lasting": 0.75, "trend": 0.00012, "decline": 0.0})
    edited = replace(validation.model, regional=regional.changed(name, density=density))
    block = regional_sections.fit(edited)[-1]
    assert [cell.text for cell in block.header] == ["Parameter", *regional.sectors]
    shown = {row[0].text: row[1].text for row in block.rows if row[0].note}
    assert [shown[f"density_{key}"] for key in ("lasting", "trend", "decline")] == ["0.75", "0.00012", "0"]
    assert len(shown) == len(sector.attractiveness.model_dump()) + len(density.model_dump()) - 1  # its year
