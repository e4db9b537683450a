"""The kernels as differentiable TensorFlow functions.

What a forward pass keeps for its derivative stays on the Python side, since TensorFlow would copy
it. Each call site therefore holds one pass: take a gradient before that site runs again.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.nets.backend import tf
from pipeline.nets.kernels.layer import Layer
from pipeline.nets.kernels.softmax import Softmax

Tensor = Any


def _shaped(tensors: Sequence[Tensor], likes: Sequence[Tensor]) -> list[Tensor]:
    for tensor, like in zip(tensors, likes, strict=True):
        tensor.set_shape(like.shape)
    return list(tensors)


def recurrent(
    cell: str,
    readout: str,
    rows: Tensor,
    index: Tensor,
    state: Tensor,
    weights: Sequence[Tensor],
    fixed_rows: bool = False,
) -> tuple[Tensor, Tensor]:
    """One layer's outputs and final state. `kernels.layer.Layer` explains the arguments."""
    given = {name: x for name, x in (("rows", rows), ("state", state)) if x is not None}
    fixed = int(fixed_rows)  # the leading inputs that get no gradient
    width = weights[1].shape[0] * len(weights) // 3
    held: list[Any] = []

    def run(index: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        held.clear()
        named = dict(zip(given, arrays, strict=False))
        layer = Layer(cell, arrays[len(given) :])
        outputs, final, trace = layer.forward(named.get("rows"), index, named.get("state"), readout)
        held.extend((layer, trace))
        return outputs.reshape(*index.shape, width) if readout == "sequence" else outputs, final

    def run_back(d_outputs: np.ndarray, d_final: np.ndarray) -> list[np.ndarray]:
        layer, trace = held
        d_outputs = d_outputs.reshape(-1, width)
        d_rows, d_state, d_weights = layer.backward(trace, d_outputs, d_final, fixed_rows)
        return [{"rows": d_rows, "state": d_state}[name] for name in given][fixed:] + d_weights

    @tf.custom_gradient
    def apply(*inputs: Tensor) -> Any:
        def gradient(*d_results: Tensor) -> list[Tensor]:
            dense = [tf.convert_to_tensor(d) for d in d_results]
            found = tf.numpy_function(run_back, dense, [tf.float32] * (len(inputs) - fixed))
            return [None] * fixed + _shaped(found, inputs[fixed:])

        outputs, final = tf.numpy_function(run, [index, *inputs], [tf.float32] * 2)
        outputs.set_shape([None, None, width] if readout == "sequence" else [None, width])
        final.set_shape([len(weights) // 3, None, None])
        return (outputs, final), gradient

    return apply(*map(tf.convert_to_tensor, [*given.values(), *weights]))


def cross_entropy(features: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """-log softmax(features @ table.T + bias)[targets], for each of N positions."""
    held: list[Any] = []

    def run(targets: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
        held[:] = Softmax(*arrays), targets
        return -held[0].log_probabilities(targets)

    def run_back(d_losses: np.ndarray) -> list[np.ndarray]:
        return held.pop(0).gradients(held.pop(), d_losses)

    @tf.custom_gradient
    def apply(*inputs: Tensor) -> Any:
        def gradient(d_losses: Tensor) -> list[Tensor]:
            return _shaped(tf.numpy_function(run_back, [d_losses], [tf.float32] * 3), inputs)

        losses = tf.numpy_function(run, [targets, *inputs], tf.float32)
        return _shaped([losses], [targets])[0], gradient

    return apply(*map(tf.convert_to_tensor, (features, table, bias)))
