"""Stopwatches. Machines are noisy, so things that are compared take turns, and each keeps its best time."""

import subprocess
import time
from contextlib import suppress

import psutil

import landcal


def best(*calls, rounds=5, budget=6.0):
    """The least seconds of each call, after one untimed call that warms it."""
    times = [[] for _ in calls]
    for call in calls:
        call()
    deadline = time.perf_counter() + budget
    while len(times[0]) < rounds and (not times[0] or time.perf_counter() < deadline):
        for call, own in zip(calls, times, strict=True):
            # A quick call is repeated, so that a slow rival's cold caches do not count against it.
            spent = [once(call)]
            while sum(spent) < 0.1:
                spent.append(once(call))
            own.append(min(spent))
    return [min(own) for own in times]


def once(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def on_threads(count, call):
    with landcal.parallel(threads=count):
        call()


def process(command, **options):
    """The seconds and the peak bytes of memory of a whole process."""
    began, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([str(word) for word in command], **quiet | options) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.005)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return time.perf_counter() - began, peak
