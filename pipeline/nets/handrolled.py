"""A recurrent classifier in plain NumPy, forward and backward, written to be read.

    h[t] = tanh(x[t] W + h[t-1] U + b)        scores = read_out(h) V + c

Axes: T positions, B texts, D embedding features, H units, C outputs (one for two classes).
Arrays are time first. `index` (B, T) holds token ids, and is negative at masked positions.
The loss is the target's, such as `formulas.cross_entropy`.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from pipeline.nets.formulas import orthogonal

Arrays = dict[str, np.ndarray]
# The names of a saved SimpleRNN, so that either kind of model can run the other's weights.
E, V, C = "embedding", "head.kernel", "head.bias"
W, U, B = (f"recurrent.0.forward.{part}" for part in ("kernel", "recurrent_kernel", "bias"))


def glorot(rng: np.random.Generator, inputs: int, outputs: int) -> np.ndarray:
    """Keeps the variance of signals and of gradients about level through a layer."""
    limit = np.sqrt(6 / (inputs + outputs))
    return rng.uniform(-limit, limit, (inputs, outputs))


def initial_weights(rng: np.random.Generator, features: int, units: int, outputs: int) -> Arrays:
    """All but the embedding. For one-hot inputs, `features` is the size of the vocabulary."""
    weights = {
        W: glorot(rng, features, units),
        U: orthogonal(rng, units),
        B: np.zeros(units),
        V: glorot(rng, units, outputs),
        C: np.zeros(outputs),
    }
    return {name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()}


@dataclass
class Pass:
    """What the forward pass leaves for the backward pass."""

    tokens: np.ndarray  # the distinct ids of the batch
    places: np.ndarray  # (T, B): each position's place among them
    live: np.ndarray  # (T, B)
    x: np.ndarray  # (tokens, D), after dropout; the rows of W when one-hot
    x_kept: np.ndarray  # its dropout mask
    h: np.ndarray  # (T + 1, B, H), starting with the zero state
    summary: np.ndarray  # (B, H), before dropout
    summary_kept: np.ndarray
    scores: np.ndarray  # (B, C)


@dataclass
class HandRolledRNN:
    weights: Arrays
    readout: str = "last"
    dropout: float = 0.0
    truncate: int | None = None  # the gradient goes back this many positions from the last
    frozen: bool = False  # the embedding does not learn

    def forward(self, index: np.ndarray, rng: np.random.Generator | None = None) -> Pass:
        """With `rng`, dropout is on."""
        w, live = self.weights, index.T >= 0
        tokens, places = np.unique(np.maximum(index.T, 0), return_inverse=True)
        # A one-hot vector times a matrix is a row of the matrix, so no one-hot vector is built.
        x = w[E][tokens] if E in w else w[W][tokens]
        x_kept = self._dropout_mask(x, rng if E in w else None)
        x = x * x_kept
        from_input = (x @ w[W] if E in w else x) + w[B]

        h = np.zeros((len(live) + 1, len(index), len(w[U])), x.dtype)
        np.take(from_input, places, axis=0, out=h[1:], mode="clip")
        has_padding = np.any(~live, axis=1)
        for t, (before, now) in enumerate(pairwise(h)):
            now += np.dot(before, w[U])
            np.tanh(now, out=now)
            if has_padding[t]:  # padding leaves the state as it was
                np.copyto(now, before, where=~live[t, :, None])

        summary = self._read_out(h[1:], live)
        summary_kept = self._dropout_mask(summary, rng)
        scores = (summary * summary_kept) @ w[V] + w[C]
        return Pass(tokens, places, live, x, x_kept, h, summary, summary_kept, scores)

    def backward(self, run: Pass, d_scores: np.ndarray) -> Arrays:
        """Backpropagation through time: the gradient of every weight."""
        w = self.weights
        steps = len(run.live)
        units = len(self.weights[U])
        # `d` starts as the read-out's gradient for each h[t], and ends as that for tanh's argument.
        d = self._read_out_back(run, d_scores @ w[V].T * run.summary_kept)
        # Each text's own last `truncate` positions count, whichever side its padding is on.
        active = run.live & (run.live[::-1].cumsum(axis=0)[::-1] <= (self.truncate or steps))
        first = int(active.any(axis=1).argmax())
        d, h, active = d[first:], run.h[first:], active[first:]
        has_idle = np.any(~active, axis=1)

        back = np.ascontiguousarray(w[U].T)  # the chain rule goes back through the transpose
        from_later = np.zeros_like(h[0])
        for t in reversed(range(len(d))):
            d_h = d[t] + from_later
            np.multiply(d_h, 1 - h[t + 1] ** 2, out=d[t])
            from_later = np.dot(d[t], back)
            if has_idle[t]:  # the gradient passes over padding unchanged
                idle = ~active[t]
                d[t, idle], from_later[idle] = 0, d_h[idle]

        d = d.reshape(-1, units)
        # Add up the gradients of all the positions that hold the same token.
        where = (np.ones(len(d), d.dtype), run.places[first:].ravel(), np.arange(len(d) + 1))
        d_from_input = sparse.csc_array(where, shape=(len(run.tokens), len(d))) @ d
        gradients = {
            V: (run.summary * run.summary_kept).T @ d_scores,
            C: d_scores.sum(axis=0),
            U: h[:-1].reshape(-1, units).T @ d,
            B: d_from_input.sum(axis=0),
        }
        if E not in w:
            gradients[W] = np.zeros_like(w[W])
            gradients[W][run.tokens] = d_from_input
            return gradients
        if not self.frozen:
            gradients[E] = np.zeros_like(w[E])
            gradients[E][run.tokens] = d_from_input @ w[W].T * run.x_kept
        gradients[W] = run.x.T @ d_from_input
        return gradients

    def _read_out(self, h: np.ndarray, live: np.ndarray) -> np.ndarray:
        """One vector per text. An empty text gives zeros."""
        if self.readout == "last":
            return np.asarray(h[-1])
        if self.readout == "mean":
            return np.asarray(np.einsum("tbh,tb->bh", h, _shares(live, h.dtype)))
        peaks = (
            h.max(axis=0, where=live[..., None], initial=-1) if not live.all() else h.max(axis=0)
        )
        return np.where(np.any(live, axis=0)[:, None], peaks, 0)

    def _read_out_back(self, run: Pass, d_summary: np.ndarray) -> np.ndarray:
        h = run.h[1:]
        if self.readout == "mean":
            return np.asarray(_shares(run.live, h.dtype)[..., None] * d_summary)
        d = np.zeros_like(h)
        if self.readout == "last":
            d[-1] = d_summary
        else:  # only the first position that reaches each maximum matters
            time, text, unit = np.unravel_index(np.flatnonzero(h == run.summary), h.shape)
            first = np.full(d_summary.shape, len(h) - 1)
            np.minimum.at(first, (text, unit), np.where(run.live[time, text], time, len(h)))
            np.put_along_axis(d, first[None], d_summary[None], axis=0)
        return d

    def _dropout_mask(self, like: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None or not self.dropout:
            return np.ones((), like.dtype)
        kept = rng.random(like.shape, np.float32) >= self.dropout
        return np.asarray(kept * like.dtype.type(1 / (1 - self.dropout)))


def _shares(live: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Each position's weight in its text's mean."""
    return np.asarray(live / np.maximum(live.sum(axis=0), 1), dtype)


def clip(gradients: Arrays, limit: float) -> None:
    """Shorten the whole gradient to `limit`, keeping its direction: the cure for exploding ones."""
    norm = np.sqrt(sum(float(np.vdot(g, g)) for g in gradients.values()))
    if norm > limit:
        for gradient in gradients.values():
            gradient *= float(limit / norm)


def sgd(weight: np.ndarray, gradient: np.ndarray, rate: float) -> None:
    weight -= rate * gradient


def adam(
    weight: np.ndarray, gradient: np.ndarray, rate: float, moments: np.ndarray, step: int
) -> None:
    """Step along the gradient's running mean, in units of its running root mean square."""
    mean, square = moments
    mean += 0.1 * (gradient - mean)
    square += 0.001 * (gradient * gradient - square)
    if step % 64 == 0:  # a rare word's mean decays into subnormal numbers, which are slow
        mean[np.abs(mean) < 1e-30] = 0
    unbiased = rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)  # both averages start at zero
    weight -= unbiased * mean / (np.sqrt(square) + 1e-7)
