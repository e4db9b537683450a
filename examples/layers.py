"""Two models of your own, as examples. Copy this file into a project, and add to params.yaml:

    cnn: {build: "layers.py:cnn", input: words, options: {filters: 64}, epochs: 4}
    transformer: {build: "layers.py:transformer", input: words, learning_rate: 0.001}

Each function returns a layer from vectors (texts, positions, features) to (texts, features).
"""

import keras
from keras import layers, ops


def cnn(filters=128, width=3):
    """Stock layers only, so its saved model holds no code."""
    return keras.Sequential(
        [
            layers.Conv1D(filters, width, padding="same", activation="relu"),
            layers.GlobalMaxPooling1D(),
        ]
    )


def transformer(width=64, heads=4, dropout=0.1):
    """A layer class of your own. Its saved model holds this file, and runs it on loading."""
    return TransformerBlock(width, heads, dropout)


class TransformerBlock(layers.Layer):
    def __init__(self, width, heads, dropout, **options):
        super().__init__(**options)
        self.width = width
        self.project = layers.Dense(width)
        self.attend = layers.MultiHeadAttention(heads, width // heads, dropout=dropout)
        self.widen = layers.Dense(2 * width, activation="gelu")
        self.narrow = layers.Dense(width)
        self.norms = [layers.LayerNormalization() for _ in range(2)]
        self.pool = layers.GlobalAveragePooling1D()

    def call(self, vectors, mask=None, training=False):
        places = ops.arange(ops.shape(vectors)[1], dtype="float32")[:, None]
        angles = places / 10_000 ** (ops.arange(0, self.width, 2, dtype="float32") / self.width)
        x = self.project(vectors) + ops.concatenate([ops.sin(angles), ops.cos(angles)], -1)
        x = self.norms[0](x + self.attend(x, x, value_mask=mask, training=training))
        x = self.norms[1](x + self.narrow(self.widen(x)))
        return self.pool(x, mask=mask)
