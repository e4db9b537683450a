"""The real `dvc repro` on a small project: what reruns, and using what it made."""

import json
import re
import shutil

import numpy as np
import pandas
import psutil
import pytest
from helpers import SECRET, Project, free_port, labelled_texts, post, serving, wait_until, write_csv
from toy_models import EXAMPLES

import pipeline
from pipeline.runtime.fingerprint import PACKAGE

ALWAYS = {"check", "track"}


def test_only_what_changed_reruns(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    project.take_source()
    assert project.repro() == ALWAYS
    with (project.root / "pipeline/reporting/document.py").open("a") as file:
        file.write("EDITED = True\n")
    assert project.repro("report") == {"check", "report"}

    with project.params() as values:
        values["models"]["gru"]["units"] = 5
        del values["models"]["handrolled"]
    ran = project.repro("report") - {"learning_curve"}  # which depends on who wins
    assert ran == {"check", "train@gru", "evaluate@gru", "winner", "report"}
    assert list(project.json("reports/metrics.json")) == ["gru", "baseline"]
    assert "handrolled" not in (project.root / "reports/report.md").read_text("utf-8")

    with project.params() as values:
        values["dataset"]["test"], values["ensembles"] = False, ["gru"]
    assert not [stage for stage in project.repro("report") if stage.startswith("train")]
    assert list(project.json("reports/metrics.json")["gru_ensemble"]) == ["validation"]

    with project.params() as values:
        values["verdict"] |= {"metric": "macro_f1", "focus": "<B>Good"}
    judging = {"evaluate@gru", "evaluate@baseline", "winner", "learning_curve"}
    assert project.repro("report") == {"check", *judging, "report"}
    assert "best validation F1 of" in (project.root / "reports/report.md").read_text("utf-8")

    with project.params() as values:
        values["seeds"].append(2)
    output = project.run("dvc", "repro", "report")
    assert re.findall(r"(?m)^\w+: trained .* in", output) == ["gru: trained seed 2 in"]
    assert list(project.json("reports/seeds.json")["baseline"]["validation"]["accuracy"]) == list(
        "012"
    )

    with project.params() as values:
        values["models"]["gru"]["unitz"] = 5
    assert "models.gru.unitz" in project.run("dvc", "repro", fails=True)


def test_the_reports_are_whole_and_hold_only_text(finished):
    for name in ("report.html", "report.md"):
        text = (finished.root / "reports" / name).read_text("utf-8")
        assert "<b>good" not in text
        assert "&lt;b&gt;good" in text
    seeds, means = finished.json("reports/seeds.json"), finished.json("reports/metrics.json")
    assert means["gru"]["test"]["accuracy"] == pytest.approx(
        np.mean(list(seeds["gru"]["test"]["accuracy"].values()))
    )
    assert "gru.validation.accuracy" in finished.run("dvc", "metrics", "show")
    verdict = finished.json("reports/verdict.json")
    assert verdict["models"][verdict["winner"]]["standing"] == "best"
    assert set(verdict["models"]) == set(means)
    assert len(pandas.read_csv(finished.root / "reports/classes.csv")) == 3 * 2 * 3
    assert "index.html" in finished.run("dvc", "plots", "show")


def test_no_text_reaches_git_or_mlflow(finished):
    sentence = labelled_texts(400)[3][0]
    tracked = [
        finished.root / name
        for name in finished.run("git", "-c", "core.quotePath=off", "ls-files").splitlines()
    ]
    logged = [finished.root / "mlflow.db", *finished.root.glob("mlruns/**/*.*")]
    assert len(tracked) > 20
    assert any(path.name == "report.html" for path in logged)
    for path in tracked + logged:
        content = path.read_bytes()
        assert not any(x.encode() in content for x in (*SECRET.split(), sentence)), path
    assert SECRET in pandas.read_csv(finished.root / "artifacts/examples.csv")["text"][0]
    assert "(../artifacts/examples.csv)" in (finished.root / "reports/report.md").read_text("utf-8")


def test_a_rerun_that_changes_no_result_changes_no_tracked_file(light, tmp_path):
    light.run("git", "clone", "-q", ".", str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    shutil.copy(light.root / "data.csv", clone.root)
    (clone.root / "pipeline.py").write_text(
        "raise SystemExit('this is the pipeline.py of the user')"
    )
    assert "train@handrolled" in clone.repro()
    assert clone.run("git", "status", "--short").split() == ["??", "pipeline.py"]
    wait_until(
        lambda: not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(clone.root)], 5
    )


def test_the_data_is_in_the_graph_below_a_stage_of_the_users(light, tmp_path):
    own = light.copy(tmp_path / "project")
    with own.params() as values:
        values["dataset"]["file"] = "made.csv"
    own.run(
        "dvc",
        "stage",
        "add",
        "-n",
        "clean",
        "-d",
        "data.csv",
        "-o",
        "made.csv",
        "cp data.csv made.csv",
    )
    assert "Run `dvc repro` again" in own.run("dvc", "repro", "split", fails=True)
    own.repro("split")
    write_csv(own.root / "data.csv", labelled_texts(100))
    assert own.repro("split") == {"check", "clean", "download", "split"}
    assert own.json("artifacts/data/summary.json")["files"]["training"]["rows"] == 100
    (own.root / "made.csv").write_text("edited")
    assert "download" in json.loads(own.run("dvc", "status", "--json"))


def test_multi_label_folds_a_pretrained_table_and_a_layer_of_ones_own(tmp_path, tiny_table):
    rows = [
        (*text.split(" ", 1), name + ";w1" * ("w1" in text.split()))
        for text, name in labelled_texts(500)
    ]
    data = write_csv(tmp_path / "a.csv", rows, ("title", "body", "tags"))
    own = Project(tmp_path)
    columns = ["--text-column", "title", "--text-column", "body", "--label-column", "tags"]
    assert "--label-separator ';'" in own.rnnlab(
        "init", "new", "--data", data, *columns, fails=True
    )
    own.rnnlab("init", "new", "--data", data, *columns, "--label-separator", ";", "--no-pretrained")
    own = Project(tmp_path / "new")
    shutil.copy(EXAMPLES, own.root)
    quick = {"input": "words", "epochs": 6, "batch_size": 16, "learning_rate": 0.03}
    with own.params() as values:
        values["seeds"], values["split"]["folds"] = [0, 1], 2
        values["inputs"]["words"]["encode"] = {"start": "pretrained", "model": str(tiny_table)}
        values["models"] = {
            "gru": {"cell": "gru", "units": 12, **quick},
            "cnn": {"build": "layers.py:cnn", "options": {"filters": 12}, **quick},
            "encoder": {"cell": "encoder", "input": "words", "model": str(tiny_table)},
        }
    own.repro()
    assert own.json("reports/verdict.json")["metric"] == "macro_f1"
    assert own.json("reports/metrics.json")["cnn"]["validation"]["macro_f1"] > 0.8
    assert (
        own.rnnlab("predict", "--model", "cnn", "w1 good great")
        .splitlines()[-1]
        .startswith("good;w1\t")
    )
    alone = shutil.copytree(own.root / "models/gru/seed-1", tmp_path / "alone")
    assert "good" in pipeline.load(alone).predict("splendid w2 splendid")[0].label
    url = f"http://127.0.0.1:{(port := free_port())}"
    with serving(
        own.start("rnnlab", "serve", "--model", "cnn", "--port", str(port)), f"{url}/ping"
    ):
        status, answer = post(url, {"inputs": {"title": ["w1"], "body": ["good great"]}})
    assert (status, answer["predictions"][0]["prediction"]) == (200, "good;w1")

    layers = own.root / "layers.py"
    layers.write_text(layers.read_text().replace("width=3", "width=2"))
    assert own.repro("train") == {"check", "train@cnn"}


def test_the_wheel_holds_all_that_a_project_needs(tmp_path):
    builder = Project(PACKAGE.parent)
    builder.run("hatchling", "build", "--target", "wheel", "--directory", str(tmp_path))
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    packed = {path.relative_to(tmp_path / "site") for path in tmp_path.glob("site/pipeline/**/*.*")}
    sources = [path for path in PACKAGE.rglob("*.*") if "__pycache__" not in path.parts]
    assert {path.relative_to(PACKAGE.parent) for path in sources} <= packed
    user = Project(tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert str(tmp_path) in user.run("python", "-c", "import pipeline; print(pipeline.__file__)")
    user.rnnlab("init", "new", "--study", "tagging", "--no-pretrained")
    assert (tmp_path / "new/studies/tagging/dvc.yaml").is_file()


def test_a_seeds_bytes_depend_on_nothing_around_it(finished, tmp_path):
    project = finished.copy(
        tmp_path / "elsewhere",
        RNNLAB_CORES="1",
        PYTHONHASHSEED="7",
        LC_ALL="C",
        RNNLAB_LIVE_TRACKING="0",
    )
    with project.params() as values:
        values["seeds"] = [5, 1]
    shutil.rmtree(project.root / ".rnnlab")
    shutil.rmtree(project.root / "artifacts/trained")
    project.repro("evaluate")
    ours, theirs = project.results(), finished.results()
    assert len(kept := [name for name in ours if "seed-1" in name]) == 18
    assert all(ours[name] == theirs[name] for name in kept)


def test_verify_passes_and_catches_an_unseeded_shuffle(light, tmp_path):
    project = light.copy(tmp_path / "project")
    assert "identical  reports/metrics.json" in project.run("rnnlab", "verify")
    project.take_source()
    loop = project.root / "pipeline/training/loop.py"
    loop.write_text(loop.read_text().replace("default_rng([run.seed, epoch])", "default_rng()"))
    assert "DIFFERENT  models/handrolled" in project.run(
        "rnnlab", "verify", "handrolled", fails=True
    )


def test_verify_on_another_processor_holds_metrics_to_a_tolerance(light, tmp_path):
    project = light.copy(tmp_path / "project")
    made, metrics = project.json("reports/environment.json"), project.json("reports/metrics.json")
    made["handrolled"]["processor"] = "another"
    metrics["handrolled"]["validation"]["accuracy"] -= 0.01
    metrics["handrolled"]["test"]["accuracy"] -= 0.02
    for name, value in (("environment", made), ("metrics", metrics)):
        (project.root / f"reports/{name}.json").write_text(json.dumps(value))
    output = project.run("rnnlab", "verify", "handrolled", fails=True)
    assert "another processor" in output
    assert "within     handrolled validation" in output
    assert "DIFFERENT  handrolled test" in output


def test_compare_fails_only_beyond_the_noise(light, tmp_path):
    project = light.copy(tmp_path / "project")

    def set_accuracy(*values):
        seeds = {"handrolled": {"validation": {"accuracy": dict(enumerate(values))}}}
        (project.root / "reports/seeds.json").write_text(json.dumps(seeds))

    set_accuracy(0.90, 0.91, 0.92)
    project.commit()
    set_accuracy(0.89, 0.90, 0.91)
    assert "within noise" in project.run("rnnlab", "compare", "HEAD")
    set_accuracy(0.86, 0.87, 0.88)
    assert "WORSE" in project.run("rnnlab", "compare", "HEAD", fails=True)
    set_accuracy(0.9)
    project.commit()
    set_accuracy(0.89)
    assert "cannot judge" in project.rnnlab("compare", "HEAD")
    set_accuracy(0.6)
    assert "WORSE" in project.rnnlab("compare", "HEAD", fails=True)
    verdict = project.json("reports/verdict.json") | {"validation_rows": "others"}
    (project.root / "reports/verdict.json").write_text(json.dumps(verdict))
    assert "the validation rows differ" in project.rnnlab("compare", "HEAD", fails=True)
    assert "no git revision" in project.run("rnnlab", "compare", "nowhere", fails=True)
