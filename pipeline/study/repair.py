"""What `make repro` does first, so that DVC takes every finished stage from its run cache.

DVC rewrites its locks in place, and a kill can tear them. And where dvc.lock names an output that
the cache lacks, DVC runs that stage again without asking the run cache.
"""

from pathlib import Path
from typing import Any

from dvc.dvcfile import Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.utils.serialize import dump_yaml

from pipeline.files import atomic, read_json

LOCK, BUSY = Path("dvc.lock"), Path(".dvc/tmp/rwlock")


def main() -> None:
    try:
        read_json(BUSY)
    except (FileNotFoundError, ValueError):
        BUSY.unlink(missing_ok=True)
    with Repo() as project:
        lock = Lockfile(project, str(LOCK))
        try:
            stages = lock.load().get("stages", {})
        except DvcException:
            LOCK.unlink()
            print("dvc.lock was torn. Finished stages now come back from the run cache.")
            return
        if Path(project.stage_cache.cache_dir).is_dir():  # if not, there is nothing to come back
            kept = {name: x for name, x in stages.items() if _is_cached(project, x)}
            if len(kept) < len(stages):
                with atomic(LOCK) as partial:
                    dump_yaml(partial, {"schema": "2.0", "stages": kept})


def _is_cached(project: Any, stage: Any) -> bool:
    outs = [out for out in stage.get("outs", ()) if not out["path"].startswith("reports/")]
    return all(project.cache.local.exists(out.get("md5") or "none") for out in outs)
