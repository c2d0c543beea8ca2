"""The `[scenarios]` of a project file, each with all that it takes from the one it is based on."""

from collections.abc import Mapping
from dataclasses import replace

from landcal.io.project.demand import demand_table, read_amounts, read_demand
from landcal.io.project.groups import rules_by_class, spelled_out
from landcal.io.project.inputs import Inputs
from landcal.io.project.layers import (
    driver_problems,
    read_all_drivers,
    read_placement,
    read_plan,
    read_suitabilities,
)
from landcal.io.project.maps import has_grid
from landcal.io.project.regions import COSTS, TOTALS, read_costs, read_totals
from landcal.io.project.spec import ScenarioSpec
from landcal.io.rules import RULES, past_radius
from landcal.io.spelling import suggest
from landcal.study.project import ModelChanges, Project, Scenario, overlaid, shortfall
from landcal.study.settings import transitions_in


def read_scenarios(
    specs: Mapping[str, ScenarioSpec], project: Project, inputs: Inputs
) -> dict[str, Scenario]:
    known = [*project.scenarios, *specs]
    found: dict[str, Scenario] = {}

    def read(name: str, waiting: tuple[str, ...]) -> Scenario:
        if name not in found:
            base, where = specs[name].based_on, f"scenarios.{name}"
            start = project.scenarios.get(base or "", Scenario())
            if base is not None and base not in known:
                inputs.report([f"{where} is based on {base!r}, which is no scenario.{suggest(base, known)}"])
            elif base in (*waiting, name):
                inputs.report([f"{where} is based on {base!r}, and so on itself. Remove one based_on."])
            elif base is not None and base in specs:
                start = read(base, (*waiting, name))
            found[name] = _scenario(where, specs[name], start, project, inputs)
        return found[name]

    return {**project.scenarios, **{name: read(name, ()) for name in specs}}


def _scenario(where: str, own: ScenarioSpec, base: Scenario, project: Project, inputs: Inputs) -> Scenario:
    end = base.end if own.end is None else own.end
    scenario = replace(base, end=end, description=own.description, trend=own.trend or base.trend)
    with inputs.attempt():
        scenario = _with_demand(where, own, scenario, project, inputs)
        if end is not None and (lack := shortfall(scenario.demand, end, in_scenario=True)):
            inputs.report([f"{where} ends in {end}, but {lack}"])
    if own.totals:
        with inputs.attempt():
            totals = read_totals(inputs.table(own.totals, TOTALS), project)
            scenario = replace(scenario, totals=overlaid(base.totals, totals, "sector"))
    if own.costs and project.regions and project.has_activities:
        with inputs.attempt():
            scenario = replace(
                scenario, costs=read_costs(inputs.table(own.costs, COSTS), project.regions.ids)
            )
    elif own.costs:
        inputs.report([f"{where}.costs needs [regions] with activities. Add them, or remove it."])
    if not has_grid(project):
        return scenario
    with inputs.attempt():
        scenario = _with_rules(where, own, scenario, project, inputs)
    drivers = read_all_drivers(
        own.drivers, replace(project, drivers={**project.drivers, **base.drivers}), inputs
    )
    inputs.report(
        f"{where}: the project has no driver {driver!r} to add to.{suggest(driver, project.drivers)}"
        for driver in drivers
        if driver not in project.drivers
    )
    return replace(
        scenario,
        drivers={**base.drivers, **drivers},
        suitability={**base.suitability, **read_suitabilities(own.suitability, where, project, inputs)},
        zoning=base.zoning + inputs.each(lambda plan: read_plan(plan, project, inputs), own.zoning),
        placements=base.placements
        + inputs.each(lambda new: read_placement(new, project, inputs), own.features),
    )


def _with_demand(
    where: str, own: ScenarioSpec, scenario: Scenario, project: Project, inputs: Inputs
) -> Scenario:
    if own.amounts:
        demand = read_amounts(own.amounts, scenario.end, project, f"{inputs.title}: {where}.demand")
    elif own.demand and project.legend:
        demand = read_demand(demand_table(own.demand, inputs, in_scenario=True), project, in_scenario=True)
        if rest := set(project.legend.named(project.legend.functions)) - set(demand["class"]):
            inputs.notes.append(f"The table of {where}.demand leaves as they are: {', '.join(sorted(rest))}.")
    else:
        return replace(scenario, demand=None) if "demand" in own.model_fields_set else scenario
    return replace(scenario, demand=overlaid(scenario.demand, demand, "class"))


def _with_rules(
    where: str, own: ScenarioSpec, scenario: Scenario, project: Project, inputs: Inputs
) -> Scenario:
    title, base = f"{inputs.title}: {where}", scenario.model_changes
    forbidden, allowed = (
        transitions_in(spelled_out(getattr(own, key), project, f"{title}.{key}"), project.legend.names)
        for key in ("forbid", "allow")
    )
    rules = rules_by_class(inputs.table(own.rules, RULES), project) if own.rules else {}
    inputs.notes += past_radius(replace(project.model, rules=rules))
    factors = spelled_out(own.factors, project, f"{title}.factors", "function", "vacant")
    inputs.report(driver_problems(factors, f"{where}.factors", project))
    allowed |= base.allowed - forbidden
    changes = ModelChanges({**base.rules, **rules}, base.factors + factors, allowed)
    return replace(scenario, forbidden=(scenario.forbidden | forbidden) - allowed, model_changes=changes)
