"""For `rnnlab evaluate`: a file's labelled rows, and how they differ from training's."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from pipeline import stats
from pipeline.classify.data.encoded import SEEN
from pipeline.classify.data.labels import unknown_labels
from pipeline.classify.data.own_files import read_files
from pipeline.classify.data.preparing import MOST_CELLS
from pipeline.classify.data.rows import Row, in_record
from pipeline.classify.data.settings import Dataset, Layout
from pipeline.classify.data.splitting import items
from pipeline.classify.serving.predict_file import in_any_layout
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Target
from pipeline.errors import UserError
from pipeline.reporting.document import Table, markdown
from pipeline.reporting.metric import Metric

NOTABLE = 0.03  # a smaller shift in a share is not worth a line, however certain it is


def trained_on(model: Classifier, texts: Sequence[str]) -> np.ndarray | None:
    """Which texts the model learnt from, twins included. None if it has no record of that."""
    if SEEN not in model.bundle.files:
        return None
    return in_record(model.bundle.files[SEEN], texts)


@dataclass(frozen=True)
class NewRows:
    rows: list[Row]  # those that have a text and a label
    objective: Objective
    focus: object
    unusable: int
    unknown: int  # labels of classes that training lacked

    @classmethod
    def read(
        cls, path: Path, models: Sequence[Classifier], options: Mapping[str, Any]
    ) -> "NewRows":
        """`options` are those that the user gave: keys of `dataset`, `metric` and `focus`."""
        model, other, target = models[0], models[-1], models[0].target
        if not target.same_labels(other.target):
            raise UserError("the two models have different classes. Evaluate each by itself.")
        if model.layout.text_column != other.layout.text_column and "text_column" not in options:
            raise UserError(
                "the two models read different text columns. Evaluate each by itself, or give "
                "both the same with --text-column."
            )
        chosen = {"metric": target.metrics[0]} | model.bundle.config.get("verdict", {}) | options
        objective = Objective.of(target, chosen["metric"], chosen.get("focus"))

        group = options.get("group_column")

        def in_layout(layout: Layout) -> list[Row]:
            dataset = Dataset(**layout.model_dump(), file=str(path), group_column=group)
            return read_files({"": path}, dataset, multi_label=_allows_no_label(target))[""]

        given = {key: value for key, value in options.items() if key in Layout.model_fields}
        rows = in_any_layout(in_layout, model.layout, given)
        usable = [row for row in rows if row.usable]
        if len(usable) > (most := MOST_CELLS // len(model.classes)):
            raise UserError(f"{path} has over {most:,} rows, this model's limit. Take a sample.")
        target.require([row.labels or () for row in usable], str(path))
        has_classes = target.shares(_labels(objective, usable)).size
        unknown = unknown_labels(usable, model.classes, str(path)).total() if has_classes else 0
        return cls(usable, objective, chosen.get("focus"), len(rows) - len(usable), unknown)

    @property
    def metric(self) -> Metric:
        return self.objective.metric

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, chosen: np.ndarray) -> "NewRows":
        return replace(self, rows=list(itertools.compress(self.rows, chosen)))

    def groups(self) -> np.ndarray:
        return np.array([int.from_bytes(item.group[:7]) for item in items(self.rows)])

    def trained_on(self, model: Classifier) -> np.ndarray | None:
        return trained_on(model, [row.text for row in self.rows])

    def score(self, model: Classifier) -> tuple[np.ndarray, dict[str, Any]]:
        objective = replace(self.objective, target=model.target)
        texts, labels = [row.text for row in self.rows], _labels(objective, self.rows)
        answers = model.rule.answers(model.predict_proba(texts))
        found: dict[str, Any] = objective.scores(labels, answers)
        by_class = model.target.per_class(labels, answers.guesses)
        if by_class:
            right = model.target.per_example("accuracy", labels, answers, None)[answers.answered]
            found["answered"] = answers.answered.mean().item()
            found["answered_accuracy"] = right.sum().item() / max(len(right), 1)
            found["classes"] = {
                name: {key: values[n].item() for key, values in by_class.items()}
                for n, name in enumerate(model.classes)
            }
        return objective.per_example(labels, answers), found | _shifts(model, texts, labels)

    def facts(self) -> tuple[dict[str, Any], list[str]]:
        said = []
        if self.unusable:
            said.append(f"{self.unusable:,} rows have no text or no label, and are left out.")
        if self.unknown:
            said.append(f"{self.unknown:,} labels are of classes that training lacked.")
        counts = {"unusable_rows": self.unusable, "unknown_labels": self.unknown}
        return {"focus": self.focus, **counts}, said

    def details(self, result: Mapping[str, Any]) -> list[str]:
        lines = []
        if result.get("answered", 1) < 1:
            lines.append(
                f"It answers {result['answered']:.1%}, and {result['answered_accuracy']:.1%} of "
                "those rightly."
            )
        for name, (then, now) in result["class_shifts"].items():
            lines.append(f"Shift: {name} was {then:.1%} of training, and is {now:.1%} here.")
        if shift := result["unknown_token_shift"]:
            then, now = shift
            lines.append(
                f"Shift: unknown words were {then:.1%} of validation, and are {now:.1%} here."
            )
        paragraphs = ["\n".join(lines)] if lines else []
        rows = [
            [name, *(f"{x[key]:.1%}" for key in ("precision", "recall", "f1")), f"{x['support']:,}"]
            for name, x in result.get("classes", {}).items()
        ]
        if rows:
            paragraphs.append(markdown(Table(["Class", "Precision", "Recall", "F1", "Rows"], rows)))
        return paragraphs


def _allows_no_label(target: Target) -> bool:
    """If it does not, an empty list in a label cell marks a row that nobody labelled."""
    try:
        target.require([()], "")
    except UserError:
        return False
    return True


def _labels(objective: Objective, rows: Sequence[Row]) -> np.ndarray:
    return objective.target.labels(objective.target.cells([row.labels or () for row in rows]))


def _shifts(model: Classifier, texts: Sequence[str], labels: np.ndarray) -> dict[str, Any]:
    """Each is the share in training and the share now, where they differ notably and surely."""
    if not (trained := model.bundle.config.get("data")):
        return {"class_shifts": {}, "unknown_token_shift": None}
    then, now = np.array(trained["shares"]), model.target.shares(labels)
    deviations = special.ndtri(1 - stats.LEVEL / 2 / max(len(then), 1))
    reach = deviations * np.sqrt(then * (1 - then) / len(labels))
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
