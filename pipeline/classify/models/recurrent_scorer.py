"""A saved recurrent classifier's forward pass, without TensorFlow."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pipeline.classify.data.encoded import table_of
from pipeline.nets.inference import Dense, SavedStack
from pipeline.nets.kernels.matmul import empty
from pipeline.runtime import cores
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences, sorted_batches
from pipeline.text.vocabulary import PAD
from pipeline.training.bundle import Bundle

if TYPE_CHECKING:
    from pipeline.classify.models.recurrent_base import RecurrentBase


class RecurrentScorer:
    """Each token's vector is multiplied by the first layer's kernel once, when it first occurs."""

    def __init__(self, settings: "RecurrentBase", bundle: Bundle) -> None:
        self.settings = settings
        self.padding = Padding(**bundle.config["pad"])
        self.stack = SavedStack(settings, bundle.weights)
        self.head = Dense(bundle.weights, "head")
        self.table = table_of(bundle)
        if self.table is None:
            self.projected = self.stack.project(None)
            self.waiting = np.zeros(len(self.projected[0]), bool)
        else:
            tokens = self.table.shape[0]
            self.projected = [empty(tokens, x.shape[1]) for x in self.stack.project(self.table[:1])]
            self.waiting = np.ones(tokens, bool)
            self.prepare(np.array([PAD]))

    def prepare(self, ids: np.ndarray) -> None:
        if self.table is not None and len(new := ids[self.waiting[ids]]):
            new = np.flatnonzero(np.bincount(new))
            for rows, found in zip(
                self.projected, self.stack.project(self.table[new]), strict=True
            ):
                rows[new] = found
            self.waiting[new] = False

    def scores(self, index: np.ndarray) -> np.ndarray:
        """For one padded batch of prepared ids."""
        return self.head(self.stack(self.projected, index, self.settings.readout)[0])

    def __call__(self, texts: Sequence[str], ids: Sequences) -> np.ndarray:
        scores = np.empty((len(ids), self.head.outputs), np.float32)

        def score(rows: np.ndarray) -> None:
            scores[rows] = self.scores(self.settings.padded(self.padding, ids, rows))

        self.prepare(ids.ids)
        cores.spread([partial(score, rows) for rows in sorted_batches(ids.lengths)], len(ids))
        return scores
