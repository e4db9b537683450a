"""Making a new project: the shipped stage definitions, and parameters that suit its data."""

import io
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import params
from pipeline.classify.own_data import read_labelled
from pipeline.classify.params import Dataset, Params
from pipeline.classify.split import check_classes, to_rows, usable
from pipeline.errors import UserError
from pipeline.files import atomic, write_text
from pipeline.fingerprint import PACKAGE

# A wheel carries the checkout's own dvc.yaml and params.yaml files.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
PRESETS = PACKAGE / "presets"
IGNORED = (
    "artifacts/",
    "models/",
    ".checkpoints/",
    ".*.partial",
    "/.rnnlab/",
    "/mlflow.db*",
    "/mlruns/",
    "/dvc_plots/",
)
QUICK_MODELS = ("baseline", "gru", "lstm")
QUICK_ROWS = 4000
QUICK_STEPS = 500


def edit_yaml(path: Path) -> Any:
    """The file's values. `yaml_text` writes them back with their comments."""
    return YAML().load(path)


def yaml_text(values: Any) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 1000
    writer.representer.add_representer(
        type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    writer.dump(values, text)
    return text.getvalue()


def parameters(preset: str, dataset: Mapping[str, Any]) -> str:
    own = bool(dataset.get("file"))
    if preset == "imdb-best" and own:
        raise UserError("the imdb-best preset is for IMDB. Leave out --data or --preset.")
    base = PRESETS / "own-data.yaml" if own else TEMPLATE / "params.yaml"
    values = edit_yaml(PRESETS / "imdb-best.yaml" if preset == "imdb-best" else base)
    values["dataset"].update(dataset)
    if preset == "quick":
        values["seeds"], values["dataset"]["limit"] = [0, 1], QUICK_ROWS
        for name in [name for name in values["models"] if name not in QUICK_MODELS]:
            del values["models"][name]
        for name in [name for name in values["inputs"] if name != "words"]:
            del values["inputs"][name]
        for model in values["models"].values():
            model["input"] = "words"
            if model["cell"] != "baseline":
                model["min_steps"] = QUICK_STEPS
    text = yaml_text(values)
    params.parse(Params, YAML(typ="safe").load(text))
    return text


def init(
    folder: Path, preset: str, data: Path | None, test: Path | None, columns: Mapping[str, str]
) -> None:
    """Files that exist are kept. Nothing is written until the data has been read without fault."""
    if test and not data:
        raise UserError("--test needs --data. Name the training file too.")
    _require_room(folder, keep_parameters=not data and preset == "default")
    dataset: dict[str, Any] = {}
    copies: dict[Path, Path] = {}
    if data:
        settings = params.parse(Dataset, dict(columns), "the options")
        rows = [
            usable(to_rows(read_labelled(path, settings))) if path else [] for path in (data, test)
        ]
        check_classes(*rows)
        dataset |= columns
        for key, path in (("file", data), ("test_file", test)):
            if path:
                place = _place(folder, path, taken=list(copies))
                dataset[key] = place.relative_to(folder).as_posix()
                copies[place] = path

    texts = {
        ".dvc/config": (TEMPLATE / ".dvc/config").read_text("utf-8"),
        ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
        "params.yaml": parameters(preset, dataset),
        "dvc.yaml": (TEMPLATE / "dvc.yaml").read_text("utf-8"),  # last: it marks a whole project
    }
    for place, path in copies.items():
        if not place.exists():
            _copy(path, place)
            print(f"Copied {path} to {place}. The project reads the copy.")
    _ignore_results(folder / ".gitignore")
    for relative, text in texts.items():
        if not (folder / relative).exists():
            write_text(folder / relative, text)
    _set_up_git(folder)


def add_study(folder: Path, study: str) -> None:
    """Studies are added only on request: `dvc pull` fails for one that has never run."""
    if (place := folder / "studies" / study).exists():
        raise UserError(
            f"{place} exists already. Run `dvc repro studies/{study}/dvc.yaml` in the project."
        )
    if not (folder / "dvc.yaml").exists():
        init(folder, "default", None, None, {})
    for name in ("params.yaml", "dvc.yaml"):
        write_text(place / name, (TEMPLATE / "studies" / study / name).read_text("utf-8"))


def _require_room(folder: Path, keep_parameters: bool) -> None:
    """A lone params.yaml is a project that asks for the newest dvc.yaml."""
    if (folder / "dvc.yaml").exists():
        raise UserError(f"{folder} has a dvc.yaml already. Name a new folder.")
    if (folder / "params.yaml").exists():
        if not keep_parameters:
            raise UserError(f"{folder} has a params.yaml already. Name a new folder.")
        return
    for place in (folder / name for name in ("artifacts", "models", "reports")):
        if any(place.glob("*")):
            raise UserError(
                f"{place} holds files, and the pipeline writes there. Name a new folder."
            )


def _ignore_results(path: Path) -> None:
    """Add what the user's own file lacks: MLflow's store and the models do not belong in git."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    if missing := [line for line in map(str.encode, IGNORED) if line not in lines]:
        with atomic(path) as partial:
            partial.write_bytes(b"\n".join([*lines, *missing, b""]))


def _place(folder: Path, path: Path, taken: list[Path]) -> Path:
    """A data file stays where it is if that is inside the project, or gets a free name in data/."""
    if path.resolve().is_relative_to(folder.resolve()):
        return folder / path.resolve().relative_to(folder.resolve())
    if folder.resolve().is_relative_to(path.resolve()):
        raise UserError(f"{folder} lies inside the data folder {path}. Make the project elsewhere.")
    place = folder / "data" / path.resolve().name
    while place.exists() or place in taken:
        place = place.with_name(f"other_{place.name}")
    return place


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target)
    else:
        with atomic(target) as partial:
            shutil.copyfile(source, partial)


def _set_up_git(folder: Path) -> None:
    """DVC's experiments and diffs need a repository whose root is the project's."""
    if shutil.which("git"):
        variables = {name: value for name, value in os.environ.items() if name != "GIT_DIR"}
        subprocess.run(
            ["git", "init", "--quiet"], cwd=folder, env=variables, check=True, capture_output=True
        )
    elif not (folder / ".dvc/config.local").exists():
        write_text(folder / ".dvc/config.local", "[core]\n    no_scm = true\n")
