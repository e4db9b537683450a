"""A saved model: one folder with its configuration, weights and vocabularies. No pickle."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.files import MODELS, Arrays, read_arrays, read_json, write_arrays, write_json

FORMAT = 1


@dataclass(frozen=True)
class Bundle:
    task: str
    config: dict[str, Any]
    vocabularies: dict[str, list[str]]  # words, and the names of labels
    weights: Arrays

    def save(self, folder: Path) -> None:
        write_arrays(folder / "weights.npz", self.weights)
        write_json(folder / "vocabulary.json", self.vocabularies)
        write_json(folder / "model.json", {"format": FORMAT, "task": self.task, **self.config})

    @classmethod
    def load(cls, folder: Path, task: str) -> "Bundle":
        config = read_json(folder / "model.json")
        if config.pop("format") > FORMAT:
            raise UserError(f"{folder} was saved by a newer rnnlab. Upgrade rnnlab to open it.")
        if (found := config.pop("task")) != task:
            raise UserError(f"{folder} holds a {found} model, and this needs a {task} model.")
        vocabularies = read_json(folder / "vocabulary.json")
        return cls(task, config, vocabularies, read_arrays(folder / "weights.npz"))


def seed_folder(model: Path, seed: int) -> Path:
    return model / f"seed-{seed}"


def seed_folders(path: Path) -> list[Path]:
    """The saved seeds of a model, lowest first; or just `path`, if that is one seed's folder."""
    if (path / "model.json").is_file():
        return [path]
    found = [folder for folder in path.glob("seed-*") if re.fullmatch(r"seed-\d+", folder.name)]
    if not found:
        others = sorted({file.parts[-3] for file in path.parent.glob("*/seed-*/model.json")})
        mend = f"Choose one of {', '.join(others)}" if others else "Run `dvc repro` first"
        raise UserError(f"there is no trained model in {path}. {mend}.")
    return sorted(found, key=lambda folder: int(folder.name.removeprefix("seed-")))


def find_model(study: Path, reports: Path, name: str | None = None) -> Path:
    """A study's model by name, any model by path, or else the study's winner on validation."""
    if name:
        named = study / MODELS / name
        return Path(name) if Path(name).is_dir() and not named.is_dir() else named
    if not (reports / "verdict.json").is_file():
        raise UserError(
            f"there are no results in {reports}. Run `dvc repro` first, or name a model."
        )
    if not (winner := read_json(reports / "verdict.json")["winner"]):
        raise UserError(
            "the book's models never win. Name one, or add another model to params.yaml."
        )
    return study / MODELS / winner
