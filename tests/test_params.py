"""Parameters, new projects, and the fingerprints that decide what reruns."""

import graphlib
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import grimp
import pytest
from dvc.utils.hydra import apply_overrides
from helpers import labelled_texts, write_csv

from pipeline import params
from pipeline.classify import check
from pipeline.classify.params import Params
from pipeline.errors import UserError
from pipeline.project import making
from pipeline.project.template import IGNORED
from pipeline.runtime import cores, fingerprint
from pipeline.text import pretrained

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
        ("models.book_onehot_rnn.freeze_embedding", True, "freeze_embedding: needs an embedding"),
        ("models.gru.adversarial", 1.0, "adversarial: this option is gone"),
        ("models.gru.cell", "bigru", "models.gru: cell: 'bigru' is none of"),
        ("models.gru.strength", 1.0, "models.gru.strength: this key does not apply"),
        ("decision", {"min_precision": 0.9}, "set verdict.focus"),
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
    making.init(tmp_path, preset)
    assert params.load(Params, tmp_path / "params.yaml").models
    assert params.read_yaml(tmp_path / "dvc.yaml") == params.read_yaml(ROOT / "dvc.yaml")


def test_init_overwrites_nothing(tmp_path):
    data, folder = write_csv(tmp_path / "a.csv", labelled_texts(20)), tmp_path / "new"
    (folder / "data").mkdir(parents=True)
    for name in ("data/a.csv", ".gitignore"):
        (folder / name).write_text("mine")
    with pytest.raises(UserError, match="no column 'body'"):
        making.init(folder, "default", {"train": data}, {"text_column": "body"})
    assert not (folder / "params.yaml").exists()
    making.init(folder, files={"train": data}, pretrained=False)
    assert (
        folder / params.load(Params, folder / "params.yaml").dataset.file
    ).read_bytes() == data.read_bytes()
    assert (folder / "data/a.csv").read_text() == "mine"
    assert (folder / ".gitignore").read_text().splitlines() == ["mine", *IGNORED]
    with pytest.raises(UserError, match="already"):
        making.init(folder, "quick")


@pytest.mark.parametrize("task", ["classify", "language_model", "tagging", "transduction"])
def test_a_trainings_fingerprint_covers_its_real_imports_and_no_view(task):
    code = (
        f"import sys, pipeline.{task}.train; print(*(n for n, m in sys.modules.items() if not "
        "hasattr(m, '__path__')))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    declared = set(fingerprint.modules_of(f"pipeline.{task}.train", skip=()))
    assert {name for name in loaded if name.startswith("pipeline.")} <= declared
    assert not [name for name in declared if name.endswith((".report", ".cli", ".charts"))]


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """Edits a copy of the package, and returns the fingerprints of the default run that change."""
    shutil.copytree(fingerprint.PACKAGE, tmp_path / "pipeline")
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path / "pipeline")
    settings = params.load(Params, ROOT / "params.yaml")

    def fingerprints():
        fingerprint._read.cache_clear()
        return check.TASK.fingerprints(settings)

    def edit(name, old, new):
        before, path = fingerprints(), tmp_path / "pipeline" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new) if old else path.read_text() + new)
        changed = {key for key, value in fingerprints().items() if value != before[key]}
        return {key.removeprefix("train-") for key in changed if key.startswith("train-")}

    yield edit
    fingerprint._read.cache_clear()


def test_an_edit_retrains_only_what_it_can_affect(edited):
    everything = set(params.read_yaml(ROOT / "params.yaml")["models"])
    assert edited("classify/models/baseline.py", "", "X = 1\n") == {"baseline"}
    assert edited("nets/handrolled.py", "", "X = 1\n") == {"handrolled", "book_handrolled"}
    assert edited("nets/kernels/__init__.py", "", "X = 1\n") == everything - {"baseline"}
    assert edited("training/loop.py", "the loss became", "the loss is now") == set()
    assert edited("training/loop.py", "", "# a comment\n") == set()
    assert edited("classify/targets/thresholds.py", "", "X = 1\n") == set()
    assert edited("classify/targets/judge.py", "", "X = 1\n") == set()
    assert edited("classify/models/baseline.py", "", "from ...text import dates\n") == {"baseline"}
    assert edited("text/dates.py", "", "X = 1\n") == {"baseline"}


@pytest.mark.parametrize(("library", "stage"), [("regex", "pad-words"), ("llvmlite", "train-gru")])
def test_a_librarys_version_is_in_the_fingerprint(library, stage):
    found = check.TASK.fingerprints(params.load(Params, ROOT / "params.yaml"))
    assert found[stage]["libraries"][library] == version(library)


@pytest.mark.parametrize("name", ["handrolled", "gru"])
def test_a_shared_setting_can_be_overridden_for_one_model(tmp_path, name):
    shutil.copy(ROOT / "params.yaml", path := tmp_path / "params.yaml")
    apply_overrides(str(path), [f"models.{name}.units=5"])
    models = params.load(Params, path).models
    assert [key for key, model in models.items() if getattr(model, "units", 0) == 5] == [name]


def test_rnnlab_cores_is_a_cap(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    assert [cores.workers_for(jobs) for jobs in (3, 9, 15)] == [3, 9, 8]
    monkeypatch.setenv("RNNLAB_CORES", "4")
    assert [cores.workers_for(jobs) for jobs in (3, 5, 7)] == [3, 4, 4]


def test_a_model_too_large_for_the_machine_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=24 * 2**30))
    values = params.read_yaml(ROOT / "params.yaml")
    values["models"]["lstm"] |= {"units": 4096, "layers": 8}
    with pytest.raises(UserError, match=r"models\.lstm needs about \d\d GB"):
        check.needs(params.parse(Params, values))


def test_init_keeps_a_links_name_and_nests_no_repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    write_csv(tmp_path / "0a1b2c", labelled_texts(40))
    (link := tmp_path / "rows.csv").symlink_to("0a1b2c")
    making.init(tmp_path / "inner", files={"train": link}, pretrained=False)
    assert params.load(Params, tmp_path / "inner/params.yaml").dataset.file == "data/rows.csv"
    assert (tmp_path / "inner/data/rows.csv.dvc").is_file()
    assert not (tmp_path / "inner/.git").exists()


@pytest.mark.parametrize(
    ("text", "available", "start", "said"),
    [
        ("good great dull okay", True, "pretrained", "91 MB"),
        ("sehr schöner Film", True, "random", "do not look like English"),
        ("정말 좋은 영화", True, "random", "do not look like English"),
        ("good great dull okay", False, "random", "No pretrained table can be had"),
    ],
)
def test_init_chooses_by_the_data(
    tmp_path, tiny_table, monkeypatch, capsys, text, available, start, said
):
    monkeypatch.setattr(pretrained, "DEFAULT_MODEL", str(tiny_table) if available else "no/such")
    data = write_csv(tmp_path / "a.csv", [(f"{text} {n}", "ab"[n % 9 == 0]) for n in range(90)])
    making.init(tmp_path / "new", files={"train": data})
    settings, output = params.load(Params, tmp_path / "new/params.yaml"), capsys.readouterr().out
    assert (settings.inputs["words"].encode.start, settings.verdict.metric) == (start, "macro_f1")
    assert said in output
    assert "uneven" in output


def test_a_changed_pretrained_model_is_noticed(tiny_table, tmp_path):
    model = str(shutil.copytree(tiny_table, tmp_path / "copy"))
    recorded = pretrained.content_digest(model)
    with (tmp_path / "copy/model.safetensors").open("ab") as file:
        file.write(b" ")
    with pytest.raises(UserError, match="not what it was"):
        pretrained.content_digest(model, expected=recorded)


def test_keras_json_changes_nothing(tmp_path):
    (tmp_path / "keras.json").write_text('{"floatx": "float64", "backend": "jax"}')
    code = "from pipeline.nets.backend import keras as k\n"
    code += "print(k.layers.Dense(1).dtype, k.backend.backend())"
    found = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"KERAS_HOME": str(tmp_path)}
    )
    assert found.split() == [b"float32", b"tensorflow"]


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("pipeline", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200


@pytest.mark.parametrize(("classes", "steps"), [(2, 260), (150, 750)])
def test_many_classes_get_more_steps(tmp_path, classes, steps):
    rows = [(f"text {n}", f"class{n % classes}") for n in range(750)]
    making.init(
        tmp_path / "new", files={"train": write_csv(tmp_path / "a.csv", rows)}, pretrained=False
    )
    models = params.load(Params, tmp_path / "new/params.yaml").models
    assert {models[name].min_steps for name in models if name != "baseline"} == {steps}
