"""The classic potential model: neighbourhood rules and site effects, perturbed, times multipliers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from landcal.potential.interface import (
    POLICY,
    FusedPotentials,
    Part,
    PotentialModel,
    Potentials,
    Step,
    rule_parts,
)
from landcal.potential.kernel import (
    BARRED,
    PotentialInputs,
    largest_noise,
    noise_table,
    resolution,
    sum_by_zone,
)
from landcal.potential.neighbourhood import Neighbourhood, rings, rule_weights
from landcal.potential.sites import largest_site_effect, site_effects
from landcal.potential.suitability import Multipliers, multipliers
from landcal.study.arrays import Floats, Integers, LandUse, Mask
from landcal.study.legend import Legend
from landcal.study.model import Curve, Model, Rules
from landcal.study.project import Project


@dataclass(frozen=True)
class Dynamics:
    """A model as arrays. Its uses, the dynamic classes, are the functions, then the vacant classes."""

    classes: Integers  # (uses,): the class of each use
    functions: int
    weights: Floats  # (uses, classes, rings); the last use may be left out if its potential cannot matter
    forbidden: Mask  # (uses, classes): changes to a use from a class
    radius: int
    alpha: float
    amplitude: float
    largest_site_effect: float = 0.0
    deterministic_vacant: bool = False


_INERTIA = 100.0


def default_rules(legend: Legend, radius: int) -> Rules:
    """A plain start: every class tends to stay, and is drawn to itself nearby."""
    points = [(0, _INERTIA), (1, 4), (2, 1), (4, 0)]
    curve = Curve.through(point for point in points if point[0] <= radius)
    return {(legend.names[position],) * 2: curve for position in legend.dynamic}


def complete_rules(model: Model, legend: Legend) -> Rules:
    """The model's rules, or the default set; a vacant class with no rule on itself gets some inertia."""
    if not model.rules:
        return default_rules(legend, model.radius)
    inertia = Curve((0.0, 1.0), (1.0, 0.0))
    return {**{(legend.names[position],) * 2: inertia for position in legend.having("vacant")}, **model.rules}


def dynamics(project: Project, model: Model) -> Dynamics:
    legend = project.legend
    weights = rule_weights(legend, complete_rules(model, legend), model.radius)
    forbidden, uses = forbidden_changes(project, model), legend.named(legend.dynamic)
    functions, greedy = len(legend.functions), model.allocation == "greedy"
    if greedy and len(uses) == functions + 1 and not (forbidden[-1].any() or _is_zoned(project, uses[-1])):
        weights = weights[:-1]  # a lone vacant class takes what is left, whatever its potential
    return Dynamics(
        np.array(legend.dynamic),
        functions,
        weights,
        forbidden,
        model.radius,
        model.alpha,
        model.amplitude,
        largest_site_effect(model),
        model.deterministic_vacant,
    )


def forbidden_transitions(project: Project, model: Model) -> frozenset[tuple[str, str]]:
    """The (from, to) pairs of class names that the project or the model forbids."""
    return project.forbidden | {(source, target) for source, target in model.forbidden if source != target}


def forbidden_changes(project: Project, model: Model) -> Mask:
    """The same as (dynamic classes, classes): to the one from the other."""
    legend = project.legend
    forbidden = np.zeros((len(legend), len(legend)), bool)
    for source, target in forbidden_transitions(project, model):
        forbidden[legend.index(target), legend.index(source)] = True
    return forbidden[legend.dynamic]


def _is_zoned(project: Project, name: str) -> bool:
    return any(name in plan.status for plan in project.zoning)


@dataclass(frozen=True)
class ClassicPotentialModel(PotentialModel):
    """The potential of docs/automaton.md. Its parameters are the fields of `Model`."""

    name = "classic"

    def start(self, project: Project, model: Model, year: int, seed: int) -> Potentials:
        def layers(now: int) -> tuple[Floats | None, Multipliers]:
            site = site_effects(project, model, year, now) if model.effects else None
            return site, multipliers(project, model, now)

        return ClassicPotentials(project.observed(year), dynamics(project, model), layers)


def is_classic(model: Model) -> bool:
    return model.potential in (None, ClassicPotentialModel())


class ClassicPotentials(FusedPotentials):
    """Keeps the neighbourhood effect up to date, and leaves the rest of the formula to the kernel."""

    def __init__(
        self, landuse: LandUse, dynamics: Dynamics, layers: Callable[[int], tuple[Floats | None, Multipliers]]
    ) -> None:
        """`layers` gives a year's site effects, as the same array while they hold, and its multipliers."""
        self._dynamics, self._layers = dynamics, layers
        self._site: Floats | None = None
        weights, sizes = dynamics.weights, rings(dynamics.radius).size
        ruled, strongest = np.nonzero(weights.any(axis=2)), np.zeros((len(weights), len(sizes)))
        np.maximum.at(strongest, ruled[0], np.abs(weights[ruled]))
        effect = (strongest @ sizes).max() + dynamics.largest_site_effect
        noise = largest_noise(dynamics.alpha, dynamics.amplitude)
        self.resolution = resolution(effect, noise)
        self.largest = 2 * effect * noise / self.resolution
        steps = np.zeros(weights.shape, np.int32)
        steps[ruled] = np.rint(weights[ruled] / self.resolution)
        steps[dynamics.forbidden[: len(steps)], 0] = BARRED
        self.neighbourhood = Neighbourhood(landuse, steps, dynamics.radius)

    def update(self, cells: Integers, old: LandUse, new: LandUse) -> None:
        self.neighbourhood.update(cells, old, new)

    def inputs(self, step: Step) -> PotentialInputs:
        dynamics, effect = self._dynamics, self.neighbourhood
        site, factors = self._layers(step.year)
        if site is not self._site:
            for layers, sign in ((self._site, -1), (site, 1)):
                if layers is not None:
                    effect.add(layers, sign / self.resolution)
            self._site = site
        perturbed = dynamics.functions if dynamics.deterministic_vacant else len(dynamics.classes)
        noise = noise_table(dynamics.alpha, dynamics.amplitude)
        return PotentialInputs(
            effect.padded, effect.margin, step.present, *factors, perturbed, noise, step.seed, step.year
        )

    def parts(self, model: Model, step: Step, cells: Integers) -> Iterator[Part]:
        """The multipliers' part is what they make of the sum of the others."""
        project, used = step.project, self.values_at(step, cells)
        rules, total = complete_rules(model, project.legend), np.zeros(used.shape)
        sites = (
            Part(
                use,
                own.kind,
                own.layer,
                site_effects(project, replace(model, effects=(own,)), step.start, step.year)[use].take(cells),
            )
            for own in model.effects
            for use in [int(project.legend.use_table[project.legend.index(own.on)])]
        )
        for part in chain(rule_parts(project, rules, model.radius, step.landuse, cells), sites):
            if part.use < len(self._dynamics.weights):
                total[part.use] += part.values
                yield part
        for use, layer in enumerate(self.inputs(step).multiplier_layer):
            kind, term = ("policy", POLICY) if layer >= 0 else ("run", "ties and prohibitions")
            yield Part(use, kind, term, used[use] - total[use])

    def zone_sums(self, step: Step) -> Floats:
        """Of the neighbourhood and site effect alone, since the regions weigh the multipliers themselves."""
        inputs, functions = self.inputs(step), self._dynamics.functions
        sums = np.zeros((functions, step.counts.shape[1]), np.int64)
        sum_by_zone(inputs.effect, inputs.margin, step.present, step.stretches, 2 * BARRED, sums)
        barred = self._dynamics.forbidden[:functions, step.classes] @ step.counts[step.classes]
        return np.asarray((sums - BARRED * barred) * self.resolution)
