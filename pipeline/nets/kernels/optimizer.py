"""Keras's Adam and SGD as single passes over a weight, in place.

A gradient is some rows and `slots`, which gives each row of the weight its row of the gradient, or
-1 where the gradient is zero. An embedding's gradient is so never spread out to full size.
"""

from typing import Any

import numpy as np

from pipeline.nets.kernels.compiler import kernel
from pipeline.nets.kernels.matmul import copy_row, empty
from pipeline.nets.kernels.simd import LANES, if_less, prefetch, square_root, strip


@kernel
def merge_rows(ids: np.ndarray, rows: np.ndarray, size: int) -> Any:
    """Add up the rows that have the same id. Returns them and the slots."""
    slots, merged = np.full(size, -1, np.int32), empty(rows.shape[0], rows.shape[1])
    used, width = 0, rows.shape[1]
    for row, place in enumerate(ids):
        if not 0 <= place < size:
            raise IndexError("a token id is outside the model's vocabulary")
        if slots[place] < 0:
            slots[place] = used
            copy_row(rows, row, merged, used)
            used += 1
        else:
            for at in range(0, width, LANES):
                total = strip(merged, slots[place], at, width)
                total[0] = total[0] + strip(rows, row, at, width)[0]
    return merged[:used], slots


@kernel
def update(
    weight: np.ndarray,
    gradient: np.ndarray,
    slots: np.ndarray,
    moments: np.ndarray,
    scale: float,
    rate: float,
    keep: float,
) -> None:
    """Adam, whose two moments lie side by side in each row of `moments`; or without any, SGD.

    `scale` clips the gradient, `rate` includes Adam's bias correction, and `keep` is the decay.
    """
    width = weight.shape[1]
    for row, slot in enumerate(slots):
        soon = min(row + 16, len(slots) - 1)
        prefetch(weight, soon)
        prefetch(moments, soon)
        prefetch(gradient, max(slots[soon], 0))
        factor = np.float32(scale if slot >= 0 else 0)
        for at in range(0, width, LANES):
            w = strip(weight, row, at, width)
            step = factor * strip(gradient, max(slot, 0), at, width)[0]
            if moments.shape[1]:
                m = strip(moments, row, at, width)
                mean, square = m[0] + 0.1 * (step - m[0]), m[1] + 0.001 * (step * step - m[1])
                # A rare word's moments would decay into subnormal numbers, which are slow.
                m[0] = if_less(abs(mean), 1e-30, 0.0, mean)
                m[1] = if_less(square, 1e-34, 0.0, square)
                step = mean / (square_root(square) + 1e-7)
            w[0] = keep * w[0] - rate * step
