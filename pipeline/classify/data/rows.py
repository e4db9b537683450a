"""A row of the data before it is split, and which texts count as equal."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

from pipeline.classify.data.splits import read_column, write_columns
from pipeline.text.folding import fold

_LINK = re.compile(r"(?:https?://|www\.)\S+")
_NAME = re.compile(r"@(?<!\w@)\w+")  # not the middle of an address
_RETWEET = re.compile(r"^(?:\W*rt\b)+")
_MARKS = regex.compile(r"[\p{P}\s]+")
_ASCII_MARKS = bytes(n for n in range(128) if _MARKS.match(chr(n)))


class Row(NamedTuple):
    labels: tuple[str, ...] | None  # as they are written; None if nobody labelled the row
    text: str
    group: str = ""  # its user, film or thread
    time: float = 0.0

    @property
    def usable(self) -> bool:
        return self.labels is not None and bool(self.text.strip())


def twin_key(text: str) -> bytes:
    """Equal for texts that differ only in case, spacing, punctuation, links, @names or "RT"."""
    bare = folded = fold(text)
    if "://" in bare or "www." in bare:
        bare = _LINK.sub(" ", bare)
    if "@" in bare:
        bare = _NAME.sub(" ", bare)
    bare = _RETWEET.sub("", bare)
    if not bare.isascii():
        bare = _MARKS.sub("", bare)
    letters = bare.encode(errors="replace").translate(None, _ASCII_MARKS)
    return hashlib.sha1(letters or folded.encode(errors="replace")).digest()[:16]


def short_keys(keys: Sequence[bytes]) -> np.ndarray:
    """Four bytes of each key: enough to recognise a training text, and too few to recover it."""
    return np.frombuffer(b"".join(key[:4] for key in keys), "<u4")


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    write_columns(path, {name: [row[n] for row in rows] for n, name in enumerate(Row._fields)})


def read_rows(path: Path) -> list[Row]:
    labels, *others = (read_column(path, name) for name in Row._fields)
    return list(map(Row, (None if names is None else tuple(names) for names in labels), *others))
