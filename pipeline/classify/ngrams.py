"""Which n-grams a text holds, and how much each says about a class."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from pipeline.text.sequences import Sequences

CHUNK = 4096  # texts at a time, which bounds the memory
COUNTED = 12  # chunks from which the n-grams are chosen; the training part is shuffled
MIX = np.uint64(0x9E3779B97F4A7C15)  # folds an n-gram's ids into one 64-bit key


def _keys(texts: Sequences, order: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each chunk: its number of texts, and the text and key of each of its n-grams."""
    for first in range(0, len(texts), CHUNK):
        lengths = texts.lengths[first : first + CHUNK]
        ids = texts.ids[texts.starts[first] :][: lengths.sum()].astype(np.uint64)
        owner = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        owners, keys, key = [owner], [ids], ids
        for n in range(1, order):
            key = key[:-1] * MIX + ids[n:]
            inside = owner[n:] == owner[:-n]
            owners.append(owner[n:][inside])
            keys.append(key[inside])
        yield len(lengths), np.concatenate(owners), np.concatenate(keys)


def common(texts: Sequences, order: int, min_count: int, most: int) -> np.ndarray:
    """The sorted keys of the commonest n-grams."""
    chunks = [
        np.unique(keys, return_counts=True) for _, _, keys in islice(_keys(texts, order), COUNTED)
    ]
    keys, places = np.unique(np.concatenate([keys for keys, _ in chunks]), return_inverse=True)
    counts = np.bincount(places, np.concatenate([counts for _, counts in chunks]))
    best = np.argsort(-counts, kind="stable")[: min(most, int((counts >= min_count).sum()))]
    return np.sort(keys[best])


def presence(texts: Sequences, order: int, known: np.ndarray) -> sparse.csr_array:
    """(texts, known n-grams), one where the text holds the n-gram."""
    blocks = []
    for count, owners, keys in _keys(texts, order):
        ordered = np.argsort(keys)  # sorted look-ups stay in cache
        owners, keys = owners[ordered], keys[ordered]
        columns = np.minimum(np.searchsorted(known, keys), len(known) - 1).astype(np.int32)
        found = known[columns] == keys
        ones = np.ones(found.sum(), bool)
        blocks.append(
            sparse.csr_array((ones, (owners[found], columns[found])), (count, len(known)))
        )
    return sparse.vstack(blocks, format="csr")


def log_ratios(present: sparse.csr_array, labels: np.ndarray, classes: int) -> np.ndarray:
    """Naive Bayes: log p(feature | class) / p(feature | the rest). Two classes need one column."""
    members = sparse.csr_array(
        (np.ones(len(labels), np.float32), (labels, np.arange(len(labels), dtype=np.int32))),
        (classes, len(labels)),
    )
    counts = (members @ present).toarray().T
    inside = counts + 1.0
    outside = counts.sum(axis=1, keepdims=True) - counts + 1.0
    totals = inside.sum(axis=0, dtype=np.float64) / outside.sum(axis=0, dtype=np.float64)
    ratios = np.log(inside / outside) - np.log(totals).astype(np.float32)
    return np.ascontiguousarray(ratios[:, 1:] if classes == 2 else ratios)
