"""Tokens to ids and back. A word's id is its rank by frequency, from one, plus three."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline.text.sequences import Sequences
from pipeline.text.tokenizer import Tokens

PAD, START, UNKNOWN, END = range(4)
MARKS = ("<pad>", "<start>", "<unk>", "<end>")
# A vocabulary is saved and shared. It must hold no card, account or telephone number and no e-mail
# address, nor the pieces that a tokenizer would cut them into.
_SEVEN_DIGITS = re.compile(r"(?:\D*\d){7}")
LONG_NUMBER = re.compile(r"\d(?:[\s().,/_\u2010-\u2015\u2212\uff0d-]{0,3}\d){6,}")
ADDRESS = re.compile(
    r"(?<![\w.+%'-])[\w.+%'-]++[@\uff20][\w-]++(?:\.[\w-]++)+"
    # or as a corpus that is cut into tokens already writes it:
    r"|(?<!\S)(?:\S++ \. ){0,3}\S++ @ (?:[\w-]++ ?\. ?){1,4}(?:com|org|net|edu|gov)\b"
)


def countable(texts: Iterable[str], tokens: Tokens) -> Iterable[str]:
    """The texts as a vocabulary may count them. Single characters reveal nothing."""
    return texts if tokens == "characters" else map(without_private, texts)


def without_private(text: str) -> str:
    """With spaces in place of its long numbers and e-mail addresses. Its length stays."""
    if "@" in text or "\uff20" in text:
        text = ADDRESS.sub(_blank, text)
    return LONG_NUMBER.sub(_blank, text)


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def public_tokens(tokens: Sequence[str]) -> Sequence[str]:
    """Those that are no piece of a long number or an address, and single characters."""
    text = " ".join(tokens)
    if (blanked := without_private(text)) == text:
        return tokens
    starts = itertools.accumulate((len(token) + 1 for token in tokens), initial=0)
    return [
        token
        for token, start in zip(tokens, starts, strict=False)
        if len(token) == 1 or blanked.startswith(token, start)
    ]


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
        ranked = sorted((pair for pair in common if not _SEVEN_DIGITS.match(pair[1])), reverse=True)
        return [word for _, word in ranked[: num_words and num_words - len(MARKS)]]

    @classmethod
    def of(cls, texts: Iterable[Sequence[str]]) -> "Vocabulary":
        return cls(cls.rank(count(map(public_tokens, texts))))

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
