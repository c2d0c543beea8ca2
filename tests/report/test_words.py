"""What the pages say first, in which order, and how they lead to each other."""

import re
from dataclasses import replace

import pandas as pd
from regional_cases import country

import landcal
from landcal.report.blocks import table
from landcal.study.project import Scenario


def test_people_and_jobs_in_the_wrong_region_are_counted_once():
    counts = {"population": [[100] * 4, [130, 70, 110, 90]], "jobs": [[50] * 4, [55, 45, 50, 50]]}
    said = landcal.validate(country(counts, periods={"validation": (2000, 2001)})).headline
    assert said[2].startswith(
        "Of 400 people in 2001, the model put 40 in the wrong region, and the best naive"
    )
    assert said[3].startswith("Of 200 jobs in 2001, the model put 5 in the wrong region")
    assert said[2].endswith("The model's forecast is the same.")


def test_scenarios_without_maps_are_compared_in_people():
    project = country({"population": [[100] * 4, [160, 80, 80, 80]]}, periods={"validation": (2000, 2001)})
    totals = {"trend": 400, "boom": 800}
    scenarios = {
        name: Scenario(2003, totals=pd.DataFrame({"sector": ["population"], "year": 2003, "value": total}))
        for name, total in totals.items()
    }
    assert landcal.simulate_scenarios(replace(project, scenarios=scenarios)).summary[0] == (
        "By 2003 under “boom”, the regions together have 400 more people than under “trend”. "
        "The largest difference is in R0: +160."
    )


def test_the_first_section_is_plain_and_the_rest_is_an_appendix(validation):
    report = landcal.validation_report(validation)
    assert [section.title for section in report.sections if not section.appendix] == [
        "Verdict",
        "Maps",
        "Regions",
    ]
    assert " ".join(report.summary) == " ".join(validation.headline)
    assert all(
        sentence in report.html for sentence in validation.summary if not re.search("['\"<>&]", sentence)
    )
    assert not re.search("(beats|loses to|from|and) no change", repr(validation))


def test_a_small_p_is_not_rounded_to_zero():
    (block,) = table("", "", pd.DataFrame({"sign_p": [1e-9, 0.0009, 0.04]}))
    assert [row[0].text for row in block.rows] == ["< 0.001", "< 0.001", "0.040"]
