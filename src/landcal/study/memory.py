"""Keeping a study within the free memory."""

import math
from contextlib import AbstractContextManager

from landcal.study.limits import SMALL_RUN, WORKING_MEMORY, free_memory, require_room, run_bytes, study_bytes
from landcal.study.occurrence import unreachable
from landcal.study.project import Project
from landcal.workers import at_most


def require_room_for_study(project: Project, *, fitted: bool) -> None:
    """Refuse, before any long work, a study that would run out of memory on its way to the report."""
    needed = study_bytes(_classes_held(project, fitted), fitted=fitted)
    require_room("The study", project.grid.shape, needed, besides=WORKING_MEMORY)


def require_room_for_run(project: Project, *, fitted: bool) -> None:
    if math.prod(project.grid.shape) * run_bytes(len(project.legend.dynamic)) > SMALL_RUN:
        require_room("A run", project.grid.shape, run_bytes(_classes_held(project, fitted)))


def _classes_held(project: Project, fitted: bool) -> int:
    """A fitted model holds no potentials for a class that cannot occur."""
    absent = unreachable(project, frozenset()) if fitted else frozenset()
    return len(set(project.legend.dynamic) - absent)


def within_memory(project: Project) -> AbstractContextManager[None]:
    """Each thread holds a whole run, so on a large map many cores would fill the memory."""
    cells, classes = math.prod(project.grid.shape), len(project.legend.dynamic)
    spare = free_memory() - cells * study_bytes(classes, fitted=False)
    return at_most(1 + max(spare, 0) // max(cells * run_bytes(classes), 1))
