"""The kernels as differentiable TensorFlow functions.

What a forward pass keeps for its derivative stays on the Python side, since TensorFlow would copy
it. Each call site therefore holds one pass: take a gradient before that site runs again.

Products and exponentials are here too, though TensorFlow has them. It cuts them into blocks that
fit the processor's caches, and the cuts change the rounding.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pipeline.nets import formulas, unsafe
from pipeline.nets.backend import tf
from pipeline.nets.formulas import log_softmax
from pipeline.nets.kernels.layer import Layer
from pipeline.nets.kernels.matmul import affine, products, transposed, zeros
from pipeline.nets.kernels.softmax import Softmax

Tensor = Any
Pass = tuple[np.ndarray, Callable[[np.ndarray], list[np.ndarray]]]  # a result and its derivative
Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]  # as `formulas` has one
unsafe.convert_results_quickly(tf)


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
            whole = [tf.convert_to_tensor(d) for d in d_results]
            found = tf.numpy_function(run_back, whole, [tf.float32] * (len(inputs) - fixed))
            return [None] * fixed + _shaped(found, inputs[fixed:])

        outputs, final = tf.numpy_function(run, [index, *inputs], [tf.float32] * 2)
        outputs.set_shape([None, None, width] if readout == "sequence" else [None, width])
        final.set_shape([len(weights) // 3, None, None])
        return (outputs, final), gradient

    return apply(*map(tf.convert_to_tensor, [*given.values(), *weights]))


def _differentiable(
    forward: Callable[..., Pass], inputs: Sequence[Tensor], fixed: Sequence[Tensor], shape: Any
) -> Tensor:
    """The result of `forward(*inputs, *fixed)`, with a gradient for the inputs."""
    held: list[Any] = []

    def run(*arrays: np.ndarray) -> np.ndarray:
        held.clear()
        result, back = forward(*arrays)
        held.append(back)
        return result

    @tf.custom_gradient
    def apply(*inputs: Tensor) -> Any:
        def gradient(d: Tensor) -> list[Tensor]:
            found = tf.numpy_function(lambda d: held.pop()(d), [d], [tf.float32] * len(inputs))
            return _shaped(found, inputs)

        result = tf.numpy_function(run, [*inputs, *fixed], tf.float32)
        result.set_shape(shape)
        return result, gradient

    return apply(*map(tf.convert_to_tensor, inputs))


def cross_entropy(features: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """-log softmax(features @ table.T + bias)[targets], for each of N positions."""

    def forward(*arrays: np.ndarray) -> Pass:
        softmax, chosen = Softmax(*arrays[:3]), arrays[3]
        return -softmax.log_probabilities(chosen), partial(softmax.gradients, chosen)

    return _differentiable(forward, [features, table, bias], [targets], targets.shape)


def _dense(inputs: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> Pass:
    rows = inputs.reshape(-1, len(kernel))

    def back(d: np.ndarray) -> list[np.ndarray]:
        d = d.reshape(-1, len(bias))
        d_rows = affine(d, transposed(kernel), zeros(1, len(kernel)))
        return [d_rows.reshape(inputs.shape), affine(rows.T, d, zeros(1, len(bias))), d.sum(axis=0)]

    return affine(rows, kernel, bias[None]).reshape(*inputs.shape[:-1], len(bias)), back


def dense(inputs: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """inputs @ kernel + bias"""
    return _differentiable(_dense, [inputs, kernel, bias], [], [*inputs.shape[:-1], *bias.shape])


def _attend(queries: np.ndarray, memory: np.ndarray, live: np.ndarray) -> Pass:
    across = np.ascontiguousarray(memory.mT)
    shares = np.exp(log_softmax(np.where(live[:, None], products(queries, across), -1e9)))

    def back(d: np.ndarray) -> list[np.ndarray]:
        d_shares = products(d, across)
        d_likeness = shares * (d_shares - (shares * d_shares).sum(axis=-1, keepdims=True))
        d_memory = products(shares.mT, d) + products(d_likeness.mT, queries)
        return [products(d_likeness, memory), d_memory]

    return products(shares, memory), back


def attend(queries: Tensor, memory: Tensor, live: Tensor) -> Tensor:
    """softmax(queries @ memory.T) @ memory for each text, over the `live` rows of its memory."""
    return _differentiable(_attend, [queries, memory], [live], queries.shape)


def label_loss(
    inputs: Tensor,
    labels: Tensor,
    loss_of: Loss = formulas.cross_entropy,
    head: Sequence[Tensor] = (),
) -> Tensor:
    """The summed loss of scores, or of the inputs of a `head` (kernel and bias).

    The loss is one number, so a single call gives it and all its gradients.
    """

    def run(labels: np.ndarray, *arrays: np.ndarray) -> list[Any]:
        scores, back = _dense(*arrays) if head else (arrays[0], lambda d: [d])
        with np.errstate(all="ignore"):  # the loop reports a loss that is not finite
            loss, d_scores = loss_of(scores, labels)
            return [np.array(loss, np.float32), *back(np.ascontiguousarray(d_scores))]

    @tf.custom_gradient
    def apply(*inputs: Tensor) -> Any:
        loss, *found = tf.numpy_function(run, [labels, *inputs], [tf.float32] * (1 + len(inputs)))
        loss.set_shape([])
        return loss, lambda d: [d * gradient for gradient in _shaped(found, inputs)]

    return apply(*map(tf.convert_to_tensor, [inputs, *head]))
