"""Matrix products in 16-bit integers, which take half the instructions and bytes of float32.

The shared axis is cut into blocks of DEPTH terms. Within a block, each row of the left factor and
each column of the right one is rounded to whole multiples of a scale of its own:

    left    its largest number becomes 32,767
    right   its absolute values add up to at most 65,535, so no sum can leave 32 bits

The left factor so keeps 15 bits, and the right one 8 or more, much as bfloat16 does. Sums of
integers are exact, so every processor gives the same bits, and no row depends on another.

An encoded row or column is its scale, and then lanes that hold two terms each: one from the first
half of the block and one from the second.
"""

from typing import Any

import numpy as np
from numba import types

from pipeline.nets.kernels import matmul
from pipeline.nets.kernels.compiler import inline, kernel
from pipeline.nets.kernels.matmul import Matrix, Output, empty, zeros
from pipeline.nets.kernels.simd import LANES, larger, largest, pair, power_below, strip
from pipeline.nets.kernels.tiles import PANEL, integer_panel
from pipeline.nets.unsafe import UNCOUNTED

DEPTH = 256
ROWS = 96  # of the left factor, encoded at a time
WORTH_ROUNDING = 8192  # numbers in a weight; below that, encoding costs what it saves
THIN = 24  # and so it does in a product with a side shorter than this
LEFT_LIMIT, RIGHT_LIMIT = 32_767, 65_535 - DEPTH // 2  # rounding adds up to a half to each term
TINY = 1e-12  # the least size of a row or column, which keeps slow subnormal numbers out
WHOLE = 1.5 * 2**23  # adding it rounds a float32, and leaves that integer in its lowest bits

Codes = types.Array(types.float32, 4, "C")  # of a right factor: blocks, panels, 1 + pairs, PANEL


@inline
def _pairs(terms: int) -> int:
    return (terms + 1) // 2


@inline
def _encode_rows(block: Any, codes: Any) -> None:
    terms = block.shape[1]
    half, pairs = _pairs(terms), codes[:, 1:]
    for row in range(len(block)):
        peaks = larger(strip(block, row, 0, terms)[0], TINY)
        for at in range(LANES, terms, LANES):
            peaks = larger(strip(block, row, at, terms)[0], peaks)
        peak = largest(peaks)
        codes[row, 0], inverse = peak / np.float32(LEFT_LIMIT), np.float32(LEFT_LIMIT) / peak
        for at in range(0, half, LANES):
            low, high = strip(block, row, at, half)[0], strip(block, row, half + at, terms)[0]
            strip(pairs, row, at, half)[0] = pair(low * inverse + WHOLE, high * inverse + WHOLE)


@kernel
def _encode_columns(block: np.ndarray, codes: np.ndarray, is_left: bool) -> None:
    """Into `codes` (panels, 1 + pairs, PANEL)."""
    terms, width = block.shape
    half, sizes = _pairs(terms), zeros(2, width)
    for term in range(terms):
        for at in range(0, width, LANES):
            x, size = strip(block, term, at, width)[0], strip(sizes, 0, at, width)
            size[0], size[1] = larger(x, size[0]), size[1] + abs(x)
    for at in range(0, width, LANES):
        size = strip(sizes, 0, at, width)
        peak = larger(size[0], TINY)
        if is_left:
            scale = peak / LEFT_LIMIT
        else:  # counting the peak twice keeps it within 16 bits; `peak - peak` keeps a NaN
            scale = 2 * power_below((size[1] + peak) / RIGHT_LIMIT) + (peak - peak)
        strip(codes[at // PANEL], 0, at % PANEL, PANEL)[0], size[0] = scale, 1 / scale
    for term in range(half):
        other = min(half + term, terms - 1)
        present = np.float32(half + term < terms)
        for at in range(0, width, LANES):
            inverse = strip(sizes, 0, at, width)[0]
            low = strip(block, term, at, width)[0] * inverse + WHOLE
            high = strip(block, other, at, width)[0] * (inverse * present) + WHOLE
            strip(codes[at // PANEL], 1 + term, at % PANEL, PANEL)[0] = pair(low, high)


@kernel
def _room(depth: int, width: int) -> np.ndarray:
    shape = -(-depth // DEPTH), -(-width // PANEL), 1 + _pairs(min(depth, DEPTH)), PANEL
    room: np.ndarray = empty(shape[0] * shape[1] * shape[2], PANEL)
    return room.reshape(shape)


def _encode(b: Any, wanted: bool) -> np.ndarray:
    """A right factor's codes, for `multiply`. There are none unless they are `wanted`."""
    codes: np.ndarray = _room(len(b) if wanted else 0, b.shape[1])
    for block in range(len(codes)):
        _encode_columns(b[block * DEPTH : (block + 1) * DEPTH], codes[block], False)
    return codes


encode = kernel(_encode, Codes(Matrix, types.boolean))


def _add_block(a: Any, b: Any, start: Any, out: Any, turn: int) -> None:
    """For encoded factors. `matmul.step_product` explains `turn`."""
    for visit in range(len(b)):
        panel = len(b) - 1 - visit if turn % 2 else visit
        integer_panel(a, b[panel], start, out, panel * PANEL)


_add = kernel(
    _add_block,
    types.void(Matrix, types.Array(types.float32, 3, "C"), Matrix, Output, types.int64),
    **UNCOUNTED,
)


@kernel
def workspace() -> np.ndarray:
    """Where `multiply` encodes its left factor."""
    room: np.ndarray = empty(ROWS, DEPTH // 2 + 16)
    return room


def _multiply(a: Any, codes: Any, start: Any, out: Any, turn: int, room: Any) -> None:
    """out = start + a @ b, for contiguous rows. `start` is one row, or one for each of `out`."""
    for top in range(0, len(a), ROWS):
        target = out[top : top + ROWS]
        begin = start if len(start) == 1 else start[top : top + ROWS]
        for block in range(len(codes)):
            part = a[top : top + ROWS, block * DEPTH : (block + 1) * DEPTH]
            _encode_rows(part, room)
            _add(room[:, : 1 + _pairs(part.shape[1])], codes[block], begin, target, turn)
            begin = target


multiply = kernel(
    _multiply,
    types.void(Matrix, Codes, Matrix, Output, types.int64, types.Array(types.float32, 2, "C")),
    **UNCOUNTED,
)


def _product(a: Any, b: Any, start: Any, out: Any, rounds: bool) -> None:
    """`matmul.product`, which `rounds` unless it is too thin to gain. `a` may be transposed."""
    if not rounds or min(len(a), len(b), b.shape[1]) < THIN:
        matmul.product(a, b, start, out)
    elif a.strides[1] == a.itemsize:
        multiply(a, encode(b, True), start, out, 0, workspace())
    else:
        left, right = _room(min(len(b), DEPTH), len(a))[0], _room(DEPTH, b.shape[1])[0]
        for first in range(0, len(b), DEPTH):
            terms = slice(first, first + DEPTH)
            _encode_columns(a.T[terms], left, True)
            _encode_columns(b[terms], right, False)
            used = 1 + _pairs(len(b[terms]))
            for panel in range(len(left)):
                rows = slice(panel * PANEL, (panel + 1) * PANEL)
                begin = out[rows] if first else start if len(start) == 1 else start[rows]
                _add(left[panel, :used].T, right, begin, out[rows], panel)


product = kernel(_product, types.void(Matrix, Matrix, Matrix, Output, types.boolean))


def is_worthwhile(weight: np.ndarray) -> bool:
    return weight.size >= WORTH_ROUNDING


def as_rounded(b: np.ndarray) -> np.ndarray:
    """The numbers that a right factor's codes stand for. They encode to themselves."""
    while True:  # rounding can push a column's sum over its limit, and so double its scale
        codes = encode(b, True)
        scales = codes[:, :, 0].reshape(len(codes), -1)[np.arange(len(b)) // DEPTH, : b.shape[1]]
        b, before = np.rint(b / scales) * scales, b
        if np.array_equal(b, before, equal_nan=True):
            return b
