"""A step's update: Keras's optimiser, or on the fused engine the same sums in one kernel."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from pipeline.nets.backend import keras, tf
from pipeline.nets.kernels import optimizer
from pipeline.nets.kernels.matmul import zeros
from pipeline.training.settings import Training

Tensor = Any


def _decays(name: str) -> bool:
    """Biases do not: one of them holds the simplified GRU's reset gate open."""
    return not name.endswith("bias")


class StockOptimizer:
    def __init__(self, settings: Training, weights: dict[str, Any]) -> None:
        kind = keras.optimizers.Adam if settings.optimizer == "adam" else keras.optimizers.SGD
        self.keras = kind(global_clipnorm=settings.clip, weight_decay=settings.weight_decay or None)
        self.keras.exclude_from_weight_decay(
            [w for name, w in weights.items() if not _decays(name)]
        )
        self.keras.build(list(weights.values()))
        self._apply = tf.function(self._step, autograph=False, jit_compile=True)

    def running(self) -> Any:
        return nullcontext()

    def apply(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        self._apply([tf.convert_to_tensor(gradient) for gradient in gradients], rate)

    def _step(self, gradients: list[Tensor], rate: Tensor) -> None:
        self.keras.learning_rate = rate
        self.keras.apply(gradients)

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self.keras.variables]

    def restore(self, state: Sequence[np.ndarray]) -> None:
        self.keras.set_weights(state)


class FusedOptimizer:
    """Writes straight into the variables' memory.

    TensorFlow's own update makes several passes over the embedding, after spreading its gradient
    out to full size. For a small model, launching it costs as much as the recurrence.
    """

    def __init__(self, settings: Training, weights: dict[str, Any]) -> None:
        self.settings, self.variables = settings, list(weights.values())
        self.decay = [settings.weight_decay * _decays(name) for name in weights]
        planes = 2 if settings.optimizer == "adam" else 0
        self.moments = [zeros(planes, int(np.prod(w.shape))) for w in self.variables]
        self.steps = 0
        self._views: list[np.ndarray] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """The steps go inside this."""

        def addresses(tensors: list[Tensor]) -> list[int]:
            return [np.asarray(memoryview(tensor)).ctypes.data for tensor in tensors]

        held = [variable.value.value() for variable in self.variables]
        self._views = [
            np.frombuffer((ctypes.c_float * m.shape[1]).from_address(address), np.float32)[None]
            for address, m in zip(addresses(held), self.moments, strict=True)
        ]
        # Handing a step's many small operations between threads costs more than they do.
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
            yield
        if addresses(held) != addresses([variable.value.value() for variable in self.variables]):
            raise RuntimeError(
                "TensorFlow moved a weight. Read it with `Inputs.embedded` or `rows_of`."
            )

    def apply(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        # An embedding's gradient comes as a few rows. It is added into zeros that are kept.
        sparse = [n for n, g in enumerate(gradients) if isinstance(g, tf.IndexedSlices)]
        totals = [zeros(*self.variables[n].shape) for n in sparse]

        def update(rate: np.ndarray, *arrays: np.ndarray) -> None:
            dense, places = list(arrays[: len(gradients)]), arrays[len(gradients) :]
            for n, total, ids in zip(sparse, totals, places, strict=True):
                optimizer.add_rows(total, ids, dense[n])
                dense[n] = total
            self._step([gradient.reshape(1, -1) for gradient in dense], float(rate))
            for total, ids in zip(totals, places, strict=True):
                total[ids] = 0

        values = [g.values if n in sparse else g for n, g in enumerate(gradients)]
        tf.numpy_function(update, [rate, *values, *(gradients[n].indices for n in sparse)], [])

    def _step(self, gradients: list[np.ndarray], rate: float) -> None:
        self.steps += 1
        scale, clip = 1.0, self.settings.clip
        if clip:
            scale = clip / max(sum(float(np.vdot(g, g)) for g in gradients) ** 0.5, clip)
        unbiased = rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for weight, gradient, moments, decay in zip(
            self._views, gradients, self.moments, self.decay, strict=True
        ):
            if len(moments):
                optimizer.adam(weight, gradient, moments, scale, unbiased, 1 - rate * decay)
            else:
                optimizer.sgd(weight, gradient, scale * rate, 1 - rate * decay)

    def state(self) -> list[np.ndarray]:
        return [np.array(self.steps), *self.moments]

    def restore(self, state: Sequence[np.ndarray]) -> None:
        self.steps = int(state[0])
        for moments, saved in zip(self.moments, state[1:], strict=True):
            moments[...] = saved
