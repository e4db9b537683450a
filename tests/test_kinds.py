"""One contract for every kind of classifier, the shipped examples included."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from helpers import assert_resumes_exactly
from toy_models import CLASSES, EXAMPLES, TEXTS, UNSEEN, set_up, train

import pipeline
from pipeline.classify.export import keras_model, onnx_model
from pipeline.classify.models.table import KINDS, kind_of
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.multi_label import MultiLabelRule
from pipeline.classify.targets.single_label import SingleLabelRule
from pipeline.classify.targets.target import Calibration
from pipeline.errors import UserError
from pipeline.files import read_json
from pipeline.nets.backend import keras

CNN = {"build": f"{EXAMPLES}:cnn", "options": {"filters": 12}}
VARIANTS = {
    "handrolled": {"cell": "handrolled", "readout": "mean"},
    "handrolled_multi_label": {
        "cell": "handrolled",
        "multi_label": True,
        "pretrained": True,
        "epochs": 20,
    },
    "relu": {"cell": "simple_rnn", "activation": "relu", "onehot": True},
    "simple_gru": {"cell": "simple_gru", "weight_decay": 0.1, "label_smoothing": 0.1},
    "gru": {"cell": "gru", "readout": "last", "side": "front", "average": 0.5},
    "bilstm": {"cell": "lstm", "bidirectional": True, "layers": 2},
    "wide": {"cell": "lstm", "units": 64},  # its products are in integers
    "frozen": {"cell": "lstm", "freeze_embedding": True, "average": 0.3},
    "pretrained": {"cell": "lstm", "pretrained": True},
    "multi_label": {"cell": "gru", "multi_label": True, "epochs": 20},
    "stock": {"cell": "gru", "engine": "keras", "side": "front"},
    "unmasked": {"cell": "lstm", "masking": False, "side": "front"},
    "baseline": {"cell": "baseline"},
    "baseline_multi_label": {"cell": "baseline", "multi_label": True},
    "encoder": {"cell": "encoder"},
    "cnn": CNN | {"pretrained": True},
    "transformer": {
        "build": f"{EXAMPLES}:transformer",
        "options": {"width": 8, "heads": 2},
        "multi_label": True,
    },
}
ODD = ["", "🙂", "good", TEXTS[0], "bad " * 17, "novel good " * 30_000]


def prepared(name, table, **more):
    options = VARIANTS[name] | more
    options |= {"pretrained": table} if options.get("pretrained") else {}
    return set_up(**options, **({"model": str(table)} if name == "encoder" else {}))


@cache
def trained_once(name, table):
    return train(*prepared(name, table))


@pytest.fixture
def trained(request, tiny_table):
    return trained_once(request.param, tiny_table)


def exportable(form):
    return [name for name, options in VARIANTS.items() if form in kind_of(options).exporters]


def is_multi_label(model):
    return model.target.name == "multi_label"


def test_every_kind_is_held_to_the_contract():
    assert {options.get("cell", "custom") for options in VARIANTS.values()} == set(KINDS)


@pytest.mark.parametrize("trained", VARIANTS, indirect=True)
def test_it_learns_and_reloads_equal(trained, tmp_path):
    trained.bundle.save(tmp_path)
    model = pipeline.load(tmp_path)
    found = model.predict_proba(TEXTS[270:])
    assert np.array_equal(found, Classifier([trained.bundle]).predict_proba(TEXTS[270:]))
    labels = set_up(cell="gru", multi_label=is_multi_label(model))[1].validation.labels
    accuracy = (model.rule.decide(found) == labels).reshape(len(labels), -1).all(axis=1).mean()
    assert accuracy == trained.progress.history[-1]["validation_accuracy"] > 0.85


@pytest.mark.parametrize("trained", VARIANTS, indirect=True)
def test_a_batch_equals_single_texts(trained, monkeypatch):
    monkeypatch.setattr("pipeline.classify.models.kind.AT_ONCE", len(ODD) // 2 + 1)
    model = Classifier([trained.bundle])
    together = model.predict_proba(ODD)
    np.testing.assert_allclose(together, [model.predict_proba([x])[0] for x in ODD], atol=2e-6)
    assert np.isfinite(together).all()
    assert is_multi_label(model) or np.allclose(together.sum(axis=1), 1)


@pytest.mark.parametrize("name", ["handrolled", "gru", "frozen", "stock", "cnn", "transformer"])
def test_a_resumed_training_equals_a_whole_one(name, tiny_table, tmp_path):
    settings, data = prepared(name, tiny_table, epochs=3, patience=5)
    assert_resumes_exactly(settings.trainer(data), tmp_path)


@pytest.mark.parametrize("name", ["baseline", "encoder"])
def test_a_kind_without_epochs_starts_again_and_ends_the_same(name, tiny_table):
    first, second = (train(*prepared(name, tiny_table)).bundle.weights for _ in range(2))
    assert all(np.array_equal(first[key], second[key]) for key in first)


def with_a_rule(bundle):
    rule = SingleLabelRule(thresholds=[0.2], weights=[1.0, 2.0, 1.0], focus=0, least_confidence=0.5)
    calibration = Calibration(scale=[0.7])
    if bundle.config["target"] == "multi_label":
        rule = MultiLabelRule(thresholds=[0.2, 0.5, 0.7, 0.3], least_confidence=0.3)
        calibration = Calibration(scale=[0.7], shift=[0.3] * 4)
    decided = {"rule": rule.model_dump(), "calibration": calibration.model_dump()}
    return Classifier([replace(bundle, config=bundle.config | decided)])


# The example's transformer is a class of its own, which stock Keras cannot load.
@pytest.mark.parametrize("trained", sorted({*exportable("keras")} - {"transformer"}), indirect=True)
def test_its_keras_export_predicts_the_same(trained, tmp_path):
    model = with_a_rule(trained.bundle)
    write = getattr(keras_model, model.settings.exporters["keras"].partition(":")[2])
    described = read_json(write(model, tmp_path / "model.keras")[1])
    texts = ["novel good", *TEXTS[:5]] + [""] * (model.settings.cell != "custom")
    ids = [list(row) for row in model.reader(texts)]
    if "ids" in described:
        assert ids[0] == [described["unknown_id"], described["ids"]["good"]]
    side = "pre" if described["pad"]["side"] == "front" else "post"
    width = 16 if model.settings.cell == "custom" else 20
    padded = keras.utils.pad_sequences(ids, width, padding=side, value=described["pad_id"])
    stock = keras.saving.load_model(tmp_path / "model.keras")
    assert all(type(layer).__module__.startswith("keras.") for layer in stock.layers)
    np.testing.assert_allclose(stock(padded), model.predict_proba(texts), atol=1e-5)


@pytest.mark.parametrize("trained", exportable("onnx"), indirect=True)
def test_the_manuals_onnx_lines_predict_the_same(trained, tmp_path, monkeypatch):
    model = with_a_rule(trained.bundle)
    monkeypatch.chdir(tmp_path)
    onnx_model.recurrent(model, Path("model.onnx"))
    manual = (Path(__file__).parents[1] / "docs/production.md").read_text("utf-8")
    (lines,) = (x for x in re.findall(r"(?s)```python\n(.*?)```", manual) if "onnxruntime" in x)
    texts = [*ODD[:5], "w1 w2 " * 30, *TEXTS[:20]]
    found = {"given": texts}
    exec(re.sub(r"(?m)^texts = .*", "texts = given", lines), found)
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(texts), atol=1e-4)
    said = [",".join(np.array(model.classes)[row]) for row in found["chosen"]]
    assert said == [answer.label or "" for answer in model.predict(texts)]
    notes = onnxruntime.InferenceSession("model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(notes["classes"]) == model.classes


def test_a_pretrained_table_is_kept_whole_and_frozen(tiny_table):
    settings, data = prepared("pretrained", tiny_table)
    trained = train(settings, data)
    assert Classifier([trained.bundle]).predict(f"w3 {UNSEEN} w4 {UNSEEN}")[0].label == "good"
    assert trained.bundle.files["table.npz"] == data.table.pack()
    assert trained.size == 4 * 12 * (8 + 12 + 1) + (12 + 1) * len(CLASSES)


def write_layer(folder, body):
    (folder / "mine.py").write_text(f"import keras\n\n\ndef mine():\n    {body}\n")
    return set_up(build=f"{folder}/mine.py:mine", epochs=1)


def test_a_layer_of_stock_parts_is_saved_without_code(tmp_path):
    parts = "keras.layers.BatchNormalization(), keras.layers.GlobalAveragePooling1D()"
    options = write_layer(
        tmp_path, f"return keras.Sequential([keras.layers.Conv1D(4, 5), {parts}])"
    )
    first, second = (train(*options).bundle for _ in range(2))
    assert first.files == second.files
    first.save(tmp_path / "saved")
    (tmp_path / "mine.py").unlink()
    assert not list(tmp_path.glob("saved/*.py"))
    assert any(name.endswith("moving_mean") and x.any() for name, x in first.weights.items())
    model = pipeline.load(tmp_path / "saved")  # its mean takes the padding in
    np.testing.assert_allclose(
        model.predict_proba(ODD)[2], model.predict_proba("good")[0], atol=1e-6
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "return keras.layers.Nope()",
            r"line 5 \(`return keras.layers.Nope\(\)`\): AttributeError",
        ),
        ("return keras.layers.Dense(3)", r"line 4 .*not \(texts, features\)"),
        ("return 3", "returns int, not a Keras layer"),
        ("return keras.layers.Flatten()", "masking: false"),
        ("return (", "line 5: .* never closed"),
    ],
)
def test_a_mistake_in_the_users_file_is_one_error(tmp_path, body, message):
    settings, data = write_layer(tmp_path, body)
    with pytest.raises(UserError, match=rf"mine\.py.*{message}"):
        settings.sources()
        train(settings, data)
