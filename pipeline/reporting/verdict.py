"""Which model to use, and how sure we are, in plain sentences."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pipeline import stats
from pipeline.reporting.charts import Chart, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Table
from pipeline.reporting.metric import Metric

TRIVIAL = "the trivial rule"
CHEAPER = 0.67  # a model is worth naming for its cost at this share of the winner's


class Need(NamedTuple):
    """How one model fares against what the user needs of its answers."""

    met: bool
    sentence: str


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


class Comparison:
    """Models on one split. Each model's results are a matrix (seeds, examples).

    `groups` and `folds` name each example's. `trivial` is the one row of results of a rule that
    reads no text. `needs` is empty unless the user has stated one.
    """

    def __init__(
        self,
        metric: Metric,
        results: Mapping[str, np.ndarray],
        margin: float,
        groups: np.ndarray | None = None,
        trivial: np.ndarray | None = None,
        folds: np.ndarray | None = None,
        needs: Mapping[str, Need] | None = None,
    ) -> None:
        self.metric, self.margin, self.trivial = metric, margin, trivial
        self.groups, self.folds, self.needs = groups, folds, needs or {}
        self.ranking = metric.ranking(results)
        self.best = self.ranking[0]
        self.winner = metric.winner(results, self.meets_need)
        self.results = {name: results[name] for name in self.ranking}
        self.estimates = stats.estimates(self.results, groups, folds)
        scale = metric.sign / metric.unit
        signed = {name: scale * found for name, found in self.results.items()}
        self.standings = stats.standings(signed, margin, groups, folds)

    def meets_need(self, name: str) -> bool:
        return name not in self.needs or self.needs[name].met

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

    def _gap(self, gap: stats.Estimate) -> str:
        write = self.metric.gap
        return f"{write(gap.mean)}{self.metric.gap_unit}, {write(gap.low)} to {write(gap.high)}"

    def _behind(self, name: str) -> stats.Estimate:
        """The model minus the best in the metric's own units, with the bounds that decided."""
        gap, scale = self.standings[name].gap, self.metric.sign * self.metric.unit
        return stats.Estimate(scale * gap.mean, *sorted([scale * gap.low, scale * gap.high]))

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
        winner, metric = self.winner, self.metric
        need = f" {self.needs[winner].sentence}" if self.needs else ""
        if self.trivial is not None and not self.beats_trivial(winner):
            models = "no model" if winner == self.best else "no model that meets your need"
            return (
                f"Use none of these models yet: {models} is shown to beat {TRIVIAL}, which reads "
                f"no text. Its validation {metric.name} is {metric.value(self.trivial.mean())}, "
                f"against {self.score(winner)} for {winner}.{need}"
            )
        score = f"the best validation {metric.name}, {self.score(winner)}"
        if not self.meets_need(winner):
            return f"No model is shown to meet your need.{need} Need aside, {winner} has {score}."
        if winner != self.best:
            return f"Use {winner}: of the models that meet your need, it has {score}.{need}"
        return f"Use {winner}: it has {score}{self._alternative(seconds, speeds)}.{need}"

    def _alternative(self, seconds: Mapping[str, float], speeds: Mapping[str, float]) -> str:
        """A model that is as good as the best, and much cheaper."""
        equals = list(filter(self.meets_need, self.with_standing("as_good")))
        for verb, cost in (("trains", seconds), ("predicts", _inverted(speeds))):
            cheapest = _cheapest(equals, cost)
            if cheapest and cost[cheapest] < CHEAPER * cost.get(self.best, 0):
                times = cost[self.best] / max(cost[cheapest], 1e-9)
                return f"; or {cheapest}, which is as good and {verb} {times:,.1f} times as fast"
        return ""

    def rivals(self, seconds: Mapping[str, float], speeds: Mapping[str, float]) -> list[str]:
        """Where every other model stands."""
        said, best = [], self.best
        if self.winner != best:
            said.append(f"{best} scores best, with {self.score(best)}, but misses your need.")
        if names := self.with_standing("as_good"):
            margin = (
                self.metric.gap(self.margin * self.metric.unit).lstrip("+") + self.metric.gap_unit
            )
            said.append(f"As good as {best}, shown to be within {margin}: {listed(names)}.")
        if names := self.with_standing("undecided"):
            gaps = [f"{name} ({self._gap(self._behind(name))})" for name in names]
            sentences = [f"Undecided against {best}: {listed(gaps)}.", *self._tie(seconds, speeds)]
            said.append(" ".join(sentences))
        if names := self.with_standing("worse"):
            said.append(f"Worse than {best}, by more than chance explains: {listed(names)}.")
        return said

    def _tie(self, seconds: Mapping[str, float], speeds: Mapping[str, float]) -> list[str]:
        """What to make of the undecided models."""
        said = []
        tied = [x for x in self.ranking if self.standings[x].word != "worse" and self.meets_need(x)]
        if len(tied) > 1 and self.beats_trivial(self.winner):
            which = f"either {tied[0]} or {tied[1]}" if len(tied) == 2 else f"any of {listed(tied)}"
            said.append(f"As far as these rows can tell, {which} will do.")
            trains, predicts = _cheapest(tied, seconds), _cheapest(tied, _inverted(speeds))
            if trains and predicts and trains != predicts:
                said.append(f"Of them, {trains} trains fastest and {predicts} predicts fastest.")
            elif trains:
                said.append(f"The cheapest is {trains}.")
        more = {x: count for x in self.ranking if (count := self.standings[x].more_seeds)}
        if more:
            count = max(more.values())
            seeds = "One more seed" if count == 1 else f"About {count} more seeds"
            said.append(f"{seeds} would settle {listed(list(more))}.")
        return said

    def on_test(self, test: "Comparison", drift: str) -> str:
        """This comparison must be validation's: test results are quoted, and choose nothing."""
        tested, expected = test.estimates[self.winner], self.estimates[self.winner]
        said = f"On test, {self.winner} has {test.score(self.winner)}."
        if expected.low <= tested.mean <= expected.high:
            return said
        said += " That is outside validation's interval."
        if tested.low <= expected.high and expected.low <= tested.high:
            said += " The two intervals overlap, so chance may be the cause. If not:"
        return f"{said} {drift}"

    def caveats(self) -> list[str]:
        """What the validation scores rest on."""
        if self.cross_validated:
            rows = self.results[self.best].shape[1]
            return [
                f"Validation here means out of fold: each of {rows:,} rows was scored by a model "
                "that did not learn from it. The shipped model is the same recipe trained on all "
                "the rows, so this score estimates its own."
            ]
        if all(len(found) == 1 for found in self.results.values()):
            return [
                "With one seed, these intervals count only the choice of examples, and another "
                "seed may reverse the order. List three or more seeds."
            ]
        return []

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
            if self.needs:
                entries[name]["need_met"] = self.meets_need(name)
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
            "Means with 95% intervals, and below them a tick for each seed. Models are scored on "
            "the same examples, so two can differ reliably even where their intervals overlap."
        )
        label = f"{split} {self.metric.name}"
        axes = chart.intervals(label, rows, self.metric.scale == "share")
        return Figure(split, label[0].upper() + label[1:], reading, svg(axes))

    def gaps(self) -> list[Block]:
        """Each pair stands once, so that no table can contradict the verdict."""
        others, write = self.ranking[1:], self.metric.gap
        if not others:
            return []

        def cells(gap: stats.Estimate) -> list[str]:
            return [write(gap.mean), f"{write(gap.low)} to {write(gap.high)}"]

        unit = {"share": "in points of", "log": "in percent of"}.get(self.metric.scale, "in")
        standings = [[x, self.standing(x), *cells(self._behind(x))] for x in others]
        blocks: list[Block] = [
            Heading("The gaps, on validation"),
            Paragraph(
                f"Each model minus {self.best}, {unit} {self.metric.name}, with the one-sided 95% "
                "bounds that gave it its standing."
            ),
            Table(["Model", "Standing", "Gap", "Bounds"], standings, 2),
        ]
        pairs = [
            [
                f"{pair.first} − {pair.second}",
                *cells(pair.gap),
                f"{pair.p_value:.3f}" if pair.p_value >= 0.001 else "< 0.001",
                f"{abs(pair.effect):.2f}",
            ]
            for pair in stats.pairs({x: self.results[x] for x in others}, self.groups, self.folds)
        ]
        if pairs:
            note = (
                "The other models against each other. Intervals and p-values are corrected for "
                "the number of pairs. The effect size is the gap over the deviation of one "
                "example's gap."
            )
            blocks += [
                Paragraph(note),
                Table(["Pair", "Gap", "Interval", "p", "Effect size"], pairs),
            ]
        return blocks


def _inverted(speeds: Mapping[str, float]) -> dict[str, float]:
    return {name: 1 / max(speed, 1e-9) for name, speed in speeds.items()}


def _cheapest(names: list[str], cost: Mapping[str, float]) -> str | None:
    """A result from another machine has no known cost."""
    return min((name for name in names if name in cost), key=cost.__getitem__, default=None)
