"""Working with DVC and git: running them, and keeping the user's data in DVC's graph."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.files import in_workspace, project_root, write_text
from pipeline.params import edit_yaml, read_yaml, yaml_text

STAGES = Path("dvc.yaml")
STAGES_VERSION = 3  # as `stages.check.meta.rnnlab` gives it


def run(folder: Path, *arguments: str, variables: Mapping[str, str] | None = None) -> bool:
    """The stages use this Python, whether or not its environment is activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **(variables or {})}
    command = [sys.executable, "-P", "-m", "dvc", arguments[0], "--quiet", *arguments[1:]]
    return not subprocess.run(command, cwd=folder, env=environment, check=False).returncode


def repro(folder: Path, *arguments: str, variables: Mapping[str, str] | None = None) -> None:
    if not run(folder, "repro", *arguments, variables=variables):
        raise UserError("a stage failed. Run `dvc repro` to see which.")


def git(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None if it fails or is not installed."""
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    return None if done.returncode else done.stdout.decode(errors="replace").strip()


def commit_first(folder: Path, data: Iterable[str]) -> None:
    """Commit a new project's own files, since `dvc exp run` needs a commit to start from."""
    if git(folder, "rev-parse", "--show-prefix") != "" or git(folder, "rev-parse", "HEAD"):
        return  # there is no repository of the project's own, or it has a history
    names = [".dvc/config", ".dvc/.gitignore", ".gitignore", "dvc.yaml", "params.yaml"]
    for path in map(Path, data):
        names += [f"{path}.dvc", str(path.with_name(".gitignore"))]
    paths = [f":(literal){name}" for name in names if (folder / name).is_file()]
    author = []
    if not git(folder, "var", "GIT_COMMITTER_IDENT"):
        author = ["-c", "user.name=rnnlab", "-c", "user.email=rnnlab@localhost"]
    git(folder, "add", "--", *paths)
    if git(folder, *author, "commit", "-m", "Start an rnnlab project", "--", *paths) is None:
        print("git did not make the first commit. Make one yourself before `dvc exp run`.")


def require_in_experiment(name: str) -> None:
    """A queued experiment has only tracked files. The checkout's may have been edited since."""
    if "DVC_EXP_BASELINE_REV" in os.environ and not in_workspace() and not Path(name).exists():
        raise UserError(
            f"git does not track {name}, so this experiment has no copy of it. Run "
            f"`git add {shlex.quote(name)}`, and start or queue the experiment again."
        )


def require_current_stages() -> None:
    check = read_yaml(STAGES)["stages"].get("check", {})
    if check.get("meta", {}).get("rnnlab") != STAGES_VERSION:
        raise UserError(
            "this dvc.yaml is from another version of rnnlab. Run `rnnlab upgrade`, which replaces "
            "rnnlab's stages and keeps your own, and then `dvc repro`."
        )


def list_data(stages: Any, names: Sequence[str]) -> None:
    """Make these files the dependencies of `download`, in place of those listed before."""
    download = stages["stages"]["download"]
    before = download.pop("meta", {}).get("data", [])
    kept = [name for name in download["deps"] if name not in (*before, *names)]
    download["deps"] = [*kept, *names]
    if names:
        download["meta"] = {"data": list(names)}


def as_listed(files: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(str(Path(name).expanduser()) for name in files))


def depend_on(files: Sequence[str]) -> None:
    """DVC cannot take a list of dependencies from params.yaml, so dvc.yaml follows it."""
    names = as_listed(files)
    stages = edit_yaml(STAGES)
    before = list(stages["stages"]["download"].get("meta", {}).get("data", []))
    if names != before:
        list_data(stages, names)
        write_text(STAGES, yaml_text(stages))
        # This run has read the earlier graph. It can go on unless that lacks an edge or a file.
        made = any(_is_made(name) for name in names if name not in before)
        if made or not all(Path(name).exists() for name in before):
            raise UserError(
                "dvc.yaml now lists the data files of params.yaml. Run `dvc repro` again."
            )
    for name in names:
        keep_out_of_git(Path(), name)


def keep_out_of_git(folder: Path, name: str) -> None:
    """Put a data file under DVC if `git add .` would otherwise take it."""
    exposed = git(folder, "ls-files", "--others", "--exclude-standard", "--", f":(literal){name}")
    path = Path(os.path.normpath(folder.resolve() / name))
    if exposed and path.is_relative_to(project_root(folder)) and not _is_made(name, folder):
        if not run(folder, "add", "--", name):
            raise UserError(f"DVC could not track {name}. Run `dvc add` on it to see why.")
        print(f"{name} is now under DVC, and git ignores it.")


def warn_if_in_git(folder: Path, name: str) -> None:
    """Taking a file out of the user's repository is for them to do."""
    if git(folder, "ls-files", "--", f":(literal){name}"):
        print(f"git already tracks {name}. To end that: `git rm -r --cached` it, and `dvc add` it.")


def _is_made(name: str, folder: Path = Path()) -> bool:
    """Whether a stage of the project, such as one of the user's own, writes this file."""
    from dvc.repo import Repo

    path = Path(os.path.normpath(folder.resolve() / name))
    with Repo(str(folder.resolve())) as project:
        return any(out.stage.cmd and path.is_relative_to(out.fs_path) for out in project.index.outs)
