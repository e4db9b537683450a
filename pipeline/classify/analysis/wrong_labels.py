"""Which labels the held-out predictions speak against, and how many are likely to be wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline import stats
from pipeline.classify.targets.target import Target

VOTES = 10  # that are shared among the models
SUREST, FEWEST = 0.1, 50  # the share of the rows that the estimate rests on, and at least so many


class Count(NamedTuple):
    """Of the rows on which the models are surest."""

    rows: int
    contradicted: int

    def share(self) -> stats.Estimate:
        """With Jeffreys's 90% interval."""
        from scipy import special

        wrong, right = self.contradicted + 0.5, self.rows - self.contradicted + 0.5
        low, high = special.betaincinv(wrong, right, [0.05, 0.95]).tolist()
        return stats.Estimate(self.contradicted / self.rows, low if self.contradicted else 0, high)


def pooled(target: Target, labels: np.ndarray, models: Sequence[np.ndarray]) -> np.ndarray:
    """A weighted mean of the models' held-out probabilities.

    Each vote in turn goes to the model that lowers the loss most, so a weak model gets none.
    """
    total = np.zeros(models[0].shape)
    for votes in range(1, VOTES + 1):
        surprises = [target.surprise(labels, (total + found) / votes).mean() for found in models]
        total += models[int(np.argmin(surprises))]
    return total / VOTES


def likeliest_first(target: Target, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.argsort(-target.surprise(labels, probabilities), kind="stable")


def among_the_surest(target: Target, labels: np.ndarray, probabilities: np.ndarray) -> Count | None:
    """There the models seldom err, so most contradictions are slips in the labels.

    A slip is taken to be as likely on any other row. None if the rows are too few to tell.
    """
    if len(labels) < 3 * FEWEST:
        return None
    rows = max(FEWEST, round(SUREST * len(labels)))
    surest = np.argsort(target.uncertainty(probabilities), kind="stable")[:rows]
    return Count(rows, int(target.contradicted(labels, probabilities)[surest].sum()))
