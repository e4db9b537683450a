"""What a model trains on: texts, their ids and their labels."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.classify.data.bulk_reader import BulkReader
from pipeline.classify.targets.target import Target
from pipeline.errors import UserError
from pipeline.files import Arrays
from pipeline.params import Section
from pipeline.text.pretrained import TABLE, TOKENIZER, TokenTable
from pipeline.text.recipe import Filtering, Padding, Reader, WordReader
from pipeline.text.sequences import Sequences
from pipeline.training.bundle import Bundle

Goal = Callable[[np.ndarray, np.ndarray], float]  # of labels and probabilities; lower is better
# What an evaluated model has besides its weights.
SEEN = "seen.bin"  # a short key of each training text
HELD_OUT = "held_out.npz"  # those of the validation texts, and its held-out answers to them
ENSEMBLE = "ensemble.json"  # beside its seeds: the decision rule for their mean


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    ids: Sequences
    labels: np.ndarray  # in the target's form
    groups: np.ndarray  # equal for rows that must stay together
    folds: np.ndarray  # -1 for a row that every training learns from

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, chosen: np.ndarray) -> "Examples":
        texts = list(itertools.compress(self.texts, chosen))
        columns = (self.labels, self.groups, self.folds)
        return Examples(texts, self.ids.select(chosen), *(x[chosen] for x in columns))

    def hold_out(self, salt: int = 0) -> tuple["Examples", "Examples"]:
        """The rest, and a tenth. Equal texts and groups fall on the same side."""
        chosen = self.groups // 10**salt % 10 == 0
        if chosen.all() or not chosen.any():
            raise UserError("there are too few training texts to hold a tenth out. Add texts.")
        return self.select(~chosen), self.select(chosen)


@dataclass(frozen=True)
class Encoded:
    """All that a training reads. The test split is not part of it.

    With cross-validation, the validation rows are training rows too, and `of_fold` parts them.
    """

    reader: Reader
    target: Target
    train: Examples
    validation: Examples
    table: np.ndarray | TokenTable | None  # the starting embedding; None for one-hot inputs
    goal: Goal | None = None  # the user's metric, where it steers a training or a sweep

    @property
    def folds(self) -> list[int]:
        """Those that need a training of their own. A single split needs none."""
        return [
            fold for fold in np.unique(self.validation.folds).tolist() if self._unseen(fold).any()
        ]

    def of_fold(self, fold: int | None) -> "Encoded":
        """What one fold's model learns from and is scored on; for None, the shipped model."""
        if not self.folds:
            return self
        if fold is None:
            nothing = np.zeros(len(self.validation), bool)
            return replace(self, validation=self.validation.select(nothing))
        train = self.train.select(~self._unseen(fold))
        return replace(
            self, train=train, validation=self.validation.select(self.validation.folds == fold)
        )

    def _unseen(self, fold: int) -> np.ndarray:
        """The training rows that a fold's model may not see. Folds in time follow a first block."""
        folds = self.train.folds
        return np.asarray(folds >= fold if folds.min() < 0 else folds == fold)

    def bundle(self, settings: Section, weights: Arrays, files: dict[str, bytes]) -> Bundle:
        """A saved model. `reader_of` opens what this writes of the reader."""
        config = {"model": settings.model_dump(), "pad": self.reader.padding.model_dump()}
        vocabularies = {"classes": self.target.classes}
        if isinstance(self.reader, WordReader):
            config["vocabulary"] = self.reader.filtering.model_dump()
            vocabularies = {"words": self.reader.vocabulary.words} | vocabularies
        else:
            files = files | {TOKENIZER: self.reader.described}  # type: ignore[attr-defined]
        return Bundle(
            "classify", config | {"target": self.target.name}, vocabularies, weights, files
        )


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
