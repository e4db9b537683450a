"""A stated precision, recall or accuracy: what a model can promise, and what it delivers."""

from typing import Any

import numpy as np

from pipeline.classify.targets import thresholds
from pipeline.classify.targets.classes import Classes, ClassRule
from pipeline.classify.targets.target import Answers, Decision


def promises(
    target: Classes,
    rule: ClassRule,
    found: np.ndarray,
    labels: np.ndarray,
    focus: int | None,
    need: Decision,
) -> list[dict[str, Any]]:
    """For each need of a rule that was fitted on these rows, whether they vouch for it."""
    made = {}
    if focus is not None and (promise := target.promise(found, labels, focus, need)):
        made["precision" if need.min_precision else "recall"] = promise
    if need.min_accuracy:
        made["accuracy"] = target.abstaining(rule, found, labels, need.min_accuracy)
    return [_entry(key, getattr(need, f"min_{key}"), x, len(labels)) for key, x in made.items()]


def _entry(key: str, needed: float, promise: thresholds.Promise, rows: int) -> dict[str, Any]:
    return {
        "key": key,
        "needed": needed,
        "promised": round(promise.promised, 6),
        "met": promise.growth == 1,
        "rows": promise.growth and int(float(f"{rows * promise.growth:.2g}")),
    }


def delivered(
    target: Classes, labels: np.ndarray, answers: Answers, focus: int | None, need: Decision
) -> dict[str, float]:
    """By the answers as they are served."""
    scores: dict[str, float] = {}
    if need.min_precision or need.min_recall:
        by_class = target.per_class(labels, answers.guesses)
        scores |= {f"need_{key}": float(by_class[key][focus]) for key in ("precision", "recall")}
    if need.min_accuracy:
        right = target.matches(labels, answers.guesses) & answers.answered
        scores["answered"] = answers.answered.mean()
        scores["answered_accuracy"] = right.sum() / max(answers.answered.sum(), 1)
    return scores
