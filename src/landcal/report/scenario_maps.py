"""The maps of the scenario page."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from landcal.io.rasters import write_landuse
from landcal.io.spelling import file_names
from landcal.report.blocks import Block, tabbed
from landcal.report.choropleth import choropleth
from landcal.report.drawing import PALE
from landcal.report.impact import area_unit
from landcal.report.maps import ANIMATION_SIDE, DIFFERENCE, PROBABILITY, MapRenderer, unseen
from landcal.simulation.ensemble import Ensemble
from landcal.study.arrays import NODATA, LandUse

_MOST_SUBJECTS = 4  # classes or groups that get a map


class ScenarioMaps:
    """The map blocks for some scenarios. The first is the reference; `stems` start the figures' names."""

    def __init__(self, ensembles: Mapping[str, Ensemble], stems: Mapping[str, str]) -> None:
        self._ensembles, self._stems = ensembles, stems
        self._projects = {name: ensemble.project for name, ensemble in ensembles.items()}
        self._reference, self._first = next(iter(ensembles.items()))
        self._renderer = _renderer(self._first)
        year, self._start = min(self._first.maps.items())
        self._observed = f"Observed {year}"

    def years(self) -> list[Block]:
        runs = {name: ensemble.maps for name, ensemble in self._ensembles.items()}
        renderer = _renderer(self._first, longest=ANIMATION_SIDE)
        return [renderer.player("Year by year", "The first run of each scenario.", runs, self._projects)]

    def zones(self) -> list[Block]:
        """For each reporting layer, the net change of the groups and ungrouped classes that change most."""
        project, panes = self._first.project, {}
        note = "Gain less loss by each scenario's last year, as the mean of the runs."
        net = pd.concat({name: _net_change(own) for name, own in self._ensembles.items()}, axis=1).fillna(0)
        size_of_unit, unit = area_unit(project.grid)
        net = net / size_of_unit
        for layer, stem in file_names(project.reporting, "zones_{}").items():
            own = net[net.index.get_level_values("layer") == layer].droplevel("layer")
            size = own.abs().sum(axis=1).groupby("subject").sum()
            size = size[(size > 0) & size.index.isin(project.grouped(project.legend.names))]
            for subject, name in file_names(size.nlargest(_MOST_SUBJECTS).index, f"{stem}_{{}}").items():
                values = dict(own.loc[subject].reindex(project.reporting[layer].ids, fill_value=0).items())
                title = f"Net change of {subject}, by {layer}"
                panes[f"{subject} by {layer}"] = choropleth(project, name, title, note, values, unit, layer)
        return tabbed(panes, print_all=False)

    def differences(self) -> list[Block]:
        others = list(self._ensembles)[1:]
        return tabbed({f"{self._reference} and {name}": self._against_reference(name) for name in others})

    def _against_reference(self, name: str) -> list[Block]:
        renderer, stem, first, other = self._renderer, self._stems[name], self._first, self._ensembles[name]
        start, reference, last = renderer.landuse(
            [
                (f"{stem}_start", self._observed, self._start),
                (f"{stem}_reference", f"{self._reference} {max(first.maps)}", first.maps[max(first.maps)]),
                (f"{stem}_last", f"{name} {max(other.maps)}", other.maps[max(other.maps)]),
            ]
        )
        legend, differing = other.project.legend, _differing(other, first)
        shown = np.unique(differing[differing != NODATA])
        key = [("The same", PALE), *((legend.names[k], legend.colours[k]) for k in shown)]
        positions = np.zeros(NODATA + 1, np.uint8)
        positions[shown] = np.arange(1, len(key))
        classes = renderer.marks(f"{stem}_classes", "Where the classes differ", positions[differing], key)
        lead = other.change_probability - first.change_probability
        chances = renderer.shares(
            f"{stem}_difference", "Difference in the probability of change", lead, DIFFERENCE
        )
        note = (
            f"The class under {name}, where the last most likely maps differ. Red where change is likelier "
            f"under {name}, and blue where it is under {self._reference}."
        )
        panels = {classes.title: [replace(start, key=()), classes], chances.title: [chances]}
        sides = {reference.title: [unseen(start), reference], last.title: [last]}
        return [
            renderer.viewer("Where the two differ", note, panels, dict.fromkeys(panels, other.project)),
            renderer.viewer(
                "The last year of the first run", "", sides, {last.title: other.project}, swipe=True
            ),
        ]

    def probabilities(self) -> list[Block]:
        """Where any change is likely, and where the classes that spread most are."""
        renderer, ensembles, legend = self._renderer, self._ensembles, self._first.project.legend
        new = np.array([own.arrivals.sum(axis=1) for own in ensembles.values()], np.int64).sum(axis=0)
        spreading = [k for k in sorted(legend.functions, key=lambda k: -new[k]) if new[k]][:_MOST_SUBJECTS]
        (start,) = renderer.landuse([("", self._observed, self._start)])
        panes: dict[str, list[Block]] = {}
        for k in (None, *spreading):
            event = "changes" if k is None else f"becomes {legend.names[k]}"
            panels = {}
            for name, own in ensembles.items():
                file = f"{self._stems[name]}_probability_{'change' if k is None else legend.codes[k]}"
                values = (
                    own.change_probability
                    if k is None
                    else own.probability(legend.names[k]) * (self._start != k)
                )
                chance = renderer.shares(file, f"{name} {max(own.maps)}", values, PROBABILITY, "Probability")
                panels[name] = [chance, unseen(start)]
            note = f"The chance that a cell {event} by the scenario's last year."
            label = "Any change" if k is None else f"New: {legend.names[k]}"
            panes[label] = [renderer.viewer("", note, panels, self._projects)]
        return tabbed(panes, print_all=False)


def _net_change(ensemble: Ensemble) -> pd.Series:
    rows = ensemble.impact.indicators
    rows = rows[(rows["year"] == ensemble.impact.end) & rows["indicator"].isin(["gain", "loss"])]
    signed = rows["value"].where(rows["indicator"] == "gain", -rows["value"])
    return signed.groupby([rows["layer"], rows["subject"], rows["zone"]]).sum()


def write_animation(ensemble: Ensemble, path: Path) -> None:
    mark = "synthetic" if ensemble.project.synthetic else ""
    path.write_bytes(_renderer(ensemble, longest=ANIMATION_SIDE).animation(ensemble.maps, mark))


def _renderer(ensemble: Ensemble, **options: int) -> MapRenderer:
    valid = ~np.isnan(ensemble.change_probability)
    return MapRenderer(ensemble.project.legend, ensemble.project.grid, valid, ensemble.project, **options)


def _differing(future: Ensemble, reference: Ensemble) -> LandUse:
    """The most likely map, with no data where the reference's is the same."""
    own = future.most_likely
    return np.where(own != reference.most_likely, own, np.uint8(NODATA))


def write_difference(future: Ensemble, reference: Ensemble, path: Path) -> None:
    write_landuse(path, _differing(future, reference), future.project.grid, future.project.legend)
