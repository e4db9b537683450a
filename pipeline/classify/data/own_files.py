"""A user's labelled texts, from a table or a folder."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.classify.data import labels
from pipeline.classify.data.rows import Row
from pipeline.classify.data.settings import Dataset
from pipeline.errors import UserError
from pipeline.text.folding import fold
from pipeline.text.recipe import joined
from pipeline.text.tables import read_table

MOST_ROWS = 2_000_000


def read_files(paths: Mapping[str, Path], settings: Dataset) -> dict[str, list[Row]]:
    files = {split: read_labelled(path, settings) for split, path in paths.items()}
    for split, rows in files.items():
        if not any(row.usable for row in rows):
            raise UserError(
                f"{paths[split]} has no row with both a text and a label. Check its columns."
            )
    return files


def read_labelled(path: Path, settings: Dataset) -> list[Row]:
    """Every row, whether or not it is usable."""
    if path.is_dir() and not any(path.rglob("*.parquet")):  # a folder per class has no columns
        settings = settings.model_copy(update={"text_column": ["text"], "label_column": ["label"]})
    if set(map(fold, settings.text_column)) & set(map(fold, settings.label_column)):
        raise UserError("the text column and the label column are the same. Name two columns.")
    optional = ([name] if name else [] for name in (settings.group_column, settings.time_column))
    roles = [settings.text_column, settings.label_column, *optional]
    wanted = [name for role in roles for name in role]
    table = read_table(path, wanted, settings.encoding, header=settings.header)
    places = iter(table.columns)
    text, label, group, time = (list(itertools.islice(places, len(role))) for role in roles)

    texts, cells, groups, moments = [], [], [], []
    for row in table.rows:
        texts.append(joined([row[n] for n in text]))
        cells.append(tuple(row[n] for n in label))
        groups.append(labels.class_key(row[group[0]]) if group else "")
        moments.append(row[time[0]] if time else "")
        if len(texts) > MOST_ROWS:
            raise UserError(f"{path} has over {MOST_ROWS:,} rows, the limit. Take a sample.")
    rows = list(map(Row, labels.from_cells(cells, settings, str(path)), texts, groups))
    return _with_times(rows, moments, settings, path) if time else rows


def _with_times(rows: list[Row], cells: Sequence[str], settings: Dataset, path: Path) -> list[Row]:
    from pipeline.text.dates import read_times

    # A row that is left out anyway, such as a line of totals, needs no time.
    kept = (cell for row, cell in zip(rows, cells, strict=True) if row.usable and cell.strip())
    stand_in = next(kept, "")
    cells = [cell if row.usable else stand_in for row, cell in zip(rows, cells, strict=True)]
    times = read_times(cells, settings.day_first, f"{path}, column {settings.time_column!r}")
    return [row._replace(time=time) for row, time in zip(rows, times.tolist(), strict=True)]
