"""The matrix product in float32.

A time step multiplies matrices so small that a BLAS call spends much of its time copying them.
This one works in place. Each result is also summed in one fixed order, so its bits depend neither
on the other rows of the batch nor on the number of threads.
"""

from typing import Any

import numpy as np
from numba import types

from pipeline.nets.kernels.compiler import inline, kernel
from pipeline.nets.kernels.simd import LANES, strip
from pipeline.nets.kernels.tiles import PANEL, float_panel
from pipeline.nets.unsafe import UNCOUNTED

DEPTH = 256  # terms summed in one visit, so that a panel of `b` stays in cache

Matrix = types.Array(types.float32, 2, "A", readonly=True)
Output = types.Array(types.float32, 2, "A")


@kernel
def empty(rows: int, columns: int) -> np.ndarray:
    """An uninitialised matrix that starts on a cache line."""
    block = np.empty(rows * columns + 16, np.float32)
    skip = -np.int64(block.ctypes.data) % 64 // 4
    return block[skip : skip + rows * columns].reshape(rows, columns)


@kernel
def spaced(rows: int, columns: int) -> np.ndarray:
    """As `empty`, with rows an odd number of cache lines apart, so that they evict none other."""
    return empty(rows, ((columns + 15) // 16 | 1) * 16)[:, :columns]


@kernel
def zeros(rows: int, columns: int) -> np.ndarray:
    matrix: np.ndarray = empty(rows, columns)
    matrix.reshape(-1).fill(0)
    return matrix


@inline
def copy_row(source: Any, row: int, target: Any, to: int) -> None:
    width = source.shape[1]
    for column in range(0, width, LANES):
        strip(target, to, column, width)[0] = strip(source, row, column, width)[0]


@kernel
def transposed(matrix: np.ndarray) -> np.ndarray:
    rows, columns = matrix.shape
    result: np.ndarray = spaced(columns, rows)
    for top in range(0, rows, 16):
        for column in range(columns):
            for row in range(top, min(top + 16, rows)):
                result[np.uint64(column), np.uint64(row)] = matrix[
                    np.uint64(row), np.uint64(column)
                ]
    return result


@inline
def step_product(a: Any, b: Any, start: Any, out: Any, turn: int) -> None:
    """out = start + a @ b, where `b` fits in cache.

    `a` may have any strides; the rows of the others are contiguous. `start` is one row (a bias)
    or one for each row of `out` (`out` itself accumulates). An odd `turn` goes from right to left,
    and so begins with the columns of `b` that the turn before left in the nearest cache.
    """
    last = (out.shape[1] - 1) // PANEL
    for visit in range(last + 1):
        float_panel(a, b, start, out, PANEL * (last - visit if turn % 2 else visit))


def _small(a: Any, b: Any, start: Any, out: Any) -> None:
    """As `step_product`, compiled once for the callers that can afford a call."""
    step_product(a, b, start, out, 0)


small_product = kernel(_small, types.void(Matrix, Matrix, Matrix, Output), **UNCOUNTED)


def _large(a: Any, b: Any, start: Any, out: Any) -> None:
    """As `small_product`, for any size: it goes through blocks that fit in cache."""
    count, depth = a.shape
    if count < 24 or depth == 0:
        small_product(a, b, start, out)
        return
    packed = empty(min(depth, DEPTH), PANEL)
    for first in range(0, depth, DEPTH):
        terms = min(DEPTH, depth - first)
        for top in range(0, count, 384):
            rows = slice(top, top + 384)
            for left in range(0, out.shape[1], PANEL):
                columns = slice(left, left + PANEL)
                source, target = b[first : first + terms, columns], out[rows, columns]
                for term in range(terms):
                    copy_row(source, term, packed, term)
                begin = start[:, columns] if len(start) == 1 else start[rows, columns]
                block = a[rows, first : first + terms]
                if first == 0:
                    small_product(block, packed[:terms], begin, target)
                else:
                    small_product(block, packed[:terms], target, target)


product = kernel(_large, types.void(Matrix, Matrix, Matrix, Output))


@kernel
def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a[n] @ b[n] for each n."""
    out, nothing = np.empty((len(a), a.shape[1], b.shape[2]), np.float32), zeros(1, b.shape[2])
    for n in range(len(a)):
        small_product(a[n], b[n], nothing, out[n])
    return out


@kernel
def aligned(matrix: np.ndarray) -> np.ndarray:
    """A copy, laid out as `spaced` does it."""
    copy: np.ndarray = spaced(matrix.shape[0], matrix.shape[1])
    for row in range(len(matrix)):
        copy_row(matrix, row, copy, row)
    return copy
