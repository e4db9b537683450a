"""JAX by hand: inputs projected outside the time loop, and all steps of a width in one `scan`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from contestants import GATES, RATE, by_width


def unroll(shape, train):
    """Of the time loop, as measured. On the other shapes, unrolling gains nothing or loses."""
    if train:
        return 4 if shape.cell == "simple_rnn" else 1
    return 10 if shape.cell == "lstm" and (shape.batch == 1 or shape.units <= 8) else 1


def cell(name, x, z, state):
    if name == "simple_rnn":
        return (jnp.tanh(x + z),)
    if name == "gru":
        (xu, xr, xc), (zu, zr, zc) = jnp.split(x, 3, -1), jnp.split(z, 3, -1)
        u = jax.nn.sigmoid(xu + zu)
        return (u * state[0] + (1 - u) * jnp.tanh(xc + jax.nn.sigmoid(xr + zr) * zc),)
    i, f, g, o = jnp.split(x + z, 4, -1)
    c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(c), c


class Contestant:
    def __init__(self, shape):
        self.shape, rng, ways = shape, np.random.default_rng(0), 1 + shape.bidirectional
        gates = GATES[shape.cell] * shape.units

        def normal(*size):
            return jnp.asarray(rng.normal(0, 0.05, size), jnp.float32)

        widths = [shape.dimension] + [shape.units * ways] * (shape.layers - 1)
        self.weights = {
            "table": normal(shape.words, shape.dimension),
            "layers": [
                [(normal(w, gates), normal(shape.units, gates), normal(gates)) for _ in range(ways)]
                for w in widths
            ],
            "head": (normal(shape.units * ways), normal()),
        }

    def _direction(self, weights, x, live, backwards):
        def step(state, inputs):
            new = cell(self.shape.cell, inputs[0], state[0] @ weights[1], state)
            state = tuple(jnp.where(inputs[1], a, b) for a, b in zip(new, state, strict=True))
            return state, state[0]

        start = (jnp.zeros((x.shape[1], self.shape.units)),) * (1 + (self.shape.cell == "lstm"))
        state, states = jax.lax.scan(step, start, (x, live), reverse=backwards, unroll=self.unroll)
        return state[0], states

    def _scores(self, weights, ids, key=None):
        def drop(x):
            if key is None or not self.shape.dropout:
                return x
            return (
                x
                * jax.random.bernoulli(key, 1 - self.shape.dropout, x.shape)
                / (1 - self.shape.dropout)
            )

        x, live = weights["table"][ids.T], (ids.T > 0)[..., None]
        for number, layer in enumerate(weights["layers"]):
            if "projected" in weights and not number:
                inputs = [table[ids.T] for table in weights["projected"]]
            else:
                x = drop(x)
                inputs = [x @ kernel + bias for kernel, _, bias in layer]
            results = [self._direction(w, inputs[n], live, n == 1) for n, w in enumerate(layer)]
            last, x = (jnp.concatenate(parts, -1) for parts in zip(*results, strict=True))
        summary = jnp.where(live, x, -1).max(0) if self.shape.readout == "max" else last
        return drop(summary) @ weights["head"][0] + weights["head"][1]

    def prepare(self, batches):
        self.unroll = unroll(self.shape, True)
        frozen = {"table": self.weights.pop("table")} if self.shape.frozen else {}

        def loss(weights, frozen, ids, labels, key):
            scores = self._scores(weights | frozen, ids, key)
            return jnp.mean(jax.nn.softplus(scores) - labels * scores)

        def step(frozen, state, batch):
            weights, mean, square, count = state
            gradient = jax.grad(loss)(weights, frozen, *batch, jax.random.key(count))
            mean = jax.tree.map(lambda m, g: m + 0.1 * (g - m), mean, gradient)
            square = jax.tree.map(lambda v, g: v + 0.001 * (g * g - v), square, gradient)
            rate = RATE * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
            weights = jax.tree.map(
                lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-7), weights, mean, square
            )
            return (weights, mean, square, count + 1), None

        @partial(jax.jit, donate_argnums=0)
        def steps(state, group, frozen):
            return jax.lax.scan(partial(step, frozen), state, group)[0]

        groups = [
            tuple(jnp.stack(part) for part in zip(*g, strict=True)) for g in by_width(batches)
        ]
        moments = [jax.tree.map(jnp.zeros_like, self.weights) for _ in range(2)]
        self.state = (self.weights, *moments, jnp.int32(1))

        def run():
            for group in groups:
                self.state = steps(self.state, group, frozen)
            jax.block_until_ready(self.state)

        return run

    def predictor(self, batches):
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        self.unroll, predict = unroll(self.shape, False), jax.jit(self._scores)
        # As in rnnlab, the table is multiplied by the first layer's kernels beforehand.
        table, first = self.weights["table"], self.weights["layers"][0]
        self.weights["projected"] = [table @ kernel + bias for kernel, _, bias in first]
        batches = [ids for group in by_width(batches) for ids, _ in group]
        return lambda: [np.asarray(predict(self.weights, ids)) for ids in batches]
