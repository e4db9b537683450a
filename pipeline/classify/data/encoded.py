"""What a model trains on: texts, their ids and their labels."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.classify.data.bulk_reader import BulkReader
from pipeline.errors import UserError
from pipeline.files import Arrays
from pipeline.params import Section
from pipeline.text.pretrained import TABLE, TOKENIZER, TokenTable
from pipeline.text.recipe import Filtering, Padding, Reader, WordReader
from pipeline.text.sequences import Sequences
from pipeline.training.bundle import Bundle

Goal = Callable[[np.ndarray, np.ndarray], float]  # of labels and probabilities; lower is better


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    ids: Sequences
    labels: np.ndarray  # class numbers (rows,), or with several labels booleans (rows, classes)
    units: np.ndarray  # equal for rows that must stay together

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, chosen: np.ndarray) -> "Examples":
        texts = list(itertools.compress(self.texts, chosen))
        return Examples(texts, self.ids.select(chosen), self.labels[chosen], self.units[chosen])

    def hold_out(self, salt: int = 0) -> tuple["Examples", "Examples"]:
        """The rest, and a tenth. Equal texts and groups fall on the same side."""
        chosen = self.units // 10**salt % 10 == 0
        if chosen.all() or not chosen.any():
            raise UserError("there are too few training texts to hold a tenth out. Add texts.")
        return self.select(~chosen), self.select(chosen)


@dataclass(frozen=True)
class Encoded:
    """All that a training reads. The test split is not part of it."""

    reader: Reader
    classes: list[str]
    train: Examples
    validation: Examples
    table: np.ndarray | TokenTable | None  # the starting embedding; None for one-hot inputs
    goal: Goal | None = None  # the user's metric, where it steers a training or a sweep

    @property
    def several(self) -> bool:
        return self.train.labels.ndim == 2

    @property
    def outputs(self) -> int:
        """Two classes that exclude each other need one sigmoid unit."""
        return 1 if len(self.classes) == 2 and not self.several else len(self.classes)

    def bundle(self, settings: Section, weights: Arrays, files: dict[str, bytes]) -> Bundle:
        """A saved model. `reader_of` opens what this writes of the reader."""
        config = {"model": settings.model_dump(), "pad": self.reader.padding.model_dump()}
        vocabularies = {"classes": self.classes}
        if isinstance(self.reader, WordReader):
            config["vocabulary"] = self.reader.filtering.model_dump()
            vocabularies = {"words": self.reader.vocabulary.words} | vocabularies
        else:
            files = files | {TOKENIZER: self.reader.described}  # type: ignore[attr-defined]
        return Bundle("classify", config | {"several": self.several}, vocabularies, weights, files)


def reader_of(bundle: Bundle) -> Reader:
    padding = Padding(**bundle.config["pad"])
    if TOKENIZER in bundle.files:
        from pipeline.text.pieces import PieceReader

        return PieceReader(bundle.files[TOKENIZER], padding)
    filtering = Filtering(**bundle.config["vocabulary"])
    return BulkReader(filtering, padding, bundle.vocabularies["words"])


def table_of(bundle: Bundle) -> np.ndarray | TokenTable | None:
    """A saved model's embedding. Either kind gives vectors when it is indexed."""
    if TABLE in bundle.files:
        return TokenTable.unpack(bundle.files[TABLE])
    return bundle.weights.get("embedding")
