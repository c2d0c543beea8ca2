"""The parts of a report on the regional model."""

import pandas as pd

from landcal.io.spelling import file_names
from landcal.regional.scores import RIVALS
from landcal.report.blocks import Block, Cell, Chart, TableBlock, meanings, tabbed, table
from landcal.report.charts import PREDICTOR_COLOURS, by_predictor, distinct, in_years
from landcal.report.choropleth import choropleth
from landcal.report.drawing import Drawing, Series, Style, plot, short, span_of
from landcal.report.model_sections import logged
from landcal.report.scoreboards import regional_scoreboard
from landcal.report.wording import all_sectors, counts_people, title
from landcal.study.model import Model
from landcal.study.project import Period, Project
from landcal.study.regional_parameters import Density, RegionalModel, SectorModel
from landcal.validation.regional import RegionalValidation

_MANY_REGIONS = 50  # among more, a few large cities take up the whole colour scale
_MARKS: dict[str, Style] = {"constant_share": "rings", "model": "dots"}
_PARAMETERS = {
    "population": "Power of the residents within reach",
    "jobs": "Power of the jobs within reach",
    "own_sector": "Power of the same sector within reach",
    "density": "Power of the sector's activity per km²",
    "neighbourhood": "Power of the map's mean neighbourhood effect",
    "suitability": "Power of the map's mean suitability",
    "accessibility": "Power of the map's mean accessibility",
    "free_land": "Power of the share of the land that is free",
    "inertia": "Share that does not consider moving in a year",
    "reach": "Travel cost (km, without a table of costs) over which an influence falls to 37%",
    "move_reach": "Travel cost over which the will to move falls to 37%",
    "density_trend": "Yearly change in log activity per cell",
    "density_growth": "Share of growth that takes no new land",
    "density_crowding": "Further yearly change for each unit of the share of land in use above the map's",
    "density_decline": "Share of decline that gives up no land",
    "density_lasting": "Share of the change in land that goes on after the last map of the fit",
}


def _prediction_chart(rows: pd.DataFrame, unit: str) -> Drawing:
    """One sector in one period: growth and levels against the line of equality, and the errors."""
    growth, errors, level = [], [], []
    for predictor, style in _MARKS.items():
        own = rows[rows["predictor"] == predictor]
        initial, observed, predicted = own[["initial", "observed", "predicted"]].to_numpy(float).T
        names = [
            f"{region}. {title(predictor)}: {forecast:,.0f}, observed: {actual:,.0f} {unit}"
            for region, forecast, actual in zip(own["region"], predicted, observed, strict=True)
        ]
        marks = Series(
            title(predictor), PREDICTOR_COLOURS[predictor], style, predicted, observed, names=names
        )
        level.append(marks)
        growth.append(marks._replace(places=predicted - initial, values=observed - initial))
        errors.append(marks._replace(values=predicted - observed))
        if predictor == "model" and own["low"].notna().any():
            ends = predicted - own["high"], predicted - own["low"]
            errors.insert(0, Series("95% prediction interval", "#b9d3e6", "whiskers", predicted, *ends))
    x, y = f"predicted {unit}", f"observed {unit}"
    return Drawing(
        [
            plot(
                "Growth", f"predicted growth, in {unit}", f"observed growth, in {unit}", growth, diagonal=True
            ),
            plot("Error", x, f"predicted minus {y}", errors),
            plot(f"Level in {rows['year'].max()}", x, y, level, diagonal=True),
        ]
    )


def _errors(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each region, that with the model's largest error first."""
    model, naive = (
        rows[rows["predictor"] == name].set_index("region") for name in ("model", "constant_share")
    )
    error = model["predicted"] - model["observed"]
    columns = {
        "Observed": model["observed"].round(),
        "Observed growth": (model["observed"] - model["initial"]).round(),
        "Predicted growth": (model["predicted"] - model["initial"]).round(),
        "Error": error.round(),
        "Error, % of observed": (100 * error / model["observed"].where(model["observed"] > 0)).round(1),
        "Error of Constant Share": (naive["predicted"] - naive["observed"]).round(),
    }
    return pd.DataFrame(columns).sort_values("Error", key=abs, ascending=False, kind="stable")


def _sector(project: Project, stem: str, rows: pd.DataFrame, unit: str) -> list[Block]:
    errors = _errors(rows)
    about = f"Predicted minus observed {unit} in {rows['year'].max()}, so above 0 the model has too many."
    note = (
        "Each mark is a region; point at it for its name. A perfect prediction lies on the grey line. Levels "
        "always look good, because large regions stay large; growth is the test."
    )
    maps = choropleth(
        project, f"{stem}_error", "The error by region", about, {"Model": errors["Error"]}, unit
    )
    if len(errors) > _MANY_REGIONS:
        shares = {"Model": errors["Error, % of observed"]}
        maps += choropleth(project, f"{stem}_error_share", "The error for a region's size", "", shares, "%")
    listed = errors.reset_index()
    return [
        *maps,
        Chart(stem, "Predicted against observed", note, _prediction_chart(rows, unit)),
        *table("The regions, by the size of the error", about, listed, named=errors.columns, sortable=True),
    ]


def lead_time(rows: pd.DataFrame) -> Drawing:
    """Growth not captured in each year of a period, with a panel for each sector."""
    panels = []
    for sector, own in rows.groupby("sector", sort=False):
        lines = by_predictor(own, "lead", "growth_not_captured")
        name, span = sector or all_sectors(rows["sector"]), span_of([[0], own["growth_not_captured"]])
        panels.append(
            plot(name, "years ahead", "growth not captured, %", lines, x_ticks=in_years(lines), y_span=span)
        )
    return Drawing(panels)


def convergence(history: pd.DataFrame) -> Drawing:
    """The least error so far in each sector's search, relative to where that search began."""
    lines = {}
    for sector, rows in history.groupby("sector", sort=False):
        best = rows["error"].cummin()
        lines[sector or all_sectors(history["sector"])] = rows["evaluation"], best / best.iloc[0]
    return Drawing([plot("", "model runs", "error, relative to the start", distinct(lines))])


def _of(frame: pd.DataFrame, period: str) -> pd.DataFrame:
    return frame[frame["period"] == period].drop(columns="period")


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns={"subject": "sector"})
    return frame.replace({"sector": {"": all_sectors(frame.get("sector", ()))}})


def scoreboards(result: RegionalValidation, period: str) -> list[Block]:
    verdict = _of(result.verdict, period)
    return [regional_scoreboard(verdict, measure) for measure in dict.fromkeys(verdict["measure"])]


def accuracy(project: Project, model: Model, result: RegionalValidation, period: Period) -> list[Block]:
    """The errors by sector and region, skill against lead time, and the error statistics."""
    sectors = _of(result.predictions, period).groupby("sector")
    stems = file_names(sectors["observed"].sum().sort_values(ascending=False).index, f"{period}_regions_{{}}")
    units = {name: "people" if counts_people(project, model, name) else "jobs" for name in stems}
    panes = {
        name: _sector(project, stem, sectors.get_group(name), units[name]) for name, stem in stems.items()
    }
    blocks = tabbed(panes, print_all=False)
    lead = _of(result.lead_time, period)
    lead = lead[lead["predictor"].isin(("model", *RIVALS))]
    if lead["lead"].nunique() > 1:
        lead = lead[lead["sector"] != ""] if len(stems) == 1 else lead
        note = "Lower is better. Lines coincide where the model makes the same forecast as a naive predictor."
        blocks.append(Chart(f"{period}_lead_time", "Skill against lead time", note, lead_time(lead)))
    statistics = _named(_of(result.statistics, period)).astype({"coverage": "Float64"})
    land = _of(result.land, period).query("predictor == 'model'").drop(columns="predictor")
    unmet = "In these years a region had no room for all the cells that a sector asked for."
    scores = _named(_of(result.scores, period))
    variants = scores.pivot_table("value", ["measure", "sector"], "predictor", sort=False).reset_index()
    signs = _named(_of(result.verdict, period))
    counts = (
        "The regions in which the model is nearer to the observed value than its rival, and further from it."
    )
    return [
        *blocks,
        *table("Each variant of the model", meanings(variants.columns), variants, folded=True),
        *table(
            "Sign tests over regions",
            counts,
            signs[["measure", "sector", "rival", "wins", "losses", "p"]],
            folded=True,
        ),
        *table("Error statistics", meanings(statistics.columns), statistics, folded=True),
        *table("Land by sector and region", "In cells.", land, folded=True, sortable=True),
        *table("Demand that did not fit", unmet, _of(result.unmet, period), folded=True),
    ]


def fit(model: Model) -> list[Block]:
    """How the regional model was searched for and chosen."""
    blocks: list[Block] = []
    history = logged(model, "regional_search")
    if not history.empty:
        note = "Hill climbing, random mutation and simulated annealing, on the calibration period."
        blocks.append(Chart("regional_search", "Regional search history", note, convergence(history)))
    note = (
        "The rolling error is a variant's growth not captured in forecasts inside the calibration period. "
        "The chosen variant need not have the lowest: a richer one must gain more than a trifle, and for "
        "jobs more than luck explains. Without such forecasts the choice is fixed, and the setting "
        '"variant" overrules it. AICc, its Akaike weight and the likelihood-ratio test are a second opinion.'
    )
    return [
        *blocks,
        *table(
            "Regional variants",
            note,
            _named(logged(model, "regional_variants")).convert_dtypes(),
            folded=True,
        ),
        *([_parameters(model.regional)] if model.regional and model.regional.sectors else []),
    ]


def _parameters(regional: RegionalModel) -> TableBlock:
    """From the model and not its log, which does not follow an edit."""
    sectors = [_in_use(sector) for sector in regional.sectors.values()]
    rows = [
        [
            Cell(key, meaning, "term"),
            *(Cell(short(own[key]) if key in own else "", style="number") for own in sectors),
        ]
        for key, meaning in _PARAMETERS.items()
        if any(key in own for own in sectors)
    ]
    header = [Cell("Parameter"), *(Cell(name, style="number") for name in regional.sectors)]
    note = (
        "A region's attractiveness is a product of factors, each raised to a power: above 0 it draws the "
        "sector, and below 0 it repels. The powers do not act in a sector that follows Constant Share."
    )
    return TableBlock("Regional parameters", note, header, rows, folded=True)


def _in_use(sector: SectorModel) -> dict[str, float]:
    """Without the densities if they are all neutral, as in a sector that has no land."""
    density = sector.density.model_dump(exclude_none=True) if sector.density != Density() else {}
    return sector.attractiveness.model_dump() | {f"density_{key}": value for key, value in density.items()}


def tests(result: RegionalValidation) -> list[Block]:
    note = (
        "A small p says that the regions' predicted and observed growth rates differ: in their median "
        "(Wilcoxon), their distribution (Kolmogorov-Smirnov), or their mean or variance (Kleijnen's F). The "
        "tests often disagree and regions are not independent, so they are diagnostics, not a verdict."
    )
    return table("Tests on the regional predictions", note, _named(result.tests), folded=True)


def sheets(result: RegionalValidation) -> dict[str, pd.DataFrame]:
    return {
        "Regional evaluation": result.verdict,
        "Regional statistics": result.statistics,
        "Regional predictions": result.predictions,
        "Regional land": result.land,
        "Regional tests": result.tests,
        "Lead time": result.lead_time,
        "Unmet demand": result.unmet,
    }
