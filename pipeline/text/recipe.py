"""An input recipe: how raw text becomes the padded ids that a model reads."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pipeline.params import Count, Positive, Section
from pipeline.text.sequences import MASKED, Sequences, Side
from pipeline.text.tokenizer import TOKENIZERS, Tokens
from pipeline.text.vocabulary import PAD, Vocabulary


class Filtering(Section):
    tokens: Tokens = "mixed"
    num_words: Annotated[int, Field(gt=4, le=1_000_000)] = 20_000
    skip_top: Count = 0
    min_count: Positive = 1
    unknown: Literal["drop", "mark"] = "mark"

    @model_validator(mode="after")
    def _leaves_words(self) -> Self:
        if self.skip_top >= self.num_words:
            raise ValueError("skip_top leaves no word; make it smaller than num_words")
        return self


class Padding(Section):
    length: Annotated[int, Field(gt=0, le=20_000)] = 400
    side: Side = "back"
    cut: Side = "front"

    def shorten(self, ids: list[int]) -> list[int]:
        return ids[-self.length :] if self.cut == "front" else ids[: self.length]

    def batch(self, texts: Sequences, rows: np.ndarray, masked: bool) -> np.ndarray:
        """A model that reads its padding always gets the full length, whatever is beside a text."""
        if masked:
            return texts.padded(rows, self.side, MASKED)
        return texts.padded(rows, self.side, PAD, self.length)


class Reader:
    """A recipe and its counted words."""

    def __init__(self, filtering: Filtering, padding: Padding, words: Sequence[str]) -> None:
        self.filtering, self.padding = filtering, padding
        self.tokenize = TOKENIZERS[filtering.tokens]
        self.vocabulary = Vocabulary(words, filtering.skip_top, filtering.unknown == "drop")

    def uncut(self, text: str) -> list[int]:
        return self.vocabulary.encode(self.tokenize(text))

    def __call__(self, texts: Iterable[str]) -> Sequences:
        return Sequences.of(self.padding.shorten(self.uncut(text)) for text in texts)
