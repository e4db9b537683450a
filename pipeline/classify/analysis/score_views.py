"""What the report shows of scores. Guesses are (seeds, rows, 3): the answer, low and high."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline.classify.analysis.views import Views, grouped
from pipeline.classify.targets.score import COVERAGE, FEW
from pipeline.classify.targets.target import Target
from pipeline.reporting.charts import Axes, canvas, logarithmic, percent, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Table

DOTS = 1000  # more would only make the page heavy
SKEWED = 20  # positive scores that span this factor, and crowd at its low end, get a log scale


def inside(labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Whether each interval holds its score."""
    return np.asarray((guesses[..., 1] <= labels) & (labels <= guesses[..., 2]))


def _fit_axis(axes: Axes, name: str, centres: np.ndarray) -> None:
    low, middle, high = centres[0], np.median(centres), centres[-1]
    if low > 0 and high > SKEWED * low and middle < high / 4:
        logarithmic(axes, name)


def scatter(target: Any, labels: np.ndarray, predictions: np.ndarray) -> Axes:
    """A far outlier is drawn at the edge of the bins. Ratings are spread sideways, to be seen."""
    centres, rng = target.centres, np.random.default_rng(0)
    true, shown = np.clip(labels, centres[0], centres[-1]), rng.permutation(len(labels))[:DOTS]
    across = true[shown]
    if len(centres) < FEW:
        across = across + np.diff(centres).min() * rng.uniform(-0.25, 0.25, len(shown))
    axes = canvas("true score", "predicted score", 4.2)
    axes.plot(across, predictions[shown], ".", color="#0072b2", alpha=0.35, markeredgewidth=0)
    axes.plot(centres[[0, -1]], centres[[0, -1]], ":", color="#555555")
    middles, (means,) = grouped(true, predictions[None], 10)
    axes.plot(middles, means, "o-", color="#d55e00")
    _fit_axis(axes, "x", centres)
    _fit_axis(axes, "y", centres)
    return axes


class ScoreViews(Views):
    @staticmethod
    def run_plots(target: Target, labels: np.ndarray, guesses: np.ndarray) -> dict[str, str]:
        return {"predicted.svg": svg(scatter(target, labels, guesses[:, 0]))}

    def blocks(self) -> list[Block]:
        errors = {name: np.abs(x[..., 0] - self.truth) for name, x in self.guesses.items()}
        return [
            Heading("Predictions"),
            self.predicted(),
            self.along_the_scale(errors),
            self.by_length("mean absolute error", errors, shares=False),
            Heading("The intervals"),
            Paragraph(
                f"Each answer comes with a low and a high, which should hold {COVERAGE:.0%} of "
                "the true scores. Of two models that manage it, the narrower tells you more. No "
                "row here was scored by a fit that saw it."
            ),
            self.coverage_table(),
            self.coverage(),
        ]

    def predicted(self) -> Figure:
        axes = scatter(self.target, self.truth, self.guesses[self.winner][0, :, 0])
        reading = (
            f"Each dot is one of {min(DOTS, len(self.truth)):,} validation rows, and the solid "
            "line is the mean prediction. It is flatter than the dotted diagonal as far as the "
            "model is unsure, since the safest answer then lies near the middle."
        )
        return Figure("predicted", f"Predicted by {self.winner}, against true", reading, svg(axes))

    def along_the_scale(self, errors: Mapping[str, np.ndarray]) -> Figure:
        series = {name: grouped(self.truth, found, 10) for name, found in errors.items()}
        axes = self.chart.lines("true score", "mean absolute error", series)
        axes.set_ylim(bottom=0)
        _fit_axis(axes, "x", self.target.centres)
        reading = "Validation rows in up to ten groups by their true score. Lower is better."
        return Figure("error_by_score", "The error along the scale", reading, svg(axes))

    def coverage_table(self) -> Table:
        rows = []
        for name in self.names:
            model, guesses = self.results.models[name], self.guesses[name]
            held = (inside(self.labels[x], model.array(f"{x}_guesses")) for x in self.scored)
            width = (guesses[..., 2] - guesses[..., 1]).mean()
            rows.append([name, *(f"{100 * x.mean():.1f}" for x in held), f"{width:,.4g}"])
        return Table(["Model", *(f"Held, {x} %" for x in self.scored), "Mean width"], rows)

    def coverage(self) -> Figure:
        series = {
            name: grouped(guesses[0, :, 0], inside(self.truth, guesses[:1]), 5)
            for name, guesses in self.guesses.items()
        }
        axes = self.chart.lines("predicted score", "true scores inside the interval", series)
        axes.axhline(COVERAGE, color="#555555", linestyle=":")
        axes.set_ylim(min(0.7, axes.get_ylim()[0]), 1.01)  # so that chance looks small
        percent(axes.yaxis)
        _fit_axis(axes, "x", self.target.centres)
        reading = (
            "Validation rows in five groups by prediction. Well below the dotted line, the "
            "intervals there are too narrow."
        )
        return Figure("coverage", "The share that the intervals hold", reading, svg(axes))
