"""The MLflow store: finding it, opening it safely, and the runs that belong to this checkout."""

import gc
import logging
import os
import re
import socket
import sqlite3
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import psutil
from filelock import FileLock

from pipeline.errors import UserError
from pipeline.files import workspace_root, write_text

SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # by default a dead server holds a call for minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
# Every column in which MLflow's database names a file.
PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def configure() -> str:
    """Set MLflow's environment, and return the tracking URI. A password leaves it if it can."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{workspace_root() / 'mlflow.db'}"
    if uri.startswith("http") and (parts := urlsplit(uri)).username:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password or "")
        uri = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if uri.startswith("sqlite:///"):  # a study or a scratch copy runs in another folder
        uri = f"sqlite:///{workspace_root() / uri.removeprefix('sqlite:///')}"
    os.environ["MLFLOW_TRACKING_URI"] = uri
    return uri


def redact(text: str) -> str:
    text = re.sub(r"://\S*@", "://", text)
    return re.sub(r"(?i)\b(password|pwd|token|secret)=[^&\s]*", r"\1=...", text)


@contextmanager
def explained() -> Iterator[None]:
    """MLflow fails in the ways of every layer beneath it. Say so in a line, without passwords."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = redact(str(error)).strip().partition("\n")[0][:300] or type(error).__name__
        raise UserError(
            f"MLflow at {redact(configure())} failed: {cause}\nAll results are kept. Once it is "
            "back, or MLFLOW_TRACKING_URI is corrected, `dvc repro` logs what is missing."
        ) from None


@contextmanager
def _without_collection() -> Iterator[None]:
    """Python would scan MLflow's modules for garbage as they load and again at exit: a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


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
        local = self.uri.startswith("sqlite:///")
        self.database = Path(self.uri.removeprefix("sqlite:///")) if local else None
        state = workspace_root() / ".rnnlab"
        with FileLock(state / "checkout.lock"):
            if not (state / "checkout").is_file():
                write_text(state / "checkout", uuid.uuid4().hex)
        self.checkout = (state / "checkout").read_text()
        self.lock = FileLock(f"{self.database}.lock" if local else state / "mlflow.lock")

        warnings.filterwarnings("ignore", module="mlflow")
        with _without_collection():
            from mlflow import MlflowClient
            from mlflow.store.tracking import sqlalchemy_store  # noqa: F401

        for library in ("mlflow", "alembic", "urllib3"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
        with self.lock:  # two processes that create a database at once both fail
            if self.database and not self.database.exists():
                _create_database(self.database)
            self.client: Any = MlflowClient(self.uri, self.uri)
            self.experiment_id = self._open_experiment()

    def _open_experiment(self) -> str:
        home = str(self.database.parent / "mlruns" / self.name) if self.database else None
        found = self.client.get_experiment_by_name(self.name)
        if found is None:
            return str(self.client.create_experiment(self.name, home, {"rnnlab": "true"}))
        if found.lifecycle_stage != "active":
            raise UserError(
                f"the MLflow experiment {self.name} is deleted. Restore it with `mlflow "
                f"experiments restore -x {found.experiment_id}`, or change tracking.experiment "
                "in params.yaml."
            )
        if self.database and home and "rnnlab" in found.tags and found.artifact_location != home:
            _relocate(self.database, found.artifact_location, home)
        return str(found.experiment_id)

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

    def holds(self, artifacts: str) -> bool:
        """False if a local store's files have been deleted. A server looks after its own."""
        return not self.database or Path(artifacts).is_dir()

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


def _create_database(path: Path) -> None:
    """Build it under another name: a kill among MLflow's migrations leaves it unusable."""
    from mlflow import MlflowClient

    partial = path.with_name(f"{path.name}.partial")
    for leftover in (*path.parent.glob(f"{partial.name}*"), path.with_name(f"{path.name}-journal")):
        leftover.unlink(missing_ok=True)
    MlflowClient(f"sqlite:///{partial}").search_experiments()
    partial.replace(path)


def _relocate(database: Path, old: str, new: str) -> None:
    """MLflow stores absolute paths. After the project has moved, point them at the new place."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, columns in PATH_COLUMNS.items():
            for column in columns:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )
