"""Making a new project: the shipped stage definitions, and parameters that suit its data."""

import os
import shutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import params
from pipeline.classify.data.own_files import read_files
from pipeline.classify.params import Params
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.score import Score
from pipeline.errors import UserError
from pipeline.files import atomic, write_text
from pipeline.params import edit_yaml, yaml_text
from pipeline.project import choices, showing
from pipeline.project.template import PRESETS, TEMPLATE, ignore_results
from pipeline.study import dvc

Files = Mapping[str, Path]  # by split: train, validation, test
FILE_KEYS = {"train": "file", "validation": "validation_file", "test": "test_file"}
QUICK_MODELS = ("baseline", "gru", "lstm")
QUICK_ROWS = 4000
QUICK_STEPS = 300


def init(
    folder: Path,
    preset: str = "default",
    files: Files | None = None,
    dataset: Mapping[str, Any] | None = None,
    verdict: Mapping[str, Any] | None = None,
    pretrained: bool = True,
    folds: int | None = None,
) -> None:
    """Files that exist are kept. Nothing is written until the data has been read without fault."""
    files, verdict = files or {}, dict(verdict or {})
    if preset == "imdb-best" and files:
        raise UserError("the imdb-best preset is for IMDB. Leave out --data or --preset.")
    if dataset and not files:
        raise UserError("the options for columns need --data. Name your file too.")
    _require_room(folder, keep_parameters=not (files or verdict or folds) and preset == "default")
    places = _places(folder, files)
    dataset = {
        key: x[0] if isinstance(x, list) and len(x) == 1 else x
        for key, x in (dataset or {}).items()
    }
    dataset |= {FILE_KEYS[split]: place for split, place in places.items()}
    source = PRESETS / "imdb-best.yaml" if preset == "imdb-best" else TEMPLATE / "params.yaml"
    values = edit_yaml(source)
    if files:
        if preset == "quick":
            dataset["limit"], folds = QUICK_ROWS, folds or 1
        values = _for_own_data(files, dataset, verdict, pretrained, folds)
    elif folds:
        _put(values["split"], folds=folds)
    values["verdict"].update(verdict)
    if preset == "quick":
        _make_quick(values)
    if values["split"].get("folds", 1) > 1:
        del values["seeds"][1:]  # each fold's training has a seed of its own
    _parsed(values)

    for name in ("config", ".gitignore"):
        if not (folder / ".dvc" / name).exists():
            write_text(folder / ".dvc" / name, (TEMPLATE / ".dvc" / name).read_text("utf-8"))
    ignore_results(folder / ".gitignore")
    _set_up_git(folder)
    _write_pipeline(folder, TEMPLATE, values, files, places)
    dvc.commit_first(folder, places.values())


def add_study(
    folder: Path, study: str, files: Files, corpus: Mapping[str, Any], pretrained: bool = True
) -> None:
    """Studies are added only on request: `dvc pull` fails for one that has never run."""
    if (home := folder / "studies" / study).exists():
        raise UserError(
            f"{home} exists already. Run `dvc repro studies/{study}/dvc.yaml` in the project."
        )
    values, places = (
        edit_yaml(TEMPLATE / "studies" / study / "params.yaml"),
        _places(home, files, folder),
    )
    has_one_file = "file" in values["corpus"]
    if has_one_file and len(files) > 1:
        raise UserError(f"the {study} study cuts its splits from one file. Give --data alone.")
    values["corpus"].update({"file" if has_one_file else split: x for split, x in places.items()})
    values["corpus"].update(corpus)
    given = {"file" if has_one_file else split: str(path) for split, path in files.items()}
    train = _read_corpus(study, values, given) if files else []
    if "encode" in values:
        table = pretrained and choices.table_for([" ".join(tokens) for tokens, _ in train])
        values["encode"].update(table or {"start": "random", "model": None, "digest": None})
    if not (folder / "dvc.yaml").exists():
        init(folder)
    _write_pipeline(home, TEMPLATE / "studies" / study, values, files, places)


def _put(section: Any, **values: Any) -> None:
    """A new key goes before the last, which the blank line after the section hangs on."""
    for key, value in values.items():
        if key in section:
            section[key] = value
        else:
            section.insert(len(section) - 1, key, value)


def _parsed(values: Any) -> Params:
    return params.parse(Params, YAML(typ="safe").load(yaml_text(values)), "the options")


def _read_corpus(study: str, values: Any, files: Mapping[str, str]) -> list[Any]:
    """Read and show a study's files as its `download` stage will. Returns the training split."""
    plain = YAML(typ="safe").load(yaml_text(values))
    plain["corpus"] |= files
    settings = params.parse(import_module(f"pipeline.{study}.params").Params, plain, "the options")
    splits = import_module(f"pipeline.{study}.download").read(settings.corpus)
    sizes = ", ".join(f"{len(splits[split]):,} {split}" for split in FILE_KEYS)
    print(f"Read {sizes} examples. One of them: {str(splits['train'][0])[:200]}")
    return list(splits["train"])


def _implied_target(dataset: Mapping[str, Any], verdict: Mapping[str, Any]) -> str | None:
    """The one that the options name, or that alone suits them."""
    if "target" in dataset:
        return str(dataset["target"])
    if verdict.get("metric") in Score.metrics or "decimal_mark" in dataset:
        return "score"
    return "classes" if verdict or "literal_labels" in dataset else None


def _for_own_data(
    files: Files,
    dataset: Mapping[str, Any],
    verdict: dict[str, Any],
    pretrained: bool,
    folds: int | None,
) -> Any:
    values = edit_yaml(PRESETS / "own-data.yaml")
    target = _implied_target(dataset, verdict)
    _put(values["dataset"], **{**dataset, "target": target or "classes"})
    settings = _parsed(values)
    raw = read_files(files, settings.dataset)
    if not target and choices.target_for(raw["train"], settings.dataset) == "score":
        values["dataset"]["target"] = "score"
        settings = _parsed(values)
        raw = read_files(files, settings.dataset)
    data, choice = choices.split_for(raw, settings.dataset, settings.split, folds)
    print(*showing.account(data, settings.dataset), *filter(None, [choice]), sep="\n")
    _put(values["split"], folds=data.summary["folds"])
    values["dataset"]["test"] = bool(data.splits["test"])
    if "metric" not in verdict:
        by_data = "focus" not in verdict or settings.dataset.target == "score"
        verdict["metric"] = choices.metric_for(data, settings.dataset) if by_data else "macro_f1"
    Objective.of(data.target, verdict["metric"], verdict.get("focus"))
    if not pretrained:
        print("The networks will learn from scratch, with no pretrained table.")
    elif table := choices.table_for([item.row.text for item in data.splits["train"]]):
        recipe = edit_yaml(PRESETS / "pretrained.yaml")
        recipe["inputs"]["words"]["encode"].update(table)
        values["inputs"], values["models"] = recipe["inputs"], recipe["models"]
    (shared,) = values["models"]["handrolled"].merge
    shared["min_steps"] = choices.least_steps(len(data.target.classes))
    return values


def _make_quick(values: Any) -> None:
    del values["seeds"][2:]
    values["dataset"]["limit"] = QUICK_ROWS
    for name in [name for name in values["models"] if name not in QUICK_MODELS]:
        del values["models"][name]
    used = {model["input"] for model in values["models"].values()}
    for name in values["inputs"].keys() - used:
        del values["inputs"][name]
    for model in values["models"].values():
        if "epochs" in model:
            model["min_steps"] = QUICK_STEPS


def _write_pipeline(
    folder: Path, template: Path, values: Any, files: Files, places: Mapping[str, str]
) -> None:
    for split, place in places.items():
        if not (folder / place).exists():
            _copy(files[split], folder / place)
            print(f"Copied {files[split]} to {folder / place}. The project reads the copy.")
    if not (folder / "params.yaml").exists():
        write_text(folder / "params.yaml", yaml_text(values))
    stages = edit_yaml(template / "dvc.yaml")
    dvc.list_data(stages, list(dict.fromkeys(places.values())))
    for place in places.values():
        dvc.keep_out_of_git(folder, place)
        dvc.warn_if_in_git(folder, place)
    write_text(folder / "dvc.yaml", yaml_text(stages))  # last: it marks a whole project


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


def _places(folder: Path, files: Files, project: Path | None = None) -> dict[str, str]:
    """A file stays where it is if that is inside the project, or else gets a free name in data/.

    A link keeps its own name and place: caches link to files that are named by their hash.
    """
    places: dict[str, str] = {}
    for split, given in files.items():
        path = Path(os.path.normpath(given.absolute()))
        path = path.parent.resolve() / path.name
        if not path.exists():
            raise UserError(f"{given} does not exist. Correct the path.")
        if folder.resolve().is_relative_to(path.resolve()):
            raise UserError(f"{folder} lies inside the data folder {given}. Make it elsewhere.")
        if not path.is_relative_to((project or folder).resolve()):
            path = folder.resolve() / "data" / path.name
            while path.exists() or f"data/{path.name}" in places.values():
                path = path.with_name(f"other_{path.name}")
        places[split] = Path(os.path.relpath(path, folder.resolve())).as_posix()
    return places


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, copy_function=shutil.copyfile)
    else:
        with atomic(target) as partial:
            shutil.copyfile(source, partial)


def _set_up_git(folder: Path) -> None:
    """DVC's experiments and diffs need a repository. One that is already around it will do."""
    inside = dvc.git(folder, "rev-parse", "--is-inside-work-tree") == "true"
    if inside and dvc.git(folder, "check-ignore", "params.yaml") is None:
        return
    if dvc.git(folder, "init", "--quiet") is None and not (folder / ".dvc/config.local").exists():
        write_text(folder / ".dvc/config.local", "[core]\n    no_scm = true\n")
