"""MLflow agrees with DVC, whatever happens to the project."""

import os
import random
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from helpers import Project, free_port, kill, serving, wait_until

from pipeline.files import digest
from pipeline.tracking.live import TOO_SHORT, LiveRuns
from pipeline.tracking.store import is_gone, redact, this_process


def assert_agrees(project):
    """Each current model and seed has one finished, current run, with curves and artifacts."""
    client, checkout = project.client(), (project.root / ".rnnlab/checkout").read_text()
    runs = [run for run in project.runs() if run.data.tags["checkout"] == checkout]
    assert not [run for run in runs if run.info.status == "RUNNING"]
    current = [run for run in runs if run.data.tags.get("current") == "true"]
    seeds = project.json("reports/seeds.json")
    expected = [(model, seed) for model in seeds for seed in seeds[model]["validation"]["accuracy"]]
    assert sorted((run.data.tags["model"], run.data.tags["seed"]) for run in current) == sorted(
        expected
    )
    for run in current:
        model, seed, run_id = run.data.tags["model"], run.data.tags["seed"], run.info.run_id
        record = project.json(f"models/{model}/seed-{seed}/record.json")
        assert (run.info.status, run.data.tags["record"]) == ("FINISHED", digest(record))
        assert (
            run.data.metrics["validation_accuracy"] == seeds[model]["validation"]["accuracy"][seed]
        )
        curve = sorted(
            (m.step, m.value) for m in client.get_metric_history(run_id, "epoch_validation_loss")
        )
        assert curve == [
            (n, epoch["validation_loss"]) for n, epoch in enumerate(record["history"], 1)
        ]
        assert "<svg" in Path(client.download_artifacts(run_id, "curves.svg")).read_text()
        assert run.info.artifact_uri.startswith((str(project.root), "mlflow-artifacts:"))
    (summary,) = (run for run in runs if run.data.tags.get("current") == "summary")
    means = project.json("reports/metrics.json")
    for model in means:
        assert (
            summary.data.metrics[f"verdict.{model}.validation_accuracy"]
            == means[model]["validation"]["accuracy"]
        )
    page = Path(client.download_artifacts(summary.info.run_id, "report.html"))
    assert page.read_bytes() == (project.root / "reports/report.html").read_bytes()
    return {run.info.run_id for run in current}


def set_units(project, units):
    with project.params() as values:
        values["models"]["handrolled"]["units"] = units


def test_after_a_move_a_cache_hit_and_a_deleted_store(light, tmp_path):
    project = light.copy(tmp_path / "moved")
    project.repro()
    first = assert_agrees(project)
    set_units(project, 4)
    project.repro()
    assert not first & assert_agrees(project)
    set_units(project, 6)
    assert "train@handrolled" not in project.repro()
    assert assert_agrees(project) == first
    assert len([run for run in project.runs() if "seed" in run.data.tags]) == 4
    (project.root / "mlflow.db").unlink()
    assert project.repro() == {"check", "track"}
    assert_agrees(project)


def test_a_need_is_reported_and_overwrites_no_older_scores(light, tmp_path):
    project = light.copy(tmp_path / "project")
    before = {run.info.run_id: run.data.metrics for run in project.runs()}
    with project.params() as values:
        values["decision"]["min_accuracy"] = 0.999
    output = project.run("dvc", "repro")
    assert "No model is shown to meet your need. These rows cannot vouch" in output
    assert "Use handrolled" not in output
    assert project.json("reports/verdict.json")["models"]["handrolled"]["need_met"] is False
    assert not assert_agrees(project) & before.keys()
    after = {run.info.run_id: run.data.metrics for run in project.runs()}
    assert {run: after[run] for run in before} == before


def test_with_a_shared_server_and_remote(light, tmp_path, monkeypatch):
    url = f"http://127.0.0.1:{(port := free_port())}"
    project = light.copy(
        tmp_path / "project", MLFLOW_TRACKING_URI=url.replace("//", "//ann:hunter2@")
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    set_units(project, 4)
    output = project.run("dvc", "repro", fails=True)
    assert "failed to reproduce 'track'" in output
    assert "All results are kept" in output
    assert "hunter2" not in output

    stores = [
        "--backend-store-uri",
        f"sqlite:///{tmp_path}/server.db",
        "--artifacts-destination",
        f"{tmp_path}/artifacts",
    ]
    server = project.start(
        "mlflow",
        "server",
        "--port",
        str(port),
        "--workers",
        "1",
        "--uvicorn-opts=--no-access-log",  # nobody reads its output, and a full pipe would stop it
        *stores,
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_MODEL_CATALOG_URI="",
    )
    with serving(server, f"{url}/health"):
        assert project.repro() == {"check", "track"}
        ours = assert_agrees(project)
        project.run("dvc", "remote", "add", "-d", "team", str(tmp_path / "remote"))
        project.run("dvc", "push")
        project.commit()
        project.run("git", "clone", "-q", ".", str(tmp_path / "clone"))
        clone = Project(tmp_path / "clone", MLFLOW_TRACKING_URI=url)
        clone.run("dvc", "pull")
        assert clone.repro() == {"check", "track"}
        assert clone.json("reports/metrics.json") == project.json("reports/metrics.json")
        assert not assert_agrees(clone) & ours
        assert assert_agrees(project) == ours
        assert "hunter2" not in str([run.to_dictionary() for run in project.runs()])
    assert not [f for f in project.root.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]


def test_experiments_land_and_move_no_mark(light, tmp_path):
    project = light.copy(tmp_path / "project")
    (project.root / "mlflow.db").unlink()
    for units in (3, 4):
        project.run("dvc", "exp", "run", "--queue", "-S", f"models.handrolled.units={units}")
    try:
        project.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    finally:
        project.run("dvc", "queue", "stop", "--kill")
    project.repro()
    current = assert_agrees(project)
    project.run("dvc", "exp", "run", "--temp", "-S", "models.handrolled.units=5")
    assert assert_agrees(project) == current
    runs = [run for run in project.runs() if "seed" in run.data.tags]
    assert sorted(run.data.params["units"] for run in runs) == list("33445566")
    assert all(Path(run.info.artifact_uri, "curves.svg").is_file() for run in runs)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_training_resumes_to_the_same_bytes(light, tmp_path, how):
    project = light.copy(tmp_path / "project")
    with project.params() as values:
        values["models"]["handrolled"]["epochs"] = 100
    whole = project.copy(tmp_path / "whole", RNNLAB_LIVE_TRACKING="0")
    process = project.start("dvc", "repro")
    wait_until(lambda: list(project.root.glob(".checkpoints/*/*/seed-*.npz")))
    os.killpg(process.pid, how)
    assert "Traceback" not in process.communicate()[0]
    assert not list(project.root.glob("artifacts/trained/*/seed-*"))  # it was cut off in training
    recover(project)
    whole.repro("report")
    assert project.results() == whole.results()
    assert not list(project.root.glob(".checkpoints/*"))


def recover(project):
    """As `make repro` does it, since a kill can also tear a lock file."""
    project.run("python", "-P", "-m", "pipeline.stage", "study.repair")
    ran = project.repro()
    assert_agrees(project)
    return ran


def test_a_torn_or_foreign_lock_retrains_nothing(light, tmp_path):
    project = light.copy(tmp_path / "project")
    whole = (lock := project.root / "dvc.lock").read_text()
    trained = yaml.safe_load(whole)["stages"]["train@handrolled"]["outs"][0]["md5"]
    # The second is what CI meets when the committed weights came from another machine.
    for damaged in (
        whole[: whole.index("evaluate@")] + "x: [",
        whole.replace(trained, "0" * 32 + ".dir"),
    ):
        lock.write_text(damaged)
        (project.root / ".dvc/tmp/rwlock").write_text("{")
        shutil.rmtree(project.root / "artifacts")
        assert recover(project) <= {"check", "report", "track"}
        assert project.results() == light.results()


@pytest.mark.parametrize(
    "base", ["finished"] if "KILLS" not in os.environ else ["light", "finished"]
)
def test_kills_at_random_moments(base, request, tmp_path):
    """KILLS=20 runs the long form, in which every kill hits a run from nothing."""
    finished = request.getfixturevalue(base)
    kills, rng = int(os.environ.get("KILLS", "0")), random.Random(0)

    def fresh(name):
        project = finished.copy(tmp_path / name)
        project.run("git", "clean", "-qfdx", "-e", "data.csv")
        (project.root / "dvc.lock").unlink()
        return project

    began = time.monotonic()
    if kills:
        fresh("timed").repro()
    span = time.monotonic() - began
    rounds = [[span * (n + rng.random()) / kills] for n in range(kills)] or [
        [rng.uniform(2, 6) for _ in range(4)]
    ]
    for number, moments in enumerate(rounds):
        project = fresh(str(number))
        for moment in moments:
            process = project.start("dvc", "repro")
            time.sleep(moment)
            print("killed at", kill(process).rpartition("Running stage")[2].partition("\n")[0])
        recover(project)
        assert project.results() == finished.results()
        shutil.rmtree(project.root)


def test_only_a_process_that_is_certainly_gone_is_abandoned():
    host, pid, began = this_process().rsplit(" ", 2)
    assert not is_gone(this_process())
    assert is_gone(f"{host} {pid} {int(began) - 100}")
    assert not is_gone(f"other-{host} {pid} 0")


def test_passwords_are_redacted():
    assert (
        redact("at postgresql://a:p@ss@db/x?password=y z") == "at postgresql://db/x?password=... z"
    )


def test_a_training_is_logged_live_once_it_has_lasted_a_while(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())  # the store sets MLflow's variables
    record = {"model": "gru", "data_digest": "d", "parameters": {}, "engine": "fused"}
    history = [{"loss": 3.0}, {"loss": 2.0}, {"loss": 1.0}]
    with suppress(KeyboardInterrupt), LiveRuns("live", record, {}) as live:
        live.log(0, history[:1])
        live.finish(2, record | {"history": history})
        assert not (tmp_path / "mlflow.db").exists()
        live.begins -= TOO_SHORT
        live.log(0, history[:2])
        live.log(1, history[:1])
        live.finish(0, record | {"history": history})
        raise KeyboardInterrupt
    runs = {run.data.tags["seed"]: run.info for run in live.store.own_runs()}
    assert {seed: run.status for seed, run in runs.items()} == {"0": "FINISHED", "1": "KILLED"}
    curve = live.store.client.get_metric_history(runs["0"].run_id, "epoch_loss")
    assert sorted((point.step, point.value) for point in curve) == [(1, 3), (2, 2), (3, 1)]
