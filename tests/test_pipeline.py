"""The real `dvc repro` on a small project: what reruns, and using what it made."""

import json
import shutil
import urllib.request

import numpy as np
import pandas
import pytest
from helpers import free_port, serving

import pipeline
from pipeline.fingerprint import PACKAGE

ALWAYS = {"check", "track"}


def test_only_what_changed_reruns(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    shutil.copytree(PACKAGE, project.root / "pipeline")  # stages run this copy
    assert project.repro() == ALWAYS
    with (project.root / "pipeline/reporting/document.py").open("a") as file:
        file.write("EDITED = True\n")
    assert project.repro("report") == {"check", "report"}

    with project.params() as values:
        values["models"]["gru"]["units"] = 5
        del values["models"]["handrolled"]
    assert project.repro("report") == {"check", "train@gru", "evaluate@gru", "report"}
    assert list(project.json("reports/metrics.json")) == ["gru", "baseline"]
    assert "handrolled" not in (project.root / "reports/report.md").read_text("utf-8")

    with project.params() as values:
        values["dataset"]["test"], values["ensembles"] = False, ["gru"]
    assert not [stage for stage in project.repro("report") if stage.startswith("train")]
    assert list(project.json("reports/metrics.json")["gru_ensemble"]) == ["validation"]

    with project.params() as values:
        values["models"]["gru"]["unitz"] = 5
    assert "models.gru.unitz" in project.run("dvc", "repro", fails=True)


def test_the_reports_are_whole_and_hold_only_text(finished):
    for name in ("report.html", "report.md"):
        text = (finished.root / "reports" / name).read_text("utf-8")
        assert "&lt;script&gt;" in text
        assert "<script" not in text
        assert "&lt;b&gt;good" in text
    seeds, means = finished.json("reports/seeds.json"), finished.json("reports/metrics.json")
    assert means["gru"]["test"]["accuracy"] == pytest.approx(
        np.mean(list(seeds["gru"]["test"]["accuracy"].values()))
    )
    assert "gru.validation.accuracy" in finished.run("dvc", "metrics", "show")
    assert "index.html" in finished.run("dvc", "plots", "show")


def test_evaluation_command_python_and_rest_agree(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    project.repro()
    texts = pandas.read_parquet(project.root / "artifacts/data/validation.parquet")["text"].tolist()
    saved = np.load(project.root / "artifacts/evaluations/gru/predictions.npz")["validation"][0]
    np.testing.assert_allclose(
        pipeline.load(project.root / "models/gru").predict_proba(texts), saved, atol=1e-5
    )

    printed = project.run("rnnlab", "predict", "--model", "gru", *texts).splitlines()
    np.testing.assert_allclose(
        [float(line.split("\t")[1]) for line in printed], saved.max(1), atol=1e-5
    )
    pandas.DataFrame({"id": "007", "Body": [*texts, ""]}).to_csv(
        tmp_path / "in.csv", sep=";", index=False
    )
    project.run(
        "rnnlab",
        "predict",
        "--model",
        "gru",
        "--input",
        "../in.csv",
        "--text-column",
        "body",
        "--output",
        "../out.csv",
    )
    table = pandas.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert table.iloc[0].tolist()[:2] == ["007", texts[0]]
    np.testing.assert_allclose(table["probability"][:-1], saved.max(1), atol=1e-5)
    assert "Choose one of baseline, gru" in project.run(
        "rnnlab", "predict", "--model", "x", "y", fails=True
    )

    winner = project.json("reports/verdict.json")["winner"]
    assert project.client().get_model_version_by_alias("rnnlab", "champion").tags["model"] == winner
    assert not list(project.root.glob("mlruns/**/*.pkl"))
    url = f"http://127.0.0.1:{(port := free_port())}"
    with serving(
        project.start("rnnlab", "serve", "--model", "gru", "--port", str(port)), f"{url}/ping"
    ):
        body = json.dumps({"inputs": {"text": ["", "🙂", "good " * 250_000, *texts]}}).encode()
        with urllib.request.urlopen(
            urllib.request.Request(f"{url}/invocations", body, {"Content-Type": "application/json"})
        ) as reply:
            found = json.load(reply)["predictions"][3:]
    np.testing.assert_allclose(
        [list(row["probabilities"].values()) for row in found], saved, atol=1e-5
    )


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
    project.repro("train")
    ours, theirs = project.results(), finished.results()
    assert len(kept := [name for name in ours if "seed-1" in name]) == 12
    assert all(ours[name] == theirs[name] for name in kept)


def test_verify_passes_and_catches_an_unseeded_shuffle(light, tmp_path):
    project = light.copy(tmp_path / "project")
    assert "identical  reports/metrics.json" in project.run("rnnlab", "verify")
    shutil.copytree(PACKAGE, project.root / "pipeline")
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
        seeds = {"lstm": {"validation": {"accuracy": dict(enumerate(values))}}}
        (project.root / "reports/seeds.json").write_text(json.dumps(seeds))

    set_accuracy(0.90, 0.91, 0.92)
    project.commit()
    set_accuracy(0.89, 0.90, 0.91)
    assert "within noise" in project.run("rnnlab", "compare", "HEAD")
    set_accuracy(0.86, 0.87, 0.88)
    assert "WORSE" in project.run("rnnlab", "compare", "HEAD", fails=True)
    assert "no git revision" in project.run("rnnlab", "compare", "nowhere", fails=True)
