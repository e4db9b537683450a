"""The count-based models. Each gives P(targets[i] | stream[:i]) for every position of a stream."""

from dataclasses import dataclass

import numpy as np

from pipeline.language_model.stream import END, previous

MISSING = -1


@dataclass(frozen=True)
class _Order:
    """The n-grams of one length. An n-gram's number is its place in `keys`."""

    keys: np.ndarray  # sorted: the number of its first n - 1 tokens * base + its last token
    share: np.ndarray  # discounted count over its context's total
    backoff: np.ndarray  # for each context: the mass that discounting set aside


class KneserNey:
    """Interpolated modified Kneser-Ney (Chen and Goodman), with no count cut-offs.

    Contexts stop at a sentence's start mark. The unknown token is a word like any other.
    """

    def __init__(self, stream: np.ndarray, size: int, order: int) -> None:
        self.size, self.base = size, size + 1
        tokens, _ = self._with_start_marks(stream)
        keys, counts, opens, shorter = [], [], [], []
        numbers = context = np.zeros(len(tokens), np.int64)
        opening = tokens == size
        for _ in range(order):
            valid = np.flatnonzero(context != MISSING)
            found = np.unique_all(context[valid] * self.base + tokens[valid])
            keys.append(found.values)
            counts.append(found.counts)
            opens.append(opening[valid[found.indices]])
            shorter.append(numbers[valid[found.indices]])  # the same n-gram less its first token
            numbers = np.full(len(tokens), MISSING)
            numbers[valid] = found.inverse_indices
            context, opening = self._as_context(numbers, tokens), np.roll(opening, 1)

        self.orders = []
        for n in range(order):
            count = counts[n]
            if n + 1 < order:  # lower orders count different preceding words, not occurrences
                count = np.where(opens[n], count, np.bincount(shorter[n + 1], minlength=len(count)))
            count = np.where(keys[n] % self.base == size, 0, count)  # a start is never predicted
            discount = _discounts(count)[np.minimum(count, 3)]
            parents = keys[n] // self.base
            contexts = len(keys[n - 1]) if n else 1
            total = np.bincount(parents, count, contexts)
            aside = np.bincount(parents, discount, contexts)
            backoff = np.where(total > 0, aside / np.maximum(total, 1), 1.0)
            self.orders.append(_Order(keys[n], (count - discount) / total[parents], backoff))

    def _with_start_marks(self, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tokens = np.insert(
            stream.astype(np.int64), np.flatnonzero(previous(stream) == END), self.size
        )
        return tokens, tokens != self.size

    def _as_context(self, numbers: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return np.where(tokens == self.size, MISSING, np.roll(numbers, 1))

    def _find(self, order: _Order, context: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        keys = context * self.base + tokens
        places = np.minimum(np.searchsorted(order.keys, keys), len(order.keys) - 1)
        return np.where(order.keys[places] == keys, places, MISSING)

    def __call__(self, stream: np.ndarray, targets: np.ndarray) -> np.ndarray:
        tokens, real = self._with_start_marks(stream)
        context = np.zeros(len(tokens), np.int64)
        p = np.full(len(stream), 1 / self.size)
        for order in (order for order in self.orders if len(order.keys)):
            known = context[real] != MISSING
            number = self._find(order, context[real], targets)
            seen = np.where(number != MISSING, order.share[number], 0)
            p = np.where(known, seen + order.backoff[context[real]] * p, p)
            context = self._as_context(self._find(order, context, tokens), tokens)
        return p


def _discounts(counts: np.ndarray) -> np.ndarray:
    """For counts of 0, 1, 2, and 3 or more."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)
    if n[1:5].all():
        k = np.arange(1, 4)
        found = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
        if (found > 0).all():
            return np.r_[0, found]
    return np.array([0, 0.5, 1, 1.5])  # too few different counts to estimate them, as for letters


def _recent(history: np.ndarray, queries: np.ndarray, window: int) -> np.ndarray:
    """How often queries[i] stands in history[i - window : i]."""
    count = len(history)
    codes = np.unique(np.r_[history, queries], return_inverse=True)[1] * count
    at = np.arange(count)
    stamped, asked = np.sort(codes[:count] + at), codes[count:]
    return np.searchsorted(stamped, asked + at) - np.searchsorted(
        stamped, asked + np.maximum(at - window, 0)
    )


def caches(stream: np.ndarray, targets: np.ndarray, size: int, windows: list[int]) -> np.ndarray:
    """A row for the words of each recent window, and a last one for the widest window's pairs."""
    rows = []
    for window in sorted(windows):
        held = np.minimum(np.arange(len(stream)), window)
        rows.append(
            np.where(held > 0, _recent(stream, targets, window) / np.maximum(held, 1), 1 / size)
        )
    before = previous(stream).astype(np.int64)
    contexts = _recent(before, before, max(windows))
    pairs = _recent(before * size + stream, before * size + targets, max(windows))
    return np.stack([*rows, np.where(contexts > 0, pairs / np.maximum(contexts, 1), rows[-1])])


def mixture_weights(components: np.ndarray) -> np.ndarray:
    """The weights that make held-out text likeliest, by EM. A row is one model's probabilities."""
    weights = np.full(len(components), 1 / len(components))
    for _ in range(100):
        joint = weights[:, None] * components
        weights = (joint / joint.sum(axis=0)).mean(axis=1)
    return weights


def mix(weights: np.ndarray, components: np.ndarray) -> np.ndarray:
    return (weights[:, None] * components).sum(axis=0)
