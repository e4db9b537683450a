"""Where results live, and how they are written: atomically, and to the same bytes every time."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import UserError

# Relative to the folder of a dvc.yaml, which is where its stages run.
FINGERPRINTS = Path("artifacts/fingerprints")
RAW = Path("artifacts/raw")
DATA = Path("artifacts/data")
EVALUATIONS = Path("artifacts/evaluations")
TIMINGS = Path("artifacts/timings")
MODELS = Path("models")
CHECKPOINTS = Path(".checkpoints")

Arrays = dict[str, np.ndarray]


def project_root() -> Path:
    """The DVC project that the current folder lies in."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir()), here)


def workspace_root() -> Path:
    """The user's own checkout, also from the scratch copy that `dvc exp run --temp` works in."""
    return Path(os.environ.get("DVC_ROOT") or project_root()).resolve()


def user_file(name: str, setting: str) -> Path:
    """The file that a parameter names. A scratch copy lacks untracked files: try the checkout."""
    path = Path(name).expanduser()
    at_home = workspace_root() / Path.cwd().relative_to(project_root()) / path
    for candidate in (path, at_home):
        if candidate.exists():
            return candidate
    raise UserError(f"params.yaml: {setting}: {name} does not exist. Correct the path.")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it replaces `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """A corpus wants no `indent`, which takes several times the time and memory."""
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return dict(archive)


def digest(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of a folder's visible files."""
    if path.is_dir():
        children = (child for child in path.iterdir() if not child.name.startswith("."))
        return digest({child.name: file_digest(child) for child in children})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
