"""A sentence on each part of a Metronamica project that importing does not carry over."""

from collections.abc import Iterator

from landcal.io.geoproj.file import (
    ALPHA,
    ANCILLARY,
    ITEMS,
    NO_FILE,
    RADIUS,
    RULES,
    WEIGHTS,
    GeoprojFile,
    dated_layers,
    later_maps,
    text_of,
)

LAND_USE = "modelBlock[@name='MB_Land_use_model']"
NO_THRESHOLD = -1e30  # the files hold -1e38 for none
ZONING_VALUES = [1.5, 1, 0.5, 0]
EMPTY = ("value", "vector", "elem")  # the tags of a list with nothing in it
BLOCKS = {  # those that are carried over, or have a sentence of their own
    *("Regions", "Region_names", "Infrastructure", "Land_use_model", "Land_use_demand", "Indicators"),
    *("Ancillary_maps", "Land_use_parameters", "Rules", "Neighbourhood", "Suitability", "Zoning"),
    *("Numerical_zoning", "Infrastructure_location", "Distance_to_road", "Accessibility"),
    *("Zonal_accessibility", "Total_potential", "Land_use", "Land_use_count"),
}


def not_carried(file: GeoprojFile) -> Iterator[str]:
    if any(dated_layers(file)):
        yield (
            "The suitability parameters, implicit accessibility and impassable classes are not carried over. "
            "The suitability factors become [drivers], which have no effect until calibration fits one."
        )
    with_files = {
        "ZoningFactorMaps//second/pair/first": ("Zoning", "[[zoning]]"),
        "LanduseDelta/value": ("Imposed land-use change", "a scenario's features"),
        "ZoneMap": ("Zonal accessibility", "[model] suitability"),
    }
    for place, (part, key) in with_files.items():
        if named := [
            name for name in dict.fromkeys(map(text_of, file.all(place))) if name not in ("", NO_FILE)
        ]:
            files = ", ".join(name if file.find(name) else f"{name} (not found)" for name in named)
            yield f"{part} is not carried over; give it under {key}. It uses {files}."
    yield from _dated_changes(file)
    yield from _other_settings(file)
    beyond_first = {
        "Only the first date's rules are carried over.": RULES,
        "Only the first date's random term is carried over.": ALPHA,
        "Only the first date's accessibility is carried over.": WEIGHTS,
        "The regions serve only as a mask; give them under [regions] too.": "RegionNames/vector/elem",
        "Only the active scenario is carried over; give the others under [scenarios].": "masterScenario",
    }
    yield from (message for message, place in beyond_first.items() if file.all(place)[1:])
    yield from _other_blocks(file)
    yield "Legend colours and the random seed are not carried over; landcal draws other random numbers."


def _dated_changes(file: GeoprojFile) -> Iterator[str]:
    changes = [
        value.get("time", str(file.start))[:4]
        for value in file.all("NetworkDeltas/value")
        if any(text_of(part) not in ("", NO_FILE) or part.tag not in EMPTY for part in value.iter())
    ]
    if changes:
        yield (
            f"The network changes of {', '.join(changes)} are not carried over; add their layers to the "
            "network under [drivers], each with its start."
        )
    if any(f.findtext("Interpolate", "0").strip() != "0" for f in file.all(f"NumericalFactors/{ITEMS}")):
        yield "Interpolation between dated base maps is not carried over; each holds until the next."


def _other_settings(file: GeoprojFile) -> Iterator[str]:
    """Those that are set to something which landcal does not do."""
    if not (radius := file.number(file.one(RADIUS))).is_integer():
        yield f"The radius of {radius:g} cells is rounded to {round(radius)}."
    for threshold in map(file.number, file.all("ThresholdPotential")):
        if threshold > NO_THRESHOLD:
            yield f"The threshold potential of {threshold:g} is not carried over; demand is always met."
    own_use = [[int(present == f) for f in file.legend.functions] for present in range(len(file.legend))]
    if (de_facto := _table(file, "DeFactoZoning")) and de_facto != own_use:
        yield "De facto zoning is not carried over; in landcal, zoning spares just the use that a cell has."
    if any(row != ZONING_VALUES for row in _table(file, "ZoningStateValue")):
        yield "The zoning states' values are not carried over; landcal's are 1.5, 1, 0.5 and forbidden."


def _table(file: GeoprojFile, tag: str) -> list[list[float]]:
    return [[file.number(cell) for cell in row.iterfind(ITEMS)] for row in file.all(f"{tag}/{ITEMS}")]


def _other_blocks(file: GeoprojFile) -> Iterator[str]:
    taken = dict(later_maps(file)).values()
    if maps := [
        named for found in file.all(f"{ANCILLARY}/*/RasterMap") if (named := text_of(found)) not in taken
    ]:
        yield f"These ancillary maps are not carried over: {', '.join(maps)}."
    if file.all("modelBlock[@name='MB_Indicators']"):
        yield "Indicators are not carried over."
    blocks = file.all("model/modelBlocks/modelBlock") + file.all(f"{LAND_USE}/*/modelBlocks/modelBlock")
    names = (block.get("name", "").removeprefix("MB_") for block in blocks)
    if unknown := [name.replace("_", " ") for name in names if name not in BLOCKS]:
        yield f"These parts of the model are not carried over: {', '.join(unknown)}."
