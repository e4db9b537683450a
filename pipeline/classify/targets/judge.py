"""Fitting a model's calibration and decision rule on its held-out scores, and scoring it.

So that no row is scored by a fit that saw it, the validation scores come from several such fits.
Each leaves out one fold, or with a single split, a fifth of its groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pipeline.classify.targets import needs
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Answers, Calibration, Decision, Rule
from pipeline.training.bundle import Bundle

BySplit = dict[str, np.ndarray]
FIFTHS = 5


class Fit(NamedTuple):
    calibrations: list[Calibration]  # one for each seed
    rule: Rule

    def applied_to(self, bundle: Bundle) -> Bundle:
        """Of one seed."""
        config = {"calibration": self.calibrations[0].model_dump(), "rule": self.rule.model_dump()}
        return replace(bundle, config=bundle.config | config)


class Judgement(NamedTuple):
    fit: Fit
    scores: dict[str, dict[str, float]]  # by split and metric
    arrays: dict[str, np.ndarray]  # for each row
    held_out: Answers  # as they would be served, to the validation rows
    needs: list[dict[str, Any]]  # whether each stated need is met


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
        """Models are compared without the need, whose threshold says little of which is better."""
        target: Any = self.objective.target
        focus, has_need = self.objective.focus, self.need != Decision()
        fit, served = self._answers(seeds, self.need)
        compared = self._answers(seeds, Decision())[1] if has_need else served

        def scores_of(split: str, rows: Any = ...) -> dict[str, float]:
            labels = self.labels[split][rows]
            scores = self.objective.scores(labels, compared[split].select(rows))
            return scores | needs.delivered(
                target, labels, served[split].select(rows), focus, self.need
            )

        scores = {split: scores_of(split) for split in self.labels}
        if self.shared.any() and not self.shared.all():
            scores["test_unshared"] = scores_of("test", ~self.shared)
        arrays = {}
        for split, answers in compared.items():
            arrays[split] = self._probabilities(fit.calibrations, seeds, split).astype(np.float32)
            arrays[f"{split}_guesses"] = answers.guesses
            arrays[f"{split}_values"] = self.objective.per_example(self.labels[split], answers)
        found = self._probabilities(fit.calibrations, seeds, "validation")
        rule: Any = fit.rule
        promised = needs.promises(target, rule, found, self.labels["validation"], focus, self.need)
        return Judgement(fit, scores, arrays, served["validation"], promised)

    def fit(self, seeds: Sequence[BySplit], need: Decision, rows: Any = ...) -> Fit:
        target, labels = self.objective.target, self.labels["validation"][rows]
        calibrations = [target.fit_calibration(x["validation"][rows], labels) for x in seeds]
        found = self._probabilities(calibrations, seeds, "validation", rows)
        key, focus = self.objective.metric.key, self.objective.focus
        return Fit(calibrations, target.fit_rule(found, labels, key, focus, need))

    def _answers(self, seeds: Sequence[BySplit], need: Decision) -> tuple[Fit, dict[str, Answers]]:
        """The fit that is saved, and each split's answers from fits that did not see them."""
        blocks = self.folds if np.ptp(self.folds) else self.groups % FIFTHS
        found = []
        for block in np.unique(blocks):
            calibrations, rule = self.fit(seeds, need, blocks != block)
            asked = self._probabilities(calibrations, seeds, "validation", blocks == block)
            found.append(rule.answers(asked))
        by_block = Answers(*map(np.concatenate, zip(*found, strict=True)))
        answers = {"validation": by_block.select(restoring_order(blocks))}
        fit = self.fit(seeds, need)
        if "test" in self.labels:
            answers["test"] = fit.rule.answers(self._probabilities(fit.calibrations, seeds, "test"))
        return fit, answers

    def _probabilities(
        self, calibrations: list[Calibration], seeds: Sequence[BySplit], split: str, rows: Any = ...
    ) -> np.ndarray:
        pairs = zip(calibrations, seeds, strict=True)
        probabilities = self.objective.target.probabilities
        total = sum(probabilities(calibrate(x[split][rows])) for calibrate, x in pairs)
        return np.asarray(total / len(seeds))


def restoring_order(folds: np.ndarray) -> np.ndarray:
    """The index that puts results which were joined fold by fold back in the rows' order."""
    return np.argsort(np.argsort(folds, kind="stable"))
