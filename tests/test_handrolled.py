"""The hand-rolled network against finite differences, TensorFlow's autodiff and SimpleRNN."""

from dataclasses import replace

import numpy as np
import pytest
from toy_models import set_up

from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.nets import formulas, handrolled
from pipeline.nets.backend import keras, tf

INDEX = np.array([[3, 1, 4, 1, 5], [2, 6, -1, -1, -1], [-1, -1, 5, 3, 5], [-1] * 5], np.int32)
LABELS = np.array([0, 1, 1, 0], np.int32)
cases = pytest.mark.parametrize(
    ("readout", "embedded", "outputs"),
    [(r, e, o) for r in ("last", "mean", "max") for e, o in ((True, 1), (False, 3))],
)


def random_weights(embedded, outputs, dtype):
    rng = np.random.default_rng(0)
    weights = handrolled.initial_weights(rng, 3 if embedded else 7, 4, outputs)
    weights |= {handrolled.E: np.zeros((7, 3))} if embedded else {}
    return {name: (w + rng.normal(0, 0.4, w.shape)).astype(dtype) for name, w in weights.items()}


def loss_and_gradients(network):
    run = network.forward(INDEX, np.random.default_rng(1))
    loss, d_scores = formulas.cross_entropy(run.scores, LABELS)
    return loss, network.backward(run, d_scores)


@cases
def test_gradients_equal_finite_differences(readout, embedded, outputs):
    network = handrolled.HandRolledRNN(random_weights(embedded, outputs, float), readout, 0.3)
    _, gradients = loss_and_gradients(network)
    for name, weight in network.weights.items():
        for place in np.ndindex(weight.shape):
            losses = []
            for change in (1e-6, -2e-6, 1e-6):
                weight[place] += change
                losses.append(loss_and_gradients(network)[0])
            assert gradients[name][place] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-7)


@cases
def test_it_equals_simple_rnn_and_autodiff(readout, embedded, outputs):
    weights = random_weights(embedded, outputs, np.float32)
    settings, data = set_up(
        cell="simple_rnn", units=4, readout=readout, engine="keras", dropout=0.0
    )
    shapes = {"reader": range(7), "target": SingleLabel(list("abc")[: max(outputs, 2)])}
    stock = settings.learner(replace(data, table=weights.get(handrolled.E), **shapes), 0).model
    stock.set_named_weights(weights)
    with tf.GradientTape() as tape:
        their_loss = stock.batch_loss([tf.constant(INDEX), tf.constant(LABELS)], [])[0]
    theirs = tape.gradient(their_loss, {name: w.value for name, w in stock.named_weights().items()})
    network = handrolled.HandRolledRNN(weights, readout)
    loss, gradients = loss_and_gradients(network)
    np.testing.assert_allclose(network.forward(INDEX).scores, stock(INDEX), atol=1e-5)
    assert loss == pytest.approx(float(their_loss), abs=1e-5)
    for name, gradient in gradients.items():
        np.testing.assert_allclose(gradient, tf.convert_to_tensor(theirs[name]), atol=1e-5)


def test_of_equal_maxima_the_first_token_gets_the_gradient():
    weights = random_weights(False, 1, float)
    weights[handrolled.U][:] = 0
    weights[handrolled.W][:] = -1  # so every token leaves the same state
    _, gradients = loss_and_gradients(handrolled.HandRolledRNN(weights, "max"))
    assert np.flatnonzero(gradients[handrolled.W].any(axis=1)).tolist() == [2, 3, 5]


def test_a_cut_gradient_stops_that_many_tokens_back():
    weights = random_weights(False, 1, float)
    full, long, cut = (
        loss_and_gradients(handrolled.HandRolledRNN(weights, truncate=k))[1] for k in (None, 5, 2)
    )
    np.testing.assert_allclose(long[handrolled.U], full[handrolled.U])
    assert full[handrolled.W][4].any()
    assert not cut[handrolled.W][4].any()  # token 4 stands third from its text's end
    np.testing.assert_allclose(cut[handrolled.W][[2, 6]], full[handrolled.W][[2, 6]])


def test_starting_weights():
    weights = handrolled.initial_weights(np.random.default_rng(0), 100, 32, 1)
    np.testing.assert_allclose(
        weights[handrolled.U].T @ weights[handrolled.U], np.eye(32), atol=1e-5
    )
    assert np.abs(weights[handrolled.W]).max() == pytest.approx((6 / 132) ** 0.5, rel=0.01)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_the_loss_is_that_of_keras(multi_label, smoothing):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 3, (9, 4)).astype(np.float32)
    labels = rng.random((9, 4)) < 0.4 if multi_label else rng.integers(4, size=9)
    truth = labels.astype(np.float32) if multi_label else np.eye(4, dtype=np.float32)[labels]
    kind = (
        keras.losses.binary_crossentropy if multi_label else keras.losses.categorical_crossentropy
    )
    with tf.GradientTape() as tape:
        tape.watch(given := tf.constant(scores))
        theirs = tf.reduce_sum(kind(truth, given, True, smoothing)) * (4 if multi_label else 1)
    loss, gradient = (MultiLabel if multi_label else SingleLabel)(list("abcd")).loss(
        scores, labels, smoothing
    )
    assert loss == pytest.approx(float(theirs), rel=1e-5)
    np.testing.assert_allclose(gradient, tape.gradient(theirs, given), atol=1e-5)
