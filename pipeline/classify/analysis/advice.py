"""How to get a better model: more labels, or cleaner ones."""

from collections.abc import Sequence

import numpy as np

from pipeline import stats
from pipeline.classify.analysis.curve import Curve
from pipeline.classify.analysis.mistakes import Mistakes
from pipeline.classify.targets.objective import Objective
from pipeline.reporting.charts import canvas, logarithmic, percent, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph
from pipeline.study.report import Results


class Advice:
    """Sections for the report, and steps for the user with the most useful first."""

    def __init__(
        self, results: Results, objective: Objective, names: Sequence[str], winner: str
    ) -> None:
        growth = MoreLabels(results, winner, Curve.load())
        mistakes = Mistakes(results, objective.target, names, winner)
        self.blocks = [*growth.blocks(), *mistakes.blocks()]
        first, second = (growth, mistakes) if growth.pays() else (mistakes, growth)
        self.steps = [*first.steps(), *second.steps()]


class MoreLabels:
    def __init__(self, results: Results, winner: str, curve: Curve) -> None:
        self.winner, self.curve, self.metric = winner, curve, results.metric
        self.style = results.chart.styles[winner]
        self.margin = results.settings.verdict.margin * self.metric.unit
        self.gain = curve.gain(self.metric)

    def pays(self) -> bool:
        """Whether the likely gain is more than what the user counts as no difference."""
        return self.gain is not None and self.gain.mean >= self.margin

    def steps(self) -> list[str]:
        if not self.gain:
            return []
        if self.gain.high < self.margin:
            return [f"Do not count on more labels of the same kind: {self._forecast(self.gain)}."]
        verb = "Label more rows" if self.pays() else "More labels may help a little"
        return [f"{verb}: {self._forecast(self.gain)}."]

    def blocks(self) -> list[Block]:
        heading = Heading("Would more labels pay?")
        if not self.gain:
            return [heading, Paragraph(f"{self.winner} was not trained on fewer rows to tell.")]
        forecast = self._forecast(self.gain)
        said = (
            f"{forecast[0].upper()}{forecast[1:]}. That is for new rows like the present ones. "
            "rnnlab suggest picks the rows of an unlabelled file that are likely to teach more."
        )
        return [heading, Paragraph(said), self._figure(self.gain)]

    def _forecast(self, gain: stats.Estimate) -> str:
        metric = self.metric
        low, high = map(metric.gap, sorted([metric.sign * gain.low, metric.sign * gain.high]))
        return (
            f"doubling the {self.curve.rows:,} training rows is likely to change {metric.name} by "
            f"{metric.gap(metric.sign * gain.mean)}{metric.gap_unit} ({low} to {high})"
        )

    def _figure(self, gain: stats.Estimate) -> Figure:
        curve, metric = self.curve, self.metric
        rows = [*(point.rows for point in curve.points), curve.scored_at]
        losses = [*(point.loss for point in curve.points), 0]
        scores = [metric.natural(curve.score - metric.sign * loss) for loss in losses]
        axes = canvas("training rows", f"validation {metric.name}")
        # Trainings of about one size share a place on the line.
        sizes = np.log2(np.array(rows) / curve.scored_at).round()
        line = [np.mean(np.c_[rows, scores][sizes == size], axis=0) for size in np.unique(sizes)]
        axes.plot(*np.transpose(line), color=self.style["color"])
        axes.plot(rows, scores, linestyle="none", **self.style)
        shipped = metric.natural(curve.score + metric.sign * curve.share_ahead() * gain.mean)
        low, middle, high = (
            metric.natural(shipped + metric.sign * x) for x in (gain.low, gain.mean, gain.high)
        )
        ahead = [curve.scored_at, curve.rows, 2 * curve.rows]
        axes.plot(ahead, [curve.score, shipped, middle], "--", color=self.style["color"])
        band = [shipped, low], [shipped, high]
        axes.fill_between(ahead[1:], *band, color=self.style["color"], alpha=0.15, lw=0)
        logarithmic(axes, "x")
        axes.grid(True)
        if metric.scale == "share":
            percent(axes.yaxis)
        reading = (
            f"The last mark is the validation score of {self.winner}, and each other one is a "
            "training on fewer rows. The dashed line is the forecast, and the band its range."
        )
        return Figure("learning_curve", "Score by training rows", reading, svg(axes))
