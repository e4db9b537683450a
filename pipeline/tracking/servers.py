"""A thin launcher of MLflow's UI, on loopback."""

import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from pipeline.errors import UserError

HOST = "127.0.0.1"


def ui(experiment: str, verdict: Mapping[str, Any] | None, port: int) -> None:
    from pipeline.tracking.store import Store, explained

    with explained():
        store = Store(experiment)
    # Without the workflow type, MLflow opens on an empty page of traces.
    query = {"workflowType": "machine_learning"}
    if verdict:
        query["searchFilter"] = f"tags.current != 'false' and tags.checkout = '{store.checkout}'"
        query["orderByKey"] = f"metrics.`validation_{verdict['metric']}`"
        query["orderByAsc"] = "false" if verdict["higher_is_better"] else "true"
    page = f"#/experiments/{store.experiment_id}/runs?{urlencode(query, quote_via=quote)}"
    if store.uri.startswith("http"):
        print(f"Open {store.uri.rstrip('/')}/{page}")
        return
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UserError(f"port {port} is taken. Choose another with --port.") from None
    print(
        f"Open http://{HOST}:{port}/{page}\nIt answers in a few seconds; Ctrl-C stops it.",
        flush=True,
    )
    os.environ["MLFLOW_BACKEND_STORE_URI"] = store.uri
    os.environ["MLFLOW_REGISTRY_STORE_URI"] = store.registry_uri
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ.setdefault("PYTHONWARNINGS", "ignore")  # of MLflow's own libraries
    options = ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    place = ["--host", HOST, "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "mlflow", "ui", *options, *place])
