"""Finding a table among rows of cells, long or spread out, and reading its columns with their checks."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress, filterfalse, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from landcal.errors import InputError
from landcal.io import statistics
from landcal.io.sheets import Cell, Sheet, as_text, read_sheets
from landcal.io.spelling import MARKS, fold, reading, suggest
from landcal.study.arrays import Array
from landcal.study.limits import LAST_YEAR


class NoHeaderError(InputError):
    """A source has no row with the columns of a layout."""


@dataclass(frozen=True)
class Layout:
    """A table's columns. With `across`, the last column may be spread over one column for each year, say.

    Of several `aliases` for one column, the first counts. A file that lacks the column `named_by_file` has
    its own name there. A `square` table may be a matrix, with the same names down and across.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    across: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    named_by_file: str | None = None
    square: bool = False


@dataclass(frozen=True)
class Table:
    """Cells by column, with the line of the file that each row came from."""

    name: str
    columns: Mapping[str, Sequence[Cell]]
    lines: Sequence[int]
    comma_separated: bool
    across: str | None = None  # the column whose cells were the titles of columns
    notes: tuple[str, ...] = ()

    def refuse(self, problems: Iterable[tuple[int, str]]) -> None:
        """Raise for the (row, reason) pairs given, if any; rows with one reason share a message."""
        lines: dict[str, list[int]] = {}
        for row, reason in problems:
            lines.setdefault(reason, []).append(self.lines[row])
        messages = [
            f"{self.name}, line {where[0]}{f' and {len(where) - 1} more' if where[1:] else ''}: {reason}"
            for reason, where in lines.items()
        ]
        if messages[5:]:
            messages[5:] = [f"{self.name} has {len(messages) - 5} more such mistakes."]
        if messages:
            raise InputError("\n".join(messages))

    @staticmethod
    def gather(*readers: Callable[[], Any]) -> list[Any]:
        """Read several columns, and raise the mistakes in all of them together."""
        columns, problems = [], []
        for read in readers:
            try:
                columns.append(read())
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))
        return columns

    def years(self) -> Array:
        return self.numbers("year", whole=True, low=0, high=LAST_YEAR)

    def text(self, column: str, *, required: bool = True) -> list[str]:
        cells = [as_text(cell) for cell in self.columns.get(column, [""] * len(self.lines))]
        if required:
            self.refuse(
                (row, f"{column} is missing. Fill it in.") for row, cell in enumerate(cells) if not cell
            )
        return cells

    def choices(self, column: str, options: Mapping[str, str], unknown: str) -> list[str]:
        """A column of names, spelled as the values of `options`; `unknown` words the mistake for a name."""
        known = {fold(spelling): name for spelling, name in reversed(list(options.items()))}
        cells = self.text(column, required="" not in options)
        names = {cell: options.get(cell, known.get(fold(cell))) for cell in set(cells)}
        reasons = {
            cell: f"{cell!r} {unknown}{suggest(cell, options.values())}"
            for cell, n in names.items()
            if n is None
        }
        self.refuse((row, reasons[cell]) for row, cell in enumerate(cells) if cell in reasons)
        return [str(names[cell]) for cell in cells]

    def numbers(
        self, column: str, *, whole: bool = False, low: float = -math.inf, high: float = math.inf
    ) -> Array:
        cells = self.columns[column]
        readings = {mark: {cell: reading(cell, mark) for cell in set(cells)} for mark in MARKS}
        meaning = readings[self._decimal_mark(column, readings, whole)]
        values = np.array([meaning[cell] for cell in cells], float)
        faults = {
            "is not a number. Type a plain number, with one kind of decimal mark.": ~np.isfinite(values),
            f"is {'negative' if low == 0 else f'below {low:g}'}. Give {low:g} or more.": values < low,
            f"is past the limit of {high:,.0f}.": values > high,
            "is not a whole number. Round it.": whole & (values != np.round(values)),
        }
        reasons = np.select(list(faults.values()), list(faults), "")
        self.refuse(
            (row, self._fault(row, column, reasons[row])) for row in map(int, np.flatnonzero(reasons))
        )
        return values.astype(np.int64) if whole else values

    def _fault(self, row: int, column: str, reason: str) -> str:
        cells = {name: as_text(cells[row]) for name, cells in self.columns.items()}
        value = cells.pop(column)
        about = ", ".join(filter(None, cells.values())) or "this row"
        return (
            f"{column} {value!r} for {about} {reason}"
            if value
            else f"{column} for {about} is missing. Fill it in."
        )

    def _decimal_mark(self, column: str, readings: Mapping[str, Mapping[Cell, float]], whole: bool) -> str:
        """1.234 is a thousand to half the world, so the rest of the table has to say which it is."""
        unread = {mark: sum(map(math.isnan, readings[mark].values())) for mark in MARKS}
        if unread["."] != unread[","] or unread["."]:
            return min(MARKS, key=unread.__getitem__)
        doubtful = {cell for cell, value in readings["."].items() if value != readings[","][cell]}
        if not doubtful or (self.comma_separated and not any("," in str(cell) for cell in doubtful)):
            return "."
        others = {cell for cells in self.columns.values() for cell in cells}
        shown = [
            m
            for m, rival in (".,", ",.")
            if any(math.isnan(reading(c, rival)) > math.isnan(reading(c, m)) for c in others)
        ]
        fitting = [mark for mark in MARKS if all(value.is_integer() for value in readings[mark].values())]
        for marks in (shown, fitting if whole else []):
            if len(marks) == 1:
                return marks[0]
        row, cell = next((row, cell) for row, cell in enumerate(self.columns[column]) if cell in doubtful)
        raise InputError(
            f"{self.name}, line {self.lines[row]}: {column} {cell!r} is ambiguous; it may be "
            f"{readings['.'][cell]:g} or {readings[','][cell]:g}. Remove thousands separators, "
            "add a 0 to the decimals, or save the table as .xlsx."
        )

    def require_unique(self, what: str, *keys: Iterable[Any]) -> None:
        first: dict[tuple[Any, ...], int] = {}
        self.refuse(
            (
                row,
                f"{what} {', '.join(map(str, key))} is also on line {self.lines[first[key]]}. "
                "Keep one of them.",
            )
            for row, key in enumerate(zip(*keys, strict=True))
            if first.setdefault(key, row) != row
        )


def read_table(source: Path | pd.DataFrame, name: str, layout: Layout, sheet: str | None = None) -> Table:
    """Find the header, wherever it is, and read the rows below it."""
    sheets = [(label, rows) for label, rows in read_sheets(source, name) if sheet in (None, label)]
    found = _tables(name, sheets, layout)
    if not found and (column := layout.named_by_file) and isinstance(source, Path):
        rest = replace(layout, required=tuple(other for other in layout.required if other != column))
        note = f"{name} has no column {column}, so its {column} is named {source.stem!r}."
        found = {
            label: replace(
                own, columns={**own.columns, column: [source.stem] * len(own.lines)}, notes=(note,)
            )
            for label, own in _tables(name, sheets, rest).items()
        }
    if not found:
        raise NoHeaderError(
            f"{name} has no {f'sheet {sheet!r} with a ' if sheet else ''}header with the columns "
            f"{', '.join(layout.required)}. Name the columns so, in one row."
        )
    if len(found) > 1:
        raise InputError(
            f"{name} has such a table on the sheets {', '.join(found)}. Name one: "
            f'{{ file = "...", layer = "..." }}.'
        )
    return next(iter(found.values()))


def _tables(name: str, sheets: Iterable[tuple[str, Sheet]], layout: Layout) -> dict[str, Table]:
    return {
        label: table
        for label, rows in sheets
        if (table := _table(name, statistics.with_plain_header(rows), layout, label == ","))
    }


def _names(row: Sequence[Cell], layout: Layout) -> list[str]:
    """A header's titles, with the layout's own name for each column that goes by an alias."""
    names = [fold(as_text(cell)) for cell in row]
    for alias, column in _aliases(layout).items():
        if column not in names:
            names = [column if name == alias else name for name in names]
    return names


def _aliases(layout: Layout) -> dict[str, str]:
    years = statistics.YEAR_TITLES if "year" in layout.required else ()
    return {**layout.aliases, **dict.fromkeys(years, "year")}


def _matrix_columns(sheet: Sheet) -> list[int]:
    """The columns of a square matrix that starts in the first row. Its names may be any, even `from`."""
    titles = {i: fold(as_text(cell)) for i, cell in enumerate(sheet[0]) if i and cell != ""}
    rows = list(islice(filterfalse(_is_remark, sheet[1:]), len(titles)))
    same = sorted(fold(as_text(row[0])) for row in rows) == sorted(titles.values())
    numbers = rows and all(cell == "" or statistics.is_number(cell) for cell in rows[0][1:])
    return list(titles) if same and numbers else []


def _header(sheet: Sheet, top: int, layout: Layout) -> tuple[list[str], str | None, list[int]] | None:
    """A header row's column names, and if the table is spread out, over what and in which columns."""
    row = sheet[top]
    if layout.square and (spread := _matrix_columns(sheet[top:])):
        return [layout.required[0], *map(str, range(spread[-1]))], layout.across[0], spread
    known = {*layout.required, *layout.optional}
    names = _names(row, layout)
    lacking = [column for column in layout.required if column not in names]
    if not lacking:
        return names, None, []
    if len(lacking) == 2 and lacking[0] in layout.across and lacking[1] == layout.required[-1]:
        if lacking[0] == "year":
            spread = statistics.year_columns([as_text(cell) for cell in row])
        else:
            spread = [i for i, name in enumerate(names) if name and name not in known]
        if spread:
            return names, lacking[0], spread
    return None


def _table(name: str, sheet: Sheet, layout: Layout, comma_separated: bool) -> Table | None:
    headers = ((top, header) for top in range(len(sheet[:100])) if (header := _header(sheet, top, layout)))
    top, header = next(headers, (0, None))
    if not header:
        return None
    names, across, spread = header
    wanted = [column for column in (*layout.required, *layout.optional) if column in names]
    if twice := [column for column in wanted if names.count(column) > 1]:
        raise InputError(f"{name} has two columns named {twice[0]}. Keep one.")
    rows = _rows(name, sheet, top, names, layout)
    titles, yearly, notes = sheet[top], "year" in layout.required, []
    if yearly and across not in (None, "year"):
        extra = [
            i
            for i in spread
            if _aliases(layout).get(names[i]) == "year"
            or statistics.is_descriptive(names[i], [row[i] for row in rows.values()])
        ]
        if not (spread := [i for i in spread if i not in extra]):
            raise InputError(
                f"{name} has no column of numbers for a {across}. Add one, with its name on top."
            )
        notes = [f"{name}: the column {titles[i]!r} is not read as a {across}." for i in extra]
    times = len(spread) or 1
    columns = {c: [row[names.index(c)] for row in rows.values() for _ in range(times)] for c in wanted}
    if across:
        columns[across] = [titles[i] for i in spread] * len(rows)
        columns[layout.required[-1]] = [row[i] for row in rows.values() for i in spread]
    lines = [line for line in rows for _ in range(times)]
    table = Table(name, columns, lines, comma_separated, across, tuple(notes))
    return _as_series(table, layout.required[-1]) if yearly else table


def _rows(name: str, sheet: Sheet, top: int, names: Sequence[str], layout: Layout) -> dict[int, list[Cell]]:
    """The rows of data below the header, by line."""
    width = max(i for i, column in enumerate(names) if column) + 1
    header, *body = statistics.without_footnotes(sheet[top:], len(layout.required))
    rows = {
        line: [*row, *[""] * (width - len(row))]
        for line, row in enumerate(body, top + 2)
        if row != header and not _is_remark(row)
    }
    for line, row in rows.items():
        if any(
            cell != "" and not ("year" in layout.required and statistics.is_flag(cell))
            for cell in row[width:]
        ):
            raise InputError(
                f"{name}, line {line}: there are more values than columns. Put quotes around a name or "
                "number that holds the separator."
            )
    if not rows:
        raise InputError(f"{name} has no rows below its header. Fill it in, or leave it out.")
    return rows


def _as_series(table: Table, value: str) -> Table:
    """With plain years and values, and without the years in which a sector, or the whole table, is empty."""
    columns = dict(table.columns)
    columns["year"] = list(map(cache(statistics.plain_year), columns["year"]))
    columns[value] = list(map(statistics.unflagged, columns[value]))
    sectors = table.text("sector", required=False)
    counts = list(zip(map(as_text, columns["year"]), map(cache(fold), sectors), strict=True))
    made = {
        count for count, cell in zip(counts, columns[value], strict=True) if not statistics.is_no_value(cell)
    }
    # Rows without a year, and a table without any value, stay to be refused.
    kept = [count in made or not count[0] or not made for count in counts]
    columns = {name: list(compress(cells, kept)) for name, cells in columns.items()}
    return replace(table, columns=columns, lines=list(compress(table.lines, kept)))


def _is_remark(row: Sequence[Cell]) -> bool:
    """A blank row, a comment, or a line such as "Source: CBS" under the table."""
    first, *rest = [str(cell) for cell in row if cell != ""] or ["#"]
    if first.startswith("#"):
        return all(math.isnan(reading(cell, mark)) for cell in rest for mark in MARKS)
    return not rest and bool(re.match(r"\D+: ", first))
