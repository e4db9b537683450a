"""Every task's `train` stage: one model's seeds and folds side by side, with a record of each seed.

A seed has one training whose model is saved. With cross-validation it also has one for each fold,
of which only the curves and the held-out scores are kept.
"""

import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from pipeline.errors import UserError
from pipeline.files import (
    CHECKPOINTS,
    FINGERPRINTS,
    TRAINED,
    copy_folder,
    digest,
    file_digest,
    read_json,
    write_arrays,
    write_json,
)
from pipeline.params import Study
from pipeline.runtime import numerics
from pipeline.runtime.fingerprint import environment
from pipeline.study import costs, seeds
from pipeline.study.dvc import git
from pipeline.study.workers import Send, side_by_side
from pipeline.tracking.live import LiveRuns
from pipeline.training.bundle import FORMAT, HELD_OUT_SCORES, RECORD, WEIGHTS, seed_folder
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.loop import Run, Scores, Trained, fold_seed, mean_history

Record = dict[str, Any]
SILENCE = 30  # seconds between lines of progress, where there is no terminal for a bar


@dataclass(frozen=True)
class Trainer:
    """How to train one model."""

    name: str
    parameters: dict[str, Any]
    data: Sequence[Path]
    train: Callable[[Run], Trained]  # the model that is saved
    seeded: bool = True  # if not, one training serves every seed
    folds: Sequence[Callable[[Run], Trained]] = ()

    def scored(self, seed: int) -> list["Job"]:
        """The trainings that give a seed's validation scores."""
        return [Job(seed, fold) for fold in range(len(self.folds))] or [Job(seed, None)]

    def jobs(self, seed: int) -> list["Job"]:
        """The longest first."""
        return list(dict.fromkeys([Job(seed, None), *self.scored(seed)]))


class Job(NamedTuple):
    seed: int
    fold: int | None  # None for the model that is saved

    def __str__(self) -> str:
        return f"seed {self.seed}" + ("" if self.fold is None else f", fold {self.fold}")


class Done(NamedTuple):
    """What a worker hands back."""

    record: Record
    history: list[Scores]
    seconds: float  # of processor time
    held_out: np.ndarray | None


def train_seeds(trainer: Trainer, study: Study) -> None:
    name = trainer.name
    record = {
        "format": FORMAT,
        "model": name,
        "parameters": trainer.parameters,
        "data_digest": digest([file_digest(path) for path in trainer.data]),
    }
    key = digest([record, file_digest(FINGERPRINTS / f"train-{name}")])
    ready = seeds.restore(name, key, study.seeds)
    missing = [seed for seed in study.seeds if seed not in ready]
    exact = environment(portable=False)  # the engine is not known yet
    origin = {"environment": exact, "commit": git(Path(), "rev-parse", "HEAD") or ""}
    work = partial(_train, trainer, CHECKPOINTS / name / digest([key, exact]))
    wanted = missing if trainer.seeded else [] if ready else missing[:1]
    try:
        with LiveRuns(study.tracking.experiment, record, origin) as live:
            _follow(trainer, work, wanted, live)
    except UserError as error:
        raise UserError(f"models.{name}: {error}") from None
    for seed in set(missing) - set(wanted):
        _copy_seed(name, [*ready, *wanted][0], seed)
    seeds.mark(name, key, study.seeds)
    shutil.rmtree(CHECKPOINTS / name, ignore_errors=True)


def _train(trainer: Trainer, checkpoints: Path, job: Job, send: Send) -> Done:
    """In a worker."""
    seed = job.seed if job.fold is None else fold_seed(job.seed, job.fold)
    run = Run(
        seed,
        Checkpoint(checkpoints / f"seed-{seed}.npz"),
        on_epoch=lambda history, epochs: send("epoch", history),
        on_progress=partial(send, "progress"),
    )
    record: Record = {}
    if job.fold is None:
        trained, saved = trainer.train(run), seed_folder(TRAINED / trainer.name, seed)
        trained.bundle.save(saved)
        record = {"seed": seed, "engine": trained.engine, "size": trained.size}
        record |= {"weights_digest": file_digest(saved / WEIGHTS), **trained.notes}
    else:
        trained = trainer.folds[job.fold](run)
    return Done(record, trained.progress.history, trained.progress.seconds, trained.held_out)


def _follow(trainer: Trainer, work: Any, wanted: list[int], live: LiveRuns) -> None:
    """Run the jobs, show and log what they report, and record each seed once its last is done."""
    jobs = [job for seed in wanted for job in trainer.jobs(seed)]
    shares = dict.fromkeys(jobs, 0.0)
    histories: dict[Job, list[Scores]] = {job: [] for job in jobs}
    done: dict[Job, Done] = {}
    began = spoke = time.monotonic()
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=1, desc=trainer.name, bar_format=layout, disable=None, leave=False) as bar:
        for job, kind, value in side_by_side(work, jobs):
            if kind == "progress":
                shares[job] = value
            elif kind == "epoch":
                histories[job] = value
            else:
                done[job], shares[job], histories[job] = value, 1.0, value.history
            live.log(job.seed, mean_history([histories[x] for x in trainer.scored(job.seed)]))
            if all(x in done for x in trainer.jobs(job.seed)):
                live.finish(job.seed, _save_record(trainer, job.seed, done, live))
            share = statistics.fmean(shares.values())
            bar.update(share - bar.n)
            if bar.disable and time.monotonic() > spoke + SILENCE:
                print(f"{trainer.name}: {share:.0%} trained.")
                spoke = time.monotonic()
    if wanted:
        _summarise(trainer, wanted, histories, time.monotonic() - began)


def _save_record(trainer: Trainer, seed: int, done: dict[Job, Done], live: LiveRuns) -> Record:
    saved, folder = done[Job(seed, None)], seed_folder(TRAINED / trainer.name, seed)
    scored = [done[job] for job in trainer.scored(seed)]
    if held_out := [x.held_out for x in scored if x.held_out is not None]:
        write_arrays(folder / HELD_OUT_SCORES, {"scores": np.concatenate(held_out)})
    record = {**live.record, **saved.record, "history": mean_history([x.history for x in scored])}
    write_json(folder / RECORD, record)
    made = environment(portable=record["engine"] in numerics.ENGINES)
    costs.note(digest(record), seconds=saved.seconds, **{**live.origin, "environment": made})
    return record


def _summarise(
    trainer: Trainer, wanted: list[int], histories: dict[Job, list[Scores]], seconds: float
) -> None:
    (last,) = mean_history([histories[job][-1:] for x in wanted for job in trainer.scored(x)])
    scored = [key for key in last if key.startswith("validation")]
    key = next((key for key in scored if not key.endswith("loss")), scored[0])
    what = f"seed{'s' if len(wanted) > 1 else ''} {', '.join(map(str, wanted))}"
    if trainer.folds:
        what += f", in {len(trainer.folds)} folds and then on all rows,"
    score = f"{key.replace('_', ' ')} {last[key]:.3f}"
    print(f"{trainer.name}: trained {what} in {seconds:,.0f} s; {score}.")


def _copy_seed(name: str, first: int, seed: int) -> None:
    source, target = (seed_folder(TRAINED / name, number) for number in (first, seed))
    record = read_json(source / RECORD)
    copy_folder(source, target)
    write_json(target / RECORD, record | {"seed": seed})
    costs.note(digest(record | {"seed": seed}), **costs.noted(digest(record)))
