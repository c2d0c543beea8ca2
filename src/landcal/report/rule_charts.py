"""Charts of a model: its terms, the strongest first, and the search that found them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from landcal.io.spelling import file_names
from landcal.potential.fitted.layers import LayerKind, layer_named
from landcal.potential.fitted.model import FittedPotentialModel
from landcal.potential.interface import PotentialTerm
from landcal.report.blocks import Block, Chart, table
from landcal.report.charts import BETTER, MODEL, SERIES, ranking
from landcal.report.drawing import INK, MUTED, Drawing, Panel, Series, Style, plot, short, values_span
from landcal.simulation.explain import acting_terms
from landcal.study.arrays import Floats
from landcal.study.model import Curve, Model, Rules
from landcal.study.project import Project

_RANKED, _DRAWN = 18, 3
_FAMILIES = {"memory": "surroundings"}  # both are wide terms
_CELLS = 20_000  # on which the terms are weighed; more would hardly change their order
_LAYER_AXES: dict[LayerKind, str] = {
    "share": "share of the cells nearby",
    "distance": "distance in cells",
    "edge distance": "cells from the edge of the patch",
    "patch size": "cells in the patch",
    "patch shape": "share of its cells' sides on the edge",
    "earlier": "share of the earlier maps",
    "just changed": "0 is no, 1 is yes",
}  # the others are enrichments


def term_blocks(project: Project, model: Model, terms: Sequence[PotentialTerm], before: Rules) -> list[Block]:
    """The strongest terms as bars and as curves; the other curves, and a table of all, on request."""
    curves, acting = _Curves(project, model, before), acting_terms(project, model, cells=_CELLS)
    strengths = {(row.on, row.kind, row.term): row.strength for row in acting.itertuples()}
    # A rule that calibration dropped is drawn flat, beside what it was.
    dropped = before.keys() - {(term.on, term.of) for term in terms if term.kind == "rule"}
    drawn = [term for term in terms if term.curve and curves.has_shape(term)]
    drawn += [PotentialTerm(on, "rule", of, Curve([0], [0])) for on, of in sorted(dropped)]
    # Curves without a strength of their own, such as those of suitability, go by their range.
    drawn.sort(key=lambda t: (-strengths.get((t.on, t.kind, t.of), 0), -np.ptp(t.curve.y if t.curve else 0)))
    blocks: list[Block] = []
    if len(top := acting[acting["strength"] > 0].head(_RANKED)):
        labels = [_name(row.on, row.kind, row.term) for row in top.itertuples()]
        note = (
            "A term's strength is the standard deviation of what it adds, over the cells of the last map "
            "that it can act on. A gain is a cell turning to the class, and a loss one leaving it. "
            "Widths are in cells."
        )
        bars = ranking(labels, top["strength"].to_numpy(), f"strength, in {curves.unit}")
        blocks.append(Chart("terms", "The strongest terms", note, bars))
    families: dict[str, list[PotentialTerm]] = {}
    for term in drawn:
        families.setdefault(_FAMILIES.get(term.kind, term.kind), []).append(term)
    if leading := [curves.panel(term) for own in families.values() for term in own[:_DRAWN]]:
        blocks.append(Chart("rules", "The strongest curves of each kind", curves.note, Drawing(leading)))
    for on, stem in file_names(project.legend.named(project.legend.dynamic), "rules_{}").items():
        if panels := [curves.panel(term) for term in drawn if term.on == on] * (len(drawn) > len(leading)):
            heading = f"Every curve for {on} ({len(panels)})"
            blocks.append(Chart(stem, heading, "The strongest comes first.", Drawing(panels), folded=True))
    note = f"In {curves.unit}, on the last map. Inertia and conversion are a rule's weight at distance 0."
    blocks += table("Every term that acts", note, acting, folded=True, sortable=True)
    weighed = {(on, kind) for on, kind, _ in strengths}
    others = [(t.on, t.kind, t.of) for t in terms if not t.curve and (t.on, t.kind) not in weighed]
    note = "These have no curve, and no strength of their own."
    return blocks + table(
        "Other terms", note, pd.DataFrame(others, columns=["on", "kind", "term"]), folded=True
    )


def _sideless(name: str) -> str:
    return name.removesuffix(" (gain)").removesuffix(" (loss)")


def _name(on: str, kind: str, of: str) -> str:
    """Such as "Gain of Forest: its own share within 3"."""
    if kind == "rule":
        return f"{on}: {'itself' if of == on else of} nearby"
    layer = _sideless(of)
    side = of[len(layer) :].strip(" ()").capitalize()
    if kind == "surroundings":
        for word in ("share", "enrichment"):
            layer = layer.replace(f"{word} of {on} within", f"its own {word} within")
        layer = layer.replace(f"its patch of {on}", "the patch")
    return f"{side} of {on}: {layer}" if side else f"{on}: {layer}"


class _Curves:
    """Draws a model's terms, in log odds if it is a fitted one."""

    def __init__(self, project: Project, model: Model, before: Rules) -> None:
        self._project, self._radius, self._before = project, model.radius, before
        fitted = model.potential if isinstance(model.potential, FittedPotentialModel) else None
        self.unit, self._weight = ("log odds", fitted.unit) if fitted else ("units of potential", 1.0)
        self._is_fitted = fitted is not None
        self._moves: dict[tuple[str, bool, str], list[Curve]] = defaultdict(list)
        for _, side, on, of, curve in fitted.deviations if fitted else ():
            self._moves[on, side == "rule", of if side == "rule" else f"{of} ({side})"].append(curve)
        self._resamples = len({own.resample for own in fitted.deviations}) if fitted else 0
        self.note = "The higher a curve, the likelier the class, or its gain or loss. Each has its own scale."
        if self._resamples > 1:
            self.note += (
                f" A band is a 95% interval from {self._resamples} resamples of blocks of the map. Only "
                "rules and drivers are resampled, so a curve without a band is not a certain one."
            )

    def has_shape(self, term: PotentialTerm) -> bool:
        """A rule that has only a weight at distance 0 is a number, and stands in the table."""
        assert term.curve
        if term.kind != "rule":
            return any(term.curve.y)
        versions = (term.curve, self._before.get((term.on, term.of), term.curve))
        return any(_outline(curve, self._radius)[1].any() for curve in versions)

    def panel(self, term: PotentialTerm) -> Panel:
        return self._rule(term) if term.kind == "rule" else self._effect(term)

    def _rule(self, term: PotentialTerm) -> Panel:
        assert term.curve
        moves = self._moves[term.on, True, term.of]
        x, y = _outline(term.curve, self._radius, [at for move in moves for at in move.x])
        series = self._band(x, y / self._weight, [move.weight(x) / self._weight for move in moves], "band")
        if old := self._before.get((term.on, term.of)):
            old_x, old_y = _outline(old, self._radius)
            series.append(Series("Before calibration", SERIES[1], "dashed", old_x, old_y / self._weight))
        series.append(Series("In the model", MODEL, "line", x, y / self._weight))
        at_zero = float(term.curve.weight(0)) / self._weight
        return plot(
            _name(term.on, term.kind, term.of),
            "distance in cells",
            f"{self.unit} for each such neighbour",
            series,
            note=f"In the cell itself: {short(at_zero)}" if at_zero else "",
            y_span=values_span(series, 0),
        )

    def _effect(self, term: PotentialTerm) -> Panel:
        assert term.curve
        x, y, axis, labels = np.array(term.curve.x), np.array(term.curve.y), _sideless(term.of), None
        driver = self._project.drivers.get(term.of) or self._project.drivers.get(axis)
        kind = driver.kind if driver and term.kind in ("driver", "suitability") else None
        moves = [np.interp(x, move.x, move.y) for move in self._moves[term.on, False, term.of]]
        spaced = kind == "category"
        if kind:
            units = {
                "distance": "distance in cells",
                "category": "category",
                "number": "in the layer's units",
            }
            axis = f"{axis}, {units[kind]}"
        elif self._is_fitted and term.kind in ("surroundings", "memory"):
            layer = layer_named("memory" if term.kind == "memory" else "surroundings", axis)
            axis = f"{_LAYER_AXES.get(layer.kind, 'times the average of the map')} (uneven steps)"
            spaced = True  # its points lie about evenly on a logarithmic scale, but may start at 0
        if spaced:
            x, labels = np.arange(len(x)), {float(at): short(value) for at, value in enumerate(term.curve.x)}
        series = self._band(x, y, moves, "whiskers" if kind == "category" else "band")
        style: Style = "dots" if kind == "category" or len(x) == 1 else "line"
        series.append(Series("In the model", MODEL, style, x, y))
        title = _name(term.on, term.kind, term.of)
        unit = "suitability, which multiplies the potential" if term.kind == "suitability" else self.unit
        return plot(title, axis, unit, series, x_ticks=labels, y_span=values_span(series, 0))

    def _band(self, x: Floats, y: Floats, moves: list[Floats], style: Style) -> list[Series]:
        """A resample in which the curve did not move has no entry, and counts as 0."""
        if not moves or self._resamples < 2:
            return []
        deviation = np.sqrt(np.square(moves).sum(axis=0) / self._resamples)
        margin = special.stdtrit(self._resamples, 0.975) * deviation
        return [Series("95% interval", MODEL, style, x, y - margin, y + margin)]


def _outline(curve: Curve, radius: int, also: Sequence[float] = ()) -> tuple[Floats, Floats]:
    """The distances and weights of a rule's corners from 1 on, with its drop to 0 past the last point."""
    corners = (1, radius, *curve.x, np.nextafter(curve.x[-1], np.inf), *also)
    distances = np.array(sorted({x for x in corners if 1 <= x <= max(radius, 1)}), float)
    return distances, curve.weight(distances)


def search_history(attempts: pd.DataFrame) -> Drawing:
    """Each attempt of the tabu search, and the score of the rules held at the time."""
    gains = attempts["outcome"].isin(("kept", "undone"))
    held = attempts["score"].where(gains, attempts["score_before"]).cummax()
    # A few wild attempts would otherwise flatten the part that matters.
    shown = attempts[attempts["score"] >= min(attempts["score"].quantile(0.1), held.min())]
    series = [
        Series("Tried", MUTED, "rings", shown["evaluation"], shown["score"]),
        Series("Best so far", INK, "line", attempts["evaluation"], held),
    ]
    for outcome, label, colour in (("kept", "Kept", BETTER), ("undone", "Undone by the guard", SERIES[1])):
        if len(own := attempts[attempts["outcome"] == outcome]):
            series.append(Series(label, colour, "dots", own["evaluation"], own["score"]))
    return Drawing([plot("", "model runs", "calibration score", series)])
