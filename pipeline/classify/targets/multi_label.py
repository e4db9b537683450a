"""Any number of labels for each text. Labels and guesses are booleans (rows, classes).

Accuracy is exact match, and log loss is per label.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse, special

from pipeline.classify.targets import metrics
from pipeline.classify.targets.classes import Classes, ClassRule
from pipeline.classify.targets.target import Calibration, Decision, rounded


class MultiLabelRule(ClassRule):
    """Each label is given from its threshold up."""

    several: bool = True

    def decide(self, found: np.ndarray) -> np.ndarray:
        return np.asarray(found >= np.array(self.thresholds))

    def confidence(self, found: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(guesses, found, 1 - found).prod(axis=1))

    def onnx(self, graph: Any, probabilities: str, classes: int) -> dict[str, tuple[str, Any, Any]]:
        chosen = graph.op("GreaterOrEqual", probabilities, np.array(self.thresholds, np.float32))
        factors = graph.op("Where", chosen, probabilities, graph.op("Sub", 1.0, probabilities))
        return self._onnx_outputs(graph, probabilities, chosen, factors, classes)


class MultiLabel(Classes):
    name, column, activation, rule = "multi_label", "label_set", "sigmoid", MultiLabelRule

    def cells(self, rows: Sequence[Sequence[str]]) -> list[list[int]]:
        return self._numbers(rows)

    def labels(self, cells: Sequence[Sequence[int]]) -> np.ndarray:
        matrix = np.zeros((len(cells), len(self.classes)), bool)
        rows = np.repeat(np.arange(len(cells)), list(map(len, cells)))
        matrix[rows, list(itertools.chain.from_iterable(cells))] = True
        return matrix

    def classes_in(self, prediction: str | None) -> list[str]:
        return prediction.split(self.separator) if prediction else []

    def indicator(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def members(self, labels: np.ndarray, of: int) -> np.ndarray:
        return labels[:, of]

    def memberships(self, labels: np.ndarray) -> sparse.csr_array:
        rows, columns = np.nonzero(labels)
        return metrics.memberships(rows, columns, (len(labels), len(self.classes)))

    def matches(self, labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        return np.asarray((labels == guesses).all(axis=1))

    def likelihoods(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        return np.where(labels, found, 1 - found)

    def spell(self, guesses: np.ndarray) -> list[str]:
        return [self.separator.join(itertools.compress(self.classes, x)) for x in guesses.tolist()]

    def loss(
        self, scores: np.ndarray, labels: np.ndarray, smoothing: float
    ) -> tuple[float, np.ndarray]:
        truth = labels.astype(scores.dtype) * (1 - smoothing) + smoothing / 2
        losses = -truth * special.log_expit(scores) - (1 - truth) * special.log_expit(-scores)
        return float(losses.sum()), special.expit(scores) - truth

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(-np.logaddexp(0, -scores.astype(np.float64))))

    def log_loss(self, labels: np.ndarray, found: np.ndarray) -> float:
        """Summed over a row's labels, as the training loss is."""
        return super().log_loss(labels, found) * len(self.classes)

    def fit_calibration(self, scores: np.ndarray, labels: np.ndarray) -> Calibration:
        lines = map(_platt, scores.T.astype(np.float64), labels.T)
        scale, shift = map(rounded, zip(*lines, strict=True))
        return Calibration(scale=scale, shift=shift)

    def _fit_guesses(
        self, found: np.ndarray, labels: np.ndarray, key: str, focus: int | None, need: Decision
    ) -> ClassRule:
        thresholds = [
            self._threshold(found, labels, label, key, need if label == focus else Decision())
            for label in range(len(self.classes))
        ]
        return MultiLabelRule(thresholds=thresholds)

    def uncertainty(self, found: np.ndarray) -> np.ndarray:
        """The entropy of all the labels."""
        return np.asarray((special.entr(found) + special.entr(1 - found)).sum(axis=1))

    def constants(self, labels: np.ndarray, focus: int | None) -> dict[str, Any]:
        """The commonest set of labels has the best accuracy, and all of them the best F1."""
        _, first, counts = np.unique(
            np.packbits(labels, axis=1), axis=0, return_index=True, return_counts=True
        )
        commonest = labels[first[counts.argmax()]]
        said = self.spell(commonest[None])[0] or "no label"
        return {said: commonest, "every label": np.ones_like(commonest)}


def _platt(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Platt's scaling of one label. A weak prior favours none."""
    from scipy import optimize

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits, moved = line[0] * scores + line[1], line - [1, 0]
        errors = special.expit(logits) - positive
        total = (np.logaddexp(0, logits) - positive * logits).sum() + moved @ moved
        return total, np.array([(errors * scores).sum(), errors.sum()]) + 2 * moved

    bounds = [(0.01, None), (None, None)]  # so that the order of the texts stays
    return np.asarray(optimize.minimize(loss, [1.0, 0.0], jac=True, bounds=bounds).x)
