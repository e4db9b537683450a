"""Tables and figures by class: scores, confusion, and precision against recall."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.classify.targets.classes import Classes
from pipeline.reporting.charts import Axes, Chart, canvas, heatmap, percent, svg
from pipeline.reporting.document import Block, Figure, Table

NAMED_CLASSES = 12  # more do not fit on an axis
LISTED_CLASSES = 20  # reports/classes.csv has them all
RARE, MOST_CURVES = 0.5, 4  # a rare class has under half of an even share
HANDFUL = 20  # on fewer rows, a recall is uncertain by 20 points or more each way
SCORES = ("precision", "recall", "f1")


class ClassResult(NamedTuple):
    """How one model does on one class."""

    name: str
    precision: float
    recall: float
    f1: float
    rows: int  # that were scored
    training_rows: int
    taken_for: str  # the class that is most often given in its place, if any is

    @property
    def uncertain(self) -> bool:
        return self.rows < HANDFUL

    def in_words(self) -> str:
        facts = [f"F1 {self.f1:.0%}"]
        if self.uncertain:
            facts[0] += f", on only {_rows(self.rows)}"
        facts.append(f"{_rows(self.training_rows)} to learn from")
        if self.taken_for:
            facts.append(f"most often taken for {self.taken_for}")
        return f"{self.name} ({'; '.join(facts)})"


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def by_class(target: Classes, labels: np.ndarray, guesses: np.ndarray) -> dict[str, np.ndarray]:
    """The mean over seeds. `guesses` has a leading axis of them."""
    seeds = [target.per_class(labels, each) for each in guesses]
    return {key: np.mean([seed[key] for seed in seeds], axis=0) for key in seeds[0]}


def class_results(
    target: Classes, labels: np.ndarray, guesses: np.ndarray, training_labels: np.ndarray
) -> list[ClassResult]:
    scores, truth = by_class(target, labels, guesses), target.memberships(labels)
    trained = target.memberships(training_labels).sum(axis=0)
    # For each pair of classes, the rows that miss the first and are wrongly given the second.
    errors = [target.memberships(seed) - truth for seed in guesses]
    swaps: Any = sum((error.minimum(0).T @ -error.maximum(0)).tocsr() for error in errors)
    likeliest, counts = swaps.argmax(axis=1), swaps.sum(axis=1)
    return [
        ClassResult(
            name,
            float(scores["precision"][n]),
            float(scores["recall"][n]),
            float(scores["f1"][n]),
            round(scores["support"][n]),
            int(trained[n]),
            target.classes[likeliest[n]] if counts[n] else "",
        )
        for n, name in enumerate(target.classes)
    ]


def weakest_first(results: Sequence[ClassResult]) -> list[ClassResult]:
    """Classes of which no row was scored come last."""
    return sorted(results, key=lambda result: (not result.rows, result.f1, -result.rows))


def class_table(results: Sequence[ClassResult]) -> Table:
    rows = [
        [
            f"{result.name} †" if result.uncertain else result.name,
            result.taken_for,
            *(f"{100 * getattr(result, key):.1f}" if result.rows else "" for key in SCORES),
            f"{result.rows:,}",
            f"{result.training_rows:,}",
        ]
        for result in results
    ]
    header = [
        "Class",
        "Taken for",
        "Precision %",
        "Recall %",
        "F1 %",
        "Rows scored",
        "Training rows",
    ]
    return Table(header, rows, 2)


def rare_classes(shares: np.ndarray, support: Sequence[int], focus: int | None) -> list[int]:
    rare = [
        n for n in np.argsort(shares, kind="stable").tolist() if shares[n] < RARE * shares.mean()
    ]
    wanted = dict.fromkeys(rare if focus is None else [focus, *rare])
    return [n for n in wanted if support[n] >= (1 if n == focus else 5)][:MOST_CURVES]


def precision_recall(
    chart: Chart,
    number: int,
    name: str,
    positive: np.ndarray,
    columns: Mapping[str, np.ndarray],
    point: Any,
) -> Figure:
    """`columns` has each model's probabilities of the class, a row for each seed."""
    recalls, series = np.linspace(0.02, 1, 50), {}
    for model, seeds in columns.items():
        hits = positive[np.argsort(-seeds, axis=1, kind="stable")].cumsum(axis=1)
        reached = [np.searchsorted(row, np.ceil(recalls * row[-1] - 1e-9)) for row in hits]
        series[model] = recalls, [row[at] / (at + 1) for row, at in zip(hits, reached, strict=True)]
    axes = chart.lines("recall", "precision", series)
    axes.plot(*point, "*", markersize=15, color="#111111", markeredgecolor="white")
    axes.set_ylim(-0.03, 1.03)
    percent(axes.xaxis)
    percent(axes.yaxis)
    reading = (
        f"{positive.sum():,} validation rows are of this class. Higher and further right is "
        "better. The star is where the winner's decision rule stands, stated needs aside."
    )
    return Figure(
        f"precision_recall_{number}", f"Precision and recall of {name}", reading, svg(axes)
    )


def confusion(labels: np.ndarray, guesses: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each true class."""
    from sklearn.metrics import confusion_matrix

    return np.asarray(confusion_matrix(labels, guesses, labels=np.arange(classes)))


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


def confusion_blocks(
    labels: np.ndarray, guesses: np.ndarray, classes: Sequence[str], model: str
) -> list[Block]:
    counts = np.mean([confusion(labels, seed, len(classes)) for seed in guesses], axis=0)
    chart, title = svg(confusion_chart(counts, classes)), f"Confusion of {model}"
    if len(classes) <= NAMED_CLASSES:
        reading = (
            "Validation texts, as a mean over seeds. Everything off the diagonal is a mistake."
        )
        return [Figure("confusion", title, reading, chart)]
    errors = counts * (1 - np.eye(len(classes)))
    largest = np.unravel_index(np.argsort(-errors, axis=None, kind="stable")[:10], errors.shape)
    rows = [
        [
            f"{classes[t]} ({t})",
            f"{classes[p]} ({p})",
            f"{errors[t, p]:.1f}",
            f"{errors[t, p] / counts[t].sum():.0%}",
        ]
        for t, p in zip(*largest, strict=True)
        if errors[t, p]
    ]
    reading = (
        "Each dot is a kind of mistake, and its area is its count. The table names the largest."
    )
    return [
        Figure("confusion", title, reading, chart),
        Table(["True class", "Predicted", "Texts", "Of the class"], rows, 2),
    ]
