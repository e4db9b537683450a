"""From cells to labels: one or several a row, and which spellings are one class."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pipeline.classify.data.rows import Row
from pipeline.classify.data.settings import Layout
from pipeline.classify.targets.names import class_key, shown
from pipeline.errors import UserError

Labels = tuple[str, ...] | None
MOST_CLASSES = 2000
YES, NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n", ""}
LITERAL = "If each different cell is a class, give --literal-labels (dataset.literal_labels)."
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?")


def spellings(rows: Iterable[Row]) -> dict[str, list[str]]:
    """For each class, the ways in which its label is written, commonest first."""
    counts = Counter(name for row in rows for name in row.labels or ())
    found = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        found[class_key(name)].append(name)
    return dict(sorted(found.items()))


def is_multi_label(rows: Iterable[Row], layout: Layout) -> bool:
    return (
        bool(layout.label_separator)
        or len(layout.label_column) > 1
        or any(row.labels is not None and len(row.labels) != 1 for row in rows)
    )


def from_cells(cells: Sequence[tuple[str, ...]], layout: Layout, where: str) -> list[Labels]:
    """Each row's labels, from its cells in the label columns."""
    if len(layout.label_column) > 1:
        meanings = {row: _from_flags(row, layout.label_column, where) for row in set(cells)}
    else:
        meanings = {row: _from_cell(row[0], layout) for row in set(cells)}
    return [meanings[row] for row in cells]


def _from_flags(cells: Sequence[str], names: Sequence[str], where: str) -> Labels:
    flags = list(map(class_key, cells))
    for name, flag in zip(names, flags, strict=True):
        if flag not in YES | NO:
            raise UserError(
                f"{where}: column {name!r} holds {flag[:40]!r}. With several label columns, each "
                "holds 0 or 1. Fix the cell, or name one label column."
            )
    chosen = tuple(name for name, flag in zip(names, flags, strict=True) if flag in YES)
    return chosen if any(flags) else None


def _from_cell(cell: str, layout: Layout) -> Labels:
    names = None if layout.literal_labels else _listed(cell.strip())
    if names is None and layout.label_separator:
        names = cell.split(layout.label_separator)
    if names is None:
        return (cell,) if class_key(cell) else None
    return tuple({class_key(name): name.strip() for name in names if class_key(name)}.values())


def _listed(cell: str) -> list[str] | None:
    """A list as JSON writes it, or as pandas writes one into a CSV."""
    for parse in (json.loads, ast.literal_eval) if cell.startswith("[") else ():
        with suppress(ValueError, SyntaxError, RecursionError, TypeError):
            if isinstance(found := parse(cell), list):
                return [str(name) for name in found if name is not None]
    return None


def check_classes(rows: Sequence[Row], layout: Layout) -> None:
    """Refuse a label column that holds something other than classes."""
    classes, column = spellings(rows), layout.label_column[0]
    if not (layout.literal_labels or is_multi_label(rows, layout)):
        _refuse_scores(list(classes), len(rows), column)
        _refuse_joined(list(classes), column)
    if len(classes) < 2:
        found = "no row with both a text and a label"
        if classes:
            found = f"only the label {next(iter(classes.values()))[0]!r}"
        raise UserError(f"the data has {found}. Two classes are needed: check label_column.")
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"the data has {len(classes):,} labels; the limit is {MOST_CLASSES:,}. Check "
            "label_column."
        )


def _refuse_scores(keys: Sequence[str], rows: int, column: str) -> None:
    """Stars and half stars are classes. Many fine or seldom repeated numbers are not."""
    numbers = [key for key in keys if _NUMBER.fullmatch(key)]
    fine = any(re.search(r"[.,](?!50*$)\d*[1-9]", key) for key in numbers)
    scattered = len(numbers) > 25 and rows < 3 * len(numbers)
    if len(numbers) > max(11, 0.9 * len(keys)) and (fine or scattered):
        raise UserError(
            f"column {column!r} looks like scores, not classes: it has {len(numbers):,} different "
            f"numbers, such as {' and '.join(numbers[:2])}. Cut them into a few classes, or name "
            f"another column. {LITERAL}"
        )


def _refuse_joined(keys: Sequence[str], column: str) -> None:
    known = set(keys)
    for separator in ",;|":
        for key in keys:
            if separator in key and known & set(map(class_key, key.split(separator))):
                raise UserError(
                    f"column {column!r} looks like several labels a row, as in {key[:60]!r}. If "
                    f"it is, give --label-separator '{separator}' (dataset.label_separator). "
                    f"{LITERAL}"
                )


def unknown_labels(rows: Sequence[Row], classes: Iterable[str], where: str) -> Counter[str]:
    """How often each label that training lacks stands in held-out rows. Most may not be such."""
    known = set(map(class_key, classes))
    names = [name for row in rows for name in row.labels or ()]
    unknown = Counter(shown(name) for name in names if class_key(name) not in known)
    if unknown.total() > len(names) / 2:
        examples = ", ".join(repr(name[:40]) for name, _ in unknown.most_common(5))
        raise UserError(
            f"most labels of {where} are not among the training labels: {examples}. Write them "
            "as training does, or check the label column."
        )
    return unknown
