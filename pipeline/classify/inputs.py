"""What the `vocabulary`, `pad` and `encode` stages leave for one recipe."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.classify.params import Recipe
from pipeline.files import DATA, Arrays, read_arrays, read_json
from pipeline.text.recipe import Reader
from pipeline.text.sequences import Sequences

INPUTS = Path("artifacts/inputs")


def load_reader(name: str, recipe: Recipe) -> Reader:
    return Reader(recipe.vocabulary, recipe.pad, read_json(INPUTS / name / "words.json"))


def sequences(arrays: Arrays, part: str) -> Sequences:
    return Sequences(arrays[f"{part}_ids"], arrays[f"{part}_lengths"])


@dataclass(frozen=True)
class Labelled:
    texts: Sequences
    labels: np.ndarray

    def select(self, chosen: np.ndarray) -> "Labelled":
        return Labelled(self.texts.select(chosen), self.labels[chosen])


@dataclass(frozen=True)
class Encoded:
    """All that a training reads. The test split is not part of it."""

    reader: Reader
    classes: list[str]
    train: Labelled
    validation: Labelled
    unlabelled: Sequences
    table: np.ndarray | None  # the starting embedding; None for one-hot inputs

    @staticmethod
    def files(name: str) -> list[Path]:
        return [
            DATA / "classes.json",
            *(INPUTS / name / f for f in ("words.json", "ids.npz", "table.npz")),
        ]

    @classmethod
    def load(cls, name: str, recipe: Recipe) -> "Encoded":
        ids = read_arrays(INPUTS / name / "ids.npz")
        train, validation = (
            Labelled(sequences(ids, part), ids[f"{part}_labels"])
            for part in ("train", "validation")
        )
        table = read_arrays(INPUTS / name / "table.npz").get("table")
        classes = read_json(DATA / "classes.json")
        return cls(
            load_reader(name, recipe),
            classes,
            train,
            validation,
            sequences(ids, "unlabelled"),
            table,
        )

    @property
    def outputs(self) -> int:
        """Two classes need one sigmoid unit."""
        return 1 if len(self.classes) == 2 else len(self.classes)
