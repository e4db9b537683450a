"""Opening a user's text file."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated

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
    with path.open("rb") as file:
        yield from decode_lines(file, str(path), encoding)


def decode_lines(file: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with io.TextIOWrapper(file, encoding=codec) as text:
            for number, line in enumerate(text):
                if number == 0 and "\0" in line[:2]:  # UTF-16 is valid in many an encoding
                    raise UnicodeError
                yield line
    except (UnicodeError, LookupError):
        raise wrong_encoding(name, encoding) from None


def wrong_encoding(name: str, encoding: str) -> UserError:
    return UserError(
        f"{name} is not {encoding} text. Save it as UTF-8, or set `encoding` (in params.yaml, or "
        "--encoding) to the one that it uses, such as cp1252, cp949 or utf-16."
    )


def well_formed(text: str) -> str:
    """JSON and xlsx can hold half of a surrogate pair, which UTF-8 cannot. It becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
