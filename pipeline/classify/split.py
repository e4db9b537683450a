"""Stage `split`: seeded, stratified parts that share no text, and an account of every row."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline import params
from pipeline.classify.data import read_column, write_columns
from pipeline.classify.params import Dataset, Params, Split
from pipeline.errors import UserError, run_stage
from pipeline.files import DATA, RAW, write_json
from pipeline.text.tables import fold

MOST_CLASSES = 2000
FATES = ("kept", "empty", "unlabelled", "duplicate", "in conflict", "shared with test")


class Row(NamedTuple):
    name: str  # of its class
    text: str
    key: bytes  # equal for texts that differ only in case, spacing or Unicode form


def to_rows(pairs: Sequence[tuple[str, str]]) -> list[Row]:
    return [
        Row(name, text, hashlib.sha1(" ".join(fold(text).split()).encode()).digest())
        for name, text in pairs
    ]


def spellings(rows: Sequence[Row]) -> dict[str, list[str]]:
    """For each class, the ways in which its label is written, commonest first."""
    found = defaultdict(list)
    for name, _ in sorted(Counter(row.name for row in rows).items(), key=lambda x: (-x[1], x[0])):
        found[fold(name)].append(name)
    return dict(sorted(found.items()))


def usable(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.text.strip() and fold(row.name)]


def account(rows: Sequence[Row], others: set[bytes]) -> dict[str, int]:
    """Each row under the first fate that fits. Only empty and unlabelled rows are left out."""
    labels, seen, fates = defaultdict(set), set(), Counter[str]()
    for row in usable(rows):
        labels[row.key].add(fold(row.name))
    for row in rows:
        if not row.text.strip():
            fate = "empty"
        elif not fold(row.name):
            fate = "unlabelled"
        elif row.key in others:
            fate = "shared with test"
        elif len(labels[row.key]) > 1:
            fate = "in conflict"
        else:
            fate = "duplicate" if row.key in seen else "kept"
            seen.add(row.key)
        fates[fate] += 1
    return {"rows": len(rows)} | {fate: fates[fate] for fate in FATES}


def cut(rows: Sequence[Row], share: float, seed: int) -> tuple[list[Row], list[Row]]:
    """The rest, and `share` of each class. Equal texts stay together; no class leaves the rest."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.key].append(row)
    sizes = Counter(fold(row.name) for row in rows)
    room = {
        name: min(size - 1, max(round(size * share), size >= 3)) for name, size in sizes.items()
    }
    rest: list[Row] = []
    taken: list[Row] = []
    # Sorted, so that the order of a file's rows is of no account.
    ordered = [groups[key] for key in sorted(groups)]
    for number in np.random.default_rng(seed).permutation(len(ordered)):
        group = sorted(ordered[number])
        needs = Counter(fold(row.name) for row in group)
        if fits := all(count <= room[name] for name, count in needs.items()):
            room.update({name: room[name] - count for name, count in needs.items()})
        (taken if fits else rest).extend(group)
    return rest, taken


def divide(raw: dict[str, list[Row]], dataset: Dataset, split: Split) -> dict[str, list[Row]]:
    train, test = usable(raw["train"]), usable(raw["test"])
    if dataset.limit:
        train, test = (
            cut(part, dataset.limit / max(len(part), 1), split.seed)[1]
            if len(part) > dataset.limit
            else part
            for part in (train, test)
        )
    share = split.validation
    if dataset.file and not dataset.test_file:
        train, test = cut(train, split.test, split.seed)
        share /= 1 - split.test
    train, validation = cut(train, share, split.seed)
    held_out = {row.key for row in (*validation, *test, *raw["test"])}
    spare = raw["unlabelled"] + [row for row in raw["train"] if not fold(row.name)]
    unlabelled = [
        row for row in spare if dataset.unlabelled and row.text.strip() and row.key not in held_out
    ]
    return {
        "train": train,
        "validation": validation,
        "test": test if dataset.test else [],
        "unlabelled": unlabelled,
    }


def check_classes(rows: Sequence[Row], test: Sequence[Row]) -> None:
    classes = spellings(rows)
    if len(classes) < 2:
        found = (
            f"only the label {rows[0].name!r}" if rows else "no row with both a text and a label"
        )
        raise UserError(f"the data has {found}. Two classes are needed: check label_column.")
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"the data has {len(classes):,} labels; the limit is {MOST_CLASSES:,}. Check "
            "label_column."
        )
    if unseen := [names[0] for key, names in spellings(test).items() if key not in classes]:
        raise UserError(
            f"the test file has labels that training lacks: {', '.join(map(repr, unseen[:10]))}. "
            "No model could predict them. Add training rows for them, or remove those test rows."
        )


def main() -> None:
    settings = params.load(Params)
    raw = {}
    for part in ("train", "test", "unlabelled"):
        path = RAW / f"{part}.parquet"
        raw[part] = to_rows(
            list(zip(read_column(path, "name"), read_column(path, "text"), strict=True))
        )
    check_classes(usable(raw["train"]), usable(raw["test"]))
    parts = divide(raw, settings.dataset, settings.split)
    if not parts["validation"]:
        raise UserError(
            "no class has enough different texts to hold any out. Add rows, or check label_column."
        )

    classes = {key: names[0].strip() for key, names in spellings(parts["train"]).items()}
    numbers = {key: number for number, key in enumerate(classes)}
    seen = {row.key for row in usable(raw["train"])} if raw["test"] else set()
    for part, rows in parts.items():
        columns: dict[str, Any] = {"text": [row.text for row in rows]}
        columns["label"] = [numbers.get(fold(row.name), -1) for row in rows]
        if part == "test":
            columns["shared"] = [row.key in seen for row in rows]
        write_columns(DATA / f"{part}.parquet", columns)
    write_json(DATA / "classes.json", list(classes.values()))

    files = {"training": account(raw["train"], {row.key for row in usable(raw["test"])})}
    if raw["test"]:
        files["test"] = account(raw["test"], seen)
    written = spellings(usable(raw["train"]) + usable(raw["test"]))
    validated = spellings(parts["validation"])
    summary = {
        "files": files,
        "parts": {part: len(rows) for part, rows in parts.items()},
        "merged": [names for names in written.values() if len(names) > 1],
        "too_small": [name for key, name in classes.items() if key not in validated],
    }
    write_json(DATA / "summary.json", summary)
    sizes = ", ".join(f"{len(rows):,} {part}" for part, rows in parts.items() if rows)
    print(f"{len(classes)} classes; {sizes}.")


if __name__ == "__main__":
    run_stage(main)
