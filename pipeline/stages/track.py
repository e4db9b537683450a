"""Every task's last stage: give each current model and seed one finished, current MLflow run."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pipeline.files import TIMINGS, digest, project_root, read_json, workspace_root
from pipeline.stages.evaluate import Evaluation
from pipeline.tracking.live import finish_run, start_run
from pipeline.tracking.store import Store, explained

Plots = Callable[[str, int], Mapping[str, str]]  # SVG by file name, for a model and a seed's place


def in_workspace() -> bool:
    """False under `dvc exp run --temp` and `--queue`, whose runs are never the current ones."""
    return project_root().resolve() == workspace_root()


def track(
    experiment: str,
    names: Iterable[str],
    plots: Plots = lambda name, place: {},
    then: Callable[[Store, dict[str, str]], None] = lambda store, runs: None,
) -> None:
    """`then` gets the run of each model's first seed."""
    models = [Evaluation.load(name, arrays=False) for name in names]
    with explained():
        store = Store(experiment)
        with store.lock:
            runs = store.own_runs()
            store.close_abandoned(runs)
            chosen = {
                (model.name, place): _run_of(store, runs, model, place, plots)
                for model in models
                for place in range(len(model.records))
            }
            if in_workspace():
                marked = {run.info.run_id for run in runs if run.data.tags.get("current") == "true"}
                for run in marked - set(chosen.values()):
                    store.client.set_tag(run, "current", "false")
                for run in set(chosen.values()) - marked:
                    store.client.set_tag(run, "current", "true")
                then(store, {model.name: chosen[model.name, 0] for model in models})
    print(
        f"MLflow has {len(chosen)} finished runs for these results, in the experiment {experiment}."
    )


def _run_of(store: Store, runs: list[Any], model: Evaluation, place: int, plots: Plots) -> str:
    """The run of one seed's record: found or made, and with its results complete."""
    record = model.records[place]
    timing = read_json(TIMINGS / f"train-{model.name}.json")
    wanted, metrics = digest(record), _metrics(model, record["seed"])
    found = [r for r in runs if r.info.status == "FINISHED" and r.data.tags.get("record") == wanted]
    run = max(found, key=lambda run: run.data.tags.get("current") == "true", default=None)
    if (
        run
        and run.data.tags.get("results") == digest(metrics)
        and store.holds(run.info.artifact_uri)
    ):
        return str(run.info.run_id)
    run_id = run.info.run_id if run else start_run(store, record, record["seed"], timing)
    if not run:
        finish_run(store, run_id, record, 0)
    costs = {"parameters": record["size"], "train_seconds": timing["seconds"][str(record["seed"])]}
    store.log_scores(run_id, [metrics | costs], 0)
    for name, picture in {**plots(model.name, place), "curves.svg": _curves(record)}.items():
        store.client.log_text(run_id, picture, name)
    store.client.set_tag(run_id, "results", digest(metrics))  # last, so that a kill is made good
    return str(run_id)


def _metrics(model: Evaluation, seed: int) -> dict[str, float]:
    """Under names that are the same for every model, such as `dynamic_test_perplexity`."""
    return {
        re.sub(
            r"[^\w.-]", "_", f"{row.removeprefix(model.name)}_{split}_{metric}".lstrip("_")
        ): seeds[str(seed)]
        for row, splits in model.scores.items()
        for split, metrics in splits.items()
        for metric, seeds in metrics.items()
        if str(seed) in seeds
    }


def _curves(record: Mapping[str, Any]) -> str:
    from pipeline.reporting.charts import Chart, svg

    history = record["history"]
    series = {
        key: (range(1, len(history) + 1), [row[key] for row in history]) for key in history[0]
    }
    axes = Chart(list(series)).lines("epoch", "", series)
    return svg(axes)
