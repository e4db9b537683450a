"""Trained classifiers on raw text. Evaluation, the commands, Python and REST all use this."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.classify.data.bulk_reader import chunks
from pipeline.classify.data.encoded import reader_of
from pipeline.classify.data.settings import Layout
from pipeline.classify.models.table import saved_settings
from pipeline.classify.serving.rule import Calibration, Rule
from pipeline.errors import UserError
from pipeline.files import digest, read_json
from pipeline.text.sequences import Sequences
from pipeline.training.bundle import Bundle, seed_folders

AT_ONCE = 4096  # texts that are scored together
ENSEMBLE = "ensemble.json"  # beside a model's seeds: the decision rule for their mean
SEEN = "seen.bin"  # in a saved model: a short key of each training text


class Prediction(NamedTuple):
    # None if the model abstains. Several labels are joined by the separator; none is "".
    label: str | None
    probability: float  # of that answer
    probabilities: dict[str, float]


class Classifier:
    """One seed of a model, or several whose probabilities are averaged."""

    def __init__(self, bundles: Sequence[Bundle], rule: Rule | None = None) -> None:
        self.bundle = bundles[0]
        config = self.bundle.config
        self.settings = saved_settings(config["model"])
        self.name: str = config.get("name", config["model"]["cell"])
        self.classes = self.bundle.vocabularies["classes"]
        self.several: bool = config.get("several", False)
        self.layout = Layout(**config.get("layout", {}))
        self.rule = rule or Rule(**config.get("rule", {"several": self.several}))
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
        pairs = zip(self.scorers, self.calibrations, strict=True)
        found = [calibrate(scorer(texts, ids), self.several) for scorer, calibrate in pairs]
        return found[0] if len(found) == 1 else np.mean(found, axis=0)

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(texts, classes), with columns in the order of `classes`."""
        parts = [np.empty((0, len(self.classes)))]
        for chunk in chunks([texts] if isinstance(texts, str) else texts):
            if odd := [text for text in chunk if not isinstance(text, str)]:
                raise TypeError(f"texts must be strings, not {odd[0]!r}. Use '' for a missing one.")
            ids = self.reader(chunk)
            for rows in (slice(at, at + AT_ONCE) for at in range(0, len(chunk), AT_ONCE)):
                tokens = ids.ids[ids.starts[rows][0] : ids.ends[rows][-1]]
                parts.append(self.score(chunk[rows], Sequences(tokens, ids.lengths[rows])))
        return np.concatenate(parts)

    def decide(self, found: np.ndarray) -> tuple[list[str | None], list[float]]:
        """Each row's answer under the model's decision rule, and that answer's probability."""
        guesses = self.rule.decide(found)
        sure = self.rule.confidence(found, guesses).tolist()
        if self.several:
            separator = self.layout.label_separator or ","
            names = [separator.join(itertools.compress(self.classes, x)) for x in guesses.tolist()]
        else:
            names = [self.classes[guess] for guess in guesses.tolist()]
        least = self.rule.least_confidence
        return [name if p >= least else None for name, p in zip(names, sure, strict=True)], sure

    def predict(self, texts: Iterable[str]) -> list[Prediction]:
        found = self.predict_proba(texts)
        by_class = (dict(zip(self.classes, row, strict=True)) for row in found.tolist())
        return list(map(Prediction, *self.decide(found), by_class))


def _ensemble_rule(model: Path, folders: Sequence[Path]) -> Rule:
    try:
        saved = read_json(model / ENSEMBLE)
        if saved.pop("digest") == digest(saved) and saved["seeds"] == [x.name for x in folders]:
            return Rule(**saved["rule"])
    except (FileNotFoundError, KeyError, ValueError):
        pass
    raise UserError(
        f"the model in {model} is damaged: it lacks a seed, or its {ENSEMBLE} has changed. Restore "
        "it with `dvc checkout --force`, or copy it again."
    )
