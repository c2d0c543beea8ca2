"""What `landcal rules` and `landcal explain` print."""

import numpy as np
import pandas as pd

from landcal.cli.findings import show_frame
from landcal.cli.terminal import say, show
from landcal.simulation.explain import CellExplanation, Explanation

_SHOWN = 15


def of_terms(terms: pd.DataFrame, every: bool) -> None:
    """A fitted model has hundreds of terms, and the strongest would scroll off the screen."""
    shown = terms if every else terms.head(_SHOWN)
    show_frame("What each term adds to the potential", shown)
    say()
    say("Strength is the standard deviation of what a term adds, over the cells that it can act on.")
    say("Distances are in cells. `landcal explain` tells which terms decide a forecast.")
    if len(shown) < len(terms):
        say(f"These are the strongest {len(shown)} of {len(terms)} terms; --all lists every one.")


def of_forecast(explanation: Explanation) -> None:
    show_frame(
        f"The terms that matter most, {explanation.start} to {explanation.end}",
        explanation.importance.head(_SHOWN),
    )
    maps = f"chance of being each class in {explanation.end}" if explanation.is_probability else "potentials"
    say()
    say("Importance is the share of all gains and losses that would fall on other cells without the term.")
    say(f"The maps hold each cell's {maps}.")


def of_cell(cell: CellExplanation) -> None:
    """The scores of all classes, and the parts of the class that won beside those of its nearest rival."""
    scores, stays = cell.scores, cell.before == cell.after
    say()
    say(
        f"The cell stays {cell.before} up to {cell.year}."
        if stays
        else f"The cell turns from {cell.before} into {cell.after} in {cell.year}.",
        "bold",
    )
    rows = ([name, *map(_number, values)] for name, *values in scores.itertuples(index=False))
    show(f"Scores in {cell.year}", ["Class", "Potential", "Price", "Score"], rows, [False, True, True, True])
    rivals = scores["class"][(scores["class"] != cell.before) & np.isfinite(scores["score"])]
    for name in [*(rivals[:1] if stays else [cell.after]), cell.before]:
        parts = cell.parts[cell.parts["class"] == name]
        size = parts["value"].abs().where(parts["kind"] != "run")  # shares are of the model's own terms
        rows = (
            [part.term, part.kind, _number(part.value), "" if np.isnan(share) else f"{share:.0%}"]
            for part, share in zip(parts.itertuples(), size / size.sum(), strict=True)
        )
        show(f"The potential of {name}", ["Term", "Kind", "Adds", "Share"], rows, [False, False, True, True])


def _number(value: float) -> str:
    return f"{value:+,.3f}" if np.isfinite(value) else "ruled out"
