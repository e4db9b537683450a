"""Seeds that are trained already, so that a longer list of seeds trains only the new ones."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pipeline.files import TRAINED, copy_folder, read_json, write_json
from pipeline.study.place import Place
from pipeline.training.bundle import seed_folder

NOTE = "trained.json"  # written last, so it marks a whole training


def keep(task: str, names: Iterable[str]) -> None:
    """Copy what `train` has left, before DVC deletes it."""
    for name in names:
        note, copy = TRAINED / name / NOTE, _copy(task, name)
        if note.is_file() and _read(copy / NOTE) != _read(note):
            copy_folder(note.parent, copy)


def restore(task: str, name: str, key: str, seeds: Sequence[int]) -> list[int]:
    """Bring back those of `seeds` that were trained under `key`, and return them."""
    copy = _copy(task, name)
    note = _read(copy / NOTE)
    if note.get("key") != key or note["seeds"] == list(seeds):  # that rerun was forced
        return []
    found = [seed for seed in seeds if seed in note["seeds"]]
    for seed in found:
        copy_folder(seed_folder(copy, seed), seed_folder(TRAINED / name, seed))
    return found


def mark(name: str, key: str, seeds: Sequence[int]) -> None:
    write_json(TRAINED / name / NOTE, {"key": key, "seeds": list(seeds)})


def _copy(task: str, name: str) -> Path:
    return Place.of(task).state / "trained" / name


def _read(path: Path) -> dict:
    return read_json(path) if path.is_file() else {}
