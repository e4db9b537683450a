"""Trained classifiers on raw text. Evaluation, the commands, Python and REST all use this."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.classify.data.encoded import ENSEMBLE, reader_of
from pipeline.classify.data.settings import Layout
from pipeline.classify.models.kind import raw_scores
from pipeline.classify.models.table import saved_settings
from pipeline.classify.targets.table import target_of
from pipeline.classify.targets.target import Calibration
from pipeline.errors import UserError
from pipeline.files import Arrays, digest, read_json
from pipeline.nets.formulas import with_first_class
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
    def load(cls, path: Path, ensemble: bool = False) -> "Classifier":
        """A model's lowest seed, or all its seeds; or the one seed whose folder this is."""
        folders = seed_folders(path)[: None if ensemble else 1]
        bundles = [Bundle.load(folder, "classify") for folder in folders]
        shared = ensemble and folders != [path] and "rule" in bundles[0].config
        return cls(bundles, _ensemble_rule(path, folders) if shared else None)

    def score(self, texts: Sequence[str], ids: Sequences) -> np.ndarray:
        found = [
            self.target.probabilities(calibrate(raw_scores(scorer, texts, ids)))
            for scorer, calibrate in zip(self.scorers, self.calibrations, strict=True)
        ]
        return found[0] if len(found) == 1 else np.mean(found, axis=0)

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(texts, classes), with columns in the order of `classes`."""
        found = [np.empty((0, len(self.classes)))]
        for chunk in chunks([texts] if isinstance(texts, str) else texts, READ_AT_ONCE):
            if odd := [text for text in chunk if not isinstance(text, str)]:
                raise TypeError(f"texts must be strings, not {odd[0]!r}. Use '' for a missing one.")
            found.append(self.score(chunk, self.reader(chunk)))
        return np.concatenate(found)

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """A named tuple for each text, whose fields are the target's."""
        return self.target.predictions(self.rule, self.predict_proba(texts))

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
