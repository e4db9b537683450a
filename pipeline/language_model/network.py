"""The language model in Keras: a word in, the next word's distribution out.

Axes: B parallel streams, T steps, H units, V outputs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.language_model.params import LanguageModelSettings
from pipeline.nets import fused
from pipeline.nets.backend import keras, tf
from pipeline.nets.recurrent import Inputs, Stack, rows_of
from pipeline.training.keras_learner import Model, Tensor


def centre(settings: LanguageModelSettings) -> float:
    """A sigmoid's outputs lie around a half, and that common offset makes SGD crawl.

    So training multiplies `h - centre`, which is the same network with other biases.
    """
    return 0.5 if settings.kernel_cell == "sigmoid" else 0.0


def shift_biases(
    settings: LanguageModelSettings, weights: dict[str, Any], sign: int
) -> dict[str, Any]:
    """From training's biases to a plain network's (`sign` -1), or back (+1)."""
    if not (shift := sign * centre(settings)):
        return weights
    shifted = dict(weights)
    for layer in range(settings.layers):
        _, recurrent, bias = settings.weight_names("recurrent", layer)
        shifted[bias] = weights[bias] + shift * tf.reduce_sum(weights[recurrent], 0)
    if "output.bias" in weights:
        table = weights["embedding" if settings.tied else "output.table"]
        shifted["output.bias"] = weights["output.bias"] + shift * tf.reduce_sum(table, 1)
    return shifted


def _steeper(weight: Tensor, factor: float) -> Tensor:
    """The same weight, with its gradient multiplied."""
    return tf.custom_gradient(lambda x: (tf.identity(x), lambda d: tf.scalar_mul(factor, d)))(
        weight
    )


class LanguageNetwork(Model):
    """`counts` holds how often each output stands in the training text."""

    def __init__(self, settings: LanguageModelSettings, counts: np.ndarray) -> None:
        super().__init__()
        self.settings, words = settings, len(counts)
        self.embedding = (
            self.add_random_table(words, settings.embedding) if settings.embedding else None
        )
        self.stack = Stack(settings, settings.embedding or words, "sequence")
        self.table: Any = (
            self.embedding if settings.tied else self.add_random_table(words, settings.units)
        )
        # Start as the unigram model, which is otherwise all that the first steps learn.
        self.bias = self.add_table(np.log((counts + 1) / (counts + 1).sum()).astype(np.float32))
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.engine, self.built = self.stack.engine, True

    def named_weights(self) -> dict[str, Any]:
        weights = self.stack.named_weights() | {"output.bias": self.bias}
        if self.embedding is not None:
            weights["embedding"] = self.embedding
        return weights if self.settings.tied else weights | {"output.table": self.table}

    def first_state(self) -> list[Tensor]:
        return [
            tf.zeros(self.settings.state_shape(self.settings.batch_size))
        ] * self.settings.layers

    def batch_loss(
        self, batch: Sequence[Tensor], carried: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        words, targets = batch[0], tf.reshape(batch[1], [-1])
        inputs = Inputs(None, words)
        if self.embedding is not None:
            vectors = self.dropout(rows_of(self.embedding.value, words), training=True)
            inputs = Inputs.dense(vectors, words >= 0)
        own = {name: weight.value for name, weight in self.stack.named_weights().items()}
        if self.settings.input_rate != 1:
            kernel = next(iter(own))
            own[kernel] = _steeper(tf.convert_to_tensor(own[kernel]), self.settings.input_rate)
        seeds = self.stack.non_trainable_variables
        (outputs, carried), advanced = self.stack.stateless_call(
            list(shift_biases(self.settings, own, -1).values()),
            [seed.value for seed in seeds],
            *inputs,
            carried,
            training=True,
        )
        for seed, value in zip(seeds, advanced, strict=True):
            seed.assign(value)
        features = tf.reshape(outputs, [-1, self.settings.units]) - centre(self.settings)
        features = self.dropout(features, training=True)
        if self.engine == "fused":
            losses = fused.cross_entropy(features, self.table.value, self.bias.value, targets)
        else:
            scores = tf.matmul(features, self.table, transpose_b=True) + self.bias
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, scores)
        return tf.reduce_sum(losses), tf.size(targets), carried
