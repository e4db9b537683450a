"""fastText's lines: a text, with a word `__label__name` for each of its labels."""

import csv
import itertools
import re
from collections.abc import Sequence

from pipeline.text.tables.cells import EMPTY_LINE, Found, as_text
from pipeline.text.tables.headers import HEADER_WITHIN, names_all
from pipeline.text.tables.packing import Source
from pipeline.text.tables.separators import SEPARATORS

LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]*")


def is_fasttext(source: Source, wanted: Sequence[str], encoding: str, header: bool) -> bool:
    """A table's label column may hold the same prefix, and is then still a table."""
    top = list(itertools.islice(filter(str.strip, source.lines(encoding)), HEADER_WITHIN))
    if source.suffix in (".csv", ".tsv"):
        return header and bool(top and re.match(r"__label__[^\s,;|]+\s", top[0]))
    above = list(itertools.takewhile(lambda line: not LABEL.search(line), top))
    readings = (row for s in SEPARATORS for row in csv.reader(above, delimiter=s))
    return len(above) < len(top) and not any(names_all(row, wanted) for row in readings)


def read_fasttext(source: Source, encoding: str) -> Found:
    return ["label", "text"], map(_row, source.lines(encoding))


def _row(line: str) -> list[str]:
    if not line.strip():
        return EMPTY_LINE
    labels = list(dict.fromkeys(LABEL.findall(line)))
    return [as_text(labels) if len(labels) > 1 else "".join(labels), LABEL.sub("", line).strip()]
