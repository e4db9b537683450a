"""Id sequences of unequal length. They are stored end to end, and padded a batch at a time."""

import array
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeVar

import numpy as np

T = TypeVar("T")
Side = Literal["front", "back"]
MASKED = -1
POOL = 32  # batches whose texts are sorted by length together


class Sequences:
    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids, self.lengths = ids, lengths
        self.ends = np.cumsum(lengths)
        self.starts = self.ends - lengths
        self._with_margins: tuple[np.ndarray, int] | None = None

    @classmethod
    def of(cls, rows: Iterable[list[int]]) -> "Sequences":
        ids, lengths = array.array("i"), []
        for row in rows:
            ids.fromlist(row)
            lengths.append(len(row))
        return cls(np.asarray(ids, np.int32), np.array(lengths, np.int64))

    @classmethod
    def joined(cls, rows: Sequence[np.ndarray]) -> "Sequences":
        ids = np.concatenate([np.empty(0, np.int32), *rows])
        return cls(ids, np.array(list(map(len, rows)), np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.ids[self.starts[row] : self.ends[row]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    def __add__(self, other: "Sequences") -> "Sequences":
        return Sequences(np.r_[self.ids, other.ids], np.r_[self.lengths, other.lengths])

    def span(self, rows: slice) -> "Sequences":
        """Of one row or more, without a copy."""
        return Sequences(self.ids[self.starts[rows][0] : self.ends[rows][-1]], self.lengths[rows])

    def select(self, chosen: np.ndarray) -> "Sequences":
        """The sequences for which `chosen` is true."""
        return Sequences(self.ids[np.repeat(chosen, self.lengths)], self.lengths[chosen])

    def drop(self, share: float, rng: np.random.Generator) -> "Sequences":
        """Word dropout: leave each token out with probability `share`."""
        if not share:
            return self
        kept = rng.integers(2**16, size=len(self.ids), dtype=np.uint16) >= int(share * 2**16)
        lengths, filled = np.zeros_like(self.lengths), self.lengths > 0
        lengths[filled] = np.add.reduceat(kept, self.starts[filled], dtype=np.uint16)
        return Sequences(self.ids[kept], lengths)

    def with_margins(self) -> tuple[np.ndarray, int]:
        """The ids with room for a text at either end, and that room. Made once, for `padded`."""
        if self._with_margins is None:
            margin = int(self.lengths.max(initial=1))
            self._with_margins = np.pad(self.ids, margin), margin
        return self._with_margins

    def padded(
        self, rows: np.ndarray, side: Side = "back", fill: int = MASKED, width: int = 0
    ) -> np.ndarray:
        """A matrix of the given rows, as wide as the longest or as `width`."""
        lengths = self.lengths[rows, None]
        longest = int(lengths.max(initial=1))
        ids, margin = self.with_margins()
        windows = np.ndarray(
            (len(ids) - longest + 1, longest), ids.dtype, ids, strides=ids.strides * 2
        )
        matrix = np.full((len(rows), max(width, longest)), fill, np.int32)
        if side == "back":
            found = windows[self.starts[rows] + margin]
            live = np.arange(longest) < lengths
            np.copyto(matrix[:, :longest], found, where=live)
        else:
            found = windows[self.ends[rows] + margin - longest]
            live = np.arange(longest, 0, -1) <= lengths
            np.copyto(matrix[:, -longest:], found, where=live)
        return matrix


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, size)):
        yield chunk


def count_batches(rows: int, size: int) -> int:
    return -(-rows // size)


def shuffled_batches(lengths: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Every row once, in random batches of similar length."""
    order = rng.permutation(len(lengths))
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // (size * POOL)))]
    return [
        order[n * size : (n + 1) * size] for n in rng.permutation(count_batches(len(order), size))
    ]


def sorted_batches(
    lengths: np.ndarray, size: int = 128, tokens: int = 32_768
) -> Iterator[np.ndarray]:
    """Every row once, longest first, in batches that hold about `tokens` positions at most."""
    order, done = np.argsort(-lengths, kind="stable"), 0
    while done < len(order):
        rows = order[done : done + min(size, max(1, tokens // max(1, lengths[order[done]])))]
        done += len(rows)
        yield rows
