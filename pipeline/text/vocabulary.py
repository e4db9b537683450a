"""Tokens to ids and back. A word's id is its rank by frequency, from one, plus three."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline.text.sequences import Sequences

PAD, START, UNKNOWN, END = range(4)
MARKS = ("<pad>", "<start>", "<unk>", "<end>")
# Card, account and telephone numbers. A vocabulary is saved and shared, so it must hold none.
_LONG_NUMBER = re.compile(r"(?:\D*\d){7}")


def count(texts: Iterable[Sequence[str]]) -> Counter[str]:
    return Counter(itertools.chain.from_iterable(texts))


class Vocabulary:
    """`words` holds the word of each id from four up. Ids below `skip_top` count as unknown."""

    def __init__(self, words: Sequence[str], skip_top: int = 0, drop_unknown: bool = False) -> None:
        self.words, self.drop_unknown = list(words), drop_unknown
        self.ids = {word: n for n, word in enumerate(words, len(MARKS)) if n >= skip_top}

    @staticmethod
    def rank(counts: Counter[str], num_words: int | None = None, min_count: int = 1) -> list[str]:
        """The words that get an id below `num_words`: by count, then by spelling, both falling."""
        common = ((n, word) for word, n in counts.items() if n >= min_count)
        ranked = sorted((pair for pair in common if not _LONG_NUMBER.match(pair[1])), reverse=True)
        return [word for _, word in ranked[: num_words and num_words - len(MARKS)]]

    @classmethod
    def of(cls, texts: Iterable[Sequence[str]]) -> "Vocabulary":
        return cls(cls.rank(count(texts)))

    def __len__(self) -> int:
        return len(self.words) + len(MARKS)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        if self.drop_unknown:
            return list(filter(None, map(self.ids.get, tokens)))
        return list(map(self.ids.get, tokens, itertools.repeat(UNKNOWN)))

    def encode_all(self, texts: Iterable[Iterable[str]]) -> Sequences:
        return Sequences.of(map(self.encode, texts))

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [MARKS[n] if n < len(MARKS) else self.words[n - len(MARKS)] for n in ids]
