"""Whether a run's winner may become the champion. Too little evidence keeps the one there is."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from pipeline import stats
from pipeline.reporting.metric import Metric

LOSS = 0.03  # three points, which must be ruled out even for a winner that scores higher


@dataclass(frozen=True)
class Paired:
    """The winner and a rival on the same rows. The mean of each one's values is its score."""

    metric: Metric
    winner: np.ndarray
    rival: np.ndarray
    groups: np.ndarray | None = None
    folds: np.ndarray | None = None
    note: str = ""  # what the user must know of this comparison
    step: float = 1.0  # how much one row is known to be able to change a value, in units

    def lead(self) -> stats.Estimate:
        """The winner's, in shares of the metric's unit, with its 95% interval."""
        scale = self.metric.sign / self.metric.unit
        values = {"winner": self.winner[None] * scale, "rival": self.rival[None] * scale}
        gap = stats.pairs(values, self.groups, self.folds)[0].gap
        # A model that is worse differs on some rows, but a small sample may hold none of them.
        step = max(self.step, *map(stats.step, values.values()))
        least = special.ndtri(1 - stats.LEVEL / 2) * math.sqrt(LOSS * step / len(self.winner))
        reach = max(gap.high - gap.mean, least)
        return stats.Estimate(gap.mean, gap.mean - reach, gap.mean + reach)

    def scores(self) -> str:
        ours, theirs = (self.metric.value(x.mean()) for x in (self.winner, self.rival))
        return f"{self.metric.name} {ours} against {theirs}"

    def in_words(self) -> str:
        metric, lead = self.metric, self.lead()
        scale = metric.sign * metric.unit
        low, high = map(metric.gap, sorted([lead.low * scale, lead.high * scale]))
        return (
            f"{self.scores()}, a gap of {metric.gap(lead.mean * scale)}{metric.gap_unit} "
            f"with a 95% interval from {low} to {high}"
        )


class Incomparable(Exception):
    """Why nothing can be claimed."""


class Validation(Protocol):
    """A run's validation rows, and its winner's results on them. A task makes one by `of_run`."""

    def against_trivial(self) -> Paired:
        """The rival is the best constant answer."""

    def against(self, champion: Any) -> list[Paired]:
        """Both as they would be served, on rows that neither learnt from. All must pass."""


class Outcome(NamedTuple):
    passed: bool
    reason: str


def judge(rows: Validation, champion: Any, margin: float, need_met: bool = True) -> Outcome:
    if not need_met:
        return Outcome(False, "it is not shown to meet the need stated under `decision`")
    try:
        trivial = rows.against_trivial()
        if trivial.lead().low <= 0:
            return Outcome(False, f"it is not shown to beat the trivial rule ({trivial.scores()})")
        if champion is None:
            return Outcome(True, "it beats the trivial rule, and there was no champion")
        comparisons = rows.against(champion)
    except Incomparable as reason:
        return Outcome(False, f"{reason}. Nothing can be claimed, so the choice is yours")
    # The rows that are fair to both may hold none of a rare class. All the rows show its weight.
    step = stats.step(trivial.winner[None] / trivial.metric.unit)
    outcomes = [compare(replace(paired, step=step), margin) for paired in comparisons]
    return min(outcomes, key=lambda outcome: outcome.passed)


def compare(paired: Paired, margin: float) -> Outcome:
    lead = paired.lead()
    if lead.low > 0:
        passed, finding = True, "it is better than the champion"
    elif lead.low > -margin:
        passed, finding = True, "it is shown to be within the margin of the champion"
    elif lead.mean > -1e-12 and lead.low > -LOSS:  # the order of a sum must not break a tie
        passed, finding = (
            True,
            "it scores at least as well, and a loss of three points is ruled out",
        )
    elif lead.high < 0:
        passed, finding = False, "it is worse than the champion"
    else:
        passed, finding = False, "there is too little evidence that it is as good as the champion"
    rows = f"on {len(paired.winner):,} held-out rows"
    if paired.note:
        rows += f"; {paired.note}"
    return Outcome(passed, f"{finding} ({paired.in_words()}, {rows})")
