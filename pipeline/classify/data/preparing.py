"""From the rows of the files to checked splits, with an account of every row."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.classify.data import labels
from pipeline.classify.data.rows import Row, short_keys
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.data.splitting import CannotJudge, Item, chained, divide, items
from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.names import shown
from pipeline.classify.targets.score import Score
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.classify.targets.target import Target
from pipeline.errors import UserError

FATES = ("kept", "empty", "unlabelled", "duplicate", "in conflict", "shared with test")
FILES = {"train": "training", "validation": "validation", "test": "test"}
MOST_CELLS = 20_000_000  # held-out rows times classes: each seed keeps that many probabilities


@dataclass(frozen=True)
class Prepared:
    splits: dict[str, list[Item]]  # train, validation, test and unlabelled
    target: Target
    shared: set[bytes]  # the texts that both the training file and the test file have
    due: dict[str, float]  # how many rows each split that was cut should have had
    commonest: tuple[str, int]  # the text that fills most rows, and how many
    # For each text that has several labels, its places among the usable rows of the scored file.
    conflicts: list[list[int]]
    summary: dict[str, Any]

    def columns(self, split: str) -> dict[str, Any]:
        """Of the split's file."""
        rows = self.splits[split]
        columns = {
            "text": [item.row.text for item in rows],
            self.target.column: self.target.cells([item.row.labels or () for item in rows]),
            "key": short_keys(item.key for item in rows),
            "fold": [item.fold for item in rows],
            "unit": [int.from_bytes(item.group[:7]) for item in rows],
        }
        if split == "test":
            columns["shared"] = [item.key in self.shared for item in rows]
        return columns


def prepare(raw: Mapping[str, Sequence[Row]], dataset: Dataset, settings: Split) -> Prepared:
    if raw.get("validation") and settings.folds > 1:
        raise UserError(
            "folds take the place of validation rows. Set split.folds (--folds) to 1, or add the "
            "validation rows to the training rows."
        )
    files = {split: _usable(raw[split], dataset) for split in FILES if raw.get(split)}
    if dataset.target == "classes":
        labels.refuse_private({f"the {FILES[x]} file": raw[x] for x in files}, dataset)
        labels.check_classes([item.row for item in files.get("train", ())], dataset)
    division = divide(files, dataset, settings)
    splits, left_out, due = division.splits, division.left_out, division.due
    if not (splits["validation"] and splits["train"]):
        raise CannotJudge(
            "too few different texts or groups are left to hold any out. Add rows, or check the "
            "label, group and time columns."
        )
    held_out = {x.key for x in (*splits["validation"], *splits["test"], *files.get("test", ()))}
    spare = [*raw.get("unlabelled", ()), *(row for row in raw["train"] if row.labels is None)]
    spare = [row._replace(group="") for row in spare if dataset.unlabelled and row.text.strip()]
    unlabelled = [item for item in items(spare) if item.key not in held_out]
    if not dataset.test:
        if not files.pop("test", None) and splits["test"]:
            left_out["held back for a test (dataset.test)"] = len(splits["test"])
        splits["test"] = []
        due.pop("test", None)

    rows = {split: [item.row for item in found] for split, found in splits.items()}
    if dataset.target == "score":
        target, about_labels = _scores(rows["train"])
    else:
        every_row = [item.row for found in files.values() for item in found]
        target, about_labels = _classes(
            rows, every_row, labels.is_multi_label(raw["train"], dataset)
        )
    _require_room(splits, len(target.classes), settings.folds)
    shared = {x.key for x in files["train"]} & {x.key for x in files.get("test", ())}
    scored = Counter(item.fold for item in splits["validation"])
    summary = about_labels | {
        "files": {
            FILES[split]: _account(raw[split], found, shared) for split, found in files.items()
        },
        "splits": {split: len(found) for split, found in splits.items()},
        "folds": settings.folds,
        "fold_rows": [scored[fold] for fold in range(settings.folds)],
        "left_out": left_out,
        "unscored": division.unscored,
    }
    splits["unlabelled"] = unlabelled
    conflicts = _conflicts(files.get("validation") or files["train"])
    return Prepared(splits, target, shared, due, _commonest(files), conflicts, summary)


def _conflicts(rows: Sequence[Item]) -> list[list[int]]:
    places = defaultdict(list)
    for place, item in enumerate(rows):
        places[item.key].append(place)
    return [twins for twins in places.values() if len({rows[n].row.labels for n in twins}) > 1]


def _commonest(files: Mapping[str, Sequence[Item]]) -> tuple[str, int]:
    rows = [item for found in files.values() for item in found]
    ((key, count),) = Counter(item.key for item in rows).most_common(1)
    return min(item.row.text for item in rows if item.key == key), count


def _usable(rows: Sequence[Row], dataset: Dataset) -> list[Item]:
    found = items([row for row in rows if row.usable], stratified=dataset.target == "classes")
    return found if dataset.file else chained(found)


def _classes(
    rows: Mapping[str, list[Row]], every_row: Sequence[Row], multi_label: bool
) -> tuple[Target, dict[str, Any]]:
    """The target, and what the summary says of its labels."""
    written = labels.spellings(rows["train"])
    classes = [shown(names[0]) for names in written.values()]
    if len(classes) < 2:
        raise CannotJudge(
            "the training split is left with one class. Add earlier rows of the others."
        )
    if not multi_label and any(len(x.labels or ()) != 1 for x in rows["validation"] + rows["test"]):
        raise UserError("held-out rows are multi-label, and training rows are not. Fix them.")
    validated = labels.spellings(rows["validation"])
    target = MultiLabel(classes) if multi_label else SingleLabel(classes)
    return target, {
        "multi_label": multi_label,
        "merged": [names for names in labels.spellings(every_row).values() if len(names) > 1],
        "too_small": [
            name for key, name in zip(written, classes, strict=True) if key not in validated
        ],
        "unknown": {
            split: dict(labels.unknown_labels(rows[split], classes, f"the {split} rows"))
            for split in ("validation", "test")
        },
    }


def _scores(train: Sequence[Row]) -> tuple[Target, dict[str, Any]]:
    scores = labels.scores_of(train)
    if min(scores) == max(scores):
        raise UserError(f"every training row has the score {scores[0]:g}. Check label_column.")
    return Score.of(scores), {"multi_label": False, "merged": [], "too_small": [], "unknown": {}}


def _require_room(splits: Mapping[str, Sequence[Item]], classes: int, folds: int) -> None:
    for split in ("validation", "test"):
        if len(splits[split]) * classes > MOST_CELLS:
            fix = f"lower split.{split} in params.yaml, or shorten that file"
            if split == "validation" and folds > 1:
                fix = "folds score every row, so set split.folds (--folds) to 1"
            raise CannotJudge(
                f"{len(splits[split]):,} {split} rows times {classes:,} classes is over the limit "
                f"of {MOST_CELLS:,}. Hold out at most {MOST_CELLS // classes:,} rows: {fix}."
            )


def _account(rows: Sequence[Row], usable: Sequence[Item], shared: set[bytes]) -> dict[str, int]:
    """Each row of a file under the first fate that fits."""
    fates = Counter("unlabelled" if row.text.strip() else "empty" for row in rows if not row.usable)
    copies = defaultdict(list)
    for item in usable:
        copies[item.key].append(item.classes)
    for key, labelled in copies.items():
        if key in shared:
            fates["shared with test"] += len(labelled)
        elif len(set(labelled)) > 1:
            fates["in conflict"] += len(labelled)
        else:
            fates["kept"] += 1
            fates["duplicate"] += len(labelled) - 1
    return {"rows": len(rows)} | {fate: fates[fate] for fate in FATES}
