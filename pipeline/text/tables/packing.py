"""A file's bytes, from the disk or from inside a .gz or a .zip."""

import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from pipeline.errors import UserError
from pipeline.text.decoding import decode_lines

MOST_UNPACKED = 2_000_000_000  # bytes
BEST_RATIO = 1032  # of gzip's compression
NOTES = re.compile(r"(read_?me|licen[cs]e)(\W.*)?|.*\.(md|pdf|html?|docx?)", re.IGNORECASE)
DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)


@dataclass(frozen=True)
class Source:
    """Can be opened again and again, as some formats take two passes."""

    path: Path
    inner: str = ""  # the table's name inside a packed file

    def __str__(self) -> str:
        return f"{self.path} ({self.inner})" if self.inner else str(self.path)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.inner or self.path.name).suffix.lower()

    def lines(self, encoding: str) -> Iterator[str]:
        with self._stream() as file:
            yield from decode_lines(file, str(self), encoding)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Parquet and xlsx are read out of order, which a packed stream is too slow for."""
        with self._stream() as file:
            if not self.inner:
                yield file
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                yield copy

    @contextmanager
    def _stream(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            file = stack.enter_context(self.path.open("rb"))
            if not self.inner:
                yield file
            elif self.path.suffix.lower() == ".gz":
                yield io.BufferedReader(_Unpacking(self.path, gzip.GzipFile(fileobj=file)))
            else:
                try:
                    member = stack.enter_context(zipfile.ZipFile(file).open(self.inner))
                except (RuntimeError, *DAMAGED):
                    raise UserError(
                        f"{self.path} has a password, or is packed in an unusual way. Unpack it."
                    ) from None
                yield io.BufferedReader(_Unpacking(self.path, member))


class _Unpacking(io.RawIOBase):
    """Turns the errors of a damaged file into one message."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self.file = path, file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self.file.readinto(buffer)
        except DAMAGED:
            raise _damaged(self.path) from None
        return count


def check_unpacked(name: str, size: int) -> None:
    if size > MOST_UNPACKED:
        raise UserError(
            f"{name} unpacks to over {MOST_UNPACKED / 1e9:g} GB, the limit. Take a sample, or "
            "save it as a CSV file that is not packed."
        )


def hidden(parts: Sequence[str]) -> bool:
    """What operating systems and editors leave beside a user's files."""
    litter = ("__MACOSX", "Thumbs.db", "desktop.ini")
    return any(part.startswith((".", "~$")) or part in litter for part in parts)


def source_of(path: Path) -> Source:
    """Goes by the name as given: the target of a link into a cache has no suffix."""
    if path.suffix.lower() == ".gz":
        _check_gzip(path)
        return Source(path, path.stem)
    if path.suffix.lower() != ".zip":
        return Source(path)
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {x.filename: x.file_size for x in archive.infolist() if not x.is_dir()}
    except DAMAGED:
        raise _damaged(path) from None
    files = {name: PurePosixPath(name) for name in sizes}
    tables = [n for n in sizes if not hidden(files[n].parts) and not NOTES.fullmatch(files[n].name)]
    if not tables:
        raise UserError(f"{path} holds no table. Name a file that does.")
    if len(tables) > 1:
        raise UserError(
            f"{path} holds {len(tables):,} files, such as {tables[0]} and {tables[1]}, and not "
            "one table. Unpack it, and name the file or the folder to read."
        )
    check_unpacked(str(path), sizes[tables[0]])  # zipfile reads no more than that
    return Source(path, tables[0])


def _check_gzip(path: Path) -> None:
    """A gzip file does not state its size. It is measured before anything of it is kept."""
    if path.stat().st_size * BEST_RATIO > MOST_UNPACKED:
        with gzip.open(path) as file:
            try:
                check_unpacked(str(path), file.seek(MOST_UNPACKED + 1))
            except DAMAGED:
                raise _damaged(path) from None


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is not a whole {path.suffix} file. Fetch it or pack it again.")
