"""Thin launchers of MLflow's UI and its model server. Both listen on loopback only."""

import os
import socket
import sys
from pathlib import Path
from typing import NoReturn

from pipeline.errors import UserError
from pipeline.tracking.store import Store, explained

HOST = "127.0.0.1"


def _become_mlflow(port: int, message: str, *arguments: str) -> NoReturn:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UserError(f"port {port} is taken. Choose another with --port.") from None
    print(message, flush=True)
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ.setdefault("PYTHONWARNINGS", "ignore")  # of MLflow's own libraries
    os.execv(
        sys.executable,
        [sys.executable, "-m", "mlflow", *arguments, "--host", HOST, "--port", str(port)],
    )


def ui(experiment: str, port: int) -> None:
    with explained():
        store = Store(experiment)
    # Without the workflow type, MLflow opens on an empty page of traces.
    page = f"#/experiments/{store.experiment_id}/runs?workflowType=machine_learning"
    if store.uri.startswith("http"):
        print(f"Open {store.uri.rstrip('/')}/{page}")
        return
    os.environ["MLFLOW_BACKEND_STORE_URI"] = store.uri
    message = f"Open http://{HOST}:{port}/{page} (it answers in a few seconds; Ctrl-C stops it)"
    _become_mlflow(port, message, "ui", "--workers", "1", "--uvicorn-opts", "--log-level warning")


def serve(experiment: str, model: str | None, port: int) -> None:
    """The champion, or the current run's version of a named model."""
    with explained():
        store = Store(experiment)
        current = {
            run.info.run_id for run in store.own_runs() if run.data.tags.get("current") == "true"
        }
        versions = [
            v
            for v in store.client.search_model_versions(f"name = '{experiment}'")
            if v.run_id in current
        ]
    named = [int(version.version) for version in versions if model in (None, version.tags["model"])]
    if not named:
        known = ", ".join(sorted({version.tags["model"] for version in versions}))
        raise UserError(
            f"no model {model} is registered. Choose from {known}."
            if known
            else "no model is registered. Run `dvc repro` first."
        )
    uri = f"models:/{experiment}/{max(named)}" if model else f"models:/{experiment}@champion"
    message = (
        f'Serving {uri}. POST {{"inputs": {{"text": ["..."]}}}} to http://{HOST}:{port}/invocations'
    )
    _become_mlflow(port, message, "models", "serve", "--model-uri", uri, "--env-manager", "local")
