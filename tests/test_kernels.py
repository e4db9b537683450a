"""The kernels against stock Keras layers and NumPy, on values and gradients."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.nets import fused
from pipeline.nets.backend import tf
from pipeline.nets.kernels import rounded
from pipeline.nets.kernels.dense import affine
from pipeline.nets.kernels.layer import Layer
from pipeline.nets.kernels.softmax import Softmax
from pipeline.nets.recurrent import Inputs, Stack
from pipeline.nets.settings import Network
from pipeline.runtime import cores

CELLS = [
    ("simple_rnn", "tanh"),
    ("simple_rnn", "relu"),
    ("simple_rnn", "sigmoid"),
    ("simple_gru", "tanh"),
    ("gru", "tanh"),
    ("lstm", "tanh"),
]


@pytest.fixture(autouse=True, scope="module")
def in_float32():
    """The equations are checked with no factor rounded. test_rounded.py checks the rounding."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rounded, "WORTH_ROUNDING", np.inf)
        yield


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def assert_close(ours, theirs):
    ours, theirs = (tf.convert_to_tensor(x).numpy() for x in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * max(1, np.abs(theirs).max()))


def hold_to_keras(network, inputs, readout, index, with_state, seed, saturated=False):
    rng, words = np.random.default_rng(seed), 12
    features = words if inputs == "onehot" else 7
    ours, stock = (
        Stack(network.model_copy(update={"engine": e}), features, readout)
        for e in ("fused", "keras")
    )
    weights = [normal(rng, *w.shape) * (0.6 / len(w) ** 0.5) for w in ours.get_weights()]
    for value, start in zip(weights, ours.get_weights(), strict=True):
        if network.cell == "simple_gru":
            held = slice(network.units, 2 * network.units)
            value[:, held] = start[:, held]
    if saturated:
        # Only the first of a GRU's two biases: +20 and -20 would cancel, and saturate nothing.
        for bias in (np.atleast_2d(w)[0] for w in weights[2::3]):
            bias += 20 * rng.choice([-1, 0, 0, 1], bias.shape) * (np.abs(bias) < 20) * (bias != 0)
    table = tf.Variable(
        normal(rng, *index.shape, 7) if inputs == "dense" else normal(rng, words, 7)
    )
    states = [
        tf.Variable(normal(rng, *network.state_shape(len(index))) / 2)
        for _ in range(network.layers)
    ]
    results = []
    for stack in (ours, stock):
        stack.set_weights(weights)
        probe = np.random.default_rng(0)
        with tf.GradientTape() as tape:
            batch = {
                "onehot": lambda: Inputs(None, tf.constant(index)),
                "embedded": lambda: Inputs.embedded(table, tf.constant(index)),
                "dense": lambda: Inputs.dense(table, index >= 0),
            }[inputs]()
            outputs, finals = stack.call(*batch, states if with_state else None)
            loss = sum(tf.reduce_sum(x * normal(probe, *x.shape)) for x in (outputs, *finals))
        sources = (
            [w.value for w in stack.trainable_weights]
            + [table] * (inputs != "onehot")
            + states * with_state
        )
        results.append([outputs, *finals, *tape.gradient(loss, sources)])
    for pair in zip(*results, strict=True):
        assert_close(*pair)


@pytest.mark.parametrize(("cell", "activation"), CELLS)
@settings(max_examples=25)
@given(
    units=st.integers(1, 70),
    layers=st.integers(1, 2),
    bidirectional=st.booleans(),
    inputs=st.sampled_from(["onehot", "embedded", "dense"]),
    readout=st.sampled_from(["sequence", "last", "mean", "max"]),
    mask=st.sampled_from(["none", "front", "back", "holes"]),
    texts=st.integers(1, 15),
    width=st.integers(1, 9),
    with_state=st.booleans(),
    saturated=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_outputs_and_gradients_equal_stock_keras(
    cell,
    activation,
    units,
    layers,
    bidirectional,
    inputs,
    readout,
    mask,
    texts,
    width,
    with_state,
    saturated,
    seed,
):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, width + 1, (texts, 1))
    lengths[-1] = 0 if texts > 2 else lengths[-1]
    live = {
        "none": True,
        "back": np.arange(width) < lengths,
        "front": np.arange(width)[::-1] < lengths,
        "holes": rng.random((texts, width)) < 0.6,
    }[mask]
    index = np.where(live, rng.integers(0, 12, (texts, width)), -1).astype(np.int32)
    network = Network(
        cell=cell, activation=activation, units=units, layers=layers, bidirectional=bidirectional
    )
    # Saturated states tie for the maximum, where any split of the gradient is right.
    saturated = saturated and readout != "max"
    hold_to_keras(network, inputs, readout, index, with_state, seed, saturated)


@pytest.mark.parametrize("cell", ["simple_rnn", "gru", "lstm"])
def test_long_sequences_equal_stock_keras(cell):
    rng = np.random.default_rng(0)
    index = np.where(np.arange(400) < [[400], [130], [7]], rng.integers(0, 12, (3, 400)), -1)
    hold_to_keras(Network(cell=cell, units=20), "embedded", "mean", index.astype(np.int32), True, 0)


@pytest.mark.parametrize("inputs", ["onehot", "embedded"])
def test_a_large_table_is_read_by_distinct_tokens(inputs, monkeypatch):
    monkeypatch.setattr("pipeline.nets.recurrent.SMALL_TABLE", 0)
    index = np.random.default_rng(0).integers(-1, 12, (5, 6), np.int32)
    hold_to_keras(Network(cell="gru", units=5, bidirectional=True), inputs, "max", index, False, 0)


@given(st.integers(1, 450), st.integers(1, 600), st.integers(1, 150), st.booleans())
def test_products_equal_numpy_and_ignore_other_rows(rows, depth, columns, transposed):
    rng = np.random.default_rng(0)
    a = normal(rng, depth, rows).T if transposed else normal(rng, rows, depth)
    b, bias = normal(rng, depth, columns), normal(rng, 1, columns)
    found = affine(a, b, bias, False)
    assert_close(found, (a.astype(float) @ b + bias).astype(np.float32))
    assert np.array_equal(found[-1:], affine(a[-1:].copy(), b, bias, False))


@given(st.integers(1, 420), st.integers(1, 500), st.integers(1, 40))
def test_fused_cross_entropy_equals_tensorflow(positions, words, width):
    rng = np.random.default_rng(0)
    inputs = [
        tf.Variable(normal(rng, *shape)) for shape in ((positions, width), (words, width), (words,))
    ]
    targets, probe = rng.integers(0, words, positions, np.int32), normal(rng, positions)
    with tf.GradientTape(persistent=True) as tape:
        ours = fused.cross_entropy(*inputs, tf.constant(targets))
        theirs = tf.nn.sparse_softmax_cross_entropy_with_logits(
            targets, inputs[0] @ tf.transpose(inputs[1]) + inputs[2]
        )
    assert_close(ours, theirs)
    for pair in zip(
        *(tape.gradient(x, inputs, tf.constant(probe)) for x in (ours, theirs)), strict=True
    ):
        assert_close(*pair)


@pytest.mark.parametrize("worth_rounding", [0, np.inf])
def test_threads_change_no_bit(worth_rounding, monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(rounded, "WORTH_ROUNDING", worth_rounding)
    features, table, bias = normal(rng, 500, 32), normal(rng, 900, 32), normal(rng, 900)
    weights = [normal(rng, 32, 96), normal(rng, 24, 96), normal(rng, 96)]
    layer = Layer("lstm", weights * 2, training=True)
    index, results = rng.integers(-1, 900, (30, 40), np.int32), []
    for count in (3, 1):
        cores.use(count)
        softmax = Softmax(features, table, bias, training=True)
        outputs, state, trace = layer.forward(table, index, None, "max")
        d_rows, _, d_weights = layer.backward(trace, outputs, state)
        results.append(
            [outputs, d_rows, *d_weights, *softmax.gradients(np.arange(500), bias[:500])]
        )
    assert all(np.array_equal(*pair) for pair in zip(*results, strict=True))


@pytest.mark.parametrize("rows", [None, np.ones((3, 3), np.float32)])
def test_an_id_out_of_range_is_an_error(rows):
    layer = Layer(
        "tanh", [np.ones((3, 2), np.float32), np.ones((2, 2), np.float32), np.ones(2, np.float32)]
    )
    with pytest.raises(IndexError, match="outside"):
        layer.forward(rows, np.array([[0, 3]], np.int32), None, "last")


@pytest.mark.parametrize(("cell", "activation"), CELLS)
@pytest.mark.parametrize("readout", ["last", "mean", "max"])
def test_a_nan_in_the_weights_reaches_the_output(cell, activation, readout):
    stack = Stack(Network(cell=cell, activation=activation, units=3, engine="fused"), 4, readout)
    weights = stack.get_weights()
    weights[0][2] = np.nan
    stack.set_weights(weights)
    assert np.isnan(stack.call(None, tf.constant([[0, 2, 1]]))[0]).all()


def test_narrower_registers_give_the_same_results():
    """The code for processors without AVX-512 is compiled and tested here too."""
    tests = [
        f"{__file__}::{name}"
        for name in ("test_long_sequences_equal_stock_keras", "test_threads_change_no_bit")
    ]
    tests.append(f"{Path(__file__).with_name('test_rounded.py')}::test_the_sums_are_exact")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(
        command, env=os.environ | generic, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout


def test_the_kernels_load_without_tensorflow():
    code = "import sys, pipeline.nets.inference; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
