"""`validate`, `compare_maps`, `long_run` and `sensitivity` as users call them: numbers with sentences.

Nothing here draws, so these functions do not load the page templates.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np
import pandas as pd

from landcal.potential.fitted.model import is_fitted
from landcal.regional.activities import counted_span
from landcal.report import sentences
from landcal.report.methods import prior_note
from landcal.report.wording import counts_people, listed, number, terms_with, title
from landcal.simulation.coupling import has_both_levels, is_coupled
from landcal.study.compatibility import last_year_seen, only_regions_fitted
from landcal.study.model import Model
from landcal.study.project import Period, Project
from landcal.validation import long_run as long_runs
from landcal.validation import maps
from landcal.validation import sensitivity as screening
from landcal.validation import validate as validation
from landcal.validation.long_run import BAND
from landcal.validation.naive import NAIVE
from landcal.validation.regional import RegionalValidation
from landcal.validation.result import Comparison, DataQuality, Findings, LongRun, Sensitivity, Validation

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _with_words(
    compute: Callable[Arguments, Result], describe: Callable[[Result], Result]
) -> Callable[Arguments, Result]:
    """`compute`, with its signature and docstring, giving a result that `describe` has put sentences in."""

    @wraps(compute)
    def described(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return describe(compute(*args, **kwargs))

    described.__module__ = __name__  # where pickle looks for it
    return described


def _describe_validation(result: Validation) -> Validation:
    project, model = result.project, result.model
    whens = {p: f"in {project.years(p)[0]}-{project.years(p)[-1]}" for p in sorted(result.periods)}
    periods = {p: _describe_comparison(result.periods[p], when) for p, when in whens.items()}
    main: tuple[str, ...] = ()
    on_maps: list[str] = []
    if periods:
        *earlier, last = periods
        main, details = _on_change(periods[last], whens[last])
        main += tuple(filter(None, [prior_note(project, model)]))
        on_maps = [*main, *details, *(_fit(periods[p], whens[p]) for p in earlier)]
    regional = result.regional and describe_regions(result.regional, project, model)
    findings = Findings(
        caveats=tuple(_caveats(project, model)),
        test=(" ".join(_test(project, model)), sentences.NAIVE_MEANS),
        maps=tuple(filter(None, on_maps)),
        regions=regional.summary if regional else (),
        main=main + (regional.headline if regional else ()),
    )
    run = result.long_run and _describe_long_run(result.long_run)
    quality = result.quality and _describe_quality(result.quality, len(project.landuse))
    return replace(
        result, periods=periods, long_run=run, quality=quality, regional=regional, findings=findings
    )


def _test(project: Project, model: Model) -> Iterator[str]:
    """What the model was asked, in the last period."""
    period = max(project.periods)
    span, until = "{}-{}".format(*project.periods[period]), last_year_seen(model, project)
    subject = "The regional model" if only_regions_fitted(model, project) else "The model"
    if until is None or period != "validation" or validation.was_fitted_on(project, model, period):
        fitted = "not calibrated by landcal" if until is None else f"fitted to the years up to {until}"
        yield f"{subject} was {fitted}. It was run over {span}, and compared with what really happened."
        if period == "validation":
            yield "That comparison is the validation."
    else:
        yield (
            f"{subject} was fitted to the years up to {until}. It then had to forecast {span}, years that it "
            "had not seen, and was compared with what really happened. That test is the validation."
        )
    given = ["the total for all regions together"] * project.has_activities
    if project.landuse and not is_coupled(project, model):
        given.insert(0, "how much land the main uses needed")
    yield f"It was told {listed(given)}, and had to say where the change would be."


def _when(period: Period, years: tuple[int, int]) -> str:
    return f"In {period} ({years[0]}-{years[-1]})"


def _caveats(project: Project, model: Model) -> list[str]:
    found = []
    if "validation" not in project.periods:
        found.append(
            "The project has no validation period, so these scores show the fit and are no forecast."
        )
    elif validation.was_fitted_on(project, model, "validation"):
        until = last_year_seen(model, project)
        found.append(
            f"This validation is no test: the model was fitted on data up to {until}, "
            f"and the validation period starts in {project.periods['validation'][0]}."
        )
    if project.landuse and model.rules_fitted_until is None and model.regional and model.regional.year:
        found.append(
            "Only the regional part of this model was calibrated"
            f"{'' if project.has_activities else ', and this project does not use it'}. "
            f"Its land-use rules are {'as they were given' if model.rules else 'the plain defaults'}."
        )
    if has_both_levels(project) and not is_coupled(project, model):
        found.append(
            "The model has no regional part, so its maps are told each function's observed total, and its "
            "regions follow Constant Share. Calibrate it to couple the two."
        )
    return found


def _whole_map(result: Comparison) -> pd.DataFrame:
    return (
        result.scores[result.scores["subject"] == ""].set_index(["measure", "predictor"])["value"].unstack()
    )


def _on_change(result: Comparison, when: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The chief sentences, and the others."""
    assert result.change
    scores, verdict = _whole_map(result), result.change.verdict
    main = sentences.on_change(scores, verdict, when, terms_with(result.measures))
    return main, sentences.map_details(scores["model"], verdict, when)


def _fit(result: Comparison, when: str) -> str:
    assert result.change
    return sentences.contest(result.change.verdict, f"{when}, the calibration period")


def _describe_comparison(result: Comparison, when: str = "between the maps") -> Comparison:
    if result.change is None:
        return replace(result, summary=sentences.without_original(_whole_map(result)["model"]))
    (first, *main), details = _on_change(result, when)
    return replace(result, summary=(f"{first} {sentences.NAIVE_MEANS}", *main, *details))


def _misplaced(result: RegionalValidation, project: Project, model: Model) -> Iterator[str]:
    """A sentence on the residents and one on the jobs, in the last period."""
    rows = result.predictions[result.predictions["period"] == max(project.periods)]
    verdict = result.verdict[result.verdict["period"] == max(project.periods)]
    verdict = verdict[verdict["measure"] == "growth_not_captured"]
    people = {name: counts_people(project, model, name) for name in rows["sector"].unique()}
    # Several sectors of residents have no pooled verdict, and may overlap, so each stands alone.
    residents = [name for name in people if people[name]]
    for name in residents:
        unit = "people" if len(residents) == 1 else f"people ({name})"
        yield sentences.misplaced(rows[rows["sector"] == name], verdict[verdict["subject"] == name], unit)
    if jobs := [name for name in people if not people[name]]:
        pool = jobs[0] if len(jobs) == 1 else result.all_jobs if residents else ""
        yield sentences.misplaced(
            rows[rows["sector"].isin(jobs)], verdict[verdict["subject"] == pool], "jobs"
        )
    yield from sentences.lost_sectors(verdict, result.all_jobs)


def describe_regions(result: RegionalValidation, project: Project, model: Model) -> RegionalValidation:
    """The regional result with its headline and summary."""
    periods, statistics, unmet = sorted(project.periods, reverse=True), result.statistics, result.unmet
    verdicts = {period: result.verdict[result.verdict["period"] == period] for period in periods}
    last, *earlier = (
        sentences.of_regions(verdicts[p], result.all_jobs, _when(p, counted_span(project, p)))
        for p in periods
    )
    counted = list(_misplaced(result, project, model))
    summary = counted + last + sentences.regional_details(verdicts[periods[0]], result.all_jobs)
    if len(covered := statistics["coverage"][statistics["period"] == "validation"].dropna()):
        summary.append(
            f"The model's 95% prediction intervals hold {covered.mean():.0%} of the observed values."
        )
    summary += [said[0] for said in earlier]
    if len(unmet):
        most = (unmet["wanted"] - unmet["placed"]).groupby([unmet["period"], unmet["year"]]).sum().max()
        summary.append(
            f"In {unmet['region'].nunique()} of the regions not all demand for land fitted, by up to "
            f"{most:,.0f} cells in a year. Density rose there, or growth went elsewhere."
        )
    return replace(result, headline=tuple(counted or last), summary=tuple(summary))


def _describe_quality(result: DataQuality, maps: int) -> DataQuality:
    scores, every, summary = result.scores, result.findings.iloc[-1], ["No dubious changes were found."]
    if every["cells"]:
        summary = [
            f"{every['cells']:,} cells have a dubious change: {every['share_of_map']:.2%} of the map, and "
            f"{every['share_of_change']:.1%} of the cells that changed."
        ]
    summary += [
        f"Without them the model's {title(sentences.MAIN)} in {row.period} is {number(row.without_dubious)}, "
        f"against {number(row.all_cells)} with them."
        for row in scores[
            (scores["predictor"] == "model") & (scores["measure"] == sentences.MAIN)
        ].itertuples()
    ]
    if maps < 3:
        summary.append("It takes three maps to find cells that flip and flip back.")
    return replace(result, summary=tuple(summary))


def _describe_long_run(result: LongRun) -> LongRun:
    start, end = min(result.frames), max(result.frames)
    stopped = result.stopped and f"The long run stopped in {end}. {result.stopped}"
    return replace(result, summary=tuple(filter(None, (_drift(result.drift, start, end), stopped))))


def _drift(drift: pd.DataFrame, start: int, end: int) -> str:
    judged = drift[np.isfinite(drift[["value", "low"]].astype(float)).all(axis=1)]
    model = judged[judged["predictor"] == "model"]
    if model.empty:
        return ""
    astray = model[model["drifts"]]
    finding = "stays inside the band for every function"
    if len(astray):
        finding = f"drifts on {len(astray)} of {len(model)} checks, for {listed(astray['class'].unique())}"
    rivals = listed(
        f"{sentences.rival(name)} drifts on {judged['drifts'][judged['predictor'] == name].sum()}"
        for name in NAIVE[1:]
    )
    band = listed(f"{margin} for {title(measure).lower()}" for measure, margin in BAND.items())
    return (
        f"Run from {start} to {end}, the model's pattern {finding}; {rivals}. "
        "Each check is of one measure for one function, against a band: its range in the observed maps, "
        f"widened by {band}."
    )


def _describe_sensitivity(result: Sensitivity) -> Sensitivity:
    summary = _influence(
        result.morris, result.ranges, result.signs, "resamples" if is_fitted(result.model) else "folds"
    )
    if idle := set(result.left_out.itertuples(index=False)):
        remembered = {("site effect", e.on, e.layer) for e in result.model.effects if e.kind == "memory"}
        forgotten = remembered & idle or any(kind == "memory" for kind, *_ in idle)
        memory = " Memory acts only after the years that it remembers." if forgotten else ""
        left_out = f"Parameters that cannot act in the calibration period are left out: {len(idle)} here."
        summary += (left_out + memory,)
    return replace(result, summary=summary)


def _influence(
    morris: pd.DataFrame, ranges: pd.DataFrame, signs: pd.DataFrame, folds: str
) -> tuple[str, ...]:
    felt = morris[morris["mu_star"] > 0]
    if felt.empty:
        return ("No parameter changes the score within the span that was screened.",)
    leading = listed(f'"{name}"' for name in felt["parameter"].head(3))
    slight = (morris["mu_star"] < 0.1 * morris["mu_star"].max()).sum()
    sentences = [
        f"The score depends most on {leading}.",
        f"The effect is under a tenth of the largest for {slight} of the {len(morris)} parameters.",
        f"Of the {len(ranges)} most influential, {(ranges['low'] * ranges['high'] == 0).sum()} can be "
        "switched off alone with as good a fit.",
    ]
    counts = {folds: signs["folds"].max(), "calibrations with other seeds": signs["seeds"].max()}
    if fits := [f"{count} {kind}" for kind, count in counts.items() if count > 0]:
        sentences.append(
            f"The sign holds in all of {listed(fits)} for {signs['stable'].sum()} of {len(signs)} effects."
        )
    return tuple(sentences)


validate = _with_words(validation.validate, _describe_validation)
compare_maps = _with_words(maps.compare_maps, _describe_comparison)
long_run = _with_words(long_runs.long_run, _describe_long_run)
sensitivity = _with_words(screening.sensitivity, _describe_sensitivity)
