"""The time loop of one direction of one layer, forward and backward, for every cell.

Axes: B texts, T positions, H units, G = gates * H, P live positions in the batch.

The input is `projected`, one row of x W + b for each distinct input, and `index` (B, T), which
names each position's row, or is negative where the position is masked. Texts are walked longest
first, so the texts alive at a step are the leading rows and padding costs nothing.
"""

from typing import Any

import numpy as np

from pipeline.nets.kernels import rounded
from pipeline.nets.kernels.cells import Constants, begin_step, finish_step, step_back
from pipeline.nets.kernels.compiler import inline, kernel
from pipeline.nets.kernels.matmul import (
    copy_row,
    empty,
    small_product,
    spaced,
    step_product,
    transposed,
    zeros,
)
from pipeline.nets.kernels.simd import LANES, if_less, larger, prefetch, strip

SEQUENCE, LAST, MEAN, MAX = range(4)
READOUTS = {"sequence": SEQUENCE, "last": LAST, "mean": MEAN, "max": MAX}
VANISHED = 1e-25  # smaller gradients become zero before they turn subnormal, which is slow
AHEAD = 4  # rows between asking for memory and using it
NARROW = 16  # units up to which everything is in cache anyway
PENDING = 192  # positions gathered before their share of U's gradient is added


@kernel
def pack(index: np.ndarray, limit: int, backwards: bool) -> Any:
    """Return the texts in walking order, their lengths, where each step starts, and positions."""
    texts, width = index.shape
    lengths = np.zeros(texts, np.int64)
    for text in range(texts):
        highest = -1
        for time in range(width):
            lengths[text] += index[text, time] >= 0
            highest = max(highest, index[text, time])
        if highest >= limit:
            raise IndexError("a token id is outside the model's vocabulary")
    alive = np.zeros(width + 2, np.int64)  # alive[t] texts have at least t tokens
    for text in range(texts):
        alive[lengths[text]] += 1
    for time in range(width, -1, -1):
        alive[time] += alive[time + 1]
    starts = np.zeros(width + 1, np.int64)
    for time in range(width):
        starts[time + 1] = starts[time] + alive[time + 1]
    order, positions = np.empty(texts, np.int64), np.empty(starts[width], np.int64)
    for text in range(texts):
        row = alive[lengths[text] + 1]
        alive[lengths[text] + 1] += 1
        order[row], walked = text, 0
        for visit in range(width):
            time = width - 1 - visit if backwards else visit
            if index[text, time] >= 0:
                positions[starts[walked] + row] = text * width + time
                walked += 1
    return order, lengths, starts, positions


@inline
def _recall(
    state: Any, alive: int, depth: int, u: Any, codes: Any, bias: Any, z: Any, time: int, room: Any
) -> None:
    """z = h U + bias. Slicing is free here, and in `forward` would count references each step."""
    if len(codes) and depth:
        rounded.multiply(state[:alive, :depth], codes, bias, z[:alive], time, room)
    else:
        step_product(state[:alive, :depth], u, bias, z[:alive], time)


@inline
def _read_out(readout: int, time: int, h: Any, out: Any, peak_time: Any) -> None:
    if readout == MEAN:
        out[0] = out[0] + h
    elif readout == MAX and time > 0:
        peak = out[0]
        peak_time[0] = larger(if_less(peak, h, time, 0.0), peak_time[0])  # no masked store
        out[0] = if_less(h, peak, peak, h)  # this way round, a NaN wins
    else:
        out[0] = h


@kernel
def forward(
    cell: Constants,
    readout: int,
    backwards: bool,
    projected: np.ndarray,
    index: np.ndarray,
    recurrent: np.ndarray,
    codes: np.ndarray,
    recurrent_bias: np.ndarray,
    carried: np.ndarray,
    both_outputs: np.ndarray,
    training: bool,
) -> Any:
    """Advance `carried` (B, states * H) in place, and fill this direction's H output columns.

    `both_outputs` starts as zeros, with B * T rows for a whole sequence and otherwise B.
    The `codes` of `recurrent` take its place, if there are any (see `rounded`).
    With `training`, returns the trace that `backward` needs.
    """
    code, states, planes = len(cell[0]), len(cell[1]), len(cell[2])
    units, gates = recurrent.shape
    outputs = both_outputs[:, units:] if backwards else both_outputs[:, :units]
    order, lengths, starts, positions = pack(index, len(projected), backwards)
    texts, lookup = len(order), index.reshape(-1)
    before = empty(len(positions) if training else 0, states * units)
    kept = empty(len(positions) if training else 1, planes * units)
    state, z, peak_time = spaced(texts, states * units), spaced(texts, gates), zeros(texts, units)
    for row in range(texts):
        copy_row(carried, order[row], state, row)
    room, at_rest = rounded.workspace(), not carried.any()

    for time in range(len(starts) - 1):
        alive = starts[time + 1] - starts[time]
        depth = 0 if time == 0 and at_rest else units  # zeros need not be multiplied
        _recall(state, alive, depth, recurrent, codes, recurrent_bias, z, time, room)
        for row in range(alive):
            packed = starts[time] + row
            source, slot = lookup[positions[packed]], packed if training else 0
            if units > NARROW:
                soon = min(packed + AHEAD, len(positions) - 1)
                prefetch(projected, lookup[positions[soon]])
                if training:
                    prefetch(before, soon)
                    prefetch(kept, soon)
            if training:
                copy_row(state, row, before, packed)
            for unit in range(0, units, LANES):
                x, now = strip(projected, source, unit, units), strip(state, row, unit, units)
                begin_step(code, x, strip(z, row, unit, units), now, strip(kept, slot, unit, units))
        for row in range(alive):
            packed = starts[time] + row
            slot = packed if training else 0
            target = positions[packed] if readout == SEQUENCE else order[row]
            for unit in range(0, units, LANES):
                now = strip(state, row, unit, units)
                finish_step(code, strip(z, row, unit, units), now, strip(kept, slot, unit, units))
                if readout != LAST:
                    out = strip(outputs, target, unit, units)
                    _read_out(readout, time, now[0], out, strip(peak_time, row, unit, units))

    for row in range(texts):
        text = order[row]
        copy_row(state, row, carried, text)
        if readout == LAST:
            copy_row(state[:, :units], row, outputs, text)
        elif readout == MEAN:
            for unit in range(0, units, LANES):
                out = strip(outputs, text, unit, units)
                out[0] = out[0] / max(lengths[text], 1)
    return (order, lengths, starts, positions, before, kept, peak_time) if training else None


@kernel
def backward(
    cell: Constants,
    readout: int,
    backwards: bool,
    trace: Any,
    index: np.ndarray,
    recurrent: np.ndarray,
    rounds: bool,
    has_recurrent_bias: bool,
    d_both_outputs: np.ndarray,
    d_carried: np.ndarray,
    d_projected: np.ndarray,
) -> Any:
    """Take `d_carried` back to the start in place, add to `d_projected`, return dU and its bias."""
    code, states = len(cell[0]), len(cell[1])
    order, lengths, starts, positions, before, kept, peak_time = trace
    units, gates = recurrent.shape
    d_outputs = d_both_outputs[:, units:] if backwards else d_both_outputs[:, :units]
    texts, lookup, back = len(order), index.reshape(-1), transposed(recurrent)
    codes, room = rounded.encode(back, rounds), rounded.workspace()
    d_recurrent, d_bias = zeros(units, gates), zeros(1, gates)
    d, pending = spaced(texts, states * units), spaced(PENDING + texts, gates)
    ones = np.ones((1, len(pending)), np.float32)
    for row in range(texts):
        copy_row(d_carried, order[row], d, row)
        if readout == LAST:
            for unit in range(0, units, LANES):
                dh = strip(d, row, unit, units)
                dh[0] = dh[0] + strip(d_outputs, order[row], unit, units)[0]

    free = len(pending)  # filled from the end, so its rows line up with those of `before`
    for time in range(len(starts) - 2, -1, -1):
        alive = starts[time + 1] - starts[time]
        free -= alive
        for row in range(alive - 1, -1, -1):
            packed, text = starts[time] + row, order[row]
            if units > NARROW:
                soon = max(packed - AHEAD, 0)
                prefetch(d_projected, lookup[positions[soon]])
                prefetch(before, soon)
                prefetch(kept, soon)
            source = lookup[positions[packed]]
            for unit in range(0, units, LANES):
                now = strip(d, row, unit, units)
                total = now[0]
                if readout == SEQUENCE:
                    total += strip(d_outputs, positions[packed], unit, units)[0]
                elif readout == MEAN:
                    total += strip(d_outputs, text, unit, units)[0] / lengths[text]
                elif readout == MAX:
                    distance = abs(strip(peak_time, row, unit, units)[0] - time)
                    total += if_less(distance, 0.5, strip(d_outputs, text, unit, units)[0], 0.0)
                now[0] = if_less(abs(total), VANISHED, 0.0, total)
                if states == 2:
                    now[1] = if_less(abs(now[1]), VANISHED, 0.0, now[1])
                saved = strip(kept, packed, unit, units)
                earlier = strip(before, packed, unit, units)
                dx = strip(d_projected, source, unit, units)
                dz = strip(pending, free + row, unit, units)
                step_back(code, saved, earlier, now, dx, dz)
        d_hidden = d[:alive, :units]
        if rounds:
            rounded.multiply(pending[free : free + alive], codes, d_hidden, d_hidden, time, room)
        else:
            small_product(pending[free : free + alive], back, d_hidden, d_hidden)
        if free < texts or time == 0:
            count = len(pending) - free
            hidden = before[starts[time] : starts[time] + count, :units]
            rounded.product(hidden.T, pending[free:], d_recurrent, d_recurrent, rounds)
            if has_recurrent_bias:
                small_product(ones[:, :count], pending[free:], d_bias, d_bias)
            free = len(pending)

    for row in range(texts):
        copy_row(d, row, d_carried, order[row])
    return d_recurrent, d_bias
