"""Running DVC from one of our own commands."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pipeline.errors import UserError


def repro(
    folder: Path, arguments: Sequence[str], variables: Mapping[str, str] | None = None
) -> None:
    """The stages use this Python, whether or not its environment is activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-m", "dvc", "repro", "--quiet", *arguments]
    if subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path, **(variables or {})}, check=False
    ).returncode:
        raise UserError("a stage failed. Run `dvc repro` to see which.")
