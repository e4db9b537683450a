"""The tagger: reading, decoding, scoring and the network."""

import itertools
from functools import partial

import numpy as np
import pytest
from helpers import CUES, FILLER, assert_resumes_exactly, tagged_sentences
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval
from toy_models import UNSEEN

from pipeline.errors import UserError
from pipeline.nets.backend import tf
from pipeline.tagging.conll import read_conll
from pipeline.tagging.entities import best_valid, entities, metrics, tally, to_tags
from pipeline.tagging.features import Sentences
from pipeline.tagging.network import TaggingNetwork
from pipeline.tagging.params import TaggerSettings
from pipeline.tagging.predictor import Tagger
from pipeline.tagging.train import train
from pipeline.text.pretrained import TokenTable
from pipeline.training.keras_learner import masked_loss
from pipeline.training.loop import Run

TAGS = ["B-A", "B-B", "I-A", "I-B", "O"]


def test_empty_and_spaced_tokens_shift_no_tag():
    lines = [
        "-DOCSTART- -X- O",
        "",
        "\tO",
        "New York\tB-LOC",
        " \tO",
        "#\tO",
        "  ",
        "# id 2",
        "Ann NNP I-PER",
        "Lee NNP E-PER",
        "Bo NNP S-PER",
    ]
    assert read_conll("a", lines) == [
        (["", "New York", " ", "#"], ["O", "B-LOC", "O", "O"]),
        (["Ann", "Lee", "Bo"], ["B-PER", "I-PER", "B-PER"]),
    ]


@pytest.mark.parametrize("line", ["word", "word\t", "word\tPER", "word B-"])
def test_a_malformed_line_is_named(line):
    with pytest.raises(UserError, match=r"a\.txt, line 2"):
        read_conll("a.txt", ["ok\tO", line])


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.lists(st.tuples(*[st.sampled_from(TAGS)] * 2), min_size=1), min_size=1))
def test_scores_equal_seqevals(sentences):
    truth, guesses = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    theirs = {
        name: getattr(seqeval, f"{name}_score")(truth, guesses)
        for name in ("f1", "precision", "recall")
    }
    assert metrics(tally(truth, guesses)) == pytest.approx(theirs)


@given(st.integers(0, 999))
def test_decoding_finds_the_best_valid_sequence(seed):
    scores, lengths = np.random.default_rng(seed).normal(size=(3, 4, 5)), np.array([4, 1, 3])
    for row, length, found in zip(scores, lengths, best_valid(scores, lengths, TAGS), strict=True):
        valid = [
            list(t)
            for t in itertools.product(TAGS, repeat=length)
            if to_tags(entities(t), length) == list(t)
        ]
        assert found == max(
            valid, key=lambda tags: sum(row[n, TAGS.index(t)] for n, t in enumerate(tags))
        )


def test_padding_counts_in_no_loss():
    total, count = masked_loss(tf.math.log([[[0.5, 0.5], [0.9, 0.1]]]), tf.constant([[1, -1]]))
    assert (float(total), float(count)) == pytest.approx((np.log(2), 1))


def test_only_a_bidirectional_tagger_uses_the_next_word():
    data, trained = tagged_sentences(400), {}
    for both in (False, True):
        settings = TaggerSettings(
            cell="gru",
            bidirectional=both,
            units=12,
            embedding=8,
            letter_units=4,
            batch_size=16,
            learning_rate=0.02,
        )
        trained[both] = train(settings, data[:300], data[300:], Run(0))
    assert trained[False].progress.history[-1]["validation_f1"] < 0.8
    assert trained[True].progress.history[-1]["validation_f1"] > 0.95

    tagger = Tagger(trained[True].bundle)
    assert tagger.find(["", "we  saw Ann town"]) == [
        [],
        [{"text": "Ann", "type": "LOC", "start": 8, "end": 11}],
    ]
    sizes = {kind: len(vocabulary) for kind, vocabulary in tagger.vocabularies.items()}
    stock = TaggingNetwork(settings.model_copy(update={"engine": "keras"}), sizes, len(tagger.tags))
    stock.set_named_weights(tagger.weights)
    batch = Sentences([["Zed", "said", ""], ["we"]], tagger.vocabularies).batch(np.arange(2))
    np.testing.assert_allclose(tagger.scores(*batch), tf.nn.log_softmax(stock(*batch)), atol=1e-5)


def test_a_resumed_training_ends_with_the_same_bits(tmp_path):
    data = tagged_sentences(60)
    settings = TaggerSettings(cell="lstm", units=4, epochs=3, batch_size=16, dropout=0.2)
    assert_resumes_exactly(partial(train, settings, data, data), tmp_path)


def test_early_stopping_does_not_look_at_validation():
    data, settings = (
        tagged_sentences(80),
        TaggerSettings(cell="simple_gru", units=4, epochs=3, patience=1, learning_rate=0.05),
    )
    other = [(tokens, ["O"] * len(tokens)) for tokens, _ in data]
    first, second = (train(settings, data, held, Run(0)) for held in (data, other))
    assert all(np.array_equal(w, second.bundle.weights[n]) for n, w in first.bundle.weights.items())
    # Of all the weights, only the main layer's reset gate is not trained.
    held_open = 4 * (first.bundle.weights["recurrent.0.forward.kernel"].shape[0] + 4 + 2)
    assert first.size == sum(w.size for w in first.bundle.weights.values()) - held_open


def test_a_pretrained_table_tells_a_tagger_of_unseen_words(tiny_table, tmp_path):
    files = {"tokenizer.json": (tiny_table / "tokenizer.json").read_bytes()}
    files["table.npz"] = TokenTable.of(str(tiny_table)).pack()
    rng, words = np.random.default_rng(0), [*FILLER, *CUES["bad"], *CUES["fine"], *CUES["good"] * 3]
    sentences = [rng.choice(words, 4).tolist() for _ in range(300)]
    data = [(x, ["B-X" if word in CUES["good"] else "O" for word in x]) for x in sentences]
    settings = TaggerSettings(
        cell="gru",
        units=8,
        embedding=2,
        letter_units=1,
        epochs=6,
        batch_size=16,
        learning_rate=0.02,
        word_dropout=0.9,
        dropout=0.4,
    )
    train(settings, data, data[:9], Run(0), files).bundle.save(tmp_path)
    assert Tagger.load(tmp_path).tag([["w1", UNSEEN, "", "w2"]]) == [["O", "B-X", "O", "O"]]
