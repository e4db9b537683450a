"""The one Keras training step, which serves all four tasks."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.files import Arrays
from pipeline.nets.backend import keras, tf
from pipeline.training.loop import Batch
from pipeline.training.settings import Training

Tensor = Any


class Model(keras.layers.Layer):  # type: ignore[misc]
    """What a task defines: its weights and its loss."""

    engine: str

    def batch_loss(self, batch: Sequence[Tensor], carried: list[Tensor]) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The loss's sum, the number of terms in it, and the state for the next batch."""
        raise NotImplementedError

    def named_weights(self) -> dict[str, Any]:
        """Every trainable weight, under its name in a saved model."""
        raise NotImplementedError

    def first_state(self) -> list[Tensor]:
        """The carried state that an epoch starts from."""
        return []

    def add_table(self, values: np.ndarray) -> Any:
        table = self.add_weight(shape=values.shape, initializer="zeros")
        table.assign(values)
        return table


def dense_layer(inputs: int, outputs: int) -> Any:
    layer = keras.layers.Dense(outputs)
    layer.build((None, inputs))
    return layer


def dense_weights(name: str, layer: Any) -> dict[str, Any]:
    return {f"{name}.kernel": layer.kernel, f"{name}.bias": layer.bias}


class KerasLearner:
    """Runs many steps in one call of a graph, which fetches each batch from Python."""

    def __init__(self, model: Model, settings: Training) -> None:
        self.model, self.engine = model, model.engine
        self.named = model.named_weights()
        kind = keras.optimizers.Adam if settings.optimizer == "adam" else keras.optimizers.SGD
        self.optimizer = kind(global_clipnorm=settings.clip, weight_decay=settings.weight_decay or None)
        # Biases do not decay: one of them holds the simplified GRU's reset gate open.
        biases = [weight for name, weight in self.named.items() if name.endswith("bias")]
        self.optimizer.exclude_from_weight_decay(biases)
        self.optimizer.build(list(self.named.values()))
        self.variables = [*model.variables, *self.optimizer.variables]
        self.carried = model.first_state()
        self._pending: Iterator[Batch] = iter(())
        self._example: Batch = ()
        signature = [tf.TensorSpec([None]), [tf.TensorSpec(part.shape) for part in self.carried]]
        self._graph = tf.function(self._steps, input_signature=signature, autograph=False)
        self._update = tf.function(self._apply, autograph=False, jit_compile=True)

    def train(self, batches: Sequence[Batch], rates: np.ndarray, fresh: bool) -> tuple[float, float]:
        self._pending, self._example = iter(batches), batches[0]
        carried = self.model.first_state() if fresh else self.carried
        # Handing a step's many small operations between threads costs more than they do.
        inline = tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")
        with inline if self.engine == "fused" else contextlib.nullcontext():
            total, count, self.carried = self._graph(rates, carried)
        return float(total), float(count)

    def _steps(self, rates: Tensor, carried: list[Tensor]) -> Any:
        def step(number: Tensor, total: Tensor, count: Tensor, carried: list[Tensor]) -> Any:
            kinds = [tf.as_dtype(part.dtype) for part in self._example]
            batch = tf.numpy_function(lambda: next(self._pending), [], kinds)
            for tensor, part in zip(batch, self._example, strict=True):
                tensor.set_shape([None] * part.ndim)
            with tf.GradientTape() as tape:
                loss, terms, after = self.model.batch_loss(batch, carried)
                terms = tf.cast(terms, tf.float32)
                mean = loss / terms
            gradients = tape.gradient(mean, [weight.value for weight in self.named.values()])
            self._update([tf.convert_to_tensor(g) for g in gradients], tf.gather(rates, number))
            after = [tf.ensure_shape(new, old.shape) for new, old in zip(after, carried, strict=True)]
            return number + 1, total + loss, count + terms, after

        steps, start = tf.size(rates), (0, 0.0, 0.0, carried)
        return tf.while_loop(lambda n, *_: n < steps, step, start, parallel_iterations=1)[1:]

    def _apply(self, gradients: list[Tensor], rate: Tensor) -> None:
        self.optimizer.learning_rate = rate
        self.optimizer.apply(gradients)

    def weights(self) -> Arrays:
        return {name: np.array(weight.numpy()) for name, weight in self.named.items()}

    def state(self) -> Arrays:
        return {str(number): variable.numpy() for number, variable in enumerate(self.variables)}

    def restore(self, state: Arrays) -> None:
        for number, variable in enumerate(self.variables):
            variable.assign(state[str(number)])
