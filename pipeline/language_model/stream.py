"""Text as one stream of ids, in which every sentence ends in the end token."""

from collections.abc import Iterable

import numpy as np

from pipeline.files import DATA, read_arrays, read_json
from pipeline.text import vocabulary
from pipeline.text.tokenizer import TOKENIZERS

# A stream has no padding and no start mark, so its ids are the vocabulary's less those two.
SHIFT = vocabulary.UNKNOWN
UNKNOWN, END = vocabulary.UNKNOWN - SHIFT, vocabulary.END - SHIFT


class Lexicon:
    def __init__(self, tokens: str, words: list[str]) -> None:
        self.tokens = tokens
        self.vocabulary = vocabulary.Vocabulary(words)

    def __len__(self) -> int:
        return len(self.vocabulary) - SHIFT

    def encode(self, sentences: Iterable[str]) -> np.ndarray:
        texts = self.vocabulary.encode_all(map(TOKENIZERS[self.tokens], sentences))
        return np.insert(texts.ids - SHIFT, texts.ends, END)

    def decode(self, ids: Iterable[int]) -> str:
        words = self.vocabulary.decode(n + SHIFT for n in ids)
        return ("" if self.tokens == "characters" else " ").join(words)


def previous(stream: np.ndarray) -> np.ndarray:
    """The input that predicts each token. The first follows an imagined sentence end."""
    return np.insert(stream[:-1], 0, END)


def load_lexicon() -> Lexicon:
    return Lexicon(**read_json(DATA / "lexicon.json"))


def load_stream(split: str) -> np.ndarray:
    return read_arrays(DATA / f"{split}.npz")["stream"]
