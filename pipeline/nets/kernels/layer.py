"""One recurrent layer on NumPy arrays: input projection, one or two directions, and gradients."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pipeline.nets.kernels import rounded, scan
from pipeline.nets.kernels.cells import CELLS
from pipeline.nets.kernels.dense import affine, affine_back
from pipeline.nets.kernels.matmul import aligned, empty, zeros
from pipeline.runtime import cores


class Direction(NamedTuple):
    kernel: np.ndarray
    recurrent: np.ndarray
    codes: np.ndarray  # of `recurrent`, if its products are in integers
    bias: np.ndarray
    recurrent_bias: np.ndarray


class Trace(NamedTuple):
    """What a training pass keeps for its derivative."""

    rows: np.ndarray | None
    places: np.ndarray  # the index
    readout: str
    directions: list[Any]


class Layer:
    """`weights` are Keras's: kernel, recurrent kernel and bias, forward and then backward.

    Inputs come as `rows`, the distinct input vectors, and an `index` (B, T) into them that is
    negative where masked. `rows=None` means one-hot: the index then names rows of the kernel.
    States have shape (directions, B, states * H), with an LSTM's c after its h.

    A wide layer that is `training` rounds the factors of all its products (see `rounded`). A saved
    one does so only for a recurrent kernel that was saved rounded, and so loses none of its bits.
    """

    def __init__(self, cell: str, weights: Sequence[np.ndarray], training: bool = False) -> None:
        self.training = training
        self.rounds = training and rounded.is_worthwhile(weights[1])
        self.cell, self.codes, self.units = cell, CELLS[cell].constants(), len(weights[1])
        self.directions = [
            self._direction(*weights[at : at + 3]) for at in range(0, len(weights), 3)
        ]

    def _direction(self, kernel: np.ndarray, recurrent: np.ndarray, bias: np.ndarray) -> Direction:
        in_integers = self.rounds or (
            rounded.is_worthwhile(recurrent)
            and np.array_equal(recurrent, rounded.as_rounded(recurrent))
        )
        if bias.ndim == 1:  # only a GRU has a second bias, on the state's side
            biases = np.zeros((2, len(bias)), np.float32)
            biases[0], bias = bias, biases
        if self.cell == "simple_gru":  # stored as a GRU; the reset gate's columns are not computed
            reset = slice(self.units, 2 * self.units)
            kernel, recurrent, bias = (np.delete(w, reset, 1) for w in (kernel, recurrent, bias))
        kernel, recurrent, bias = map(np.ascontiguousarray, (kernel, recurrent, bias))
        codes = rounded.encode(recurrent, in_integers)
        return Direction(kernel, aligned(recurrent), codes, bias[:1], bias[1:])

    def project(self, rows: np.ndarray | None) -> list[np.ndarray]:
        """x W + b for every row, per direction."""
        if rows is None:
            return [np.add(d.kernel, d.bias, out=empty(*d.kernel.shape)) for d in self.directions]
        jobs = [partial(affine, rows, d.kernel, d.bias, self.rounds) for d in self.directions]
        return cores.spread(jobs, len(rows))

    def scan(
        self,
        projected: list[np.ndarray],
        index: np.ndarray,
        state: np.ndarray | None,
        readout: str,
    ) -> tuple[np.ndarray, np.ndarray, list[Any]]:
        """Return the outputs (B * T or B, directions * H), the final state and the traces."""
        count, mode = len(self.directions), scan.READOUTS[readout]
        shape = (count, len(index), CELLS[self.cell].states * self.units)
        if state is not None and state.shape != shape:
            raise ValueError(f"the initial state has shape {state.shape}, not {shape}")
        state = np.zeros(shape, np.float32) if state is None else state.copy()
        outputs = zeros(index.size if mode == scan.SEQUENCE else len(index), count * self.units)
        jobs = [
            partial(
                scan.forward,
                *(self.codes, mode, way == 1, projected[way], index, d.recurrent, d.codes),
                *(d.recurrent_bias, state[way], outputs, self.training),
            )
            for way, d in enumerate(self.directions)
        ]
        return outputs, state, cores.spread(jobs, index.size)

    def forward(
        self, rows: np.ndarray | None, index: np.ndarray, state: np.ndarray | None, readout: str
    ) -> tuple[np.ndarray, np.ndarray, Trace]:
        outputs, state, traces = self.scan(self.project(rows), index, state, readout)
        return outputs, state, Trace(rows, index, readout, traces)

    def backward(
        self, trace: Trace, d_outputs: np.ndarray, d_state: np.ndarray, fixed_rows: bool = False
    ) -> tuple[np.ndarray | None, np.ndarray, list[np.ndarray]]:
        """Return the gradients for the rows (unless they are fixed), the state and the weights."""
        d_state = d_state.copy()
        jobs = [
            partial(self._backward, way, trace, d_outputs, d_state[way], fixed_rows)
            for way in range(len(self.directions))
        ]
        (d_rows, d_weights), *others = cores.spread(jobs, trace.places.size)
        for d_more, more in others:
            d_weights += more
            if d_rows is not None:
                d_rows += d_more
        return d_rows, d_state, d_weights

    def _backward(
        self, way: int, trace: Trace, d_outputs: np.ndarray, d_state: np.ndarray, fixed_rows: bool
    ) -> tuple[np.ndarray | None, list[np.ndarray]]:
        rows, (kernel, recurrent, *_) = trace.rows, self.directions[way]
        is_gru, gates = self.cell.endswith("gru"), kernel.shape[1]
        d_projected = zeros(len(kernel if rows is None else rows), gates)
        d_recurrent, d_recurrent_bias = scan.backward(
            *(self.codes, scan.READOUTS[trace.readout], way == 1, trace.directions[way]),
            *(trace.places, recurrent, self.rounds, is_gru, d_outputs, d_state, d_projected),
        )
        d_rows = None
        if rows is None:
            d_kernel, d_bias = d_projected, d_projected.sum(axis=0, keepdims=True)
        else:
            d_rows, d_kernel, d_bias = affine_back(
                rows, kernel, d_projected, self.rounds, fixed_rows
            )
        d_bias = np.concatenate([d_bias, d_recurrent_bias]) if is_gru else d_bias[0]
        d_weights = [d_kernel, d_recurrent, d_bias]
        if self.cell == "simple_gru":
            d_weights = [np.insert(d, [self.units] * self.units, 0, axis=1) for d in d_weights]
        return d_rows, d_weights
