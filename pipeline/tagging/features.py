"""What a tagger sees of a token: the word, its shape, its affixes and its letters."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pipeline.text.pretrained import TABLE, TOKENIZER, TokenTable
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences
from pipeline.text.vocabulary import Vocabulary, count, public_tokens

KINDS = ("word", "shape", "prefix", "suffix")
MOST_LETTERS = 24
PIECE_SCALE = 0.3  # about the size that the trained features reach


def describe(token: str) -> tuple[str, ...]:
    """One value for each of KINDS. The shape of "McCoy7" is "XxXxd"."""
    classes = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in token
    )
    shape = "".join(kind for kind, _ in itertools.groupby(classes))[:6]
    return token.lower(), shape, token.lower()[:3], token.lower()[-3:]


def count_vocabularies(sentences: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    counts = {kind: Counter[str]() for kind in (*KINDS, "letters")}
    for token, times in count(map(public_tokens, sentences)).items():
        for kind, value in zip(KINDS, describe(token), strict=True):
            counts[kind][value] += times
        for letter in token:
            counts["letters"][letter] += times
    # Rare shapes, affixes and letters stay unknown, so that the unknown id is trained too.
    return {
        kind: Vocabulary.rank(found, min_count=1 if kind == "word" else 2)
        for kind, found in counts.items()
    }


class PieceVectors:
    """A token's vector from a pretrained table: its first piece's, beside the mean of them all."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        from pipeline.text.pieces import PieceReader

        self.reader = PieceReader(files[TOKENIZER], Padding())
        self.table = TokenTable.unpack(files[TABLE])
        self.width = 2 * self.table.shape[1]

    def pieces(self, tokens: Iterable[str]) -> Sequences:
        return self.reader.uncut(f" {token[:100]}" for token in tokens)  # as inside a sentence

    def __call__(self, index: np.ndarray) -> np.ndarray:
        """For padded pieces (tokens, pieces)."""
        live = index >= 0
        vectors = self.table[index[live]]
        counts, found = live.sum(axis=1), np.zeros((len(index), 2, vectors.shape[1]), np.float32)
        starts = (counts.cumsum() - counts)[counts > 0]
        if len(starts):
            found[counts > 0, 0] = vectors[starts]
            found[counts > 0, 1] = np.add.reduceat(vectors, starts) / counts[counts > 0, None]
        return found.reshape(len(index), -1) * np.float32(PIECE_SCALE)


class Sentences:
    """Sentences as places in a list of their distinct tokens, each of which is described once."""

    def __init__(
        self,
        sentences: Sequence[Sequence[str]],
        vocabularies: dict[str, Vocabulary],
        vectors: PieceVectors | None = None,
    ) -> None:
        places: dict[str, int] = {}
        self.tokens = Sequences.of(
            [places.setdefault(t, len(places)) for t in s] for s in sentences
        )
        described = [describe(token) for token in places]
        columns = [
            vocabularies[kind].encode(d[n] for d in described) for n, kind in enumerate(KINDS)
        ]
        self.features = np.array(columns, np.int32).T
        self.letters = vocabularies["letters"].encode_all(token[:MOST_LETTERS] for token in places)
        self.vectors = vectors
        self.pieces = vectors.pieces(places) if vectors else None

    def batch(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """An index (B, T) into the batch's U distinct tokens, and their features, letters and
        pretrained vectors (which may have no columns)."""
        index = self.tokens.padded(rows)
        distinct, index[index >= 0] = np.unique(index[index >= 0], return_inverse=True)
        vectors = np.zeros((len(distinct), 0), np.float32)
        if self.vectors and self.pieces is not None:
            vectors = self.vectors(self.pieces.padded(distinct))
        return index, self.features[distinct], self.letters.padded(distinct), vectors
