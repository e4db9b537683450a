"""The rows of a REST request and of its answer, in MLflow's protocol."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import UserError
from pipeline.production.predictor import (
    Columns,
    Predictor,
    no_texts,
    text_columns_among,
    texts_of,
)
from pipeline.text.tables.cells import EMPTY_LINE
from pipeline.text.tables.delimited import read_delimited
from pipeline.text.tables.packing import Source

MOST_CELLS = 5_000_000  # a request's texts times the model's classes
CELLS_AT_ONCE = 50_000  # writing more as JSON would hold up the other threads


class Reply(NamedTuple):
    status: int
    body: bytes
    texts: int = 0
    classes: Sequence[tuple[str, int]] = ()  # each with how often it was given


def refusal(message: str, status: int = 400) -> Reply:
    return Reply(status, json.dumps({"error_code": "BAD_REQUEST", "message": message}).encode())


class Responder:
    """From the body of a request to that of its answer."""

    def __init__(self, model: Predictor, version: str) -> None:
        self.model, self.ending = model, f'], "version": {json.dumps(version)}}}'
        self.interface = model.interface(model.bundle)

    def __call__(self, body: bytes, is_csv: bool) -> Reply:
        own, most = self.interface.text_columns, MOST_CELLS // self.interface.width
        try:
            texts = texts_of(_read(body, is_csv, own), own)
            if len(texts) > most:
                return refusal(f"the request has over {most:,} texts, the limit. Send fewer.", 413)
            return self._answer(texts)
        except UserError as error:
            return refusal(str(error))

    def _answer(self, texts: list[str]) -> Reply:
        parts = []
        classes: dict[str, int] = {}
        step = max(CELLS_AT_ONCE // self.interface.width, 1)
        for first in range(0, len(texts), step):
            answers = self.model.answer(texts[first : first + step])
            parts.append(json.dumps(answers)[1:-1])
            for name in self.model.classes_in(answers):
                classes[name] = classes.get(name, 0) + 1
        body = '{"predictions": [' + ", ".join(parts) + self.ending
        return Reply(200, body.encode(), len(texts), list(classes.items()))


def _read(body: bytes, is_csv: bool, own: Sequence[str]) -> Columns:
    try:
        if is_csv:
            return csv_columns(body.decode(), own)
        return json_columns(json.loads(body))
    except (ValueError, RecursionError) as error:
        raise UserError(f"the body cannot be read: {error}") from None


def json_columns(body: Any) -> Columns:
    """From any of the protocol's four JSON forms."""
    match body:
        case {"dataframe_split": {"columns": list(names), "data": list(rows)}}:
            if all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return {str(name): [row[n] for row in rows] for n, name in enumerate(names)}
        case {"inputs": given} | {"instances": given} | {"dataframe_records": given}:
            if isinstance(given, dict):
                return {name: x if isinstance(x, list) else [x] for name, x in given.items()}
            rows = given if isinstance(given, list) else [given]
            if rows and all(isinstance(row, dict) for row in rows):
                return {name: [row.get(name) for row in rows] for name in rows[0]}
            return {"text": rows}
    raise UserError('the body has none of the known forms. Send {"inputs": {"text": ["..."]}}.')


@dataclass(frozen=True)
class _Body(Source):
    text: str = ""

    def __str__(self) -> str:
        return "the request"

    def lines(self, encoding: str) -> Iterator[str]:
        return io.StringIO(self.text.removeprefix("\ufeff"), newline=None)


def csv_columns(text: str, own: Sequence[str]) -> Columns:
    """The text columns, read as those of a .csv file are."""
    header, rows = _table(_Body(Path("request.csv"), text=text), own)
    names = text_columns_among(tuple(header), tuple(own))
    places = {name: header.index(name) for name in names}
    columns: dict[str, list[str]] = {name: [] for name in places}
    for row in rows:
        if row is EMPTY_LINE:
            continue
        for name, place in places.items():
            columns[name].append(row[place] if place < len(row) else "")
    return columns


def _table(body: Source, own: Sequence[str]) -> Any:
    for wanted in (own, ["text"]):
        with suppress(UserError):  # of the header; a faulty row is found only as it is read
            return read_delimited(body, wanted, "utf-8", True)
    raise no_texts(own)
