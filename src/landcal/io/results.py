"""A results folder holds one model, and only what came from that model, its refit on all years included."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from landcal.errors import InputError
from landcal.io.atomic import MODEL, MODEL_FILE, Stage, find
from landcal.io.journal import FileJournal
from landcal.io.links import linked_results
from landcal.io.rasters import write_raster
from landcal.io.saved_model import load_model, model_file, save_model
from landcal.io.sheets import read_written, write_table
from landcal.io.spelling import file_names
from landcal.progress import note
from landcal.study.grid import Grid
from landcal.study.model import CalibrationLog, Model
from landcal.study.project import Project

if TYPE_CHECKING:
    from landcal.simulation.explain import Explanation

REFITTED = "forecast-model"  # the subfolder with the refit that gave the scenarios
TEXT = ["period", "predictor", "measure", "subject"]  # the columns of scores.csv
NUMBERS = ["value", "low", "high"]


def checksum(project: Project, model: Model) -> str:
    """Of the model as it would be saved, so that neither its place, its log nor a comment in it counts."""
    digest = hashlib.sha256()
    with TemporaryDirectory() as folder:
        save_model(replace(model, log={}), folder, project.grid)
        for path in sorted(path for path in Path(folder).rglob("*") if path.is_file()):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def marked(project: Project, model: Model, *, went_on: bool) -> Model:
    """With a log that tells this model from an edit of it, and whether it went on from a saved one."""
    mark = {"checksum": [f"sha256:{checksum(project, model)}"], "start": ["saved" if went_on else "project"]}
    return replace(model, log=CalibrationLog.of(model.log).with_tables(origin=pd.DataFrame(mark)))


def origin(project: Project, model: Model) -> str | None:
    """What calibration began from, "saved" or "project"; None unless the model is as a command left it."""
    for mark in model.log.get("origin", pd.DataFrame()).to_dict("records"):
        if mark.get("checksum") == f"sha256:{checksum(project, model)}":
            return str(mark.get("start"))
    return None


@contextmanager
def results_of(
    folder: Path, project: Project, model: Model, inputs: Iterable[str | Path] = (), *, keep: bool = False
) -> Iterator[Stage]:
    """Stage what a model gave. If the folder holds another model, a copy of this one takes its place.

    With `keep`, a folder that holds no model gets the copy too.
    """
    with linked_results(folder, inputs) as stage:
        yield stage
        stage.model, held = checksum(project, model), find(folder, MODEL_FILE)
        if _saved_checksum(project, held) != stage.model if held else keep:
            save_model(model, stage.path / MODEL, project.grid)


def _saved_checksum(project: Project, path: Path) -> str:
    try:
        return checksum(project, load_model(path, project))
    except InputError:  # spoilt, or made for another project
        return ""


@dataclass(frozen=True)
class ResultsFolder:
    """A project's results folder, with its saved model and its journal."""

    project: Project
    path: Path

    @classmethod
    def of(cls, project: Project, path: str | Path | None) -> "ResultsFolder":
        """Without a path, the folder is named after the project."""
        return cls(
            project, Path(path or file_names([project.name], "landcal-{}")[project.name].replace("_", "-"))
        )

    @property
    def journal(self) -> FileJournal:
        return FileJournal(self.path / "journal.jsonl")

    def saved_model(self, named: str | Path | None) -> Model:
        """The model that is named, or else the one among the results."""
        file = model_file(Path(named)) if named else find(self.path, MODEL_FILE)
        if file is None:
            raise InputError(f"{self.path} holds no model. Run `landcal calibrate` first, or give --model.")
        note(f"Model: {file.parent if file.name == 'model.toml' else file}")
        return load_model(file, self.project)

    def model_in_use(self, named: str | Path | None) -> Model:
        """The saved model, or without one the project's own."""
        if named or find(self.path, MODEL_FILE):
            return self.saved_model(named)
        note("Model: the project's own, not calibrated. Name a saved one with --model.")
        return self.project.model

    def refit_of(self, named: str | Path | None) -> Model | None:
        """The refit that gave the folder's scenarios, unless a model is named or has been edited since."""
        file, saved = find(self.path, f"{REFITTED}/model.toml"), find(self.path, MODEL_FILE)
        if named or not (file and saved and origin(self.project, load_model(saved, self.project))):
            return None
        note(f"Explaining its refit on all years: {file.parent}")
        return load_model(file, self.project)

    def new_results(self) -> AbstractContextManager[Stage]:
        """Where to write a new model; it all becomes the results if the context ends well."""
        return linked_results(self.path, self.project.sources)

    def add_model(self, stage: Stage, model: Model) -> None:
        """Make a model one of the new results, and the one that the others came from."""
        save_model(model, stage.path / MODEL, self.project.grid)
        stage.model = checksum(self.project, model)

    def add_refit(self, stage: Stage, model: Model) -> None:
        """It comes and goes with the results that are staged beside it."""
        save_model(model, stage.path / REFITTED, self.project.grid)

    @contextmanager
    def using(self, named: str | Path | None) -> Iterator[tuple[Model, Stage]]:
        """The saved model, or without one the project's own; and where its results go."""
        model = self.model_in_use(named)
        saved = model is not self.project.model
        with results_of(self.path, self.project, model, self.project.sources, keep=saved) as stage:
            yield model, stage


def write_explanation(folder: Path, explanation: "Explanation", grid: Grid) -> tuple[str, str]:
    """Write the table and a map for each class. Returns the names of that file and that subfolder."""
    write_table(folder / "importance.csv", explanation.importance)
    (folder / "potential").mkdir()
    maps = explanation.potential
    for name, file in file_names(maps["class"].values.tolist(), "{}.tif").items():
        write_raster(folder / "potential" / file, maps.sel({"class": name}).to_numpy(), grid)
    return "importance.csv", "potential"


def write_scores(path: Path, scores: pd.DataFrame) -> None:
    write_table(path, scores[[*TEXT, *NUMBERS, "in_sample"]])


def read_scores(folder: str | Path) -> pd.DataFrame:
    """The scores of a saved run, as `compare_runs` takes them."""
    path = find(Path(folder), "scores.csv")
    if path is None:
        raise InputError(f"{folder} holds no scores.csv. Give a folder that `run` or `validate` wrote.")
    try:
        scores = read_written(path, TEXT)
        columns = scores[TEXT + NUMBERS].astype(dict.fromkeys(NUMBERS, float))
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not as landcal wrote it ({error}). Validate that run again.") from None
    return columns.assign(
        in_sample=scores["in_sample"] if "in_sample" in scores else _as_reported(path, scores)
    )


def _as_reported(path: Path, scores: pd.DataFrame) -> "pd.Series[bool]":
    """Scores without the column: only the report beside them says that the model saw the validation years."""
    page = path.with_name("report.html")
    seen = page.is_file() and b"This validation is no test" in page.read_bytes()
    return (scores["predictor"] == "model") & seen
