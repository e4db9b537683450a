"""From which value a class is given, or a model answers: the best for a metric, or for a need."""

from typing import NamedTuple

import numpy as np

NEVER = 2.0  # a threshold that no probability reaches


class _Curve(NamedTuple):
    """For each distinct threshold, falling: the rows that reach it, and their positives."""

    thresholds: np.ndarray
    given: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, positive: np.ndarray) -> "_Curve":
        falling, places = np.unique(-values, return_inverse=True)
        between = -(falling + np.append(falling[1:], 0)) / 2  # halfway to the next value
        return cls(between, np.bincount(places).cumsum(), np.bincount(places, positive).cumsum())


def for_metric(values: np.ndarray, positive: np.ndarray, key: str) -> float:
    if positive.all() or not positive.any():
        return 0.5
    thresholds, given, hits = _Curve.of(values, positive)
    if key == "balanced_accuracy":
        merit = hits / hits[-1] - (given - hits) / (given[-1] - hits[-1])
    else:
        merit = hits / (given + hits[-1])  # half of F1
    return float(thresholds[merit.argmax()])


def _cautious(hits: np.ndarray, of: np.ndarray) -> np.ndarray:
    """A share less one standard error (Wilson's): a threshold that just meets it is lucky."""
    return np.asarray((hits + 0.5 - np.sqrt(hits * (of - hits) / of + 0.25)) / (of + 1))


def for_precision(values: np.ndarray, positive: np.ndarray, need: float) -> float:
    thresholds, given, hits = _Curve.of(values, positive)
    met = np.flatnonzero(_cautious(hits, given) >= need)
    return float(thresholds[met[-1]]) if len(met) else NEVER


def for_recall(values: np.ndarray, positive: np.ndarray, need: float) -> float:
    if not positive.any():
        return 0.0
    thresholds, _, hits = _Curve.of(values, positive)
    met = np.flatnonzero((_cautious(hits, hits[-1]) >= need) | (hits == hits[-1]))
    return float(thresholds[met[0]])
