"""Learning the prior: in regions with three or more maps, what foretold the next interval's change?"""

import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from landcal.calibration.likelihood.bases import GENERAL
from landcal.calibration.likelihood.local import LocalFit
from landcal.calibration.likelihood.logit import Logit, Rows
from landcal.calibration.likelihood.sample import Sample, draw, interval
from landcal.errors import InputError
from landcal.potential.fitted.layers import spaced_years
from landcal.study.arrays import Floats, Integers, Mask
from landcal.study.model import Model
from landcal.study.prior import Prior, PriorCurve
from landcal.study.project import Project
from landcal.study.seeds import stream
from landcal.study.settings import CalibrationSettings

_CELLS = 14_000  # that stayed, in the sample of each interval
_ROWS = 3000, 7000  # that changed and that stayed, from each interval
_CASE = 1000.0  # the changed cells that one interval counts for, however large its map
_VARIANCE, _LOOSE = 1 / 200, 10.0
MOST_INTERVALS = 6


class Sequel(NamedTuple):
    """One interval's rows, described by what the maps before it showed."""

    design: Floats  # the base rate, the local fit, the general terms' ramps; then the prices and the inertia
    changed: Mask
    weight: Floats


@cache
def shipped_prior() -> Prior:
    return Prior.model_validate(tomllib.loads(files(__package__).joinpath("prior.toml").read_text("utf-8")))


def fit_prior(
    cases: Iterable[tuple[str, Project]],
    *,
    credits: Mapping[str, str] | None = None,
    without: Sequence[Collection[str]] = ((),),
    seed: int = 0,
) -> list[Prior]:
    """Learn what regions with three or more maps have in common.

    Args:
        cases: Each one's name and project. They are read one at a time, so a generator keeps memory low.
        credits: The producer of each case's maps, for the prior to carry.
        without: For each prior that is wanted, the cases that it must not see. By default one of all cases.
    """
    found = {name: sequels(project, stream(seed, "prior")) for name, project in cases}
    return [
        learn_prior({name: own for name, own in found.items() if name not in unseen}, credits or {})
        for unseen in without
    ]


def sequels(project: Project, rng: np.random.Generator) -> list[Sequel]:
    """One for each interval of a case but its first. The case's own settings and model play no part."""
    project, model = replace(project, calibration=CalibrationSettings()), Model()
    years = spaced_years(sorted(project.landuse))[-MOST_INTERVALS - 1 :]
    spans = [interval(project, project.valid(), *pair) for pair in pairwise(years)]
    samples = [draw(project, model, span, _CELLS, rng, memory=True) for span in spans]
    nothing = [np.zeros(sample.factors.shape) for sample in samples]
    found = [
        _sequel(LocalFit(project, model.radius, samples[:known], (), nothing[:known]), samples[known], rng)
        for known in range(1, len(samples))
        if 0 < (samples[known].before != samples[known].after).mean() < 1
    ]
    # The intervals of one case are alike, so together they count for less than their number.
    return [own._replace(weight=own.weight / np.sqrt(len(found))) for own in found]


def _sequel(local: LocalFit, sample: Sample, rng: np.random.Generator) -> Sequel:
    functions, parts = len(local.project.legend.functions), []
    moved = (sample.before != sample.after).sum()
    interest = np.sqrt((sample.counts + 0.3) / (sample.counts.diagonal()[:, None] + 1))
    np.fill_diagonal(interest, 0)
    stayed = np.bincount(sample.before[sample.before == sample.after], minlength=len(interest))
    interest *= _ROWS[1] / (stayed @ interest).sum()
    prices, departure = np.eye(len(interest), functions), local.departures(sample)
    for source, target in local.pairs:
        cells = sample.choices(source, target)
        chance = np.minimum(
            np.where(sample.after[cells] == target, _ROWS[0] / moved, interest[source, target]), 1
        )
        kept = rng.random(len(cells)) < chance
        cells, ones = cells[kept], np.ones((kept.sum(), 1))
        columns = [
            ones * local.base[source, target],
            departure(cells, (source, target))[:, None].clip(-12, 8),
            *_general_ramps(sample, cells, source, target),
            ones * np.append(prices[target] - prices[source], 1),
        ]
        parts.append(
            (
                np.hstack(columns, dtype=np.float32),
                sample.after[cells] == target,
                sample.weight[cells] / chance[kept],
            )
        )
    design, changed, weight = map(np.concatenate, zip(*parts, strict=True))
    return Sequel(design, changed, weight * _CASE / weight[changed].sum())


def _general_ramps(sample: Sample, cells: Integers, source: int, target: int) -> Iterator[Floats]:
    for term in GENERAL:
        yield term.basis(term.pieces).responses(
            sample.general[term][target if term.side == "gain" else source, cells]
        )


def learn_prior(cases: Mapping[str, Sequence[Sequel]], credits: Mapping[str, str]) -> Prior:
    """Each interval has prices and an inertia of its own, since demand and amount set those in a run."""
    bases = [term.basis(term.pieces) for term in GENERAL]
    general = 2 + sum(len(basis.y) for basis in bases)
    variance, groups = [_LOOSE] * 2 + [_VARIANCE] * (general - 2), []
    for design, changed, weight in (sequel for case in cases.values() for sequel in case):
        own = design.shape[1] - general
        links = np.r_[:general, len(variance) : len(variance) + own]
        offset = np.full(len(changed), np.log(weight[changed].sum() / weight[~changed].sum()))
        groups.append(
            Rows(design, changed, weight, offset, np.arange(len(links)), links, np.ones(len(links)))
        )
        variance += [_LOOSE] * own
    if not groups:
        raise InputError("No case has three maps with change between the last two. A prior needs such cases.")
    found, _ = Logit(groups, np.array(variance)).fit(np.zeros(len(variance)), np.ones(len(variance), bool))
    pieces = np.split(found[2:general], np.cumsum([len(basis.y) for basis in bases])[:-1])
    curves = (basis.curve(own) for basis, own in zip(bases, pieces, strict=True))
    return Prior(
        base_weight=max(round(found[0], 3), 0),
        local_weight=max(round(found[1], 3), 0),
        cases={name: credits.get(name, "") for name, case in cases.items() if case},
        curves=tuple(
            PriorCurve(
                side=term.side,
                layer=str(term.layer),
                values=curve.x,
                log_odds=tuple(np.round(curve.y, 3) + 0.0),
            )
            for term, curve in zip(GENERAL, curves, strict=True)
        ),
    )
