"""`tokenizer.json` against the WordReader, and the ONNX graph against the kernels."""

import itertools
import sys
import unicodedata
from functools import cache

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto

from pipeline.nets.inference import Dense, SavedStack
from pipeline.nets.onnx_graph import Graph, recurrent_scores
from pipeline.nets.settings import Network
from pipeline.text.pieces import compiled
from pipeline.text.recipe import Filtering, Padding, WordReader
from pipeline.text.tokenizer import TOKENIZERS
from pipeline.text.tokenizer_json import PAD_TOKEN, UNKNOWN_TOKEN, as_json
from pipeline.text.vocabulary import MARKS, Vocabulary

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=25)
SIDES = ("front", "back")
CELLS = [
    ("simple_rnn", "tanh"),
    ("simple_rnn", "relu"),
    ("simple_rnn", "sigmoid"),
    ("simple_gru", "tanh"),
    ("gru", "tanh"),
    ("lstm", "tanh"),
]
AWKWARD = [
    *MARKS,
    *(PAD_TOKEN, UNKNOWN_TOKEN, "Straße", "STRASSE", "ẞ", "İ", "ΟΔΟΣ", "Σ", "ς", "ᾼ", "ǅ", "ﬁ"),
    *("don't", "DON\u2019T", "'", "a", "B", "1", "½", "e\u0301", "영화", "\u1112\u1161", "映画ー"),
    *"\u0301\u0345\u02b0\u00ad\u200b\u200d\ufeff\uff21\u13a0\uab70\U0001f600",
    *" \t\n\r\x00\x0b\x0c\x1c\x1f\x7f\x85\xa0\u180e\u2028\u3000.:-_^]\\",
]
WORDS = ["the", "film", "was", "not", "good", "bad", ",", "!", "don't", "영", "화"]
TEXTS = [
    "The film was good!",
    "",
    "Not good, not bad, the FILM was xyzzy, plugh, not the 영화 don\u2019t!",
    "bad",
    "xyzzy plugh",
    "xyzzy good xyzzy xyzzy bad xyzzy xyzzy xyzzy not xyzzy",
]


def encode(tokenizer, texts):
    found = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([text.ids for text in found], np.int64),
        "attention_mask": np.array([text.attention_mask for text in found], np.int64),
    }


def as_tokenizer(*recipe):
    return compiled(as_json(*recipe))


def hold_to_reader(filtering, padding, words, texts):
    found = as_tokenizer(filtering, padding, words).encode_batch(texts)
    expected = [ids.tolist() for ids in WordReader(filtering, padding, words)(texts)]
    width = max(map(len, expected))
    for text, ours, theirs in zip(texts, found, expected, strict=True):
        spare = [0] * (width - len(theirs))
        assert ours.ids == theirs + spare, ascii(text)
        assert ours.attention_mask == [1] * len(theirs) + spare, ascii(text)


def words_of(rule, texts):
    return Vocabulary.of(map(TOKENIZERS[rule], texts)).words


@cache
def assigned():
    """Python's characters, less the plain bulk: private use, and most ideographs and syllables."""
    found = []
    for code in range(sys.maxunicode + 1):
        kind = unicodedata.category(char := chr(code))
        plain = kind == "Lo" and code % 97 and unicodedata.is_normalized("NFKC", char)
        if kind not in ("Cn", "Cs", "Co") and not plain:
            found.append(char)
    return found


@pytest.mark.parametrize("rule", TOKENIZERS)
@SEEDED
@given(st.data())
def test_the_tokenizer_gives_the_readers_ids(rule, data):
    piece = st.sampled_from(AWKWARD)
    text = st.lists(piece | piece | st.sampled_from(assigned()), max_size=12).map("".join)
    texts = data.draw(st.lists(text, min_size=1, max_size=8))
    words = words_of(rule, texts[: data.draw(st.integers(0, 8))])
    filtering = Filtering(tokens=rule, skip_top=data.draw(st.sampled_from([0, 6])))
    length, cut = data.draw(st.sampled_from([3, 400])), data.draw(st.sampled_from(SIDES))
    hold_to_reader(filtering, Padding(length=length, cut=cut), words, texts)


@pytest.mark.parametrize("rule", TOKENIZERS)
def test_characters_of_every_kind_are_read_as_python_reads_them(rule):
    chars = assigned()
    texts = [" ".join(f"a{c}b" for c in chars[at : at + 64]) for at in range(0, len(chars), 64)]
    texts += [f"a{chr(code)}b" for code in range(128)]  # ASCII texts have a path of their own
    hold_to_reader(Filtering(tokens=rule), Padding(), words_of(rule, texts), texts)


@pytest.mark.parametrize("rule", TOKENIZERS)
def test_awkward_neighbours_whether_known_or_not(rule):
    texts = [a + b for a, b in itertools.product(AWKWARD, repeat=2)]
    texts += map("".join, itertools.product("Σa'\u02b0\u0301 ", repeat=4))
    for known in (texts, ["strasse", "οδος"], []):
        hold_to_reader(Filtering(tokens=rule), Padding(), words_of(rule, known), texts)


@pytest.mark.parametrize("rule", TOKENIZERS)
@pytest.mark.parametrize("cut", SIDES)
def test_a_very_long_text_is_cut_at_the_right_end(rule, cut):
    texts = ["ΟΔΟΣ first " + "Straße, don't  " * 10_000 + "last ΟΔΟΣ"]
    hold_to_reader(Filtering(tokens=rule), Padding(cut=cut), words_of(rule, texts), texts)


def test_a_word_that_the_library_cannot_hold_keeps_its_place():
    hold_to_reader(Filtering(tokens="spaces"), Padding(), ["a\ud800", "b"], ["b a"])


def test_the_portable_file_leaves_dropping_and_cutting_to_the_graph():
    described = as_json(Filtering(unknown="drop"), Padding(length=2), WORDS)
    assert described["version"] == "1.0"
    tokenizer = compiled(described)
    assert tokenizer.encode("the xyzzy film was").ids == [4, 2, 5, 6]


def random_weights(network, embedding, words=WORDS):
    rng, units, size = np.random.default_rng(0), network.units, len(MARKS) + len(words)
    gates = units * {"simple_rnn": 1, "lstm": 4}.get(network.cell, 3)
    bias = (2, gates) if network.cell.endswith("gru") else (gates,)
    shapes = {"embedding": (size, 7)} if embedding else {}
    for layer in range(network.layers):
        features = network.width if layer else 7 if embedding else size
        parts = [(features, gates), (units, gates), bias] * len(network.ways)
        shapes |= zip(network.weight_names("recurrent", layer), parts, strict=True)
    shapes |= {"head.kernel": (network.width, 3), "head.bias": (3,)}
    return {name: 0.4 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def build(network, weights, **options):
    graph = Graph()
    scores = recurrent_scores(graph, network, weights, **options)
    return graph.model({"scores": (scores, TensorProto.FLOAT, ["texts", 3])})


def start(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


@cache
def both_readers(unknown, length, side, cut):
    recipe = Filtering(unknown=unknown), Padding(length=length, side=side, cut=cut), WORDS
    return WordReader(*recipe), as_tokenizer(*recipe)


def hold_to_kernels(network, embedding, readout, masking=True, recipe=("mark", 400, *SIDES)):
    weights, (reader, tokenizer) = random_weights(network, embedding), both_readers(*recipe)
    options = {"readout": readout, "masking": masking, "padding": reader.padding}
    session = start(build(network, weights, drop_unknown=recipe[0] == "drop", **options))
    stack, head = SavedStack(network, weights), Dense(weights, "head")
    for texts in (TEXTS, TEXTS[:1], ["", " "], ["xyzzy"]):
        index = reader.padding.batch(reader(texts), np.arange(len(texts)), masking)
        expected = head(stack(stack.project(weights.get("embedding")), index, readout)[0])
        (scores,) = session.run(None, encode(tokenizer, texts))
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4, equal_nan=False)


@pytest.mark.parametrize(("cell", "activation"), CELLS)
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("layers", [1, 3])
def test_every_network_scores_as_the_kernels_do(cell, activation, bidirectional, layers):
    network = Network(
        cell=cell, activation=activation, units=5, layers=layers, bidirectional=bidirectional
    )
    for embedding, readout in itertools.product([True, False], ["last", "mean", "max"]):
        hold_to_kernels(network, embedding, readout)


@pytest.mark.parametrize("masking", [True, False])
@pytest.mark.parametrize("unknown", ["mark", "drop"])
def test_texts_are_dropped_from_then_cut_then_padded(masking, unknown):
    network = Network(cell="gru", units=5, bidirectional=True)
    for length, side, cut in itertools.product([1, 6], SIDES, SIDES):
        for embedding, readout in [(True, "last"), (False, "mean"), (True, "max")]:
            hold_to_kernels(network, embedding, readout, masking, (unknown, length, side, cut))


@pytest.mark.parametrize("cell", ["simple_rnn", "gru", "lstm"])
@pytest.mark.parametrize("masking", [True, False])
def test_no_texts_get_no_scores(cell, masking):
    network = Network(cell=cell, units=5)
    options = {"readout": "mean", "masking": masking, "padding": Padding(), "drop_unknown": True}
    session = start(build(network, random_weights(network, True), **options))
    for positions in (0, 4):
        empty = np.zeros((0, positions), np.int64)
        assert session.run(None, {"input_ids": empty, "attention_mask": empty})[0].shape == (0, 3)


def test_a_large_one_hot_model_is_plain_compact_and_always_the_same():
    network = Network(cell="lstm", units=4, bidirectional=True)
    weights = random_weights(network, False, range(100_000))
    options = {"readout": "max", "masking": True, "padding": Padding(), "drop_unknown": False}
    model, again = (build(network, weights, **options) for _ in range(2))
    assert model.SerializeToString() == again.SerializeToString()
    assert model.ByteSize() < 1.01 * sum(w.nbytes for w in weights.values())
    kinds = {node.op_type for node in model.graph.node}
    assert "LSTM" in kinds and kinds.isdisjoint({"Loop", "Scan", "OneHot"})


def test_constants_keep_their_types_and_are_stored_once():
    graph = Graph()
    counts = graph.op("Cast", graph.op("ReduceSum", "attention_mask", [1]), to=TensorProto.FLOAT)
    result = graph.op("Add", graph.op("Mul", counts, 0.5), np.float32(0.5))
    model = graph.model({"result": (result, TensorProto.FLOAT, ["texts", 1])})
    assert len(model.graph.initializer) == 2
    ones = np.ones((1, 3), np.int64)
    assert start(model).run(None, {"input_ids": ones, "attention_mask": ones})[0] == [[2.0]]
