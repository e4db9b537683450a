"""Skip-gram with negative sampling, as small matrix products.

word2vec takes one pair of words at a time, and draws noise words for each. Here a block of
neighbouring words meets all its contexts and one shared draw of noise at once, so a row that was
fetched serves the whole block. Every sum has a fixed order, and the only function beyond arithmetic
that NumPy supplies is the square root, which is correctly rounded. So the vectors are the same
bytes at any vector width.
"""

from typing import Any

import numpy as np
from tqdm import tqdm

from pipeline.nets.kernels.activations import sigmoid
from pipeline.nets.kernels.compiler import inline, kernel
from pipeline.nets.kernels.matmul import copy_row, empty, small_product, zeros
from pipeline.nets.kernels.simd import LANES, if_less, prefetch, strip
from pipeline.text.sequences import Sequences

BLOCK = 16  # words that take a step together. It shapes the result, so it is not LANES.
NOISE = 16  # noise words that a block shares
NEGATIVES = 5.0  # the weight of all noise against that of all true contexts
RATE = 0.225  # for all of a word's contexts together, at the start; it falls linearly to zero
SAMPLE = 1e-4  # words more frequent than about this share are thinned out
LIMIT = 0.25  # on one step of one number


@inline
def _add_rows(steps: Any, table: Any, ids: Any) -> None:
    """Add each row of `steps` to its id's row of `table`, within the limit.

    A word that fills a block takes all its steps from one place, and could overshoot further
    each time.
    """
    width = table.shape[1]
    for row in range(len(ids)):
        for at in range(0, width, LANES):
            step, place = strip(steps, row, at, width)[0], strip(table, ids[row], at, width)
            place[0] = place[0] + if_less(LIMIT, step, LIMIT, if_less(step, -LIMIT, -LIMIT, step))


@kernel
def learn_text(
    words: np.ndarray,
    contexts: np.ndarray,
    text: np.ndarray,
    noise: np.ndarray,
    window: int,
    rate: float,
) -> None:
    """One step for each block of `text`, against the block's row of `noise`.

    word2vec draws each word's window from 1 to `window`. Here a pair is weighted by the chance
    that such a window holds it.
    """
    dimension, reach = words.shape[1], min(window, len(text))
    most = NOISE + BLOCK + 2 * reach
    ids, errors = np.empty(most, np.int32), empty(most, BLOCK)
    x, across = empty(BLOCK, dimension), empty(dimension, BLOCK)
    y, steps = empty(most, dimension), empty(most, dimension)
    zero, identity = zeros(1, max(dimension, BLOCK)), np.eye(BLOCK, dtype=np.float32)
    middle = reach + BLOCK
    nearness, totals = zeros(1, 2 * middle + 1), empty(1, BLOCK)
    for gap in range(1, reach + 1):
        nearness[0, middle - gap] = nearness[0, middle + gap] = rate * (window + 1 - gap) / window

    for block, first in enumerate(range(0, len(text), BLOCK)):
        size = min(BLOCK, len(text) - first)
        left = max(first - reach, 0)
        near = min(first + size + reach, len(text)) - left
        count = near + NOISE
        for row in range(count):
            ids[row] = text[left + row] if row < near else noise[block, row - near]
            copy_row(contexts, ids[row], y, row)
        for row in range(size):
            copy_row(words, text[first + row], x, row)
        for soon in range(first + size, min(first + size + BLOCK, len(text))):
            prefetch(words, text[soon])
            prefetch(contexts, text[min(soon + reach, len(text) - 1)])
        for row in range(NOISE):
            prefetch(contexts, noise[min(block + 1, len(noise) - 1), row])

        # A product with the identity is exact, and the quickest way to transpose.
        small_product(x[:size].T, identity[:size], zero, across)
        small_product(y[:count], across, zero, errors[:count])
        for at in range(0, size, LANES):
            total = strip(totals, 0, at, size)
            total[0] = 0
            for row in range(near):
                weight = strip(nearness, 0, middle + first + at - left - row, 2 * middle + 1)[0]
                error = strip(errors, row, at, BLOCK)
                error[0] = weight * sigmoid(-1 * error[0])
                total[0] = total[0] + weight
            for row in range(near, count):
                error = strip(errors, row, at, BLOCK)
                error[0] = -NEGATIVES / NOISE * total[0] * sigmoid(error[0])
        small_product(errors[:count, :size], x[:size], zero, steps[:count])
        _add_rows(steps, contexts, ids[:count])
        small_product(errors[:count, :size].T, y[:count], zero, steps[:size])
        _add_rows(steps, words, text[first : first + size])


@kernel
def _thin(text: np.ndarray, keep: np.ndarray, urn: np.ndarray, rng: np.random.Generator) -> Any:
    """The words of `text` that stay this time, and noise for each of their blocks."""
    kept, length = np.empty(len(text), np.int32), 0
    for word in text:
        kept[length] = word
        length += rng.random() < keep[word]
    noise = np.empty((-(-length // BLOCK), NOISE), np.int32)
    for place in range(noise.size):
        noise.flat[place] = urn[int(rng.random() * len(urn))]
    return kept[:length], noise


@kernel
def _learn(tables: Any, corpus: Any, rows: Any, rates: Any, window: int, rng: Any) -> None:
    (words, contexts), (ids, starts, ends, keep, urn) = tables, corpus
    for index, row in enumerate(rows):
        text, noise = _thin(ids[starts[row] : ends[row]], keep, urn, rng)
        if len(text) > 1:
            # A wider window has more pairs, and at one rate for each its steps would be too long.
            pairs = max(min(window, len(text)), 4) + 1
            learn_text(words, contexts, text, noise, window, rates[index] / pairs)


def skip_gram(
    texts: Sequences, dimension: int, window: int, epochs: int, seed: int
) -> dict[int, np.ndarray]:
    """A vector for each id that occurs: the sum of its rows as a word and as a context.

    As in GloVe, the sum serves a classifier a little better than the first row alone.
    """
    rng = np.random.default_rng(seed)
    found, ids, counts = np.unique(texts.ids, return_inverse=True, return_counts=True)
    rarity = SAMPLE * len(ids) / counts
    shares = np.rint(np.sqrt(counts * np.sqrt(counts))).astype(np.int64)  # the power 3/4
    urn = np.repeat(np.arange(len(found), dtype=np.int32), shares)
    corpus = ids.astype(np.int32), texts.starts, texts.ends, np.sqrt(rarity) + rarity, urn
    words, contexts = empty(len(found), dimension), zeros(len(found), dimension)
    rng.random(dtype=np.float32, out=words)
    words -= 0.5
    words *= 2 / dimension
    with tqdm(None, "word vectors", epochs * len(texts), leave=False, disable=None) as bar:
        for epoch in range(epochs):
            order = rng.permutation(len(texts))
            rates = RATE * (1 - (epoch + np.arange(len(texts)) / len(texts)) / epochs)
            for first in range(0, len(texts), 1024):
                part = slice(first, first + 1024)
                _learn((words, contexts), corpus, order[part], rates[part], window, rng)
                bar.update(len(order[part]))
    words += contexts
    return dict(zip(found.tolist(), words, strict=True))
