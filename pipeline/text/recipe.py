"""An input recipe: how raw text becomes the padded ids that a model reads."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Protocol, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from pipeline.params import Count, Positive, Section
from pipeline.text.sequences import MASKED, Sequences, Side
from pipeline.text.tokenizer import TOKENIZERS, Tokens
from pipeline.text.vocabulary import PAD, UNKNOWN, Vocabulary

Ids = TypeVar("Ids", list[int], np.ndarray)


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


class Start(Section):
    """Where a model's token vectors come from. A pretrained table is frozen."""

    start: Literal["random", "pretrained"] = "random"
    model: str | None = None  # for `pretrained`: a name on the Hugging Face hub, or a folder
    digest: str | None = None  # of that model's files

    @model_validator(mode="after")
    def _names_its_model(self) -> Self:
        if (self.start == "pretrained") != (self.model is not None):
            raise ValueError("`start: pretrained` and `model` go together; set both or neither")
        return self


class Padding(Section):
    length: Annotated[int, Field(gt=0, le=20_000)] = 400
    side: Side = "back"
    cut: Side = "front"

    def shorten(self, ids: Ids) -> Ids:
        return ids[-self.length :] if self.cut == "front" else ids[: self.length]

    def batch(self, texts: Sequences, rows: np.ndarray, masked: bool) -> np.ndarray:
        """A model that reads its padding always gets the full length, whatever is beside a text."""
        if masked:
            return texts.padded(rows, self.side, MASKED)
        return texts.padded(rows, self.side, PAD, self.length)


def joined(cells: Sequence[str]) -> str:
    """The text of a row that has several text columns."""
    return cells[0] if len(cells) == 1 else " ".join(cell for cell in cells if cell.strip())


class Reader(Protocol):
    """Turns texts into ids, and can be saved with a model."""

    padding: Padding
    unknown: int  # the id of a token that it does not know

    def __len__(self) -> int: ...

    def __call__(self, texts: Iterable[str]) -> Sequences: ...

    def uncut(self, texts: Iterable[str]) -> Sequences:
        """An id for every token, known or not."""

    def decode(self, ids: Iterable[int]) -> list[str]: ...


class WordReader:
    """A rule for tokens, and the words that were counted under it."""

    unknown = UNKNOWN

    def __init__(self, filtering: Filtering, padding: Padding, words: Sequence[str]) -> None:
        self.filtering, self.padding = filtering, padding
        self.tokenize = TOKENIZERS[filtering.tokens]
        self.vocabulary = Vocabulary(words, filtering.skip_top, filtering.unknown == "drop")
        self.decode = self.vocabulary.decode

    def __len__(self) -> int:
        return len(self.vocabulary)

    def __call__(self, texts: Iterable[str]) -> Sequences:
        encoded = map(self.vocabulary.encode, map(self.tokenize, texts))
        return Sequences.of(map(self.padding.shorten, encoded))

    def uncut(self, texts: Iterable[str]) -> Sequences:
        marking = Vocabulary(self.vocabulary.words, self.filtering.skip_top)
        return marking.encode_all(map(self.tokenize, texts))
