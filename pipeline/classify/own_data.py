"""A user's labelled texts, from a table or from a folder per class."""

from pathlib import Path

from pipeline.classify.params import Dataset
from pipeline.errors import UserError
from pipeline.text.decoding import read_lines
from pipeline.text.tables import read_table

MOST_ROWS = 2_000_000


def read_labelled(path: Path, settings: Dataset) -> list[tuple[str, str]]:
    """(label, text) for every row, whether or not it is usable."""
    if path.is_dir():
        return _from_folders(path, settings.encoding)
    table = read_table(path, [settings.label_column, settings.text_column], settings.encoding)
    label, text = table.columns
    if label == text:
        raise UserError("the text column and the label column are the same. Name two columns.")
    rows = []
    for row in table.rows:
        # JSON can hold half of a surrogate pair, which no UTF-8 file can.
        rows.append(
            (
                row[label].encode(errors="replace").decode(),
                row[text].encode(errors="replace").decode(),
            )
        )
        if len(rows) > MOST_ROWS:
            raise UserError(f"{path} has over {MOST_ROWS:,} rows, the limit. Take a sample.")
    return rows


def _from_folders(path: Path, encoding: str) -> list[tuple[str, str]]:
    rows = []
    for file in sorted(path.rglob("*"), key=lambda file: file.parts):
        parts = file.relative_to(path).parts
        hidden = any(
            part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini")
            for part in parts
        )
        if file.is_file() and not hidden:
            rows.append((parts[0] if len(parts) > 1 else "", "".join(read_lines(file, encoding))))
    if not any(label for label, _ in rows):
        raise UserError(
            f"{path} holds no texts. It needs a folder per class, with a file per text."
        )
    return rows
