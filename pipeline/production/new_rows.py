"""`rnnlab evaluate`: saved models on newly labelled rows, with no training."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np

from pipeline import stats
from pipeline.reporting.metric import Metric


class NewRows(Protocol):
    """A file's labelled rows. A task makes them by `read(path, models, options)`."""

    metric: Metric

    def __len__(self) -> int: ...

    def select(self, chosen: np.ndarray) -> Self: ...

    def groups(self) -> np.ndarray | None: ...

    def trained_on(self, model: Any) -> np.ndarray | None:
        """Which rows the model learnt from. None if it has no record of that."""

    def score(self, model: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Values whose mean is the metric, and all the model's results by their keys in JSON."""

    def facts(self) -> tuple[dict[str, Any], list[str]]:
        """What there is to say of the rows themselves: for JSON, and in sentences."""

    def details(self, result: Mapping[str, Any]) -> list[str]:
        """Paragraphs on a model's results besides its metric."""


def evaluate(rows: NewRows, models: Sequence[tuple[str, Any]]) -> tuple[dict[str, Any], str]:
    """The first model's results, as JSON and in words. With two, also `other` and `comparison`.

    Rows that either model trained on would flatter it, so they are left out unless that is all.
    """
    records = [rows.trained_on(model) for _, model in models]
    seen = np.zeros(len(rows), bool)
    for record in records:
        if record is not None:
            seen |= record
    if not seen.all():
        rows = rows.select(~seen)

    metric, groups, values, results = rows.metric, rows.groups(), [], []
    for (name, model), record in zip(models, records, strict=True):
        by_row, scores = rows.score(model)
        values.append(by_row[None] / metric.unit)
        estimate = stats.estimates({name: values[-1]}, groups)[name]
        interval = [metric.natural(end * metric.unit) for end in (estimate.low, estimate.high)]
        trained_on = None if record is None else int(record.sum())
        results.append({"model": name, **scores, "interval": interval, "trained_on": trained_on})

    facts, sentences = rows.facts()
    found = {"metric": metric.key, **facts, **results[0], "rows": len(rows)}
    found |= {"seen_rows": int(seen.sum()), "seen_rows_scored": bool(seen.all())}
    paragraphs = [" ".join([*_rows_in_words(found), *sentences])]
    for result in results:
        paragraphs += [_score_in_words(result, metric), *rows.details(result)]
    if len(models) == 2:
        pair = stats.pairs({"first": values[0], "second": values[1]}, groups)[0]
        gap, *ends = (x * metric.unit for x in (pair.gap.mean, pair.gap.low, pair.gap.high))
        better = models[int(metric.sign * gap < 0)][0] if pair.differs else None
        found["other"] = results[1]
        found["comparison"] = {"better": better, "gap": gap, "interval": ends}
        paragraphs.append(_comparison_in_words(found, metric))
    return found, "\n\n".join(paragraphs)


def _rows_in_words(found: Mapping[str, Any]) -> list[str]:
    said = [f"{found['rows']:,} rows are scored."]
    if found["seen_rows_scored"]:
        said.append("A model was trained on every one of them, so the scores flatter it.")
    elif found["seen_rows"]:
        said.append(f"{found['seen_rows']:,} more are left out, since a model was trained on them.")
    return said


def _score_in_words(result: Mapping[str, Any], metric: Metric) -> str:
    low, high = map(metric.number, result["interval"])
    score = metric.value(result[metric.key])
    said = f"{result['model']}: {metric.name} {score} (95% interval {low} to {high})."
    if result["trained_on"] is None:
        said += "\nIt has no record of its training rows, so some of these may be among them."
    return said


def _comparison_in_words(found: Mapping[str, Any], metric: Metric) -> str:
    compared = found["comparison"]
    better = compared["better"]
    outcome = f"{better} is better" if better else "Neither is shown to be better"
    low, high = map(metric.gap, compared["interval"])
    return (
        f"{outcome}: {found['model']} less {found['other']['model']} is "
        f"{metric.gap(compared['gap'])}{metric.gap_unit} (95% interval {low} to {high})."
    )
