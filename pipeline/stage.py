"""How dvc.yaml starts a stage: `python -P -m pipeline.stage classify.train lstm`.

It calls that module's `main`. `-P` keeps a pipeline.py of the user's own from hiding this package.
Nothing heavy is imported here, since the stage may run in a process that has it all already.
"""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path

from pipeline.errors import reported, run_stage
from pipeline.runtime import numerics, stage_server


def _hand_over_to_the_projects_copy() -> None:
    """A project may hold rnnlab's source, as a queued experiment of the checkout does."""
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir()), here)
    twin = root / "pipeline" / "stage.py"
    if twin.is_file() and not twin.samefile(__file__):
        paths = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONPATH": paths})


def _parameters_of(stage: str) -> AbstractContextManager[None]:
    from pipeline.study import snapshot

    if stage.endswith(".check"):
        return snapshot.taken()
    return snapshot.enforced() if "DVC_STAGE" in os.environ else nullcontext()


def run(stage: str, *arguments: str) -> None:
    def main() -> None:
        with _parameters_of(stage):
            import_module(f"pipeline.{stage}").main(*arguments)

    run_stage(main)


if __name__ == "__main__":
    _hand_over_to_the_projects_copy()
    numerics.pin()  # nothing has imported NumPy yet
    with reported():
        stage_server.run_warm(run, sys.argv[1:])
