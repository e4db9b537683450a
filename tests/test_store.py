"""The MLflow store: odd paths, moves, damage, slow and silent servers, and Databricks's names."""

import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest

from pipeline.errors import UserError
from pipeline.tracking import connection, database
from pipeline.tracking.database import local_version
from pipeline.tracking.store import Store, explained

TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        enter(tmp_path)
        yield


def enter(root, **variables):
    """The environment of a new process in the project at `root`."""
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "RNNLAB_DATABRICKS"))]:
        del os.environ[name]
    root.mkdir(exist_ok=True)
    os.environ |= {"DVC_ROOT": str(root), "MLFLOW_DISABLE_TELEMETRY": "true", **variables}
    return root


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    """An empty database to copy, since making one takes a second."""
    root = tmp_path_factory.mktemp("blank")
    with mock.patch.dict(os.environ):
        enter(root)
        connection.configure()
        database.prepare(root / "mlflow.db")
    return root / "mlflow.db"


@pytest.fixture
def root(tmp_path, blank):
    shutil.copy(blank, enter(tmp_path / "project"))
    return tmp_path / "project"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights").write_text("1 2 3")
    return tmp_path / "model"


def register(store, model):
    """A run and a version, which becomes the champion."""
    run, name = store.start_run("run", {}, {}), store.registered_name
    if not store.client.search_registered_models():
        store.client.create_registered_model(name)
    version = store.client.create_model_version(name, store.upload(run, model, "model"), run)
    store.client.set_registered_model_alias(name, "champion", version.version)


def assert_whole(store, root):
    [run] = store.own_runs()
    assert store.holds(run.info.artifact_uri)
    assert [file.path for file in store.client.list_artifacts(run.info.run_id)] == ["model"]
    folder = root / "mlruns/demo" / run.info.run_id / "artifacts/model"
    source = store.client.get_model_version_by_alias("demo", "champion").source
    assert source == store.client.get_model_version_download_uri("demo", "1")
    assert store.download(source, root / "scratch") == folder
    assert (folder / "weights").read_text() == "1 2 3"
    assert not (root / "scratch").exists()
    return folder


def execute(path, statement):
    with closing(sqlite3.connect(path)) as opened, opened:
        return opened.execute(statement).fetchall()


def test_a_new_store_with_a_query_in_an_odd_folder(tmp_path, model):
    root = enter(tmp_path / "a b%20c?d#e[é]", MLFLOW_TRACKING_URI="sqlite:///mlflow.db?timeout=30")
    register(Store("demo"), model)
    store = Store("demo")  # reads the URI that the first one left in the environment
    assert store.database == root / "mlflow.db"
    assert store.uri.endswith("/mlflow.db?timeout=30")
    assert local_version("demo", "champion") == (1, assert_whole(store, root))
    assert set(tmp_path.iterdir()) == {root, model}
    assert {file.name for file in root.glob("mlflow*")} <= {"mlflow.db", "mlflow.db.lock"}


def test_the_file_form_of_sqlite_is_refused(root):
    enter(root, MLFLOW_TRACKING_URI="sqlite:///file:mlflow.db?uri=true")
    with pytest.raises(UserError, match="by its path"), explained():
        Store("demo")


@pytest.mark.parametrize("first", ["plain", "a b", "c#d"])
def test_a_store_of_the_last_release_opens_whole_wherever_it_moves(first, blank, tmp_path, model):
    """That release wrote plain paths, whatever they held."""
    root = enter(tmp_path / first)
    shutil.copy(blank, root)
    with mock.patch.object(database, "artifact_location", str):
        register(Store("demo"), model)
    assert (str(root / "mlruns/demo"),) in execute(
        root / "mlflow.db", "SELECT artifact_location FROM experiments"
    )
    assert_whole(Store("demo"), root)
    for name in ("x%20y", "x?y", "x y"):
        root = enter(root.rename(tmp_path / name))
        assert local_version("demo", "1") is None
        forget_artifact_locations()
        folder = assert_whole(Store("demo"), root)
        assert local_version("demo", "1") == (1, folder)


def forget_artifact_locations():
    """MLflow remembers each run's for the life of a process."""
    from mlflow.tracking._tracking_service import utils

    utils._artifact_repos_cache.clear()


def test_a_location_that_a_server_chose_is_left_alone(root):
    client = Store("other").client
    client.create_experiment("demo", "mlflow-artifacts:/7", {"rnnlab": "true"})
    store = Store("demo")
    assert client.get_experiment(store.experiment_id).artifact_location == "mlflow-artifacts:/7"
    assert store.holds("mlflow-artifacts:/7/run/artifacts")


def test_a_registry_of_its_own_is_used_and_follows_a_move(root, tmp_path, model):
    enter(root, MLFLOW_REGISTRY_URI="sqlite:///registry.db")
    register(Store("demo"), model)
    assert execute(root / "registry.db", "SELECT name FROM model_versions") == [("demo",)]
    assert not execute(root / "mlflow.db", "SELECT name FROM model_versions")
    copy = shutil.copytree(root, tmp_path / "copy")
    enter(copy, MLFLOW_REGISTRY_URI="sqlite:///registry.db")
    assert_whole(Store("demo"), copy)


@pytest.mark.parametrize("how", [shutil.copytree, shutil.move])
def test_an_outside_registry_follows_a_move_but_not_a_copy(how, root, blank, tmp_path, model):
    uri = f"sqlite:///{shutil.copy(blank, tmp_path / 'registry.db')}"
    enter(root, MLFLOW_REGISTRY_URI=uri)
    register(Store("demo"), model)
    other = enter(how(root, tmp_path / "other"), MLFLOW_REGISTRY_URI=uri)
    source = Store("demo").client.get_model_version("demo", "1").source
    assert Path(source).is_relative_to(root if root.exists() else other)


def test_an_unknown_schema_is_neither_read_nor_changed(root, model):
    register(Store("demo"), model)
    path = root / "mlflow.db"
    execute(path, "ALTER TABLE model_versions RENAME storage_location TO place")
    before = path.read_bytes()
    assert local_version("demo", "champion") is None
    with pytest.raises(UserError, match=r"schema has no model_versions\.storage_location"):
        database.relocate(path, str(root / "mlruns/demo"), "/elsewhere")
    assert path.read_bytes() == before


def test_local_version_agrees_with_mlflow_or_does_not_answer(root, tmp_path, model):
    store = Store("demo")
    for _ in range(3):
        register(store, model)
    store.client.set_registered_model_alias("demo", "champion", "2")
    store.client.delete_model_version("demo", "3")
    first, second = (Path(store.client.get_model_version("demo", n).source) for n in "12")
    assert local_version("demo", "champion") == (2, second)
    assert local_version("demo", "1") == (1, first)
    for reference in ("3", "4", "0", "", "²", "9" * 30, "challenger", "latest"):
        assert local_version("demo", reference) is None
    assert local_version("other", "1") is None

    shutil.rmtree(first)
    assert local_version("demo", "1") is None
    with pytest.raises(UserError, match="are missing"):
        store.download(str(first), tmp_path)
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_WORKSPACE"):
        enter(root, **{name: "elsewhere"})
        assert local_version("demo", "champion") is None
    enter(shutil.copytree(root, tmp_path / "copy"))
    assert local_version("demo", "champion") is None
    empty = enter(tmp_path / "empty")
    assert local_version("demo", "champion") is None
    assert not list(empty.iterdir())
    enter(root)
    store.client.delete_experiment(store.experiment_id)
    assert local_version("demo", "champion") is None


def test_local_version_writes_nothing_and_does_not_import_mlflow(root, model):
    register(Store("demo"), model)
    before = (root / "mlflow.db").read_bytes()
    script = (
        "import sys; from pipeline.tracking.database import local_version; "
        "assert local_version('demo', 'champion') and 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])
    assert (root / "mlflow.db").read_bytes() == before


DAMAGE = {
    "garbage": lambda whole: b"not a database" * 100,
    "empty": lambda whole: b"",
    "one byte": lambda whole: whole[:1],
    "half": lambda whole: whole[: len(whole) // 2],
    "last byte": lambda whole: whole[:-1],
    "one page": lambda whole: whole[:4096] + b"\xff" * 4096 + whole[8192:],
    "schema": lambda whole: whole.replace(b"CREATE TABLE", b"CREATE \xff\xffBLE"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_database_is_explained_and_untouched(kind, root):
    path = root / "mlflow.db"
    path.write_bytes(damaged := DAMAGE[kind](path.read_bytes()))
    with pytest.raises(UserError, match=r"(?s)damaged.*aside.*dvc repro.*champion"), explained():
        Store("demo")
    assert local_version("demo", "champion") is None
    assert path.read_bytes() == damaged


def test_the_advice_for_a_damaged_database_works(tmp_path, model):
    root = enter(tmp_path / "a b")
    (root / "mlflow.db").write_text("damaged today")
    (root / "mlflow.db.damaged").write_text("damaged before")
    with pytest.raises(UserError) as caught:
        Store("demo")
    _, source, target = shlex.split(re.search("`(mv .*?)`", str(caught.value))[1])
    Path(source).rename(target)
    register(store := Store("demo"), model)
    assert_whole(store, root)
    assert len(list(root.glob("mlflow.db.damaged*"))) == 2


def test_a_killed_writer_is_not_damage(root):
    script = (
        "import os, sqlite3; db = sqlite3.connect('mlflow.db'); db.execute('PRAGMA cache_size=1'); "
        "db.execute('UPDATE experiments SET name = zeroblob(1000000)'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=root)
    assert (root / "mlflow.db-journal").exists()
    assert Store("demo").client.get_experiment("0").name == "Default"


class Handler(BaseHTTPRequestHandler):
    """Enough of MLflow's server for one run. It can be slow, or fail after doing the work."""

    def respond(self):
        server, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.seen.append(url.path)
        name = url.path.partition("/mlflow-artifacts/artifacts/")[2]
        if self.command == "PUT":
            server.files[name] = body
        folder = parse_qs(url.query).get("path", [""])[0]
        listed = [Path(file).name for file in server.files if file.startswith(f"{folder}/")]
        answer = {
            "experiment": {"experiment_id": "1", "name": "demo", "lifecycle_stage": "active"},
            "run": {"info": {"run_id": server.run, "artifact_uri": "mlflow-artifacts:/1/run"}},
            "files": [{"path": file, "is_dir": False} for file in listed],
        }
        content = server.files[name] if name else json.dumps(answer).encode()
        time.sleep(1.3 if server.slow in url.path else 0)
        with suppress(ConnectionError):
            self.send_response(503 if server.failing in url.path else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.files, server.slow, server.failing = [], {}, "nothing", "nothing"
        server.run, server.url = os.urandom(16).hex(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        enter(tmp_path, MLFLOW_TRACKING_URI=server.url, **{TIMEOUT: "1"})
        yield server
        server.shutdown()


def test_transfers_outlast_the_timeout_of_other_calls(server, model, tmp_path):
    store, server.slow = Store("demo"), "/weights"
    uri = store.upload(server.run, model, "model")
    assert uri == "mlflow-artifacts:/1/run/model"
    folder = store.download(uri, tmp_path / "scratch")
    assert folder.is_relative_to(tmp_path / "scratch")
    assert (folder / "weights").read_text() == "1 2 3"
    with pytest.raises(UserError, match="timed out"), explained():
        store.client.log_artifacts(server.run, str(model), "model")


def test_no_transfer_waits_on_a_silent_server(server, model, tmp_path):
    store, server.slow = Store("demo"), "/"
    with pytest.raises(UserError, match="timed out"), explained():
        store.upload(server.run, model, "model")
    with pytest.raises(UserError, match="timed out"), explained():
        store.download("mlflow-artifacts:/1/run/model", tmp_path)


def test_a_failed_transfer_restores_the_timeout(server, model):
    server.failing = "/weights"
    with pytest.raises(UserError), explained():
        Store("demo").upload(server.run, model, "model")
    assert os.environ[TIMEOUT] == "1"


@pytest.mark.parametrize("fault", ["slow", "failing"])
@pytest.mark.parametrize("call", ["runs/create", "runs/log-batch"])
def test_no_write_is_sent_twice(fault, call, server):
    setattr(server, fault, call)
    with pytest.raises(UserError, match="All results are kept"), explained():
        Store("demo").start_run("run", {"units": 4}, {})
    assert sum(call in path for path in server.seen) == 1


def test_a_failing_registry_is_named_without_its_password(server, root):
    enter(root, MLFLOW_REGISTRY_URI=server.url.replace("//", "//ann:hunter2@"))
    server.failing = "registered-models"
    with pytest.raises(UserError, match=f"registry at {server.url}") as caught, explained():
        Store("demo").client.get_registered_model("demo")
    assert server.seen[-1].endswith("registered-models/get")
    assert "hunter2" not in str(caught.value)


@pytest.fixture
def client():
    """In place of MLflow's, so that nothing is sent to Databricks."""
    connection.configure()
    with mock.patch("mlflow.MlflowClient") as client:
        client.return_value.get_experiment_by_name.return_value = None
        yield client


@pytest.mark.parametrize("profile", ["", "://team"])
def test_names_on_databricks(profile, client, tmp_path):
    enter(tmp_path, MLFLOW_TRACKING_URI=f"databricks{profile}")
    store = Store("Demo")
    client.assert_called_once_with(f"databricks{profile}", f"databricks-uc{profile}")
    store.client.create_experiment.assert_called_once_with("/Shared/Demo", None, mock.ANY)
    for schema in ("", "main", "a.b.c", "a b.c"):
        os.environ["RNNLAB_DATABRICKS_SCHEMA"] = schema
        with pytest.raises(UserError, match="RNNLAB_DATABRICKS_SCHEMA"):
            _ = store.registered_name
    os.environ["RNNLAB_DATABRICKS_SCHEMA"] = "main.default"
    assert (store.name, store.registered_name) == ("Demo", "main.default.demo")

    os.environ["RNNLAB_DATABRICKS_FOLDER"] = "/Users/ann/"
    Store("Demo").client.get_experiment_by_name.assert_called_with("/Users/ann/Demo")
    os.environ["MLFLOW_REGISTRY_URI"] = "databricks"
    with pytest.raises(UserError, match="no aliases"):
        _ = Store("Demo").registered_name
    os.environ["RNNLAB_DATABRICKS_FOLDER"] = "ann"
    with pytest.raises(UserError, match="absolute path"):
        Store("Demo")
