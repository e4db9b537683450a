"""One contract for every kind of classifier, and the training loop that they share."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_resumes_exactly, labelled_texts
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import pipeline
from pipeline import params
from pipeline.classify import ngrams
from pipeline.classify.export import export
from pipeline.classify.gradient_flow import gradient_flow
from pipeline.classify.inputs import Encoded, Labelled
from pipeline.classify.metrics import metrics
from pipeline.classify.params import Baseline, Params, Recurrent
from pipeline.classify.predictor import Classifier
from pipeline.classify.train import batches, new_learner, train_baseline, train_recurrent
from pipeline.errors import UserError
from pipeline.files import read_json, write_json
from pipeline.nets.backend import keras
from pipeline.text.recipe import Filtering, Padding, Reader
from pipeline.text.sequences import Sequences
from pipeline.text.vocabulary import Vocabulary
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.loop import Run, Progress
from pipeline.training.settings import Training

TEXTS, NAMES = zip(*labelled_texts(330), strict=True)
VARIANTS = {
    "handrolled": {"cell": "handrolled", "readout": "mean"},
    "relu": {"cell": "simple_rnn", "activation": "relu", "onehot": True},
    "simple_gru": {"cell": "simple_gru", "weight_decay": 0.1, "naive_bayes": 0.2},
    "gru": {"cell": "gru", "readout": "last", "side": "front", "average": 0.5},
    "bilstm": {"cell": "lstm", "bidirectional": True, "layers": 2},
    "adversarial": {"cell": "lstm", "adversarial": 0.2, "virtual_adversarial": 0.2},
    "frozen": {"cell": "lstm", "freeze_embedding": True, "naive_bayes": 0.2, "average": 0.3},
    "stock": {"cell": "gru", "engine": "keras"},
    "unmasked": {"cell": "lstm", "masking": False, "side": "front"},
    "baseline": {"cell": "baseline"},
}


def set_up(onehot=False, side="back", **options):
    classes = sorted(set(NAMES))
    words = Vocabulary.of(text.split() for text in TEXTS[:270]).words
    reader = Reader(Filtering(), Padding(length=20, side=side), words)
    labels = np.array([classes.index(n) for n in NAMES], np.int32)
    table = (
        None
        if onehot
        else np.random.default_rng(0).standard_normal((len(words) + 4, 8), np.float32) / 10
    )
    parts = Labelled(reader(TEXTS[:270]), labels[:270]), Labelled(reader(TEXTS[270:]), labels[270:])
    data = Encoded(reader, classes, *parts, reader([]), table)
    if options["cell"] == "baseline":
        return Baseline(input="x", **options), data
    usual = {
        "units": 12,
        "epochs": 8,
        "batch_size": 16,
        "learning_rate": 0.03,
        "dropout": 0.1,
        "word_dropout": 0.05,
    }
    return Recurrent(input="x", **(usual | options)), data


@pytest.fixture(scope="module", params=VARIANTS)
def trained(request):
    settings, data = set_up(**VARIANTS[request.param])
    return (train_baseline if request.param == "baseline" else train_recurrent)(
        settings, data, Run(0)
    )


def test_it_learns_and_reloads_equal(trained, tmp_path):
    trained.bundle.save(tmp_path)
    found = pipeline.load(tmp_path).predict(TEXTS[270:])
    accuracy = np.mean([p.label == name for p, name in zip(found, NAMES[270:], strict=True)])
    assert accuracy > 0.85
    assert accuracy == trained.progress.history[-1]["validation_accuracy"]


def test_neighbours_and_padding_change_nothing(trained):
    model, texts = Classifier([trained.bundle]), ["", "🙂", "good", TEXTS[0], "bad " * 300_000]
    together = model.predict_proba(texts)
    np.testing.assert_allclose(together.sum(axis=1), 1)
    np.testing.assert_allclose(
        together, [model.predict_proba([text])[0] for text in texts], atol=1e-6
    )
    if getattr(model.settings, "masking", False):
        ids, scorer = model.reader(texts), model.scorers[0]
        tight, *wide = (
            scorer.scores(ids.padded(np.arange(5), side, width=w))
            for side, w in (("back", 0), ("back", 50), ("front", 50))
        )
        np.testing.assert_allclose(wide, [tight, tight], atol=1e-6)


def test_stock_keras_layers_predict_the_same(trained, tmp_path):
    if trained.engine == "scikit-learn":
        with pytest.raises(UserError, match="no Keras network"):
            export(trained.bundle, tmp_path / "model.keras")
        return
    described = read_json(export(trained.bundle, tmp_path / "model.keras"))
    texts = ["", "novel good", *TEXTS[:5]]
    ids = [
        [described["ids"].get(word, described["unknown_id"]) for word in text.split()]
        for text in texts
    ]
    padded = keras.utils.pad_sequences(
        ids, 20, padding="pre" if described["pad"]["side"] == "front" else "post"
    )
    stock = keras.saving.load_model(tmp_path / "model.keras")
    assert all(type(layer).__module__.startswith("keras.") for layer in stock.layers)
    np.testing.assert_allclose(
        stock(padded), Classifier([trained.bundle]).predict_proba(texts), atol=1e-5
    )


@pytest.mark.parametrize("options", [{"optimizer": "adam"}, {"optimizer": "sgd", "onehot": True}])
def test_every_learner_takes_the_steps_of_stock_keras(options, monkeypatch):
    monkeypatch.setattr("pipeline.nets.recurrent.SMALL_TABLE", 0)
    options = options | {"dropout": 0.0, "clip": 0.05}
    kinds = [
        {"cell": "simple_rnn", "engine": "keras"},
        {"cell": "simple_rnn"},
        {"cell": "handrolled"},
    ]
    learners = [new_learner(*set_up(**kind, **options), 0) for kind in kinds]
    start = learners[0].weights()
    learners[2].network.weights.update(learners[0].weights())
    steps = list(batches(*set_up(cell="gru"), np.random.default_rng(0)))[:4]
    losses = [learner.train(steps, np.full(4, 0.01, np.float32), True) for learner in learners]
    np.testing.assert_allclose(losses[1:], [losses[0]] * 2, rtol=1e-5)
    for name, theirs in learners[0].weights().items():
        assert not np.array_equal(theirs, start[name]), f"{name} got no gradient"
        for learner in learners[1:]:
            np.testing.assert_allclose(learner.weights()[name], theirs, atol=2e-5)


def test_a_frozen_embedding_is_saved_as_it_began():
    settings, data = set_up(cell="gru", freeze_embedding=True, weight_decay=0.5, epochs=1)
    weights = train_recurrent(settings, data, Run(0)).bundle.weights
    assert np.array_equal(weights["embedding"], data.table)


def test_weight_decay_is_that_of_stock_keras():
    learners = [
        new_learner(*set_up(cell="simple_gru", engine=e, weight_decay=2.0, dropout=0.0), 0)
        for e in ("keras", "fused")
    ]
    steps = list(batches(*set_up(cell="gru"), np.random.default_rng(0)))[:2]
    for learner in learners:
        learner.train(steps, np.full(2, 0.01, np.float32), True)
    for name, theirs in learners[0].weights().items():
        np.testing.assert_allclose(learners[1].weights()[name], theirs, atol=2e-5)


@pytest.mark.parametrize("variant", ["handrolled", "gru", "adversarial", "frozen", "stock"])
def test_a_resumed_training_ends_with_the_same_bits(variant, tmp_path):
    settings, data = set_up(**VARIANTS[variant], epochs=3, patience=5)
    assert_resumes_exactly(partial(train_recurrent, settings, data), tmp_path)


@given(st.integers(0, 10_000), st.booleans())
def test_a_torn_checkpoint_is_never_trusted(tmp_path_factory, place, cut):
    checkpoint, weights = Checkpoint(tmp_path_factory.mktemp("torn") / "state.npz"), np.arange(50.0)
    checkpoint.save({"epoch": 1}, {"learner": {"w": weights}})
    data = bytearray(checkpoint.path.read_bytes())
    data[place % len(data)] ^= 0xFF
    checkpoint.path.write_bytes(data[: place % len(data)] if cut else data)
    found = checkpoint.load()
    assert found is None or (
        found[0] == {"epoch": 1} and np.array_equal(found[1]["learner"]["w"], weights)
    )


@pytest.mark.parametrize("cell", ["handrolled", "simple_rnn"])
def test_a_loss_that_is_not_finite_says_what_to_change(cell):
    with pytest.raises(UserError, match=r"lower .* learning_rate"):
        train_recurrent(*set_up(cell=cell, learning_rate=1e38, optimizer="sgd", clip=None), Run(0))


def test_validation_labels_choose_nothing():
    settings, data = set_up(
        cell="handrolled", patience=1, epochs=40, naive_bayes=0.1, schedule="constant"
    )
    other = replace(data, validation=Labelled(data.validation.texts, data.validation.labels[::-1]))
    first, second = (train_recurrent(settings, d, Run(0)) for d in (data, other))
    assert len(first.progress.history) < 40
    assert all(
        np.array_equal(w, second.bundle.weights[name]) for name, w in first.bundle.weights.items()
    )


def test_halving_begins_at_a_stall_and_stops_at_the_next():
    progress, settings, seen = Progress(), Training(schedule="halving"), []
    for loss in (5.0, 4.0, 3.999, 3.5, 3.6):
        progress.history.append({"watched_loss": loss})
        progress.judge(settings)
        seen.append((progress.halvings, progress.stopped))
    assert seen == [(0, False), (0, False), (1, False), (2, False), (3, True)]
    assert progress.best_epoch == 4


def test_a_small_set_gets_more_epochs():
    assert [Training(epochs=5, min_steps=1000).epochs_for(steps) for steps in (30, 1000)] == [34, 5]


def test_the_books_parameter_counts():
    shipped, sizes = params.load(Params, Path(__file__).parents[1] / "params.yaml"), {}
    for name in ("book_handrolled", "book_onehot_rnn", "book_embedding_rnn", "book_lstm"):
        model = shipped.models[name]
        recipe = shipped.inputs[model.input]
        words = recipe.vocabulary.num_words
        reader = Reader(recipe.vocabulary, recipe.pad, [str(n) for n in range(words - 4)])
        table = (
            np.zeros((words, recipe.encode.dimension), np.float32)
            if recipe.encode.kind == "embedding"
            else None
        )
        sizes[name] = model.size(
            new_learner(model, Encoded(reader, ["a", "b"], None, None, None, table), 0).weights()
        )
    assert list(sizes.values()) == [4289, 4289, 32337, 33321]


def test_the_gradient_flow_of_a_linear_cell_is_its_decay():
    settings = Recurrent(cell="simple_rnn", input="x", units=3)
    parts = np.eye(3, dtype=np.float32), np.eye(3, dtype=np.float32) / 2, np.zeros(3, np.float32)
    weights = dict(zip(settings.weight_names("recurrent", 0), parts, strict=True))
    flow = gradient_flow(
        settings, weights | {"embedding": np.zeros((2, 3), np.float32)}, Sequences.of([[1] * 6])
    )
    np.testing.assert_allclose(flow, 0.5 ** np.arange(6), rtol=1e-3)


@given(st.lists(st.lists(st.integers(2, 6), max_size=6), min_size=1, max_size=8), st.integers(1, 4))
def test_ngrams_are_those_of_each_text_alone(rows, order):
    texts = Sequences.of([*rows, [2]])
    sets = [
        {tuple(r[i : i + n]) for n in range(1, order + 1) for i in range(len(r) - n + 1)}
        for r in [*rows, [2]]
    ]
    present = (
        ngrams.presence(texts, order, ngrams.common(texts, order, 1, 10_000)).toarray().astype(int)
    )
    assert (present @ present.T).tolist() == [[len(a & b) for b in sets] for a in sets]


@pytest.mark.parametrize("classes", [2, 5])
def test_metrics_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    labels, found = rng.integers(0, classes, 300), rng.integers(1, 6, (300, classes)) * 1.0
    found /= found.sum(axis=1, keepdims=True)
    assert metrics(labels, found) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, found.argmax(1)),
            "macro_f1": reference.f1_score(labels, found.argmax(1), average="macro"),
            "log_loss": reference.log_loss(labels, found),
            "roc_auc": reference.roc_auc_score(
                labels, found[:, 1] if classes == 2 else found, multi_class="ovr"
            ),
        }
    )


def test_a_newer_format_is_refused(tmp_path):
    write_json(tmp_path / "model.json", {"format": 2})
    with pytest.raises(UserError, match="newer rnnlab"):
        pipeline.load(tmp_path)


def test_log_ratios_are_those_of_naive_bayes():
    texts, labels = Sequences.of([[0, 0, 1], [0], [1, 2], [2]]), np.array([1, 1, 0, 0])
    ratios = ngrams.log_ratios(ngrams.presence(texts, 1, np.arange(3, dtype=np.uint64)), labels, 2)
    np.testing.assert_allclose(ratios[:, 0], np.log([3 / 1, 2 / 2, 1 / 3]), atol=1e-6)
