"""Which model to use, and how sure we are, in plain sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline import stats
from pipeline.reporting.charts import Chart, svg
from pipeline.reporting.document import Block, Figure, Paragraph, Table
from pipeline.reporting.metric import Metric

TRIVIAL = "the trivial rule"
ESTIMATE = (
    "Each row was scored by a model that did not learn from it. The shipped model is the same "
    "recipe trained on all the rows, so this score estimates its own, "
    "and if anything is a little low."
)
CHEAPER = 0.67  # a model is worth naming for its cost at this share of the winner's


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


class Comparison:
    """Models on one split. Each model's results are a matrix (seeds, examples).

    `groups` and `folds` name each example's. `trivial` is the one row of results of a rule that
    reads no text.
    """

    def __init__(
        self,
        metric: Metric,
        results: Mapping[str, np.ndarray],
        margin: float,
        groups: np.ndarray | None = None,
        trivial: np.ndarray | None = None,
        folds: np.ndarray | None = None,
    ) -> None:
        self.metric, self.margin, self.trivial = metric, margin, trivial
        self.groups, self.folds = groups, folds
        self.ranking = sorted(results, key=lambda name: -metric.sign * results[name].mean())
        self.best = self.ranking[0]
        self.results = {name: results[name] for name in self.ranking}
        self.estimates = stats.estimates(self.results, groups, folds)
        scale = metric.sign / metric.unit
        signed = {name: scale * found for name, found in self.results.items()}
        self.standings = stats.standings(signed, margin, groups, folds)

    def beats_trivial(self, name: str) -> bool:
        if self.trivial is None:
            return True
        results = {name: self.results[name], TRIVIAL: self.trivial}
        (pair,) = stats.pairs(results, self.groups, self.folds)
        return pair.differs and self.metric.sign * pair.gap.mean > 0

    @property
    def cross_validated(self) -> bool:
        return self.folds is not None and bool(np.ptp(self.folds))

    def score(self, name: str) -> str:
        found, metric = self.estimates[name], self.metric
        low, high = (metric.number(metric.natural(end)) for end in (found.low, found.high))
        return f"{metric.value(found.mean)} (95% interval {low} to {high})"

    def _gap(self, gap: stats.Estimate, sign: float = 1) -> str:
        low, high = sorted([sign * gap.low, sign * gap.high])
        write = self.metric.gap
        return f"{write(sign * gap.mean)}{self.metric.gap_unit}, {write(low)} to {write(high)}"

    def judge(self, first: str, second: str) -> str:
        """One sentence on a pair that was chosen beforehand."""
        results = {name: self.results[name] for name in self.ranking if name in (first, second)}
        (pair,) = stats.pairs(results, self.groups, self.folds)
        relation = "beats" if pair.differs else "is not shown to beat"
        return f"{pair.first} {relation} {pair.second} ({self._gap(pair.gap)})."

    def standing(self, name: str) -> str:
        return self.standings[name].word.replace("_", " ") if name in self.standings else ""

    def with_standing(self, word: str) -> list[str]:
        return [name for name in self.ranking if self.standings[name].word == word]

    def headline(self, seconds: Mapping[str, float], speeds: Mapping[str, float]) -> str:
        best, metric = self.best, self.metric
        if self.trivial is not None and not self.beats_trivial(best):
            return (
                f"Use none of these models yet: no model beats {TRIVIAL}, which reads no text and "
                f"has a validation {metric.name} of {metric.value(self.trivial.mean())}, against "
                f"{self.score(best)} for the best, {best}."
            )
        said = f"Use {best}: it has the best validation {metric.name}, {self.score(best)}"
        costs = (("trains", seconds), ("predicts", {n: 1 / x for n, x in speeds.items()}))
        for verb, cost in costs:
            known = [name for name in self.with_standing("as_good") if name in cost]
            cheapest = min(known, key=cost.__getitem__, default=None)
            if cheapest and cost[cheapest] < CHEAPER * cost.get(best, 0):
                times = cost[best] / max(cost[cheapest], 1e-9)
                faster = f"{verb} {times:,.1f} times as fast"
                return f"{said}; or {cheapest}, which is as good and {faster}."
        return f"{said}."

    def findings(self, test: "Comparison | None", drift: str) -> list[str]:
        """This comparison must be validation's: test results are quoted, and choose nothing."""
        best, said = self.best, []
        margin = self.metric.gap(self.margin * self.metric.unit).lstrip("+") + self.metric.gap_unit
        if names := self.with_standing("as_good"):
            said.append(f"As good, shown to be within {margin}: {listed(names)}.")
        if names := self.with_standing("worse"):
            said.append(f"Worse, by more than seeds and examples can explain: {listed(names)}.")
        for name in self.with_standing("undecided"):
            standing = self.standings[name]
            gap = self._gap(standing.gap, self.metric.sign * self.metric.unit)
            said.append(f"Undecided: {name} ({gap}). {_what_would_settle(standing)}")
        if test:
            found, expected = test.estimates[best].mean, self.estimates[best]
            said.append(f"On test, {best} has {test.score(best)}.")
            if not expected.low <= found <= expected.high:
                tested = test.estimates[best]
                chance = tested.low <= expected.high and expected.low <= tested.high
                cause = "The two intervals overlap, so chance may be the cause. If not: " * chance
                said[-1] += f" That is outside validation's interval. {cause}{drift}"
        if self.cross_validated:
            said.append(ESTIMATE)
        elif all(len(found) == 1 for found in self.results.values()):
            said.append(
                "With one seed, these intervals count only the choice of examples, and another "
                "seed may reverse the order. List three or more seeds."
            )
        return said

    def summary(self) -> dict[str, Any]:
        """Each model's entry in verdict.json."""
        entries: dict[str, Any] = {}
        for name, found in self.estimates.items():
            standing = self.standings[name]
            entries[name] = {
                "standing": standing.word,
                "score": round(self.metric.natural(found.mean), 6),
                "interval": [round(self.metric.natural(x), 6) for x in (found.low, found.high)],
            }
            if standing.word == "undecided":
                entries[name]["more_seeds"] = standing.more_seeds
                entries[name]["more_examples"] = standing.more_examples
        return entries

    def figure(self, chart: Chart, split: str) -> Figure:
        natural = self.metric.natural
        rows = {
            name: (
                *map(natural, (found.mean, found.low, found.high)),
                list(map(natural, self.results[name].mean(axis=1))),
            )
            for name, found in self.estimates.items()
        }
        reading = (
            "Means with 95% intervals; the ticks below are single seeds. Models are scored on "
            "the same examples, so two can differ reliably even where their intervals overlap."
        )
        label = f"{split} {self.metric.name}"
        axes = chart.intervals(label, rows, self.metric.scale == "share")
        return Figure(split, label[0].upper() + label[1:], reading, svg(axes))

    def pair_table(self) -> list[Block]:
        gap = self.metric.gap
        rows = [
            [
                f"{pair.first} − {pair.second}",
                "differ" if pair.differs else "not shown to differ",
                gap(pair.gap.mean),
                f"{gap(pair.gap.low)} to {gap(pair.gap.high)}",
                f"{pair.p_value:.3f}" if pair.p_value >= 0.001 else "< 0.001",
                f"{abs(pair.effect):.2f}",
            ]
            for pair in stats.pairs(self.results, self.groups, self.folds)
        ]
        unit = self.metric.gap_unit.strip() or "units"
        note = Paragraph(
            f"Gaps are in {unit} of {self.metric.name}. Intervals and p-values count seed and "
            "example noise, and are corrected for all the pairs, so they are more cautious than "
            "the verdict. The effect size is the gap over the deviation of one example's gap."
        )
        return [note, Table(["Pair", "Verdict", "Gap", "Interval", "p", "Effect size"], rows, 2)]


def _what_would_settle(standing: stats.Standing) -> str:
    if seeds := standing.more_seeds:
        return f"About {seeds} more seed{'s' * (seeds > 1)} would settle it."
    if standing.more_examples:
        return f"Only more examples can settle it: about {standing.more_examples:,} more."
    return "Only more examples can settle it."
