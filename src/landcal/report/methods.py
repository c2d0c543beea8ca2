"""A short methods text with its references, filled in from what was run. Nothing here draws."""

from collections.abc import Iterator
from importlib.metadata import version

from landcal.calibration.likelihood.prior import shipped_prior
from landcal.metrics.verdict import RESAMPLES
from landcal.potential.classic import is_classic
from landcal.potential.fitted.model import FittedPotentialModel, is_fitted
from landcal.report.blocks import Block, Prose
from landcal.report.wording import allocator_name, listed, random_term, title
from landcal.simulation.coupling import is_coupled
from landcal.study.compatibility import only_regions_fitted
from landcal.study.model import Model
from landcal.study.project import Project
from landcal.validation.result import Validation

# By how the text cites them. Each is in docs/references.md.
REFERENCES = {
    "White and Engelen 1993": "White, R. and Engelen, G. (1993). Cellular automata and fractal urban form: "
    "a cellular modelling approach to the evolution of urban land-use patterns. Environment and Planning A "
    "25(8), 1175-1199",
    "White et al. 1997": "White, R., Engelen, G. and Uljee, I. (1997). The use of constrained cellular "
    "automata for high-resolution modelling of urban land-use dynamics. Environment and Planning B 24(3), "
    "323-343",
    "Engelen et al. 2003": "Engelen, G., White, R. and de Nijs, T. (2003). Environment Explorer: spatial "
    "support system for the integrated assessment of socio-economic and environmental policies in the "
    "Netherlands. Integrated Assessment 4(2)",
    "McFadden 1974": "McFadden, D. (1974). Conditional logit analysis of qualitative choice behavior. In P."
    " Zarembka (ed.), Frontiers in Econometrics, 105-142",
    "Straatman et al. 2004": "Straatman, B., White, R. and Engelen, G. (2004). Towards an automatic "
    "calibration procedure for constrained cellular automata. Computers, Environment and Urban Systems "
    "28(1-2), 149-170",
    "Glover 1989": "Glover, F. (1989). Tabu search, part I. ORSA Journal on Computing 1(3), 190-206",
    "Kirkpatrick et al. 1983": "Kirkpatrick, S., Gelatt, C. D. and Vecchi, M. P. (1983). Optimization by "
    "simulated annealing. Science 220(4598), 671-680",
    "Arnold and Hansen 2010": "Arnold, D. V. and Hansen, N. (2010). Active covariance matrix adaptation for"
    " the (1+1)-CMA-ES. GECCO, 385-392",
    "van Vliet et al. 2011": "van Vliet, J., Bregt, A. K. and Hagen-Zanker, A. (2011). Revisiting Kappa to "
    "account for change in the accuracy assessment of land-use change models. Ecological Modelling 222(8), "
    "1367-1375",
    "van Vliet et al. 2013": "van Vliet, J., Hagen-Zanker, A., Hurkens, J. and van Delden, H. (2013). A "
    "fuzzy set approach to assess the predictive accuracy of land use simulations. Ecological Modelling, "
    "32-42",
    "Pontius et al. 2008": "Pontius, R. G., Boersma, W., Castella, J.-C. and others (2008). Comparing the "
    "input, output, and validation maps for several models of land change. The Annals of Regional Science "
    "42(1), 11-37",
    "Brier 1950": "Brier, G. W. (1950). Verification of forecasts expressed in terms of probability. "
    "Monthly Weather Review 78(1), 1-3",
    "Pontius and Si 2014": "Pontius, R. G. and Si, K. (2014). The total operating characteristic to measure"
    " diagnostic ability for multiple thresholds. International Journal of Geographical Information Science"
    " 28(3), 570-583",
    "Hagen-Zanker and Lajoie 2008": "Hagen-Zanker, A. and Lajoie, G. (2008). Neutral models of landscape "
    "change as benchmarks in the assessment of model performance. Landscape and Urban Planning 86(3-4), "
    "284-296",
    "McGarigal et al. 2012": "McGarigal, K., Cushman, S. A. and Ene, E. (2012). FRAGSTATS v4: Spatial "
    "Pattern Analysis Program for Categorical and Continuous Maps",
}
_OPTIMISERS = {
    "golden_section": "golden-section search",
    "mutation": "an evolution strategy (Arnold and Hansen 2010)",
    "annealing": "simulated annealing (Kirkpatrick et al. 1983)",
}


def methods(project: Project, model: Model, *further: str) -> list[Block]:
    """Paragraphs on the model and its calibration, then any `further` ones, and the works that they cite."""
    parts = (
        [*_automaton(project, model), *_calibration(project, model)] if project.landuse else [],
        _regional(project, model) if project.has_activities else [],
    )
    text = [paragraph for paragraph in (*map(" ".join, parts), *further) if paragraph]
    text[0] = f"The study used landcal {version('landcal')}. {text[0]}"
    cited = [entry for name, entry in REFERENCES.items() if name in " ".join(text)]
    return [Prose(text), *([Prose(sorted(cited, key=str.casefold), "References")] if cited else [])]


def prior_note(project: Project, model: Model) -> str:
    """Empty unless the model was fitted with a prior that has seen other cases."""
    if not (is_fitted(model) and (cases := (project.prior or shipped_prior()).cases)):
        return ""
    named = listed(cases) if project.prior else "named in the manual's docs/fitted.md"
    return (
        f"The model also draws on what was learnt from {len(cases)} study areas ({named}). "
        "If this is one of them, the validation is no clean test."
    )


def _automaton(project: Project, model: Model) -> Iterator[str]:
    yield (
        f"Land use was simulated in yearly steps on {project.valid(min(project.landuse)).sum():,} cells in "
        f"{len(project.legend)} classes by a constrained cellular automaton (White et al. 1997), with "
        f"{allocator_name(model)} allocation of each year's demand."
    )
    if isinstance(fitted := model.potential, FittedPotentialModel):
        kinds = {"surroundings": "the wider surroundings", "memory": "recent change", "driver": "drivers"}
        parts = [words for kind, words in kinds.items() if any(own.kind == kind for own in model.effects)]
        yield (
            "The potentials were the log odds of each transition (McFadden 1974), as a sum of curves of "
            f"{listed([f'the classes within {model.radius} cells', *parts])}, renewed from the simulated map "
            f"every {fitted.refresh} years."
        )
        if model.alpha and model.amplitude:
            resampled = ", and takes its curves from a spatial block resample" * bool(fitted.deviations)
            yield f"A realisation adds Gumbel errors that are alike nearby and last in time{resampled}."
    elif is_classic(model):
        yield (
            f"The potentials came from distance-decay rules within {model.radius} cells (White and Engelen "
            f"1993){' and site effects' * bool(model.effects)}, with {random_term(model)}."
        )
    else:
        yield f"The potentials came from the study's own model, {type(model.potential).__name__}."
    if drivers := dict.fromkeys(own.layer for own in model.effects if own.kind == "driver"):
        yield f"The drivers with an effect were {listed(drivers)}."
    inputs = {
        "suitability": project.suitability,
        "accessibility": model.accessibility,
        "zoning": project.zoning,
    }
    if (is_classic(model) or is_fitted(model)) and (used := [name for name in inputs if inputs[name]]):
        scaled = "odds" if is_fitted(model) else "potentials"
        yield f"The {scaled} were multiplied by factors for {listed(used)}."


def _calibration(project: Project, model: Model) -> Iterator[str]:
    if only_regions_fitted(model, project):
        yield "The land-use rules were not calibrated by landcal."
    elif model.rules_fitted_until is None:
        yield "The model was not calibrated by landcal."
    elif is_fitted(model):
        yield f"The curves were fitted by penalised likelihood to maps up to {model.fitted_until}."
        yield from filter(None, [prior_note(project, model)])
    elif len(attempts := model.log.get("attempts", ())):
        yield (
            f"The rules were fitted to maps up to {model.fitted_until} by a tabu search (Glover 1989; "
            f"Straatman et al. 2004) of {len(attempts):,} attempts, "
            f"on {title(project.calibration.objective)}."
        )
    else:
        yield f"The model was calibrated on data up to {model.fitted_until}."


def _regional(project: Project, model: Model) -> Iterator[str]:
    if not (model.regional and project.regions):
        yield "Each region kept its share of the national total of each activity."
        return
    coupled = ", coupled to the automaton through the demand for land" * is_coupled(project, model)
    yield (
        f"National totals of activity were shared among {len(project.regions.ids)} regions by a spatial "
        f"interaction model (Engelen et al. 2003){coupled}."
    )
    searched = {method for table in model.log.values() for method in table.get("method", ())}
    if used := [words for method, words in _OPTIMISERS.items() if method in searched]:
        yield f"It was fitted to data up to {model.regional.year} by {listed(used)}."
    for name, sector in model.regional.sectors.items():
        variants = (
            f"{title(variant)} ({weight:.2g})" for variant, weight in sector.variants.items() if weight
        )
        yield f"The variants for {name}, with their weights: {listed(variants)}."


def of_validation(result: Validation) -> str:
    """The paragraph on how the model was judged."""
    spans = listed(
        f"{start}-{end} ({period})" for period, (start, end) in sorted(result.project.periods.items())
    )
    text = [f"The model was scored over {spans}, each time from the period's first year."]
    if result.periods:
        last = result.periods[max(result.periods)]
        assert last.change
        chances = "as counted over the realisations" if last.change.counted else "as the model works them out"
        text += [
            "The run without randomness was scored by Kappa Simulation (van Vliet et al. 2011), Fuzzy Kappa "
            "Simulation (van Vliet et al. 2013) and the Figure of Merit (Pontius et al. 2008); "
            f"{last.runs} realisation{'s' * (last.runs > 1)} by clumpiness (McGarigal et al. 2012) and the "
            f"compactness and leapfrog share of change; and the chances of change, {chances}, by the Brier "
            "skill (Brier 1950) and the Total Operating Characteristic (Pontius and Si 2014).",
            "The benchmarks were no change, Random Constraint Match and Growing Clusters (Hagen-Zanker and "
            f"Lajoie 2008). Differences from them were tested on {RESAMPLES:,} resamples of blocks of "
            f"{last.change.block} by {last.change.block} cells.",
        ]
    if result.regional:
        text += ["Regions were scored by the growth not captured, against Constant Share and a damped trend."]
    return " ".join(text)
