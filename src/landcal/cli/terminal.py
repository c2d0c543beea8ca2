"""What the terminal shows. Results go to standard output; progress and warnings to standard error."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

import landcal
from landcal import progress

# Names come from the user's files, so nothing is read as markup.
_console = partial(Console, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "") -> None:
    """Print a paragraph. It is wrapped only for a terminal, so that a log can be searched."""
    console = _console()
    console.print(text, style=style, soft_wrap=not console.is_terminal)


def tell(heading: str, sentences: Iterable[str]) -> None:
    """Print a list under a heading."""
    say()
    say(heading, "bold")
    console = _console()
    for sentence in sentences:
        wrapped = textwrap.fill(sentence, min(console.width, 110) - 2, subsequent_indent="  ")
        console.print(f"- {wrapped if console.is_terminal else sentence}", soft_wrap=True)


def point_to(label: str, path: Path | str) -> None:
    """Print a path in one piece, so that it can be copied."""
    _console().print(f"{label}: {path}", soft_wrap=True)


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[bool]) -> None:
    """Print a table; `right` says which columns hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, numeric in zip(header, right, strict=True):
        table.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
    rows = list(rows)
    table.columns[0].no_wrap = all(len(row[0]) <= 30 for row in rows)  # rather wrap the headers
    for row in rows:
        table.add_row(*map(Text, row))
    tell(title, ())
    console = _console()
    (console if console.is_terminal else _console(width=200)).print(table)


def show_scores(title: str, scores: Mapping[str, "landcal.Score"]) -> None:
    """Print the measures of two maps."""
    from landcal.metrics.definitions import MEASURES

    order = list(scores)
    if "figure_of_merit" in scores:  # changing too much raises it, so the two stay together
        order.remove("gross_change")
        order.insert(order.index("figure_of_merit") + 1, "gross_change")
    rows = []
    for name in order:
        score = scores[name]
        value = "undefined" if score.reason else f"{score.value:z,.{4 if score.value % 1 else 0}f}"
        rows.append([MEASURES[name].title, value, score.reason or MEASURES[name].meaning])
    show(title, ["Measure", "Value", ""], rows, [False, True, False])


def saved(results: "landcal.Results[Any]") -> None:
    """Say where the results are."""
    say()
    if results.earlier:
        point_to("Earlier results moved to", results.earlier)
    for path in results.written:
        point_to("Written", path)


def ready(project: Path, advice: str, command: str = "run") -> None:
    """Say where a new project is, and which command to give next."""
    point_to("Written", project)
    go_on(advice, command, project)


def go_on(advice: str, command: str, project: Path) -> None:
    point_to(advice, f'landcal {command} "{project}"')


@contextmanager
def watching() -> Iterator[None]:
    """Show the progress of the work inside the context: as bars, or in a log as a line for each task."""
    console, open_tasks, logged = _console(stderr=True), list[TaskID](), set[str]()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bars = Progress(*columns, TimeElapsedColumn(), console=console, transient=True, refresh_per_second=4)

    def display(event: progress.Progress) -> None:
        if event.kind == "note":
            say(event.text)
        elif event.kind == "warning":
            console.print(event.text, style="yellow", soft_wrap=True)
        elif not console.is_terminal:
            if event.text not in logged:
                logged.add(event.text)
                console.print(f"{event.text} ...", soft_wrap=True)
        elif event.kind == "begun":
            open_tasks.append(bars.add_task(event.text, total=event.total))
        elif event.kind == "advanced":
            bars.update(open_tasks[-1], completed=event.done)
        else:
            bars.remove_task(open_tasks.pop())

    with bars if console.is_terminal else nullcontext(), progress.monitored(display):
        yield
