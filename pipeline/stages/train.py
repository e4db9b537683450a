"""Runs a model's seeds side by side, each in a process of its own, and saves what they learn."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pipeline import cores
from pipeline.errors import UserError
from pipeline.files import CHECKPOINTS, MODELS, TIMINGS, digest, file_digest, read_json, write_json
from pipeline.fingerprint import code_digest, environment
from pipeline.params import Study
from pipeline.tracking.live import LiveRuns
from pipeline.training.bundle import FORMAT, Bundle, seed_folder
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.loop import Job, Progress

Event = tuple[int, str, Any]


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    progress: Progress
    engine: str
    size: int  # the number of trained parameters
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """How to train one model."""

    task: str
    name: str
    parameters: dict[str, Any]
    data: Sequence[Path]
    train: Callable[[Job], Trained]
    seeded: bool = True  # if not, one training serves every seed


def train_seeds(plan: Plan, study: Study) -> None:
    data_digest = digest([file_digest(path) for path in plan.data])
    record = {
        "format": FORMAT,
        "model": plan.name,
        "parameters": plan.parameters,
        "data_digest": data_digest,
    }
    origin = {"environment": environment(), "commit": _git_commit()}
    key = digest([record, code_digest(f"pipeline.{plan.task}.train"), origin["environment"]])
    seeds = study.seeds if plan.seeded else study.seeds[:1]
    seconds = {}

    bar = tqdm(
        total=len(seeds),
        desc=plan.name,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        disable=None,
        leave=False,
    )
    shares: dict[int, float] = {}
    with bar, LiveRuns(study.tracking.experiment, record, origin) as live:
        for seed, kind, value in _run(plan, seeds, record, CHECKPOINTS / plan.name / key):
            if kind == "progress":
                bar.update(value - shares.get(seed, 0))
                shares[seed] = value
                live.log(seed, [])
            elif kind == "epoch":
                history, epochs = value
                live.log(seed, history)
                if len(history) % -(-epochs // 10) == 0 or len(history) == epochs:
                    scores = "  ".join(f"{name} {x:.4f}" for name, x in history[-1].items())
                    bar.write(f"{plan.name} seed {seed}  epoch {len(history)}/{epochs}  {scores}")
            else:
                seconds[seed] = value
                live.finish(seed, read_json(seed_folder(MODELS / plan.name, seed) / "record.json"))

    for seed in study.seeds[len(seeds) :]:
        first, folder = (seed_folder(MODELS / plan.name, n) for n in (seeds[0], seed))
        shutil.copytree(first, folder, dirs_exist_ok=True)
        write_json(folder / "record.json", read_json(first / "record.json") | {"seed": seed})
        seconds[seed] = seconds[seeds[0]]
    write_json(TIMINGS / f"train-{plan.name}.json", {"seconds": seconds, **origin})
    shutil.rmtree(CHECKPOINTS / plan.name, ignore_errors=True)


def _run(plan: Plan, seeds: list[int], record: dict[str, Any], folder: Path) -> Iterator[Event]:
    """Yield what the workers report, until all are done or one fails."""
    # Three seeds share two cores; taking turns would leave one core idle for the third.
    slots = len(seeds) if len(seeds) < 2 * cores.available() else cores.available()
    # Forked workers inherit the imports, which take seconds.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    waiting = list(seeds)
    running: dict[Connection, tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                seed, (ours, theirs) = waiting.pop(0), context.Pipe(duplex=False)
                checkpoint = Checkpoint(folder / f"seed-{seed}.npz")
                arguments = (plan, seed, record, checkpoint, cores.available() // slots, theirs)
                running[ours] = seed, context.Process(target=_work, args=arguments)
                running[ours][1].start()
                theirs.close()
            pipe: Any
            for pipe in wait(list(running)):
                seed, process = running[pipe]
                try:
                    kind, value = pipe.recv()
                except EOFError:
                    process.join()
                    raise UserError(
                        f"training {plan.name}, seed {seed}, ended with code {process.exitcode}. "
                        "If memory ran out, lower its batch_size or units, or set "
                        "RNNLAB_CORES=1."
                    ) from None
                if kind == "error":
                    raise (
                        UserError(f"models.{plan.name}: {value}")
                        if isinstance(value, UserError)
                        else value
                    )
                if kind == "done":
                    running.pop(pipe)[1].join()
                yield seed, kind, value
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def _work(
    plan: Plan,
    seed: int,
    record: dict[str, Any],
    checkpoint: Checkpoint,
    threads: int,
    pipe: Connection,
) -> None:
    follow_parent()
    cores.dedicate(threads)
    job = Job(
        seed,
        checkpoint,
        on_epoch=lambda history, epochs: pipe.send(("epoch", (history, epochs))),
        on_progress=lambda share: pipe.send(("progress", share)),
    )
    try:
        trained = plan.train(job)
        folder = seed_folder(MODELS / plan.name, seed)
        trained.bundle.save(folder)
        learnt = {
            "seed": seed,
            "engine": trained.engine,
            "size": trained.size,
            "weights_digest": file_digest(folder / "weights.npz"),
            "history": trained.progress.history,
        }
        write_json(folder / "record.json", record | learnt | trained.notes)
        pipe.send(("done", trained.progress.seconds))
    except (UserError, OSError) as error:
        pipe.send(("error", error))


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does: an orphaned worker must write nothing."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _git_commit() -> str:
    if not shutil.which("git"):
        return ""
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
