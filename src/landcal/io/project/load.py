"""A project file or arrays in, one checked `Project` out, with every mistake reported at once."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import CRSError

from landcal.errors import InputError
from landcal.io.legends import legend_table
from landcal.io.prior import load_prior
from landcal.io.project.checks import impossible_periods, period_notes, period_problems, short_demand
from landcal.io.project.demand import demand_table, read_demand
from landcal.io.project.groups import by_class, classes_in, read_group, rules_by_class, spelled_out
from landcal.io.project.inputs import Inputs
from landcal.io.project.layers import driver_problems, read_all_drivers, read_plan, read_suitabilities
from landcal.io.project.maps import has_grid, with_maps
from landcal.io.project.regions import (
    ACTIVITIES,
    COSTS,
    read_activities,
    read_costs,
    read_regions,
    sectors_of,
)
from landcal.io.project.reporting import VALUES, read_values, read_zones
from landcal.io.project.scenarios import read_scenarios
from landcal.io.project.spec import RegionsSpec, Spec, parse, read_toml, sources
from landcal.io.rules import RULES, past_radius, require_suited
from landcal.io.saved_model import load_model, model_file, with_parameters
from landcal.io.spelling import suggest
from landcal.study.legend import Legend
from landcal.study.project import Project
from landcal.study.settings import OF_THE_SEARCH, STEERING, transitions_in

OF_THE_MAPS = ("legend", "reclass", "mask", "nodata", "align", "cell_size")


def load(path: str | Path, *, for_periods: bool = False) -> Project:
    """Read and check a project file, or the `project.toml` in a folder.

    Args:
        for_periods: Also refuse demand that ends before a period does, or that zoning and forbidden
            transitions make impossible in a period. Otherwise only such a run is refused.

    Raises:
        InputError: With every mistake that was found, each naming its file, key or class.
    """
    path = Path(path)
    if path.is_dir():
        path = path / "project.toml"
    if not path.is_file():
        raise InputError(
            f"{path} does not exist. Give a project file; `landcal init` writes one for your maps."
        )
    return build(read_toml(path), path, for_periods)


def from_arrays(maps: Any = None, legend: Any = None, **keys: Any) -> Project:
    """Build a project with no files.

    Args:
        maps: Land use by year, in class codes: a dictionary, or a (year, y, x) DataArray such as
            `simulate` returns. DataArrays are placed by their coordinates. Plain arrays
            share one shape, and their cells measure `cell_size` metres if that is given. NaN and masked
            cells have no data.
        legend: A DataFrame with code, name, role and optionally colour, or a `Legend`.
        **keys: The project file's other keys, with dictionaries for its tables. An array, DataFrame or
            GeoDataFrame can stand wherever the file has a path.

    Example:
        >>> project = from_arrays(
        ...     {1990: before, 2000: after},
        ...     pd.DataFrame({"code": [0, 1], "name": ["Open", "Urban"], "role": ["vacant", "function"]}),
        ...     drivers={"slope": slope},
        ...     periods={"calibration": (1990, 2000)},
        ... )
    """
    table = legend_table(legend) if isinstance(legend, Legend) else legend
    return build({"maps": _by_year(maps), "legend": table, **keys}, None)


def _by_year(maps: Any) -> dict[Any, Any]:
    if maps is None or isinstance(maps, Mapping):
        return dict(maps or {})
    if not hasattr(maps, "shape"):
        return dict(maps)
    axis = next((dim for dim in getattr(maps, "dims", ()) if dim in ("year", "time")), None)
    if axis is None or axis not in maps.coords:
        raise InputError(
            "The maps have no years. Give a dictionary by year, or a DataArray with a year coordinate."
        )
    steps = maps[axis]
    years = (steps.dt.year if hasattr(steps, "dt") else steps).values.tolist()
    if len(set(years)) < len(years):
        raise InputError(f"The maps' {axis} has several steps in one year. Select one map for each year.")
    return {year: maps.isel({axis: step}) for step, year in enumerate(years)}


def build(keys: dict[str, Any], file: Path | None, for_periods: bool = False) -> Project:
    """The project that a file's keys describe; without a file, paths start from the working folder."""
    title = str(file or "The project")
    spec, problems = parse(Spec, keys, title)
    inputs = Inputs(spec or Spec(), file.parent if file else Path(), title)
    inputs.problems += problems
    inputs.remember([file] if file else [])
    project = _assemble(spec, inputs) if spec else Project("")
    if for_periods:
        inputs.report(short_demand(project))
        if not inputs.problems:  # half a project would seem to ask the impossible
            inputs.report(impossible_periods(project))
    inputs.raise_problems()
    notes = tuple(
        dict.fromkeys([*project.notes, *inputs.notes, *period_notes(project), *short_demand(project)])
    )
    return replace(project, name=project.name or _default_name(file), notes=notes, sources=inputs.checksums)


def _default_name(file: Path | None) -> str:
    if not file:
        return "Project"
    return file.resolve().parent.name if file.stem == "project" else file.stem


def _assemble(spec: Spec, inputs: Inputs) -> Project:
    with inputs.attempt():
        inputs.crs = _wkt(spec.crs, inputs)
    if spec.crs and not inputs.crs:
        return Project("")  # every layer would seem to be in the wrong place
    inputs.each(inputs.path, (source for _, source in sources(spec)))
    project = _with_settings(_observations(spec, inputs), spec)
    if has_grid(project):
        project = replace(
            project, drivers={**project.drivers, **read_all_drivers(spec.drivers, project, inputs)}
        )
    project = _with_reporting(project, spec, inputs)
    if spec.regions:
        project = _with_regions(project, spec.regions, spec, inputs)
    # A legend or regions that could not be read would make every name in the other parts seem wrong.
    if (project.legend or not spec.maps) and (project.regions or not spec.regions):
        project = _with_model(project, spec, inputs)
        project = _with_calibration(project, inputs)
        _check_sectors(project, spec, inputs)
        project = replace(project, scenarios=read_scenarios(spec.scenarios, project, inputs))
    inputs.report(period_problems(project, spec.maps or project.landuse))
    return project


def _wkt(crs: Any, inputs: Inputs) -> str | None:
    try:
        with rasterio.Env():
            return None if crs is None else str(rasterio.CRS.from_user_input(crs).to_wkt())
    except (CRSError, ValueError, TypeError):
        raise InputError(
            f'{inputs.title}: crs {crs!r} is not a coordinate system. Write it as "EPSG:3035".'
        ) from None


def _observations(spec: Spec, inputs: Inputs) -> Project:
    given = [key for key in (*OF_THE_MAPS, "maps") if getattr(spec, key)]
    if spec.example:
        from landcal.example.study import example_project  # made by the automaton, which is slow to import

        inputs.report(f"the example brings its own maps. Remove {key}, or example." for key in given)
        project = example_project()
        inputs.plain, inputs.crs = project.grid, inputs.crs or project.grid.crs
        return project
    if spec.maps:
        return with_maps(Project(""), spec, inputs)
    on_maps = [
        key
        for key, _ in sources(spec)
        if not key.startswith("regions") and not key.endswith((".totals", ".costs"))
    ]
    if not (spec.regions and spec.regions.activities):
        inputs.problems.append(f"{inputs.title} has no data. Add [maps], or [regions] with activities.")
    elif on_maps or spec.regions.land_use:
        inputs.report(
            f"{key} needs [maps]. Add them, or remove it." for key in on_maps or ["regions.land_use"]
        )
    return Project("")


def _with_settings(project: Project, spec: Spec) -> Project:
    given: dict[str, Any] = {
        key: getattr(spec, key) for key in {"name", "calibration", "validation"} & spec.model_fields_set
    }
    given["periods"] = spec.periods.model_dump(exclude_none=True) or project.periods
    return replace(project, **given, synthetic=project.synthetic or spec.synthetic)


def _with_reporting(project: Project, spec: Spec, inputs: Inputs) -> Project:
    if spec.maps and not project.legend:
        return project
    for name, members in spec.groups.items():
        with inputs.attempt():
            group = read_group(name, members, project, f"{inputs.title}: groups.{name}")
            project = replace(project, groups={**project.groups, name: group})
    if spec.values and project.legend:
        with inputs.attempt():
            project = replace(project, values=read_values(inputs.table(spec.values, VALUES), project))
    for name, source in spec.reporting.items() if project.landuse else ():
        with inputs.attempt():
            zones = read_zones(name, source, project, inputs)
            project = replace(project, reporting={**project.reporting, name: zones})
    return project


def _with_regions(project: Project, own: RegionsSpec, spec: Spec, inputs: Inputs) -> Project:
    if spec.maps and not project.landuse:
        return project
    activities = inputs.each(lambda source: inputs.table(source, ACTIVITIES), filter(None, [own.activities]))
    demands = filter(None, [spec.model.demand, *(scenario.demand for scenario in spec.scenarios.values())])
    tables = activities + inputs.each(lambda source: demand_table(source, inputs), demands)
    land_use = {}
    for sector, names in own.land_use.items() if project.legend else ():
        with inputs.attempt():
            land_use[sector] = classes_in(names, project, f"{inputs.title}: regions.land_use", "function")
    with inputs.attempt():
        named = {name for table in tables for name in table.text("region", required=False)}
        regions = replace(read_regions(own, project, inputs, named), land_use=land_use)
        if own.costs:
            with inputs.attempt():
                regions = replace(regions, costs=read_costs(inputs.table(own.costs, COSTS), regions.ids))
        if activities:
            with inputs.attempt():
                regions = replace(
                    regions, activities=read_activities(activities[0], regions.ids, inputs.notes)
                )
        return replace(project, regions=regions)
    return project


def _with_model(project: Project, spec: Spec, inputs: Inputs) -> Project:
    own, model, where = spec.model, project.model, f"{inputs.title}: model"
    if own.saved:
        with inputs.attempt():
            file = model_file(inputs.locate(own.saved))
            model = load_model(file, project if has_grid(project) or not spec.maps else None)
            inputs.remember([file.parent])
    if spec.prior:
        with inputs.attempt():
            project = replace(project, prior=load_prior(inputs.locate(spec.prior)))
            inputs.remember([inputs.locate(spec.prior)])
    if own.rules and project.legend:
        with inputs.attempt():
            model = replace(model, rules=rules_by_class(inputs.table(own.rules, RULES), project))
    if own.accessibility and project.legend:
        with inputs.attempt():
            needs = spelled_out(own.accessibility, project, where, "function", "vacant")
            own = own.model_copy(update={"accessibility": needs})
    chosen = project.allocation_chosen or "allocation" in own.model_fields_set
    project = replace(project, model=with_parameters(model, own), allocation_chosen=chosen)
    inputs.notes += past_radius(project.model)
    if own.demand and project.legend:
        with inputs.attempt():
            project = replace(project, demand=read_demand(demand_table(own.demand, inputs), project))
    with inputs.attempt():
        classes_in(own.suitability, project, f"{where}.suitability", "function", "vacant")
    if not has_grid(project):
        return project
    with inputs.attempt():
        require_suited(project.model, project, where)
    suitability = read_suitabilities(own.suitability, "model", project, inputs)
    plans = inputs.each(lambda plan: read_plan(plan, project, inputs), spec.zoning)
    return replace(project, suitability={**project.suitability, **suitability}, zoning=project.zoning + plans)


def _with_calibration(project: Project, inputs: Inputs) -> Project:
    """With classes in place of groups, and the transitions that no run may make."""
    settings, where = project.calibration, f"{inputs.title}: calibration"
    keys: dict[str, Any] = {}
    for key in (*STEERING, "forbid", "implausible", "similarity"):
        with inputs.attempt():
            keys[key] = spelled_out(getattr(settings, key), project, f"{where}.{key}")
    with inputs.attempt():
        keys["class_weights"] = by_class(settings.class_weights, project, f"{where}.class_weights")
    for key in STEERING if has_grid(project) else ():
        inputs.report(driver_problems(getattr(settings, key), f"calibration.{key}", project))
    if settings.estimate and (idle := [key for key in OF_THE_SEARCH if key in settings.model_fields_set]):
        inputs.notes.append(
            f"[calibration] sets {', '.join(idle)}, which only the tabu search reads. To run that in place "
            "of the fitted model, set estimate = false."
        )
    settings = settings.model_copy(update={key: own for key, own in keys.items() if own})
    return replace(
        project, calibration=settings, forbidden=transitions_in(settings.forbid, project.legend.names)
    )


def _check_sectors(project: Project, spec: Spec, inputs: Inputs) -> None:
    """The sectors that settings name."""
    land_use = spec.regions.land_use if spec.regions and project.legend else {}
    sectors = sectors_of(project)
    inputs.notes += project.calibration.regional.doubts(sectors)
    if sectors or not (spec.regions and spec.regions.activities):
        for key, named in (
            ("regions.land_use", land_use),
            ("calibration.regional", project.calibration.regional.sector_names()),
        ):
            inputs.report(
                f"{key}: {name!r} is not a sector of regions.activities.{suggest(name, sectors)}"
                for name in sorted(set(named) - set(sectors))
            )
