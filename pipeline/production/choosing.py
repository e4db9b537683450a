"""What `--model` means, in every command and in `pipeline.load`: a name, a folder or a version."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import UserError
from pipeline.files import MODELS, file_digest, read_json
from pipeline.study import finished
from pipeline.study.place import CLASSIFY, STUDIES, Place
from pipeline.study.task import Task
from pipeline.training.bundle import MANIFEST, seed_folders


class Chosen(NamedTuple):
    model: Any  # of the task's `predictor`
    description: str
    version: str  # its number in the registry, or else the start of its `identity`


def identity(model: Path) -> str:
    """Equal for equal models, in any checkout. It is that of the seed which is shipped."""
    return file_digest(seed_folders(model)[0] / MANIFEST)


def open_model(task: Task, reference: str | None, ensemble: bool = False) -> Chosen:
    """For a command, which says what it opened."""
    chosen = choose(task, reference, ensemble)
    print(f"Using {chosen.description}.", file=sys.stderr)
    return chosen


def load(reference: str | int | Path, ensemble: bool, study: str | None) -> Any:
    """For `pipeline.load`, where a folder says for itself whose model it holds."""
    if study not in (None, *STUDIES):
        raise UserError(f"there is no study {study!r}. Choose from {', '.join(STUDIES)}.")
    chosen = str(reference) if isinstance(reference, str | int) else Path(reference)
    if isinstance(reference, str) and _is_folder(reference):
        chosen = Path(reference)
    if isinstance(chosen, Path):
        study = study or _task_at(chosen)
    return choose(Task.named(study), chosen, ensemble).model


def choose(task: Task, reference: str | Path | None, ensemble: bool = False) -> Chosen:
    """Without a reference, the last finished run's winner. A Path is never a name or a version."""
    place, predictor = Place.of(task.name), task.part("predictor")
    names = (finished.last_verdict(place) or {"saved": {}})["saved"]
    if ensemble and not hasattr(predictor, "load_ensemble"):
        raise UserError(f"the seeds of a {task.name} model cannot be averaged. Load one of them.")
    if isinstance(reference, Path):
        found = finished.at(reference, task.name)
    elif not reference or reference in names or not _may_be_registered(task, place, reference):
        found = finished.named(place, reference)
    elif ensemble:
        raise UserError(f"{reference} is no model's name, and --ensemble needs one.{_or(names)}")
    else:
        try:
            return _registered(task, place, reference.removeprefix("@"))
        except UserError as error:
            raise UserError(f"{error}{_or(names) or finished.other_studies(place)}") from None
    if ensemble:
        model = predictor.load_ensemble(found.folder)
        description = f"{found.description} ({len(seed_folders(found.folder))} seeds)"
    else:
        model, description = predictor.load(found.folder), found.description
    return Chosen(model, description, identity(found.folder)[:12])


def _is_folder(reference: str) -> bool:
    return "/" in reference or Path(reference).is_dir()


def _may_be_registered(task: Task, place: Place, reference: str) -> bool:
    return task.ships and not _is_folder(reference) and (place.folder / "params.yaml").is_file()


def _registered(task: Task, place: Place, reference: str) -> Chosen:
    from pipeline.production.registry import files_of

    with files_of(place, reference) as (number, folder):
        model = task.part("predictor").load(folder)
    alias = "" if reference.isdecimal() else f", the {reference}"
    return Chosen(model, f"version {number} ({model.name}){alias}", number)


def _or(names: Any) -> str:
    return f"\nOr choose one of {', '.join(sorted(names))}." if names else ""


def _task_at(path: Path) -> str:
    """Whose model a folder holds. During a retraining, only its place may be left to tell."""
    path = path.absolute()
    with suppress(
        UserError, OSError, ValueError, KeyError, TypeError
    ):  # loading says what is wrong
        if (name := read_json(seed_folders(path)[0] / MANIFEST)["task"]) in (CLASSIFY, *STUDIES):
            return str(name)
    home = next((x.parent for x in list(path.parents)[:2] if x.name == MODELS.name), path)
    return Place.at(home).task
