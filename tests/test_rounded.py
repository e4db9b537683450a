"""Products in 16-bit integers, against whole-number arithmetic and against float32."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.nets.kernels import rounded
from pipeline.nets.kernels.dense import affine
from pipeline.nets.kernels.layer import Layer
from pipeline.nets.kernels.softmax import Softmax
from pipeline.nets.settings import GATES


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def multiplied(a, b):
    out, start = np.empty((len(a), b.shape[1]), np.float32), np.zeros((1, b.shape[1]), np.float32)
    rounded.multiply(a, rounded.encode(b, True), start, out, 0, rounded.workspace())
    return out


def relative_error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


@given(st.integers(1, 200), st.integers(1, rounded.DEPTH), st.integers(1, 150))
def test_the_sums_are_exact(rows, depth, columns):
    """Whole numbers that fit the two limits have a scale of a power of two, and lose nothing."""
    rng = np.random.default_rng(0)
    a = rng.integers(-32_767, 32_768, (rows, depth))
    a[:, rng.integers(depth)] = 32_767
    b = rng.integers(-100, 101, (depth, columns))
    found = multiplied(a.astype(np.float32), b.astype(np.float32))
    assert np.array_equal(found, (a @ b).astype(np.float32))


@given(st.integers(1, 600), st.floats(1, 2), st.booleans())
def test_no_sum_overflows(depth, size, lone):
    a, b = np.full((1, depth), -3, np.float32), np.full((depth, 1), size, np.float32)
    if lone:
        b[1:] = 0
    assert multiplied(a, b) == pytest.approx(a @ b, rel=1 / 256)


@given(st.integers(24, 250), st.integers(24, 600), st.integers(24, 150), st.booleans())
def test_each_factor_is_off_by_half_of_its_scale_at_most(rows, depth, columns, transposed):
    rng = np.random.default_rng(0)
    a = normal(rng, depth, rows).T if transposed else normal(rng, rows, depth)
    a *= 10 ** normal(rng, rows, 1)
    b, bias = normal(rng, depth, columns) * 10 ** normal(rng, columns), normal(rng, 1, columns)
    exact = a.astype(float) @ b + bias
    left_scale = np.abs(a).max(axis=1, keepdims=True) / 32_767
    right_scale = 2 * (np.abs(b).sum(axis=0) + np.abs(b).max(axis=0)) / rounded.RIGHT_LIMIT
    bound = (np.abs(a).sum(axis=1)[:, None] * right_scale + left_scale * np.abs(b).sum(axis=0)) / 2
    error = np.abs(affine(a, b, bias, True) - exact)
    assert (error <= bound + 1e-6 * np.abs(bias)).all()
    assert error.max() > 1e-5 * np.abs(exact).max()  # so this was not float32


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_finite_spoils_its_own_row_and_column(value, transposed):
    a, b = np.ones((30, 30), np.float32, "F" if transposed else "C"), np.ones((30, 30), np.float32)
    a[3, 17], b[29, 5] = value, value
    finite = np.isfinite(affine(a, b, b[:1], True))
    assert np.array_equal(finite, np.outer(np.arange(30) != 3, np.arange(30) != 5))


@pytest.mark.parametrize("readout", ["sequence", "last", "mean"])
@pytest.mark.parametrize(
    ("cell", "units"), [("tanh", 300), ("simple_gru", 70), ("gru", 101), ("lstm", 128)]
)
def test_a_wide_layer_trains_within_a_percent_of_float32(cell, units, readout, monkeypatch):
    rng, gates = np.random.default_rng(0), units * GATES.get(cell, 1)
    bias = normal(rng, 2, gates) if "gru" in cell else normal(rng, gates)
    weights = [normal(rng, 50, gates) / 7, normal(rng, units, gates) / units**0.5, bias] * 2
    rows, index = normal(rng, 300, 50), rng.integers(-30, 300, (20, 30), np.int32)

    def results():
        layer = Layer(cell, weights, training=True)
        outputs, state, trace = layer.forward(rows, index, None, readout)
        d_rows, d_state, d_weights = layer.backward(trace, outputs, state)
        return outputs, d_rows, d_state, *d_weights

    found = results()
    monkeypatch.setattr(rounded, "WORTH_ROUNDING", np.inf)
    for pair in zip(found, results(), strict=True):
        assert 0 < relative_error(*pair) < 0.01


def test_a_large_softmax_trains_within_a_percent_of_float32():
    rng = np.random.default_rng(0)
    arrays = normal(rng, 400, 70), normal(rng, 900, 70) / 4, normal(rng, 900)
    targets, weights = rng.integers(900, size=400), normal(rng, 400)
    found, exact = (
        [softmax.log_probabilities(targets), *softmax.gradients(targets, weights)]
        for softmax in (Softmax(*arrays, training=True), Softmax(*arrays))
    )
    for pair in zip(found, exact, strict=True):
        assert 0 < relative_error(*pair) < 0.01


@pytest.mark.parametrize("cell", ["simple_gru", "gru", "lstm"])
def test_a_saved_layer_uses_integers_only_for_weights_that_were_saved_rounded(cell, monkeypatch):
    rng, gates = np.random.default_rng(0), 128 * GATES[cell]
    kernel, recurrent = normal(rng, 40, gates), normal(rng, 128, gates) / 11
    bias = normal(rng, 2, gates) if "gru" in cell else normal(rng, gates)
    index = rng.integers(-5, 40, (9, 50), np.int32)

    def outputs(recurrent, index=index):
        layer = Layer(cell, [kernel, recurrent, bias])
        return layer.scan(layer.project(None), index, None, "max")[0]

    saved = rounded.as_rounded(recurrent)
    unrounded, in_integers, alone = outputs(recurrent), outputs(saved), outputs(saved, index[4:5])
    monkeypatch.setattr(rounded, "WORTH_ROUNDING", np.inf)
    assert np.array_equal(unrounded, outputs(recurrent))
    assert 0 < np.abs(in_integers - outputs(saved)).max() < 1e-4
    assert np.array_equal(alone, in_integers[4:5])
