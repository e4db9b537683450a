"""The training loop of every model: epochs, schedule, averaging, early stopping and resuming."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

import numpy as np

from pipeline.errors import UserError
from pipeline.files import Arrays
from pipeline.training.bundle import Bundle
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.settings import Training

Batch = tuple[np.ndarray, ...]
Scores = dict[str, float]
CHUNK = 32  # steps between looks at the loss, and between the weights that are averaged
MIN_GAIN = 0.003  # under `halving`, a smaller relative gain is a stall (Mikolov's threshold)


class Learner(Protocol):
    """A model and its optimiser."""

    engine: str

    def train(
        self, batches: Sequence[Batch], rates: np.ndarray, fresh: bool
    ) -> tuple[float, float]:
        """Take a step per batch; return the loss's sum and count. `fresh` begins an epoch."""

    def weights(self) -> Arrays:
        """A copy of the weights, under their names in a saved model."""

    def state(self) -> Arrays:
        """Everything that the next step depends on."""

    def restore(self, state: Arrays) -> None: ...


@dataclass(frozen=True)
class TrainingData:
    """What a task gives the loop: its batches, and its held-out scores."""

    steps_per_epoch: int
    batches: Callable[[np.random.Generator], Iterator[Batch]]
    # Held-out scores, by name. Only `watched_loss` ever steers the training.
    validate: Callable[[Arrays], Scores]


@dataclass(frozen=True)
class Run:
    """One seed's training, and the ways out of it."""

    seed: int
    checkpoint: Checkpoint | None = None
    on_epoch: Callable[[list[Scores], int], None] = lambda history, epochs: None
    on_progress: Callable[[float], None] = lambda share: None


@dataclass
class Progress:
    history: list[Scores] = field(default_factory=list)
    seconds: float = 0.0  # of processor time, which other seeds on the same cores do not inflate
    averaged: int = 0
    best_epoch: int = 0
    halvings: int = 0
    stopped: bool = False

    def judge(self, settings: Training) -> bool:
        """React to the last epoch's watched loss; return whether it is the best so far."""
        losses = [scores["watched_loss"] for scores in self.history]
        best_before = min(losses[:-1], default=math.inf)
        if losses[-1] < best_before:
            self.best_epoch = len(losses)
        if settings.schedule == "halving":
            stalled = losses[-1] * (1 + MIN_GAIN) > best_before
            self.stopped = stalled and self.halvings > 0
            self.halvings += stalled or self.halvings > 0
        if settings.patience and len(losses) - self.best_epoch >= settings.patience:
            self.stopped = True
        return self.best_epoch == len(losses)


@dataclass(frozen=True)
class Trained:
    """What one seed's training gives."""

    bundle: Bundle
    progress: Progress
    engine: str
    size: int  # the number of trained parameters
    notes: dict[str, Any] = field(default_factory=dict)  # for the run's record
    held_out: np.ndarray | None = None  # its raw scores of the validation rows


def fold_seed(seed: int, fold: int) -> int:
    """Each fold's training has its own, so one pass over the folds samples the seeds' noise."""
    return int(np.random.default_rng([seed, fold, 1]).integers(2**31))


def mean_history(histories: Sequence[Sequence[Scores]]) -> list[Scores]:
    """Over trainings, for as many epochs as they all have."""
    return [
        {key: statistics.fmean(scores[key] for scores in epoch) for key in epoch[0]}
        for epoch in zip(*histories, strict=False)
    ]


def fit(
    learner: Learner, feed: TrainingData, settings: Training, run: Run
) -> tuple[Arrays, Progress]:
    """Train, or go on from the run's checkpoint, and return the final weights."""
    progress = Progress()
    kept = {"average": Arrays(), "best": Arrays()}
    saved = run.checkpoint and run.checkpoint.load()
    if saved and saved[0].pop("engine") == learner.engine:  # which names the device too
        progress, kept = Progress(**saved[0]), saved[1]
        learner.restore(kept.pop("learner"))
    epochs = settings.epochs_for(feed.steps_per_epoch)
    if progress.history:
        run.on_epoch(progress.history, epochs)

    while len(progress.history) < epochs and not progress.stopped:
        began = time.process_time()
        loss = _epoch(learner, feed, settings, run, progress, kept["average"])
        progress.seconds += time.process_time() - began
        weights = kept["average"] or learner.weights()
        scores = {"train_loss": loss, **feed.validate(weights)}
        _require_finite(sum(scores.values()), progress, settings)
        progress.history.append(scores)
        if settings.stops_early and progress.judge(settings):
            kept["best"] = {name: value.copy() for name, value in weights.items()}
        if run.checkpoint:
            notes = asdict(progress) | {"engine": learner.engine}
            run.checkpoint.save(notes, {"learner": learner.state(), **kept})
        run.on_epoch(progress.history, epochs)
    return kept["best"] or kept["average"] or learner.weights(), progress


def _epoch(
    learner: Learner,
    feed: TrainingData,
    settings: Training,
    run: Run,
    progress: Progress,
    average: Arrays,
) -> float:
    epoch, steps = len(progress.history), feed.steps_per_epoch
    # Seeded by the epoch, so that a resumed training sees the same batches.
    batches = feed.batches(np.random.default_rng([run.seed, epoch]))
    shares = (epoch + (np.arange(steps) + 0.5) / steps) / settings.epochs_for(steps)
    rates = settings.rates(shares, progress.halvings)
    total = count = 0.0
    for first in range(0, steps, CHUNK):
        chunk = list(itertools.islice(batches, CHUNK))
        loss, seen = learner.train(chunk, rates[first : first + CHUNK], first == 0)
        total, count, share = total + loss, count + seen, shares[first + len(chunk) - 1]
        _require_finite(total, progress, settings)
        if share > 1 - settings.average:
            progress.averaged += 1
            for name, value in learner.weights().items():
                mean = average.setdefault(name, value)
                mean += (value - mean) / progress.averaged
        run.on_progress(float(share))
    return total / count


def _require_finite(loss: float, progress: Progress, settings: Training) -> None:
    if not math.isfinite(loss):
        raise UserError(
            f"the loss became {loss} in epoch {len(progress.history) + 1}. In params.yaml, lower "
            f"this model's learning_rate (now {settings.learning_rate}) or its clip "
            f"(now {settings.clip or 'off'})."
        )
