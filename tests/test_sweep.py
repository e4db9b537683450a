"""Sweeps, locally and on a real Ray cluster of two one-core nodes on loopback."""

from contextlib import suppress

import optuna
import psutil
import pytest
from helpers import kill, wait_until
from ray_cluster import ray_cluster
from toy_models import EXAMPLES

from pipeline import params
from pipeline.classify.models.recurrent import Recurrent
from pipeline.classify.params import Params
from pipeline.errors import UserError
from pipeline.sweep.run import sliced
from pipeline.sweep.search import Search
from pipeline.sweep.space import Space, varied
from pipeline.sweep.trial import Outcome, TrialSpec, code_of, run_trial


def trials(project):
    storage = f"sqlite:///{project.root}/.rnnlab/sweeps.db"
    (name,) = optuna.get_all_study_names(storage)
    return [
        t
        for t in optuna.load_study(study_name=name, storage=storage).trials
        if "note" in t.user_attrs
    ]


def test_a_killed_sweep_resumes_records_failures_and_applies(light, tmp_path):
    project = light.copy(tmp_path / "project")
    (project.root / "sweep.yaml").write_text(
        "all:\n  learning_rate: [0.03, 0.01, 1.0e+38]\n  units: {low: 4, high: 9}\n"
    )
    process = project.start("rnnlab", "sweep", "--trials", "12")
    assert any("handrolled 2/12" in line for line in process.stdout)
    kill(process)
    before = trials(project)
    project.run("rnnlab", "sweep", "--trials", "12", "--apply")
    after = trials(project)
    assert len(after) == 12
    assert all(trial in after for trial in before)
    assert any(
        "learning_rate" in trial.user_attrs["note"] for trial in after if trial.state.name == "FAIL"
    )

    best = max((t for t in after if t.state.name == "COMPLETE"), key=lambda trial: trial.value)
    assert (
        params.load(Params, project.root / "params.yaml").models["handrolled"].units
        == best.params["units"]
    )
    assert "# every model trains once with each" in (project.root / "params.yaml").read_text()
    parents = [run.data.tags.get("mlflow.parentRunId") for run in project.runs("rnnlab-sweep")]
    assert (len(parents), len(set(parents))) == (13, 2)
    assert "Best score against trials" in (project.root / "reports/sweep/report.md").read_text(
        "utf-8"
    )


def test_an_impossible_space_is_refused_before_any_trial(light):
    space = params.parse(Space, {"all": {"dropout": {"low": 0.0, "high": 1.5}}})
    with pytest.raises(UserError, match="dropout"):
        space.choose(params.load(Params, light.root / "params.yaml"), [])


def kill_a_trial(cluster):
    for child in cluster.children(recursive=True):
        with suppress(psutil.Error):
            if "".join(child.cmdline()).startswith("ray::run_trial"):
                child.kill()
                return True
    return False


def test_ray_gives_the_same_bytes_and_survives_a_killed_worker(light, tmp_path):
    local = light.copy(tmp_path / "local")
    with local.params() as values:
        values["models"] = {"gru": dict(values["models"]["handrolled"], cell="gru", epochs=20)}
    remote = local.copy(tmp_path / "remote")
    local.run("rnnlab", "sweep", "--trials", "3")
    with ray_cluster(remote, nodes=2) as (address, cluster):
        sweep = remote.start("rnnlab", "sweep", "--trials", "3", "--ray", address)
        wait_until(
            lambda: (
                kill_a_trial(cluster)
                or (sweep.poll() is not None and pytest.fail(sweep.stdout.read()))
            )
        )
        output = sweep.communicate(timeout=300)[0]
        assert sweep.returncode == 0, output
    assert [trial.state.name for trial in trials(remote)] == ["COMPLETE"] * 3
    assert [t.user_attrs["note"] for t in trials(remote)] == [
        t.user_attrs["note"] for t in trials(local)
    ]


@pytest.mark.parametrize(("hopeless", "epochs"), [([1, 0, 0, 0], 4), ([1, 1, 1, 1], 2)])
def test_a_slow_start_is_not_pruned(light, monkeypatch, hopeless, epochs):
    monkeypatch.chdir(light.root)
    monkeypatch.setattr("pipeline.runtime.cores.dedicate", lambda count: None)
    settings = params.load(Params)
    model = settings.models["handrolled"].model_copy(update={"epochs": 4})
    order = TrialSpec(model, 0, code_of(model), [2.0 * x for x in hopeless])
    assert len(run_trial(order, sliced("words", settings)).scores) == epochs


def test_no_setting_is_tried_twice_while_others_are_left(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.sweep.search.STORE", tmp_path / "sweeps.db")
    axes = {"units": optuna.distributions.IntDistribution(1, 8)}
    search, drawn = Search("gru", Recurrent(cell="gru", input="x", units=3), axes, None), []
    for _ in range(5):  # two at a time, as on two cores
        for trial in [search.ask(), search.ask()]:
            drawn.append(trial.params["units"])
            search.tell(trial, Outcome("COMPLETE", [drawn[-1] / 10]))
    assert drawn[0] == 3
    assert len(set(drawn[:7])) == 7
    assert len(search.finished()) == 10


def test_a_users_own_model_is_swept_over_its_options(light, monkeypatch):
    monkeypatch.chdir(light.root)
    monkeypatch.setattr("pipeline.runtime.cores.dedicate", lambda count: None)
    values = params.read_yaml(light.root / "params.yaml")
    values["models"] = {"cnn": {"build": f"{EXAMPLES}:cnn", "input": "words", "epochs": 1}}
    settings = params.parse(Params, values)
    space = {"all": {"dropout": [0.1]}, "models": {"cnn": {"options.filters": [3, 5]}}}
    assert list(params.parse(Space, space).choose(settings, [])["cnn"]) == [
        "dropout",
        "options.filters",
    ]
    model = varied(settings.models["cnn"], {"options.filters": 3}, "")
    assert model.options == {"filters": 3}
    assert (
        run_trial(TrialSpec(model, 0, code_of(model), []), sliced("words", settings)).state
        == "COMPLETE"
    )
