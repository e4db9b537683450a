"""Trained classifiers on raw text. Evaluation, the commands, Python and REST all use this."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.classify.analysis.explanations import Explanation, explain
from pipeline.classify.data.encoded import ENSEMBLE, reader_of
from pipeline.classify.data.settings import Layout
from pipeline.classify.models.kind import raw_scores
from pipeline.classify.models.table import kind_of, saved_settings
from pipeline.classify.targets.table import target_of
from pipeline.classify.targets.target import Calibration
from pipeline.errors import UserError
from pipeline.files import Arrays, digest, read_json
from pipeline.nets.formulas import with_first_class
from pipeline.production.predictor import Answer, Interface, as_texts
from pipeline.text.sequences import Sequences, chunks
from pipeline.training.bundle import Bundle, seed_folders

READ_AT_ONCE = 16_384  # texts


class Classifier:
    """One seed of a model, or several whose probabilities are averaged."""

    def __init__(self, bundles: Sequence[Bundle], rule: Mapping[str, Any] | None = None) -> None:
        self.bundle = bundles[0]
        config = self.bundle.config
        self.settings = saved_settings(config["model"])
        self.name: str = config.get("name", config["model"]["cell"])
        self.target = target_of(self.bundle)
        self.classes = self.target.classes
        self.layout = Layout(**config.get("layout", {}))
        rule = rule or config.get("rule")
        self.rule = self.target.rule(**rule) if rule else self.target.plain_rule()
        self.reader = reader_of(self.bundle)
        self.scorers = [self.settings.scorer(bundle) for bundle in bundles]
        self.calibrations = [Calibration(**x.config.get("calibration", {})) for x in bundles]

    @classmethod
    def of(cls, bundle: Bundle) -> "Classifier":
        return cls([bundle])

    @classmethod
    def load(cls, path: Path) -> "Classifier":
        """A model's lowest seed, or the one seed whose folder this is."""
        return cls.of(Bundle.load(seed_folders(path)[0], "classify"))

    @classmethod
    def load_ensemble(cls, path: Path) -> "Classifier":
        folders = seed_folders(path)
        bundles = [Bundle.load(folder, "classify") for folder in folders]
        shared = folders != [path] and "rule" in bundles[0].config
        return cls(bundles, _ensemble_rule(path, folders) if shared else None)

    @staticmethod
    def interface(bundle: Bundle) -> Interface:
        kind, target = kind_of(bundle.config["model"]), target_of(bundle)
        columns = Layout(**bundle.config.get("layout", {})).text_column
        width = len(target.classes)
        return Interface(columns, target.fields, width, [kind.__module__], kind.runs_on)

    def score(self, texts: Sequence[str], ids: Sequences) -> np.ndarray:
        found = [
            self.target.probabilities(calibrate(raw_scores(scorer, texts, ids)))
            for scorer, calibrate in zip(self.scorers, self.calibrations, strict=True)
        ]
        return found[0] if len(found) == 1 else np.mean(found, axis=0)

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(texts, classes), with columns in the order of `classes`. A DataFrame will do too."""
        found = [np.empty((0, len(self.classes)))]
        for chunk in chunks(as_texts(texts, self.layout.text_column), READ_AT_ONCE):
            found.append(self.score(chunk, self.reader(chunk)))
        return np.concatenate(found)

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """A named tuple for each text, whose fields are the target's."""
        return self.target.predictions(self.rule, self.predict_proba(texts))

    def explain(self, text: str) -> Explanation:
        """The answer to one text, and the words that moved it."""
        return explain(self, text)

    def answer(self, texts: Sequence[str]) -> list[Answer]:
        return [dict(zip(self.target.fields, found, strict=True)) for found in self.predict(texts)]

    def classes_in(self, answers: Sequence[Answer]) -> list[str]:
        return [name for x in answers for name in self.target.classes_in(x["prediction"])]

    def calibrated_head(self) -> Arrays:
        """The last layer with the calibration in it, and with a column for each class."""
        weights, calibration = self.bundle.weights, self.calibrations[0]
        kernel = with_first_class(weights["head.kernel"] * np.array(calibration.scale))
        (bias,) = with_first_class(calibration(weights["head.bias"][None]))
        return {"head.kernel": kernel.astype(np.float32), "head.bias": bias.astype(np.float32)}


def _ensemble_rule(model: Path, folders: Sequence[Path]) -> dict[str, Any]:
    try:
        saved = read_json(model / ENSEMBLE)
        if saved.pop("digest") == digest(saved) and saved["seeds"] == [x.name for x in folders]:
            return dict(saved["rule"])
    except (FileNotFoundError, KeyError, ValueError):
        pass
    raise UserError(
        f"the model in {model} is damaged: it lacks a seed, or its {ENSEMBLE} has changed. Restore "
        "it with `dvc checkout --force`, or copy it again."
    )
