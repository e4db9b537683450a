"""The user's metric. The verdict, sweeps, early stopping and the champion's gate all ask this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.classify.analysis import influence, metrics
from pipeline.classify.analysis.naming import metric_of
from pipeline.classify.data.labels import class_key
from pipeline.classify.serving.rule import Rule
from pipeline.errors import UserError
from pipeline.reporting.metric import Metric


@dataclass(frozen=True)
class Objective:
    metric: Metric
    focus: int | None

    @classmethod
    def of(cls, key: str, focus: object, classes: Sequence[str]) -> "Objective":
        keys = list(map(class_key, classes))
        if focus is not None and class_key(str(focus)) not in keys:
            raise UserError(
                f"verdict.focus: there is no class {str(focus)!r}. Choose from "
                f"{', '.join(map(repr, classes[:20]))}."
            )
        number = None if focus is None else keys.index(class_key(str(focus)))
        return cls(metric_of(key, None if number is None else classes[number]), number)

    def scores(
        self, labels: np.ndarray, found: np.ndarray, guesses: np.ndarray
    ) -> dict[str, float]:
        """Every metric. Each keeps its usual meaning, but the chosen one follows the focus."""
        key = self.metric.key
        return {
            name: metrics.score(name, labels, found, guesses, self.focus if name == key else None)
            for name in metrics.KEYS
        }

    def per_example(self, labels: np.ndarray, found: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """Values whose mean is the metric, and whose spread gives its interval."""
        return influence.per_example(self.metric.key, labels, found, guesses, self.focus)

    def loss(self, labels: np.ndarray, found: np.ndarray) -> float:
        """The metric's distance from its best, for a model that has no decision rule yet."""
        guesses = Rule(several=labels.ndim == 2).decide(found)
        value = metrics.score(self.metric.key, labels, found, guesses, self.focus)
        return 1 - value if self.metric.higher_is_better else value

    def trivial(self, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """`per_example` of the rule that always says the commonest class of training."""
        guesses = np.full(len(labels), shares.argmax())
        if labels.ndim == 2:
            guesses = metrics.indicator(guesses, len(shares))
        found = np.broadcast_to(shares.astype(np.float32), (len(labels), len(shares)))
        return self.per_example(labels, found, guesses)[None]
