"""What importing and exporting both read from a project file: its classes, tables, maps and networks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from landcal.errors import InputError
from landcal.io.spelling import file_names
from landcal.study.legend import Legend, Role, fill_colours

RULES = "RulesBlock/Rules/value"
RADIUS = "RulesBlock/MaximumDistance"
ALPHA = "TotalPotentialBlock/RandomEffect/value"
INERTIA = "TotalPotentialBlock/Inertia"
DECAYS, WEIGHTS = (f"AccessibilityWithZABlock/{tag}/value" for tag in ("DistanceDecay", "Weight"))
LINK_TYPE = "AccType"  # the attribute of a network's links
ANCILLARY = "modelBlock[@name='MB_Ancillary_maps']//modelBlock"
NO_FILE = "no_file"
ITEMS = "vector/elem"
ROLES: dict[Role, str] = {"vacant": "NVacants", "function": "NFunctions", "feature": "NFeatures"}


@dataclass(frozen=True)
class Converted:
    """The file written, and a sentence for each thing that was not carried over or not found."""

    path: Path
    left_out: list[str]


class GeoprojFile:
    """A project file's XML, with its legend. What it lacks raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
            self.root = ElementTree.parse(path, parser).getroot()
        except (OSError, ValueError, ElementTree.ParseError) as error:
            raise InputError(
                f"{path} cannot be read as a Metronamica project: {error}. Give its .geoproj file."
            ) from None
        names = [text_of(name) for name in self.one("LanduseName").iterfind(ITEMS)]
        roles = tuple(
            role for role, tag in ROLES.items() for _ in range(min(int(self.number(self.one(tag))), 999))
        )
        self.require(len(roles) == len(set(names)) == len(names), "a name of its own for each class")
        self.legend = Legend(
            tuple(range(len(names))), tuple(names), roles, fill_colours(names, [""] * len(names))
        )

    @property
    def start(self) -> int:
        """The first year of the simulation."""
        return self.year(text_of(self.one("startTime")))

    def require(self, holds: bool, what: str) -> None:
        if not holds:
            raise InputError(
                f"{self.path} lacks {what}. Give a land-use project as Metronamica 4.3 saves it."
            )

    def all(self, place: str) -> list[Element]:
        return self.root.findall(f".//{place}")

    def one(self, place: str) -> Element:
        self.require(bool(self.all(place)), place)
        return self.all(place)[0]

    def number(self, element: Element, attribute: str | None = None) -> float:
        text = element.get(attribute, "") if attribute else text_of(element)
        self.require(
            bool(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text)),
            f"a number in <{element.tag}>, which has {text!r}",
        )
        return float(text)

    def year(self, date: str) -> int:
        self.require(date[:4].isdecimal(), f"a year in the date {date!r}")
        return int(date[:4])

    def matrix(self, holder: Element, role: Role) -> dict[tuple[str, str], Element]:
        """The cells of a table with a row for each class of a role, and a column for every class."""
        rows = [row.findall(ITEMS) for row in holder.iterfind(ITEMS)]
        names, own = self.legend.names, self.legend.having(role)
        self.require(
            [len(row) for row in rows] == [len(names)] * len(own), f"a full table for each {role} class"
        )
        return {
            (names[on], of): cell
            for on, row in zip(own, rows, strict=True)
            for of, cell in zip(names, row, strict=True)
        }

    def link_types(self) -> list[str]:
        return [text_of(value) for value in self.all(f"AccTypeValues/{ITEMS}")]

    def by_link_type(self, holder: Element) -> dict[tuple[str, str], Element]:
        """The cells of a table with a row for each link type, and a column for each function."""
        rows = [row.findall(ITEMS) for row in holder.iterfind(ITEMS)]
        types, functions = self.link_types(), self.legend.named(self.legend.functions)
        self.require([len(row) for row in rows] == [len(functions)] * len(types), "a row for each link type")
        return {
            (link_type, on): cell
            for link_type, row in zip(types, rows, strict=True)
            for on, cell in zip(functions, row, strict=True)
        }

    def find(self, named: str) -> Path | None:
        """A file where the project says it is, or else by its name beside the project, in any letter case."""
        given = self.path.parent / PureWindowsPath(named).as_posix()
        folders = (given.parent, self.path.parent, self.path.parent / "Data")
        near = (other for folder in folders for other in folder.glob("*"))
        return next((other for other in near if other.name.casefold() == given.name.casefold()), None)


def text_of(element: Element) -> str:
    return (element.text or "").strip()


def later_maps(file: GeoprojFile) -> Iterator[tuple[int, str]]:
    """Observed maps are ancillary maps that have the land-use legend and a year in their name."""
    for block in file.all(ANCILLARY):
        named = block.findtext("*/RasterMap", "").strip()
        years = re.findall(r"(?<!\d)[12]\d{3}(?!\d)", f"{PureWindowsPath(named).name} {block.get('name')}")
        if block.findtext("*/Legend", "").strip() == "Land use" and years and int(years[0]) > file.start:
            yield int(years[0]), named


def dated_layers(file: GeoprojFile) -> Iterator[tuple[str, str, dict[int, str]]]:
    """The name and kind of each suitability factor and network, and its files by their first year."""
    start = file.start
    for tag, kind in (("NumericalFactors", "number"), ("CategoricalFactors", "category")):
        for factor in file.all(f"{tag}/{ITEMS}"):
            dated = {
                max(file.year(base.attrib["time"]), start) if "time" in base.attrib else start: text_of(base)
                for base in factor.iterfind("BaseMaps/value")
                if text_of(base) not in ("", NO_FILE)
            }
            if dated:
                yield factor.findtext("Name", dated[min(dated)]).strip(), kind, dated
    for network in file.all(f"NetworkLayers/initialValue/{ITEMS}"):
        if (named := text_of(network)) not in ("", NO_FILE):
            yield network.get("name", named), "distance", {start: named}


def link_drivers(file: GeoprojFile, name: str, named: str) -> dict[str, str]:
    """The drivers that a network makes, with their link types. Links without types are all of the first."""
    from landcal.io import vector_attributes, vectors  # geopandas is slow to import

    if not ((types := file.link_types()) and (path := file.find(named))):
        return {}
    try:
        column = vectors.attribute(vectors.read_features(path, named, None, None), LINK_TYPE, named)
    except InputError:  # it has no types, or loading the project will say what is wrong with it
        return {name: types[0]}
    return {f"{name}: {own}": own for own in sorted(vector_attributes.texts(column).dropna().unique())}


def suitability_files(geoproj: Path, legend: Legend) -> dict[str, Path]:
    """Where an export puts each class's map."""
    folder = geoproj.with_name(f"{geoproj.stem}_suitability")
    return {name: folder / file for name, file in file_names(legend.names, "{}.tif").items()}
