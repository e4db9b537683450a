"""One class for each text. Labels and guesses are class numbers (rows,).

The label -1 is one that training lacks. No model can guess it, so macro F1 and balanced accuracy
count it as one more class, always missed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.classify.targets import metrics
from pipeline.classify.targets.classes import Classes, ClassRule
from pipeline.classify.targets.names import OF_ALL_CLASSES
from pipeline.classify.targets.target import Calibration, Decision, rounded
from pipeline.errors import UserError
from pipeline.nets import formulas

POWERS = np.linspace(0, 1, 9)  # a class's weight is its share to minus one of these


class SingleLabelRule(ClassRule):
    """The class with the greatest weighted probability.

    A focus class is given exactly from its own threshold up.
    """

    several: bool = False

    def decide(self, found: np.ndarray) -> np.ndarray:
        weighted = found * np.array(self.weights)
        if self.focus is not None:
            reached = found[:, self.focus] >= self.thresholds[0]
            weighted[:, self.focus] = np.where(reached, np.inf, -1)
        return np.asarray(weighted.argmax(axis=1))

    def confidence(self, found: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        return np.asarray(found[np.arange(len(found)), guesses])

    def onnx(self, graph: Any, probabilities: str, classes: int) -> dict[str, tuple[str, Any, Any]]:
        op, numbers = graph.op, np.arange(classes)
        weighted = op("Mul", probabilities, np.array(self.weights, np.float32))
        if self.focus is not None:
            reached = op("GreaterOrEqual", probabilities, np.array(self.thresholds, np.float32))
            forced = op("Where", reached, 1e30, -1.0)
            weighted = op("Where", numbers == self.focus, forced, weighted)
        chosen = op("Equal", op("ArgMax", weighted, axis=1), numbers)
        factors = op("Where", chosen, probabilities, 1.0)
        return self._onnx_outputs(graph, probabilities, chosen, factors, classes)


class SingleLabel(Classes):
    name, column, activation, rule = "single_label", "label", "softmax", SingleLabelRule

    def cells(self, rows: Sequence[Sequence[str]]) -> list[int]:
        return [numbers[0] if numbers else -1 for numbers in self._numbers(rows)]

    def labels(self, cells: Sequence[int]) -> np.ndarray:
        return np.array(cells, np.int32)

    def require(self, rows: Sequence[Sequence[str]], where: str) -> None:
        if any(len(names) != 1 for names in rows):
            raise UserError(
                f"{where} has multi-label rows, and the model gives one label. Fix the file."
            )

    def classes_in(self, prediction: str | None) -> list[str]:
        return [] if prediction is None else [prediction]

    def indicator(self, labels: np.ndarray) -> np.ndarray:
        return np.asarray(labels[:, None] == np.arange(len(self.classes)))

    def members(self, labels: np.ndarray, of: int) -> np.ndarray:
        return np.asarray(labels == of)

    def memberships(self, labels: np.ndarray) -> sparse.csr_array:
        rows, classes = len(labels), len(self.classes)
        columns = np.where(labels < 0, classes, labels)
        return metrics.memberships(np.arange(rows), columns, (rows, classes))

    def matches(self, labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        return np.asarray(labels == guesses)

    def likelihoods(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        return np.where(labels < 0, 0, found[np.arange(len(labels)), labels])[:, None]

    def spell(self, guesses: np.ndarray) -> list[str]:
        return [self.classes[guess] for guess in guesses.tolist()]

    @property
    def outputs(self) -> int:
        """Two classes need one: a sigmoid is a softmax whose first score is held at zero."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    def loss(
        self, scores: np.ndarray, labels: np.ndarray, smoothing: float
    ) -> tuple[float, np.ndarray]:
        return formulas.cross_entropy(scores, labels, smoothing)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return formulas.softmax(formulas.with_first_class(scores.astype(np.float64)))

    def log_loss(self, labels: np.ndarray, found: np.ndarray) -> float:
        """A label that training lacks says nothing of a training."""
        right = self.likelihoods(labels, found)[labels >= 0]
        return float(-np.log(np.maximum(right, 1e-15)).mean())

    def fit_calibration(self, scores: np.ndarray, labels: np.ndarray) -> Calibration:
        return self._temperature(scores[labels >= 0], labels[labels >= 0])

    def _fit_guesses(
        self, found: np.ndarray, labels: np.ndarray, key: str, focus: int | None, need: Decision
    ) -> ClassRule:
        needed = need.min_precision or need.min_recall
        if focus is not None and (needed or key not in OF_ALL_CLASSES):
            threshold = self._threshold(found, labels, focus, key, need)
            return SingleLabelRule(thresholds=[threshold], focus=focus)
        if key in OF_ALL_CLASSES:
            return SingleLabelRule()
        # One number is fitted, how far rare classes are favoured, so few rows are enough.
        counts = np.bincount(labels[labels >= 0], minlength=found.shape[1]) + 1
        rules = [SingleLabelRule(weights=rounded((counts / counts.max()) ** -x)) for x in POWERS]
        key = key if key == "balanced_accuracy" else "macro_f1"
        return max(rules, key=lambda rule: self.score(key, labels, rule.answers(found), None))

    def uncertainty(self, found: np.ndarray) -> np.ndarray:
        """How close the runner-up is to the likeliest class."""
        second, first = np.partition(found, -2, axis=1)[:, -2:].T
        return np.asarray(second - first)

    def _average(
        self, key: str, truth: sparse.csr_array, guessed: sparse.csr_array, focus: int | None
    ) -> tuple[str, np.ndarray]:
        measure, chosen = super()._average(key, truth, guessed, focus)
        if focus is None and key == "balanced_accuracy":
            return "recall", chosen
        if focus is None and key in metrics.RANKINGS and len(self.classes) == 2:
            first, second, _ = truth.sum(axis=0)
            return key, np.array([0 if key == "average_precision" and first < second else 1])
        return measure, chosen

    def constants(self, labels: np.ndarray, focus: int | None) -> dict[str, Any]:
        commonest = int(self.shares(labels).argmax())
        return {self.classes[n]: n for n in (commonest, focus) if n is not None}
