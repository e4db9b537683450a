"""Bringing a project of an earlier rnnlab up to this one."""

import shutil
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.files import STATE, write_text
from pipeline.params import RETIRED, edit_yaml, read_yaml, yaml_text
from pipeline.project.template import TEMPLATE, ignore_results
from pipeline.study import dvc
from pipeline.study.place import CLASSIFY, STUDIES, Place

DATA_KEYS = ("file", "train", "validation", "test", "validation_file", "test_file")
ADDED_STAGES = ("winner", "learning_curve")  # no earlier release has them
RETIRED_PLOT = {
    "Validation accuracy": {
        "template": "reports/figures/curves.vega.json",
        "x": "epoch",
        "y": {"reports/curves.csv": "validation_accuracy"},
    }
}


def upgrade(root: Path) -> None:
    read_yaml(root / "dvc.yaml")
    ignore_results(root / ".gitignore")
    for place in (Place(root, task) for task in (CLASSIFY, *STUDIES)):
        if (place.folder / "dvc.yaml").is_file():
            _replace_stages(place)
            _drop_retired(place.folder / "params.yaml")


def _replace_stages(place: Place) -> None:
    path, within = place.folder / "dvc.yaml", place.folder.relative_to(place.root)
    old, new = edit_yaml(path), edit_yaml(TEMPLATE / within / "dvc.yaml")
    if old["stages"].get("check", {}).get("meta") == new["stages"]["check"]["meta"]:
        print(f"{within / 'dvc.yaml'} is up to date.")
        return
    added = (name for name in ADDED_STAGES if name in old["stages"] and name in new["stages"])
    if taken := [name for name in added if old["stages"][name] != new["stages"][name]]:
        raise UserError(
            f"{path} has a stage `{taken[0]}` of your own, and rnnlab now has one of that name. "
            "Rename yours, and run `rnnlab upgrade` again."
        )
    own = [name for name in old["stages"] if name not in new["stages"]]
    for name in own:
        new["stages"][name] = old["stages"][name]
    for key in old.keys() - {"stages"}:  # such as the user's own metrics and plots
        if isinstance(old[key], list) and key in new:
            new[key].extend(entry for entry in old[key] if entry not in [*new[key], RETIRED_PLOT])
        else:
            new[key] = old[key]
    download = new["stages"]["download"]["deps"]
    download.extend(
        x for x in old["stages"].get("download", {}).get("deps", ()) if x not in download
    )
    values = read_yaml(place.folder / "params.yaml")
    section = values.get("dataset") or values.get("corpus") or {}
    names = [section[key] for key in DATA_KEYS if isinstance(section.get(key), str)]
    dvc.list_data(new, dvc.as_listed(names))

    backup = place.root / STATE / f"{place.task}-dvc.yaml.before"
    backup.parent.mkdir(exist_ok=True)
    shutil.copyfile(path, backup)
    write_text(path, yaml_text(new))
    kept = f", and kept your {', '.join(own)}" if own else ""
    print(f"Replaced rnnlab's stages in {within / 'dvc.yaml'}{kept}. The old file is {backup}.")
    for name in names:
        dvc.warn_if_in_git(place.folder, name)


def _drop_retired(path: Path) -> None:
    values: Any = edit_yaml(path)
    found = [
        (name, key) for name, model in values["models"].items() for key in RETIRED if key in model
    ]
    for name, key in found:
        values["models"][name].pop(key, None)
        print(f"Removed models.{name}.{key}, an option that rnnlab no longer has.")
    if found:
        write_text(path, yaml_text(values))
