"""`rnnlab sweep`: hand out trials, model by model in turn, until each has had its number."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from optuna.trial import Trial

from pipeline import params
from pipeline.classify.check import TASK
from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.inputs import load_encoded, training_files
from pipeline.classify.params import Params
from pipeline.classify.targets.objective import Objective
from pipeline.errors import UserError
from pipeline.files import file_digest, project_root, write_text
from pipeline.project.template import PRESETS
from pipeline.study.dvc import repro
from pipeline.sweep.report import FOLDER, as_metric, describe, log_runs, write_sweep_report
from pipeline.sweep.search import STORE, Search
from pipeline.sweep.space import Space, assign, varied
from pipeline.sweep.trial import Outcome, TrialSpec, code_of
from pipeline.sweep.workers import Cluster, Local

LOG_EVERY = 30  # seconds


def sliced(name: str, settings: Params) -> Encoded:
    """With folds, those. Otherwise the training split alone, a tenth of it as validation."""
    data = load_encoded(name, settings.inputs[name])
    objective = Objective.of(data.target, settings.verdict.metric, settings.verdict.focus)
    if not data.folds:
        rest, tenth = data.train.hold_out(salt=1)
        data = replace(data, train=rest, validation=replace(tenth, folds=0 * tenth.folds))
    return replace(data, goal=objective.loss)


def run_trials(
    searches: Sequence[Search], trials: int, workers: Local | Cluster, settings: Params
) -> None:
    running: dict[Future[Outcome], tuple[Search, Trial]] = {}
    metric, logged = TASK.metric(settings), time.monotonic()

    def record(search: Search, trial: Trial, outcome: Outcome) -> None:
        search.tell(trial, outcome)
        result = (
            f"failed: {outcome.note}"
            if outcome.state == "FAIL"
            else metric.value(as_metric(metric, outcome.scores[-1]))
        )
        pruned = f", pruned after step {len(outcome.scores)}" * (outcome.state == "PRUNED")
        print(
            f"{search.name} {len(search.finished())}/{trials} ({describe(trial.params)}): "
            f"{result}{pruned}",
            flush=True,
        )

    while running or any(search.begun < trials for search in searches):
        search = min(searches, key=lambda search: search.begun)
        if search.begun < trials and len(running) < workers.slots():
            trial = search.ask()
            try:
                model = varied(search.model, trial.params, "these settings")
            except UserError as error:
                record(search, trial, Outcome("FAIL", note=str(error)))
            else:
                running[
                    workers.submit(
                        TrialSpec(model, settings.seeds[0], code_of(model), search.hopeless())
                    )
                ] = search, trial
            continue
        if time.monotonic() > logged + LOG_EVERY:
            with suppress(UserError):  # the last attempt, after the sweep, reports it
                log_runs(settings.tracking.experiment, searches, TASK.metric(settings))
            logged = time.monotonic()
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            failure = future.exception()
            outcome = Outcome("FAIL", note=repr(failure)[-300:]) if failure else future.result()
            record(*running.pop(future), outcome)


def apply_best(searches: Sequence[Search]) -> None:
    path = Path("params.yaml")
    values = params.edit_yaml(path)
    for search in searches:
        if best := search.best():
            assign(values["models"][search.name], best.params)
    write_text(path, params.yaml_text(values))
    print("params.yaml now has the best settings. `dvc repro` confirms them over seeds.")


def sweep(
    names: Sequence[str], trials: int, space: Path | None, ray: str | None, apply: bool
) -> None:
    space = space.resolve() if space else None
    os.chdir(project_root())
    space = space or next(p for p in (Path("sweep.yaml"), PRESETS / "sweep.yaml") if p.is_file())
    settings = params.load(Params)
    axes = params.load(Space, space).choose(settings, names)
    recipes = sorted({settings.models[name].input for name in axes})
    try:
        lock = FileLock(STORE.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise UserError("a sweep is running in this project. Wait for it to end.") from None
    with lock:
        repro(Path.cwd(), *(f"encode@{recipe}" for recipe in recipes))
        shared = [settings.seeds[0], settings.verdict.metric, settings.verdict.focus]
        context = {
            r: [*shared, settings.inputs[r].model_dump(), *map(file_digest, training_files(r))]
            for r in recipes
        }
        searches = [
            Search(name, model, axes[name], [context[model.input], code_of(model), model.sources()])
            for name, model in settings.models.items()
            if name in axes
        ]
        data = {recipe: sliced(recipe, settings) for recipe in recipes}
        with closing(Cluster(data, ray) if ray else Local(data)) as workers:
            run_trials(searches, trials, workers, settings)
        write_sweep_report(searches, TASK.metric(settings))
        print(f"Read {(FOLDER / 'report.html').resolve()}")
        if apply:
            apply_best(searches)
        log_runs(settings.tracking.experiment, searches, TASK.metric(settings))
        if failed := [search.name for search in searches if not search.best()]:
            raise UserError(
                f"no trial of {', '.join(failed)} finished. The report gives the causes."
            )
