"""What the kinds that learn by gradient steps share: batches, and the way through the loop."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models.kind import Kind, measure
from pipeline.files import Arrays
from pipeline.params import Share
from pipeline.text.pretrained import TABLE, TokenTable
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences, count_batches, shuffled_batches
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Batch, Learner, Run, Trained, TrainingData, fit
from pipeline.training.settings import Training


class Neural(Training, Kind):
    dropout: Share = 0.0
    masking: bool = True
    word_dropout: Share = 0.0
    label_smoothing: Share = 0.0
    freeze_embedding: bool = False  # a pretrained table is always frozen

    def learner(self, data: Encoded, seed: int) -> Learner:
        raise NotImplementedError

    def count(self, learnt: Arrays) -> int:
        """The number of trained parameters."""
        return sum(weight.size for weight in learnt.values())

    def own_files(self, learner: Any) -> dict[str, bytes]:
        """What its saved model holds besides weights."""
        return {}

    def notes(self, data: Encoded, first: Bundle, last: Bundle) -> dict[str, Any]:
        """For the run's record, from the model before and after training."""
        return {}

    def padded(self, padding: Padding, ids: Sequences, rows: np.ndarray) -> np.ndarray:
        return padding.batch(ids, rows, self.masking)

    def check(self, recipe: Recipe) -> None:
        if self.freeze_embedding and recipe.encode.kind == "onehot":
            raise ValueError("freeze_embedding: needs an embedding, not one-hot inputs")

    def frozen(self, data: Encoded) -> bool:
        return self.freeze_embedding or isinstance(data.table, TokenTable)

    def vectors(self, recipe: Recipe) -> str:
        """What it reads, for `describe`."""
        encode = recipe.encode
        if encode.model:
            return f"the frozen token table of {encode.model}"
        if encode.kind == "onehot":
            return "one-hot words"
        origin = {"file": "word vectors from a file", "skip_gram": "skip-gram word vectors"}
        state = "frozen" if self.freeze_embedding else "trained"
        return f"{state} {origin.get(encode.start, 'word vectors that start at random')}"

    def batches(self, data: Encoded, rng: np.random.Generator) -> Iterator[Batch]:
        ids = data.train.ids
        # Where padding is read, all texts have one length and there is nothing to bucket.
        for rows in shuffled_batches(ids.lengths * self.masking, self.batch_size, rng):
            chosen, places = ids, rows
            if self.word_dropout:
                matrix = ids.padded(rows)
                chosen = Sequences(matrix[matrix >= 0], ids.lengths[rows])
                chosen, places = chosen.drop(self.word_dropout, rng), np.arange(len(rows))
            yield self.padded(data.reader.padding, chosen, places), data.train.labels[rows]

    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        data.train.ids.with_margins()  # before the workers fork, so that they share it
        return partial(self._train, data)

    def _train(self, data: Encoded, run: Run) -> Trained:
        parts = {"validation": data.validation}
        if self.stops_early:  # the split that is reported must pick nothing
            rest, parts["watched"] = data.train.hold_out()
            data = replace(data, train=rest)
        learner = self.learner(data, run.seed)
        # A frozen table is no concern of the optimiser or the checkpoint, but the model needs it.
        files, fixed = self.own_files(learner), Arrays()
        if isinstance(data.table, TokenTable):
            files[TABLE] = data.table.pack()
        elif self.freeze_embedding and data.table is not None:
            fixed["embedding"] = data.table

        def bundle(weights: Arrays) -> Bundle:
            return data.bundle(self, fixed | weights, files)

        first = bundle(learner.weights())
        feed = TrainingData(
            count_batches(len(data.train), self.batch_size),
            partial(self.batches, data),
            lambda weights: measure(self.scorer(bundle(weights)), data, parts),
        )
        learnt, progress = fit(learner, feed, self, run)
        last = bundle(learnt)
        notes = self.notes(data, first, last)
        return Trained(last, progress, learner.engine, self.count(learnt), notes)
