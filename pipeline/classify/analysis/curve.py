"""A model's score against its training rows, and what doubling them is likely to gain."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline import stats
from pipeline.files import read_json, write_json
from pipeline.reporting.metric import Metric

CURVE = Path("artifacts/learning_curve.json")
# `benchmarks/advice.py curve` measures how often the forecast's range holds with these.
DECAY = 0.9  # each doubling gains about this share of what the one before it did
DECAY_DOUBT = 0.4  # the deviation that this adds, as a share of the forecast
LUCK = 0.6  # a score's deviation over draws of n training rows, against that over n scored rows
REACH = 1.645  # deviations each way


class Point(NamedTuple):
    """One training on fewer rows."""

    rows: int
    loss: float  # how much worse it is than the held-out predictions, on the same rows
    error: float  # the standard error of `loss` that comes from the scored rows
    deviation: float  # of one row's loss


class Curve(NamedTuple):
    rows: int  # that the shipped model learns from
    scored_at: int  # the rows that the models behind the held-out predictions learnt from
    score: float  # of those predictions
    points: list[Point]

    def save(self) -> None:
        write_json(CURVE, self._asdict() | {"points": [point._asdict() for point in self.points]})

    @classmethod
    def load(cls) -> "Curve":
        saved = read_json(CURVE)
        return cls(**saved | {"points": [Point(**point) for point in saved["points"]]})

    def gain(self, metric: Metric) -> stats.Estimate | None:
        """From doubling the shipped model's rows; positive is better. It needs a point."""
        if not self.points:
            return None
        rows, losses, errors, deviations = np.array(self.points).T
        ahead = self._rise(self.rows, 2 * self.rows) / self._rise(rows, self.scored_at).sum()
        gain = max(ahead * losses.sum(), 0.0)
        # The points are scored on much the same rows, but each has its own training rows.
        measured = errors.sum() ** 2 + (LUCK**2 * deviations**2 / rows).sum()
        new_rows = LUCK**2 * deviations.mean() ** 2 / self.rows
        reach = REACH * np.sqrt(ahead**2 * measured + new_rows + (DECAY_DOUBT * gain) ** 2)
        room = abs(metric.natural(metric.sign * np.inf) - self.score)  # up to a perfect score
        return stats.Estimate(*(float(min(x, room)) for x in (gain, gain - reach, gain + reach)))

    def share_ahead(self) -> float:
        """How far the shipped model should be ahead of `score`, as a share of `gain`."""
        return float(self._rise(self.scored_at, self.rows) / self._rise(self.rows, 2 * self.rows))

    def _rise(self, fewer: np.ndarray | int, more: int) -> np.ndarray:
        """Of a power law between two numbers of rows, up to a factor."""
        return np.asarray(DECAY ** np.log2(fewer) - DECAY ** np.log2(more))
