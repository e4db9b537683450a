"""What the kinds without epochs share: a linear model at a strength chosen on the training rows.

It is an SVM for each class against the rest or, for scores, a ridge regression.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.kind import Kind, measure
from pipeline.files import Arrays
from pipeline.training.loop import Progress, Run, Trained

# Given the features and which rows are of a class: the scaled features, and each column's scale.
Weigh = Callable[[Any, np.ndarray], tuple[Any, np.ndarray | float]]
Done = Callable[[float], None]
STRENGTHS = (0.1, 0.3, 1.0, 3.0)
USUAL = 0.3  # where there are too few rows to choose
FOLDS = 5
FEW_CLASSES = 20
EFFORT = 60_000  # rows times classes, over all the folds that are tried
SHARPNESS = 3.0  # turns a margin into about a log of odds; calibration does the rest


def as_it_is(features: Any, members: np.ndarray) -> tuple[Any, float]:
    return features, 1.0


@dataclass(frozen=True)
class Svm:
    target: Any
    weigh: Weigh

    @property
    def outputs(self) -> int:
        return int(self.target.outputs)

    def fit(
        self, features: Any, labels: np.ndarray, strength: float, done: Done
    ) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        kernel = np.zeros((features.shape[1], self.outputs), np.float32)
        bias = np.zeros(self.outputs, np.float32)
        # With one output, the threshold does the same. With many, every class is rare.
        balance = "balanced" if 1 < self.outputs <= FEW_CLASSES else None
        for column, members in enumerate(self.target.indicator(labels).T[-self.outputs :]):
            if members.all() or not members.any():
                bias[column] = 1 if members.all() else -1
                continue
            scaled, scale = self.weigh(features, members)
            machine = LinearSVC(
                C=strength, dual=True, tol=0.02, class_weight=balance, random_state=0
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                machine.fit(scaled, members)
            kernel[:, column] = machine.coef_[0] * scale
            bias[column] = machine.intercept_[0]
            done((column + 1) / len(bias))
        return kernel * np.float32(SHARPNESS), bias * np.float32(SHARPNESS)

    def loss(self, labels: np.ndarray, scores: np.ndarray) -> float:
        """The log loss at the best sharpness."""
        found = (self.target.probabilities(scores * x) for x in np.geomspace(0.3, 5, 24))
        return float(min(self.target.log_loss(labels, each) for each in found))


@dataclass(frozen=True)
class Ridge:
    target: Any
    weigh: Weigh
    outputs = 1

    def fit(
        self, features: Any, labels: np.ndarray, strength: float, done: Done
    ) -> tuple[np.ndarray, np.ndarray]:
        from sklearn import linear_model

        on_the_scale = np.clip(labels, *self.target.centres[[0, -1]])  # without far outliers
        machine = linear_model.Ridge(1 / (2 * strength), solver="lsqr")
        machine.fit(features.astype(np.float64), on_the_scale)
        return machine.coef_[:, None], np.array([machine.intercept_])

    def loss(self, labels: np.ndarray, scores: np.ndarray) -> float:
        return float(((scores[:, 0] - labels) ** 2).mean())


MACHINES: dict[str, type[Svm | Ridge]] = {"svm": Svm, "ridge": Ridge}


def fit_linear(
    features: Any, data: Encoded, strength: float | None, weigh: Weigh, run: Run
) -> Arrays:
    machine = MACHINES[data.target.linear](data.target, weigh)
    strength = strength or _choose(machine, features, data, run)
    kernel, bias = machine.fit(
        features, data.train.labels, strength, lambda share: run.on_progress(0.5 + share / 2)
    )
    return {"head.kernel": kernel, "head.bias": bias, "strength": np.array(strength)}


def _choose(machine: Svm | Ridge, features: Any, data: Encoded, run: Run) -> float:
    """By the loss on folds of the training rows."""
    labels, folds = data.train.labels, data.train.groups // 100 % FOLDS
    tried = [folds == n for n in range(FOLDS) if 0 < (folds == n).sum() < len(folds)]
    tried = tried[: max(1, EFFORT // (len(labels) * machine.outputs))]
    if not tried or len(folds) < 20 * FOLDS:
        return USUAL
    truth = np.concatenate([labels[held] for held in tried])
    losses: list[float] = []
    for strength in STRENGTHS:
        scores = []
        for held in tried:
            kernel, bias = machine.fit(features[~held], labels[~held], strength, lambda _: None)
            scores.append(features[held] @ kernel + bias)
        losses.append(machine.loss(truth, np.concatenate(scores)))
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
    size = weights["head.kernel"].size + weights["head.bias"].size
    return Trained(bundle, progress, engine, size, {"strength": float(weights["strength"])})
