"""Keras's own layers and training function, with `jit_compile` and many steps an execution."""

import keras
import tensorflow as tf

from contestants import RATE, by_width

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
CELLS = {"simple_rnn": keras.layers.SimpleRNN, "gru": keras.layers.GRU, "lstm": keras.layers.LSTM}


class Contestant:
    def __init__(self, shape):
        ids = keras.Input((None,), dtype="int32")
        x = keras.layers.Embedding(
            shape.words, shape.dimension, mask_zero=True, trainable=not shape.frozen
        )(ids)
        for number in range(shape.layers):
            whole = number < shape.layers - 1 or shape.readout == "max"
            layer = CELLS[shape.cell](shape.units, return_sequences=whole)
            layer = keras.layers.Bidirectional(layer) if shape.bidirectional else layer
            x = layer(keras.layers.Dropout(shape.dropout)(x))
        if shape.readout == "max":
            x = keras.ops.max(keras.ops.where(keras.ops.expand_dims(ids > 0, -1), x, -1.0), 1)
        self.model = keras.Model(ids, keras.layers.Dense(1)(keras.layers.Dropout(shape.dropout)(x)))

    def _shaped(self, batches):
        return [batch for group in by_width(batches) for batch in group]

    def prepare(self, batches):
        loss = keras.losses.BinaryCrossentropy(from_logits=True)
        self.model.compile(
            keras.optimizers.Adam(RATE), loss, jit_compile=True, steps_per_execution=len(batches)
        )
        signature = (
            tf.TensorSpec([len(batches[0][1]), None], "int32"),
            tf.TensorSpec([len(batches[0][1])], "int32"),
        )
        data = tf.data.Dataset.from_generator(
            lambda: self._shaped(batches), output_signature=signature
        )
        stream = iter(data.cache().repeat())
        self.model.optimizer.build(self.model.trainable_variables)
        self.model.make_train_function()  # what `fit` calls, less its set-up for each epoch
        return lambda: float(self.model.train_function(stream)["loss"])

    def predictor(self, batches):
        spec = [tf.TensorSpec([len(batches[0][1]), None], "int32")]
        predict = tf.function(self.model, jit_compile=True, input_signature=spec)
        batches = self._shaped(batches)
        return lambda: [predict(ids).numpy() for ids, _ in batches]
