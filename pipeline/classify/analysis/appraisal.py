"""Saved models on labelled rows, with no training: for `rnnlab evaluate` and the gate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline import stats
from pipeline.classify.data.encoded import SEEN
from pipeline.classify.data.labels import class_key
from pipeline.classify.data.rows import short_keys, twin_key
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Answers


def same_classes(first: Classifier, second: Classifier) -> bool:
    keys = [list(map(class_key, model.classes)) for model in (first, second)]
    return keys[0] == keys[1] and first.target.name == second.target.name


def trained_on(model: Classifier, texts: Sequence[str]) -> np.ndarray | None:
    """Which texts the model learnt from, twins included. None if it has no record of that."""
    if SEEN not in model.bundle.files:
        return None
    seen = np.frombuffer(model.bundle.files[SEEN], "<u4")
    return np.isin(short_keys(list(map(twin_key, texts))), seen)


@dataclass(frozen=True)
class Appraisal:
    """One model's answers, and the metric's value for each row."""

    answers: Answers
    values: np.ndarray  # (1, rows)

    @classmethod
    def of(
        cls, model: Classifier, texts: Sequence[str], labels: np.ndarray, objective: Objective
    ) -> "Appraisal":
        found = model.rule.answers(model.predict_proba(texts))
        return cls(found, objective.per_example(labels, found)[None])


def gap(first: np.ndarray, second: np.ndarray, units: np.ndarray) -> stats.Pair:
    return stats.pairs({"first": first, "second": second}, units)[0]
