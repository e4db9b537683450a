"""Other places to run: DVC's experiments, a linked cache, no hub, and spawned workers."""

import os
import pickle
import shutil
from importlib import import_module

import pytest
from helpers import Project, labelled_texts, write_csv
from test_kinds import VARIANTS, prepared
from toy_models import EXAMPLES

from pipeline import files, params
from pipeline.project import making
from pipeline.project.template import TEMPLATE
from pipeline.study import dvc

# What macOS and Windows do: no stage server, and workers that inherit nothing.
WITHOUT_FORK = """
import multiprocessing, os, sys

if "pipeline.stage" in sys.orig_argv:
    os.fork = None
    from pipeline.runtime import stage_server

    stage_server.run_warm = lambda run, arguments: run(*arguments)
    multiprocessing.get_context = lambda method=None, get=multiprocessing.get_context: get("spawn")
elif "--multiprocessing-fork" in sys.orig_argv:
    print("a worker was spawned", flush=True)
"""


def test_spawned_workers_without_the_stage_server_give_the_same_bytes(light, tiny_table, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_FORK)
    paths = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    project = light.copy(tmp_path / "project", PYTHONPATH=paths)
    with project.params() as values:
        values["models"]["encoder"] = {
            "cell": "encoder",
            "input": "words",
            "model": str(tiny_table),
        }
    stages = "check", "train", "evaluate"
    output = project.run("dvc", "repro", "-sf", *stages, RNNLAB_LIVE_TRACKING="0")
    assert output.count("a worker was spawned") >= 3
    assert light.results().items() - project.results().items() == set()
    scores = project.json("artifacts/evaluations/encoder/scores.json")["scores"]["encoder"]
    assert min(scores["validation"]["accuracy"].values()) > 0.8


@pytest.mark.parametrize("name", VARIANTS)
def test_every_kinds_trainer_can_be_sent_to_a_spawned_worker(name, tiny_table):
    settings, data = prepared(name, tiny_table)
    assert callable(pickle.loads(pickle.dumps(settings.trainer(data))))


def test_an_experiment_runs_straight_after_init_and_only_on_tracked_code(tmp_path):
    data = write_csv(tmp_path / "rows.csv", labelled_texts(100))
    making.init(tmp_path / "new", files={"train": data}, pretrained=False)
    project = Project(tmp_path / "new")
    assert project.run("git", "status", "--short") == ""
    assert "data/rows.csv" not in project.run("git", "ls-files").split()
    project.run("dvc", "exp", "run", "-S", "models.gru.units=32", "check")
    assert project.json("artifacts/fingerprints/params")["models.gru.units"] == "32"

    shutil.copy(EXAMPLES, project.root / "mine.py")
    with project.params() as values:
        values["models"]["cnn"] = {"build": "mine.py:cnn", "input": "words"}
    apart = "dvc", "exp", "run", "--temp", "check"
    assert "Run `git add mine.py`" in project.run(*apart, fails=True)
    project.run("git", "add", "mine.py")
    project.run(*apart)


def test_the_first_commit_needs_no_identity_and_takes_nothing_of_the_users(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    (root := tmp_path / "project").mkdir()
    dvc.git(root, "init")
    (root / "notes.txt").write_text("private")
    dvc.git(root, "add", "notes.txt")
    making.init(root)
    committed = dvc.git(root, "ls-tree", "--name-only", "HEAD").split()
    assert committed == [".dvc", ".gitignore", "dvc.yaml", "params.yaml"]
    making.init(root / "inner")
    (root / "dvc.yaml").unlink()
    making.init(root)
    assert dvc.git(root, "rev-list", "--count", "HEAD") == "1"


def test_a_kept_model_outlives_a_cache_that_dvc_links_to(tmp_path):
    contents = {"large": b"x" * (files.LARGE + 1), "small": b"y"}
    for name, content in contents.items():
        files.write_bytes(tmp_path / "cache" / name, content)
        (tmp_path / "model").mkdir(exist_ok=True)
        (tmp_path / "model" / name).symlink_to(tmp_path / "cache" / name)
    files.copy_folder(tmp_path / "model", tmp_path / "kept")
    shutil.rmtree(tmp_path / "cache")
    assert {name: (tmp_path / "kept" / name).read_bytes() for name in contents} == contents


@pytest.mark.parametrize("task", ["classify", "tagging"])
def test_check_needs_no_hub_and_notices_another_model(task):
    declared = import_module(f"pipeline.{task}.check").TASK
    folder = TEMPLATE if task == "classify" else TEMPLATE / "studies" / task
    values = params.read_yaml(folder / "params.yaml")
    recipe = values["inputs"]["words"] if task == "classify" else values

    def needs(model):
        recipe["encode"] = {"start": "pretrained", "model": model, "digest": "stated"}
        return declared.needs(params.parse(declared.parameters, values))

    assert needs("not/cached") != needs("not/cached-either")
