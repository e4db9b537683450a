"""Where results live, and how they are written: atomically, and to the same bytes every time."""

import filecmp
import hashlib
import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pipeline.errors import UserError

# Relative to the folder of a dvc.yaml, which is where its stages run.
FINGERPRINTS = Path("artifacts/fingerprints")
RAW = Path("artifacts/raw")
DATA = Path("artifacts/data")
EVALUATIONS = Path("artifacts/evaluations")
TIMINGS = Path("artifacts/timings")
TRAINED = Path("artifacts/trained")  # what `train` leaves
MODELS = Path("models")  # the same models, once they are evaluated
STATE = Path(".rnnlab")  # this checkout's own; neither git nor DVC tracks it
CHECKPOINTS = Path(".checkpoints")

LARGE = 2**18  # bytes

Arrays = dict[str, np.ndarray]


def project_root(folder: Path = Path()) -> Path:
    """The DVC project that a folder lies in."""
    here = folder.resolve()
    return next((folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir()), here)


def workspace_root() -> Path:
    """The user's own checkout, also from the scratch copy that `dvc exp run --temp` works in."""
    return Path(os.environ.get("DVC_ROOT") or project_root()).resolve()


def in_workspace() -> bool:
    """False under `dvc exp run --temp` and `--queue`, and in the scratch copy of `verify`."""
    return project_root().resolve() == workspace_root()


def at_home(path: Path) -> Path:
    """Where a path from the current folder lies in the user's own checkout."""
    return workspace_root() / Path.cwd().relative_to(project_root()) / path


def find_file(name: str) -> Path | None:
    """A scratch copy lacks untracked files, so the checkout is tried too."""
    path = Path(name).expanduser()
    return next((found for found in (path, at_home(path)) if found.exists()), None)


def user_file(name: str, setting: str) -> Path:
    """The file that a parameter names."""
    if not (path := find_file(name)):
        raise UserError(
            f"params.yaml: {setting}: {name} does not exist. Correct the path, or run `dvc pull`."
        )
    return path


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


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def json_bytes(value: Any, indent: int | None = 1) -> bytes:
    """A corpus wants no `indent`, which takes several times the time and memory."""
    return (json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n").encode()


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_bytes(path, json_bytes(value, indent))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(file: BinaryIO) -> Arrays:
    with np.load(file, allow_pickle=False) as archive:
        return dict(archive)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file:
        return unpack_arrays(file)


def copy_folder(source: Path, target: Path) -> None:
    """`target` appears whole or not at all. Large files become hard links where they can."""

    def copy(old: str, new: str) -> None:
        if Path(old).stat().st_size > LARGE:
            with suppress(OSError):
                return os.link(Path(old).resolve(), new)
        shutil.copyfile(old, new)

    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    shutil.copytree(source, partial, copy_function=copy)
    shutil.rmtree(target, ignore_errors=True)
    partial.replace(target)


def store_once(folders: Iterable[Path]) -> None:
    """Make equal large files hard links to one of them, such as every seed's pretrained table."""
    alike: dict[tuple[str, int], list[Path]] = {}
    for path in (path for folder in folders for path in sorted(folder.rglob("*"))):
        if path.is_file() and not path.is_symlink() and path.name != "weights.npz":
            alike.setdefault((path.name, path.stat().st_size), []).append(path)
    for (_, size), (first, *others) in alike.items():
        for path in others if size > LARGE else ():
            if not path.samefile(first) and filecmp.cmp(first, path, shallow=False):
                with suppress(OSError), atomic(path) as partial:  # not every disk has links
                    partial.hardlink_to(first)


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
