"""A dense layer and its derivative. `rounds` lets the products run in integers (see `rounded`)."""

from typing import Any

import numpy as np

from pipeline.nets.kernels.compiler import kernel
from pipeline.nets.kernels.matmul import empty, transposed, zeros
from pipeline.nets.kernels.rounded import product
from pipeline.nets.kernels.simd import LANES, strip


@kernel
def affine(rows: np.ndarray, weight: np.ndarray, bias: np.ndarray, rounds: bool) -> np.ndarray:
    """rows @ weight + bias, where the bias has shape (1, columns)."""
    out: np.ndarray = empty(len(rows), weight.shape[1])
    product(rows, weight, bias, out, rounds)
    return out


@kernel
def affine_back(
    rows: np.ndarray, weight: np.ndarray, d: np.ndarray, rounds: bool, fixed_rows: bool
) -> Any:
    """The gradients for the rows (none of them, if they are fixed), the weight and the bias."""
    features, columns = weight.shape
    d_rows, d_weight = empty(0 if fixed_rows else len(rows), features), empty(features, columns)
    if not fixed_rows:
        product(d, transposed(weight), zeros(1, features), d_rows, rounds)
    d_bias = zeros(1, columns)
    product(rows.T, d, d_bias, d_weight, rounds)
    for row in range(len(d)):
        for at in range(0, columns, LANES):
            total = strip(d_bias, 0, at, columns)
            total[0] = total[0] + strip(d, row, at, columns)[0]
    return d_rows, d_weight, d_bias
