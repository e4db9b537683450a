"""Parameters, new projects, and the fingerprints that decide what reruns."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import labelled_texts, write_csv

from pipeline import fingerprint, params, project
from pipeline.classify.params import Params
from pipeline.errors import UserError

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("models.gru.unitz", 8, "models.gru.unitz: unknown key. Did you mean units?"),
        ("models.gru.units", "8", "models.gru.units: Input should be a valid integer"),
        ("models.gru.units", 0, "models.gru.units: Input should be greater than 0"),
        ("models.gru.dropout", 1.0, "models.gru.dropout"),
        ("models.gru.input", "nope", "models.gru.input: no recipe 'nope'"),
        ("models.handrolled.layers", 2, "models.handrolled: layers"),
        ("models.book_onehot_rnn.adversarial", 1.0, "adversarial: needs an embedding"),
        ("inputs.words.vocabulary.skip_top", 10**6, "inputs.words.vocabulary: skip_top"),
        ("dataset.file", "a.csv", "for IMDB only"),
        ("dataset.encoding", "klingon", "dataset.encoding"),
        ("seeds", [1, 1], "seeds: a seed stands twice"),
        ("ensembles", ["nope"], "ensembles: no model 'nope'"),
    ],
)
def test_a_fault_names_its_key(key, value, message):
    section = values = params.read_yaml(ROOT / "params.yaml")
    *parents, last = key.split(".")
    for parent in parents:
        section = section[parent]
    section[last] = value
    with pytest.raises(UserError) as caught:
        params.parse(Params, values)
    assert message in str(caught.value)


@pytest.mark.parametrize("preset", ["default", "quick", "imdb-best"])
def test_every_preset_makes_a_valid_project(tmp_path, preset):
    project.init(tmp_path, preset, None, None, {})
    assert params.load(Params, tmp_path / "params.yaml").models
    assert (tmp_path / "dvc.yaml").read_bytes() == (ROOT / "dvc.yaml").read_bytes()


def test_init_overwrites_nothing(tmp_path):
    data, folder = write_csv(tmp_path / "a.csv", labelled_texts(20)), tmp_path / "new"
    (folder / "data").mkdir(parents=True)
    for name in ("data/a.csv", ".gitignore"):
        (folder / name).write_text("mine")
    with pytest.raises(UserError, match="no column 'body'"):
        project.init(folder, "default", data, None, {"text_column": "body"})
    assert not (folder / "params.yaml").exists()
    project.init(folder, "default", data, None, {})
    assert (
        folder / params.load(Params, folder / "params.yaml").dataset.file
    ).read_bytes() == data.read_bytes()
    assert (folder / "data/a.csv").read_text() == "mine"
    assert (folder / ".gitignore").read_text().splitlines() == ["mine", *project.IGNORED]
    with pytest.raises(UserError, match="already"):
        project.init(folder, "quick", None, None, {})


@pytest.mark.parametrize("task", ["classify", "language_model", "tagging", "transduction"])
def test_a_trainings_fingerprint_covers_its_real_imports_and_no_view(task):
    code = (
        f"import sys, pipeline.{task}.train; print(*(n for n, m in sys.modules.items() if not "
        "hasattr(m, '__path__')))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    declared = set(fingerprint.modules_of(f"pipeline.{task}.train"))
    assert {
        n for n in loaded if n.startswith("pipeline.") and not n.startswith(fingerprint.VIEWS)
    } <= declared
    assert not [name for name in declared if "report" in name or "cli" in name]


def test_a_fingerprint_ignores_comments_but_not_code(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path)
    (tmp_path / "stage.py").write_text("def main():\n    from pipeline import part\n")
    digests = []
    for text in ("x = 1", '"""Words."""\nx = (1)  # more words', "x = 1.0"):
        (tmp_path / "part.py").write_text(text)
        fingerprint._read.cache_clear()
        digests.append(fingerprint.code_digest("pipeline.stage"))
    fingerprint._read.cache_clear()
    assert digests[0] == digests[1] != digests[2]
