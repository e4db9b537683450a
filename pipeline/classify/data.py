"""The files through which the data stages meet."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet

from pipeline.files import atomic

TYPES = {
    "text": pyarrow.large_string(),
    "name": pyarrow.string(),
    "label": pyarrow.int32(),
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
