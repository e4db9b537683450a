"""Folders: of Parquet parts, or with a folder per class and a file per text."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from pipeline.errors import UserError
from pipeline.text.decoding import read_lines, well_formed
from pipeline.text.tables import parquet
from pipeline.text.tables.cells import Found, Rows
from pipeline.text.tables.headers import names_all
from pipeline.text.tables.packing import NOTES, Source, hidden

SPLIT = re.compile(r"(train|test|validation|valid|val|dev)\b")
TABLES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".arrow"}


def read_folder(path: Path, wanted: Sequence[str], encoding: str) -> Found:
    files = [file.relative_to(path) for file in _walk(path, set(path.resolve().parents))]
    if any(file.suffix.lower() in parquet.SUFFIXES for file in files):
        return parquet.read_parquet(_parts(path, files), encoding)
    data = [file for file in files if not NOTES.fullmatch(file.name)]
    tables = [file for file in data if TABLES & {suffix.lower() for suffix in file.suffixes}]
    if tables and len(tables) >= len(data) / 2:
        raise UserError(
            f"{path} holds tables, such as {tables[0]}, and not a file for each text. Name one "
            "table, or join them into one."
        )
    labels = [file.parts[0] if len(file.parts) > 1 else "" for file in files]
    if not any(labels) and not (files and names_all(["text"], wanted)):
        raise UserError(
            f"{path} holds no texts. It needs a folder per class, with a file per text."
        )

    def rows() -> Rows:
        for label, file in zip(labels, files, strict=True):
            yield [well_formed(label), "".join(read_lines(path / file, encoding))]

    return ["label", "text"], rows()


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Follows links, but for those that lead back up."""
    real = folder.resolve()
    if real in above:
        return
    for child in sorted(folder.iterdir(), key=lambda child: child.name):
        if hidden([child.name]):
            continue
        if child.is_dir():
            yield from _walk(child, above | {real})
        elif child.is_file():
            yield child
        elif child.is_symlink():
            raise UserError(f"{child} is a link that leads nowhere. Fix it or remove it.")


def _parts(path: Path, files: list[Path]) -> dict[Source, dict[str, str]]:
    """Spark and Hive mark what is not data with an underscore, as in _SUCCESS and _temporary."""
    data = [
        file
        for file in files
        if not any(part.startswith("_") and "=" not in part for part in file.parts)
        and not (NOTES.fullmatch(file.name) or file.suffix == ".json")
    ]
    if others := [file for file in data if file.suffix.lower() not in parquet.SUFFIXES]:
        raise UserError(f"{path} holds Parquet parts and also {others[0]}. Move one kind out.")
    splits = {found[1] for file in data for part in file.parts if (found := SPLIT.match(part))}
    if len(splits) > 1:
        raise UserError(
            f"{path} holds several splits ({', '.join(sorted(splits))}), which would be mixed. "
            "Name one file, or a folder with the parts of one split."
        )
    return {Source(path / file): _partition(file) for file in data}


def _partition(file: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part)
    return {
        unquote(name): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
