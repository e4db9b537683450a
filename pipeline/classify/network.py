"""The recurrent classifier in Keras: embedding, recurrent stack, read-out and one dense layer.

Axes: B texts, T positions, D embedding features, C outputs (one for two classes).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.classify.params import Recurrent
from pipeline.nets.backend import keras, tf
from pipeline.nets.recurrent import Inputs, Stack
from pipeline.training.keras_learner import Model, Tensor, dense_layer, dense_weights


class RecurrentClassifier(Model):
    """`table` is the starting embedding, or None for one-hot inputs of `words` ids."""

    def __init__(
        self, settings: Recurrent, words: int, table: np.ndarray | None, outputs: int
    ) -> None:
        super().__init__()
        self.settings = settings
        self.embedding: Any = None
        if table is not None:
            self.embedding = (tf.constant if settings.freeze_embedding else self.add_table)(table)
        self.stack = Stack(settings, words if table is None else table.shape[1], settings.readout)
        self.head = dense_layer(settings.width, outputs)
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.noise = keras.random.SeedGenerator()
        self.engine, self.built = self.stack.engine, True

    def named_weights(self) -> dict[str, Any]:
        learns = self.embedding is not None and not self.settings.freeze_embedding
        table = {"embedding": self.embedding} if learns else {}
        return table | self.stack.named_weights() | dense_weights("head", self.head)

    def call(self, index: Tensor, training: bool = False) -> Tensor:
        """Scores (B, C) for token ids (B, T), which are negative where masked."""
        return self._scores(self._embed(index, training), training)

    def _embed(self, index: Tensor, training: bool) -> Inputs:
        if self.embedding is None:
            return Inputs(None, index)
        table = self.embedding if self.settings.freeze_embedding else self.embedding.value
        rows, index = Inputs.embedded(table, index)
        # One mask for each distinct word of the batch, so that each is still multiplied once.
        return Inputs(self.dropout(rows, training=training), index)

    def _scores(self, inputs: Inputs, training: bool) -> Tensor:
        summary, _ = self.stack.call(*inputs, training=training)
        return self.head(self.dropout(summary, training=training))

    def batch_loss(
        self, batch: Sequence[Tensor], carried: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        index, labels, *unlabelled = batch
        inputs = self._embed(index, True)
        if self.settings.adversarial:
            loss = self._adversarial_loss(inputs, labels)
        else:
            loss = _cross_entropy(self._scores(inputs, True), labels)
        if self.settings.virtual_adversarial:
            divergence = self._virtual_adversarial_loss(self._embed(unlabelled[0], True))
            loss += divergence * tf.cast(tf.size(labels), tf.float32)
        return loss, tf.size(labels), carried

    def _adversarial_loss(self, inputs: Inputs, labels: Tensor) -> Tensor:
        """The loss, plus the loss after the small push on the embeddings that hurts most."""
        vectors, mask = inputs.vectors(), inputs.index >= 0
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            loss = _cross_entropy(self._scores(Inputs.dense(vectors, mask), True), labels)
        push = self.settings.adversarial * _unit_length(tape.gradient(loss, vectors))
        return loss + _cross_entropy(self._scores(Inputs.dense(vectors + push, mask), True), labels)

    def _virtual_adversarial_loss(self, inputs: Inputs) -> Tensor:
        """How far the worst small push moves the prediction. It needs no labels (Miyato 2017)."""
        size = self.settings.virtual_adversarial
        vectors = inputs.vectors()
        mask = inputs.index >= 0
        log_p = tf.stop_gradient(_log_probabilities(self._scores(inputs, False)))

        def divergence(pushed: Tensor) -> Tensor:
            log_q = _log_probabilities(self._scores(Inputs.dense(pushed, mask), False))
            return tf.reduce_mean(tf.reduce_sum(tf.exp(log_p) * (log_p - log_q), -1))

        # One round of the power method, from a random direction, finds that push.
        noise = keras.random.normal(tf.shape(inputs.rows), seed=self.noise)
        probe = tf.stop_gradient(vectors) + 0.1 * _unit_length(
            Inputs(noise, inputs.index).vectors()
        )
        with tf.GradientTape() as tape:
            tape.watch(probe)
            moved = divergence(probe)
        return divergence(vectors + size * _unit_length(tape.gradient(moved, probe)))


def _unit_length(vectors: Tensor) -> Tensor:
    """Each text's (T, D) block at length one, as a constant."""
    vectors = tf.stop_gradient(vectors)
    return tf.math.l2_normalize(vectors * 1e6, [1, 2], epsilon=1e-30)  # tiny squares would vanish


def _all_scores(scores: Tensor) -> Tensor:
    """A sigmoid is a softmax whose first score is held at zero."""
    return tf.pad(scores, [[0, 0], [1, 0]]) if scores.shape[-1] == 1 else scores


def _log_probabilities(scores: Tensor) -> Tensor:
    return tf.nn.log_softmax(_all_scores(scores))


def _cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    return tf.reduce_sum(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, _all_scores(scores))
    )
