"""Opening a user's text file."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from pipeline.errors import UserError


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(
            f"{encoding!r} is no encoding; try utf-8, utf-16, cp1252 or cp949"
        ) from None
    return encoding


Encoding = Annotated[str, AfterValidator(_known)]


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The file's lines, each ending in a plain newline whatever the file uses, without a BOM."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with path.open(encoding=codec) as file:
            for number, line in enumerate(file):
                if number == 0 and "\0" in line[:2]:  # UTF-16 is valid in many an encoding
                    raise UnicodeError
                yield line
    except (UnicodeError, LookupError):
        raise UserError(
            f"{path} is not {encoding} text. Save it as UTF-8, or set `encoding` (in "
            "params.yaml, or --encoding) to the one that it uses, such as cp1252, cp949 or "
            "utf-16."
        ) from None
