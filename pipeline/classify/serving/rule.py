"""From a model's raw scores to probabilities, and from those to a decision."""

import numpy as np

from pipeline.classify.models.kind import probabilities
from pipeline.params import Section


class Calibration(Section):
    """Each list has one number, or one for each label."""

    scale: list[float] = [1.0]  # noqa: RUF012
    shift: list[float] = [0.0]  # noqa: RUF012

    def __call__(self, scores: np.ndarray, several: bool) -> np.ndarray:
        return probabilities(scores * np.array(self.scale) + np.array(self.shift), several)


class Rule(Section):
    """With several labels, each is given from its threshold up. Otherwise the answer is the class
    with the greatest weighted probability, but the focus class is given exactly from its own
    threshold up."""

    several: bool = False
    thresholds: list[float] = [0.5]  # noqa: RUF012  (one, or one for each label)
    weights: list[float] = [1.0]  # noqa: RUF012
    focus: int | None = None
    least_confidence: float = 0.0  # below it, the model abstains

    def decide(self, found: np.ndarray) -> np.ndarray:
        """Class numbers (rows,), or with several labels booleans (rows, classes)."""
        if self.several:
            return np.asarray(found >= np.array(self.thresholds))
        weighted = found * np.array(self.weights)
        if self.focus is not None:
            weighted[:, self.focus] = np.where(
                found[:, self.focus] >= self.thresholds[0], np.inf, -1
            )
        return np.asarray(weighted.argmax(axis=1))

    def confidence(self, found: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """The probability that a row's answer is wholly right."""
        if self.several:
            return np.asarray(np.where(guesses, found, 1 - found).prod(axis=1))
        return np.asarray(found[np.arange(len(found)), guesses])

    def answers(self, found: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        return self.confidence(found, guesses) >= self.least_confidence
