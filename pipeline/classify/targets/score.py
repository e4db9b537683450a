"""A rating or a score for each text. Labels are numbers (rows,).

The scale is cut into bins, and the usual classifier learns each score spread over its neighbours.
Guesses are (rows, 3): the answer, and the ends of its 90% interval.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np
from scipy import special

from pipeline.classify.targets.names import ScoreMetric
from pipeline.classify.targets.target import Answers, Calibration, Decision, Rule, Target, rounded
from pipeline.nets import formulas

BINS = 32
FEW = 12  # with fewer different scores, each is a bin
REACH = 2.8  # the bins cover this many deviations of a normal distribution, each way
COVERAGE = 0.9
FAR_OFF = 5  # median errors
TINY = 1e-6


class Estimate(NamedTuple):
    prediction: float
    low: float
    high: float


class ScoreRule(Rule):
    """The interval is the bins' 5% and 95% quantiles, each moved outward by `widen`."""

    centres: list[float]
    statistic: Literal["mean", "median"] = "mean"
    widen: float = 0.0

    def quantile(self, found: np.ndarray, level: float) -> np.ndarray:
        """Half of a bin's probability lies on each side of its centre."""
        below = found.cumsum(axis=1) - found / 2
        passed = np.clip((level - below[:, :-1]) / (np.diff(below) + TINY), 0, 1)
        return np.asarray(self.centres[0] + passed @ np.diff(self.centres))

    def answers(self, probabilities: np.ndarray) -> Answers:
        centres, tail = np.array(self.centres), (1 - COVERAGE) / 2
        if self.statistic == "mean":
            answer = probabilities @ centres
        else:
            answer = centres[(probabilities.cumsum(axis=1)[:, :-1] < 0.5).sum(axis=1)]
        low = np.minimum(self.quantile(probabilities, tail) - self.widen, answer)
        high = np.maximum(self.quantile(probabilities, 1 - tail) + self.widen, answer)
        guesses = np.clip(np.c_[answer, low, high], centres[0], centres[-1])
        return Answers(probabilities.astype(np.float32), guesses, np.ones(len(guesses), bool))

    def onnx(self, graph: Any, probabilities: str, classes: int) -> dict[str, tuple[str, Any, Any]]:
        op, centres, tail = graph.op, np.array(self.centres, np.float32), (1 - COVERAGE) / 2

        def span(values: str, first: int, end: int) -> str:
            return str(op("Slice", values, [first], [end], [1]))

        def along(passed: str, moved: float) -> str:
            return str(op("Add", op("MatMul", passed, np.diff(centres)), self.centres[0] + moved))

        total = op("CumSum", probabilities, np.array(1))
        below = op("Sub", total, op("Mul", probabilities, 0.5))
        lower, upper = span(below, 0, -1), span(below, 1, classes)
        steps = op("Add", op("Sub", upper, lower), TINY)
        low, high = (
            along(op("Clip", op("Div", op("Sub", level, lower), steps), 0.0, 1.0), moved)
            for level, moved in ((tail, -self.widen), (1 - tail, self.widen))
        )
        if self.statistic == "mean":
            answer = op("MatMul", probabilities, centres)
        else:
            answer = along(op("Where", op("Less", span(total, 0, -1), 0.5), 1.0, 0.0), 0.0)
        nodes = answer, op("Min", low, answer), op("Max", high, answer)
        return {
            name: (op("Clip", node, self.centres[0], self.centres[-1]), np.float32, [])
            for name, node in zip(Estimate._fields, nodes, strict=True)
        }


class Score(Target):
    name, column, activation, linear, rule = "score", "score", "softmax", "ridge", ScoreRule
    contradiction = f"a score that is over {FAR_OFF} times the median error from the prediction"
    metrics: ClassVar[Sequence[str]] = get_args(ScoreMetric)
    fields: ClassVar[Mapping[str, type]] = dict.fromkeys(Estimate._fields, float)

    @classmethod
    def of(cls, scores: Sequence[float]) -> "Score":
        """The centres are quantiles, spaced as a normal distribution's would be for equal bins.

        So skewed scores get narrow bins where they are dense, and a far outlier gets none.
        """
        centres = np.unique(scores)
        if len(centres) >= FEW:
            levels = special.ndtr(np.linspace(-REACH, REACH, BINS))
            levels = np.clip(levels, 2 / len(scores), 1 - 2 / len(scores))
            quantiles = np.unique(np.quantile(scores, levels, method="nearest"))
            centres = quantiles if len(quantiles) > 1 else centres[[0, -1]]
        return cls([repr(centre) for centre in centres.tolist()])

    @cached_property
    def centres(self) -> np.ndarray:
        return np.array(self.classes, np.float64)

    @property
    def spread(self) -> float:
        """A quarter of the range is about a standard deviation."""
        return float(np.ptp(self.centres)) / 4

    def cells(self, rows: Sequence[Sequence[str]]) -> list[float]:
        return [float(names[0]) if names else np.nan for names in rows]

    def labels(self, cells: Sequence[float]) -> np.ndarray:
        return np.array(cells, np.float64)

    def shares(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros(0)  # bins are no classes

    def _offsets(self, scores: np.ndarray) -> np.ndarray:
        """How many bins each centre lies from each score: (rows, bins)."""
        bins = np.arange(len(self.centres))
        return np.asarray(bins - np.interp(scores, self.centres, bins)[:, None])

    def _between(self, scores: np.ndarray) -> np.ndarray:
        """Each score shared between its two nearest bins, so that their mean is the score."""
        return np.asarray(np.maximum(1 - np.abs(self._offsets(scores)), 0))

    def loss(
        self, scores: np.ndarray, labels: np.ndarray, smoothing: float
    ) -> tuple[float, np.ndarray]:
        """The spread over neighbours takes the place of label smoothing, which would bias it."""
        deviation = 0.5 if len(self.centres) < FEW else 0.75
        truth = formulas.softmax(-0.5 * (self._offsets(labels) / deviation) ** 2)
        return formulas.soft_cross_entropy(scores, truth.astype(scores.dtype))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] == 1:  # a regression gives the score itself
            return self._between(scores[:, 0])
        return formulas.softmax(scores.astype(np.float64))

    def log_loss(self, labels: np.ndarray, found: np.ndarray) -> float:
        return float(-(self._between(labels) * np.log(np.maximum(found, 1e-15))).sum(axis=1).mean())

    def curves(self, labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
        answers = self.plain_rule().answers(probabilities)
        scores = {key: self.score(key, labels, answers, None) for key in self.metrics}
        return {"loss": self.log_loss(labels, probabilities), **scores}

    def fit_calibration(self, scores: np.ndarray, labels: np.ndarray) -> Calibration:
        return Calibration() if scores.shape[1] == 1 else self._temperature(scores, labels)

    def plain_rule(self) -> ScoreRule:
        return ScoreRule(centres=self.centres.tolist())

    def fit_rule(
        self, found: np.ndarray, labels: np.ndarray, key: str, focus: int | None, need: Decision
    ) -> Rule:
        """The interval is widened as in conformalised quantile regression (Romano et al., 2019)."""
        rule, tail = self.plain_rule(), (1 - COVERAGE) / 2
        if not len(labels):
            return rule
        low, high = rule.quantile(found, tail), rule.quantile(found, 1 - tail)
        outside = np.maximum(low - labels, labels - high)
        level = min(COVERAGE * (1 + 1 / len(labels)), 1)
        (widen,) = rounded(np.quantile(outside, level, method="higher"))
        statistic = "median" if key == "mae" else "mean"
        return rule.model_copy(update={"statistic": statistic, "widen": widen})

    def columns(self, rule: ScoreRule, probabilities: np.ndarray) -> dict[str, list[Any]]:
        return dict(zip(self.fields, rule.answers(probabilities).guesses.T.tolist(), strict=True))

    def predictions(self, rule: ScoreRule, probabilities: np.ndarray) -> list[Estimate]:
        return list(map(Estimate, *self.columns(rule, probabilities).values()))

    def surprise(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        return np.asarray((labels - found @ self.centres) ** 2)

    def contradicted(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        errors = np.abs(labels - found @ self.centres)
        return np.asarray(errors > FAR_OFF * np.median(errors))

    def uncertainty(self, found: np.ndarray) -> np.ndarray:
        """The expected squared distance from the middle bin, so wide or extreme answers lead.

        A regression fills two bins only. It knows nothing of its doubt, and has none.
        """
        distances = found @ (self.centres - np.median(self.centres)) ** 2
        return np.where(found.all(axis=1), distances, 0.0)

    def evidence(self, found: np.ndarray, guess: np.ndarray) -> dict[str, np.ndarray]:
        return {"score": found @ self.centres}

    def score(self, key: str, labels: np.ndarray, answers: Answers, focus: int | None) -> float:
        return float(self.per_example(key, labels, answers, focus).mean())

    def per_example(
        self, key: str, labels: np.ndarray, answers: Answers, focus: int | None
    ) -> np.ndarray:
        guesses = answers.guesses[:, 0]
        if key == "spearman":
            return _spearman(labels, guesses)
        errors = np.abs(guesses - labels)
        root = np.sqrt((errors**2).mean())
        if key == "mae" or not root:
            return np.asarray(errors)
        return np.asarray(root + (errors**2 - root**2) / (2 * root))

    def per_class(self, labels: np.ndarray, guesses: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def constants(self, labels: np.ndarray, focus: int | None) -> dict[str, Any]:
        return {f"{x:.4g}": np.full(3, x) for x in (labels.mean(), np.median(labels))}


def _spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation of ranks, plus each row's influence: its own, and that on others' ranks."""
    places = [np.unique(values, return_inverse=True)[1] for values in (first, second)]
    if not all(place.any() for place in places):
        return np.zeros(len(first))  # a constant is correlated with nothing

    def above(place: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each row, the weight of the rows above it and half of its ties', over all rows."""
        tied = np.bincount(place, weights)
        return np.asarray((tied.sum() - tied.cumsum() + tied / 2)[place] / len(place))

    ranks = [0.5 - above(place, np.ones(len(place))) for place in places]  # centred

    def covariance(a: int, b: int) -> tuple[float, np.ndarray]:
        influence = ranks[a] * ranks[b] + above(places[a], ranks[b]) + above(places[b], ranks[a])
        return float((ranks[a] * ranks[b]).mean()), influence - influence.mean()

    (both, d_both), (one, d_one), (other, d_other) = map(covariance, (0, 0, 1), (1, 0, 1))
    scale = np.sqrt(one * other)
    return np.asarray((both + d_both - both * (d_one / one + d_other / other) / 2) / scale)
