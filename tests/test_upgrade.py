"""Projects that rnnlab 0.2.0 and 0.3.0 made and trained keep working."""

import shutil
from pathlib import Path

import numpy as np
from helpers import Project

import pipeline
from pipeline.params import edit_yaml, read_yaml, yaml_text


def unpacked(version, tmp_path):
    """The project, once its saved models of all four tasks have said what they said then."""
    project = Project(tmp_path / "project")
    archive = Path(__file__).parent / f"releases/{version}.tar.xz"
    shutil.unpack_archive(archive, project.root, filter="data")
    project.run("git", "init", "-q")
    said = project.json("said.json")
    for name in ("handrolled", "gru", "baseline"):
        model = pipeline.load(project.root / "models" / name, ensemble=name == "gru")
        # Exact where it was recorded; another processor's exp may differ in its last bit.
        np.testing.assert_allclose(model.predict_proba(said["texts"]), said[name], rtol=1e-12)
    for command, output in said["commands"]:
        using, answer = project.rnnlab(*command).split("\n", 1)
        assert answer == output.removeprefix(f"{using}\n")
    return project


def test_a_project_of_0_3_0(tmp_path):
    project = unpacked("0.3.0", tmp_path)
    said, champion = project.json("said.json"), project.champion()
    assert project.rnnlab("predict", "--model", "champion", *said["texts"]) == said["champion"]
    earlier = {run.info.run_id: run.data.metrics for run in project.runs()}

    project.rnnlab("upgrade")
    project.repro("check", *(f"{x}:check" for x in project.root.glob("studies/*/dvc.yaml")))
    with project.params() as values:
        del values["models"]["gru"]  # so that this test needs no TensorFlow
    output = project.run("dvc", "repro")
    # A tie on 80 rows is too little evidence, so the old champion goes on answering.
    assert "held-out rows" in output
    assert f"The champion stays version {champion}" in output
    assert project.rnnlab("predict", "--model", "champion", *said["texts"]) == said["champion"]
    assert earlier.items() <= {run.info.run_id: run.data.metrics for run in project.runs()}.items()
    assert all(Path(run.info.artifact_uri).is_dir() for run in project.runs())


def test_a_project_of_0_2_0(tmp_path):
    project = unpacked("0.2.0", tmp_path)
    earlier = {run.info.run_id: run.data.metrics for run in project.runs()}

    stages = edit_yaml(project.root / "dvc.yaml")
    stages["stages"]["mine"] = {"cmd": "echo mine", "deps": ["reports/metrics.json"]}
    (project.root / "dvc.yaml").write_text(yaml_text(stages))
    project.run("dvc", "repro", fails=True)  # its stages name programs that are gone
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
