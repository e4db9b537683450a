"""Recurrent Keras layers. Stock layers own the weights; on a CPU the fused kernels run them.

Axes: B texts, T positions, D input features, H units.
"""

import random
from typing import Any, NamedTuple

import numpy as np

from pipeline.nets import formulas, fused
from pipeline.nets.backend import keras, tf
from pipeline.nets.settings import HELD_OPEN, Network

Tensor = Any
SMALL_TABLE = 2048  # projecting this many rows is quicker than finding the ones in use


def rows_of(table: Tensor, ids: Tensor) -> Tensor:
    """A gather from the variable itself would make TensorFlow copy it at every later read."""
    return tf.gather(tf.convert_to_tensor(table), ids)


class Inputs(NamedTuple):
    """A batch as its distinct vectors and an `index` (B, T) into them, negative where masked.

    A layer then multiplies each distinct token once. `rows=None` stands for one-hot vectors.
    """

    rows: Tensor
    index: Tensor

    @classmethod
    def embedded(cls, table: Tensor, index: Tensor) -> "Inputs":
        if table.shape[0] <= SMALL_TABLE:
            return cls(tf.convert_to_tensor(table), index)
        ids, places = tf.unique(tf.reshape(tf.maximum(index, 0), [-1]))
        places = tf.reshape(places, tf.shape(index))
        return cls(rows_of(table, ids), tf.where(index < 0, -1, places))

    @classmethod
    def dense(cls, vectors: Tensor, mask: Tensor) -> "Inputs":
        """From (B, T, D) vectors and a (B, T) mask."""
        places = tf.reshape(tf.range(tf.size(mask)), tf.shape(mask))
        return cls(tf.reshape(vectors, [-1, vectors.shape[-1]]), tf.where(mask, places, -1))

    def vectors(self) -> Tensor:
        """(B, T, D)"""
        return tf.gather(self.rows, tf.maximum(self.index, 0))


def stock_layer(settings: Network, **options: Any) -> Any:
    """One direction of one layer, as Keras ships it."""
    if settings.gated:
        gated = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "simple_gru": keras.layers.GRU}
        kind = gated[settings.cell]
        return kind(settings.units, **options)
    return keras.layers.SimpleRNN(settings.units, activation=settings.activation, **options)


def _orthogonal(shape: tuple[int, int], dtype: Any = None) -> Tensor:
    """Keras's own would factorise in blocks that follow the size of the processor's caches."""
    rng = np.random.default_rng(random.getrandbits(64))  # seeded as Keras's initialisers are
    return tf.constant(formulas.orthogonal(rng, *shape).T, dtype)


class RecurrentLayer(keras.layers.Layer):
    """One layer in one or both directions. `readout` is sequence, last, mean or max."""

    def __init__(self, settings: Network, features: int, readout: str) -> None:
        super().__init__()
        self.settings = settings
        self.features = features
        self.readout = readout
        self.engine = "keras" if settings.engine == "keras" else "fused"
        self.fixed_rows = False  # true where the inputs are frozen vectors, and need no gradient
        returns = {"return_sequences": True, "return_state": True}
        self.stock = [
            stock_layer(
                settings, recurrent_initializer=_orthogonal, go_backwards=way > 0, **returns
            )
            for way in range(len(settings.ways))
        ]
        for layer in self.stock:
            layer.build((None, None, features))
            if settings.cell == "simple_gru":
                reset = slice(settings.units, 2 * settings.units)
                kernel, recurrent, bias = layer.get_weights()
                kernel[:, reset] = 0
                recurrent[:, reset] = 0
                bias[0, reset] = HELD_OPEN
                layer.set_weights([kernel, recurrent, bias])
        self.built = True

    def call(
        self, rows: Tensor, index: Tensor, state: Tensor = None, head: fused.Head | None = None
    ) -> tuple[Tensor, Tensor]:
        """The outputs, or a `head`'s loss of them; and the final state (ways, B, states * H)."""
        if self.engine == "fused":
            weights = [weight.value for weight in self.trainable_weights]
            if rows is None:  # one-hot inputs make each kernel an embedding
                used = [Inputs.embedded(kernel, index) for kernel in weights[::3]]
                weights[::3] = [inputs.rows for inputs in used]
                index = used[0].index
            return fused.recurrent(
                self.settings.kernel_cell,
                self.readout,
                rows,
                index,
                state,
                weights,
                self.fixed_rows,
                head,
            )
        results = [
            self._stock_direction(layer, Inputs(rows, index), None if state is None else state[way])
            for way, layer in enumerate(self.stock)
        ]
        outputs = tf.concat([r[0] for r in results], -1)
        return head.loss(outputs) if head else outputs, tf.stack([r[1] for r in results])

    def _stock_direction(self, layer: Any, inputs: Inputs, state: Tensor) -> tuple[Tensor, Tensor]:
        # cuDNN takes only masks whose live positions come first, with one or more in every row.
        mask = inputs.index >= 0
        order = tf.argsort(tf.cast(~mask, tf.int32), stable=True)
        index = tf.gather(inputs.index, order, batch_dims=1)
        packed = (index >= 0) | tf.equal(tf.range(tf.shape(mask)[1]), 0)
        one_hot = inputs.rows is None
        vectors = (
            tf.one_hot(index, self.features) if one_hot else Inputs(inputs.rows, index).vectors()
        )
        if state is not None:
            # Keras's loop wants the state's batch size as vague as that of the inputs.
            state = tf.gather(state, tf.range(tf.shape(mask)[0]))
            state = tf.split(state, 2 if self.settings.cell == "lstm" else 1, -1)
        sequence, *final = layer(vectors, mask=packed, initial_state=state)
        sequence = tf.reverse(sequence, [1]) if layer.go_backwards else sequence
        sequence = tf.gather(sequence, tf.argsort(order), batch_dims=1)
        filled = tf.reduce_any(mask, 1, keepdims=True)
        final = [tf.where(filled, x, state[n] if state else 0.0) for n, x in enumerate(final)]
        live = mask[..., None]
        outputs = tf.where(live, sequence, 0.0)
        if self.readout == "last":
            outputs = final[0]
        elif self.readout == "mean":
            lengths = tf.reduce_sum(tf.cast(live, tf.float32), 1)
            outputs = tf.reduce_sum(outputs, 1) / tf.maximum(lengths, 1.0)
        elif self.readout == "max":
            peaks = tf.reduce_max(tf.where(live, sequence, -np.inf), 1)
            outputs = tf.where(tf.reduce_any(live, 1), peaks, 0.0)
        return outputs, tf.concat(final, -1)


class Stack(keras.layers.Layer):
    """Recurrent layers on top of each other, with dropout between them."""

    def __init__(
        self, settings: Network, features: int, readout: str, name: str = "recurrent"
    ) -> None:
        super().__init__(name=name)
        self.settings, last = settings, settings.layers - 1
        self.levels = [
            RecurrentLayer(
                settings, settings.width if n else features, readout if n == last else "sequence"
            )
            for n in range(settings.layers)
        ]
        self.engine = self.levels[0].engine
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.built = True

    def call(
        self,
        rows: Tensor,
        index: Tensor,
        states: Any = None,
        training: bool = False,
        head: fused.Head | None = None,
    ) -> tuple[Tensor, list[Tensor]]:
        """The top layer's outputs, or a `head`'s loss of them; and each layer's final state."""
        inputs, finals = Inputs(rows, index), []
        for number, level in enumerate(self.levels):
            is_top, state = level is self.levels[-1], None if states is None else states[number]
            outputs, final = level.call(*inputs, state, head if is_top else None)
            finals.append(final)
            if not is_top:
                inputs = Inputs.dense(self.dropout(outputs, training=training), index >= 0)
        return outputs, finals

    def named_weights(self) -> dict[str, Any]:
        layers = range(self.settings.layers)
        names = [name for n in layers for name in self.settings.weight_names(self.name, n)]
        return dict(zip(names, self.trainable_weights, strict=True))
