"""Which model is best, and how sure we are, in plain sentences."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pipeline import stats
from pipeline.reporting.charts import Chart, svg
from pipeline.reporting.document import Block, Figure, Paragraph, Table


@dataclass(frozen=True)
class Metric:
    key: str
    name: str
    higher_is_better: bool = True


def points(gap: float) -> str:
    return f"{100 * gap:+.1f}".replace("-", "−")


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


class Contest:
    """Models on one split. Each model's results are a matrix (seeds, examples)."""

    def __init__(self, metric: Metric, results: Mapping[str, np.ndarray]) -> None:
        sign = -1 if metric.higher_is_better else 1
        self.ranking = sorted(results, key=lambda name: sign * results[name].mean())
        self.metric = metric
        self.results = {name: results[name] for name in self.ranking}
        self.estimates = stats.estimates(self.results)
        self.pairs = {(c.first, c.second): c for c in stats.comparisons(self.results)}
        self.best = self.ranking[0]
        self.tied = [name for name in self.ranking[1:] if not self.pairs[self.best, name].differs]

    def interval(self, name: str) -> str:
        found = self.estimates[name]
        return f"{max(100 * found.low, 0):.1f} to {min(100 * found.high, 100):.1f}"

    def gap(self, first: str, second: str) -> str:
        flipped = (first, second) not in self.pairs
        gap = self.pairs[(second, first) if flipped else (first, second)].gap
        mean, low, high = (
            (-gap.mean, -gap.high, -gap.low) if flipped else (gap.mean, gap.low, gap.high)
        )
        return f"{points(mean)} points, interval {points(low)} to {points(high)}"

    def judge(self, first: str, second: str) -> str:
        """One sentence on a pair."""
        pair = self.pairs.get((first, second)) or self.pairs[second, first]
        if not pair.differs:
            return f"{first} and {second} cannot be told apart ({self.gap(first, second)})."
        return f"{pair.first} beats {pair.second} ({self.gap(pair.first, pair.second)})."

    def verdict(
        self, seconds: Mapping[str, float], baselines: list[str], test: "Contest | None"
    ) -> list[Block]:
        """This contest must be validation's: test results are quoted, and choose nothing."""
        best, mean = self.best, self.estimates[self.best].mean
        said = [
            f"{best} has the best validation {self.metric.name}: {mean:.1%} (95% interval "
            f"{self.interval(best)})."
        ]
        if test:
            said[0] += f" On test it has {test.estimates[best].mean:.1%} ({test.interval(best)})."
        if self.tied:
            gaps = "; ".join(f"{name}: {self.gap(name, best)}" for name in self.tied)
            said.append(f"{listed(self.tied)} cannot be told apart from it ({gaps}).")
        if beaten := [name for name in self.ranking[1:] if name not in self.tied]:
            said.append(
                f"{best} beats {listed(beaten)} by more than seeds and examples can explain."
            )
        networks = [name for name in self.ranking if name not in baselines]
        if networks and baselines:
            network = networks[0]
            baseline = next(name for name in self.ranking if name in baselines)
            tested = f"On test, {test.judge(network, baseline)} " if test else ""
            said.append(
                f"The best recurrent model is {network}. {self.judge(network, baseline)} {tested}"
                f"{network} takes {seconds[network]:,.1f} s of one core to train, and {baseline} "
                f"{seconds[baseline]:,.1f} s."
            )
        else:
            said.append(f"It takes {seconds[best]:,.1f} s of one core to train.")
        if networks and len(self.results[networks[0]]) == 1:
            said.append(
                "With one seed, nothing can be concluded about the architectures: these "
                "intervals count only the choice of examples, and another seed may reverse the "
                "order. List three or more seeds."
            )
        return [Paragraph(text, lead=True) for text in said]

    def figure(self, chart: Chart, split: str) -> Figure:
        rows = {
            name: (found.mean, found.low, found.high, self.results[name].mean(axis=1).tolist())
            for name, found in self.estimates.items()
        }
        reading = (
            "Means with 95% intervals; the ticks below are single seeds. Models are scored on "
            "the same examples, so two can differ reliably even where their intervals overlap."
        )
        title = f"{split.capitalize()} {self.metric.name}"
        return Figure(
            split, title, reading, svg(chart.intervals(f"{split} {self.metric.name}", rows))
        )

    def pair_table(self) -> list[Block]:
        rows = [
            [
                f"{c.first} − {c.second}",
                "differ" if c.differs else "cannot be told apart",
                points(c.gap.mean),
                f"{points(c.gap.low)} to {points(c.gap.high)}",
                f"{c.p_value:.3f}" if c.p_value >= 0.001 else "< 0.001",
                f"{abs(c.effect):.2f}",
            ]
            for c in self.pairs.values()
        ]
        if not rows:
            return []
        corrected = f", and are corrected for all {len(rows)} pairs" if len(rows) > 1 else ""
        note = Paragraph(
            f"Gaps are in points of {self.metric.name}. Intervals and p-values count seed and "
            f"example noise{corrected}. The effect size is the gap over the standard deviation of "
            "one example's gap."
        )
        return [note, Table(["Pair", "Verdict", "Gap", "Interval", "p", "Effect size"], rows, 2)]
