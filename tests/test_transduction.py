"""The encoder-decoder: reading, the network, beam search and error rates."""

import itertools
from functools import partial

import numpy as np
import pytest
from helpers import assert_resumes_exactly

from pipeline.errors import UserError
from pipeline.nets.backend import tf
from pipeline.text.vocabulary import END, START
from pipeline.training.loop import Run
from pipeline.transduction.download import group, split_lines
from pipeline.transduction.error_rates import edit_distance, metrics, tally
from pipeline.transduction.network import TransductionNetwork
from pipeline.transduction.params import Pairs, TransducerSettings
from pipeline.transduction.predictor import Decoding, Transducer
from pipeline.transduction.train import train

WORDS = [
    (list(w), [[c.upper() for c in w[::-1]]])
    for n in (1, 2, 3)
    for w in itertools.product("abc", repeat=n)
]
SOURCES = [list("a"), list("cab"), list("zb"), list("ccabba")]


@pytest.fixture(scope="module", params=[False, True])
def model(request):
    settings = TransducerSettings(
        cell="lstm",
        units=16,
        layers=1 + request.param,
        embedding=6,
        attention=request.param,
        bidirectional=request.param,
        epochs=30,
        batch_size=8,
        learning_rate=0.03,
    )
    trained = train(settings, Pairs(), WORDS, WORDS, Run(0))
    assert trained.progress.history[-1]["validation_word_error_rate"] < 0.2
    return Transducer(trained.bundle), trained.bundle.weights


def test_a_wide_beam_equals_exhaustive_search_in_keras(model):
    model, weights = model
    stock = TransductionNetwork(model.settings.model_copy(update={"engine": "keras"}), 7, 7)
    stock.set_named_weights(weights)
    outputs = [
        list(o)
        for n in range(model.config["longest"] + 1)
        for o in itertools.product((4, 5, 6), repeat=n)
    ]
    before = tf.ragged.constant([[START, *output] for output in outputs]).to_tensor(-1)
    for source, found in zip(SOURCES, model.decode(SOURCES, 128), strict=True):
        log_p = tf.nn.log_softmax(
            stock(tf.constant([model.sources.encode(source)] * len(outputs)), before)
        ).numpy()
        totals = {
            tuple(model.targets.decode(output)): sum(
                row[n, token] for n, token in enumerate([*output, END])
            )
            for output, row in zip(outputs, log_p, strict=True)
        }
        assert {tuple(tokens): total for tokens, total in found} == pytest.approx(totals, abs=1e-4)
        assert tuple(found[0][0]) == max(totals, key=totals.get)


def test_a_beam_of_one_is_greedy(model):
    model, _ = model
    for source, (found,) in zip(SOURCES, model.decode(SOURCES, 1), strict=True):
        step = Decoding(model, np.array([model.sources.encode(source)], np.int32), 1)
        tokens = [START]
        while tokens[-1] != END and len(tokens) <= model.config["longest"]:
            tokens.append(
                END + step(np.array([0]), np.array(tokens[-1:], np.int32))[0, END:].argmax()
            )
        assert found[0] == model.targets.decode(token for token in tokens if token > END)


def test_variants_are_grouped_and_stress_is_removed():
    lines = ["a AH0", "a(2) EY1 # a letter", "a(3) AH1", "", "b\tM A1"]
    assert group(Pairs(), split_lines("x", lines)) == [
        (["a"], [["AH"], ["EY"]]),
        (["b"], [["M", "A1"]]),
    ]
    assert len(group(Pairs(stress=True), split_lines("x", lines))[0][1]) == 3
    with pytest.raises(UserError, match="x, line 6"):
        group(Pairs(), split_lines("x", [*lines, "lonely"]))


def test_any_variant_counts_as_right():
    assert edit_distance("kitten", "sitting") == 3
    counts = tally([["abc", "abd"], ["wxyz"]], ["abd", "wz"])
    assert metrics(counts) == {"word_error_rate": 0.5, "phoneme_error_rate": 2 / 7}


def test_a_resumed_training_ends_with_the_same_bits(tmp_path):
    settings = TransducerSettings(
        cell="gru", units=4, epochs=3, batch_size=8, dropout=0.2, attention=True
    )
    assert_resumes_exactly(partial(train, settings, Pairs(), WORDS, WORDS), tmp_path)
