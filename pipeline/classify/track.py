"""Stage `track`: make MLflow's runs and model registry agree with the saved results."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.classify.check import TASK
from pipeline.classify.params import Params
from pipeline.errors import UserError
from pipeline.files import MODELS, digest, read_json, store_once
from pipeline.production import packaging
from pipeline.production.registry import CHALLENGER, CHAMPION, JUDGED, Registry, in_experiment
from pipeline.study.evaluate import Evaluation
from pipeline.study.track import track
from pipeline.tracking.store import Store
from pipeline.training.bundle import seed_folders


def plots(model: Evaluation, place: int) -> dict[str, str]:
    from pipeline.classify.analysis.class_figures import confusion, confusion_chart
    from pipeline.classify.data.splits import read_labels, read_target
    from pipeline.reporting.charts import svg

    classes, labels = read_target().classes, read_labels("validation")
    if labels.ndim == 2:
        return {}
    counts = confusion(labels, model.array("validation_guesses")[place], len(classes))
    return {"confusion.svg": svg(confusion_chart(counts, classes))}


def register(settings: Params, store: Store, runs: dict[str, str]) -> None:
    """A version for each model's first seed. The winner's then goes to the gate."""
    registry, verdict = Registry(store), read_json(TASK.reports / "verdict.json")
    known = {version.tags.get("key"): version for version in registry.versions()}
    metric = TASK.metric(settings)
    for name, run in runs.items():
        kind = settings.models[name]
        key = digest([run, verdict["saved"][name], packaging.code_key(kind)])
        score = read_json(TASK.reports / "metrics.json")[name]["validation"][metric.key]
        standing = verdict["models"].get(name, {}).get("standing", "not judged")
        tags = {"model": name, "key": key, "score": f"{score:.4f}", "standing": standing}
        said = (
            f"{name}, validation {metric.name} {metric.value(score)}, {standing.replace('_', ' ')}"
        )
        version = known.get(key)
        if not version or not store.holds(version.source):
            with tempfile.TemporaryDirectory() as folder:
                seed = seed_folders(MODELS / name)[0]
                packaging.save_model(seed, kind, settings.dataset, Path(folder, "model"))
                source = store.upload(run, Path(folder, "model"), f"model-{key[:8]}")
            version = version or registry.add(run, source, tags, said)
        elif version.description != said:  # other models have come or gone
            store.client.update_model_version(registry.name, version.version, said)
            store.client.set_model_version_tag(registry.name, version.version, "standing", standing)
        if name == verdict["winner"]:
            winner = version
    if store.database and len(known) < len(registry.versions()):
        store_once([MODELS, store.database.parent / "mlruns"])
    if in_experiment():
        print("This is a DVC experiment, so no alias moves. `dvc repro` takes it to the gate.")
    elif verdict["winner"]:
        send_to_gate(settings, registry, winner, verdict)


def send_to_gate(settings: Params, registry: Registry, version: Any, verdict: Any) -> None:
    """A winner is judged once, so that a rerun does not undo the user's `rnnlab promote`."""
    name = verdict["winner"]
    key = digest([verdict["saved"][name], verdict["validation_rows"]])
    champion = registry.find(CHAMPION) if CHAMPION in registry.aliases else None
    if registry.model.tags.get(JUDGED) != key:
        passed, reason = _judge(settings, registry, name, champion)
        registry.client.set_model_version_tag(registry.name, version.version, "gate", reason)
        alias = CHAMPION if passed else CHALLENGER
        registry.point(alias, version)
        registry.client.set_registered_model_tag(registry.name, JUDGED, key)
        print(f"Version {version.version} ({name}) is the {alias}: {reason}.")
        if passed:
            if champion:
                print(f"`rnnlab promote {champion.version}` goes back to the one before.")
            return
        print(f"`rnnlab promote {version.version}` makes it the champion all the same.")
    print(
        f"The champion stays {registry.describe(champion)}."
        if champion
        else "There is no champion."
    )


def _judge(settings: Params, registry: Registry, name: str, champion: Any) -> tuple[bool, str]:
    from pipeline.classify.analysis import gate
    from pipeline.classify.data import splits
    from pipeline.classify.serving.predictor import Classifier
    from pipeline.classify.targets.objective import Objective

    winner, holder = Classifier.load(MODELS / name), None
    if champion:
        try:
            with registry.files(champion) as folder:
                holder = Classifier.load(folder)
        except UserError:
            return False, "the champion's files are missing or damaged, so the choice is yours"
    rows = gate.Validation(
        splits.read_texts("validation"),
        splits.read_labels("validation"),
        splits.read_groups("validation"),
        Evaluation.load(name).array("validation_values")[:1],
    )
    objective = Objective.of(winner.target, settings.verdict.metric, settings.verdict.focus)
    return gate.judge(winner, holder, rows, objective)


def main() -> None:
    track(TASK, plots, partial(register, TASK.settings()))
