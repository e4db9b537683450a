"""Which n-grams a text holds, and how much each says about a class."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from pipeline.text.sequences import Sequences

CHUNK = 4096  # texts at a time, which bounds the memory
COUNTED = 12  # chunks from which the n-grams are chosen; the training split is shuffled
MIX = np.uint64(0x9E3779B97F4A7C15)  # folds an n-gram's ids into one 64-bit key


def _keys(texts: Sequences, orders: range) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each chunk: its number of texts, and the text and key of each of its n-grams."""
    for first in range(0, len(texts), CHUNK):
        lengths = texts.lengths[first : first + CHUNK]
        ids = texts.ids[texts.starts[first] :][: lengths.sum()].astype(np.uint64)
        owner = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        owners, keys, key = [owner] * (1 in orders), [ids] * (1 in orders), ids
        for n in range(1, orders.stop - 1):
            key = key[:-1] * MIX + ids[n:]
            inside = owner[n:] == owner[:-n]
            owners.append(owner[n:][inside])
            keys.append(key[inside])
        yield len(lengths), np.concatenate(owners), np.concatenate(keys)


def common(texts: Sequences, orders: range, min_count: int, most: int) -> np.ndarray:
    """The sorted keys of the commonest n-grams."""
    chunks = [
        np.unique(keys, return_counts=True) for _, _, keys in islice(_keys(texts, orders), COUNTED)
    ]
    keys, places = np.unique(np.concatenate([keys for keys, _ in chunks]), return_inverse=True)
    counts = np.bincount(places, np.concatenate([counts for _, counts in chunks]))
    best = np.argsort(-counts, kind="stable")[: min(most, int((counts >= min_count).sum()))]
    return np.sort(keys[best])


def presence(texts: Sequences, orders: range, known: np.ndarray) -> sparse.csr_array:
    """(texts, known n-grams), one where the text holds the n-gram."""
    blocks = []
    for count, owners, keys in _keys(texts, orders):
        ordered = np.argsort(keys)  # sorted look-ups stay in cache
        owners, keys = owners[ordered], keys[ordered]
        columns = np.minimum(np.searchsorted(known, keys), len(known) - 1).astype(np.int32)
        found = known[columns] == keys
        ones = np.ones(found.sum(), bool)
        blocks.append(
            sparse.csr_array((ones, (owners[found], columns[found])), (count, len(known)))
        )
    return sparse.vstack(blocks, format="csr")


def rarity(present: sparse.csr_array) -> np.ndarray:
    """Each n-gram's inverse document frequency, smoothed as scikit-learn's is."""
    holders = np.bincount(present.indices, minlength=present.shape[1])
    return np.asarray(np.log((1 + present.shape[0]) / (1 + holders)) + 1, np.float32)


def tf_idf(present: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Each text's row at length one."""
    values = idf.take(present.indices)
    values /= np.repeat(np.sqrt(present @ idf**2), np.diff(present.indptr))
    return sparse.csr_array((values, present.indices, present.indptr), present.shape)


def side_by_side(blocks: Sequence[sparse.csr_array]) -> sparse.csr_array:
    return sparse.hstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]


def by_evidence(
    features: sparse.csr_array, members: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Scale each feature by the root of |log p(feature | class) / p(feature | the rest)|."""
    inside, outside = (
        np.bincount(features.indices[chosen], minlength=features.shape[1]) + 1.0
        for chosen in np.repeat([members, ~members], np.diff(features.indptr), axis=1)
    )
    scale = np.sqrt(np.abs(np.log(inside / inside.sum() / (outside / outside.sum()))))
    values = scale.take(features.indices)
    values *= features.data
    return sparse.csr_array((values, features.indices, features.indptr), features.shape), scale
