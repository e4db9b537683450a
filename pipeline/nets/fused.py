"""The kernels as differentiable TensorFlow functions.

What a forward pass keeps for its derivative stays on the Python side, since TensorFlow would copy
it. Each call site therefore holds one pass: take a gradient before that site runs again.

Products and exponentials are here too, though TensorFlow has them. It cuts them into blocks that
fit the processor's caches, and the cuts change the rounding.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pipeline.nets import formulas
from pipeline.nets.backend import tf
from pipeline.nets.formulas import log_softmax
from pipeline.nets.kernels.dense import affine, affine_back
from pipeline.nets.kernels.layer import Layer
from pipeline.nets.kernels.matmul import products
from pipeline.nets.kernels.softmax import Softmax

Tensor = Any
Pass = tuple[np.ndarray, Callable[[np.ndarray], list[np.ndarray]]]  # a result and its derivative
Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]  # as `formulas` has one


def _shaped(tensors: Any, shapes: Sequence[Any]) -> list[Tensor]:
    found: list[Tensor] = tf.nest.flatten(tensors)  # a lone result may come without its list
    for tensor, shape in zip(found, shapes, strict=True):
        tensor.set_shape(shape)
    return found


class Head(NamedTuple):
    """A dense layer after dropout, and the loss of its scores."""

    kernel: Tensor
    bias: Tensor
    kept: Tensor  # dropout's factor for each input
    labels: Tensor
    loss_of: Loss

    def loss(self, inputs: Tensor) -> Tensor:
        return self.loss_after(_identity, [inputs], [])

    def loss_after(
        self, forward: Callable[..., Pass], inputs: Sequence[Tensor], fixed: Sequence[Tensor]
    ) -> Tensor:
        """The summed loss of `forward(*inputs, *fixed)`, with all of it in one call."""

        def to_scores(kernel: np.ndarray, bias: np.ndarray, *arrays: np.ndarray) -> Pass:
            (summary, back), kept = forward(*arrays[:-1]), arrays[-1]
            scores, through_head = _dense(summary * kept, kernel, bias)

            def through_both(d: np.ndarray) -> list[np.ndarray]:
                d_summary, *d_head = through_head(d)
                return d_head + back(d_summary * kept)

            return scores, through_both

        weights, rest = [self.kernel, self.bias, *inputs], [*fixed, self.kept]
        return _loss(to_scores, weights, rest, self.labels, self.loss_of)


def recurrent(
    cell: str,
    readout: str,
    rows: Tensor,
    index: Tensor,
    state: Tensor,
    weights: Sequence[Tensor],
    fixed_rows: bool = False,
    head: Head | None = None,
) -> tuple[Tensor, Tensor]:
    """One layer's outputs and final state; or, given a `head`, its loss and no state.

    `kernels.layer.Layer` explains the other arguments.
    """
    given = {name: x for name, x in (("state", state), ("rows", rows)) if x is not None}
    inputs, fixed = [*weights, *given.values()], [index]
    if fixed_rows:
        fixed.insert(0, inputs.pop())
    width = weights[1].shape[0] * len(weights) // 3

    def forward(*arrays: np.ndarray) -> Any:
        named, index = dict(zip(given, arrays[len(weights) :], strict=False)), arrays[-1]
        layer = Layer(cell, arrays[: len(weights)], training=True)
        outputs, final, trace = layer.forward(named.get("rows"), index, named.get("state"), readout)

        def back(d_outputs: np.ndarray, d_final: np.ndarray | None = None) -> list[np.ndarray]:
            d_final = np.zeros_like(final) if d_final is None else d_final
            d_outputs = d_outputs.reshape(-1, width)
            d_rows, d_state, d_weights = layer.backward(trace, d_outputs, d_final, fixed_rows)
            d_given: list[Any] = [{"rows": d_rows, "state": d_state}[name] for name in given]
            return (d_weights + d_given)[: len(inputs)]

        if readout == "sequence":
            outputs = outputs.reshape(*index.shape, width)
        return outputs if head else (outputs, final), back

    if head:
        return head.loss_after(forward, inputs, fixed), None
    shape = [None, None, width] if readout == "sequence" else [None, width]
    outputs, final = _differentiable(forward, inputs, fixed, shape, [len(weights) // 3, None, None])
    return outputs, final


def _differentiable(
    forward: Callable[..., Any], inputs: Sequence[Tensor], fixed: Sequence[Tensor], *shapes: Any
) -> list[Tensor]:
    """The results of `forward(*inputs, *fixed)`, one of each shape, with the inputs' gradients."""
    held: list[Any] = []

    def run(*arrays: np.ndarray) -> Any:
        held.clear()
        results, back = forward(*arrays)
        held.append(back)
        return results

    @tf.custom_gradient
    def apply(*inputs: Tensor) -> Any:
        def gradient(*d_results: Tensor) -> list[Tensor]:
            whole, kinds = [tf.convert_to_tensor(d) for d in d_results], [tf.float32] * len(inputs)
            found = tf.numpy_function(lambda *d: held.pop()(*d), whole, kinds)
            return _shaped(found, [x.shape for x in inputs])

        results = tf.numpy_function(run, [*inputs, *fixed], [tf.float32] * len(shapes))
        return _shaped(results, shapes), gradient

    return tf.nest.flatten(apply(*map(tf.convert_to_tensor, inputs)))


def cross_entropy(features: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """-log softmax(features @ table.T + bias)[targets], for each of N positions."""

    def forward(*arrays: np.ndarray) -> Pass:
        softmax, chosen = Softmax(arrays[0], arrays[1], arrays[2], training=True), arrays[3]
        return -softmax.log_probabilities(chosen), partial(softmax.gradients, chosen)

    return _differentiable(forward, [features, table, bias], [targets], targets.shape)[0]


def _dense(inputs: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> Pass:
    rows = inputs.reshape(-1, len(kernel))

    def back(d: np.ndarray) -> list[np.ndarray]:
        d_rows, d_kernel, d_bias = affine_back(rows, kernel, d.reshape(-1, len(bias)), False, False)
        return [d_rows.reshape(inputs.shape), d_kernel, d_bias[0]]

    return affine(rows, kernel, bias[None], False).reshape(*inputs.shape[:-1], len(bias)), back


def dense(inputs: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """inputs @ kernel + bias"""
    shape = [*inputs.shape[:-1], *bias.shape]
    return _differentiable(_dense, [inputs, kernel, bias], [], shape)[0]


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
    return _differentiable(_attend, [queries, memory], [live], queries.shape)[0]


def _identity(inputs: np.ndarray) -> Pass:
    return inputs, lambda d: [d]


def _loss(
    to_scores: Callable[..., Pass],
    inputs: Sequence[Tensor],
    fixed: Sequence[Tensor],
    labels: Tensor,
    loss_of: Loss,
) -> Tensor:
    """The loss is one number, so a single call gives it and all its gradients.

    They come back end to end in one array, since TensorFlow is slow to take each of several.
    """

    def run(labels: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # the loop reports a loss that is not finite
            scores, back = to_scores(*arrays)
            loss, d_scores = loss_of(scores, labels)
            gradients = back(np.ascontiguousarray(d_scores))
            return np.concatenate([*gradients, loss], axis=None, dtype=np.float32)

    @tf.custom_gradient
    def apply(*inputs: Tensor) -> Any:
        found = tf.numpy_function(run, [labels, *inputs, *fixed], tf.float32)
        *gradients, loss = tf.split(found, [*map(tf.size, inputs), 1])
        pairs = list(zip(gradients, inputs, strict=True))
        return tf.reshape(loss, []), lambda d: [d * tf.reshape(g, tf.shape(x)) for g, x in pairs]

    return apply(*map(tf.convert_to_tensor, inputs))


def label_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """The summed cross-entropy of scores (N, C)."""
    return _loss(_identity, [scores], [], labels, formulas.cross_entropy)
