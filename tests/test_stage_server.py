"""How a stage runs: the stage server, with fake stages, its workers, and params.yaml's snapshot."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import Project, kill, wait_until

from pipeline import params
from pipeline.errors import UserError
from pipeline.study import snapshot
from pipeline.study.workers import side_by_side

# What pipeline/stage.py does, for the stages in ./fake, on a Python like conda's.
LAUNCHER = """
import os, sys
from importlib import import_module
import pipeline
from pipeline.errors import reported, run_stage
from pipeline.runtime import stage_server

vars(os).pop("pidfd_open", None)
pipeline.__path__.append(os.getcwd())
stage_server._import_mlflow = lambda: None
stage_server._parameters_are_new = lambda: False
with reported():
    stage_server.run_warm(
        lambda name: run_stage(import_module(f"pipeline.{name}").main), sys.argv[1:]
    )
"""
# As DVC does, it runs one stage at a time, and leaves Ctrl-C to that stage.
DVC = """
import os, signal, subprocess, sys

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job begins by ignoring it
for stage in sys.argv[1:]:
    name, *variables = stage.split()
    environment = os.environ | dict(x.split("=") for x in variables) | {"DVC_STAGE": name}
    process = subprocess.Popen([sys.executable, "launcher.py", f"fake.{name}"], env=environment)
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    if process.wait():
        sys.exit(process.returncode)
    signal.signal(signal.SIGINT, before)
"""
TELLS = """
import json, os

LOADED = {"importer": os.getpid(), "at_import": os.environ.get("ONCE")}
os.environ["OWN"] = "set on import"

def main():
    print(json.dumps(LOADED | {x: os.environ.get(x) for x in ("ONCE", "OWN", "DVC_STAGE")}))
    os.environ["ONCE"] = "set by a stage"
"""
WAITS = """
import os, time
from pathlib import Path
from pipeline.errors import UserError

def wait():
    Path("waiting").touch()
    while not Path("go-on").exists():
        time.sleep(0.01)
"""


@pytest.fixture
def dvc(tmp_path):
    """Starts a run of the named stages. `code` is that of the stage `odd`."""
    (tmp_path / "fake").mkdir()
    (tmp_path / "launcher.py").write_text(LAUNCHER)
    for name in ("check", "split", "report", "track"):
        (tmp_path / f"fake/{name}.py").write_text(TELLS)
    started = []

    def start(*stages, code=""):
        (tmp_path / "fake/odd.py").write_text(WAITS + code)
        started.append(Project(tmp_path).start(sys.executable, "-c", DVC, *stages))
        return started[-1]

    yield start
    try:  # no server outlives its run
        folder = str(tmp_path)
        wait_until(lambda: all(p.info["cwd"] != folder for p in psutil.process_iter(["cwd"])), 10)
    finally:
        for process in started:
            kill(process)


def told(process):
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0, output
    return [json.loads(line) for line in output.splitlines()]


def test_the_stages_of_a_run_share_one_import_and_a_new_run_has_its_own(dvc):
    stages = ["check", "split", "report", "split", "check", "split"]
    found = told(dvc(*stages))
    assert [stage["DVC_STAGE"] for stage in found] == stages
    importers = [stage["importer"] for stage in found]
    assert len(set(importers[:4])) == len(set(importers[4:])) == 1
    assert importers[0] != importers[4]
    assert {(stage["ONCE"], stage["OWN"]) for stage in found} == {(None, "set on import")}


def test_a_variable_holds_for_its_stage_alone_also_in_what_is_imported(dvc):
    found = told(dvc("split ONCE=1", "split", "split", "split ONCE=2", "report"))
    assert [stage["ONCE"] for stage in found] == ["1", None, None, "2", None]
    assert [stage["at_import"] for stage in found] == ["1", None, None, "2", None]
    assert found[1]["importer"] == found[2]["importer"]


def test_a_stage_that_calls_on_a_server_as_it_ends_still_runs_once(dvc):
    """Under `dvc repro -P`, a pipeline's stage follows the `track` of another."""
    slow_to_end = "end = os._exit\nserver = os.getpid()\ndef main(): pass\n"
    slow_to_end += "os._exit = lambda code: (time.sleep(0.5 * (os.getpid() == server)), end(code))"
    slow_to_end += "\nimport socket\nsocket.socket.close = lambda self: None"
    found = told(dvc("odd", "track", "split", "odd", "track", "check", code=slow_to_end))
    assert [stage["DVC_STAGE"] for stage in found] == ["track", "split", "track", "check"]


@pytest.mark.parametrize(
    "code",
    [
        "wait()\ndef main(): Path('went-on').touch()",
        "def main(): wait(); Path('went-on').touch()",
        "def main():\n try: wait()\n except KeyboardInterrupt: pass",
    ],
    ids=["in an import", "in the stage", "swallowed by the stage"],
)
def test_ctrl_c_ends_the_run(dvc, tmp_path, code):
    run = dvc("odd", "track", code=code)
    wait_until((tmp_path / "waiting").exists, 30)
    os.killpg(run.pid, signal.SIGINT)
    assert run.communicate(timeout=30)[0] == "Interrupted. Run the command again to resume.\n"
    assert run.returncode == 130
    assert not (tmp_path / "went-on").exists()


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def main(): raise UserError('no rows.')", "error: no rows."),
        ("raise ValueError('on import')", "ValueError: on import"),
        ("def main(): os.kill(os.getpid(), 9)", "error: the stage was killed"),
    ],
)
def test_a_stage_that_fails_says_why_once_and_ends_the_run(dvc, code, said):
    run = dvc("odd", "track", code=code)
    output = run.communicate(timeout=30)[0]
    assert run.returncode == 1
    assert output.count(said) == 1
    assert "DVC_STAGE" not in output


def test_a_stage_ends_when_its_client_is_killed(dvc, tmp_path):
    run = dvc("odd", code="main = wait")
    wait_until((tmp_path / "waiting").exists, 30)
    psutil.Process(run.pid).children()[0].kill()
    run.communicate(timeout=30)  # which waits for all that hold its output
    assert run.returncode


def test_the_last_three_jobs_share_two_cores(monkeypatch, tmp_path):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)

    def work(job, send):
        (tmp_path / job).touch()
        if job == "short":
            time.sleep(0.3)
        else:  # with only two at a time, the fourth would never begin
            wait_until((tmp_path / "fourth").exists, 10)
        return {path.name for path in tmp_path.iterdir()}

    jobs = ["long", "short", "third", "fourth"]
    begun = {job: seen for job, _, seen in side_by_side(work, jobs)}
    assert begun["short"] <= {"long", "short"}
    assert begun["long"] >= {"long", "short", "fourth"}


PARAMS = "decision: {min_accuracy: null}\nmodels:\n  gru: {units: 4}\n  gru2: {units: 8}\n"
STAGES = "stages: {train: {foreach: '${models}', do: {cmd: 'true', params: ['models.${key}']}}}"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Edits params.yaml in a study whose `check` has run, and whose `train@gru` is next."""
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc/config").write_text("[core]\nno_scm = true\n")
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.setenv("DVC_STAGE", "study/dvc.yaml:train@gru")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    Path("dvc.yaml").write_text(STAGES)
    snapshot.PARAMS.write_text(PARAMS)
    with snapshot.taken():
        pass
    return lambda old, new: snapshot.PARAMS.write_text(PARAMS.replace(old, new))


def test_a_stage_does_not_start_on_values_that_check_has_not_seen(edit):
    edit("null", "0.99")
    with pytest.raises(UserError, match=r"\(decision.min_accuracy\)"), snapshot.enforced():
        pytest.fail("the stage started")


def test_comments_and_layout_may_change(edit):
    before = snapshot.SNAPSHOT.read_bytes()
    edit(" {units: 4}", "  # small\n    units: 4")
    with snapshot.enforced():
        edit("null}", "~}  # later")
    with snapshot.taken():
        pass
    assert snapshot.SNAPSHOT.read_bytes() == before


@pytest.mark.parametrize("new", ["gru: {units: 5}", "gru: {units: 4, layers: 2}", "a: {units: 4}"])
def test_a_stage_fails_if_dvc_would_record_values_that_it_did_not_use(edit, new):
    with pytest.raises(UserError, match="changed while this stage ran"), snapshot.enforced():
        edit("gru: {units: 4}", new)


def test_a_stage_keeps_its_values_and_its_work_through_an_edit_elsewhere(edit):
    with snapshot.enforced():
        edit("units: 8", "units: 9")
        assert params.read_yaml(Path("params.yaml").absolute())["models"]["gru2"] == {"units": 8}
    with pytest.raises(UserError, match=r"models\.gru2\.units"), snapshot.enforced():
        pytest.fail("the next stage started")


def test_an_edit_during_check_stops_the_next_stage(edit):
    with snapshot.taken():
        edit("null", "0.99")
    with pytest.raises(UserError, match="has changed since"), snapshot.enforced():
        pytest.fail("the stage started")


def test_the_real_dvc_keeps_no_result_of_values_that_check_has_not_seen(light, tmp_path):
    project = light.copy(tmp_path / "project")
    with project.params() as values:
        values["decision"] = {"min_accuracy": 0.99}
    refusal = project.run("dvc", "repro", "-sf", "evaluate@handrolled", fails=True)
    assert "since the stage `check` read it (decision." in refusal
    project.run("git", "checkout", "params.yaml")
    project.repro("evaluate")
    assert project.results() == light.results()
