"""Logging a training while it runs. Whatever is missed here, the `track` stage fills in."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from pipeline.errors import UserError
from pipeline.files import digest
from pipeline.tracking.store import Store, explained

Record = Mapping[str, Any]
TOO_SHORT = 10  # seconds. Nobody watches a shorter training, and MLflow takes seconds to import.


def source_tags(commit: str) -> dict[str, str]:
    """MLflow shows a commit only beside a source's name."""
    tags = {"mlflow.source.name": "dvc repro", "mlflow.source.type": "LOCAL"}
    return tags | ({"mlflow.source.git.commit": commit} if commit else {})


def start_run(store: Store, record: Record, seed: int, origin: Record) -> str:
    tags = {"model": record["model"], "seed": seed, "data_digest": record["data_digest"]}
    tags |= {f"environment.{name}": value for name, value in origin.get("environment", {}).items()}
    tags |= source_tags(origin.get("commit", ""))
    parameters = {"model": record["model"], "seed": seed, **record["parameters"]}
    return store.start_run(f"{record['model']} seed {seed}", parameters, tags)


def finish_run(store: Store, run: str, record: Record, logged: int) -> None:
    """Log the rest of the curves, and mark the run as the one of this record."""
    store.log_scores(run, record["history"][logged:], logged + 1, "epoch_")
    store.client.set_tag(run, "engine", record["engine"])
    store.client.set_tag(run, "record", digest(record))
    store.client.set_terminated(run)


class LiveRuns:
    """The runs of one model's seeds. No failure of MLflow stops the training."""

    def __init__(self, experiment: str, record: Record, origin: Record) -> None:
        self.experiment = experiment
        self.record = record
        self.origin = origin
        self.store: Store | None = None
        self.working = os.environ.get("RNNLAB_LIVE_TRACKING") != "0"
        self.begins = time.monotonic() + TOO_SHORT
        self.runs: dict[int, str] = {}
        self.logged: dict[int, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.store and self.working:
            with suppress(UserError), explained():
                for run in self.runs.values():
                    self.store.client.set_terminated(
                        run, "KILLED" if kind is KeyboardInterrupt else "FAILED"
                    )

    def log(self, seed: int, history: Sequence[Mapping[str, float]]) -> None:
        def new_epochs(store: Store) -> None:
            done = self.logged[seed]
            store.log_scores(self.runs[seed], history[done:], done + 1, "epoch_")
            self.logged[seed] = max(done, len(history))

        self._attempt(seed, new_epochs)

    def finish(self, seed: int, record: Record) -> None:
        self._attempt(
            seed, lambda store: finish_run(store, self.runs.pop(seed), record, self.logged[seed])
        )

    def _attempt(self, seed: int, action: Callable[[Store], None]) -> None:
        if not self.working or time.monotonic() < self.begins:
            return
        try:
            with explained():
                self.store = self.store or Store(self.experiment)
                if seed not in self.runs:
                    self.runs[seed] = start_run(self.store, self.record, seed, self.origin)
                    self.logged[seed] = 0
                action(self.store)
        except UserError:
            self.working = False
            print("MLflow failed. Training goes on; `track` logs it or says why.", file=sys.stderr)
