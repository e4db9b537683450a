"""The models of the last run that finished. They are the only ones that answer by name.

DVC deletes a model before it makes it again. So a copy of each is kept, mostly as hard links, and
the verdict's digests say whether `models/` or that copy holds the model that was judged.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import UserError
from pipeline.files import MODELS, copy_folder, digest, read_json, write_json
from pipeline.study.place import CLASSIFY, STUDIES, Place
from pipeline.training.bundle import MANIFEST

UNDIGESTED = "format-1"  # what stands for the digest of a model of rnnlab 0.2.0


class Found(NamedTuple):
    folder: Path
    description: str


def model_digest(folder: Path) -> str | None:
    """From what its seeds say of themselves. Loading finds out whether that is true."""
    try:
        said = {
            m.parent.name: read_json(m).get("digest") for m in folder.glob(f"seed-*/{MANIFEST}")
        }
    except ValueError:
        raise UserError(
            f"the model in {folder} is damaged. Restore it with `dvc checkout --force`."
        ) from None
    except FileNotFoundError:  # a retraining is deleting it
        return None
    return digest(said) if any(said.values()) else UNDIGESTED if said else None


def last_verdict(place: Place) -> dict[str, Any] | None:
    for path in (place.reports / "verdict.json", place.state / "verdict.json"):
        if path.is_file():
            verdict: dict[str, Any] = read_json(path)
            if "saved" not in verdict:
                names = {model.name for model in (place.folder / MODELS).glob("*")}
                names |= {kept.parent.name for kept in place.state.glob(f"finished/*/{UNDIGESTED}")}
                verdict["saved"] = dict.fromkeys(sorted(names), UNDIGESTED)
            return verdict
    return None


def ranking(place: Place) -> list[str]:
    """The last finished run's models, best first."""
    if ranked := (last_verdict(place) or {}).get("models"):
        return list(ranked)
    path = place.reports / "metrics.json"  # the verdict of rnnlab 0.2.0 ranks no models
    scores = read_json(path) if path.is_file() else {}
    names = [name for name in scores if not name.endswith("_ensemble")]
    return sorted(names, key=lambda name: -scores[name]["validation"]["accuracy"])


def keep(place: Place, prune: bool = True) -> None:
    """Copy the last verdict's models. With `prune`, delete the copies that it does not name."""
    if not (verdict := last_verdict(place)):
        return
    wanted = {place.state / "finished" / name / key for name, key in verdict["saved"].items()}
    for copy in wanted:
        model = place.folder / MODELS / copy.parent.name
        if not (prune and copy.is_dir()):
            with suppress(UserError):  # DVC is about to restore a damaged one
                if model_digest(model) == copy.name:
                    copy_folder(model, copy)
    write_json(place.state / "verdict.json", verdict)
    for stale in set(place.state.glob("finished/*/*")) - wanted if prune else ():
        shutil.rmtree(stale)


def find(place: Place, name: str | None = None) -> Found:
    """A model of the last finished run: its winner, unless one is named."""
    if not (verdict := last_verdict(place)):
        add = "" if place.folder.is_dir() else f"rnnlab init . --study {place.task} && "
        raise UserError(
            f"no run has finished yet. In the project, run "
            f"`{add}{place.repro}`.{other_studies(place)}"
        )
    role = "" if name else ", the winner"
    if not (name := name or verdict["winner"]):
        raise UserError("the book's models never win. Name one, or add a model to params.yaml.")
    if name not in verdict["saved"]:
        raise UserError(
            f"the last finished run has no model {name}. Choose one of "
            f"{', '.join(sorted(verdict['saved']))}."
        )
    if model_digest(model := place.folder / MODELS / name) == verdict["saved"][name]:
        return Found(model, f"{name}{role}")
    if (copy := place.state / "finished" / name / verdict["saved"][name]).is_dir():
        return Found(copy, f"{name}{role}, as the last finished run left it")
    raise UserError(f"{model} is not the model that was evaluated. Run `dvc pull` or `dvc repro`.")


def other_studies(place: Place) -> str:
    """A hint for a user who has run a study, and asks for the classifier."""
    done = [study for study in STUDIES if last_verdict(Place(place.root, study))]
    if place.task != CLASSIFY or not done:
        return ""
    return f"\nThat is the classifier. For the study that has run, add --study {done[0]}."


def at(path: Path, task: str) -> Found:
    """A project's winner, a model in a project's `models/`, or any other saved model."""
    path = path.absolute()
    if (path / "dvc.yaml").is_file():
        return find(Place(Place.at(path).root, task))
    model = path.parent if path.name.startswith("seed-") else path
    for root in model.parents[1:4]:
        place = Place(root, task)
        verdict = model.parent == place.folder / MODELS and last_verdict(place)
        # One that the verdict does not name is a copy that the user made, or an earlier run's.
        if verdict and (model.name in verdict["saved"] or not path.is_dir()):
            found = find(place, model.name)
            return found._replace(folder=found.folder / path.relative_to(model))
    return Found(path, f"the model in {path}")


def named(place: Place, name: str | None) -> Found:
    """What `--model` gives: a name in the project, or a folder."""
    verdict = last_verdict(place) or {"saved": {}}
    if name and name not in verdict["saved"] and (Path(name).is_dir() or "/" in name):
        return at(Path(name), place.task)
    return find(place, name)
