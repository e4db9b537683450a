"""Stage `split`: splits and folds that share no text or group, and an account of every row."""

from typing import Any

from pipeline import params
from pipeline.classify.data.preparing import prepare
from pipeline.classify.data.rows import BARE, read_rows, record_of
from pipeline.classify.data.splits import CONFLICTS, split_path, write_columns
from pipeline.classify.data.usefulness import require_useful
from pipeline.classify.params import Params
from pipeline.files import DATA, RAW, digest, write_bytes, write_json


def main() -> None:
    settings = params.load(Params)
    raw = {path.stem: read_rows(path) for path in RAW.glob("*.parquet")}
    data = prepare(raw, settings.dataset, settings.split)
    require_useful(data, settings.dataset, settings.split)
    for split in data.splits:
        write_columns(split_path(split), data.columns(split))
    write_json(DATA / "classes.json", data.target.classes)
    write_json(CONFLICTS, data.conflicts, indent=None)
    write_bytes(DATA / "seen.bin", record_of(item.key for item in data.splits["train"]))
    scored: list[Any] = [(x.key[:BARE].hex(), x.classes) for x in data.splits["validation"]]
    if (folds := settings.split.folds) > 1:
        scored.append(folds)
    write_json(DATA / "summary.json", data.summary | {"validation_rows": digest(scored)})
    sizes = ", ".join(f"{len(items):,} {split}" for split, items in data.splits.items() if items)
    print(f"Rows: {sizes}." if folds == 1 else f"Rows: {sizes}; {folds} folds.")
