"""Every task's last stage: a current MLflow run for each model and seed, and a summary."""

import re
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pipeline.files import MODELS, TRAINED, digest, file_digest, in_workspace, read_json, store_once
from pipeline.study import costs, finished
from pipeline.study.dvc import git
from pipeline.study.evaluate import Evaluation
from pipeline.study.place import Place
from pipeline.study.task import Task
from pipeline.tracking.live import finish_run, source_tags, start_run
from pipeline.tracking.store import Store, explained

Plots = Callable[[Evaluation, int], Mapping[str, str]]  # SVG by file name, for a seed's place


def track(
    task: Task,
    plots: Plots = lambda model, place: {},
    then: Callable[[Store, dict[str, str]], None] = lambda store, runs: None,
) -> None:
    """`then` gets the run of each model's first seed."""
    settings, home = task.settings(), Place.of(task.name)
    models = [Evaluation.load(name) for name in settings.models]
    verdict = read_json(task.reports / "verdict.json")
    if in_workspace():
        finished.keep(home, prune=False)
    store_once([MODELS, TRAINED, home.state])
    with explained():
        store = Store(settings.tracking.experiment)
        with store.lock:
            runs = store.own_runs()
            store.close_abandoned(runs)
            chosen = {
                (model.name, place): _run_of(store, runs, model, place, plots, verdict)
                for model in models
                for place in range(len(model.records))
            }
            marks = dict.fromkeys(chosen.values(), "true")
            marks[_summary_run(store, runs, task.reports, verdict)] = "summary"
            if in_workspace():  # a queued experiment's runs are never the current ones
                before = {run.info.run_id: run.data.tags.get("current", "false") for run in runs}
                for run in before.keys() | marks.keys():
                    if (mark := marks.get(run, "false")) != before.get(run):
                        store.client.set_tag(run, "current", mark)
                then(store, {model.name: chosen[model.name, 0] for model in models})
    print(f"MLflow has a summary and {len(chosen)} runs for these results, in {store.name}.")


def _finished_with(runs: list[Any], **tags: str | None) -> Any:
    """A tag of None is one that the run must lack."""
    found = [
        run
        for run in runs
        if run.info.status == "FINISHED" and all(run.data.tags.get(k) == v for k, v in tags.items())
    ]
    return max(found, key=lambda r: r.data.tags.get("current", "false") != "false", default=None)


def _run_of(
    store: Store, runs: list[Any], model: Evaluation, place: int, plots: Plots, verdict: Any
) -> str:
    """The run of one seed's record and scores: found or made, and with its results complete.

    Where a new metric or need changes a training's scores, the run that has the old ones stays.
    """
    record = model.records[place]
    metrics = _metrics(model, record["seed"])
    run = _finished_with(runs, record=digest(record), results=digest(metrics))
    if run and store.holds(run.info.artifact_uri):
        return str(run.info.run_id)
    run = run or _finished_with(runs, record=digest(record), results=None)  # logged live
    timing = costs.noted(digest(record))
    run_id = run.info.run_id if run else start_run(store, record, record["seed"], timing)
    if not run:
        finish_run(store, run_id, record, 0)
    spent = {"train_seconds": timing["seconds"]} if timing else {}
    store.log_scores(run_id, [metrics | spent | {"parameters": record["size"]}], 0)
    _log_data(store, run_id, verdict)
    pictures = {**plots(model, place), "curves.svg": _curves(record, verdict["metric"])}
    for name, picture in pictures.items():
        store.client.log_text(run_id, picture, name)
    store.client.set_tag(run_id, "metric", verdict["metric"])
    store.client.set_tag(run_id, "results", digest(metrics))  # last, so that a kill is made good
    return str(run_id)


def _summary_run(store: Store, runs: list[Any], reports: Path, verdict: Any) -> str:
    """Each model's mean and spread, the verdict and the report."""
    files = [reports / name for name in ("report.html", "verdict.json", "table.csv")]
    key = digest(list(map(file_digest, files)))
    if (run := _finished_with(runs, summary=key)) and store.holds(run.info.artifact_uri):
        return str(run.info.run_id)
    winner, metric = verdict["winner"], verdict["metric"]
    opening = (reports / "report.md").read_text("utf-8").split("\n\n")[1]
    tags = source_tags(git(Path(), "rev-parse", "HEAD") or "") | {"mlflow.note.content": opening}
    tags |= {f"standing.{name}": entry["standing"] for name, entry in verdict["models"].items()}
    title = f"summary: {winner if winner and verdict['beats_trivial'] else 'no model'} wins"
    run_id = store.start_run(title, {"winner": winner, "metric": metric}, tags)
    metrics = {}
    for row, splits in read_json(reports / "seeds.json").items():
        for split, found in splits.items():
            # MLflow orders its charts by name, so these single bars come after all the others.
            name, values = f"verdict.{row}.{split}_{metric}", list(found[metric].values())
            metrics[name] = statistics.fmean(values)
            if len(values) > 1:
                metrics[f"{name}_sd"] = statistics.stdev(values)
    if winner:  # so that it sorts among the best runs
        metrics[f"validation_{metric}"] = metrics[f"verdict.{winner}.validation_{metric}"]
    store.log_scores(run_id, [metrics], 0)
    _log_data(store, run_id, verdict)
    for file in files:
        store.client.log_artifact(run_id, str(file))
    store.client.set_tag(run_id, "summary", key)
    store.client.set_terminated(run_id)
    return run_id


def _log_data(store: Store, run: str, verdict: Any) -> None:
    """The data's name and a digest, and nothing of its content."""
    from mlflow.entities import Dataset, DatasetInput

    data = Dataset(verdict["data"], verdict["validation_rows"][:8], "code", '{"tags": {}}')
    store.client.log_inputs(run, [DatasetInput(data, [])])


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


def _curves(record: Mapping[str, Any], metric: str) -> str:
    from pipeline.reporting.charts import history_chart, svg

    return svg(history_chart(record["history"], metric))
