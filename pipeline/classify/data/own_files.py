"""A user's labelled texts, from a table or a folder."""

import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.classify.data.label_cells import from_cells
from pipeline.classify.data.rows import Row
from pipeline.classify.data.settings import Dataset
from pipeline.classify.targets.names import class_key
from pipeline.errors import UserError
from pipeline.text.folding import fold
from pipeline.text.recipe import joined
from pipeline.text.tables import Table, read_table

MOST_ROWS = 2_000_000
LONGEST_OTHER = 1000  # characters that are kept of a cell in any other column
MARKS = {
    "train": ("train", "training", "trn"),
    "validation": ("dev", "validation", "val", "valid", "development", "eval"),
    "test": ("test", "testing", "tst"),
}
VERDICTS = {"accept", "reject", "ignore"}  # on a suggested label, in Prodigy's column `answer`


def read_files(
    paths: Mapping[str, Path],
    settings: Dataset,
    *,
    multi_label: bool = False,
    other_columns: bool = False,
) -> dict[str, list[Row]]:
    """Every row of each split, whether or not it is usable.

    An empty list means "not labelled", unless the task is known or shown to be `multi_label`.
    """
    files: dict[str, list[Row]] = {}
    marks: list[str] = []
    for split, path in paths.items():
        files[split], marks = _read(path, settings, other_columns)
    declared = multi_label or settings.label_separator or len(settings.label_column) > 1
    if not (declared or any(len(row.labels or ()) > 1 for x in files.values() for row in x)):
        for rows in files.values():
            rows[:] = [row._replace(labels=None) if row.labels == () else row for row in rows]
    for split, rows in files.items():
        if not any(row.usable for row in rows):
            raise UserError(
                f"{paths[split]} has no row with both a text and a label. Check its columns."
            )
    return _by_mark(files["train"], marks, paths["train"]) if settings.split_column else files


def _read(path: Path, settings: Dataset, other_columns: bool) -> tuple[list[Row], list[str]]:
    """The rows, and their cells in the split column."""
    if path.is_dir() and not any(path.rglob("*.parquet")):  # a folder per class has no columns
        settings = settings.model_copy(update={"text_column": ["text"], "label_column": ["label"]})
    if set(map(fold, settings.text_column)) & set(map(fold, settings.label_column)):
        raise UserError("the text column and the label column are the same. Name two columns.")
    optional = (settings.group_column, settings.time_column, settings.split_column)
    roles = [settings.text_column, settings.label_column, *([x] if x else [] for x in optional)]
    wanted = [name for role in roles for name in role]
    table = read_table(path, wanted, settings.encoding, header=settings.header)
    places = iter(table.columns)
    text, label, group, time, mark = (list(itertools.islice(places, len(role))) for role in roles)
    others = [n for n in range(len(table.header)) if n not in text + label]
    answer = [n for n in others if fold(table.header[n]) == "answer"]

    rows, cells = [], []
    moments: list[str] = []
    marks: list[str] = []
    answers: list[str] = []
    for number, row in table.numbered:
        words, unit = joined([row[n] for n in text]), class_key(row[group[0]]) if group else ""
        rest = _as_json(table, row, others) if other_columns and others else ""
        rows.append(Row(None, words, unit, 0.0, number, rest))
        cells.append(tuple([row[n] for n in label]))
        for column, found in ((time, moments), (mark, marks), (answer, answers)):
            if column:
                found.append(row[column[0]])
        if len(rows) > MOST_ROWS:
            raise UserError(f"{path} has over {MOST_ROWS:,} rows, the limit. Take a sample.")

    def place(index: int) -> str:
        return f"{path}, data row {rows[index].number}"

    # A row with no text, such as a line of totals, is left out whatever its label cell holds.
    blank = ("",) * len(label)
    cells = [cell if row.text.strip() else blank for row, cell in zip(rows, cells, strict=True)]
    names = from_cells(cells, settings, place)
    for index in _not_accepted(answers, path):
        names[index] = None
    rows = [Row(name, *row[1:]) for name, row in zip(names, rows, strict=True)]
    return (_with_times(rows, moments, settings, path) if time else rows), marks


def _as_json(table: Table, row: Sequence[str], columns: Sequence[int]) -> str:
    return json.dumps(
        {table.header[n]: row[n][:LONGEST_OTHER] for n in columns}, ensure_ascii=False
    )


def _not_accepted(answers: Sequence[str], path: Path) -> list[int]:
    if not set() < set(map(fold, set(answers))) - {""} <= VERDICTS:
        return []
    found = [index for index, answer in enumerate(answers) if fold(answer) != "accept"]
    if found:
        print(
            f"{path}: {len(found):,} rows count as unlabelled: their `answer` is not `accept`.",
            file=sys.stderr,
        )
    return found


def _with_times(rows: list[Row], cells: Sequence[str], settings: Dataset, path: Path) -> list[Row]:
    """A row that is left out anyway needs no time."""
    from pipeline.text.dates import read_times

    usable = [index for index, row in enumerate(rows) if row.usable]
    if not usable:
        return rows

    def place(n: int) -> str:
        return f"{path}, column {settings.time_column!r}, data row {rows[usable[n]].number}"

    times = read_times([cells[n] for n in usable], place, settings.time_format, settings.day_first)
    for index, time in zip(usable, times.tolist(), strict=True):
        rows[index] = rows[index]._replace(time=time)
    return rows


def _by_mark(rows: Sequence[Row], marks: Sequence[str], path: Path) -> dict[str, list[Row]]:
    meanings = {mark: split for split, known in MARKS.items() for mark in known}
    splits: dict[str, list[Row]] = {split: [] for split in MARKS}
    for row, mark in zip(rows, marks, strict=True):
        if row.usable and fold(mark) not in meanings:
            raise UserError(
                f"{path}, data row {row.number}: {mark[:40]!r} is no split. Write train, dev or "
                "test in the split column."
            )
        splits[meanings.get(fold(mark), "train")].append(row)
    if not any(row.usable for row in splits["train"]):
        raise UserError(f"{path} has no labelled row that is marked train. Check split_column.")
    for split in ("validation", "test"):
        if not any(row.usable for row in splits[split]):  # such as a competition's test rows
            splits["train"] += splits.pop(split)
    return splits
