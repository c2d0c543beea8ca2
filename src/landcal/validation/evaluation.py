"""Running each predictor many times, and everything that is measured on its maps."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np

from landcal.errors import InputError
from landcal.metrics.change_pattern import changed_cells, far_from
from landcal.metrics.contingency import (
    ContingencyTables,
    cross_tabulate,
    cross_tabulate_blocks,
    merit_by_resolution,
)
from landcal.metrics.definitions import MEASURES, Counts, Kind, Measure, ScoredMaps
from landcal.metrics.padded import PaddedGrid
from landcal.metrics.pattern import count_joins, pattern
from landcal.metrics.probability import ChanceCounts, count_chances
from landcal.metrics.scorer import Disagreement, Fuzzy
from landcal.progress import task
from landcal.study.arrays import NODATA, Array, Floats, LandUse, Mask, Shares
from landcal.study.legend import Legend
from landcal.validation.bootstrap import Blocks
from landcal.workers import Team

BLOCKS = 64  # about how many blocks the valid cells are cut into
MOST_BLOCKS = 1000  # with the empty ones
LEAST_SIDE = 12  # three times the reach of the fuzzy measures
MOST_ABSENT = 10  # classes that keep their empty rows in the tables; the work grows with the square of all

Values = dict[tuple[str, str], float]  # by measure and subject


class MapEvaluator:
    """Scores simulated maps against an observed one, by the built-in and any `further` measures.

    `legend` and the positions in laid maps leave out the `absent` classes, which no map may have.
    """

    def __init__(
        self,
        legend: Legend,
        actual: LandUse,
        original: LandUse | None,
        valid: Mask,
        halving: float = 2,
        radius: float = 4,
        further: Sequence[Measure] = (),
        absent: Collection[int] = (),
    ) -> None:
        # A measure of the user's may ask for any class.
        left_out = absent if len(absent) > MOST_ABSENT and not further else ()
        self._kept = [position for position in range(len(legend)) if position not in left_out]
        self.whole_legend = legend
        self.legend = Legend(*(tuple(column[own] for own in self._kept) for column in astuple(legend)))
        self.padded = PaddedGrid(valid, len(self._kept))
        self.actual, self.has_original = self.lay(actual), original is not None
        self.original = self.padded.blank if original is None else self.lay(original)
        self._start = original  # not laid: a cell that is not scored is still a neighbour
        self.further = [measure for measure in further if self.has_original or not measure.needs_original]
        givens = {"fuzzy_kappa": None} | (
            {"fuzzy_kappa_simulation": self.original} if self.has_original else {}
        )
        self.fuzzy = {
            measure: Fuzzy(self.padded, self.actual, given, halving=halving, radius=radius)
            for measure, given in givens.items()
        }
        area = max(self.padded.cells / BLOCKS, valid.size / MOST_BLOCKS)
        self.side = max(LEAST_SIDE, math.ceil(area**0.5), math.ceil(area / min(valid.shape)))
        joins = count_joins(self.padded, self.actual, self.side)
        self._filled = joins.any((2, 3))
        self._joins = joins[self._filled]

    @property
    def measures(self) -> list[Measure]:
        """Those that apply to these maps, in the order of the tables."""
        return [m for m in (*MEASURES.values(), *self.further) if self.has_original or not m.needs_original]

    def lay(self, landuse: LandUse) -> LandUse:
        if len(self.legend) == len(self.whole_legend):
            return self.padded.lay(landuse)
        positions = np.full(NODATA + 1, NODATA, np.uint8)
        positions[self._kept] = np.arange(len(self._kept))
        return self.padded.lay(positions[landuse])

    def headline(self, simulated: LandUse) -> dict[str, float]:
        """The main scores alone."""
        laid = self.lay(simulated)
        counted = cross_tabulate(self.padded, self.original, self.actual, laid)
        return {
            "kappa": float(counted.kappa()),
            "kappa_simulation": float(counted.kappa_simulation()),
            **{measure: float(fuzzy.disagreement(laid).kappa) for measure, fuzzy in self.fuzzy.items()},
            "figure_of_merit": float(counted.figure_of_merit()),
        }

    def assess(self, laid: LandUse, *, located: bool = True) -> tuple[Values, Blocks, Floats]:
        """A laid map's scores, their parts by block, and its fuzzy agreement summed by observed class.

        Unless it is `located`, only the scores of pattern are worked out.
        """
        measures = [measure for measure in self.measures if located or measure.kind == "pattern"]
        tables = cross_tabulate_blocks(self.padded, self.original, self.actual, laid, self.side).tables[
            self._filled
        ]
        whole = ContingencyTables(tables.sum(0))
        joins = np.stack([self._joins, count_joins(self.padded, laid, self.side)[self._filled]], 1)
        changes = np.stack([self._observed_changes, self._changes(laid)], 1)
        own = {measure.name: self._own_counts(measure, laid) for measure in measures if measure.count}
        fuzzy: tuple[Disagreement, ...] = ()
        by_block, saved, lost = np.zeros((len(tables), 2)), np.zeros(2), np.zeros(len(self.legend))
        if located or any(measure.kind == "pattern" for measure in self.further):
            wrong = np.flatnonzero(laid != self.actual)
            fuzzy, losses = zip(
                *(self._fuzzy_losses(f, laid, wrong) for f in self.fuzzy.values()), strict=True
            )
            by_block = self._by_block(wrong, losses)
            saved = np.array(
                [
                    whole.chance_errors(given_original=bool(n)) - found.expected
                    for n, found in enumerate(fuzzy)
                ]
            )
            lost += np.bincount(self.actual.take(wrong), losses[0], len(self.legend))
        counts = Counts(self.legend, whole, joins.sum(0), fuzzy, changes.sum(0), np.empty(0))
        totals = {name: found.sum(0) for name, found in own.items()}
        values = {(m.name, ""): float(m.score(counts, totals.get(m.name))) for m in measures}
        values |= self.by_class("kappa", whole.kappa_by_class()) if located else {}
        values |= self.by_class(
            "clumpiness_error", abs(np.subtract(*counts.clumpiness)), self.legend.functions
        )
        return values, Blocks(tables, joins, by_block, changes, saved, own), whole.confusion.sum(1) - lost

    def count_chances(self, chance: Shares) -> ChanceCounts:
        """By block, how a map of the chances of change bore out."""
        changed = self.padded.crop(self.actual) != self.padded.crop(self.original)
        return count_chances(chance, changed, self.padded.valid, self.side)

    @cached_property
    def _far(self) -> dict[int, Array]:
        """`far_from` each function, with the margins of a laid map, and eight cells to a byte."""
        far, laid = {}, np.zeros(self.actual.shape, bool)
        if self._start is not None:
            for own in self.legend.functions:
                (self.padded.crop(laid)[:],) = far_from(self._start, [self._kept[own]]).values()
                far[own] = np.packbits(laid)
        return far

    @cached_property
    def _observed_changes(self) -> Array:
        return self._changes(self.actual)

    def _changes(self, laid: LandUse) -> Array:
        """(block, 4). Laid maps are alike in the cells that do not count, so those never change."""
        original = self.original if self.has_original else laid
        far = ((own, np.unpackbits(bits).view(bool)) for own, bits in self._far.items())
        return self._by_block(*changed_cells(original, laid, np.ones(laid.shape, bool), far))

    @staticmethod
    def _fuzzy_losses(fuzzy: Fuzzy, laid: LandUse, wrong: Array) -> tuple[Disagreement, Array]:
        disagreement, agreement = fuzzy.mapped(laid)
        return disagreement, 1.0 - agreement.take(wrong)

    def _own_counts(self, measure: Measure, laid: LandUse) -> Floats:
        """(block, count): what a measure's `count` gives, summed over the valid cells."""
        assert measure.count
        original, actual, simulated = (self.padded.crop(m) for m in (self.original, self.actual, laid))
        valid = self.padded.valid
        for shared in (original, actual, simulated, valid):
            shared.flags.writeable = False
        maps = ScoredMaps(original if self.has_original else None, actual, simulated, valid, self.legend)
        found = np.asarray(measure.count(maps))
        if found.shape[1:] != valid.shape:
            raise InputError(
                f"The count of the measure {measure.name!r} must be a list of maps of {valid.shape} cells, "
                f"but has the shape {found.shape}."
            )
        cells = np.flatnonzero(self.padded.blank == 0)
        return self._by_block(cells, found[:, valid])

    def by_class(self, measure: str, values: Floats, classes: list[int] | None = None) -> Values:
        names = self.legend.names if classes is None else [self.legend.names[own] for own in classes]
        return {(measure, name): float(value) for name, value in zip(names, values, strict=True)}

    def _by_block(self, cells: Array, values: Array | Sequence[Array]) -> Array:
        """(block, row): the sums of each row of values, which has one for each of some laid cells."""
        rows, columns = self.padded.locate(cells)
        block = rows // self.side * self._filled.shape[1] + columns // self.side
        sums = [np.bincount(block, row, self._filled.size)[self._filled.ravel()] for row in values]
        return np.stack(sums, 1)


@dataclass(frozen=True, eq=False)
class Predictor:
    """What makes a predictor's products. It must pickle.

    Attributes:
        make: Gives a realisation for each of `runs`, which are seeds or other whole numbers.
        likely: Gives the most likely map, and the chances of change if it knows them. Without it, location
            is scored on the realisations.
        chances: Gives the chances of change, for a predictor without a most likely map.
    """

    make: Callable[[int], LandUse]
    runs: Sequence[int]
    likely: Callable[[], tuple[LandUse, Shares | None]] | None = None
    chances: Callable[[], Shares] | None = None


@dataclass(frozen=True, eq=False)
class PredictorEvaluation:
    """The predictors, one of them "model", and what scores them. `careful` leaves out the dubious cells."""

    predictors: Mapping[str, Predictor]
    evaluator: MapEvaluator
    careful: MapEvaluator | None = None


@dataclass(eq=False)
class Record:
    """One predictor's findings. Lists have an entry for each map; the rest are sums, or the first map's."""

    values: dict[Kind, list[Values]] = field(default_factory=dict)
    blocks: dict[Kind, Blocks] = field(default_factory=dict)
    careful: list[dict[str, float]] = field(default_factory=list)
    resolutions: list[Floats] = field(default_factory=list)
    credit: list[Floats] = field(default_factory=list)  # fuzzy agreement by observed class
    pattern: dict[str, Floats] = field(default_factory=dict)
    chances: ChanceCounts | None = None
    exact: bool = False  # its location scores are of a map without randomness
    # The model only:
    maps: dict[Kind, LandUse] = field(default_factory=dict)
    probability: Shares | None = None
    changes: Array | int = 0  # in how many realisations each cell changed, laid; unless it has `probability`

    def add(self, other: "Record") -> None:
        for kind, blocks in other.blocks.items():
            self.values.setdefault(kind, []).extend(other.values[kind])
            self.blocks[kind] = self.blocks[kind] + blocks if kind in self.blocks else blocks
        self.careful += other.careful
        self.resolutions += other.resolutions
        self.credit += other.credit
        if self.probability is None and isinstance(other.changes, np.ndarray):
            self.changes = np.add(self.changes, other.changes, dtype=np.uint16)
        self.pattern, self.maps = other.pattern | self.pattern, other.maps | self.maps
        self.chances, self.exact = self.chances or other.chances, self.exact or other.exact
        if other.probability is not None:
            self.probability = other.probability

    def mean_blocks(self, kind: Kind) -> Blocks:
        return self.blocks[kind] / len(self.values[kind])


_Job = tuple[str, int | Literal["likely", "chances"]]


def evaluate_predictors(
    evaluation: PredictorEvaluation, description: str, *, in_turn: bool = False
) -> dict[str, Record]:
    """Make and judge every predictor's products; `in_turn`, the model's one after another."""
    predictors = evaluation.predictors
    # The model's long jobs come first, so that the threads end together on the naive predictors' short ones.
    jobs: list[_Job] = []
    for name, own in predictors.items():
        jobs += [(name, "likely")] if own.likely else [(name, "chances")] if own.chances else []
        jobs += [(name, run) for run in range(len(own.runs))]
    if in_turn:  # then its map of chances need not be held through its other runs
        jobs.sort(key=lambda job: (not job[0].startswith("model"), job == ("model", "likely")))
    records = {name: Record() for name in predictors}
    with task(description, len(jobs)) as advance:
        team = Team(evaluation)
        for alone, group in groupby(jobs, lambda job: in_turn and job[0].startswith("model")):
            batch = list(group)
            for (name, _), record in zip(batch, team.map(_run, batch, in_turn=alone), strict=True):
                records[name].add(record)
                advance(1)
    return records


def _run(evaluation: PredictorEvaluation, job: _Job) -> Record:
    (name, run), evaluator = job, evaluation.evaluator
    predictor = evaluation.predictors[name]
    if isinstance(run, int):
        kinds: list[Kind] = ["pattern"] if predictor.likely else ["location", "pattern"]
        return _judge(evaluation, name, predictor.make(predictor.runs[run]), kinds, first=not run)
    if predictor.chances:
        return Record(chances=evaluator.count_chances(predictor.chances()))
    assert predictor.likely
    landuse, chance = predictor.likely()
    record = _judge(evaluation, name, landuse, ["location"], first=True)
    record.exact, record.probability = True, chance
    return record


def _judge(
    evaluation: PredictorEvaluation, name: str, landuse: LandUse, kinds: list[Kind], *, first: bool
) -> Record:
    """A map's scores on some kinds of measure."""
    evaluator, record = evaluation.evaluator, Record()
    laid = evaluator.lay(landuse)
    values, blocks, credit = evaluator.assess(laid, located="location" in kinds)
    if "location" in kinds:
        record.credit = [credit]
        record.careful = [evaluation.careful.headline(landuse)] if evaluation.careful else []
        if evaluator.has_original:
            maps = (evaluator.padded.crop(own) for own in (evaluator.original, evaluator.actual, laid))
            record.resolutions = [merit_by_resolution(*maps)]
        if name == "model":
            values |= evaluator.by_class("fuzzy_kappa", evaluator.fuzzy["fuzzy_kappa"].by_class(laid))
    if "pattern" in kinds:
        record.pattern = pattern(evaluator.padded, laid) if first else {}
        record.changes = laid != evaluator.original if name == "model" else 0
    kind_of = {measure.name: measure.kind for measure in evaluator.measures}
    for kind in kinds:
        record.values[kind] = [{key: value for key, value in values.items() if kind_of[key[0]] == kind}]
        record.blocks[kind] = blocks
    record.maps = dict.fromkeys(kinds, landuse) if first and name == "model" else {}
    return record
