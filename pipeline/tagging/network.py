"""The tagger in Keras. Axes: B sentences, T tokens, U distinct tokens, L letters."""

from collections.abc import Sequence
from typing import Any

from pipeline.nets.backend import keras, tf
from pipeline.nets.recurrent import Inputs, Stack, rows_of
from pipeline.tagging.features import KINDS
from pipeline.tagging.params import TaggerSettings
from pipeline.training.keras_learner import Model, Tensor, dense_layer, dense_weights, masked_loss

SMALL = 32  # the width of every embedding but the word's


class TaggingNetwork(Model):
    def __init__(
        self, settings: TaggerSettings, sizes: dict[str, int], tags: int, pretrained: int = 0
    ) -> None:
        """`pretrained` is the width of each token's frozen vector."""
        super().__init__()
        self.pretrained = pretrained
        widths = dict.fromkeys((*KINDS, "letters"), SMALL) | {"word": settings.embedding}
        self.tables = {kind: self.add_random_table(sizes[kind], widths[kind]) for kind in widths}
        self.speller = Stack(settings.speller, SMALL, "max", "speller")
        features = sum(widths[kind] for kind in KINDS) + settings.speller.width + pretrained
        self.stack = Stack(settings, features, "sequence")
        self.head = dense_layer(settings.width, tags, self.stack.engine)
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.engine, self.built = self.stack.engine, True

    def named_weights(self) -> dict[str, Any]:
        tables = {f"embedding.{kind}": table for kind, table in self.tables.items()}
        return (
            tables
            | self.speller.named_weights()
            | self.stack.named_weights()
            | dense_weights("head", self.head)
        )

    def call(
        self,
        index: Tensor,
        features: Tensor,
        letters: Tensor,
        vectors: Tensor,
        training: bool = False,
    ) -> Tensor:
        """Scores (B, T, tags)."""
        spelling, _ = self.speller.call(*Inputs.embedded(self.tables["letters"].value, letters))
        parts = [rows_of(self.tables[kind].value, features[:, n]) for n, kind in enumerate(KINDS)]
        frozen = tf.ensure_shape(vectors, [None, self.pretrained])
        rows = tf.concat([*parts, spelling, frozen], -1)  # (U, features)
        rows = self.dropout(rows, training=training)
        outputs, _ = self.stack.call(rows, index, training=training)
        return self.head(self.dropout(outputs, training=training))

    def batch_loss(
        self, batch: Sequence[Tensor], carried: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        index, features, letters, vectors, tags = batch
        return *masked_loss(self.call(index, features, letters, vectors, True), tags), carried
