"""The cells: each is its step and that step's derivative, on one vector of units.

A gated step has two halves, its gates and then its new state, and the time loop takes all texts
through the first before the second. In one piece, the processor would wait for each tanh in turn.

Every argument is a strip (see `simd`), whose planes follow Keras's gate order:

    x       the input's share of each gate, x W + b
    z       the state's share, h U (for a GRU, plus its second bias); then what the gates hand on
    state   h, then an LSTM's c; updated in place
    kept    what the derivative needs
    before  the state that the step started from
    d       the loss's gradient for the state. The derivative leaves in it the part that reaches
            the earlier state directly; the time loop adds the part that goes through U.
    dx, dz  the gradients for x (added to) and z (overwritten)
"""

from typing import Any, NamedTuple

from pipeline.nets.kernels.activations import sigmoid, tanh
from pipeline.nets.kernels.compiler import inline
from pipeline.nets.kernels.simd import if_less

Strip = Any
Constants = tuple[tuple[int, ...], ...]
TANH, RELU, SIGMOID, SIMPLE_GRU, GRU, LSTM = range(6)


class Cell(NamedTuple):
    """A cell's number in the kernels, and how many planes its state and `kept` have."""

    code: int
    states: int
    kept: int

    def constants(self) -> Constants:
        """Each number as a tuple's length, which Numba knows as it compiles.

        A cell so gets a time loop of its own, with no branch and no register spent on the others.
        """
        return tuple((0,) * number for number in self)


CELLS = {
    "tanh": Cell(TANH, 1, 1),
    "relu": Cell(RELU, 1, 1),
    "sigmoid": Cell(SIGMOID, 1, 1),
    "simple_gru": Cell(SIMPLE_GRU, 1, 2),
    "gru": Cell(GRU, 1, 4),
    "lstm": Cell(LSTM, 2, 4),
}


@inline
def elman(code: int, x: Strip, z: Strip, state: Strip, kept: Strip) -> None:
    a = x[0] + z[0]
    h = tanh(a) if code == TANH else sigmoid(a) if code == SIGMOID else if_less(a, 0.0, 0.0, a)
    state[0] = kept[0] = h


@inline
def elman_back(code: int, kept: Strip, d: Strip, dx: Strip, dz: Strip) -> None:
    h = kept[0]
    if code == RELU:
        da = if_less(0.0, h, d[0], 0.0)
    else:
        da = d[0] * (1 - h * h if code == TANH else h * (1 - h))
    dz[0], dx[0], d[0] = da, dx[0] + da, 0.0


@inline
def simple_gru_gates(x: Strip, z: Strip, kept: Strip) -> None:
    u = sigmoid(x[0] + z[0])
    z[0], z[1], kept[0] = u, x[1] + z[1], u


@inline
def simple_gru_back(kept: Strip, before: Strip, d: Strip, dx: Strip, dz: Strip) -> None:
    u, c, dh = kept[0], kept[1], d[0]
    du = dh * (before[0] - c) * u * (1 - u)
    dc = dh * (1 - u) * (1 - c * c)
    dz[0], dz[1], d[0] = du, dc, dh * u
    dx[0], dx[1] = dx[0] + du, dx[1] + dc


@inline
def gru_gates(x: Strip, z: Strip, kept: Strip) -> None:
    u, r, recalled = sigmoid(x[0] + z[0]), sigmoid(x[1] + z[1]), z[2]
    z[0], z[1] = u, x[2] + r * recalled
    kept[0], kept[2], kept[3] = u, r, recalled


@inline
def gru(z: Strip, state: Strip, kept: Strip) -> None:
    """With or without a reset gate."""
    u, c = z[0], tanh(z[1])
    state[0], kept[1] = u * state[0] + (1 - u) * c, c


@inline
def gru_back(kept: Strip, before: Strip, d: Strip, dx: Strip, dz: Strip) -> None:
    u, c, r, recalled, dh = kept[0], kept[1], kept[2], kept[3], d[0]
    du = dh * (before[0] - c) * u * (1 - u)
    dc = dh * (1 - u) * (1 - c * c)
    dr = dc * recalled * r * (1 - r)
    dz[0], dz[1], dz[2], d[0] = du, dr, dc * r, dh * u
    dx[0], dx[1], dx[2] = dx[0] + du, dx[1] + dr, dx[2] + dc


@inline
def lstm_gates(x: Strip, z: Strip, state: Strip, kept: Strip) -> None:
    i, f, o = sigmoid(x[0] + z[0]), sigmoid(x[1] + z[1]), sigmoid(x[3] + z[3])
    g = tanh(x[2] + z[2])
    state[1], z[0] = f * state[1] + i * g, o
    kept[0], kept[1], kept[2], kept[3] = i, f, g, o


@inline
def lstm(z: Strip, state: Strip) -> None:
    o, c = z[0], state[1]
    state[0] = o * tanh(c)


@inline
def lstm_back(kept: Strip, before: Strip, d: Strip, dx: Strip, dz: Strip) -> None:
    i, f, g, o, dh = kept[0], kept[1], kept[2], kept[3], d[0]
    squashed = tanh(f * before[1] + i * g)
    dc = d[1] + dh * o * (1 - squashed * squashed)
    di, df = dc * g * i * (1 - i), dc * before[1] * f * (1 - f)
    dg, do = dc * i * (1 - g * g), dh * squashed * o * (1 - o)
    dz[0], dz[1], dz[2], dz[3] = di, df, dg, do
    dx[0], dx[1], dx[2], dx[3] = dx[0] + di, dx[1] + df, dx[2] + dg, dx[3] + do
    d[0], d[1] = 0.0, dc * f


@inline
def begin_step(code: int, x: Strip, z: Strip, state: Strip, kept: Strip) -> None:
    if code == LSTM:
        lstm_gates(x, z, state, kept)
    elif code == GRU:
        gru_gates(x, z, kept)
    elif code == SIMPLE_GRU:
        simple_gru_gates(x, z, kept)
    else:
        elman(code, x, z, state, kept)


@inline
def finish_step(code: int, z: Strip, state: Strip, kept: Strip) -> None:
    if code == LSTM:
        lstm(z, state)
    elif code in (GRU, SIMPLE_GRU):
        gru(z, state, kept)


@inline
def step_back(code: int, kept: Strip, before: Strip, d: Strip, dx: Strip, dz: Strip) -> None:
    if code == LSTM:
        lstm_back(kept, before, d, dx, dz)
    elif code == GRU:
        gru_back(kept, before, d, dx, dz)
    elif code == SIMPLE_GRU:
        simple_gru_back(kept, before, d, dx, dz)
    else:
        elman_back(code, kept, d, dx, dz)
