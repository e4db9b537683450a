"""Trained classifiers on raw text. Evaluation, the command, Python and REST all use this."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.classify.params import Baseline, Recurrent
from pipeline.classify.scorers import scorer
from pipeline.text.recipe import Filtering, Padding, Reader
from pipeline.text.sequences import Sequences
from pipeline.training.bundle import Bundle, find_model, seed_folders

AT_ONCE = 4096  # texts


class Prediction(NamedTuple):
    label: str
    probability: float  # of that label
    probabilities: dict[str, float]


class Classifier:
    """One seed of a model, or several whose probabilities are averaged."""

    def __init__(self, bundles: Sequence[Bundle]) -> None:
        config, vocabularies = bundles[0].config, bundles[0].vocabularies
        kind = Baseline if config["model"]["cell"] == "baseline" else Recurrent
        self.settings = kind(**config["model"])
        self.classes = vocabularies["classes"]
        self.reader = Reader(
            Filtering(**config["vocabulary"]), Padding(**config["pad"]), vocabularies["words"]
        )
        self.scorers = [
            scorer(self.settings, self.reader.padding, bundle.weights) for bundle in bundles
        ]

    @classmethod
    def load(cls, path: Path, ensemble: bool = False) -> "Classifier":
        is_project = (path / "dvc.yaml").is_file()
        folders = seed_folders(find_model(path, path / "reports") if is_project else path)
        return cls(
            [Bundle.load(folder, "classify") for folder in folders[: None if ensemble else 1]]
        )

    def score(self, ids: Sequences) -> np.ndarray:
        return np.mean([score(ids) for score in self.scorers], axis=0)

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(texts, classes), with columns in the order of `classes`."""
        remaining = iter([texts] if isinstance(texts, str) else texts)
        parts = [np.empty((0, len(self.classes)))]
        while chunk := list(itertools.islice(remaining, AT_ONCE)):
            if odd := [text for text in chunk if not isinstance(text, str)]:
                raise TypeError(f"texts must be strings, not {odd[0]!r}. Use '' for a missing one.")
            parts.append(self.score(self.reader(chunk)))
        return np.concatenate(parts)

    def predict(self, texts: Iterable[str]) -> list[Prediction]:
        found = self.predict_proba(texts)
        return [
            Prediction(self.classes[best], row[best], dict(zip(self.classes, row, strict=True)))
            for best, row in zip(found.argmax(axis=1).tolist(), found.tolist(), strict=True)
        ]
