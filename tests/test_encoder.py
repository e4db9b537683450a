"""`cell: encoder` on the graphs and pooling settings that real repositories have."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from toy_models import set_up, train

import pipeline
from pipeline.classify.models.sentence_vectors import POOLING, Origin, SentenceVectors
from pipeline.errors import UserError
from pipeline.text import pretrained
from pipeline.text.pieces import PieceReader
from pipeline.text.recipe import Padding
from pipeline.training.loop import Run

TEXTS = ["good", "w1 w2 bad w3 awful", "", "fine w4"]
WORDS = np.random.default_rng(0).standard_normal((43, 8), np.float32)
PLACES = np.random.default_rng(1).standard_normal((24, 8), np.float32)
POOLS = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "lasttoken": lambda states: states[-1],
    "weightedmean": lambda states: np.average(states, 0, range(1, len(states) + 1)),
    "second": lambda states: states[1],
}


@pytest.fixture
def model(tiny_table, tmp_path):
    """Writes a model whose state is a word's vector plus a position's, of which it has 24."""
    folder = shutil.copytree(tiny_table, tmp_path / "model")

    def write(outputs=("states",), pooling=None, more=(), kind=TensorProto.INT64, **saving):
        nodes = [
            helper.make_node("Gather", ["words", "input_ids"], ["by_word"]),
            helper.make_node("Gather", ["places", "position_ids"], ["by_place"]),
            helper.make_node("Add", ["by_word", "by_place"], ["states"]),
            helper.make_node("Gather", ["states", "one"], ["pooled"], axis=1),
            helper.make_node("Identity", ["pooled"], ["sentence_embedding"]),
        ]
        names = ["input_ids", "attention_mask", "position_ids", *more]
        arrays = {"words": WORDS, "places": PLACES, "one": np.array(1)}
        graph = helper.make_graph(
            nodes,
            "encoder",
            [helper.make_tensor_value_info(x, kind, ["texts", "positions"]) for x in names],
            [helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in outputs],
            [numpy_helper.from_array(array, name) for name, array in arrays.items()],
        )
        made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(made, folder / "onnx/model.onnx", size_threshold=100, **saving)
        if pooling:
            (folder / "1_Pooling").mkdir(exist_ok=True)
            (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
        return str(folder)

    return write


def assert_pools(files, mode):
    reader = PieceReader(files["encoder.json"], Padding())
    expected = np.array([POOLS[mode](WORDS[ids] + PLACES[: len(ids)]) for ids in reader(TEXTS)])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(SentenceVectors(files, 20)(TEXTS), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({}, "mean"),
        ({"kind": TensorProto.INT32}, "mean"),
        ({"pooling": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, "cls"),
        ({"pooling": {"pooling_mode_max_tokens": True}}, "max"),
        ({"pooling": {"pooling_mode_weightedmean_tokens": True}}, "weightedmean"),
        ({"pooling": {"pooling_mode_mean_sqrt_len_tokens": True}}, "mean"),
        ({"pooling": {"pooling_mode": "lasttoken"}}, "lasttoken"),
        ({"outputs": ["pooled"]}, "second"),
        ({"outputs": ["states", "pooled"]}, "mean"),
        ({"outputs": ["states", "sentence_embedding"]}, "second"),
        ({"save_as_external_data": True, "location": "model.onnx_data"}, "mean"),
        ({"save_as_external_data": True, "all_tensors_to_one_file": False}, "mean"),
    ],
)
def test_a_text_is_pooled_as_its_model_prescribes(model, options, mode):
    assert_pools(Origin(model(**options)).read(), mode)


def test_a_model_saved_without_its_pooling_takes_the_mean(model):
    files = Origin(model(["states", "sentence_embedding"])).read()
    del files[POOLING]
    assert_pools(files, "mean")


def test_a_trainer_can_be_pickled_and_its_saved_model_stands_alone(model, tmp_path):
    folder = model(save_as_external_data=True, location="model.onnx_data")
    settings, data = set_up(cell="encoder", model=folder, length=24)
    trained = pickle.loads(pickle.dumps(settings.trainer(data)))(Run(0))
    trained.bundle.save(tmp_path / "saved")
    shutil.rmtree(folder)
    found = pipeline.load(tmp_path / "saved").predict(["good great " * 50, "bad awful dull"])
    assert [prediction.label for prediction in found] == ["good", "bad"]


def test_the_digest_covers_what_shapes_the_vectors(model, tmp_path):
    folder = model(pooling={"pooling_mode_mean_tokens": True})
    of_two_files = pretrained.content_digest(folder, ["onnx/model.onnx", "tokenizer.json"])
    settings, data = set_up(cell="encoder", model=folder, digest=of_two_files)
    assert settings.sources() == of_two_files
    model(pooling={"pooling_mode_cls_token": True})
    for use in (settings.sources, lambda: settings.trainer(data)):
        with pytest.raises(UserError, match="not what it was"):
            use()
    before = Origin(model(save_as_external_data=True, location="weights")).digest(None)
    with (tmp_path / "model/onnx/weights").open("ab") as file:
        file.write(b" ")
    assert Origin(folder).digest(None) != before


def test_a_stated_digest_spares_a_rerun_the_hub():
    settings, _ = set_up(cell="encoder", model="not/cached", digest="stated")
    assert settings.sources() == "stated"


@pytest.mark.parametrize(
    ("options", "length", "said"),
    [
        ({}, 25, "reads 24 tokens at most. Set `length: 24`"),
        ({}, 256, "reads 24 tokens at most"),
        ({"more": ["past_key_values.0.key"]}, 20, "needs the input past_key_values.0.key"),
        ({"kind": TensorProto.FLOAT}, 20, "cannot load the encoder"),
        ({"pooling": {"pooling_mode": ["cls", "max"]}}, 20, "takes exactly one of"),
    ],
)
def test_what_cannot_work_is_refused_in_one_message(model, capfd, options, length, said):
    with pytest.raises(UserError, match=said):
        train(*set_up(cell="encoder", model=model(**options), length=length))
    assert not capfd.readouterr().err


def test_weights_outside_the_models_folder_are_not_read(model):
    folder = model(save_as_external_data=True, location="weights")
    graph = onnx.load(path := Path(folder, "onnx/model.onnx"), load_external_data=False)
    graph.graph.initializer[0].external_data[0].value = "../model.safetensors"
    path.write_bytes(graph.SerializeToString())
    with pytest.raises(UserError, match="outside its folder"):
        Origin(folder)
