"""A row of the data before it is split, and which texts count as equal."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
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
# Punctuation that carries meaning: in a number, in a smiley, and in C# or F#.
_MEANINGFUL = re.compile(
    r"""(?=[-\u2013\d.:;=()*_#])(?:
      (?:(?<![\w-])[-\u2013][$€£]?)? (?:(?<![\w.])\.)? \d+ (?:[-\u2013.,:/ ]\d+)* (?:\ ?%)?
    | [:;=] ['-]? (?:[()\[\]/\\*]+|[dp]) (?![\w/])
    | (?<!\S) [()]-?[:;] (?!\S) | \){2,} | \({2,} | [-*;]_+[-*;] | (?<=\b[a-z])\#(?!\w)
    )""",
    re.VERBOSE,
)
BARE = 16  # bytes at the start of a key, which follow from the text without any punctuation
_WITH_MARKS = b"\xff" * 4  # opens a record of keys; one of release 0.3.0 opens with its least key


class Row(NamedTuple):
    labels: tuple[str, ...] | None  # as they are written; None if nobody labelled the row
    text: str
    group: str = ""  # its user, film or thread
    time: float = 0.0
    number: int = 0  # in the user's file, from 1 under the header, counting blank rows
    others: str = ""  # the file's other columns, as a JSON object

    @property
    def usable(self) -> bool:
        return self.labels is not None and bool(self.text.strip())

    @property
    def other_columns(self) -> dict[str, str]:
        return dict(json.loads(self.others or "{}"))


def twin_key(text: str) -> bytes:
    """Equal for texts that differ only in case, spacing, punctuation, links, @names or "RT".

    Punctuation that carries meaning, as in "-5%" or "great :(", adds four bytes to the key.
    """
    bare = folded = fold(text)
    if "://" in bare or "www." in bare:
        bare = _LINK.sub(" ", bare)
    if "@" in bare:
        bare = _NAME.sub(" ", bare)
    bare = _RETWEET.sub("", bare)
    marks = _MEANINGFUL.findall(bare)
    if not bare.isascii():
        bare = _MARKS.sub("", bare)
    letters = bare.encode(errors="replace").translate(None, _ASCII_MARKS)
    key = hashlib.sha1(letters or folded.encode(errors="replace")).digest()[:BARE]
    if all(map(str.isdecimal, marks)):
        return key
    return key + hashlib.sha1("\n".join(marks).replace(" %", "%").encode()).digest()[:4]


def short_keys(keys: Iterable[bytes]) -> np.ndarray:
    """Four bytes for each key: enough to recognise a training text, and too few to recover it."""
    found = (int.from_bytes(key[:4], "little") ^ int.from_bytes(key[BARE:]) for key in keys)
    return np.fromiter(found, "<u4")


def record_of(keys: Iterable[bytes]) -> bytes:
    """What a saved model keeps of its training texts."""
    return _WITH_MARKS + np.unique(short_keys(keys)).tobytes()


def in_record(record: bytes, texts: Iterable[str]) -> np.ndarray:
    """Which texts the record has, twins included. Release 0.3.0 ignored all punctuation."""
    length = None if record.startswith(_WITH_MARKS) else BARE
    known = np.frombuffer(record.removeprefix(_WITH_MARKS), "<u4")
    return np.isin(short_keys(twin_key(text)[:length] for text in texts), known)


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    write_columns(path, {name: [row[n] for row in rows] for n, name in enumerate(Row._fields)})


def read_rows(path: Path) -> list[Row]:
    labels, *others = (read_column(path, name) for name in Row._fields)
    return list(map(Row, (None if names is None else tuple(names) for names in labels), *others))
