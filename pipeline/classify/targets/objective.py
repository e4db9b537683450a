"""The user's metric. The verdict, sweeps, early stopping and the champion's gate all ask this."""

from dataclasses import dataclass

import numpy as np

from pipeline.classify.targets.names import class_key, metric_of
from pipeline.classify.targets.target import Answers, Target
from pipeline.errors import UserError
from pipeline.reporting.metric import Metric


@dataclass(frozen=True)
class Objective:
    target: Target
    metric: Metric
    focus: int | None

    @classmethod
    def of(cls, target: Target, key: str, focus: object = None) -> "Objective":
        if key not in target.metrics:
            raise UserError(
                f"verdict.metric: {key} does not suit these labels. Choose from "
                f"{', '.join(target.metrics)}."
            )
        if focus is None:
            return cls(target, metric_of(key, spread=target.spread), None)
        keys = list(map(class_key, target.classes))
        if class_key(str(focus)) not in keys:
            raise UserError(
                f"verdict.focus: there is no class {str(focus)!r}. Choose from "
                f"{', '.join(map(repr, target.classes[:20]))}."
            )
        number = keys.index(class_key(str(focus)))
        return cls(target, metric_of(key, target.classes[number]), number)

    def score(self, labels: np.ndarray, answers: Answers) -> float:
        return self.target.score(self.metric.key, labels, answers, self.focus)

    def scores(self, labels: np.ndarray, answers: Answers) -> dict[str, float]:
        """Every metric. Each keeps its usual meaning, but the chosen one follows the focus."""
        focus = {self.metric.key: self.focus}
        return {
            key: self.target.score(key, labels, answers, focus.get(key))
            for key in self.target.metrics
        }

    def per_example(self, labels: np.ndarray, answers: Answers) -> np.ndarray:
        """Values whose mean is the metric, and whose spread gives its interval."""
        return self.target.per_example(self.metric.key, labels, answers, self.focus)

    def loss(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        """The metric's distance from its best, for a model that has no decision rule yet."""
        answers = self.target.plain_rule().answers(probabilities)
        value = self.score(labels, answers._replace(probabilities=probabilities))
        return 1 - value if self.metric.higher_is_better else value

    def trivial(self, labels: np.ndarray, chosen_on: np.ndarray) -> tuple[str, np.ndarray]:
        """What the best constant answer to `chosen_on` says, and its `per_example` on `labels`."""
        shares = self.target.shares(chosen_on).astype(np.float32)
        guesses = self.target.constants(chosen_on, self.focus)

        def values(said: str, labels: np.ndarray) -> np.ndarray:
            rows = (shares, np.asarray(guesses[said]), np.array(True))
            answers = Answers(*(np.broadcast_to(x, (len(labels), *x.shape)) for x in rows))
            return self.per_example(labels, answers)

        best = max(guesses, key=lambda said: self.metric.sign * values(said, chosen_on).mean())
        return best, values(best, labels)
