"""What a tagger sees of a token: the word, its shape, its affixes and its letters."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pipeline.text.sequences import Sequences
from pipeline.text.vocabulary import Vocabulary, count

KINDS = ("word", "shape", "prefix", "suffix")
MOST_LETTERS = 24


def describe(token: str) -> tuple[str, ...]:
    """One value for each of KINDS. The shape of "McCoy7" is "XxXxd"."""
    classes = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in token
    )
    shape = "".join(kind for kind, _ in itertools.groupby(classes))[:6]
    return token.lower(), shape, token.lower()[:3], token.lower()[-3:]


def count_vocabularies(sentences: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    counts = {kind: Counter[str]() for kind in (*KINDS, "letters")}
    for token, times in count(sentences).items():
        for kind, value in zip(KINDS, describe(token), strict=True):
            counts[kind][value] += times
        for letter in token:
            counts["letters"][letter] += times
    # Rare shapes, affixes and letters stay unknown, so that the unknown id is trained too.
    return {
        kind: Vocabulary.rank(found, min_count=1 if kind == "word" else 2)
        for kind, found in counts.items()
    }


class Sentences:
    """Sentences as places in a list of their distinct tokens, each of which is described once."""

    def __init__(
        self, sentences: Sequence[Sequence[str]], vocabularies: dict[str, Vocabulary]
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

    def batch(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An index (B, T) into the batch's U distinct tokens, their features and their letters."""
        index = self.tokens.padded(rows)
        distinct, index[index >= 0] = np.unique(index[index >= 0], return_inverse=True)
        return index, self.features[distinct], self.letters.padded(distinct)
