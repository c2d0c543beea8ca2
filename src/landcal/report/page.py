"""A report: one self-contained page, and the files that go with it."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from landcal.io.atomic import results
from landcal.io.results import results_of
from landcal.io.workbook import write_workbook
from landcal.report.blocks import Chart, Prose, Section, figures, leaves
from landcal.report.drawing import FONT, WIDTH
from landcal.report.viewer import Picture, Viewer, atlas
from landcal.report.wording import SYNTHETIC, brief
from landcal.study.model import Model
from landcal.study.project import Project

Writer = Callable[[Path], object]

_SYNTHETIC_MARK = (
    b'<text x="99%" y="99%" text-anchor="end" font-family="sans-serif" font-size="8">synthetic data</text>'
)
_templates = Environment(
    loader=PackageLoader("landcal.report", "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"panel_font": FONT, "panel_width": WIDTH}
_templates.filters["base64"] = lambda content: b64encode(content).decode()
_templates.filters["atlas"] = lambda sections: atlas(
    block for section in sections for block in leaves(section.blocks) if isinstance(block, Viewer)
)
_templates.filters["brief"] = brief
_templates.filters["kind"] = lambda block: type(block).__name__


@dataclass(frozen=True)
class PageLayout:
    """What a kind of report calls its page, its workbook and its folder of figures.

    `link` is the file of another page and the words that lead to it; see `io.links`.
    """

    page: str
    workbook: str
    figures: str
    link: tuple[str, str] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Results made ready for a reader. A notebook shows the page; `save` writes it and its files.

    Attributes:
        sheets: The tables of the workbook, by sheet name.
        files: What writes each further file, by its path inside the folder.
        inputs: Paths that saving must leave alone.
        origin: The project and model that the results came from, so that they are never saved beside another.
    """

    kind: str
    title: str
    facts: Sequence[str]
    sections: Sequence[Section]
    layout: PageLayout
    sheets: Mapping[str, pd.DataFrame]
    files: Mapping[str, Writer] = field(default_factory=dict)
    inputs: Sequence[str] = ()
    synthetic: bool = False
    origin: tuple[Project, Model] | None = None

    @property
    def summary(self) -> Sequence[str]:
        """The sentences that the page opens with."""
        opening = self.sections[0].blocks
        return [sentence for block in opening if isinstance(block, Prose) for sentence in block.sentences]

    @cached_property
    def html(self) -> str:
        """The page, with its images, style and script inside it."""
        sections = sorted((section for section in self.sections if section.blocks), key=lambda s: s.appendix)
        return _templates.get_template("page.html").render(
            report=self, sections=sections, synthetic=SYNTHETIC, version=version("landcal")
        )

    def save(self, folder: str | Path) -> Path:
        """Put everything in a folder, whole or not at all, and give the path of the page."""
        folder, origin = Path(folder), self.origin
        with results_of(folder, *origin, self.inputs) if origin else results(folder, self.inputs) as stage:
            self.write(stage.path)
        return stage.destination / self.layout.page

    def write(self, folder: Path) -> None:
        """Write straight into a folder, for a caller that makes the output atomic itself."""

        def place(name: str) -> Path:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            return folder / name

        place(self.layout.page).write_text(self.html, encoding="utf-8")
        sheets = {name: table for name, table in self.sheets.items() if not table.empty}
        write_workbook(sheets, place(self.layout.workbook))
        for figure in figures([block for section in self.sections for block in section.blocks]):
            place(f"{self.layout.figures}/{figure.name}.svg").write_bytes(self._svg(figure))
        for name, write in self.files.items():
            write(place(name))

    def _svg(self, figure: Chart | Picture) -> bytes:
        if isinstance(figure, Chart):
            svg = figure.drawing.svg()
        else:
            svg = _templates.get_template("map.svg").render(picture=figure).encode()
        # A figure file travels without the page that says what its data are.
        return svg.replace(b"</svg>", _SYNTHETIC_MARK + b"</svg>") if self.synthetic else svg

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.title}>"

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" style="width: 100%; height: 800px; border: 0"></iframe>'
