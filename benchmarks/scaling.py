"""More threads, and more cells. Run as a script, it times one large run in a process of its own."""

import sys
from dataclasses import replace
from functools import partial

from cases import END, START, generated, observed
from timing import best, on_threads, once, process

import landcal


def threads(setup):
    madrid = setup.cases("madrid/project").get("madrid/project")
    small = landcal.load(madrid) if madrid else observed(generated())
    first, last = small.periods["calibration"]
    classic = replace(small, calibration=small.calibration.model_copy(update={"estimate": False}))
    model, large = landcal.calibrate(small), generated(2500)
    for work, call in {
        "ensemble of 40 runs": partial(landcal.ensemble, small, model, start=first, end=last, runs=40),
        "calibrate": partial(landcal.calibrate, small),
        "calibrate the classic model": partial(landcal.calibrate, classic),
        "validate": partial(landcal.validate, small, model),
        "one run of 6 M cells": partial(landcal.simulate, large, START, END),
    }.items():
        one, two = best(partial(on_threads, 1, call), partial(on_threads, 2, call), rounds=3, budget=20)
        yield {"work": work, "1 thread": one, "2 threads": two, "gain": one / two}


def growth(setup):
    for side in (1581, 5000):
        with (setup.scratch / "seconds").open("w+", encoding="utf-8") as file:
            _, peak = process([sys.executable, __file__, side], stdout=file)
            file.seek(0)
            seconds = float(file.read())
        cells = side**2
        yield {
            "M cells": cells / 1e6,
            "seconds": seconds,
            "ns a cell": 1e9 * seconds / cells,
            "bytes a cell": peak / cells,
        }


if __name__ == "__main__":
    with landcal.parallel(threads=1):
        landcal.simulate(generated(100), START, END)
        project = generated(int(sys.argv[1]))
        print(min(once(partial(landcal.simulate, project, START, END)) for _ in range(2)))
