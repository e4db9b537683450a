"""A step's update: Keras's optimiser, or on the fused engine the same sums in one kernel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from pipeline.nets import unsafe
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
        unsafe.check_variables_are_writable(tf)
        self.settings, self.variables = settings, list(weights.values())
        self.decay = [settings.weight_decay * _decays(name) for name in weights]
        self.shapes = [(1, *w.shape)[-2:] for w in self.variables]
        planes = 2 if settings.optimizer == "adam" else 0
        self.moments = [zeros(rows, planes * width) for rows, width in self.shapes]
        self.every_row = [np.arange(rows, dtype=np.int32) for rows, _ in self.shapes]
        self.steps = 0
        self._held: list[Tensor] = []  # the memory behind the views
        self._views: list[np.ndarray] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """The steps go inside this."""
        assigned = self._follow_weights()
        # Handing a step's many small operations between threads costs more than they do.
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
            yield
        if assigned and self._follow_weights():  # a graph that moves one does so at once
            raise RuntimeError(
                "TensorFlow moved a weight. Read it with `Inputs.embedded` or `rows_of`."
            )

    def _follow_weights(self) -> bool:
        """Point the views at the weights' memory, and return whether that has moved."""
        now = [variable.value.value() for variable in self.variables]
        if moved := list(map(unsafe.address, now)) != [view.ctypes.data for view in self._views]:
            self._held, self._views = now, list(map(unsafe.writable_view, now, self.shapes))
        return moved

    def apply(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        sparse = [n for n, g in enumerate(gradients) if isinstance(g, tf.IndexedSlices)]

        def update(rate: np.ndarray, *arrays: np.ndarray) -> tuple[()]:
            unsafe.keep_thread_state()
            pairs = zip(arrays, self.shapes, strict=False)
            rows = [x.reshape(-1, width) for x, (_, width) in pairs]
            slots = list(self.every_row)
            for n, ids in zip(sparse, arrays[len(gradients) :], strict=True):
                rows[n], slots[n] = optimizer.merge_rows(ids, rows[n], len(slots[n]))
            self._step(rows, slots, float(rate))
            return ()

        values = [g.values if n in sparse else g for n, g in enumerate(gradients)]
        tf.numpy_function(update, [rate, *values, *(gradients[n].indices for n in sparse)], [])

    def _step(self, gradients: list[np.ndarray], slots: list[np.ndarray], rate: float) -> None:
        self.steps += 1
        scale, clip, size = 1.0, self.settings.clip, rate
        if clip:
            scale = clip / max(sum(float(np.vdot(g, g)) for g in gradients) ** 0.5, clip)
        if self.settings.optimizer == "adam":
            size *= (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for *arrays, decay in zip(
            self._views, gradients, slots, self.moments, self.decay, strict=True
        ):
            optimizer.update(*arrays, scale, size, 1 - rate * decay)

    def state(self) -> list[np.ndarray]:
        return [np.array(self.steps), *self.moments]

    def restore(self, state: Sequence[np.ndarray]) -> None:
        self.steps = int(state[0])
        for moments, saved in zip(self.moments, state[1:], strict=True):
            moments[...] = saved
