"""Stage `split`: splits that share no text or group, and an account of every row."""

from typing import Any

import numpy as np

from pipeline import params
from pipeline.classify.data.preparing import prepare
from pipeline.classify.data.rows import read_rows, short_keys
from pipeline.classify.data.splits import split_path, write_columns
from pipeline.classify.params import Params
from pipeline.files import DATA, RAW, digest, write_bytes, write_json


def main() -> None:
    settings = params.load(Params)
    raw = {path.stem: read_rows(path) for path in RAW.glob("*.parquet")}
    data = prepare(raw, settings.dataset, settings.split)
    for split, items in data.splits.items():
        columns: dict[str, Any] = {"text": [item.row.text for item in items]}
        columns[data.target.column] = data.target.cells([item.row.labels or () for item in items])
        columns["key"] = short_keys([item.key for item in items])
        columns["fold"] = [0 if split == "validation" else -1] * len(items)
        columns["unit"] = [int.from_bytes(item.unit[:7]) for item in items]
        if split == "test":
            columns["shared"] = [item.key in data.shared for item in items]
        write_columns(split_path(split), columns)
    write_json(DATA / "classes.json", data.target.classes)
    seen = np.unique(short_keys([item.key for item in data.splits["train"]]))
    write_bytes(DATA / "seen.bin", seen.tobytes())
    validated = digest([(item.key.hex(), item.classes) for item in data.splits["validation"]])
    write_json(DATA / "summary.json", data.summary | {"validation_rows": validated})
    sizes = ", ".join(f"{len(items):,} {split}" for split, items in data.splits.items() if items)
    print(f"{len(data.target.classes)} classes; {sizes}.")
