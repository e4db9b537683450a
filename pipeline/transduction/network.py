"""The encoder-decoder in Keras, trained by teacher forcing.

Axes: B pairs, S source positions, T target positions, W the decoder's width.
"""

from collections.abc import Sequence
from typing import Any

from pipeline.nets import fused
from pipeline.nets.backend import keras, tf
from pipeline.nets.recurrent import Inputs, Stack
from pipeline.training.keras_learner import Model, Tensor, dense_layer, dense_weights, masked_loss
from pipeline.transduction.params import TransducerSettings


class TransductionNetwork(Model):
    def __init__(self, settings: TransducerSettings, sources: int, targets: int) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.source_table = self.add_random_table(sources, settings.embedding, 1.0)
        self.target_table = self.add_random_table(targets, settings.embedding, 1.0)
        self.encoder = Stack(settings, settings.embedding, "sequence", "encoder")
        self.decoder = Stack(settings.decoder, settings.embedding, "sequence", "decoder")
        self.engine = self.encoder.engine
        self.blend = dense_layer(2 * width, width, self.engine) if settings.attention else None
        self.head = dense_layer(width, targets, self.engine)
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.built = True

    def named_weights(self) -> dict[str, Any]:
        weights = {"embedding.source": self.source_table, "embedding.target": self.target_table}
        weights |= (
            self.encoder.named_weights()
            | self.decoder.named_weights()
            | dense_weights("head", self.head)
        )
        return weights | (dense_weights("blend", self.blend) if self.blend else {})

    def call(self, source: Tensor, before: Tensor, training: bool = False) -> Tensor:
        """Scores (B, T, targets), given at each position the true token before it."""
        memory, states = self.encoder.call(
            *Inputs.embedded(self.source_table.value, source), training=training
        )
        states = [self._join_directions(state) for state in states]
        outputs, _ = self.decoder.call(
            *Inputs.embedded(self.target_table.value, before), states, training=training
        )
        if self.blend:  # Luong's attention: each output looks at the source positions most like it
            both = tf.concat([outputs, self._attend(outputs, memory, source >= 0)], -1)
            outputs = tf.tanh(self.blend(self.dropout(both, training=training)))
        return self.head(self.dropout(outputs, training=training))

    def _attend(self, outputs: Tensor, memory: Tensor, live: Tensor) -> Tensor:
        if self.engine == "fused":
            return fused.attend(outputs, memory, live)
        likeness = tf.matmul(outputs, memory, transpose_b=True)  # (B, T, S)
        return tf.matmul(tf.nn.softmax(tf.where(live[:, None], likeness, -1e9)), memory)

    def _join_directions(self, state: Tensor) -> Tensor:
        """(directions, B, states * H) to (1, B, states * W)."""
        ways, _, size = self.settings.state_shape(0)
        planes = tf.reshape(state, [ways, -1, size // self.settings.units, self.settings.units])
        return tf.reshape(tf.transpose(planes, [1, 2, 0, 3]), [1, -1, ways * size])

    def batch_loss(
        self, batch: Sequence[Tensor], carried: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        source, before, after = batch
        return *masked_loss(self.call(source, before, True), after), carried
