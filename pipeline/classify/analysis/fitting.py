"""Fitting a calibration and a decision rule, on rows that the weights did not learn from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from pipeline.classify.analysis import metrics
from pipeline.classify.analysis.naming import OF_ALL_CLASSES
from pipeline.classify.analysis.objective import Objective
from pipeline.classify.models.kind import log_loss, probabilities
from pipeline.classify.params import Decision
from pipeline.classify.serving.rule import Calibration, Rule

FOLDS = 5
NEVER = 2.0  # a threshold that no probability reaches
POWERS = np.linspace(0, 1, 9)  # a class's weight is its share to minus one of these
CALIBRATED_CELLS = 2_000_000  # one temperature needs no more


class Answers(NamedTuple):
    probabilities: np.ndarray
    guesses: np.ndarray
    answered: np.ndarray  # false where the model abstains; `guesses` has its guess even so


def answers(rule: Rule, found: np.ndarray) -> Answers:
    guesses = rule.decide(found)
    return Answers(found.astype(np.float32), guesses, rule.answers(found, guesses))


def cross_fitted(answer: Callable[[np.ndarray, np.ndarray], Answers], units: np.ndarray) -> Answers:
    """Each row's answers from a fit that did not see it. `answer(fitting, asked)` takes masks."""
    folds = units % FOLDS
    masks = [folds == fold for fold in np.unique(folds)]
    order = np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))
    parts = zip(*(answer(~mask, mask) for mask in masks), strict=True)
    return Answers(*(np.concatenate(part)[order] for part in parts))


def _rounded(values: object) -> list[float]:
    return [float(f"{value:.6g}") for value in np.ravel(np.asarray(values))]


def fit_calibration(scores: np.ndarray, labels: np.ndarray) -> Calibration:
    """A temperature, or with several labels Platt's scaling of each. A weak prior favours none."""
    if labels.ndim == 2:
        lines = [
            _platt(scores[:, n].astype(np.float64), labels[:, n]) for n in range(labels.shape[1])
        ]
        scale, shift = map(_rounded, zip(*lines, strict=True))
        return Calibration(scale=scale, shift=shift)
    rows = np.flatnonzero(labels >= 0)[: CALIBRATED_CELLS // scores.shape[1]]
    if not len(rows):
        return Calibration()
    scores, labels = scores[rows], labels[rows]

    def loss(log_scale: float) -> float:
        found = probabilities(scores * np.exp(log_scale))
        return len(rows) * log_loss(labels, found) + log_scale**2

    best = optimize.minimize_scalar(loss, bounds=(-5, 3), options={"xatol": 0.003})
    return Calibration(scale=_rounded(np.exp(best.x)))


def _platt(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits, moved = line[0] * scores + line[1], line - [1, 0]
        errors = special.expit(logits) - positive
        total = (np.logaddexp(0, logits) - positive * logits).sum() + moved @ moved
        return total, np.array([(errors * scores).sum(), errors.sum()]) + 2 * moved

    bounds = [(0.01, None), (None, None)]  # so that the order of the texts stays
    return np.asarray(optimize.minimize(loss, [1.0, 0.0], jac=True, bounds=bounds).x)


def fit_rule(found: np.ndarray, labels: np.ndarray, objective: Objective, need: Decision) -> Rule:
    several, key, focus = labels.ndim == 2, objective.metric.key, objective.focus
    needed = bool(need.min_precision or need.min_recall)
    rule = Rule(several=several)
    if not len(labels):
        return rule

    def threshold(label: int) -> float:
        column = found[:, label], metrics.members(labels, label)
        if needed and label == focus:
            return _threshold_for_need(*column, need)
        return 0.5 if key in OF_ALL_CLASSES else _best_threshold(*column, key)

    if several:
        rule = Rule(several=True, thresholds=list(map(threshold, range(found.shape[1]))))
    elif focus is not None and (needed or key not in OF_ALL_CLASSES):
        rule = Rule(thresholds=[threshold(focus)], focus=focus)
    elif key not in OF_ALL_CLASSES:
        rule = _best_weights(found, labels, key if key == "balanced_accuracy" else "macro_f1")
    if need.min_accuracy:
        guesses = rule.decide(found)
        curve = _Curve.of(rule.confidence(found, guesses), metrics.matches(labels, guesses))
        least = curve.lowest(curve.hits, curve.given, need.min_accuracy)
        rule = rule.model_copy(update={"least_confidence": least})
    return rule


def _best_weights(found: np.ndarray, labels: np.ndarray, key: str) -> Rule:
    """One number is fitted, how far rare classes are favoured, so few rows are enough."""
    counts = np.bincount(labels[labels >= 0], minlength=found.shape[1]) + 1
    rules = [Rule(weights=_rounded((counts / counts.max()) ** -power)) for power in POWERS]
    return max(rules, key=lambda rule: metrics.score(key, labels, found, rule.decide(found)))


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

    def lowest(self, hits: np.ndarray, of: np.ndarray, need: float) -> float:
        met = np.flatnonzero(_cautious(hits, of) >= need)
        return float(self.thresholds[met[-1]]) if len(met) else NEVER


def _cautious(hits: np.ndarray, of: np.ndarray) -> np.ndarray:
    """A share less one standard error (Wilson's): a threshold that just meets it is lucky."""
    return np.asarray((hits + 0.5 - np.sqrt(hits * (of - hits) / of + 0.25)) / (of + 1))


def _best_threshold(values: np.ndarray, positive: np.ndarray, key: str) -> float:
    if positive.all() or not positive.any():
        return 0.5
    thresholds, given, hits = _Curve.of(values, positive)
    if key == "balanced_accuracy":
        merit = hits / hits[-1] - (given - hits) / (given[-1] - hits[-1])
    else:
        merit = hits / (given + hits[-1])  # half of F1
    return float(thresholds[merit.argmax()])


def _threshold_for_need(values: np.ndarray, positive: np.ndarray, need: Decision) -> float:
    curve = _Curve.of(values, positive)
    if need.min_precision:
        return curve.lowest(curve.hits, curve.given, need.min_precision)
    if not positive.any():
        return 0.0
    met = np.flatnonzero(
        (_cautious(curve.hits, curve.hits[-1]) >= need.min_recall) | (curve.hits == curve.hits[-1])
    )
    return float(curve.thresholds[met[0]])
