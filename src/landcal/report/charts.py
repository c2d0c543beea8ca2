"""The colours that all charts share, and the charts of map accuracy, pattern and scenarios."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd

from landcal.report.drawing import (
    INK,
    MUTED,
    PALE,
    Drawing,
    Series,
    Style,
    plot,
    rows,
    span_of,
    ticks,
    values_span,
)
from landcal.report.scoreboards import whole_map
from landcal.report.wording import title
from landcal.study.arrays import Floats
from landcal.validation.result import LongRun

MODEL = "#1f5f8b"
BETTER = "#1d7a5f"
SERIES = (MODEL, "#d9822b", BETTER, "#9a5fa8", "#b5442e", "#8c7a3f", "#3aa6b9", MUTED)
PREDICTOR_COLOURS = {
    "observed": INK,
    "model": MODEL,
    "model_without_memory": "#7db3d6",
    "no_change": "#a5abb1",
    "random_constraint_match": "#d9822b",
    "growing_clusters": "#5fa574",
    "constant_share": "#d9822b",
    "damped_trend": "#5fa574",
    "structure": "#9a5fa8",
    "structure_with_fit_factors": "#7db3d6",
}
# Told apart with every common kind of colour blindness.
OUTCOME_COLOURS = (PALE, "#14603f", "#8e4a9e", "#eda22b", "#62aee0")
_OUTCOME_MEASURES = ("hits", "wrong_hits", "misses", "false_alarms")
_MOST_PANELS = 12
_DASHES: tuple[Style, ...] = ("line", "dashed", "dotted", "sparse")

Lines = Mapping[tuple[str, str], Floats]  # by (on, of), rows of (distance, height); NaN leaves a gap


def by_predictor(table: pd.DataFrame, x: str, y: str, styles: Mapping[str, Style] = {}) -> list[Series]:
    """A series for each predictor, with the model and the observations on top. Rivals are dashed."""
    styles = {"model": "line", "observed": "dots", **styles}
    places, values = table[x].to_numpy(float), table[y].to_numpy(float)
    found = table.groupby("predictor", sort=False).indices
    return [
        Series(
            title(name),
            PREDICTOR_COLOURS.get(name, INK),
            styles.get(name, styles.get("", "dashed")),
            places[found[name]],
            values[found[name]],
        )
        for name in sorted(found, key=lambda name: (name == "observed", name == "model"))
    ]


def distinct(lines: Mapping[str, tuple[pd.Series, pd.Series]]) -> list[Series]:
    """Lines that differ in colour and in dashes, since one may lie on another."""
    looks = zip(cycle(SERIES[:-1]), cycle(_DASHES), strict=False)  # 7 by 4 give 28 pairs
    return [Series(name, *look, *line) for (name, line), look in zip(lines.items(), looks, strict=False)]


def change_accuracy(scores: pd.DataFrame, resolutions: pd.DataFrame) -> Drawing:
    """Hits, wrong hits, misses and false alarms; and Figure of Merit as the cells grow coarser."""
    found = whole_map(scores)
    predictors = [predictor for measure, predictor in found if measure == "hits"]
    bars, ends = [], np.zeros(len(predictors))
    for measure, colour in zip(_OUTCOME_MEASURES, OUTCOME_COLOURS[1:], strict=True):
        starts, ends = ends, ends + np.array([found[measure, predictor].value for predictor in predictors])
        bars.append(Series(title(measure), colour, "bars", range(len(predictors)), starts, ends))
    sides = sorted(set(resolutions["cells"]))
    lines = by_predictor(
        resolutions.assign(at=resolutions["cells"].map(sides.index)), "at", "figure_of_merit"
    )
    return Drawing(
        [
            rows("Where the change went", "cells", list(map(title, predictors)), bars),
            plot(
                "At coarser resolutions",
                "side of a coarse cell, in cells",
                "Figure of Merit",
                lines,
                x_ticks=dict(enumerate(map(str, sides))),
            ),
        ]
    )


def chances(reliability: pd.DataFrame, toc: pd.DataFrame) -> Drawing:
    """The reliability diagram, and the Total Operating Characteristic inside its bounds."""
    own = reliability[reliability["predictor"] == "model"]
    stated = [
        *by_predictor(reliability, "chance", "changed"),
        Series("95% interval", MODEL, "whiskers", own["chance"], own["low"], own["high"]),
        Series("", MODEL, "dots", own["chance"], own["changed"]),
    ]
    cells, hits = toc[["cells", "hits"]].max()
    bounds = Series("", PALE, "area", [0, hits, cells, cells - hits], [0, hits, hits, 0])
    ranked = [bounds, *by_predictor(toc, "cells", "hits")]
    return Drawing(
        [
            plot("Reliability", "chance of change", "share of cells that changed", stated, diagonal=True),
            plot(
                "Total Operating Characteristic", "cells, highest chance first", "cells that changed", ranked
            ),
        ]
    )


def pattern(table: pd.DataFrame) -> Drawing:
    """A panel for each pattern measure, with a row for each class and a mark for each predictor."""
    numbers, classes = pd.factorize(table["class"])
    styles: dict[str, Style] = {"observed": "ticks", "model": "dots", "": "rings"}
    return Drawing(
        [
            rows(
                title(measure),
                title(measure).lower(),
                list(classes),
                [s._replace(places=s.places.astype(int)) for s in by_predictor(own, "row", "value", styles)],
            )
            for measure, own in table.assign(row=numbers).groupby("measure", sort=False)
        ]
    )


def enrichment(observed: Lines, simulated: Lines) -> Drawing:
    """The pairs of classes with the highest observed enrichment, on one scale."""
    ranked = observed or simulated
    pairs = sorted(ranked, key=lambda pair: -np.nanmean(ranked[pair][:, 1]))[:_MOST_PANELS]
    sets = (("Observed", INK, observed), ("Simulated", SERIES[1], simulated))
    lines = {
        pair: [Series(label, colour, "line", *own[pair].T) for label, colour, own in sets if pair in own]
        for pair in pairs
    }
    span = values_span([line for own in lines.values() for line in own], 0)
    return Drawing(
        [
            plot(f"{of} around {on}", "distance in cells", "log10 of the enrichment factor", own, y_span=span)
            for (on, of), own in lines.items()
        ]
    )


def drift(run: LongRun) -> Drawing:
    """Clumpiness through the long run, with a panel for each class: first those where the model drifts."""
    bands = run.drift.query("predictor == 'model' and measure == 'clumpiness'")
    bands = bands.sort_values("drifts", ascending=False, kind="stable").head(_MOST_PANELS)
    history = run.pattern[run.pattern["measure"] == "clumpiness"]
    years, panels = [run.last_observed, max(run.frames)], []
    for name, low, high in zip(bands["class"], bands["low"], bands["high"], strict=True):
        band = Series("Band", "#a5abb1", "band", years, [low, low], [high, high])
        lines = [band, *by_predictor(history[history["class"] == name], "year", "value")]
        panels.append(plot(name, "year", "clumpiness", lines, x_ticks=in_years(lines)))
    return Drawing(panels)


def in_years(lines: Sequence[Series]) -> dict[float, str]:
    return ticks(span_of(line.places for line in lines), whole=True)


def courses(table: pd.DataFrame, by: str, value: str, unit: str) -> Drawing:
    """A value through the years, with a panel for each class or sector and a line for each scenario."""
    panels = []
    for name, group in table.groupby(by, sort=False):
        lines = distinct({s: (own["year"], own[value]) for s, own in group.groupby("scenario", sort=False)})
        panels.append(plot(name, "year", unit, lines, x_ticks=in_years(lines)))
    return Drawing(panels)


def ranking(
    labels: Sequence[str], sizes: Floats, axis: str, margins: Floats | None = None, each: int = 6
) -> Drawing:
    """Bars in the order given, `each` to a panel and all on one scale, with whiskers of ± `margins`."""
    span, panels = (0.0, span_of([[0], sizes if margins is None else sizes + margins])[1]), []
    for first in range(0, len(labels), each):
        part = slice(first, first + each)
        own, places = sizes[part], range(len(sizes[part]))
        series = [Series("", MODEL, "bars", places, 0 * own, own)]
        if margins is not None:
            ends = np.maximum(own - margins[part], 0), own + margins[part]
            series.append(Series("95% interval", SERIES[1], "whiskers", places, *ends))
        numbered = [f"{rank}. {label}" for rank, label in enumerate(labels[part], first + 1)]
        panels.append(rows("", axis, numbered, series, span))
    return Drawing(panels)
