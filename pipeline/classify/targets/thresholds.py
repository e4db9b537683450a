"""From which value a class is given, or a model answers: the best for a metric, or for a need."""

from typing import NamedTuple

import numpy as np
from scipy import special

# How often a bound may fail. A need should hold on new rows nine times in ten. The rest is room for
# picking among thresholds, and for the shipped model's differing from those of the folds.
RISK = 0.025
GROWTH = (1.25, 1.5, 2, 3, 4, 6, 10, 15, 25, 50, 100)
HANDFUL = 10  # so few rows say nothing of what more rows would show


class Promise(NamedTuple):
    """The threshold for a need or, if the rows vouch for none, the one that promises most."""

    threshold: float
    promised: float  # the share that new rows are expected to reach at the least
    growth: float | None  # how many times the rows would vouch for the need; None if none would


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


def for_precision(values: np.ndarray, positive: np.ndarray, need: float) -> Promise:
    """The lowest threshold that will do."""
    thresholds, given, hits = _Curve.of(values, positive)
    return _first_to_meet(thresholds[::-1], hits[::-1], given[::-1], need, HANDFUL)


def for_recall(values: np.ndarray, positive: np.ndarray, need: float) -> Promise:
    """The highest threshold that will do."""
    if not positive.any():
        return Promise(0.0, 0.0, None)
    thresholds, _, hits = _Curve.of(values, positive)
    return _first_to_meet(thresholds, hits, np.full(len(hits), hits[-1]), need, 1)


def _first_to_meet(
    thresholds: np.ndarray, hits: np.ndarray, of: np.ndarray, need: float, fewest: int
) -> Promise:
    bounds = _at_least(hits, of)
    if len(met := np.flatnonzero(bounds >= need)):
        return Promise(float(thresholds[met[0]]), float(bounds[met[0]]), 1)
    hopeful = (hits > need * of) & (of >= fewest)
    enough = (x for x in GROWTH if (_at_least(x * hits[hopeful], x * of[hopeful]) >= need).any())
    return Promise(float(thresholds[bounds.argmax()]), float(bounds.max()), next(enough, None))


def _at_least(hits: np.ndarray, of: np.ndarray) -> np.ndarray:
    """Clopper and Pearson's lower bound of a share."""
    return np.where(hits > 0, special.betaincinv(np.maximum(hits, 1), of - hits + 1, RISK), 0)
