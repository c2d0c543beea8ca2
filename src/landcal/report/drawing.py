"""Charts as small SVG panels of one width, which a page sets side by side or, on a phone, one below another.

A panel is never shown much smaller than it is drawn, so its text stays legible. A plotting library would
take a hundred times as long, and fix the number of columns.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import wrap
from typing import Any, Literal, NamedTuple
from unicodedata import east_asian_width

import numpy as np

from landcal.report.wording import brief
from landcal.study.arrays import Floats

INK, MUTED, FAINT, PALE = "#22282e", "#5f6871", "#dcdfe2", "#eeede8"
WIDTH = 320  # pixels
FONT = 'font-family="Arial, Liberation Sans, Helvetica, sans-serif" font-size="12"'
_LINE, _LETTER, _PLOT_HEIGHT = 15, 6.7, 140  # pixels: a line of text, a rather wide letter, the plotted area
_COLUMNS = 3  # in a figure file

Style = Literal[
    "line", "dashed", "dotted", "sparse", "dots", "rings", "ticks", "bars", "area", "band", "whiskers"
]
Span = tuple[float, float]
_DASHES = {"line": "none", "dashed": "6 4", "dotted": "1 4", "sparse": "4 11"}


class Series(NamedTuple):
    """Marks of one kind. Without a label they are a guide, and stay out of the key.

    A band, whiskers and bars run from `values` to `upto`. `names` are shown when a mark is pointed at.
    """

    label: str
    colour: str
    style: Style
    places: Any  # along the x axis of a plot; the row numbers in `rows`
    values: Any
    upto: Any = None
    names: Sequence[str] = ()


class Panel(NamedTuple):
    markup: str
    height: int
    described: str  # for those who cannot see it
    key: Mapping[str, str]  # a swatch of 24 by 12 pixels for each label


@dataclass(frozen=True)
class Drawing:
    panels: Sequence[Panel]

    @property
    def key(self) -> dict[str, str]:
        return {label: swatch for panel in self.panels for label, swatch in panel.key.items()}

    def svg(self) -> bytes:
        """The key and the panels as one file."""
        pitch, parts, x, y = WIDTH + 16, [], 8.0, 8
        width = pitch * min(max(len(self.panels), 2), _COLUMNS)
        for label, swatch in self.key.items():
            label = brief(label, 90)
            if x > 8 and x + 30 + _LETTER * len(label) > width:
                x, y = 8, y + 18
            parts.append(f'<g transform="translate({x:.0f} {y})">{swatch}{_text(30, 10, label)}</g>')
            x += 46 + _LETTER * len(label)
        y += 12
        for first in range(0, len(self.panels), _COLUMNS):
            row = self.panels[first : first + _COLUMNS]
            for column, panel in enumerate(row):
                parts.append(f'<g transform="translate({8 + pitch * column} {y + 16})">{panel.markup}</g>')
            y += 16 + max(panel.height for panel in row)
        size = f'width="{width}" height="{y + 16}" viewBox="0 0 {width} {y + 16}"'
        paper = '<rect width="100%" height="100%" fill="#fff"/>'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {FONT}>{paper}{"".join(parts)}</svg>'.encode()


def plot(
    title: str,
    x_label: str,
    y_label: str,
    series: Sequence[Series],
    *,
    note: str = "",
    x_ticks: Mapping[float, str] | None = None,
    y_span: Span | None = None,
    diagonal: bool = False,
) -> Panel:
    """Values against an x axis. With `diagonal` both axes have one range, and a line marks equality."""
    x_span = span_of(own.places for own in series)
    y_span = y_span or values_span(series)
    if diagonal:
        x_span = y_span = span_of([x_span, y_span], 0)
        series = [Series("", FAINT, "line", x_span, x_span), *series]
    parts, top = _heading(title, note)
    top = _paragraph(parts, y_label, top, f'fill="{MUTED}"') + 10
    y_ticks = ticks(y_span)
    left, bottom = 8 + _LETTER * max(map(len, y_ticks.values())), top + _PLOT_HEIGHT
    across, up = _Axis(x_span, left, WIDTH - 14), _Axis(y_span, bottom, top)
    for value, label in y_ticks.items():
        y = float(up(value))
        parts.append(_stroke(f"M{left:.0f} {y:.1f}H{WIDTH - 14}", MUTED if value == 0 else PALE))
        parts.append(_text(left - 5, y + 4, label, f'text-anchor="end" fill="{MUTED}"'))
    for own in series:
        upto = None if own.upto is None else (across(own.places), up(own.upto))
        parts.append(_marks(own, (across(own.places), up(own.values)), upto))
    height = _x_axis(parts, across, x_ticks or ticks(x_span), x_label, bottom)
    told = "; ".join(_extent(own) for own in series if own.label and own.upto is None)
    return _panel(parts, height, [title, note, f"{y_label} against {x_label}", told], series)


def rows(
    title: str, x_label: str, labels: Sequence[str], series: Sequence[Series], span: Span | None = None
) -> Panel:
    """A row of marks for each label, which stands above it so that a long name has the whole width."""
    (parts, y), middles, span = _heading(title, ""), [], span or values_span(series)
    across = _Axis(span, 8, WIDTH - 14)
    for label in labels:
        y = _paragraph(parts, label, y + 4, "") + 14
        middles.append(y - 7)
        parts.append(_stroke(f"M8 {y - 7}H{WIDTH - 14}", FAINT))
    told: list[list[str]] = [[] for _ in labels]
    for own in series:
        heights = np.take(middles, list(own.places))
        upto = None if own.upto is None else (across(own.upto), heights)
        parts.append(_marks(own, (across(own.values), heights), upto))
        if own.style != "whiskers":
            sizes = own.values if own.upto is None else np.subtract(own.upto, own.values)
            for row, size in zip(own.places, sizes, strict=True):
                told[row].append(f"{own.label} {short(size)}".strip())
    height = _x_axis(parts, across, ticks(span), x_label, y + 4)
    each = (f"{label}: {', '.join(own)}" for label, own in zip(labels, told, strict=True))
    return _panel(parts, height, [title, x_label, *each], series)


def span_of(arrays: Iterable[Any], margin: float = 0.04) -> Span:
    """The range of the finite numbers, with a margin. A single number gets a range around it."""
    values = np.concatenate([[], *(np.asarray(own, float) for own in arrays)])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    room = margin * (high - low) if high - low > 1e-9 * max(abs(high), 1e-3) else 0.05 * abs(high) or 1
    return low - room, high + room


def values_span(series: Sequence[Series], *also: float) -> Span:
    """The range of what some series show, and of any further values."""
    return span_of([also, *(end for own in series for end in (own.values, own.upto) if end is not None)])


def ticks(span: Span, *, whole: bool = False) -> dict[float, str]:
    """Two to five round numbers and their labels. `whole` is for years, and for counts of them."""
    low, high = span
    power = math.floor(math.log10((high - low) / 5))
    step = next(n * 10.0**power for n in (1, 2, 5, 10) if (high - low) / (n * 10.0**power) < 5)
    step = max(step, 1) if whole else step
    values = [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    if whole:
        return {value: f"{value:.0f}" for value in values}
    largest = max(-low, high)
    unit, suffix = (1e6, "M") if largest >= 1e6 else (1e3, "k") if largest >= 1e4 else (1, "")
    places = max(0, -math.floor(math.log10(step / unit) + 1e-9))
    return {value: f"{value / unit:,.{places}f}{suffix}" if value else "0" for value in values}


def short(value: float) -> str:
    """Three digits or all before the point, and never an exponent."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(round(float(value), 6) + 0.0, 3, fractional=False, trim="-")


class _Axis(NamedTuple):
    span: Span
    start: float  # pixels
    end: float

    def __call__(self, values: Any) -> Floats:
        low, high = self.span
        return np.asarray(
            self.start + (np.asarray(values, float) - low) * ((self.end - self.start) / (high - low))
        )


def _extent(own: Series) -> str:
    values = np.asarray(own.values, float)
    values = values[np.isfinite(values)]
    if not len(values):
        return f"{own.label}: undefined"
    ends = f" starts at {short(values[0])}, ends at {short(values[-1])} and" * (own.style in _DASHES)
    return f"{own.label}{ends} lies between {short(values.min())} and {short(values.max())}"


def _panel(parts: list[str], height: int, told: list[str], series: Sequence[Series]) -> Panel:
    key = {own.label: _swatch(own) for own in series if own.label}
    return Panel("".join(parts), height, ". ".join(filter(None, told)) + ".", key)


def _swatch(own: Series) -> str:
    own, middle = own._replace(names=()), np.array([6.0])
    if own.style in _DASHES:
        return _marks(own, (np.array([0.0, 24]), middle.repeat(2)), None)
    if own.upto is None and own.style != "area":
        return _marks(own, (2 * middle, middle), None)
    style: Style = "whiskers" if own.style == "whiskers" else "bars"
    faint = ' opacity=".25"' * (own.style == "band")
    return f"<g{faint}>{_marks(own._replace(style=style), (0 * middle, middle), (4 * middle, middle))}</g>"


def _text(x: float, y: float, text: str, look: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {look}>{escape(text)}</text>'


def _stroke(path: str, colour: str, look: str = "") -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" {look}/>'


def _paragraph(parts: list[str], text: str, top: int, look: str, x: float = 0) -> int:
    """Add text in as many lines as it needs, and give the height that it ends at."""
    text = brief(text, 200)
    broad = sum(1 if east_asian_width(letter) in "WF" else 0.4 * letter.isupper() for letter in text)
    letters = int((WIDTH - 4) / (6.3 if "bold" in look else 5.7) / (1 + broad / (len(text) or 1)))
    for line in [text] * bool(text) if len(text) <= letters else wrap(text, letters):
        top += _LINE
        parts.append(_text(x, top - 3, line, look))
    return top


def _heading(title: str, note: str) -> tuple[list[str], int]:
    parts: list[str] = []
    return parts, _paragraph(parts, note, _paragraph(parts, title, 0, 'font-weight="bold"'), "") + 3


def _x_axis(parts: list[str], across: _Axis, labels: Mapping[float, str], title: str, top: int) -> int:
    path, free, look = f"M{across.start:.0f} {top}H{across.end}", -1.0, f'text-anchor="middle" fill="{MUTED}"'
    for value, label in labels.items():
        x, half = float(across(value)), _LETTER * len(label) / 2
        middle = min(max(x, half), WIDTH - half)
        if middle - half > free:
            path += f"M{x:.1f} {top}v4"
            parts.append(_text(middle, top + 16, label, look))
            free = middle + half + 4
    parts.append(_stroke(path, MUTED))
    return _paragraph(parts, title, top + 20, look, WIDTH / 2) + 2


def _marks(own: Series, points: tuple[Floats, Floats], upto: tuple[Floats, Floats] | None) -> str:
    table = np.column_stack([*points, *(upto or ())])
    known = np.asarray(np.isfinite(table).all(axis=1))
    found = table[known].round(1).tolist()
    if not found:
        return ""
    if own.style in _DASHES:
        # A point with a gap on both sides still shows, as the round end of a line without length.
        joined = np.append(False, known[:-1])[known]
        path = "".join(f"L{x} {y}" if on else f"M{x} {y}h0" for on, (x, y) in zip(joined, found, strict=True))
        look = f'stroke-width="1.8" stroke-linecap="round" stroke-dasharray="{_DASHES[own.style]}"'
        return _stroke(path, own.colour, look)
    if own.style in ("area", "band"):
        corners = [row[:2] for row in found] + [row[2:] for row in reversed(found) if upto]
        outline, faint = " ".join(f"{x},{y}" for x, y in corners), ' opacity=".25"' * (own.style == "band")
        return f'<polygon points="{outline}" fill="{own.colour}"{faint}/>'
    if upto:
        path = "".join(f"M{x} {y}L{to_x} {to_y}" for x, y, to_x, to_y in found)
        return _stroke(path, own.colour, f'stroke-width="{10 if own.style == "bars" else 1.2}"')
    if own.style == "ticks":
        return _stroke("".join(f"M{x} {y - 6:.1f}v12" for x, y in found), own.colour, 'stroke-width="2.2"')
    names = [name for name, kept in zip(own.names, known, strict=False) if kept]
    look = 'fill-opacity=".75"' if own.style == "dots" else f'fill-opacity="0" stroke="{own.colour}"'
    return f'<g fill="{own.colour}" {look}>{"".join(_circles(found, names))}</g>'


def _circles(points: list[list[float]], names: Sequence[str]) -> Iterator[str]:
    radius = 2.2 if len(points) > 100 else 3.4
    for place, (x, y) in enumerate(points):
        name = f"<title>{escape(brief(names[place], 200))}</title>" if names else ""
        yield f'<circle cx="{x}" cy="{y}" r="{radius}">{name}</circle>'
