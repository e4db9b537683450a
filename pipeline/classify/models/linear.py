"""A linear SVM for each class against the rest, at a strength chosen on the training split."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.kind import Kind, measure
from pipeline.files import Arrays
from pipeline.training.loop import Progress, Run, Trained

# Given the features and which rows are of a class: the scaled features, and each column's scale.
Weigh = Callable[[Any, np.ndarray], tuple[Any, np.ndarray | float]]
STRENGTHS = (0.1, 0.3, 1.0, 3.0)
USUAL = 0.3  # where there are too few rows to choose
FOLDS = 5
EFFORT = 60_000  # rows times classes, over all the folds that are tried
SHARPNESS = 3.0  # turns a margin into about a log of odds; calibration does the rest


def as_it_is(features: Any, members: np.ndarray) -> tuple[Any, float]:
    return features, 1.0


def fit_linear(
    features: Any, data: Encoded, strength: float | None, weigh: Weigh, run: Run
) -> Arrays:
    target: Any = data.target
    targets = target.indicator(data.train.labels)[:, -target.outputs :]
    strength = strength or _choose(features, targets, data, weigh, run)
    kernel, bias = _fit(features, targets, strength, weigh, lambda x: run.on_progress(0.5 + x / 2))
    return {"head.kernel": kernel, "head.bias": bias, "strength": np.array(strength)}


def _fit(
    features: Any, targets: np.ndarray, strength: float, weigh: Weigh, done: Callable[[float], None]
) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    kernel = np.zeros((features.shape[1], targets.shape[1]), np.float32)
    bias = np.zeros(targets.shape[1], np.float32)
    for column, members in enumerate(targets.T):
        if members.all() or not members.any():
            bias[column] = 1 if members.all() else -1
            continue
        scaled, scale = weigh(features, members)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine = LinearSVC(C=strength, dual=True, tol=0.02, random_state=0).fit(
                scaled, members
            )
        kernel[:, column] = machine.coef_[0] * scale
        bias[column] = machine.intercept_[0]
        done((column + 1) / len(bias))
    return kernel * np.float32(SHARPNESS), bias * np.float32(SHARPNESS)


def _choose(features: Any, targets: np.ndarray, data: Encoded, weigh: Weigh, run: Run) -> float:
    """By the log loss on folds of the training part, each strength at its best sharpness."""
    folds = data.train.groups // 100 % FOLDS
    tried = [n for n in range(FOLDS) if 0 < (folds == n).sum() < len(folds)]
    tried = tried[: max(1, EFFORT // targets.size)]
    if not tried or len(folds) < 20 * FOLDS:
        return USUAL
    labels = np.concatenate([data.train.labels[folds == n] for n in tried])
    losses: list[float] = []
    for strength in STRENGTHS:
        parts = []
        for held in (folds == n for n in tried):
            kernel, bias = _fit(features[~held], targets[~held], strength, weigh, lambda _: None)
            parts.append(features[held] @ kernel + bias)
        scores = np.concatenate(parts)
        found = (data.target.probabilities(scores * x) for x in np.geomspace(0.3, 5, 24))
        losses.append(min(data.target.log_loss(labels, each) for each in found))
        run.on_progress(len(losses) / len(STRENGTHS) / 2)
        if losses[-1] > min(losses):  # past the best
            break
    return STRENGTHS[int(np.argmin(losses))]


def fitted(
    settings: Kind,
    data: Encoded,
    fit: Callable[[Run], Arrays],
    files: dict[str, bytes],
    run: Run,
    engine: str = "scikit-learn",
) -> Trained:
    """The training of a kind that has no epochs."""
    began = time.process_time()
    weights = fit(run)
    progress = Progress(seconds=time.process_time() - began)
    bundle = data.bundle(settings, weights, files)
    progress.history.append(measure(settings.scorer(bundle), data, {"validation": data.validation}))
    run.on_epoch(progress.history, 1)
    size = weights["head.kernel"].size + data.target.outputs
    return Trained(bundle, progress, engine, size, {"strength": float(weights["strength"])})
