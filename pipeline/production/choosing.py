"""What `--model` means, in every command: a name, a folder, a version or an alias."""

import sys
from pathlib import Path

from pipeline.classify.models.table import kind_of
from pipeline.classify.serving.predictor import Classifier
from pipeline.errors import UserError
from pipeline.files import read_json
from pipeline.study import finished
from pipeline.study.place import Place
from pipeline.tracking import database
from pipeline.training.bundle import MANIFEST, seed_folders


def open_model(reference: str | None, ensemble: bool = False) -> Classifier:
    """The last finished run's winner, if there is no reference. It says which model it opened."""
    place = Place.of()
    names = (finished.last_verdict(place) or {"saved": {}})["saved"]
    in_project = (place.root / "params.yaml").is_file()
    if (
        not (reference and in_project)
        or reference in names
        or "/" in reference
        or Path(reference).is_dir()
    ):
        found = finished.named(place, reference)
        model, description = Classifier.load(found.folder, ensemble), found.description
        description += f" ({len(model.scorers)} seeds)" * ensemble
    else:
        try:
            model, description = _registered(reference.removeprefix("@"), place)
        except UserError as error:
            choices = f"\nOr choose one of {', '.join(sorted(names))}." * bool(names)
            raise UserError(f"{error}{choices}") from None
        if ensemble:
            raise UserError("a registered version holds one seed. Name a model for --ensemble.")
    print(f"Using {description}.", file=sys.stderr)
    return model


def best_exportable(form: str) -> str | None:
    """The model that is best on validation among those whose kind has this format."""
    place = Place.of()
    verdict = finished.last_verdict(place) or {}
    for name in verdict.get("models") or _by_accuracy(place):
        manifest = read_json(seed_folders(finished.find(place, name).folder)[0] / MANIFEST)
        if form in kind_of(manifest["model"]).exporters:
            return str(name)
    return None


def _by_accuracy(place: Place) -> list[str]:
    """The verdict of rnnlab 0.2.0 ranks no models."""
    path = place.reports / "metrics.json"
    scores = read_json(path) if path.is_file() else {}
    names = [name for name in scores if not name.endswith("_ensemble")]
    return sorted(names, key=lambda name: -scores[name]["validation"]["accuracy"])


def _registered(reference: str, place: Place) -> tuple[Classifier, str]:
    from pipeline.production.registry import Registry, saved_model
    from pipeline.tracking.store import Store, explained

    if local := database.local_version(place.experiment(), reference):  # without importing MLflow
        number, folder = local
        model = Classifier.load(saved_model(folder))
    else:
        with explained():
            registry = Registry(Store(place.experiment()))
            version = registry.find(reference)
            with registry.files(version) as folder:
                number, model = version.version, Classifier.load(folder)
    alias = f", the {reference}" * (not reference.isdecimal())
    return model, f"version {number} ({model.name}){alias}"
