"""From the rows of the files to checked splits, with an account of every row."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.classify.data import labels
from pipeline.classify.data.rows import Row
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.data.splitting import Item, divide, items
from pipeline.classify.targets.multi_label import MultiLabel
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
    summary: dict[str, Any]


def prepare(raw: Mapping[str, Sequence[Row]], dataset: Dataset, settings: Split) -> Prepared:
    files = {
        split: items([row for row in raw[split] if row.usable], chain=not dataset.time_column)
        for split in FILES
        if raw.get(split)
    }
    labels.check_classes([item.row for item in files.get("train", ())], dataset)
    division = divide(files, dataset, settings)
    splits, left_out = division.splits, division.left_out
    if not (splits["validation"] and splits["train"]):
        raise UserError(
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

    rows = {split: [item.row for item in found] for split, found in splits.items()}
    written = labels.spellings(rows["train"])
    classes = [labels.shown(names[0]) for names in written.values()]
    if len(classes) < 2:
        raise UserError(
            "the training split is left with one class. Add earlier rows of the others."
        )
    _require_room(splits, len(classes))
    shared = {x.key for x in files["train"]} & {x.key for x in files.get("test", ())}
    validated = labels.spellings(rows["validation"])
    spelt = labels.spellings(item.row for found in files.values() for item in found)
    several = labels.is_multi_label(raw["train"], dataset)
    summary = {
        "several": several,
        "files": {
            FILES[split]: _account(raw[split], found, shared) for split, found in files.items()
        },
        "splits": {split: len(found) for split, found in splits.items()},
        "left_out": left_out,
        "merged": [names for names in spelt.values() if len(names) > 1],
        "too_small": [
            name for key, name in zip(written, classes, strict=True) if key not in validated
        ],
        "unknown": {
            split: dict(labels.unknown_labels(rows[split], classes, f"the {split} rows"))
            for split in ("validation", "test")
        },
    }
    if not several and labels.is_multi_label(rows["validation"] + rows["test"], dataset):
        raise UserError("held-out rows have several labels, and training rows have one. Fix them.")
    target = MultiLabel(classes) if several else SingleLabel(classes)
    return Prepared(splits | {"unlabelled": unlabelled}, target, shared, summary)


def _require_room(splits: Mapping[str, Sequence[Item]], classes: int) -> None:
    for split in ("validation", "test"):
        if len(splits[split]) * classes > MOST_CELLS:
            raise UserError(
                f"{len(splits[split]):,} {split} rows times {classes:,} classes is over the limit "
                f"of {MOST_CELLS:,}. Hold out at most {MOST_CELLS // classes:,} rows: lower "
                f"split.{split} in params.yaml, or shorten that file."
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
