"""Whether a run's winner may become the champion."""

import itertools
from typing import NamedTuple

import numpy as np

from pipeline.classify.analysis.appraisal import Appraisal, gap, same_classes, trained_on
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.objective import Objective

FEWEST_ROWS = 20  # on fewer, hardly any model could be shown to be worse


class Outcome(NamedTuple):
    passed: bool
    reason: str


class Validation(NamedTuple):
    texts: list[str]
    labels: np.ndarray
    units: np.ndarray
    values: np.ndarray  # (1, rows): the winner's metric, from fits that did not see each row


def judge(
    winner: Classifier, champion: Classifier | None, rows: Validation, objective: Objective
) -> Outcome:
    metric = objective.metric
    trivial = objective.trivial(rows.labels, rows.labels)[1][None]
    lead = gap(rows.values, trivial, rows.units)
    if not (lead.differs and metric.sign * lead.gap.mean > 0):
        ours, theirs = (metric.value(values.mean()) for values in (rows.values, trivial))
        return Outcome(
            False,
            f"it is not shown to beat the trivial rule ({metric.name} {ours} against {theirs})",
        )
    if champion is None:
        return Outcome(True, "it beats the trivial rule, and there was no champion")
    yours = "so they cannot be compared, and the choice is yours"
    if not same_classes(winner, champion):
        return Outcome(False, f"the champion has other classes, {yours}")
    if (seen := trained_on(champion, rows.texts)) is None:
        return Outcome(False, f"the champion has no record of the rows that it trained on, {yours}")
    if (unseen := ~seen).sum() < min(FEWEST_ROWS, len(seen)):
        return Outcome(False, f"the champion trained on nearly all validation rows, {yours}")

    texts, labels = list(itertools.compress(rows.texts, unseen)), rows.labels[unseen]
    new, old = (
        Appraisal.of(model, texts, labels, objective).values for model in (winner, champion)
    )
    lead = gap(new, old, rows.units[unseen])
    worse = lead.differs and metric.sign * lead.gap.mean < 0
    return Outcome(
        not worse,
        f"it is {'' if worse else 'not shown to be '}worse than the champion ({metric.name} "
        f"{metric.value(new.mean())} against {metric.value(old.mean())}, on {len(texts):,} "
        "validation rows that neither trained on)",
    )
