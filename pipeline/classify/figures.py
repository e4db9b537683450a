"""The classification report's figures. Each comes with a sentence on how to read it."""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.classify.metrics import confusion
from pipeline.files import TIMINGS, read_json
from pipeline.reporting.charts import Axes, canvas, heatmap, logarithmic, percent, svg
from pipeline.reporting.document import Block, Figure, Table
from pipeline.stages.report import Results

NAMED_CLASSES = 12  # more do not fit on an axis


def confusion_chart(counts: np.ndarray, classes: Sequence[str]) -> Axes:
    if len(classes) <= NAMED_CLASSES:
        return heatmap("predicted", "true", counts, classes, classes, "{:,.0f}")
    axes = canvas("predicted class, by number", "true class, by number", 4.4)
    errors = counts.copy()
    np.fill_diagonal(errors, 0)
    true, predicted = np.nonzero(errors)
    axes.scatter(
        predicted,
        true,
        s=90 * errors[true, predicted] / max(errors.max(), 1),
        lw=0,
        color="#0072b2",
    )
    axes.plot([0, len(classes) - 1], [0, len(classes) - 1], color="#d6dae0", lw=1, zorder=0)
    axes.invert_yaxis()
    return axes


class Figures:
    """Of the models in `names`, on validation."""

    def __init__(self, results: Results, names: list[str], labels: np.ndarray) -> None:
        self.results = results
        self.names = names
        self.labels = labels
        self.chart = results.chart
        self.found = {name: results.models[name].arrays["validation"] for name in names}
        self.guesses = {name: results.models[name].arrays["validation_guesses"] for name in names}
        self.right = {name: guesses == labels for name, guesses in self.guesses.items()}

    def costs(self) -> list[Block]:
        def against(cost: Mapping[str, float], label: str) -> str:
            places = {name: (cost[name], float(self.right[name].mean())) for name in self.names}
            return svg(self.chart.points(label, "validation accuracy", places))

        speeds = {
            name: read_json(TIMINGS / f"evaluate-{name}.json")["texts_per_second"]
            for name in self.names
        }
        return [
            Figure(
                "time",
                "Accuracy against training time",
                "Higher and further left is better.",
                against(self.results.seconds, "seconds of one core, per seed"),
            ),
            Figure(
                "size",
                "Accuracy against size",
                "The embedding usually holds most of a network's parameters, so cells differ "
                "little here.",
                against(self.results.sizes, "parameters"),
            ),
            Figure(
                "speed",
                "Inference speed",
                "From raw text to probabilities, tokenising included. Longer is faster.",
                svg(self.chart.bars("texts a second on one core", speeds)),
            ),
        ]

    def roc(self) -> Figure:
        """With many classes, over all pairs of a text and a class."""
        rates, series = np.geomspace(0.001, 1, 60), {}
        for name, seeds in self.found.items():
            truth = self.labels[:, None] == np.arange(seeds.shape[2])
            if seeds.shape[2] == 2 and len(set(self.labels)) == 2:
                truth, seeds = truth[:, 1], seeds[:, :, 1]
            series[name] = (
                rates,
                [
                    1
                    - np.searchsorted(np.sort(p[truth]), np.quantile(p[~truth], 1 - rates), "right")
                    / truth.sum()
                    for p in seeds
                ],
            )
        axes = self.chart.lines("false positive rate", "true positive rate", series)
        logarithmic(axes, "x")
        percent(axes.xaxis)
        percent(axes.yaxis)
        reading = "How many true cases are caught at each rate of false alarms. Higher is better."
        return Figure("roc", "ROC", reading, svg(axes))

    def calibration(self) -> Figure:
        series = {}
        for name, seeds in self.found.items():
            confidence = seeds.max(axis=2).ravel()
            right = self.right[name].ravel()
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

    def confusion(self, classes: Sequence[str], best: str) -> list[Block]:
        counts = {
            name: np.mean(
                [confusion(self.labels, g, len(classes)) for g in self.guesses[name]], axis=0
            )
            for name in (self.names if len(classes) == 2 else [best])
        }
        reading = "Texts, averaged over seeds. Everything off the diagonal is a mistake."
        if len(classes) > NAMED_CLASSES:
            reading = (
                "Each dot is a kind of mistake, and its area is its count. The table names the "
                "largest."
            )
        figure = Figure(
            "confusion",
            f"Confusion of {best}",
            reading,
            svg(confusion_chart(counts[best], classes)),
        )
        if len(classes) == 2:
            header = [
                "Model",
                *(f"{true} read as {guess}" for true in classes for guess in classes),
            ]
            return [
                figure,
                Table(header, [[n, *(f"{x:,.0f}" for x in c.ravel())] for n, c in counts.items()]),
            ]
        errors = counts[best] * (1 - np.eye(len(classes)))
        largest = np.unravel_index(np.argsort(-errors, axis=None, kind="stable")[:10], errors.shape)
        rows = [
            [
                f"{classes[t]} ({t})",
                f"{classes[p]} ({p})",
                f"{errors[t, p]:.1f}",
                f"{errors[t, p] / counts[best][t].sum():.0%}",
            ]
            for t, p in zip(*largest, strict=True)
            if errors[t, p]
        ]
        return [figure, Table(["True class", "Predicted", "Texts", "Of the class"], rows, 2)]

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
        shares = np.array([[100 * (a != b).mean() for b in firsts] for a in firsts])
        np.fill_diagonal(shares, [100 * (g[0] != g[-1]).mean() for g in self.guesses.values()])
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
                "learnt. A bidirectional model's line lies on that of its forward twin."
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
                "steps back from the last state", "gradient norm (floor 1e-20)", series
            )
            logarithmic(axes, "y")
            figures.append(
                Figure(
                    f"gradient_{when}", f"The gradient's reach, {when} training", reading, svg(axes)
                )
            )
        return figures


def length_histogram(lengths: np.ndarray, limit: int) -> Figure:
    axes = canvas("tokens", "validation texts", 3)
    most = int(np.quantile(lengths, 0.995)) + 1
    axes.hist(
        np.minimum(lengths, most),
        np.arange(0, most + 2 * (step := -(-most // 50)), step),
        color="#7a8794",
    )
    if limit <= most:
        axes.axvline(limit, color="#1b1f24", linestyle=":")
    reading = (
        f"Texts are cut to {limit:,} tokens (dotted, if in range). The last bar holds all longer "
        "texts."
    )
    return Figure("lengths", "Text lengths", reading, svg(axes))
