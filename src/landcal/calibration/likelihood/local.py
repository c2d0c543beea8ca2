"""What a study's own maps say: a logit for each transition against staying, with curves shared by class."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, permutations, product
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg

from landcal.calibration.likelihood.bases import (
    GENERAL,
    Basis,
    General,
    driver_basis,
    rule_basis,
)
from landcal.calibration.likelihood.logit import Logit, Rows, covariance_of, solve
from landcal.calibration.likelihood.sample import Sample
from landcal.jit import kernel
from landcal.potential.constraints import Constraints
from landcal.study.arrays import Floats, Integers, Mask
from landcal.study.project import Project
from landcal.workers import together

# The variances of the coefficients' priors.
_TRANSITION, _RULE, _DRIVER, _SHARED, _OWN = 9.0, 6.0, 0.25, 4.0, 4.0
OLDER = 0.5  # the weight of an interval against the next one
_MOST_CLASSES = 24  # with curves of their own; the fit takes time in the cube of their number
_BAR = 3.0  # on a term's Wald statistic
_LOCAL = [term for term in GENERAL if term.local]
_SIGNS = {"positive": 1, "attracts": 1, "negative": -1, "repels": -1}

Pair = tuple[int, int]  # (from, to) dynamic classes


@dataclass(frozen=True, eq=False)
class Term:
    """Coefficients that make one curve on one class, and earn their place together."""

    kind: Literal["rule", "gain", "loss"]  # a rule, or a driver's effect on gains or on losses
    on: int  # a dynamic class
    of: str
    basis: Basis
    coefficients: Integers
    sign: int | None  # that all coefficients must have; 0 if they must only agree


class Transition(NamedTuple):
    """One transition's rows, less the mean of each column."""

    rows: Rows
    centre: Floats
    mean_offset: float  # of what policy and the fixed curves add
    block: Integers


class LocalFit:
    """Fits on construction. `given` is what fixed rules and effects add to each class in each sample."""

    def __init__(
        self,
        project: Project,
        radius: int,
        samples: Sequence[Sample],
        fixed: Collection[tuple[str, str]],
        given: Sequence[Floats],
    ) -> None:
        self.project, self.samples, self.fixed = project, samples, fixed
        self.names = project.legend.named(project.legend.dynamic)
        self._variances: list[float] = []
        self._shared = self._new(len(_LOCAL), _SHARED)
        cells = np.sum([sample.counts + sample.counts.T for sample in samples], axis=(0, 1))
        self.seen: list[int] = np.flatnonzero(cells).tolist()  # the classes that the maps show
        self._own = np.tile(self._shared, (len(self.names), 1))
        self._own[self.seen] = self._new(len(self.seen) * len(_LOCAL), _OWN).reshape(-1, len(_LOCAL))
        self._recency = OLDER ** np.arange(len(samples))[::-1]
        self.base = self._base_rates()
        self.terms = list(self._terms(radius))
        self._ramps = {(term.of, term.basis): term for term in self.terms}
        widths = dict.fromkeys(product(_LOCAL, self.seen), 1) | {key: len(key[1].y) for key in self._ramps}
        self._first = dict(zip(widths, accumulate(widths.values(), initial=1), strict=False))  # columns
        rows = partial(self._rows, tables=together(self._table, samples), given=given)
        self.transitions = dict(zip(self.pairs, together(rows, self.pairs), strict=True))
        self._constants: dict[Pair, int] = {}
        groups = [
            self._with_constant(pair, own.rows)
            for pair, own in self.transitions.items()
            if own.rows.changed.any() and not own.rows.changed.all()
        ]
        self.logit = Logit(groups, np.array(self._variances))
        self.free = np.ones(len(self._variances), bool)
        self.coefficients, self._curvature = self.logit.fit(np.zeros(len(self.free)), self.free)
        self._select(prune=project.calibration.guard)

    @property
    def pairs(self) -> list[Pair]:
        return [(a, b) for a, b in permutations(self.seen, 2)]

    def _new(self, count: int, variance: float) -> Integers:
        self._variances += [variance] * count
        return np.arange(len(self._variances) - count, len(self._variances))

    def _base_rates(self) -> Floats:
        """(from, to) log odds. One that the maps do not show counts for a third of a usual patch."""
        counts = np.average([sample.counts for sample in self.samples], axis=0, weights=self._recency)
        patches = np.concatenate([s.patch[s.before != s.after] for s in self.samples])
        stays = np.where(counts.any(axis=1), counts.diagonal(), counts.sum() / len(counts)) + 1
        return np.asarray(
            np.log((counts + 0.3 * (np.median(patches) if len(patches) else 1)) / stays[:, None])
        )

    def _terms(self, radius: int) -> Iterator[Term]:
        project, constraints, ramps = self.project, Constraints(self.project.calibration), rule_basis(radius)
        moves = np.sum([sample.counts for sample in self.samples], axis=0) * (1 - np.eye(len(self.names)))
        busy = _largest(moves.sum(axis=0) + moves.sum(axis=1))
        near = _largest(np.vstack([s.around[s.before != s.after] for s in self.samples]).sum(axis=(0, 2)))
        bases: dict[tuple[str, float | None], Basis | None] = {}
        for on, name in zip(busy, (self.names[use] for use in busy), strict=True):
            for of in dict.fromkeys([name, *project.legend.named(near)]):
                if (name, of) not in self.fixed:
                    sign = _SIGNS.get(constraints.shape(name, of) or "")
                    yield Term("rule", on, of, ramps, self._new(len(ramps.y), _RULE), sign)
            for of in (driver for driver in project.drivers if constraints.fits_driver(name, driver)):
                kind = project.drivers[of].kind
                reach = constraints.reach(name, of) if kind == "distance" else None
                if (of, reach) not in bases:
                    bases[of, reach] = driver_basis(
                        np.concatenate([s.drivers[of] for s in self.samples]), kind, reach
                    )
                if basis := bases[of, reach]:
                    sign = _driver_sign(constraints.driver_shape(name, of), kind)
                    yield Term("gain", on, of, basis, self._new(len(basis.y), _DRIVER), sign)
                    yield Term("loss", on, of, basis, self._new(len(basis.y), _DRIVER), sign and -sign)

    def _entries(self, pair: Pair) -> tuple[Integers, Integers]:
        """A transition's columns in a `_table`, and its (column, coefficient, sign) entries."""
        (source, target), columns, entries = pair, [0], []
        for general, shared, own in zip(_LOCAL, self._shared, self._own.T, strict=True):
            use = target if general.side == "gain" else source
            if (self.names[use],) * 2 not in self.fixed:
                entries += [(len(columns), shared, 1), (len(columns), own[use], 1)]
            columns.append(self._first[general, use])
        first = dict[tuple[str, Basis], int]()
        for term in (term for term in self.terms if term.on in pair):
            if term.kind == ("loss" if term.on == target else "gain"):
                continue
            if (key := (term.of, term.basis)) not in first:
                first[key] = len(columns)
                columns += range(self._first[key], self._first[key] + len(term.basis.y))
            sign = -1 if term.kind == "rule" and term.on == source else 1
            entries += [(first[key] + i, own, sign) for i, own in enumerate(term.coefficients.tolist())]
        return np.array(columns), np.array(entries, int).reshape(-1, 3).T

    def _table(self, sample: Sample) -> Floats:
        """(cells, columns) for all transitions: ones, each class's general terms, and the terms' ramps."""
        columns, legend = [np.ones((len(sample.cells), 1), np.float32)], self.project.legend
        columns += [
            own.basis(1).responses(sample.general[own][use]) for own, use in product(_LOCAL, self.seen)
        ]
        columns += [
            sample.around[:, legend.index(of)] if term.kind == "rule" else basis.responses(sample.drivers[of])
            for (of, basis), term in self._ramps.items()
        ]
        return np.ascontiguousarray(np.hstack(columns))

    def _rows(self, pair: Pair, tables: Sequence[Floats], given: Sequence[Floats]) -> Transition:
        """A transition's rows in all samples."""
        (source, target), (columns, links), parts = pair, self._entries(pair), []
        usual = np.average([sample.level for sample in self.samples], weights=self._recency)
        chosen = [sample.choices(source, target) for sample in self.samples]
        for sample, cells, recency, fixed in zip(self.samples, chosen, self._recency, given, strict=True):
            changed, weight = sample.after[cells] == target, sample.weight[cells]
            # A patch of n cells is one decision more than it is n: it counts for the square root of its size.
            by_patch = weight[changed] / np.sqrt(sample.patch[cells[changed]])
            weight[changed] = by_patch * weight[changed].sum() / max(by_patch.sum(), 1e-9)
            offset = np.log(sample.factors[target, cells]) + fixed[target, cells] - fixed[source, cells]
            level = np.full(len(cells), sample.level - usual)
            parts.append((changed, weight * sample.evidence * recency, offset, level, sample.block[cells]))
        changed, weight, offset, level, block = map(np.concatenate, zip(*parts, strict=True))
        design, share = _gathered(tables, chosen, columns), weight / max(weight.sum(), 1e-9)
        centre, mean_offset = (share.astype(np.float32) @ design) * (columns > 0), float(share @ offset)
        design -= centre
        offset += level + self.base[pair] - mean_offset
        return Transition(Rows(design, changed, weight, offset, *links), centre, mean_offset, block)

    def _with_constant(self, pair: Pair, rows: Rows) -> Rows:
        (self._constants[pair],) = self._new(1, _TRANSITION)
        return replace(
            rows,
            columns=np.append(0, rows.columns),
            coefficients=np.append(self._constants[pair], rows.coefficients),
            signs=np.append(1.0, rows.signs),
        )

    def _select(self, *, prune: bool) -> None:
        """Drop the terms that the data do not bear, and the coefficients that break a term's sign."""
        signs = {
            term: term.sign or np.sign(self.coefficients[term.coefficients].sum()) for term in self.terms
        }
        for weak in (self._unfounded, self._weak, self._weak) if prune else ():
            self.free &= ~weak(covariance_of(self._curvature, self.free))
            self.coefficients = solve(self._curvature, self._curvature @ self.coefficients, self.free)
        while True:
            self.coefficients, self._curvature = self.logit.fit(self.coefficients, self.free)
            before = self.free.sum()
            while (wrong := self._against(signs)).any():
                self.free &= ~wrong
                self.coefficients = solve(self._curvature, self._curvature @ self.coefficients, self.free)
            if self.free.sum() == before:
                return

    def _unfounded(self, covariance: Floats) -> Mask:
        """All rules, or all drivers, if together they show no more than chance would."""
        weak = np.zeros_like(self.free)
        for kinds in (("rule",), ("gain", "loss")):
            own = np.array([i for term in self.terms if term.kind in kinds for i in term.coefficients], int)
            expected = (1 - covariance.diagonal() / self.logit.variance)[own].clip(0).sum()
            weak[own] = self._wald(covariance, own).sum() < expected + 3 * np.sqrt(2 * expected)
        return weak | self._weak(covariance)

    def _weak(self, covariance: Floats) -> Mask:
        """Each term is judged without the weaker ones, so that of two that say the same, one stays.

        Effects on losses go first, since people look for a driver's pull under the class that gains.
        """
        live = (term for term in self.terms if self.free[term.coefficients].all())
        alone = {term: self._wald(covariance, term.coefficients).sum() for term in live}
        doubted = sorted(
            (term for term in alone if alone[term] < _BAR),
            key=lambda term: (term.kind != "loss", alone[term]),
        )
        weak = np.zeros_like(self.free)
        if terms := [term.coefficients for term in doubted]:
            order, sizes = np.concatenate(terms), [len(own) for own in terms]
            in_turn = np.add.reduceat(self._wald(covariance, order), np.cumsum([0, *sizes[:-1]]))
            weak[order] = np.repeat(in_turn < _BAR, sizes)
        return weak

    def _wald(self, covariance: Floats, own: Integers) -> Floats:
        """What each of some coefficients adds to their Wald statistic, once those before it are 0."""
        root = np.linalg.cholesky(covariance[np.ix_(own, own)])
        return np.asarray(
            linalg.solve_triangular(root, self.coefficients[own], lower=True, check_finite=False) ** 2
        )

    def _against(self, signs: dict[Term, float]) -> Mask:
        wrong = np.zeros_like(self.free)
        for term in (term for term in self.terms if term.sign is not None):
            wrong[term.coefficients] = self.coefficients[term.coefficients] * signs[term] < 0
        return wrong

    def explained(self) -> float:
        """The share of the loss under the base rates alone that the curves remove."""
        null = self.logit.at(np.zeros(len(self.free)))[0]
        return 1 - self.logit.at(self.coefficients)[0] / null if null else 0.0

    def slope(self, term: General, use: int) -> float:
        """Of a general term, for one class."""
        if term not in _LOCAL:
            return 0.0
        index = _LOCAL.index(term)
        return float(self.coefficients[self._shared[index]] + self.coefficients[self._own[use, index]])

    def constant(self, pair: Pair, coefficients: Floats) -> float:
        """What a transition's log odds add to its base rate where all curves are 0."""
        # A mean of log odds lies below the logarithm of the mean odds, usually by about 1.
        own = coefficients[self._constants[pair]] if pair in self._constants else -1.0
        return float(own - self.transitions[pair].centre @ self.transitions[pair].rows.slopes(coefficients))

    def departures(self, sample: Sample) -> Callable[[Integers, Pair], Floats]:
        """For some cells of a sample and a transition, how far their log odds lie from its base rate."""
        table = self._table(sample)

        def departure(cells: Integers, pair: Pair) -> Floats:
            design, rows = _gathered([table], [cells], self._entries(pair)[0]), self.transitions[pair].rows
            return np.asarray(
                design @ rows.slopes(self.coefficients) + self.constant(pair, self.coefficients)
            )

        return departure

    def resampled(self, rng: np.random.Generator, count: int) -> Floats:
        """(count, coefficients): how rules and drivers move when blocks of the map are drawn anew.

        This is the Bayesian bootstrap, with one step of Newton's method in place of a whole fit.
        """
        blocks = [self.transitions[pair].block for pair in self._constants]
        extra = rng.exponential(size=(1 + max((int(own.max()) for own in blocks), default=0), count)) - 1
        pull = rng.standard_normal((len(self.free), count)) / np.sqrt(self.logit.variance)[:, None]
        for rows, block in zip(self.logit.groups, blocks, strict=True):
            sums = rows.design.T @ (rows.at(self.coefficients).residuals[:, None] * extra[block]).astype(
                np.float32
            )
            pull[rows.coefficients] += rows.signs[:, None] * sums[rows.columns]
        moving = self.free.copy()
        moving[self._shared] = moving[self._own] = False
        return solve(self._curvature, pull, moving).T


def _gathered(tables: Sequence[Floats], chosen: Sequence[Integers], columns: Integers) -> Floats:
    """Some rows of each table, one below the other, in some columns."""
    design, first = np.empty((sum(map(len, chosen)), len(columns)), np.float32), 0
    for table, rows in zip(tables, chosen, strict=True):
        _gather(table, rows, columns.astype(np.uint32), design[first:])
        first += len(rows)
    return design


@kernel
def _gather(table: Floats, rows: Integers, columns: Integers, design: Floats) -> None:
    for i in range(len(rows)):
        source, target = table[rows[i]], design[i]
        for j in range(len(columns)):
            target[j] = source[columns[j]]


def _largest(amounts: Floats) -> list[int]:
    return sorted(int(i) for i in np.argsort(-amounts, kind="stable")[:_MOST_CLASSES] if amounts[i] > 0)


def _driver_sign(shape: str | None, kind: str) -> int | None:
    """Of the steps in a driver's effect on gains. Unless it is set free, a distance's effect only fades."""
    if kind == "category" or shape == "free":
        return None
    if shape is None:
        return 0 if kind == "distance" else None
    return {"rising": 1, "falling": -1}.get(shape) or _SIGNS[shape] * (-1 if kind == "distance" else 1)
