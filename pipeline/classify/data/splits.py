"""The files through which the data stages meet."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet

from pipeline.files import DATA, atomic, read_json

TYPES = {
    "text": pyarrow.large_string(),
    "labels": pyarrow.list_(pyarrow.string()),
    "group": pyarrow.string(),
    "time": pyarrow.float64(),
    "label": pyarrow.int32(),  # a class's number, or -1 for one that training lacks
    "label_set": pyarrow.list_(pyarrow.int32()),  # in its place, with several labels a row
    "unit": pyarrow.int64(),  # equal for rows that must stay together
    "shared": pyarrow.bool_(),
}


def write_columns(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    table = pyarrow.table(
        {name: pyarrow.array(cells, TYPES[name]) for name, cells in columns.items()}
    )
    with atomic(path) as partial:
        parquet.write_table(table, partial, compression="zstd", row_group_size=8192)


def read_column(path: Path, name: str) -> list[Any]:
    batches = parquet.ParquetFile(path).iter_batches(8192, columns=[name], use_threads=False)
    return [cell for batch in batches for cell in batch.column(0).to_pylist()]


def split_path(split: str) -> Path:
    return DATA / f"{split}.parquet"


def read_classes() -> list[str]:
    return list(read_json(DATA / "classes.json"))


def read_texts(split: str) -> list[str]:
    return read_column(split_path(split), "text")


def read_groups(split: str) -> np.ndarray:
    return np.array(read_column(split_path(split), "unit"), np.int64)


def read_labels(split: str) -> np.ndarray:
    """Class numbers (rows,), or with several labels a row, booleans (rows, classes)."""
    path = split_path(split)
    if "label" in parquet.read_schema(path).names:
        return np.array(read_column(path, "label"), np.int32)
    return label_matrix(read_column(path, "label_set"), len(read_classes()))


def label_matrix(sets: Sequence[Sequence[int]], classes: int) -> np.ndarray:
    matrix = np.zeros((len(sets), classes), bool)
    rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    matrix[rows, list(itertools.chain.from_iterable(sets))] = True
    return matrix
