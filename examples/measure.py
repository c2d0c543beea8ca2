"""A measure of your own: the error in the length of the edge between a function and any other class.

`count` says what each cell adds to the measure's counts, and `value` turns their sums into the score. landcal
sums them over the map, each block and each resample, and so gets a score, an interval and a verdict.
"""

import tempfile

import numpy as np

import landcal


def edges(landuse: np.ndarray, maps: landcal.ScoredMaps) -> np.ndarray:
    """For each cell, how many of its east and south sides part a function from another class."""
    function, found = np.isin(landuse, maps.legend.functions), np.zeros(landuse.shape)
    for here, there in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
        differs = (landuse[here] != landuse[there]) & maps.valid[there]
        found[here] += differs & (function[here] | function[there])
    return found


def count(maps: landcal.ScoredMaps) -> list[np.ndarray]:
    return [edges(maps.actual, maps), edges(maps.simulated, maps)]


def value(counts: landcal.Counts) -> np.ndarray:
    observed, simulated = counts.own
    return abs(simulated - observed) / observed


EDGE_ERROR = landcal.Measure(
    name="edge_error",
    title="Edge length error",
    meaning="How far the length of the functions' edges is from the observed, as a share of it.",
    better="lower",
    value=value,
    count=count,
    undefined="no function has an edge in the observed map",
    kind="pattern",
)

if __name__ == "__main__":
    result = landcal.validate(landcal.example_project(), measures=[EDGE_ERROR])
    wanted = "measure == 'edge_error' and period == 'validation'"
    print(result.scores.query(wanted)[["predictor", "value", "low", "high"]])
    print(result.verdict.query(wanted)[["against", "difference", "outcome"]])
    print(landcal.validation_report(result).save(tempfile.mkdtemp()))
