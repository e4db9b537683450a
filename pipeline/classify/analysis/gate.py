"""The evidence for the champion's gate: two classifiers on the rows that are fair to both."""

import io
import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.classify.analysis.new_rows import trained_on
from pipeline.classify.data import splits
from pipeline.classify.data.encoded import HELD_OUT
from pipeline.classify.params import Params
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets import needs
from pipeline.classify.targets.judge import FIFTHS, restoring_order
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Answers, Decision
from pipeline.files import MODELS, unpack_arrays
from pipeline.production.gate import Incomparable, Paired
from pipeline.reporting.metric import Metric
from pipeline.study.evaluate import Evaluation
from pipeline.text.folding import fold

RIGHT_ANSWERS = Metric("right_answers", "texts answered rightly")
DELIVERED = {
    "min_precision": "need_precision",
    "min_recall": "need_recall",
    "min_accuracy": "answered_accuracy",
}


@dataclass(frozen=True)
class Validation:
    """With folds, these are all the rows that were scored."""

    winner: Classifier
    objective: Objective
    need: Decision
    values: np.ndarray  # the winner's metric for each row, as the report compares it
    texts: list[str]
    keys: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    folds: np.ndarray

    @classmethod
    def of_run(cls, settings: Params, name: str) -> "Validation":
        winner = Classifier.load(MODELS / name)
        return cls(
            winner,
            Objective.of(winner.target, settings.verdict.metric, settings.verdict.focus),
            settings.decision,
            Evaluation.load(name).array("validation_values")[0],
            splits.read_texts("validation"),
            splits.read_keys("validation"),
            splits.read_labels("validation"),
            splits.read_groups("validation"),
            splits.read_folds("validation"),
        )

    def against_trivial(self) -> Paired:
        _, trivial = self.objective.trivial(self.labels, self.labels)
        return Paired(self.objective.metric, self.values, trivial, self.groups, self.folds)

    def against(self, champion: Classifier) -> list[Paired]:
        """A metric scores the guess behind an abstention too, and no user sees that guess.

        So where a model abstains, the two are also compared on the answers that they do give.
        """
        _require_alike(self.winner, champion)
        fair, theirs = self._answers_of(champion)
        ours = self._stored(self.winner)[1].select(fair)
        labels, groups, folds = self.labels[fair], self.groups[fair], self.folds[fair]
        if self._misses_need(labels, theirs):  # its lead may be just the price of the need
            new, old = (self._without_need(labels, groups, x.probabilities) for x in (ours, theirs))
            note = "the champion misses the stated need, so both are compared without it"
            return [Paired(self.objective.metric, new, old, groups, folds, note)]
        own_bins = replace(self.objective, target=champion.target)
        values = self.objective.per_example(labels, ours), own_bins.per_example(labels, theirs)
        found = [Paired(self.objective.metric, *values, groups, folds)]
        if not (ours.answered.all() and theirs.answered.all()):
            accuracy = Objective.of(self.winner.target, "accuracy")
            new, old = (accuracy.per_example(labels, x) * x.answered for x in (ours, theirs))
            found.insert(0, Paired(RIGHT_ANSWERS, new, old, groups, folds))
        return found

    def _misses_need(self, labels: np.ndarray, answers: Answers) -> bool:
        target: Any = self.objective.target
        got = needs.delivered(target, labels, answers, self.objective.focus, self.need)
        stated = self.need.model_dump(exclude_none=True)
        return any(got[DELIVERED[key]] < least for key, least in stated.items())

    def _without_need(
        self, labels: np.ndarray, groups: np.ndarray, probabilities: np.ndarray
    ) -> np.ndarray:
        """The metric's values under rules for it alone, each fitted on the other rows."""
        objective, blocks, found = self.objective, groups % FIFTHS, []
        goal = objective.metric.key, objective.focus, Decision()
        for block in np.unique(blocks):
            rest = blocks != block
            rule = objective.target.fit_rule(probabilities[rest], labels[rest], *goal)
            found.append(rule.answers(probabilities[~rest]))
        return objective.per_example(labels, _joined(found).select(restoring_order(blocks)))

    def _answers_of(self, champion: Classifier) -> tuple[np.ndarray, Answers]:
        """Which rows it can be judged on, and its answers to those."""
        if (seen := trained_on(champion, self.texts)) is None:
            raise Incomparable("the champion has no record of the rows that it trained on")
        unseen = ~np.isin(self.groups, self.groups[seen])
        # A fold's model learns from fewer rows, the fewer the folds. That must be so for both.
        folds = [_split_of(model).get("folds") for model in (self.winner, champion)]
        same_folds = folds[1] in (1, folds[0])
        stored, parts = np.zeros(len(seen), bool), []
        if HELD_OUT in champion.bundle.files and same_folds:
            stored, answers = self._stored(champion)
            parts.append(answers)
        asked = unseen & ~stored
        if not (stored | asked).any():
            other = ", in other folds" if folds[1] and not same_folds else ""
            raise Incomparable(f"the champion trained on all the validation rows{other}")
        found = champion.predict_proba(itertools.compress(self.texts, asked))
        parts.append(champion.rule.answers(found))
        order = np.argsort(np.concatenate([np.flatnonzero(stored), np.flatnonzero(asked)]))
        return stored | asked, _joined(parts).select(order)

    def _stored(self, model: Classifier) -> tuple[np.ndarray, Answers]:
        """The rows that it was once scored on, and its held-out answers from then."""
        arrays = unpack_arrays(io.BytesIO(model.bundle.files[HELD_OUT]))
        keys = arrays.pop("keys")
        if np.array_equal(keys, self.keys):  # twins have one key, and may have two answers
            return np.ones(len(keys), bool), Answers(**arrays)
        known, first = np.unique(keys, return_index=True)
        stored = np.isin(self.keys, known)
        return stored, Answers(**arrays).select(first[np.searchsorted(known, self.keys[stored])])


def _joined(parts: list[Answers]) -> Answers:
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _split_of(model: Classifier) -> dict[str, object]:
    """Empty for a model of release 0.3.0."""
    return dict(model.bundle.config.get("split", {}))


def _require_alike(winner: Classifier, champion: Classifier) -> None:
    if not winner.target.same_labels(champion.target):
        raise Incomparable("the champion has other classes")
    if list(map(fold, winner.layout.text_column)) != list(map(fold, champion.layout.text_column)):
        raise Incomparable(
            "the champion read other text columns, and its training rows cannot be recognised"
        )
    ours, theirs = _split_of(winner), _split_of(champion)
    for key in ("group_column", "time_column"):
        if key in theirs and theirs[key] != ours.get(key):
            raise Incomparable(f"the champion's rows were held out by another {key}")
