"""The one Keras training step, which serves all four tasks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.files import Arrays
from pipeline.nets import fused
from pipeline.nets.backend import device, keras, tf
from pipeline.training.loop import Batch
from pipeline.training.optimizers import FusedOptimizer, StockOptimizer
from pipeline.training.settings import Training

Tensor = Any


class Model(keras.layers.Layer):
    """What a task defines: its weights and its loss."""

    engine: str

    def batch_loss(
        self, batch: Sequence[Tensor], carried: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The loss's sum, the number of terms in it, and the state for the next batch."""
        raise NotImplementedError

    def named_weights(self) -> dict[str, Any]:
        """Every weight that training changes, under its name in a saved model."""
        raise NotImplementedError

    def first_state(self) -> list[Tensor]:
        """The carried state that an epoch starts from."""
        return []

    def set_named_weights(self, weights: Arrays) -> None:
        for name, weight in self.named_weights().items():
            _assign(weight, weights[name])

    def add_table(self, values: np.ndarray) -> Any:
        return _assign(self.add_weight(shape=values.shape, initializer="zeros"), values)

    def add_random_table(self, rows: int, width: int, limit: float = 0.1) -> Any:
        return self.add_weight((rows, width), keras.initializers.RandomUniform(-limit, limit))


def _assign(variable: Any, values: np.ndarray) -> Any:
    # A copy, since TensorFlow may keep the very array, and training writes to it.
    variable.assign(np.array(values))
    return variable


def masked_loss(scores: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy's sum and count, over the targets that are not negative."""
    live = targets >= 0
    places = tf.where(live)
    found = tf.gather_nd(scores, places)
    total = fused.label_loss(found, tf.gather_nd(targets, places))
    return total, tf.reduce_sum(tf.cast(live, tf.float32))


class _FusedDense(keras.layers.Dense):
    def call(self, inputs: Tensor) -> Tensor:
        return fused.dense(inputs, self.kernel.value, self.bias.value)


def dense_layer(inputs: int, outputs: int, engine: str = "keras") -> Any:
    layer = (_FusedDense if engine == "fused" else keras.layers.Dense)(outputs)
    layer.build((None, inputs))
    return layer


def dense_weights(name: str, layer: Any) -> dict[str, Any]:
    return {f"{name}.kernel": layer.kernel, f"{name}.bias": layer.bias}


class _Stacked(NamedTuple):
    """One part of many batches, such as their ids, end to end."""

    values: Tensor
    starts: Tensor
    shapes: Tensor

    @classmethod
    def of(cls, arrays: Sequence[np.ndarray]) -> "_Stacked":
        starts = np.cumsum([0, *(array.size for array in arrays)])
        shapes = np.array([array.shape for array in arrays])
        return cls(*map(tf.constant, (np.concatenate(arrays, axis=None), starts, shapes)))

    def spec(self) -> "_Stacked":
        return _Stacked(*(tf.TensorSpec([None, *x.shape[1:]], x.dtype) for x in self))

    def batch(self, number: Tensor) -> Tensor:
        values = self.values[self.starts[number] : self.starts[number + 1]]
        return tf.reshape(values, self.shapes[number])


class KerasLearner:
    """Runs many steps in one call of a graph."""

    def __init__(self, model: Model, settings: Training) -> None:
        self.model = model
        self.engine = model.engine if device() == "CPU" else f"{model.engine} on {device()}"
        self.named = model.named_weights()
        kind = FusedOptimizer if model.engine == "fused" else StockOptimizer
        self.learning = {name: weight for name, weight in self.named.items() if weight.trainable}
        self.optimizer = kind(settings, self.learning)
        self.carried = model.first_state()
        self._graph: Any = None  # traced once the first batches have shown their types

    def train(
        self, batches: Sequence[Batch], rates: np.ndarray, fresh: bool
    ) -> tuple[float, float]:
        parts = [_Stacked.of(arrays) for arrays in zip(*batches, strict=True)]
        carried = self.model.first_state() if fresh else self.carried
        with self.optimizer.running():
            self._graph = self._graph or self._trace(parts)
            total, count, self.carried = self._graph(parts, tf.constant(rates, tf.float32), carried)
        return float(total), float(count)

    def _trace(self, parts: list[_Stacked]) -> Any:
        specs, carried = [x.spec() for x in parts], [tf.TensorSpec(x.shape) for x in self.carried]
        steps = tf.function(self._steps, autograph=False)
        return steps.get_concrete_function(specs, tf.TensorSpec([None]), carried)

    def _steps(self, parts: list[_Stacked], rates: Tensor, carried: list[Tensor]) -> Any:
        def step(number: Tensor, total: Tensor, count: Tensor, carried: list[Tensor]) -> Any:
            batch = [part.batch(number) for part in parts]
            with tf.GradientTape() as tape:
                loss, terms, after = self.model.batch_loss(batch, carried)
                terms = tf.cast(terms, tf.float32)
                mean = loss / terms
            weights = [weight.value for weight in self.learning.values()]
            gradients = tape.gradient(mean, weights, unconnected_gradients="zero")
            self.optimizer.apply(gradients, tf.gather(rates, number))
            after = [
                tf.ensure_shape(new, old.shape) for new, old in zip(after, carried, strict=True)
            ]
            return number + 1, total + loss, count + terms, after

        steps, start = tf.size(rates), (0, 0.0, 0.0, carried)
        return tf.while_loop(lambda n, *_: n < steps, step, start, parallel_iterations=1)[1:]

    def weights(self) -> Arrays:
        return {name: np.array(weight.numpy()) for name, weight in self.named.items()}

    def state(self) -> Arrays:
        values = [variable.numpy() for variable in self.model.variables] + self.optimizer.state()
        return {str(number): value for number, value in enumerate(values)}

    def restore(self, state: Arrays) -> None:
        values, variables = list(state.values()), self.model.variables
        for variable, value in zip(variables, values, strict=False):
            _assign(variable, value)
        self.optimizer.restore(values[len(variables) :])
