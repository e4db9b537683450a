"""How dvc.yaml starts a stage: `python -P -m pipeline.stage classify.train lstm`.

It calls that module's `main`. `-P` keeps a pipeline.py of the user's own from hiding this package.
Nothing heavy is imported here, since the stage may run in a process that has it all already.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

from pipeline.errors import run_stage
from pipeline.runtime import numerics, stage_server


def _hand_over_to_the_projects_copy() -> None:
    """A project may hold rnnlab's source, as a queued experiment of the checkout does."""
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir()), here)
    twin = root / "pipeline" / "stage.py"
    if twin.is_file() and not twin.samefile(__file__):
        paths = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONPATH": paths})


def run(stage: str, *arguments: str) -> None:
    run_stage(lambda: import_module(f"pipeline.{stage}").main(*arguments))


if __name__ == "__main__":
    _hand_over_to_the_projects_copy()
    numerics.pin()  # nothing has imported NumPy yet
    stage_server.run_warm(run, sys.argv[1:])
