"""The MLflow store: opening it safely, its files, and the runs that belong to this checkout."""

import gc
import logging
import os
import socket
import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil
from filelock import FileLock

from pipeline.errors import UserError
from pipeline.files import workspace_root, write_text
from pipeline.tracking import database, names
from pipeline.tracking.connection import (
    artifact_path,
    configure,
    database_path,
    explained,
    patient,
    redact,
    registry_uri,
)

__all__ = ["Store", "explained", "is_gone", "redact", "this_process"]


def import_mlflow() -> Any:
    """Quietly, and with its telemetry off."""
    configure()
    warnings.filterwarnings("ignore", module="mlflow")
    gc.disable()  # Python would scan its modules for garbage as they load, and at exit: a second
    try:
        import mlflow
        import mlflow.store.tracking.sqlalchemy_store
    finally:
        gc.freeze()
        gc.enable()
    for library in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    return mlflow


def this_process() -> str:
    return f"{socket.gethostname()} {os.getpid()} {psutil.Process().create_time():.0f}"


def is_gone(process: str) -> bool:
    """Whether a `this_process()` has certainly ended. Of another host we cannot know."""
    host, pid, began = process.rsplit(" ", 2)
    try:
        found = psutil.Process(int(pid))
        alive = abs(found.create_time() - int(began)) < 5 and found.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        alive = False
    return host == socket.gethostname() and not alive


class Store:
    """One experiment, as one checkout sees it."""

    def __init__(self, experiment: str) -> None:
        self.name, self.uri = experiment, configure()
        self.registry_uri = registry_uri()
        self.database = database_path(self.uri)
        self._registry_database = database_path(self.registry_uri)
        state = workspace_root() / ".rnnlab"
        with FileLock(state / "checkout.lock"):
            if not (state / "checkout").is_file():
                write_text(state / "checkout", uuid.uuid4().hex)
        self.checkout = (state / "checkout").read_text()
        self.lock = FileLock(f"{self.database}.lock" if self.database else state / "mlflow.lock")

        mlflow = import_mlflow()
        with self.lock:  # two processes that create a database at once both fail
            if self.database:
                database.prepare(self.database)
            if self._registry_database and self._registry_database != self.database:
                with FileLock(f"{self._registry_database}.lock"):
                    database.prepare(self._registry_database)
            self.client: Any = mlflow.MlflowClient(self.uri, self.registry_uri)
            self.experiment_id = self._open_experiment()

    @property
    def registered_name(self) -> str:
        """Worked out when asked for, so that a task without a model needs no registry."""
        return names.registered_name(self.name, self.registry_uri)

    def _open_experiment(self) -> str:
        name = names.experiment_name(self.name, self.uri)
        home = database.home(self.database, self.name) if self.database else None
        found = self.client.get_experiment_by_name(name)
        if found is None:
            return str(self.client.create_experiment(name, home, {"rnnlab": "true"}))
        if found.lifecycle_stage != "active":
            raise UserError(
                f"the MLflow experiment {name} is deleted. Restore it with `mlflow "
                f"experiments restore -x {found.experiment_id}`, or change tracking.experiment "
                "in params.yaml."
            )
        if self.database and home and "rnnlab" in found.tags and found.artifact_location != home:
            self._follow_move(self.database, found.artifact_location, home)
        return str(found.experiment_id)

    def _follow_move(self, tracking: Path, old: str, new: str) -> None:
        folder, registry = artifact_path(old), self._registry_database
        if not folder or folder.parts[-2:] != ("mlruns", self.name):
            return  # a server on this database chose the place
        # The registry goes first, so that a kill between the two is made good. One outside the
        # project stays with the original, if this is only a copy.
        separate = registry != tracking
        if registry and separate and (tracking.parent in registry.parents or not folder.exists()):
            database.relocate(registry, old, new)
        database.relocate(tracking, old, new)

    def own_runs(self) -> list[Any]:
        """This checkout's runs, newest first."""
        runs: list[Any] = []
        query, page = f"tags.checkout = '{self.checkout}'", None
        while page is None or page.token:
            page = self.client.search_runs(
                [self.experiment_id], query, page_token=page and page.token
            )
            runs += page
        return runs

    def start_run(self, name: str, parameters: Mapping[str, Any], tags: Mapping[str, Any]) -> str:
        from mlflow.entities import Param

        own = {"checkout": self.checkout, "process": this_process(), **tags}
        if experiment := os.environ.get("DVC_EXP_NAME"):
            own["dvc_experiment"] = experiment
        run = self.client.create_run(
            self.experiment_id, tags={k: str(v) for k, v in own.items()}, run_name=name
        )
        flat = [Param(key, str(value)) for key, value in flatten(parameters).items()]
        self.client.log_batch(run.info.run_id, params=flat)
        return str(run.info.run_id)

    def log_scores(
        self, run: str, steps: Sequence[Mapping[str, float]], first: int, prefix: str = ""
    ) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        metrics = [
            Metric(prefix + name, value, now, step)
            for step, scores in enumerate(steps, first)
            for name, value in scores.items()
        ]
        if metrics:
            self.client.log_batch(run, metrics)

    def upload(self, run_id: str, folder: Path, place: str) -> str:
        """Log a folder's files under `place` among a run's artifacts, and return their URI."""
        root = self.client.get_run(run_id).info.artifact_uri  # fails soon if the server is down
        with patient():
            self.client.log_artifacts(run_id, str(folder), place)
        return f"{root.rstrip('/')}/{quote(place) if artifact_path(root) else place}"

    def download(self, uri: str, scratch: Path) -> Path:
        """A folder with these artifacts: their own if it is local, or else one in `scratch`."""
        from mlflow.artifacts import download_artifacts

        if folder := artifact_path(uri):
            if not folder.is_dir():
                raise UserError(
                    f"MLflow's files at {folder} are missing. `dvc repro` logs those of the "
                    "current models again."
                )
            return folder
        self.client.get_experiment(self.experiment_id)  # fails soon if the server is down
        with patient():
            copy = download_artifacts(
                uri, dst_path=str(scratch), tracking_uri=self.uri, registry_uri=self.registry_uri
            )
        return Path(copy)

    def holds(self, artifacts: str) -> bool:
        """False if a local store's files have been deleted. A server looks after its own."""
        folder = artifact_path(artifacts)
        return not self.database or not folder or folder.is_dir()

    def close_abandoned(self, runs: Sequence[Any]) -> None:
        for run in runs:
            gone = run.info.status == "RUNNING" and is_gone(run.data.tags["process"])
            # It may have finished, and its process ended, since `runs` was read.
            if gone and self.client.get_run(run.info.run_id).info.status == "RUNNING":
                self.client.set_terminated(run.info.run_id, "KILLED")


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
