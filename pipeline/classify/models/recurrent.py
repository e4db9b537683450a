"""SimpleRNN, GRU and LSTM classifiers. They train in Keras (`network.py`), and predict without."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import ClassVar, Literal

import numpy as np

from pipeline.classify.data.encoded import Encoded, table_of
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models.kind import Scorer
from pipeline.classify.models.neural import Neural
from pipeline.files import Arrays
from pipeline.nets.settings import Network
from pipeline.runtime import cores
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences, sorted_batches
from pipeline.text.vocabulary import PAD
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Learner, Run, Trained

NAMES = {
    "handrolled": "SimpleRNN, written out in NumPy,",
    "simple_rnn": "SimpleRNN",
    "simple_gru": "GRU without a reset gate",
    "gru": "GRU",
    "lstm": "LSTM",
}
READOUTS = {"last": "last state", "mean": "mean state", "max": "highest value of each unit"}


class Recurrent(Network, Neural):
    trains_in: ClassVar[str] = "pipeline.classify.models.network"
    exporters: ClassVar[Mapping[str, str]] = {
        "keras": "keras_model:recurrent",
        "onnx": "onnx_model:recurrent",
    }

    readout: Literal["last", "mean", "max"] = "max"

    def describe(self, recipe: Recipe) -> str:
        shape = f" in each of {self.layers} layers" if self.layers > 1 else ""
        shape += " each way" if self.bidirectional else ""
        return (
            f"{NAMES[self.cell]} with {self.units} units{shape}, over {self.vectors(recipe)}. It "
            f"decides from the {READOUTS[self.readout]}."
        )

    def memory(self, recipe: Recipe) -> int:
        positions = self.batch_size * min(recipe.pad.length, 100)  # texts may well be short
        return self.training_bytes(recipe.encode.dimension, positions)

    def count(self, learnt: Arrays) -> int:
        return self.size(learnt, "recurrent")

    def as_saved(self, weights: Arrays) -> Arrays:
        """A wide recurrent kernel is rounded, so that prediction can multiply in integers."""
        from pipeline.nets.kernels import rounded  # Numba, which `check` can skip

        return weights | {
            name: rounded.as_rounded(weight)
            for name, weight in weights.items()
            if name.endswith("recurrent_kernel") and rounded.is_worthwhile(weight)
        }

    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        # Before the workers fork, so that they share both.
        import_module(self.trains_in)
        data.train.ids.with_margins()
        return partial(self._train, data)

    def learner(self, data: Encoded, seed: int) -> Learner:
        learner: Learner = import_module(self.trains_in).learner(self, data, seed)
        return learner

    def _train(self, data: Encoded, run: Run) -> Trained:
        return self.fit(self.learner(data, run.seed), data, run, {})

    def scorer(self, bundle: Bundle) -> Scorer:
        return RecurrentScorer(self, bundle)


class RecurrentScorer:
    """Each token's vector is multiplied by the first layer's kernel once, when it first occurs."""

    def __init__(self, settings: Recurrent, bundle: Bundle) -> None:
        from pipeline.nets.inference import Dense, SavedStack  # Numba, which `check` can skip
        from pipeline.nets.kernels.matmul import empty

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
