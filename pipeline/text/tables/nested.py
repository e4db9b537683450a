"""Dotted names, such as `data.text` or `answers.0.label`, that reach into a cell of JSON."""

import json
from collections.abc import Sequence
from typing import Any

from pipeline.errors import UserError
from pipeline.text.folding import fold
from pipeline.text.tables.cells import EMPTY_LINE, Found, Rows, as_text


def with_nested(where: str, names: list[str], rows: Rows, wanted: Sequence[str]) -> Found:
    """The table, with one more column for each wanted name that leads into one of its own."""
    folded = [fold(name) for name in names]
    paths = {name: fold(name).split(".") for name in wanted if fold(name) not in folded}
    paths = {name: path for name, path in paths.items() if path[0] in folded}
    if not paths:
        return names, rows

    def longer_rows() -> Rows:
        missing = set(paths)
        for row in rows:
            if row is EMPTY_LINE:
                yield row
                continue
            cells = (row + [""] * len(names))[: len(names)]
            for name, (column, *steps) in paths.items():
                value = _reach(cells[folded.index(column)], steps)
                if value is not None:
                    missing.discard(name)
                cells.append(as_text(value))
            yield cells
        if missing:
            raise UserError(
                f"{where}: no row has anything at {min(missing)!r}. Join keys, and places in a "
                "list from 0, with dots, as in data.text or answers.0.label."
            )

    return [*names, *paths], longer_rows()


def _reach(cell: str, steps: Sequence[str]) -> Any:
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        return None
    for step in steps:
        if isinstance(value, dict):
            value = {fold(key): inner for key, inner in value.items()}.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
