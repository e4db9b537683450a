"""What the report shows of classes, with one label a row or several."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.classify.analysis import class_figures
from pipeline.classify.analysis.class_figures import HANDFUL, LISTED_CLASSES, ClassResult
from pipeline.classify.analysis.views import Views
from pipeline.classify.targets.target import Target
from pipeline.reporting.charts import heatmap, logarithmic, percent, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph
from pipeline.reporting.verdict import listed

WEAKEST = 3  # classes that are named
FEWEST = 5  # scored rows of a class, for any advice on it
LAGGING = 0.1  # a class whose F1 is this far below the mean is worth a step of its own


class ClassViews(Views):
    @cached_property
    def right(self) -> dict[str, np.ndarray]:
        """By model: (seeds, rows)."""
        return {
            name: np.array([self.target.matches(self.truth, seed) for seed in guesses])
            for name, guesses in self.guesses.items()
        }

    @cached_property
    def confidence(self) -> dict[str, np.ndarray]:
        """Likewise."""
        confidence = self.target.plain_rule().confidence
        return {
            name: np.array(list(map(confidence, self.found(name), guesses)))
            for name, guesses in self.guesses.items()
        }

    @cached_property
    def classes(self) -> list[ClassResult]:
        """The winner's."""
        guesses = self.guesses[self.winner]
        return class_figures.class_results(self.target, self.truth, guesses, self.labels["train"])

    def found(self, name: str) -> np.ndarray:
        """(seeds, rows, classes). It can be large, so only one model's is held at a time."""
        return self.results.models[name].array("validation")

    def blocks(self) -> list[Block]:
        return [*self.each_class(), *self.confusion(), *self.predictions()]

    def steps(self) -> list[str]:
        scored = [x for x in class_figures.weakest_first(self.classes) if x.rows >= FEWEST]
        if not scored or self.objective.focus is not None:
            return []
        if scored[0].f1 > np.mean([x.f1 for x in scored]) - LAGGING:
            return []
        return [f"Check and add labels of the weakest class: {scored[0].in_words()}."]

    def class_rows(self) -> Iterator[list[Any]]:
        for name, model in self.results.models.items():
            for split in self.scored:
                guesses = model.array(f"{split}_guesses")
                found = class_figures.by_class(self.target, self.labels[split], guesses)
                for n, label in enumerate(self.target.classes):
                    scores = (round(found[key][n], 6) for key in class_figures.SCORES)
                    yield [name, split, label, *scores, round(found["support"][n])]

    def each_class(self) -> list[Block]:
        ordered = class_figures.weakest_first(self.classes)
        weakest = [x.in_words() for x in ordered[: min(WEAKEST, len(ordered) // 2)] if x.rows]
        if self.objective.focus is not None:
            focus = self.classes[self.objective.focus]
            ordered.sort(key=lambda result: result is not focus)
        shown = ordered[:LISTED_CLASSES]
        note = (
            f"Of {self.winner}, on validation, the weakest first. Precision is how often it is "
            "right when it says a class, and recall how much of the class it finds."
        )
        if any(result.uncertain for result in shown):
            note += f" † marks figures that rest on fewer than {HANDFUL} rows, and say little."
        blocks: list[Block] = [Heading("Each class")]
        if weakest:
            verb = "is" if len(weakest) == 1 else "are"
            blocks.append(Paragraph(f"The weakest {verb} {listed(weakest)}."))
        return [
            *blocks,
            Paragraph(f"{note} Every model, split and class is in", link="classes.csv"),
            class_figures.class_table(shown),
            *self.precision_recall(),
        ]

    def precision_recall(self) -> Iterator[Figure]:
        """Of the focus and the rare classes."""
        shares, support = self.target.shares(self.labels["train"]), [x.rows for x in self.classes]
        rare = class_figures.rare_classes(shares, support, self.objective.focus)
        columns = {name: self.found(name)[:, :, rare] for name in self.names if rare}
        for place, number in enumerate(rare):
            result, positive = self.classes[number], self.target.members(self.truth, number)
            found = {name: each[:, :, place] for name, each in columns.items()}
            point = result.recall, result.precision
            yield class_figures.precision_recall(
                self.chart, number, result.name, positive, found, point
            )

    def confusion(self) -> list[Block]:
        return []

    def predictions(self) -> list[Block]:
        blocks: list[Block] = [
            Heading("Predictions"),
            Paragraph(
                "Each model ships with calibrated probabilities and a decision rule, fitted on "
                "the validation rows. No row here was scored by a fit that saw it."
            ),
            self.calibration(),
            self.abstaining(),
            self.roc(),
            self.by_length("accuracy", self.right, shares=True),
        ]
        if len(self.names) > 1:
            blocks.append(self.disagreement())
        return blocks

    def roc_columns(self) -> slice:
        return slice(None)

    def roc(self) -> Figure:
        """With many classes, over all pairs of a text and a class."""
        rates, series = np.geomspace(0.001, 1, 60), {}
        columns = self.roc_columns()
        for name in self.names:
            seeds = self.found(name)
            truth, seeds = self.target.indicator(self.truth)[:, columns], seeds[:, :, columns]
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

    def abstaining(self) -> Figure:
        counts = np.unique(np.ceil(np.linspace(0.1, 1, 46) * len(self.truth)).astype(int))
        series = {}
        for name, right in self.right.items():
            order = np.argsort(-self.confidence[name], axis=1, kind="stable")
            hits = np.take_along_axis(right, order, axis=1).cumsum(axis=1)
            series[name] = counts / len(self.truth), hits[:, counts - 1] / counts
        axes = self.chart.lines("share answered", "accuracy of the answers", series)
        if need := self.settings.decision.min_accuracy:
            axes.axhline(need, color="#888888", linestyle=":")
        percent(axes.xaxis)
        percent(axes.yaxis)
        reading = (
            "A model that answers only where it is surest is right more often. "
            "decision.min_accuracy picks a point on its line."
        )
        return Figure("abstaining", "Accuracy against the share answered", reading, svg(axes))

    def disagreement(self) -> Figure:
        firsts = [self.guesses[name][0] for name in self.names]
        shares = 100 - 100 * np.array(
            [[self.target.matches(a, b).mean() for b in firsts] for a in firsts]
        )
        reruns = [
            self.target.matches(seeds[0], seeds[-1]).mean() for seeds in self.guesses.values()
        ]
        np.fill_diagonal(shares, 100 - 100 * np.array(reruns))
        reading = "Percent of texts that two models label differently."
        if len(self.settings.seeds) > 1:
            reading += (
                " The diagonal sets two seeds of one model against each other: a pair near that "
                "level differs no more than a rerun does."
            )
        return Figure(
            "disagreement",
            "Where the models disagree",
            reading,
            svg(heatmap("", "", shares, self.names, self.names, "{:.1f}")),
        )


class SingleLabelViews(ClassViews):
    @staticmethod
    def run_plots(target: Target, labels: np.ndarray, guesses: np.ndarray) -> dict[str, str]:
        counts = class_figures.confusion(labels, guesses, len(target.classes))
        return {"confusion.svg": svg(class_figures.confusion_chart(counts, target.classes))}

    def confusion(self) -> list[Block]:
        guesses, classes = self.guesses[self.winner], self.target.classes
        return class_figures.confusion_blocks(self.truth, guesses, classes, self.winner)

    def roc_columns(self) -> slice:
        """Of two classes, the first's curve is the second's mirrored."""
        return slice(1, None) if len(self.target.classes) == 2 else slice(None)
