"""The classification report's figures. Each comes with a sentence on how to read it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline.reporting.charts import heatmap, logarithmic, percent, svg
from pipeline.reporting.document import Block, Figure
from pipeline.study.report import Results


class Figures:
    """Of the models in `names`, on validation."""

    def __init__(self, results: Results, names: list[str], target: Any, labels: np.ndarray) -> None:
        self.results = results
        self.names = names
        self.target = target
        self.labels = labels
        self.chart = results.chart
        self.guesses = {name: results.models[name].array("validation_guesses") for name in names}
        self.right = {
            name: np.array([target.matches(labels, seed) for seed in guesses])
            for name, guesses in self.guesses.items()
        }
        rule: Any = target.plain_rule()
        self.confidence = {
            name: np.array(list(map(rule.confidence, self.found(name), self.guesses[name])))
            for name in names
        }

    def found(self, name: str) -> np.ndarray:
        """(seeds, rows, classes). It can be large, so only one model's is held at a time."""
        return self.results.models[name].array("validation")

    def costs(self) -> list[Block]:
        results, metric = self.results, self.results.metric

        def against(cost: Mapping[str, float], label: str) -> str:
            places = {
                name: (cost[name], results.mean(name, "validation", metric.key))
                for name in self.names
                if name in cost
            }
            axes = self.chart.points(label, f"validation {metric.name}", places)
            if metric.scale == "share":
                percent(axes.yaxis)
            return svg(axes)

        better = "Higher" if metric.higher_is_better else "Lower"
        return [
            Figure(
                "time",
                "The score against training time",
                f"{better} and further left is better.",
                against(results.seconds, "seconds of one core, per seed"),
            ),
            Figure(
                "speed",
                "The score against inference speed",
                f"From raw text to probabilities. {better} and further right is better.",
                against(results.speeds, "texts a second on one core"),
            ),
        ]

    def roc(self) -> Figure:
        """With many classes, over all pairs of a text and a class."""
        rates, series = np.geomspace(0.001, 1, 60), {}
        for name in self.names:
            seeds = self.found(name)
            truth = self.target.indicator(self.labels)
            if self.target.outputs == 1 and set(self.labels) == {0, 1}:
                truth, seeds = truth[:, 1], seeds[:, :, 1]
            if truth.any() and not truth.all():
                alarms = [np.quantile(p[~truth], 1 - rates) for p in seeds]
                caught = [
                    (p[truth][:, None] > x).mean(axis=0) for p, x in zip(seeds, alarms, strict=True)
                ]
                series[name] = rates, caught
        axes = self.chart.lines("false positive rate", "true positive rate", series)
        logarithmic(axes, "x")
        percent(axes.xaxis)
        percent(axes.yaxis)
        reading = "How many true cases are caught at each rate of false alarms. Higher is better."
        return Figure("roc", "ROC", reading, svg(axes))

    def calibration(self) -> Figure:
        series = {}
        for name in self.names:
            confidence, right = self.confidence[name].ravel(), self.right[name].ravel()
            groups = np.array_split(np.argsort(confidence, kind="stable"), min(10, len(right)))
            series[name] = [confidence[g].mean() for g in groups], [right[g].mean() for g in groups]
        axes = self.chart.lines("confidence", "accuracy", series)
        axes.axline((1, 1), slope=1, color="#888888", linestyle=":")
        percent(axes.xaxis)
        percent(axes.yaxis)
        reading = (
            "Predictions in ten equal groups by confidence. Below the dotted line, a model is "
            "too sure of itself."
        )
        return Figure("calibration", "Calibration", reading, svg(axes))

    def abstaining(self, need: float | None) -> Figure:
        counts = np.unique(np.ceil(np.linspace(0.1, 1, 46) * len(self.labels)).astype(int))
        series = {}
        for name, right in self.right.items():
            order = np.argsort(-self.confidence[name], axis=1, kind="stable")
            hits = np.take_along_axis(right, order, axis=1).cumsum(axis=1)
            series[name] = counts / len(self.labels), hits[:, counts - 1] / counts
        axes = self.chart.lines("share answered", "accuracy of the answers", series)
        if need:
            axes.axhline(need, color="#888888", linestyle=":")
        percent(axes.xaxis)
        percent(axes.yaxis)
        reading = (
            "A model that answers only where it is surest is right more often. "
            "decision.min_accuracy picks a point on its line."
        )
        return Figure("abstaining", "Accuracy against the share answered", reading, svg(axes))

    def by_length(self, lengths: np.ndarray) -> Figure:
        groups = np.array_split(np.argsort(lengths, kind="stable"), min(6, len(lengths)))
        middles = [np.median(lengths[group]) for group in groups]
        series = {
            name: (middles, np.transpose([right[:, g].mean(axis=1) for g in groups]))
            for name, right in self.right.items()
        }
        axes = self.chart.lines(
            "tokens (median of each sixth of the texts)", "validation accuracy", series
        )
        percent(axes.yaxis)
        reading = (
            "A fall to the right means that a model forgets, or that the cut removes what matters."
        )
        return Figure("length", "Accuracy by text length", reading, svg(axes))

    def disagreement(self) -> Figure:
        firsts = [self.guesses[name][0] for name in self.names]
        shares = 100 - 100 * np.array(
            [[self.target.matches(a, b).mean() for b in firsts] for a in firsts]
        )
        reruns = [
            self.target.matches(seeds[0], seeds[-1]).mean() for seeds in self.guesses.values()
        ]
        np.fill_diagonal(shares, 100 - 100 * np.array(reruns))
        reading = (
            "Percent of texts that two models label differently. The diagonal sets two seeds of "
            "one model against each other: a pair near that level differs no more than a rerun "
            "does."
        )
        return Figure(
            "disagreement",
            "Where the models disagree",
            reading,
            svg(heatmap("", "", shares, self.names, self.names, "{:.1f}")),
        )

    def gradient_flow(self, networks: list[str]) -> list[Block]:
        readings = {
            "before": (
                "How much the last state changes with the input that many steps earlier. A "
                "steep fall is the vanishing gradient: what lies further back can hardly be "
                "learnt. Lines are geometric means over seeds."
            ),
            "after": (
                "Gates can learn to keep a path open, and this is what GRU and LSTM exist for. "
                "A pooled read-out has short paths of its own, and so needs it less."
            ),
        }
        figures: list[Block] = []
        for when, reading in readings.items():
            flows = {
                name: [r["gradient_flow"][when] for r in self.results.models[name].records]
                for name in networks
            }
            series = {
                name: (range(len(flow[0])), np.maximum(flow, 1e-20)) for name, flow in flows.items()
            }
            axes = self.chart.lines(
                "steps back from the last state", "gradient norm (floor 1e-20)", series, True
            )
            logarithmic(axes, "y")
            figures.append(
                Figure(
                    f"gradient_{when}", f"The gradient's reach, {when} training", reading, svg(axes)
                )
            )
        return figures
