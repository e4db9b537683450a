"""A classifier in Keras: an embedding, a body that sums a text up, and one dense layer.

Axes: B texts, T positions, D embedding features, C outputs (one for two classes).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.neural import Neural
from pipeline.classify.models.recurrent import Recurrent
from pipeline.nets import backend, fused
from pipeline.nets.backend import keras, tf
from pipeline.nets.recurrent import Inputs, Stack
from pipeline.training.keras_learner import KerasLearner, Model, Tensor, dense_layer, dense_weights


class RecurrentBody(Stack):
    """A body has an `engine`, a `width`, `named_weights`, a `summary`, and its `loss`."""

    def __init__(self, settings: Recurrent, features: int, frozen: bool) -> None:
        super().__init__(settings, features, settings.readout)
        self.width = settings.width
        self.levels[0].fixed_rows = frozen

    def summary(self, inputs: Inputs, training: bool) -> Tensor:
        return self.call(*inputs, training=training)[0]

    def loss(self, inputs: Inputs, head: fused.Head) -> Tensor:
        return self.call(*inputs, training=True, head=head)[0]


class ClassifierNetwork(Model):
    """`body` makes the body, for inputs of a given width."""

    def __init__(self, settings: Neural, data: Encoded, body: Callable[[int], Any]) -> None:
        super().__init__()
        self.loss = partial(data.target.loss, smoothing=settings.label_smoothing)
        self.learns_table = data.table is not None and not settings.frozen(data)
        self.embedding: Any = None
        if data.table is not None:
            self.embedding = (self.add_table if self.learns_table else tf.constant)(data.table[:])
        self.body = body(len(data.reader) if data.table is None else data.table.shape[1])
        self.head = dense_layer(self.body.width, data.target.outputs, self.body.engine)
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.engine, self.built = self.body.engine, True

    def named_weights(self) -> dict[str, Any]:
        table = {"embedding": self.embedding} if self.learns_table else {}
        return table | self.body.named_weights() | dense_weights("head", self.head)

    def call(self, index: Tensor) -> Tensor:
        """Scores (B, C) for token ids (B, T), which are negative where masked."""
        return self.head(self.body.summary(self._inputs(index, False), False))

    def _inputs(self, index: Tensor, training: bool) -> Inputs:
        if self.embedding is None:
            return Inputs(None, index)
        table = self.embedding.value if self.learns_table else self.embedding
        rows, index = Inputs.embedded(table, index)
        # One mask for each distinct word of the batch, so that each is still multiplied once.
        return Inputs(self.dropout(rows, training=training), index)

    def batch_loss(
        self, batch: Sequence[Tensor], carried: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        index, labels = batch
        inputs, texts = self._inputs(index, True), tf.shape(labels)[0]
        kept = self.dropout(tf.ones([texts, self.body.width]), training=True)
        head = fused.Head(self.head.kernel.value, self.head.bias.value, kept, labels, self.loss)
        return self.body.loss(inputs, head), texts, carried


def learner(settings: Recurrent, data: Encoded, seed: int) -> KerasLearner:
    backend.start(seed, settings.engine)
    body = partial(RecurrentBody, settings, frozen=settings.frozen(data))
    return KerasLearner(ClassifierNetwork(settings, data, body), settings)
