"""Fitting a model's calibration and decision rule on its held-out scores, and scoring it.

So that no row is scored by a fit that saw it, the validation scores come from several such fits.
Each leaves out one fold, or with a single split, a fifth of its groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Answers, Calibration, Decision, Rule

BySplit = dict[str, np.ndarray]
FIFTHS = 5


class Fit(NamedTuple):
    calibrations: list[Calibration]  # one for each seed
    rule: Rule


class Judgement(NamedTuple):
    fit: Fit
    scores: dict[str, dict[str, float]]  # by split and metric
    arrays: dict[str, np.ndarray]  # for each row
    held_out: Answers  # to the validation rows, from fits that did not see them


@dataclass(frozen=True)
class Judge:
    """Its methods take raw scores by split: one seed's, or several that are to be averaged."""

    objective: Objective
    need: Decision
    labels: BySplit
    groups: np.ndarray  # of each validation row
    folds: np.ndarray  # likewise
    shared: np.ndarray  # whether the training file has each test text too

    def __call__(self, seeds: Sequence[BySplit]) -> Judgement:
        fit, held_out = self.fit(seeds), self._cross_fitted(seeds)
        scores, arrays = {}, {}
        for split, labels in self.labels.items():
            answers = fit.rule.answers(self._probabilities(fit.calibrations, seeds, split))
            arrays[split] = answers.probabilities  # under the saved model's calibration
            if split == "validation":
                answers = held_out
            arrays[f"{split}_guesses"] = answers.guesses
            arrays[f"{split}_values"] = self.objective.per_example(labels, answers)
            scores[split] = self._scores(labels, answers)
            if split == "test" and self.shared.any() and not self.shared.all():
                unshared = ~self.shared
                scores["test_unshared"] = self._scores(labels[unshared], answers.select(unshared))
        return Judgement(fit, scores, arrays, held_out)

    def fit(self, seeds: Sequence[BySplit], rows: Any = ...) -> Fit:
        target, labels = self.objective.target, self.labels["validation"][rows]
        calibrations = [target.fit_calibration(x["validation"][rows], labels) for x in seeds]
        found = self._probabilities(calibrations, seeds, "validation", rows)
        key, focus = self.objective.metric.key, self.objective.focus
        return Fit(calibrations, target.fit_rule(found, labels, key, focus, self.need))

    def _probabilities(
        self, calibrations: list[Calibration], seeds: Sequence[BySplit], split: str, rows: Any = ...
    ) -> np.ndarray:
        pairs = zip(calibrations, seeds, strict=True)
        probabilities = self.objective.target.probabilities
        total = sum(probabilities(calibrate(x[split][rows])) for calibrate, x in pairs)
        return np.asarray(total / len(seeds))

    def _cross_fitted(self, seeds: Sequence[BySplit]) -> Answers:
        blocks = self.folds if np.ptp(self.folds) else self.groups % FIFTHS
        found = []
        for block in np.unique(blocks):
            calibrations, rule = self.fit(seeds, blocks != block)
            asked = self._probabilities(calibrations, seeds, "validation", blocks == block)
            found.append(rule.answers(asked))
        by_block = Answers(*map(np.concatenate, zip(*found, strict=True)))
        return by_block.select(np.argsort(np.argsort(blocks, kind="stable")))

    def _scores(self, labels: np.ndarray, answers: Answers) -> dict[str, float]:
        scores = self.objective.scores(labels, answers)
        if self.need.min_accuracy:
            right = self.objective.target.per_example("accuracy", labels, answers, None)
            scores["answered"] = answers.answered.mean()
            scores["answered_accuracy"] = right[answers.answered].sum() / max(
                answers.answered.sum(), 1
            )
        return scores
