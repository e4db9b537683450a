"""Seeds that are trained already, so that a longer list of seeds trains only the new ones.

DVC has deleted the earlier training by the time that a stage runs. But dvc.lock still names it, and
DVC's cache holds it.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import yaml

from pipeline.files import TRAINED, write_bytes, write_json
from pipeline.training.bundle import seed_folder

NOTE = "trained.json"
LOCK = Path("dvc.lock")


def mark(name: str, key: str, seeds: Sequence[int]) -> None:
    write_json(TRAINED / name / NOTE, {"key": key, "seeds": list(seeds)})


def restore(name: str, key: str, seeds: Sequence[int]) -> list[int]:
    """Bring back those of `seeds` that were trained under `key`, and return them."""
    stages = yaml.load(LOCK.read_bytes(), yaml.CSafeLoader)["stages"] if LOCK.is_file() else {}
    earlier = stages.get(f"train@{name}")
    if not earlier or earlier["params"]["params.yaml"]["seeds"] == list(seeds):
        return []  # something else has changed, or this rerun was forced
    files = _cached(earlier["outs"][0]["md5"])
    if NOTE not in files or (note := json.loads(files[NOTE].read_bytes()))["key"] != key:
        return []
    found = [seed for seed in seeds if seed in note["seeds"]]
    wanted = {seed_folder(Path(), seed).name for seed in found}
    for place, cached in files.items():
        if Path(place).parts[0] in wanted:
            write_bytes(TRAINED / name / place, cached.read_bytes())
    return found


def _cached(folder_hash: str) -> dict[str, Path]:
    """Where the cache holds each file of a folder. Nothing, unless it holds them all."""
    from dvc.repo import Repo

    with Repo() as project:
        place = project.cache.local.oid_to_path
    if not (listing := Path(place(folder_hash))).is_file():
        return {}
    files = {x["relpath"]: Path(place(x["md5"])) for x in json.loads(listing.read_bytes())}
    return files if all(path.is_file() for path in files.values()) else {}
