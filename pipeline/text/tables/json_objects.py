"""JSON objects, one a line or all in one array."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from pipeline.errors import UserError
from pipeline.text.folding import fold
from pipeline.text.tables.cells import EMPTY_LINE, Found, Rows, as_text
from pipeline.text.tables.packing import Source

Object = dict[str, Any]
FIX = "Write one whole object a line, or one array of objects."


def read_json(source: Source, encoding: str) -> Found:
    objects: Callable[[], Iterable[Object | None]] = partial(_lines, source, encoding)
    if next(filter(str.strip, source.lines(encoding)), "").lstrip().startswith("["):
        objects = _array(source, encoding).__iter__

    top = list(itertools.islice(filter(None, objects()), 2))
    if len(top) == 1 and _holds_the_table(top[0]):
        raise _one_object(source, top[0])
    every_key = itertools.chain.from_iterable(filter(None, objects()))  # any row may bring one
    keys = dict.fromkeys(every_key)
    folded = {key: fold(key) for key in keys}
    names: dict[str, str] = {}
    for key in keys:
        names.setdefault(folded[key], as_text(key))

    def rows() -> Rows:
        for value in objects():
            if value is None:
                yield EMPTY_LINE
                continue
            cells = {folded[key]: as_text(cell) for key, cell in value.items()}
            yield [cells.get(name, "") for name in names]

    return list(names.values()), rows()


def _holds_the_table(value: Object) -> bool:
    nested = [cell for cell in value.values() if isinstance(cell, list | dict)]
    has_rows = any(isinstance(cell, list) and cell and type(cell[0]) is dict for cell in nested)
    return has_rows or len(nested) == len(value)


def _one_object(source: Source, value: Object) -> UserError:
    keys = ", ".join(repr(key[:40]) for key in itertools.islice(value, 5))
    return UserError(
        f"{source} is one JSON object, with the keys {keys}, and not an object for each row. {FIX} "
        "In pandas, that is to_json(orient='records')."
    )


def _lines(source: Source, encoding: str) -> Iterator[Object | None]:
    """None stands for an empty line."""
    for number, line in enumerate(source.lines(encoding), 1):
        if not line.strip():
            yield None
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            value = line
            if number == 1 and line.startswith("{"):  # perhaps one object, over many lines
                with suppress(ValueError, RecursionError):
                    raise _one_object(source, json.loads("".join(source.lines(encoding)))) from None
        yield _object(value, source, "line", number)


def _array(source: Source, encoding: str) -> list[Object]:
    try:
        values = json.loads("".join(source.lines(encoding)))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{source} is not a whole JSON array ({error}). {FIX}") from None
    return [_object(value, source, "item", number) for number, value in enumerate(values, 1)]


def _object(value: Any, source: Source, unit: str, number: int) -> Object:
    if value is not None and not isinstance(value, dict):
        raise UserError(f"{source}, {unit} {number}: not a JSON object. {FIX}")
    return value or {}
