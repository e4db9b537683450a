"""From a finished run to a served model, and nothing else slipping through."""

import json
import os
import shutil
import signal

import numpy as np
import pandas
import pytest
from helpers import Project, free_port, labelled_texts, post, serving, wait_until, write_csv

import pipeline
from pipeline.errors import UserError


def set_model(project, **values):
    with project.params() as current:
        current["models"]["handrolled"].update(values)


def test_evaluation_command_python_and_rest_agree(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    texts = pandas.read_parquet(project.root / "artifacts/data/validation.parquet")["text"].tolist()
    saved = np.load(project.root / "artifacts/evaluations/gru/predictions.npz")["validation"]
    for ensemble, expected in ((False, saved[0]), (True, saved.mean(axis=0))):
        model = pipeline.load(project.root / "models/gru", ensemble=ensemble)
        np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-5)

    using, *printed = project.rnnlab("predict", "--model", "gru", *texts).splitlines()
    assert using == "Using gru."
    np.testing.assert_allclose(
        [float(x.split("\t")[1]) for x in printed], saved[0].max(1), atol=1e-5
    )
    odd = ["", " ", "text", "\uffff"]
    (tmp_path / "in.csv").write_text("\n".join(["Text", *texts, *odd, ""]), "utf-8")
    project.rnnlab(
        "predict",
        "--model",
        "gru",
        "--input",
        "../in.csv",
        "--output",
        "../out.xlsx",
        "--probabilities",
    )
    table = pandas.read_excel(tmp_path / "out.xlsx")
    assert len(table) == len(texts) + len(odd)
    np.testing.assert_allclose(table.iloc[: len(texts), 3:], saved[0], atol=1e-5)
    assert "one of baseline, gru" in project.rnnlab("predict", "--model", "x", "y", fails=True)
    assert "m.onnx and tokenizer.json" in project.rnnlab(
        "export", "--format", "onnx", "--output", "m.onnx"
    )

    versions = project.client().search_model_versions("name = 'rnnlab'")
    (version,) = (x for x in versions if x.tags["model"] == "gru")
    assert version.tags["standing"].replace("_", " ") in version.description
    assert not list(project.root.glob("mlruns/**/*.pkl"))
    # The logged code runs, whatever `import pipeline` would find.
    (tmp_path / "decoy").mkdir()
    (tmp_path / "decoy/pipeline.py").write_text("raise SystemExit('the installed code')")
    ours = ["rnnlab", "serve", "--model", str(version.version)]
    theirs = ["mlflow", "models", "serve", "-m", version.source, "--env-manager", "local"]
    for command, variables in ((ours, {}), (theirs, {"PYTHONPATH": str(tmp_path / "decoy")})):
        url = f"http://127.0.0.1:{(port := free_port())}"
        with serving(project.start(*command, "--port", str(port), **variables), f"{url}/ping"):
            _, answer = post(url, {"inputs": {"text": ["", "🙂", "good " * 250_000, *texts]}})
            assert post(url, {"dataframe_records": [{"text": "a"}, {"text": None}]})[0] == 400
            cells = ["NA", "", "bad, good great superb", "good " * 30_000]
            as_csv = "\n".join(["text", *(cell or '""' for cell in cells)]).encode()
            assert post(url, as_csv, "text/csv") == (200, post(url, {"inputs": cells})[1])
            assert post(url, b'text\n"a\nb\nc\n', "text/csv")[0] == 400
        found = [list(row["probabilities"].values()) for row in answer["predictions"][3:]]
        np.testing.assert_allclose(found, saved[0], atol=1e-5)


def test_only_an_evaluated_model_answers(light, tmp_path):
    project = light.copy(tmp_path / "project")
    shutil.rmtree(project.root / ".rnnlab")  # as after `dvc pull`

    def answers():
        models = (
            pipeline.load(project.root),
            pipeline.load(project.root / "models/handrolled", ensemble=True),
        )
        return [model.predict_proba(["good w1", "dull"]).tolist() for model in models]

    before = answers()
    set_model(project, epochs=500)
    process = project.start("dvc", "repro")
    wait_until(lambda: list(project.root.glob(".checkpoints/*/*/seed-*.npz")))
    assert answers() == before
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[0]
    set_model(project, epochs=2, learning_rate=1e38, optimizer="sgd", clip=None)
    assert "lower this model's learning_rate" in project.run("dvc", "repro", fails=True)
    assert answers() == before
    set_model(project, learning_rate=0.01)
    project.repro("evaluate")  # evaluated, but in no verdict yet
    assert answers() == before
    assert "as the last finished run left it" in project.rnnlab("predict", "good")
    project.repro("report")
    assert answers() != before

    manifest = project.root / "models/handrolled/seed-0/model.json"
    manifest.write_text(manifest.read_text().replace('"max"', '"mean"'))
    assert "is damaged" in project.rnnlab("predict", "good", fails=True)


def test_an_ensemble_that_lacks_a_seed_is_refused(light, tmp_path):
    model = shutil.copytree(light.root / "models/handrolled", tmp_path / "copy")
    shutil.rmtree(model / "seed-1")
    with pytest.raises(UserError, match="lacks a seed"):
        pipeline.load(model, ensemble=True)


def test_next_weeks_job(light, tmp_path, monkeypatch):
    project = light.copy(tmp_path / "project")
    assert project.champion() == "1"
    set_model(project, learning_rate=1e-9)
    assert "is the challenger: it is not shown to beat the trivial rule" in project.run(
        "dvc", "repro"
    )
    assert project.champion() == "1"

    project.run("dvc", "exp", "run", "-n", "tried", "-S", "models.handrolled.learning_rate=0.02")
    assert project.champion() == "1"
    assert "tried" in project.rnnlab("compare", "tried")

    set_model(project, learning_rate=0.03)
    write_csv(project.root / "data.csv", labelled_texts(400) + labelled_texts(500, seed=7))
    assert "Version 4 (handrolled) is the champion: it " in project.run("dvc", "repro")
    versions = project.client().search_model_versions("name = 'rnnlab'")
    assert [str(x.version) for x in versions if x.description.endswith("best")] == ["4"]
    first_seed = project.json("reports/seeds.json")["handrolled"]["validation"]["accuracy"]["0"]
    assert project.client().get_model_version("rnnlab", "4").tags["score"] == f"{first_seed:.4f}"

    assert "It was version 4" in project.rnnlab("promote", 1)
    promoted = project.client().get_model_version("rnnlab", "1").tags["promoted"]
    assert "in place of version 4" in promoted
    other = project.copy(
        tmp_path / "other", MLFLOW_TRACKING_URI=f"sqlite:///{project.root}/mlflow.db"
    )
    shutil.rmtree(other.root / ".rnnlab")  # a second checkout, on the same registry
    with other.params() as values:
        values["tracking"]["promote"] = "manual"
    set_model(other, learning_rate=0.04)
    assert "passes the gate, and tracking.promote is manual" in other.run("dvc", "repro")
    with other.params() as values:
        values["tracking"]["promote"] = "auto"
    set_model(other, learning_rate=0.03)  # as after a switch of branch: it has version 4's model
    assert "The champion stays version 1" in other.run("dvc", "repro")
    assert project.champion() == "1"
    assert "Using version 1 (handrolled), the champion" in project.rnnlab(
        "predict", "--model", "champion", "a"
    )
    assert "version 4" in project.rnnlab("promote", 99, fails=True)
    monkeypatch.chdir(project.root)
    first, latest = (pipeline.load(root).predict("good") for root in (light.root, project.root))
    assert first != latest
    for reference, expected in (("champion", first), (4, latest), ("handrolled", latest)):
        assert pipeline.load(reference).predict("good") == expected

    new = [row for row in labelled_texts(300, seed=9) if row[1] != "fine"]
    old = pandas.read_parquet(project.root / "artifacts/data/train.parquet")["text"][:10]
    write_csv(
        tmp_path / "new.csv",
        [(f"{text} unheard", name) for text, name in new] + [(x, "bad") for x in old],
    )
    output = project.rnnlab(
        "evaluate", "../new.csv", "--model", "2", "--model", "handrolled", "--json"
    )
    found = json.loads(output[output.index("{") :])
    assert (found["rows"], found["other"]["trained_on"]) == (len(new), 10)
    assert found["comparison"]["better"] == "handrolled"
    guesses = [
        x.label for x in pipeline.load(project.root).predict(f"{text} unheard" for text, _ in new)
    ]
    assert found["other"]["accuracy"] == np.mean(
        [x == row[1] for x, row in zip(guesses, new, strict=True)]
    )
    said = project.rnnlab("evaluate", "../new.csv")
    assert "Shift: fine was" in said
    assert "Shift: unknown words" in said


def test_prediction_needs_no_writable_cache(light, tmp_path):
    (tmp_path / "file").touch()
    model = str(light.root / "models/handrolled")
    user = Project(
        tmp_path, XDG_CACHE_HOME=str(tmp_path / "file/cache"), HOME=str(tmp_path / "file")
    )
    user.variables.pop("NUMBA_CACHE_DIR", None)
    assert "good\t" in user.rnnlab("predict", "--model", model, "good great")
