"""`rnnlab evaluate`: saved models on newly labelled rows, and how those differ from training's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from pipeline import stats
from pipeline.classify.analysis.appraisal import Appraisal, gap, same_classes, trained_on
from pipeline.classify.data import labels as label_names
from pipeline.classify.data.own_files import read_files
from pipeline.classify.data.preparing import MOST_CELLS
from pipeline.classify.data.rows import Row
from pipeline.classify.data.settings import Dataset, Layout
from pipeline.classify.data.splitting import items
from pipeline.classify.serving.predict_file import in_any_layout
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.names import metric_of
from pipeline.classify.targets.objective import Objective
from pipeline.errors import UserError
from pipeline.reporting.document import Table, markdown
from pipeline.reporting.metric import Metric

NOTABLE = 0.03  # a smaller shift in a share is not worth a line, however certain it is


def read(path: Path, model: Classifier, given: dict[str, Any], group: str | None) -> list[Row]:
    def in_layout(layout: Layout) -> list[Row]:
        return read_files({"": path}, Dataset(**layout.model_dump(), group_column=group))[""]

    rows = in_any_layout(in_layout, model.layout, given)
    usable = [row for row in rows if row.usable]
    label_names.unknown_labels(usable, model.classes, str(path))
    if model.target.name != "multi_label" and any(len(row.labels or ()) != 1 for row in usable):
        raise UserError(f"{path} has several labels a row, and the model gives one. Fix the file.")
    if len(usable) * len(model.classes) > MOST_CELLS:
        most = MOST_CELLS // len(model.classes)
        raise UserError(f"{path} has over {most:,} rows, the limit for this model. Take a sample.")
    return rows


def evaluate(
    models: Sequence[tuple[str, Classifier]], rows: Sequence[Row], verdict: Mapping[str, Any]
) -> dict[str, Any]:
    """The first model's results. With two, also `other` and `comparison`.

    Rows that either model trained on would flatter it, so they are left out unless that is all.
    """
    first = models[0][1]
    if not same_classes(first, models[-1][1]):
        raise UserError("the two models have different classes. Evaluate each by itself.")
    chosen = {"metric": "accuracy", "focus": None} | first.bundle.config.get("verdict", {})
    chosen |= verdict
    objective = Objective.of(first.target, chosen["metric"], chosen["focus"])
    usable = [row for row in rows if row.usable]
    records = [trained_on(model, [row.text for row in usable]) for _, model in models]
    seen = np.zeros(len(usable), bool)
    for record in records:
        seen |= False if record is None else record
    scored = (
        usable if seen.all() else [row for row, old in zip(usable, seen, strict=True) if not old]
    )

    texts, target = [row.text for row in scored], first.target
    labels = target.labels(target.cells([row.labels or () for row in scored]))
    units = np.array([int.from_bytes(item.unit[:7]) for item in items(scored)])
    appraisals = [Appraisal.of(model, texts, labels, objective) for _, model in models]
    results = [
        {"model": name}
        | _scores(appraisal, labels, units, objective, model.classes)
        | {"trained_on": None if record is None else int(record.sum())}
        | _shifts(model, texts, labels)
        for (name, model), appraisal, record in zip(models, appraisals, records, strict=True)
    ]
    unknown = [x for row in scored for x in row.labels or ()]
    known = set(map(label_names.class_key, first.classes))
    found = chosen | results[0] | {"rows": len(scored), "unusable_rows": len(rows) - len(usable)}
    found["seen_rows"] = int(seen.sum())
    found["seen_rows_scored"] = bool(seen.all())
    found["unknown_labels"] = sum(label_names.class_key(name) not in known for name in unknown)
    if len(models) == 2:
        pair = gap(appraisals[0].values, appraisals[1].values, units)
        better = models[int(objective.metric.sign * pair.gap.mean < 0)][0] if pair.differs else None
        ends = [pair.gap.low, pair.gap.high]
        found["other"] = results[1]
        found["comparison"] = {"better": better, "gap": pair.gap.mean, "interval": ends}
    return found


def _scores(
    appraisal: Appraisal,
    labels: np.ndarray,
    units: np.ndarray,
    objective: Objective,
    classes: list[str],
) -> dict[str, Any]:
    _, guesses, answered = appraisal.answers
    estimate = stats.estimates({"": appraisal.values}, units)[""]
    by_class = objective.target.per_class(labels, guesses)
    right = objective.target.per_example("accuracy", labels, appraisal.answers, None) * answered
    return objective.scores(labels, appraisal.answers) | {
        "interval": [objective.metric.natural(end) for end in (estimate.low, estimate.high)],
        "answered": answered.mean().item(),
        "answered_accuracy": right.sum().item() / max(answered.sum().item(), 1),
        "classes": {
            name: {key: values[n].item() for key, values in by_class.items()}
            for n, name in enumerate(classes)
        },
    }


def _shifts(model: Classifier, texts: Sequence[str], labels: np.ndarray) -> dict[str, Any]:
    """Each is the share in training and the share now, where they differ notably and surely."""
    if not (trained := model.bundle.config.get("data")):
        return {"class_shifts": {}, "unknown_token_shift": None}
    then, now = np.array(trained["shares"]), model.target.shares(labels)
    reach = special.ndtri(1 - stats.LEVEL / 2 / len(then)) * np.sqrt(
        then * (1 - then) / len(labels)
    )
    moved = np.flatnonzero(np.abs(now - then) > np.maximum(reach, np.minimum(NOTABLE, then / 2)))
    ids = model.reader.uncut(texts).ids
    unknown = [
        1 - trained["known_tokens"],
        (ids == model.reader.unknown).sum().item() / max(len(ids), 1),
    ]
    return {
        "class_shifts": {model.classes[n]: [then[n].item(), now[n].item()] for n in moved},
        "unknown_token_shift": unknown if unknown[1] - unknown[0] > NOTABLE else None,
    }


def in_words(found: Mapping[str, Any]) -> str:
    metric = metric_of(found["metric"], found["focus"])
    lines = [f"{found['rows']:,} rows are scored."]
    if found["seen_rows_scored"]:
        lines.append("A model was trained on every one of them, so the scores flatter it.")
    elif found["seen_rows"]:
        lines.append(
            f"{found['seen_rows']:,} more are left out, since a model was trained on them."
        )
    if found["unusable_rows"]:
        lines.append(f"{found['unusable_rows']:,} rows have no text or no label, and are left out.")
    if found["unknown_labels"]:
        lines.append(f"{found['unknown_labels']:,} labels are of classes that training lacked.")
    paragraphs = [" ".join(lines)]
    for result in filter(None, (found, found.get("other"))):
        paragraphs += _model_in_words(result, metric)
    if compared := found.get("comparison"):
        outcome = (
            f"{compared['better']} is better"
            if compared["better"]
            else "Neither is shown to be better"
        )
        low, high = map(metric.gap, compared["interval"])
        paragraphs.append(
            f"{outcome}: {found['model']} less {found['other']['model']} is "
            f"{metric.gap(compared['gap'])}{metric.gap_unit} (95% interval {low} to {high})."
        )
    return "\n\n".join(paragraphs)


def _model_in_words(result: Mapping[str, Any], metric: Metric) -> list[str]:
    low, high = map(metric.number, result["interval"])
    score = metric.value(result[metric.key])
    lines = [f"{result['model']}: {metric.name} {score} (95% interval {low} to {high})."]
    if result["answered"] < 1:
        lines.append(
            f"It answers {result['answered']:.1%}, and {result['answered_accuracy']:.1%} of "
            "those rightly."
        )
    if result["trained_on"] is None:
        lines.append("It has no record of its training rows, so some of these may be among them.")
    for name, (then, now) in result["class_shifts"].items():
        lines.append(f"Shift: {name} was {then:.1%} of training, and is {now:.1%} here.")
    if shift := result["unknown_token_shift"]:
        lines.append(
            f"Shift: unknown words were {shift[0]:.1%} of validation, and are {shift[1]:.1%} here."
        )
    rows = [
        [name, *(f"{x[key]:.1%}" for key in ("precision", "recall", "f1")), f"{x['support']:,}"]
        for name, x in result["classes"].items()
    ]
    return ["\n".join(lines), markdown(Table(["Class", "Precision", "Recall", "F1", "Rows"], rows))]
