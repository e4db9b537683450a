"""Keras's Adam and SGD as single passes over a weight, in place. Arrays are flat, as (1, size)."""

import numpy as np

from pipeline.nets.kernels.compiler import kernel
from pipeline.nets.kernels.simd import LANES, if_less, square_root, strip


@kernel
def add_rows(total: np.ndarray, places: np.ndarray, rows: np.ndarray) -> None:
    width = total.shape[1]
    for row, place in enumerate(places):
        if not 0 <= place < len(total):
            raise IndexError("a token id is outside the model's vocabulary")
        for at in range(0, width, LANES):
            target = strip(total, place, at, width)
            target[0] = target[0] + strip(rows, row, at, width)[0]


@kernel
def sgd(weight: np.ndarray, gradient: np.ndarray, rate: float, keep: float) -> None:
    size = weight.shape[1]
    for at in range(0, size, LANES):
        w = strip(weight, 0, at, size)
        w[0] = keep * w[0] - rate * strip(gradient, 0, at, size)[0]


@kernel
def adam(
    weight: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    scale: float,
    rate: float,
    keep: float,
) -> None:
    """`scale` clips the gradient, `rate` includes the bias correction, and `keep` is the decay."""
    size = weight.shape[1]
    for at in range(0, size, LANES):
        w, m, v = (
            strip(weight, 0, at, size),
            strip(moments, 0, at, size),
            strip(moments, 1, at, size),
        )
        g = scale * strip(gradient, 0, at, size)[0]
        mean, square = m[0] + 0.1 * (g - m[0]), v[0] + 0.001 * (g * g - v[0])
        # A rare word's moments would decay into subnormal numbers, which are slow.
        m[0], v[0] = if_less(abs(mean), 1e-30, 0.0, mean), if_less(square, 1e-34, 0.0, square)
        w[0] = keep * w[0] - rate * mean / (square_root(square) + 1e-7)
