"""How large a study may be. Past a limit or the free memory, work is refused before it allocates."""

import psutil

from landcal.errors import InputError
from landcal.machine import memory_allowances

CELLS = 1_000_000_000
CLASSES = 254
DYNAMIC_CLASSES = 64
RADIUS = 32
REGIONS = 5000
REGIONS_WITH_ACTIVITIES = 2000  # the regional model grows with the square of their number
LAST_YEAR = 9999
SPAN = 1000  # years in one period
SMALL_RUN = 16 << 20  # bytes; asking for the free memory would be a large part of so short a run
WORKING_MEMORY = 250_000_000  # on a map of any size: libraries still to load, kernels, caches and samples


def free_memory() -> int:
    """The bytes that this process may still take, in a container or a SLURM job too."""
    return max(0, int(min([psutil.virtual_memory().available, *memory_allowances()])))


def require_memory(needed: int, what: str) -> None:
    """Refuse work that needs more bytes than are free."""
    free = free_memory()
    if needed > free:
        raise InputError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Clip the study area, use larger cells, or use a larger machine."
        )


def require_room(name: str, shape: tuple[int, int], bytes_a_cell: int, besides: int = 0) -> None:
    """Refuse a grid past the limit on cells, or too large for the memory."""
    rows, columns = shape
    size = f"{name}, with {rows:,} x {columns:,} cells,"
    if rows * columns > CELLS:
        raise InputError(f"{size} is past the limit of {CELLS:,} cells. Clip it or use larger cells.")
    require_memory(rows * columns * bytes_a_cell + besides, size)


def run_bytes(dynamic_classes: int) -> int:
    """About what one run of the automaton needs for each cell."""
    return 30 + 4 * min(dynamic_classes, DYNAMIC_CLASSES)


def study_bytes(dynamic_classes: int, *, fitted: bool) -> int:
    """The most that calibration, validation and the report need for each cell, with one run at a time.

    A fitted model holds two arrays of potentials while it works out its chances. A classic one holds three:
    the neighbourhood effect, the site effects, and the multipliers.
    """
    classes = min(dynamic_classes, DYNAMIC_CLASSES)
    return 90 + 8 * classes if fitted else 90 + 12 * classes
