"""The end of `track`: a registered version for each model, and the winner's way to `champion`.

All that was decided stands in the versions' tags, so every checkout and branch sees the same.
"""

import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.files import MODELS, digest, read_json, store_once
from pipeline.production import gate
from pipeline.production.choosing import identity
from pipeline.production.packaging import Package, save_mlflow_model
from pipeline.production.registry import CHALLENGER, CHAMPION, Registry
from pipeline.study.evaluate import Evaluation
from pipeline.study.place import Place
from pipeline.study.task import Task
from pipeline.tracking.store import Store
from pipeline.training.bundle import Bundle, seed_folders

# Tags of a version.
IDENTITY = "identity"  # two checkouts, or two releases of the code, can register one model twice
GATE = "gate"  # why it passed or failed
PROMOTED = "promoted"  # when a user made it the champion
EARLIER = "earlier"  # the standing of a version that the latest run does not have


def register(task: Task, store: Store, runs: dict[str, str]) -> None:
    """A version for each model's first seed, whose run is given. The winner's goes to the gate."""
    registry = Registry(store, Place.of(task.name))
    verdict, before = read_json(task.reports / "verdict.json"), registry.versions()
    current = {
        name: _version_of(task, registry, before, name, run, verdict) for name, run in runs.items()
    }
    numbers = {str(version.version) for version in current.values()}
    for version in before:
        if str(version.version) not in numbers and version.tags.get("standing", EARLIER) != EARLIER:
            scored = (version.description or "").rpartition(", ")[0]
            _restate(registry, version, f"{scored}, of an earlier run", EARLIER)
    if store.database and len(before) < len(registry.versions()):
        store_once([MODELS, store.database.parent / "mlruns"])
    if "DVC_EXP_BASELINE_REV" in os.environ:
        print("This is a DVC experiment, so no alias moves. `dvc repro` takes it to the gate.")
    elif verdict["winner"]:
        send_to_gate(task, registry, current[verdict["winner"]], verdict)


def _version_of(
    task: Task, registry: Registry, before: list[Any], name: str, run: str, verdict: Any
) -> Any:
    """Found or made."""
    seed, metric = seed_folders(MODELS / name)[0], task.metric(task.settings())
    package = Package(task.part("predictor"), Bundle.load(seed, task.name))
    key = digest([run, identity(seed), package.key])
    result = Evaluation.load(name)
    score = result.scores[name]["validation"][metric.key][str(result.seeds[0])]
    standing = verdict["models"].get(name, {}).get("standing", "not judged")
    said = f"{name}, validation {metric.name} {metric.value(score)}, {standing.replace('_', ' ')}"
    version = next((x for x in before if x.tags.get("key") == key), None)
    if not version or not registry.store.holds(version.source):
        with tempfile.TemporaryDirectory() as folder:
            save_mlflow_model(package, seed, Path(folder, "model"))
            source = registry.store.upload(run, Path(folder, "model"), f"model-{key[:8]}")
    if not version:
        tags = {"model": name, "key": key, "score": f"{score:.4f}", "standing": standing}
        return registry.add(run, source, tags | {IDENTITY: identity(seed)}, said)
    if version.tags.get("standing") != standing:  # other models have come or gone
        _restate(registry, version, said, standing)
    return version


def _restate(registry: Registry, version: Any, description: str, standing: str) -> None:
    registry.client.update_model_version(registry.name, version.version, description)
    registry.tag(version, "standing", standing)


def send_to_gate(task: Task, registry: Registry, version: Any, verdict: Any) -> None:
    """A model is judged once, so that no rerun undoes the user's `rnnlab promote`."""
    champion = registry.find(CHAMPION) if CHAMPION in registry.aliases else None
    same = [x for x in registry.versions() if x.tags.get(IDENTITY) == version.tags[IDENTITY]]
    is_champion = champion and champion.tags.get(IDENTITY) == version.tags[IDENTITY]
    if not is_champion and not any({GATE, PROMOTED} & x.tags.keys() for x in same):
        passed, reason = _judge(task, registry, champion, verdict)
        moves = passed and task.settings().tracking.promote == "auto"
        alias = CHAMPION if moves else CHALLENGER
        registry.point(alias, version)
        registry.tag(version, GATE, reason)  # last, so that a kill before it is made good
        print(f"Version {version.version} ({verdict['winner']}) is the {alias}: {reason}.")
        if moves:
            if champion:
                print(f"`{registry.promotion(champion.version)}` goes back to the one before.")
            return
        why = "It passes the gate, and tracking.promote is manual. " if passed else ""
        print(f"{why}`{registry.promotion(version.version)}` makes it the champion.")
    if champion:
        print(f"The champion stays {registry.describe(champion)}.")
    else:
        print("There is no champion.")


def _judge(task: Task, registry: Registry, champion: Any, verdict: Any) -> gate.Outcome:
    name, settings, holder = verdict["winner"], task.settings(), None
    if champion:
        try:
            with registry.files(champion) as folder:
                holder = task.part("predictor").load(folder)
        except UserError:
            reason = "the champion's files are missing or damaged, so the choice is yours"
            return gate.Outcome(False, reason)
    rows = task.part("validation").of_run(settings, name)
    need_met = verdict["models"][name].get("need_met", True)
    return gate.judge(rows, holder, settings.verdict.margin, need_met)


def promote(task: Task, registry: Registry, reference: str) -> str:
    """By the user's word. Returns what to tell them."""
    chosen, before = registry.find(reference), registry.aliases.get(CHAMPION)
    with registry.files(chosen) as folder:
        task.part("predictor").load(folder)  # a damaged model must not become the champion
    replaced = f", in place of version {before}" if before else ""
    registry.tag(chosen, PROMOTED, f"by hand at {datetime.now(UTC):%Y-%m-%d %H:%M} UTC{replaced}")
    registry.point(CHAMPION, chosen)
    was = f" It was version {before}." if before else ""
    return f"The champion is {registry.describe(chosen)}.{was} Restart `rnnlab serve` to use it."
