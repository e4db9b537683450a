"""The files through which the data stages meet."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet

from pipeline.classify.targets.table import TARGETS
from pipeline.classify.targets.target import Target
from pipeline.files import DATA, atomic, read_json

CONFLICTS = DATA / "conflicts.json"  # as `Prepared.conflicts`
TYPES = {
    "text": pyarrow.large_string(),
    "labels": pyarrow.list_(pyarrow.string()),
    "group": pyarrow.string(),
    "time": pyarrow.float64(),
    "number": pyarrow.int64(),
    "others": pyarrow.large_string(),
    "label": pyarrow.int32(),  # a class's number, or -1 for one that training lacks
    "label_set": pyarrow.list_(pyarrow.int32()),  # in its place, for multi-label data
    "unit": pyarrow.int64(),  # equal for rows that must stay together
    "score": pyarrow.float64(),  # or this, for scores
    "fold": pyarrow.int32(),
    "key": pyarrow.uint32(),  # four bytes of the text's key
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


def read_target() -> Target:
    """The one whose column the splits have."""
    columns = parquet.read_schema(split_path("train")).names
    (target,) = (target for target in TARGETS.values() if target.column in columns)
    return target(read_json(DATA / "classes.json"))


def read_texts(split: str) -> list[str]:
    return read_column(split_path(split), "text")


def read_groups(split: str) -> np.ndarray:
    return np.array(read_column(split_path(split), "unit"), np.int64)


def read_folds(split: str) -> np.ndarray:
    return np.array(read_column(split_path(split), "fold"), np.int32)


def read_keys(split: str) -> np.ndarray:
    return np.array(read_column(split_path(split), "key"), np.uint32)


def read_labels(split: str) -> np.ndarray:
    target = read_target()
    return target.labels(read_column(split_path(split), target.column))
