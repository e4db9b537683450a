"""JSON objects, one a line or all in one array."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from pipeline.errors import UserError
from pipeline.text.folding import fold
from pipeline.text.tables.cells import Found, Rows, as_text
from pipeline.text.tables.packing import Source

Object = dict[str, Any]
FIX = "Write one whole object a line, or one array of objects."


def read_json(source: Source, encoding: str) -> Found:
    objects: Callable[[], Iterable[Object]] = partial(_lines, source, encoding)
    if next(filter(str.strip, source.lines(encoding)), "").lstrip().startswith("["):
        objects = _array(source, encoding).__iter__

    top = list(itertools.islice(objects(), 2))
    if len(top) == 1 and top[0] and all(isinstance(v, list | dict) for v in top[0].values()):
        raise UserError(
            f"{source} is one object that holds the whole table. {FIX} In pandas, that is "
            "to_json(orient='records')."
        )
    keys = dict.fromkeys(itertools.chain.from_iterable(objects()))  # any row may bring a new one
    folded = {key: fold(key) for key in keys}
    names: dict[str, str] = {}
    for key in keys:
        names.setdefault(folded[key], as_text(key))

    def rows() -> Rows:
        for value in objects():
            cells = {folded[key]: as_text(cell) for key, cell in value.items()}
            yield [cells.get(name, "") for name in names]

    return list(names.values()), rows()


def _lines(source: Source, encoding: str) -> Iterator[Object]:
    for number, line in enumerate(source.lines(encoding), 1):
        if line.strip():
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                value = line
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
