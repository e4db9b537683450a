"""From cells to labels. A cell that holds a structure is read as one, or refused."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pipeline.classify.data.settings import Layout
from pipeline.classify.targets.names import class_key
from pipeline.errors import UserError
from pipeline.text.numbers import Place, is_number, read_numbers

Labels = tuple[str, ...] | None
YES, NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n", ""}
LITERAL = "If each different cell is a class, give --literal-labels (dataset.literal_labels)."
_STRUCTURE = re.compile(
    r"""\[.*\]|\{.*\}|[\[{(]\s*['"\[{].*|\w*\(\s*['"\[{].*|\([\d.\s]+,[\d.,\s]*\)""", re.S
)
_ITEM = r"""'[^'\\]*'|"[^"\\]*"|[-+\d.e]++|True|False"""
_NUMPY = re.compile(rf"\[\s*(?:{_ITEM})(?:\s+(?:{_ITEM}))+\s*\]")  # it prints no commas


def from_cells(cells: Sequence[tuple[str, ...]], layout: Layout, place: Place) -> list[Labels]:
    """Each row's labels, from its cells in the label columns. A score is its one label."""
    if layout.target == "score":
        return _scores([row[0] for row in cells], layout, place)
    meanings: dict[tuple[str, ...], Labels] = {}
    lists: dict[int, list[str]] = {}  # by the index of the first row that has each
    for index, row in enumerate(cells):
        if row in meanings:
            continue
        if len(row) > 1:
            meanings[row] = _from_flags(row, layout.label_column, place(index))
        elif not layout.literal_labels and _STRUCTURE.fullmatch(row[0].strip()):
            lists[index] = _listed(row[0].strip(), place(index))
            meanings[row] = _once_each(lists[index])
        elif layout.label_separator:
            meanings[row] = _once_each(row[0].split(layout.label_separator))
        else:
            meanings[row] = row if class_key(row[0]) else None
    _refuse_vectors(lists, place)
    return [meanings[row] for row in cells]


def _scores(cells: Sequence[str], layout: Layout, place: Place) -> list[Labels]:
    filled = [index for index, cell in enumerate(cells) if cell.strip()]
    written = [cells[index] for index in filled]
    numbers = read_numbers(written, lambda n: place(filled[n]), layout.decimal_mark)
    found: list[Labels] = [None] * len(cells)
    for index, number in zip(filled, numbers, strict=True):
        found[index] = (repr(number),)
    return found


def _once_each(names: Sequence[str]) -> tuple[str, ...]:
    return tuple({class_key(name): name.strip() for name in names if class_key(name)}.values())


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


def _listed(cell: str, where: str) -> list[str]:
    """From a list of names, an object of names with 0 or 1, or Label Studio's `choices`."""
    value = _parsed(cell)
    if isinstance(value, dict) and list(value) == ["choices"]:
        value = value["choices"]
    elif isinstance(value, dict) and all(flag in (0, 1) for flag in value.values()):
        value = [name for name, flag in value.items() if flag]
    if isinstance(value, list | tuple | set) and all(
        isinstance(name, str | int | float | None) for name in value
    ):
        names = [str(name) for name in value if name is not None]
        return sorted(names) if isinstance(value, set) else names
    raise UserError(
        f"{where}: the label {cell[:60]!r} is a structure, but no plain list of labels. Export a "
        'flat table, whose label column holds a name or a list such as ["a", "b"]. In JSON, a '
        f"dotted name such as --label-column label.name reaches inside. {LITERAL}"
    )


def _parsed(cell: str) -> Any:
    """As JSON, Python or NumPy writes it, or else None."""
    if _NUMPY.fullmatch(cell):
        cell = f"[{', '.join(re.findall(_ITEM, cell))}]"
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
            return parse(cell)
    return None


def _refuse_vectors(lists: dict[int, list[str]], place: Place) -> None:
    """[0, 1, 0] and [0.2, 0.8] have a number for each class. [3, 7] has the ids of two."""
    keys = {index: list(map(class_key, names)) for index, names in lists.items() if names}
    flags = {"0", "1", "true", "false"}
    values = {key for names in keys.values() for key in names}
    if len({len(names) for names in keys.values()}) != 1 or not all(
        key in flags or is_number(key) for key in values
    ):
        return
    index, first = next(iter(keys.items()))
    repeats = any(len(set(names)) < len(names) for names in keys.values())
    if len(first) > 1 and (repeats or values <= flags or any("." in key for key in values)):
        raise UserError(
            f"{place(index)}: [{', '.join(first[:10])}] has a number for each class, and not the "
            "names of labels. Write the names, or make a column of 0 and 1 for each label and "
            "repeat --label-column."
        )
