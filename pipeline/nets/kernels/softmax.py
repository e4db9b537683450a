"""Cross-entropy over a large vocabulary, fused with the output layer.

Axes: V words, N positions, D features. Scores are held as (V, N): the table is then read as it is
stored, and the sums over words run down the lanes.
"""

from functools import partial

import numpy as np

from pipeline.nets.kernels import rounded
from pipeline.nets.kernels.activations import exp
from pipeline.nets.kernels.compiler import kernel
from pipeline.nets.kernels.matmul import empty, product, transposed, zeros
from pipeline.nets.kernels.simd import LANES, if_less, prefetch, strip
from pipeline.runtime import cores

BLOCK = 96  # words scored at a time, so that their scores are still in cache for the maximum
PART = 192  # positions in a job. It shapes the sums, so it follows neither cores nor vector width.
AHEAD = 8  # words between asking for memory and using it


@kernel
def _exponentials(
    features: np.ndarray, table: np.ndarray, bias: np.ndarray, out: np.ndarray, rounds: bool
) -> np.ndarray:
    """Fill `out` with exp(score - peak), and return each position's peak and sum."""
    words, count = out.shape
    columns, nothing, totals = transposed(features), zeros(1, count), zeros(2, count)
    totals[0] = -np.inf
    codes, room = rounded.encode(columns, rounds), rounded.workspace()
    for first in range(0, words, BLOCK):
        block = slice(first, first + BLOCK)
        if rounds:
            rounded.multiply(table[block], codes, nothing, out[block], 0, room)
        else:
            product(table[block], columns, nothing, out[block])
        for at in range(0, count, LANES):
            peak = strip(totals, 0, at, count)[0]
            for word in range(first, min(first + BLOCK, words)):
                score = strip(out, word, at, count)[0] + bias[word]
                peak = if_less(score, peak, peak, score)
            strip(totals, 0, at, count)[0] = peak
    for word in range(words):
        prefetch(out, min(word + AHEAD, words - 1))
        for at in range(0, count, LANES):
            place, total = strip(out, word, at, count), strip(totals, 1, at, count)
            value = exp(place[0] + bias[word] - strip(totals, 0, at, count)[0])
            place[0], total[0] = value, total[0] + value
    return totals


class Softmax:
    """The distribution over a table's rows at each of N positions."""

    def __init__(
        self, features: np.ndarray, table: np.ndarray, bias: np.ndarray, training: bool = False
    ) -> None:
        self.rounds = training and rounded.is_worthwhile(table) and len(features) >= PART
        self.features, self.table, self.bias = features, table, bias
        self.parts = [slice(at, at + PART) for at in range(0, len(features), PART)]
        self.blocks = [empty(len(table), len(features[part])) for part in self.parts]
        jobs = [
            partial(_exponentials, features[part], table, bias, block, self.rounds)
            for part, block in zip(self.parts, self.blocks, strict=True)
        ]
        self.peaks, self.sums = np.concatenate(cores.spread(jobs, len(table)), axis=1)

    def log_probabilities(self, targets: np.ndarray) -> np.ndarray:
        scores = (self.features * self.table[targets]).sum(axis=1) + self.bias[targets]
        return np.asarray(scores - self.peaks - np.log(self.sums))

    def gradients(self, targets: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """Of sum(weights * -log p(targets)), for features, table and bias. Call it once."""
        scale = (weights / self.sums)[:, None]  # normalising the small side saves a pass over V
        scaled = self.features * scale
        d_features, d_table = zeros(*self.features.shape), empty(*self.table.shape)
        d_bias, nothing = np.zeros_like(self.bias), zeros(1, self.table.shape[1])
        for part, block in zip(self.parts, self.blocks, strict=True):
            block[targets[part], np.arange(block.shape[1])] -= self.sums[part]

        def to_table(words: slice) -> None:
            for part, block in zip(self.parts, self.blocks, strict=True):
                start = d_table[words] if part.start else nothing
                rounded.product(block[words], scaled[part], start, d_table[words], self.rounds)
                d_bias[words] += block[words] @ scale[part, 0]

        jobs = [
            partial(rounded.product, block.T, self.table, nothing, d_features[part], self.rounds)
            for part, block in zip(self.parts, self.blocks, strict=True)
        ]
        jobs += [partial(to_table, slice(at, at + 384)) for at in range(0, len(self.table), 384)]
        cores.spread(jobs, len(self.table))
        d_features *= scale
        return [d_features, d_table, d_bias]
