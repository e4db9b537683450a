"""Parquet: one file, or the parts of one table."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pipeline.errors import UserError
from pipeline.text.decoding import wrong_encoding
from pipeline.text.tables.cells import Found, Rows, Unreadable, as_text
from pipeline.text.tables.packing import Source

SUFFIXES = (".parquet", ".pq")


def read_parquet(parts: dict[Source, dict[str, str]], encoding: str) -> Found:
    """Each part comes with the cells that its folders' names give to all its rows.

    pyarrow.dataset would read the folder `label=01` as 1, and drop a column that the first part
    lacks.
    """
    names: dict[str, None] = {}
    for source, constants in parts.items():
        with _opened(source) as file:
            own = file.schema_arrow.names
        if twice := [name for name in own if own.count(name) > 1]:
            raise UserError(f"{source} has two columns named {twice[0]!r}. Rename one.")
        names |= dict.fromkeys([*own, *constants])

    def rows() -> Rows:
        for source, constants in parts.items():
            with _opened(source) as file:
                classes = _class_names(file.schema_arrow)
                for batch in file.iter_batches(4096):
                    columns = [
                        _texts(
                            batch[name], f"{source}, column {name!r}", encoding, classes.get(name)
                        )
                        if name in batch.schema.names
                        else [constants.get(name, "")] * batch.num_rows
                        for name in names
                    ]
                    yield from map(list, zip(*columns, strict=True))

    return list(names), rows()


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import pyarrow
    from pyarrow import parquet

    with source.seekable() as file:
        try:  # Spark's old timestamps wrap around in nanoseconds
            yield parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
        except (pyarrow.ArrowException, OSError) as error:
            raise UserError(
                f"{source} is not a whole Parquet file ({str(error).strip()}). Save it again."
            ) from None


def _class_names(schema: Any) -> dict[str, dict[int, str]]:
    """Hugging Face's `datasets` stores classes as numbers, and their names in the metadata."""
    found = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for column, feature in features.items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if "names" in inner and column in schema.names:
                found[column] = dict(enumerate(inner["names"])) | {-1: ""}  # -1 is "not labelled"
    return found


def _named(value: Any, classes: dict[int, str]) -> Any:
    if isinstance(value, list):
        return [_named(item, classes) for item in value]
    return value if isinstance(value, dict) else classes.get(value, value)


def _texts(column: Any, where: str, encoding: str, classes: dict[int, str] | None) -> list[str]:
    if classes:
        return [as_text(_named(value, classes)) for value in column.to_pylist()]

    def decode(value: bytes) -> str:
        return value.decode(encoding)

    def singly(scalar: Any) -> str:
        try:
            value = scalar.as_py()
        except (OverflowError, ValueError):
            return _beyond_python(scalar, where)
        try:
            return as_text(value, decode)
        except UnicodeError:
            return Unreadable(as_text(value), not_text)

    try:
        return [as_text(value, decode) for value in column.to_pylist()]
    except (OverflowError, ValueError):
        not_text = wrong_encoding(where, encoding)
        return [singly(scalar) for scalar in column]


def _beyond_python(scalar: Any, where: str) -> str:
    """Python's dates end with the year 9999, and NumPy's do not."""
    import numpy as np
    from pyarrow import types

    if types.is_timestamp(scalar.type):
        moment = np.datetime64(scalar.value, scalar.type.unit)
        return f"{moment}Z" if scalar.type.tz else str(moment)
    if types.is_date32(scalar.type):
        return str(np.datetime64(scalar.value, "D"))
    return Unreadable("", UserError(f"{where}: a value is no valid {scalar.type}. Save it again."))
