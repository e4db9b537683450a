"""The training loop and steps that classifiers share, the baseline's parts, and saved folders."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer
from toy_models import set_up, train

import pipeline
from pipeline import params
from pipeline.classify.params import Params
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.errors import UserError
from pipeline.files import write_json
from pipeline.nets.settings import Network
from pipeline.text import ngrams
from pipeline.text.recipe import WordReader
from pipeline.text.sequences import Sequences
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.loop import Progress, Run
from pipeline.training.settings import Training


def new_learner(settings, data, seed):
    return settings.learner(data, seed)


def batches(settings, data, rng):
    return settings.batches(data.train, data.reader.padding, rng)


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "adam", "label_smoothing": 0.2},
        {"optimizer": "sgd", "onehot": True},
        {
            "multi_label": True,
            "label_smoothing": 0.1,
            "freeze_embedding": True,
            "weight_decay": 1.0,
        },
    ],
)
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
    for name, weight in learners[2].learning.items():
        weight[...] = start[name]
    steps = list(batches(*set_up(cell="gru", **options), np.random.default_rng(0)))[:4]
    losses = [learner.train(steps, np.full(4, 0.01, np.float32), True) for learner in learners]
    np.testing.assert_allclose(losses[1:], [losses[0]] * 2, rtol=1e-5)
    for name, theirs in learners[0].weights().items():
        assert not np.array_equal(theirs, start[name]), f"{name} got no gradient"
        for learner in learners[1:]:
            np.testing.assert_allclose(learner.weights()[name], theirs, atol=2e-5)


def test_weights_that_were_assigned_between_steps_go_on_learning():
    settings, data = set_up(cell="gru", optimizer="sgd", dropout=0.0)
    learner, rates = new_learner(settings, data, 0), np.full(2, 0.1, np.float32)
    steps, start = list(batches(settings, data, np.random.default_rng(0)))[:2], learner.weights()
    learner.train(steps, rates, True)
    first = learner.weights()
    learner.model.set_named_weights(start)
    learner.train(steps, rates, True)
    np.testing.assert_equal(learner.weights(), first)


def test_a_graph_that_moves_a_weight_is_refused(monkeypatch):
    """The optimiser would write to memory that the network no longer reads."""
    monkeypatch.setattr("pipeline.nets.recurrent.SMALL_TABLE", 0)
    monkeypatch.setattr(
        "pipeline.nets.recurrent.rows_of", lambda table, ids: table.sparse_read(ids)
    )
    settings, data = set_up(cell="gru")
    with pytest.raises(RuntimeError, match="moved a weight"):
        train(settings, data)


def test_a_frozen_embedding_is_saved_as_it_began():
    settings, data = set_up(cell="gru", freeze_embedding=True, weight_decay=0.5, epochs=1)
    weights = train(settings, data).bundle.weights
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
        train(*set_up(cell=cell, learning_rate=1e38, optimizer="sgd", clip=None))


def test_validation_labels_choose_nothing():
    settings, data = set_up(cell="handrolled", patience=1, epochs=40, schedule="constant")
    other = replace(data, validation=replace(data.validation, labels=data.validation.labels[::-1]))
    first, second = (train(settings, d) for d in (data, other))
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


def test_a_small_set_gets_more_epochs_and_a_large_one_fewer():
    settings = Training(epochs=5, min_steps=1000, max_steps=8000)
    assert [settings.epochs_for(steps) for steps in (30, 1000, 3000, 10**5)] == [34, 5, 3, 1]


def test_the_books_parameter_counts():
    shipped, sizes = params.load(Params, Path(__file__).parents[1] / "params.yaml"), {}
    for name in ("book_handrolled", "book_onehot_rnn", "book_embedding_rnn", "book_lstm"):
        model = shipped.models[name]
        recipe = shipped.inputs[model.input]
        words = recipe.vocabulary.num_words
        reader = WordReader(recipe.vocabulary, recipe.pad, [str(n) for n in range(words - 4)])
        table = (
            np.zeros((words, recipe.encode.dimension), np.float32)
            if recipe.encode.kind == "embedding"
            else None
        )
        data = replace(
            set_up(cell="gru")[1], reader=reader, target=SingleLabel(["a", "b"]), table=table
        )
        sizes[name] = model.count(model.learner(data, 0).weights())
    assert list(sizes.values()) == [4289, 4289, 32337, 33321]


@given(st.lists(st.lists(st.integers(2, 6), max_size=6), min_size=1, max_size=8), st.integers(1, 4))
def test_ngrams_are_those_of_each_text_alone(rows, order):
    texts = Sequences.of([*rows, [2]])
    sets = [
        {tuple(r[i : i + n]) for n in range(1, order + 1) for i in range(len(r) - n + 1)}
        for r in [*rows, [2]]
    ]
    present = (
        ngrams.presence(
            texts, range(1, order + 1), ngrams.common(texts, range(1, order + 1), 1, 10_000)
        )
        .toarray()
        .astype(int)
    )
    assert (present @ present.T).tolist() == [[len(a & b) for b in sets] for a in sets]


def test_a_newer_format_is_refused(tmp_path):
    write_json(tmp_path / "model.json", {"format": 4})
    with pytest.raises(UserError, match="newer rnnlab"):
        pipeline.load(tmp_path)


@pytest.mark.parametrize("name", ["model.json", "weights.npz", "vocabulary.json"])
@pytest.mark.parametrize("damage", ["edited", "cut", "gone"])
def test_a_damaged_model_is_one_clear_error(tmp_path, name, damage):
    train(*set_up(cell="handrolled", epochs=1)).bundle.save(tmp_path / "seed-0")
    content = (path := tmp_path / "seed-0" / name).read_bytes()
    edited = (
        content.replace(b'"max"', b'"mean"').replace(b'"good"', b'"bad"').replace(b"\0\0", b"\0\1")
    )
    path.write_bytes(edited if damage == "edited" else content[:100])
    if damage == "gone":
        path.unlink()
    with pytest.raises(UserError, match="is damaged"):
        pipeline.load(tmp_path)


def test_early_stopping_follows_the_users_metric():
    settings, data = set_up(cell="handrolled", patience=2, epochs=3)
    goal = Objective.of(data.target, "accuracy").loss
    history = train(settings, replace(data, goal=goal)).progress.history
    assert [x["watched_loss"] for x in history] == [1 - x["watched_accuracy"] for x in history]


def test_tf_idf_and_the_evidence_are_those_of_the_references():
    texts, members = Sequences.of([[0, 0, 1], [0], [1, 2], [2], []]), np.arange(5) < 2
    present = ngrams.presence(texts, range(1, 2), np.arange(3, dtype=np.uint64))
    features = ngrams.tf_idf(present, ngrams.rarity(present))
    reference = TfidfTransformer().fit_transform(present.astype(float))
    np.testing.assert_allclose(features.toarray(), reference.toarray(), atol=1e-6)
    scaled, scale = ngrams.by_evidence(features, members)
    np.testing.assert_allclose(scale**2, np.abs(np.log([3 / 1, 2 / 2, 1 / 3])), atol=1e-6)
    np.testing.assert_allclose(scaled.toarray(), features.toarray() * scale, atol=1e-6)


def test_an_unknown_cell_is_no_elman_cell():
    with pytest.raises(KeyError):
        _ = Network(cell="gru").model_copy(update={"cell": "peephole"}).kernel_cell


def test_a_trainings_seconds_leave_out_its_first_steps_compiling(monkeypatch):
    settings, data = set_up(cell="handrolled", epochs=2)
    learner, clock = settings.learner(data, 0), []
    usual = learner.train

    def slow_at_first(*arguments):
        clock.append(1 if clock else 1000)
        return usual(*arguments)

    monkeypatch.setattr(learner, "train", slow_at_first)
    monkeypatch.setattr("time.process_time", lambda: sum(clock))
    assert settings.fit(learner, data, Run(0), {}).progress.seconds == 2
