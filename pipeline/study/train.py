"""Every task's `train` stage: one model's seeds side by side, saved with a record of each."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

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
    write_json,
)
from pipeline.params import Study
from pipeline.runtime import numerics
from pipeline.runtime.fingerprint import environment
from pipeline.study import costs, seeds
from pipeline.study.dvc import git
from pipeline.study.workers import Send, side_by_side
from pipeline.tracking.live import LiveRuns
from pipeline.training.bundle import FORMAT, WEIGHTS, seed_folder
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.loop import Run, Trained

Record = dict[str, Any]


@dataclass(frozen=True)
class Trainer:
    """How to train one model."""

    task: str
    name: str
    parameters: dict[str, Any]
    data: Sequence[Path]
    train: Callable[[Run], Trained]
    seeded: bool = True  # if not, one training serves every seed


def train_seeds(trainer: Trainer, study: Study) -> None:
    name = trainer.name
    record = {
        "format": FORMAT,
        "model": name,
        "parameters": trainer.parameters,
        "data_digest": digest([file_digest(path) for path in trainer.data]),
    }
    key = digest([record, file_digest(FINGERPRINTS / f"train-{name}")])
    ready = seeds.restore(trainer.task, name, key, study.seeds)
    missing = [seed for seed in study.seeds if seed not in ready]
    exact = environment(portable=False)  # the engine is not known yet
    origin = {"environment": exact, "commit": git(Path(), "rev-parse", "HEAD") or ""}
    work = partial(_train_seed, trainer, record, CHECKPOINTS / name / digest([key, exact]))
    wanted = missing if trainer.seeded else [] if ready else missing[:1]
    try:
        with LiveRuns(study.tracking.experiment, record, origin) as live:
            _watch(name, work, wanted, live, origin)
    except UserError as error:
        raise UserError(f"models.{name}: {error}") from None
    for seed in set(missing) - set(wanted):
        _copy_seed(name, [*ready, *wanted][0], seed)
    seeds.mark(name, key, study.seeds)
    shutil.rmtree(CHECKPOINTS / name, ignore_errors=True)


def _watch(name: str, work: Any, wanted: list[int], live: LiveRuns, origin: Record) -> None:
    """Run the seeds, and show and log what they report."""
    shares: dict[int, float] = {}
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=len(wanted), desc=name, bar_format=layout, disable=None, leave=False) as bar:
        for seed, kind, value in side_by_side(work, wanted):
            if kind == "progress":
                bar.update(value - shares.get(seed, 0))
                shares[seed] = value
                live.log(seed, [])
            elif kind == "epoch":
                history, epochs = value
                live.log(seed, history)
                if len(history) % -(-epochs // 10) == 0 or len(history) == epochs:
                    scores = "  ".join(f"{key} {x:.4f}" for key, x in history[-1].items())
                    bar.write(f"{name} seed {seed}  epoch {len(history)}/{epochs}  {scores}")
            else:
                record = read_json(seed_folder(TRAINED / name, seed) / "record.json")
                made = environment(portable=record["engine"] in numerics.ENGINES)
                costs.note(digest(record), seconds=value, **origin | {"environment": made})
                live.finish(seed, record)


def _train_seed(trainer: Trainer, record: Record, folder: Path, seed: int, send: Send) -> float:
    """In a worker. Returns the processor seconds that it took."""
    run = Run(
        seed,
        Checkpoint(folder / f"seed-{seed}.npz"),
        on_epoch=lambda history, epochs: send("epoch", (history, epochs)),
        on_progress=partial(send, "progress"),
    )
    trained = trainer.train(run)
    saved = seed_folder(TRAINED / trainer.name, seed)
    trained.bundle.save(saved)
    learnt = {
        "seed": seed,
        "engine": trained.engine,
        "size": trained.size,
        "weights_digest": file_digest(saved / WEIGHTS),
        "history": trained.progress.history,
    }
    write_json(saved / "record.json", record | learnt | trained.notes)
    return trained.progress.seconds


def _copy_seed(name: str, first: int, seed: int) -> None:
    source, target = (seed_folder(TRAINED / name, number) for number in (first, seed))
    record = read_json(source / "record.json")
    copy_folder(source, target)
    write_json(target / "record.json", record | {"seed": seed})
    costs.note(digest(record | {"seed": seed}), **costs.noted(digest(record)))
