"""Fitting a model's calibration and decision rule, and scoring it.

Both are fitted on validation. So that no row is scored by a fit that saw it, validation's own
scores come from five fits that each leave a fifth out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pipeline.classify.analysis import fitting
from pipeline.classify.analysis.fitting import Answers
from pipeline.classify.analysis.metrics import matches
from pipeline.classify.analysis.objective import Objective
from pipeline.classify.params import Decision
from pipeline.classify.serving.rule import Calibration, Rule

BySplit = dict[str, np.ndarray]


class Fit(NamedTuple):
    calibrations: list[Calibration]  # one for each seed
    rule: Rule

    def probabilities(self, seeds: Sequence[BySplit], split: str, rows: Any = ...) -> np.ndarray:
        pairs = zip(self.calibrations, seeds, strict=True)
        total = sum(calibrate(x[split][rows], self.rule.several) for calibrate, x in pairs)
        return np.asarray(total / len(seeds))


class Judgement(NamedTuple):
    fit: Fit
    scores: dict[str, dict[str, float]]  # by split and metric
    arrays: dict[str, np.ndarray]  # for each row


@dataclass(frozen=True)
class Judge:
    """Its methods take raw scores by split: one seed's, or several that are to be averaged."""

    objective: Objective
    need: Decision
    labels: BySplit
    units: np.ndarray  # of validation
    shared: np.ndarray  # whether the training file has each test text too

    def fit(self, seeds: Sequence[BySplit], rows: Any = ...) -> Fit:
        labels = self.labels["validation"][rows]
        calibrations = [fitting.fit_calibration(x["validation"][rows], labels) for x in seeds]
        plain = Fit(calibrations, Rule(several=labels.ndim == 2))
        found = plain.probabilities(seeds, "validation", rows)
        return plain._replace(rule=fitting.fit_rule(found, labels, self.objective, self.need))

    def __call__(self, seeds: Sequence[BySplit]) -> Judgement:
        def answer(fitted_on: np.ndarray, asked: np.ndarray) -> Answers:
            part = self.fit(seeds, fitted_on)
            return fitting.answers(part.rule, part.probabilities(seeds, "validation", asked))

        fit = self.fit(seeds)
        scores, arrays = {}, {}
        for split, labels in self.labels.items():
            answers = fitting.answers(fit.rule, fit.probabilities(seeds, split))
            arrays[split] = answers.probabilities  # as the saved model gives them
            if split == "validation":
                answers = fitting.cross_fitted(answer, self.units)
            arrays[f"{split}_guesses"] = answers.guesses
            arrays[f"{split}_values"] = self.objective.per_example(labels, *answers[:2])
            scores[split] = self._scores(labels, answers)
            if split == "test" and self.shared.any() and not self.shared.all():
                unshared = Answers(*(x[~self.shared] for x in answers))
                scores["test_unshared"] = self._scores(labels[~self.shared], unshared)
        return Judgement(fit, scores, arrays)

    def _scores(self, labels: np.ndarray, answers: Answers) -> dict[str, float]:
        found, guesses, answered = answers
        scores = self.objective.scores(labels, found, guesses)
        if self.need.min_accuracy:
            right = (matches(labels, guesses) & answered).sum()
            scores["answered"] = answered.mean()
            scores["answered_accuracy"] = right / max(answered.sum(), 1)
        return scores
