"""The link between the validation page and the scenario page, which shows while one folder has both.

Each page is written with the link hidden, since the other may come or go with any later command.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from landcal.io.atomic import LOCK, Stage, results

PAGES = ("report.html", "scenarios.html")
_LINK = re.compile(rb'<p class="facts link"( hidden)?>')  # as report/assets/page.html has it


@contextmanager
def linked_results(folder: Path, inputs: Iterable[str | Path]) -> Iterator[Stage]:
    """`results`, after which the links are right among the new results and among the earlier ones."""
    with results(folder, inputs) as stage:
        yield stage
    with suppress(OSError), FileLock(folder / LOCK):  # the results are in place, and good without a link
        for place in filter(None, (stage.destination, stage.earlier)):
            _relink(place)


def _relink(folder: Path) -> None:
    contents = {path: path.read_bytes() for name in PAGES if (path := folder / name).is_file()}
    ours = {path: content for path, content in contents.items() if _LINK.search(content)}
    link = b'<p class="facts link">' if len(ours) == len(PAGES) else b'<p class="facts link" hidden>'
    for path, content in ours.items():
        if link not in content:
            new = path.with_name(f".{path.name}")
            new.write_bytes(_LINK.sub(link, content))
            new.replace(path)
