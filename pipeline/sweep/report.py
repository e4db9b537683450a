"""The views of a sweep: its report, and its MLflow runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from matplotlib import ticker
from optuna.trial import TrialState

from pipeline.files import digest
from pipeline.reporting.charts import Chart, heatmap, percent, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Table, write_report
from pipeline.reporting.metric import Metric
from pipeline.sweep.search import Search
from pipeline.sweep.space import rounded
from pipeline.tracking.store import Store, explained

FOLDER = Path("reports/sweep")
STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


def as_metric(metric: Metric, score: Any) -> Any:
    """A trial's score is one less the metric, where lower is better."""
    return score if metric.higher_is_better else 1 - score


def describe(values: dict[str, object]) -> str:
    return ", ".join(f"{key} {value}" for key, value in rounded(values).items())


def log_runs(experiment: str, searches: Sequence[Search], metric: Metric) -> None:
    """Log every finished trial that MLflow lacks, under one parent run."""
    with explained():
        store = Store(f"{experiment}-sweep")
        runs = store.own_runs()
        store.close_abandoned(runs)
        ended = {
            r.data.tags.get("key"): r.info.run_id
            for r in runs
            if r.info.status in ("FINISHED", "FAILED")
        }
        sweep = digest([search.study.study_name for search in searches])
        if not (parent := ended.get(sweep)):
            parent = store.start_run(
                "sweep", {"models": [s.name for s in searches]}, {"key": sweep}
            )
            store.client.set_terminated(parent)
        for search in searches:
            for number, trial in enumerate(search.finished(), 1):
                if (
                    key := digest(
                        [search.study.study_name, trial.number, str(trial.datetime_start)]
                    )
                ) in ended:
                    continue
                tags = {"mlflow.parentRunId": parent, "key": key, "model": search.name}
                tags |= {"state": STATES[trial.state], "note": trial.user_attrs["note"]}
                run = store.start_run(
                    f"{search.name} trial {number}",
                    search.model.model_dump() | rounded(trial.params),
                    tags,
                )
                store.log_scores(
                    run,
                    [
                        {f"slice_{metric.key}": as_metric(metric, x)}
                        for x in trial.intermediate_values.values()
                    ],
                    1,
                )
                store.client.set_terminated(
                    run, "FAILED" if trial.state == TrialState.FAIL else "FINISHED"
                )


def _importances(search: Search) -> dict[str, float]:
    scores = {t.value for t in search.finished() if t.state == TrialState.COMPLETE}
    if len(scores) < 3:
        return {}
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
    return optuna.importance.get_param_importances(search.study, evaluator=evaluator)


def write_sweep_report(searches: Sequence[Search], metric: Metric) -> None:
    summary, series, trials = [], {}, []
    for search in searches:
        finished = search.finished()
        counts = [str(sum(t.state == state for t in finished)) for state in STATES]
        if best := search.best():
            values = [t.value if t.state == TrialState.COMPLETE else None for t in finished]
            scores = np.fmax.accumulate(np.array(values, float))
            series[search.name] = range(1, len(finished) + 1), as_metric(metric, scores)
        summary.append(
            [
                search.name,
                *(
                    (describe(best.params), metric.value(as_metric(metric, best.value)))
                    if best
                    else ("", "")
                ),
                *counts,
            ]
        )
        trials += [
            [
                f"{search.name} {n}",
                describe(t.params),
                t.user_attrs["note"] if t.state == TrialState.FAIL else STATES[t.state],
                "" if t.value is None else metric.value(as_metric(metric, t.value)),
            ]
            for n, t in enumerate(finished, 1)
        ]
    axes = Chart([search.name for search in searches]).lines(
        "trials", f"best {metric.name} so far", series
    )
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    if metric.scale == "share":
        percent(axes.yaxis)
    blocks: list[Block] = [
        Paragraph(
            "Trials are scored with one seed, never on test. The best of many noisy scores "
            "flatters. With a single split they use a tenth of the training rows, so dvc repro "
            "can confirm the best on validation. With folds they use the same folds as dvc repro, "
            "whose score is then a little high: confirm it with another split.seed or a test file.",
            lead=True,
        ),
        Table(
            [
                "Model",
                "Best settings",
                metric.name.capitalize(),
                *map(str.capitalize, STATES.values()),
            ],
            summary,
            2,
        ),
        Figure(
            "progress",
            "Best score against trials",
            "A line that still gains at its end wants more trials.",
            svg(axes),
        ),
    ]
    if weights := {search.name: found for search in searches if (found := _importances(search))}:
        keys = sorted({key for found in weights.values() for key in found})
        shares = np.array([[found.get(key, 0) for key in keys] for found in weights.values()])
        reading = (
            "Each row sums to 100%: how much the best trials agree on that setting. With few "
            "trials it is rough."
        )
        blocks.append(
            Figure(
                "importance",
                "Which parameters mattered",
                reading,
                svg(heatmap("", "", shares, keys, list(weights), "{:.0%}")),
            )
        )
    blocks += [
        Heading("Every trial"),
        Table(["Trial", "Settings", "Outcome", metric.name.capitalize()], trials, 3),
    ]
    write_report(FOLDER, "Sweep", blocks)
