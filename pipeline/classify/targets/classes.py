"""What the single-label and multi-label targets share: metrics, abstaining and the output columns.

`focus` is the one class that matters: averages over classes then become it against the rest.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, get_args

import numpy as np
from scipy import sparse, special

from pipeline.classify.targets import influence, metrics, thresholds
from pipeline.classify.targets.names import OF_ALL_CLASSES, ClassMetric, class_key
from pipeline.classify.targets.target import Answers, Decision, Rule, Target


class Prediction(NamedTuple):
    # None if the model abstains. Multi-label answers are joined by the separator; none is "".
    label: str | None
    probability: float  # of that answer
    probabilities: dict[str, float]


class ClassRule(Rule):
    several: bool  # the stored word for multi-label
    thresholds: list[float] = [0.5]  # noqa: RUF012  (one, or one for each label)
    weights: list[float] = [1.0]  # noqa: RUF012
    focus: int | None = None
    least_confidence: float = 0.0  # below it, the model abstains

    def decide(self, found: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def confidence(self, found: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """The probability that a row's answer is wholly right."""
        raise NotImplementedError

    def answers(self, probabilities: np.ndarray) -> Answers:
        guesses = self.decide(probabilities)
        answered = self.confidence(probabilities, guesses) >= self.least_confidence
        return Answers(probabilities.astype(np.float32), guesses, answered)

    def _onnx_outputs(
        self, graph: Any, found: str, chosen: str, factors: str, classes: int
    ) -> dict[str, tuple[str, Any, Any]]:
        """A row of `chosen` is all false where the product of its `factors` is too low."""
        confidence = graph.op("ReduceProd", factors, axes=[1])
        sure = graph.op("GreaterOrEqual", confidence, float(self.least_confidence))
        return {
            "probabilities": (found, np.float32, [classes]),
            "chosen": (graph.op("And", chosen, sure), np.bool_, [classes]),
        }


class Classes(Target):
    rule: ClassVar[type[ClassRule]]
    metrics: ClassVar[Sequence[str]] = get_args(ClassMetric)
    fields: ClassVar[Mapping[str, type]] = {
        "prediction": str,
        "probability": float,
        "probabilities": dict,
    }

    # What the two targets answer each in its own way. Guesses have the form of labels.

    def indicator(self, labels: np.ndarray) -> np.ndarray:
        """Booleans (rows, classes)."""
        raise NotImplementedError

    def members(self, labels: np.ndarray, of: int) -> np.ndarray:
        """One column of the indicator."""
        raise NotImplementedError

    def memberships(self, labels: np.ndarray) -> sparse.csr_array:
        """The indicator as `metrics` takes it."""
        raise NotImplementedError

    def matches(self, labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """Whether each row is wholly right."""
        raise NotImplementedError

    def likelihoods(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        """The probabilities that were given to the truth: (rows, 1), or one for each label."""
        raise NotImplementedError

    def spell(self, guesses: np.ndarray) -> list[str]:
        raise NotImplementedError

    def log_loss(self, labels: np.ndarray, found: np.ndarray) -> float:
        return float(-np.log(np.maximum(self.likelihoods(labels, found), 1e-15)).mean())

    def _fit_guesses(
        self, found: np.ndarray, labels: np.ndarray, key: str, focus: int | None, need: Decision
    ) -> ClassRule:
        """The rule, but for its abstaining."""
        raise NotImplementedError

    # What follows from those.

    def _numbers(self, rows: Sequence[Sequence[str]]) -> list[list[int]]:
        """Each row's class numbers, less any that training lacks."""
        numbers = {class_key(name): number for number, name in enumerate(self.classes)}
        keys = (map(class_key, names) for names in rows)
        return [sorted(numbers[key] for key in row if key in numbers) for row in keys]

    def same_labels(self, other: Target) -> bool:
        ours, theirs = (list(map(class_key, target.classes)) for target in (self, other))
        return self.name == other.name and ours == theirs

    def shares(self, labels: np.ndarray) -> np.ndarray:
        return np.asarray(self.memberships(labels).sum(axis=0)[:-1] / len(labels))

    def curves(self, labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
        """Every metric, so that a change of the deciding one retrains nothing."""
        answers = self.plain_rule().answers(probabilities)
        keys = (key for key in self.metrics if key != "log_loss")
        scores = {key: float(self.per_example(key, labels, answers, None).mean()) for key in keys}
        return {"loss": self.log_loss(labels, probabilities), **scores}

    def fit_rule(
        self, found: np.ndarray, labels: np.ndarray, key: str, focus: int | None, need: Decision
    ) -> Rule:
        if not len(labels):
            return self.plain_rule()
        rule = self._fit_guesses(found, labels, key, focus, need)
        if not need.min_accuracy:
            return rule
        least = self.abstaining(rule, found, labels, need.min_accuracy).threshold
        return rule.model_copy(update={"least_confidence": least})

    def abstaining(
        self, rule: ClassRule, found: np.ndarray, labels: np.ndarray, accuracy: float
    ) -> thresholds.Promise:
        """From which confidence the answers have this accuracy."""
        guesses = rule.decide(found)
        confidence, right = rule.confidence(found, guesses), self.matches(labels, guesses)
        return thresholds.for_precision(confidence, right, accuracy)

    def promise(
        self, found: np.ndarray, labels: np.ndarray, label: int, need: Decision
    ) -> thresholds.Promise | None:
        """Of the precision or recall that is needed of one class, if any is."""
        column = found[:, label], self.members(labels, label)
        if need.min_precision:
            return thresholds.for_precision(*column, need.min_precision)
        return thresholds.for_recall(*column, need.min_recall) if need.min_recall else None

    def _threshold(
        self, found: np.ndarray, labels: np.ndarray, label: int, key: str, need: Decision
    ) -> float:
        """From which probability one class is given."""
        if promise := self.promise(found, labels, label, need):
            return promise.threshold
        if key in OF_ALL_CLASSES:
            return 0.5
        return thresholds.for_metric(found[:, label], self.members(labels, label), key)

    def columns(self, rule: ClassRule, probabilities: np.ndarray) -> dict[str, list[Any]]:
        guesses = rule.decide(probabilities)
        sure = rule.confidence(probabilities, guesses).tolist()
        pairs = zip(self.spell(guesses), sure, strict=True)
        said = [name if p >= rule.least_confidence else None for name, p in pairs]
        return {"prediction": said, "probability": sure}

    def predictions(self, rule: ClassRule, probabilities: np.ndarray) -> list[Prediction]:
        by_class = (dict(zip(self.classes, row, strict=True)) for row in probabilities.tolist())
        return list(map(Prediction, *self.columns(rule, probabilities).values(), by_class))

    def surprise(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        return np.asarray(-np.log(np.maximum(self.likelihoods(labels, found), 1e-15)).sum(axis=1))

    def contradicted(self, labels: np.ndarray, found: np.ndarray) -> np.ndarray:
        return ~self.matches(labels, self.plain_rule().answers(found).guesses)

    def evidence(self, found: np.ndarray, guess: np.ndarray) -> dict[str, np.ndarray]:
        """Log odds. Where no label is given, those of the first row's likeliest."""
        given = np.flatnonzero(self.indicator(guess[None])).tolist() or [int(found[0].argmax())]
        return {self.classes[n]: special.logit(found[:, n].clip(1e-12, 1 - 1e-12)) for n in given}

    def _average(
        self, key: str, truth: sparse.csr_array, guessed: sparse.csr_array, focus: int | None
    ) -> tuple[str, np.ndarray]:
        """What a metric measures of one class, and the classes that it is the mean over."""
        if key not in self.metrics:
            raise ValueError(f"{key!r} is not a metric. Choose from {', '.join(self.metrics)}.")
        if focus is not None:
            return key, np.array([focus])
        support = truth.sum(axis=0)
        if key == "macro_f1":
            return key, np.flatnonzero(support + guessed.sum(axis=0))
        if key == "balanced_accuracy":
            return key, np.flatnonzero(support)
        return key, np.flatnonzero(support[:-1])  # an unknown label has no probabilities

    def score(self, key: str, labels: np.ndarray, answers: Answers, focus: int | None) -> float:
        if key in OF_ALL_CLASSES:
            return float(self.per_example(key, labels, answers, focus).mean())
        truth, guessed = self.memberships(labels), self.memberships(answers.guesses)
        measure, chosen = self._average(key, truth, guessed, focus)
        if not len(chosen):
            return metrics.UNDEFINED[key]
        if measure in metrics.RANKINGS:  # a class at a time, so that memory stays small
            columns = ((self.members(labels, n), answers.probabilities[:, n]) for n in chosen)
            return float(np.mean([metrics.ranking(measure, *column) for column in columns]))
        return float(metrics.of_guesses(measure, truth, guessed)[chosen].mean())

    def per_example(
        self, key: str, labels: np.ndarray, answers: Answers, focus: int | None
    ) -> np.ndarray:
        if key == "accuracy":
            return self.matches(labels, answers.guesses).astype(np.float64)
        if key == "log_loss":
            return metrics.losses(self.likelihoods(labels, answers.probabilities))
        truth, guessed = self.memberships(labels), self.memberships(answers.guesses)
        measure, chosen = self._average(key, truth, guessed, focus)
        if not len(chosen):
            return np.full(len(labels), metrics.UNDEFINED[key])
        if measure in metrics.RANKINGS:
            columns = ((self.members(labels, n), answers.probabilities[:, n]) for n in chosen)
            total = sum(influence.ranking(measure, *column) for column in columns)
            return np.asarray(total / len(chosen))
        return influence.of_guesses(measure, truth, guessed, chosen)

    def per_class(self, labels: np.ndarray, guesses: np.ndarray) -> dict[str, np.ndarray]:
        found = metrics.by_class(self.memberships(labels), self.memberships(guesses))
        found["support"] = found["support"].astype(np.int64)
        return {name: values[:-1] for name, values in found.items()}
