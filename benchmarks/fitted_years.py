"""The fitted model from Python on real cases: its stages in seconds, and the cost of a cell and year.

    python benchmarks/fitted_years.py CASES [NAME ...] [--threads 2] [--unit COMMAND]

A realisation of 20 years is timed alone, on a project of which nothing is cached, and in an ensemble.
The bar is a fifteenth of what the unit of whole_runs.py takes for a cell and year. The exit status is 1 if a
realisation on its own misses it.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from timing import best, on_threads, once
from whole_runs import baseline_seconds, printed_seconds

import landcal

YEARS, RUNS = 20, 20
BAR = 1e9 / (400 * 400 * 10) / 15  # nanoseconds for each second of the unit


def timed(path, unit):
    project = replace(landcal.load(path), follow_trend=True)
    model, start = landcal.calibrate(project), project.last_observed
    span = {"model": model, "start": start, "end": start + YEARS}
    scale = 1e9 / YEARS / project.valid(start).sum()

    fits = (partial(on_threads, count, lambda: landcal.calibrate(replace(project))) for count in (1, 2))
    alone, two = best(*fits, rounds=3)
    before, (run,) = unit(), best(lambda: landcal.simulate(replace(project), **span))
    return {
        "case": path.parent.name,
        "calibrate": two,
        "gain of a second thread": alone / two,
        "validate": once(lambda: landcal.validate(replace(project), model)),
        "ns alone": scale * run,
        "ns in an ensemble": scale
        * once(lambda: landcal.ensemble(replace(project), runs=RUNS, **span))
        / RUNS,
        "bar": BAR * (before + unit()) / 2,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("names", nargs="*", help="by default all that have maps and no regions")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--unit", metavar="COMMAND", help="prints a unit's seconds, before any other decimals"
    )
    options = parser.parse_intermixed_args()
    paths = [options.cases / name / "project.toml" for name in options.names]
    paths = paths or [path for path in sorted(options.cases.glob("*/project.toml")) if is_plain(path)]
    if not paths or not all(path.exists() for path in paths):
        parser.error(f"name cases that have a project.toml in {options.cases}")
    unit = partial(printed_seconds, options.unit) if options.unit else baseline_seconds
    with landcal.parallel(threads=options.threads):
        landcal.validate(
            example := landcal.example_project(), landcal.calibrate(example)
        )  # loads the kernels
        table = pd.DataFrame(timed(path, unit) for path in paths)
    table["met"] = table["ns alone"] <= table["bar"]
    print(table.to_string(index=False, float_format="{:.3g}".format))
    sys.exit(0 if table["met"].all() else 1)


def is_plain(path):
    project = landcal.load(path)
    return project.landuse and not project.regions


if __name__ == "__main__":
    main()
