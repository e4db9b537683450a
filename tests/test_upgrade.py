"""A project that rnnlab 0.2.0 made and trained keeps working."""

import shutil
from pathlib import Path

import numpy as np
from helpers import Project

import pipeline
from pipeline.params import edit_yaml, read_yaml, yaml_text


def test_a_project_of_the_last_release(tmp_path):
    project = Project(tmp_path / "project")
    shutil.unpack_archive(
        Path(__file__).parent / "releases/0.2.0.tar.xz", project.root, filter="data"
    )
    project.run("git", "init", "-q")
    said = project.json("said.json")
    for name in ("handrolled", "gru", "baseline"):
        model = pipeline.load(project.root / "models" / name, ensemble=name == "gru")
        # Exact where it was recorded; another processor's exp may differ in its last bit.
        np.testing.assert_allclose(model.predict_proba(said["texts"]), said[name], rtol=1e-12)
    for command, output in said["commands"]:
        assert project.rnnlab(*command).split("\n", 1)[1] == output
    earlier = {run.info.run_id: run.data.metrics for run in project.runs()}

    stages = edit_yaml(project.root / "dvc.yaml")
    stages["stages"]["mine"] = {"cmd": "echo mine", "deps": ["reports/metrics.json"]}
    (project.root / "dvc.yaml").write_text(yaml_text(stages))
    assert "Run `rnnlab upgrade`" in project.run("dvc", "repro", fails=True)
    assert "kept your mine" in project.rnnlab("upgrade")
    assert "meta" in read_yaml(project.root / "studies/tagging/dvc.yaml")["stages"]["check"]
    project.repro("studies/tagging/dvc.yaml:check", "evaluate@handrolled")
    assert "as the last finished run left it" in project.rnnlab(
        "predict", "--model", "handrolled", "a"
    )
    output = project.run("dvc", "repro")
    assert "Running stage 'mine'" in output
    assert "no record of the rows that it trained on" in output

    assert earlier.items() <= {run.info.run_id: run.data.metrics for run in project.runs()}.items()
    assert all(Path(run.info.artifact_uri).is_dir() for run in project.runs())
    assert "the champion" in project.rnnlab("predict", "--model", "champion", "good")
