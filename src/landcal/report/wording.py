"""How measures, predictors and numbers are written for a reader."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from landcal.metrics.definitions import MEASURES, Direction, Measure
from landcal.regional.scores import apart_from
from landcal.study.compatibility import last_year_seen, only_regions_fitted
from landcal.study.model import Model
from landcal.study.project import Period, Project


class Definition(NamedTuple):
    """The words for a predictor, a column, or a measure of something other than a whole map."""

    title: str
    meaning: str
    better: Direction = None


Terms = Mapping[str, Definition | Measure]
SYNTHETIC = "These data are synthetic: they were generated from known rules, and describe no real place."
TERMS: Terms = {
    "growth_not_captured": Definition(
        "Growth not captured",
        "The regions' summed error, in percent of their summed observed change; 0 is perfect.",
        "lower",
    ),
    "land_growth_not_captured": Definition(
        "Land growth not captured",
        "The summed error in the cells that a sector takes up in each region, in percent of their change.",
        "lower",
    ),
    "brier_skill": Definition(
        "Brier skill",
        "How good the chances of change are: 1 if perfect, 0 for giving every cell the observed share.",
        "higher",
    ),
    "toc_area": Definition(
        "TOC area",
        "How often a cell that changed had a higher chance than one that stayed; 0.5 by luck.",
        "higher",
    ),
    "deviance_explained": Definition(
        "Deviance explained",
        "McFadden's R squared of the study's own curves, against each transition's base rate.",
        "higher",
    ),
    "constant_share": Definition("Constant Share", "Each region keeps its share of the national total."),
    "damped_trend": Definition(
        "Damped trend", "Each region's share goes on changing, at part of its past rate."
    ),
    "land_trend": Definition("Land trend", "Each region's cells go on changing at their past rate."),
    "structure": Definition("Structure", "The regional model without a fit factor for each region."),
    "structure_with_fit_factors": Definition(
        "Structure with fit factors", "The regional model with a factor for each region's own record."
    ),
    "mad": Definition("Mean absolute deviation", "The mean size of the regions' errors (MAD).", "lower"),
    "msep": Definition(
        "Mean squared error", "The mean of their squares, which stresses large misses (MSEP).", "lower"
    ),
    "relative_error": Definition(
        "Relative error", "The summed absolute error, in percent of the observed total.", "lower"
    ),
    "r_squared": Definition(
        "R squared", "Variance explained; differences in size alone keep it near 1.", "higher"
    ),
    "r_squared_of_growth": Definition(
        "R squared of growth",
        "The same for the regions' change; below 0, their mean change is a better guess.",
        "higher",
    ),
    "coverage": Definition("Coverage", "The share of regions inside the model's 95% prediction interval."),
    "aicc": Definition(
        "AICc", "Akaike's criterion for small samples: misfit plus a charge for parameters.", "lower"
    ),
    "sign_p": Definition("p", "How often luck alone would give so uneven a count of wins and losses."),
    "lead": Definition("Years ahead", "The years since the start of the run."),
    "p": Definition("p", "How often luck alone would give a difference as large."),
    "objective": Definition(
        "Objective",
        "What the rules are fitted to: a measure of location, less a charge for errors of pattern.",
        "higher",
    ),
    "lr_statistic": Definition(
        "Likelihood ratio", "The statistic of the test against the next simpler variant."
    ),
    "lr_p": Definition("p", "How often luck alone would give so large a ratio."),
    "mu_star": Definition("Mu*", "The mean size of a parameter's effect on the score."),
    "mu_star_conf": Definition("Mu* ±", "Half the width of the 95% interval of mu*."),
    "producers_accuracy": Definition(
        "Producer's accuracy", "The share of a class's observed cells that were simulated as it.", "higher"
    ),
    "users_accuracy": Definition(
        "User's accuracy", "The share of a class's simulated cells that were observed as it.", "higher"
    ),
    "fuzzy_accuracy": Definition(
        "Fuzzy accuracy", "The mean fuzzy similarity over a class's observed cells.", "higher"
    ),
    "clumpiness": Definition(
        "Clumpiness", "How a class's cells adjoin: -1 apart, 0 at random, 1 in one clump."
    ),
    "rank_size_slope": Definition(
        "Rank-size slope", "The slope of log cluster size on log rank; steeper when a few clusters dominate."
    ),
    "fractal_dimension": Definition(
        "Fractal dimension", "How cluster perimeter grows with area: 1 for plain shapes, 2 for ragged ones."
    ),
    "enrichment": Definition(
        "Enrichment factor", "How common a class is at a distance, relative to the whole map (log10)."
    ),
    "model": Definition("Model", "The model under test."),
    "model_without_memory": Definition(
        "Model without memory", "The model without the site effects that remember where change happened."
    ),
    "first_realisation": Definition(
        "First realisation", "The one of the model's realisations that is saved."
    ),
    "no_change": Definition("No change", "The period's first map, unchanged."),
    "random_constraint_match": Definition(
        "Random Constraint Match", "Meets the same demand with the fewest changed cells, placed at random."
    ),
    "growing_clusters": Definition(
        "Growing Clusters", "The same number of changes, placed at the edges of the growing classes."
    ),
    **MEASURES,
}

# Column headings whose key alone would say too little.
_HEADINGS = {
    "on": "Effect on",
    "of": "Effect of",
    "low": "Lower bound",
    "high": "Upper bound",
    "rival": "Naive predictor",
    "wins": "Regions won",
    "losses": "Regions lost",
    "initial": "At the start",
    "at_least": "Chance of at least",
    "under": "And under",
    "chance": "Mean chance",
    "changed": "Share that changed",
    "possible": "The model can make it",
    "at_0_before": "In the cell, before",
    "at_0_after": "In the cell, after",
    "around_before": "Around it, before",
    "around_after": "Around it, after",
    "all_cells": "With all cells",
    "without_dubious": "Without the dubious cells",
    "wanted": "Cells wanted",
    "placed": "Cells placed",
    "relative_error": "Relative error, %",
    "mu_star": "Mean size of effect (mu*)",
    "mu_star_conf": "Its 95% margin",
    "mu": "Mean effect",
    "sigma": "Spread of effect",
    "open_low": "Open below",
    "open_high": "Open above",
}


def column_title(key: str) -> str:
    """The name of a column."""
    return _HEADINGS.get(key) or title(key)


def terms_with(further: Iterable[Measure]) -> Terms:
    return {**TERMS, **{measure.name: measure for measure in further}}


def title(key: str, terms: Terms = TERMS) -> str:
    """The name of a measure, predictor or column."""
    return terms[key].title if key in terms else key.replace("_", " ").capitalize()


def listed(items: Iterable[str], word: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {word} {last}" if others else last


def all_sectors(sectors: Iterable[str]) -> str:
    """What to call the pool of some sectors."""
    return apart_from(sectors, "All sectors")


def decimals_of(measure: str) -> int:
    """Counts of cells have no decimals, and percentages one."""
    if measure in ("gross_change", "observed_gross_change", "hits", "wrong_hits", "misses", "false_alarms"):
        return 0
    return 1 if measure.endswith("not_captured") else 3


def number(value: float, places: int = 3) -> str:
    """A number with thousands separated, or the word for NaN."""
    return "undefined" if math.isnan(value) else f"{value:z,.{places}f}".replace("inf", "infinite")


def amount(value: float, sign: str = "", places: int | None = None) -> str:
    if places is None:
        places = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 3
    return f"{value:{sign},.{places}f}" if round(value, places) else "0"


def p_value(value: float) -> str:
    """No test gives a probability of 0, so a small one is not rounded to it."""
    return "< 0.001" if value < 0.001 else number(value)


def counts_people(project: Project, model: Model, sector: str) -> bool:
    """Whether a sector is residents, and not jobs."""
    told = model.regional.sector(sector).residents if model.regional else None
    return project.calibration.regional.is_population(sector) if told is None else told


def brief(name: str, width: int) -> str:
    """A name cut to fit a label, without the control characters that SVG forbids."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= width else name[: width - 1] + "…"


def period_label(project: Project, period: Period) -> str:
    start, end = project.periods[period]
    return f"{period.capitalize()} {start}-{end}"


def fitted(model: Model, project: Project) -> str:
    until = last_year_seen(model, project)
    if only_regions_fitted(model, project):
        return f"regional model fitted up to {until}, rules not calibrated"
    return "model not calibrated" if until is None else f"model fitted up to {until}"


def allocator_name(model: Model) -> str:
    return model.allocation if isinstance(model.allocation, str) else type(model.allocation).__name__


def random_term(model: Model) -> str:
    """Of a classic model."""
    if not (model.alpha and model.amplitude):
        return "no random term"
    return f"a random term (alpha {model.alpha:.3g}, amplitude {model.amplitude:.3g})"


def facts(project: Project) -> list[str]:
    """A project's periods and size, for the line under its name."""
    found = [period_label(project, period) for period in sorted(project.periods)]
    if project.landuse:
        found += [f"{project.valid(min(project.landuse)).sum():,} cells", f"{len(project.legend)} classes"]
    return found + ([f"{len(project.regions.ids)} regions"] if project.regions else [])
