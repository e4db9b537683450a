"""What the kinds that learn by gradient steps share: settings, batches, and the loop."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.classify.data.encoded import Encoded, Examples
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

    def check(self, recipe: Recipe) -> None:
        if self.freeze_embedding and recipe.encode.kind == "onehot":
            raise ValueError("freeze_embedding: needs an embedding, not one-hot inputs")

    def effort(self, rows: int) -> float:
        steps = count_batches(rows, self.batch_size)
        return steps * self.epochs_for(steps)

    def frozen(self, data: Encoded) -> bool:
        return self.freeze_embedding or isinstance(data.table, TokenTable)

    def vectors(self, recipe: Recipe) -> str:
        """What it reads, for `describe`."""
        encode = recipe.encode
        if encode.model:
            return f"the frozen token table of {encode.model.partition('@')[0]}"
        if encode.kind == "onehot":
            return "one-hot words"
        origin = {"file": "word vectors from a file", "skip_gram": "skip-gram word vectors"}
        state = "frozen" if self.freeze_embedding else "trained"
        return f"{state} {origin.get(encode.start, 'word vectors that start at random')}"

    def fit(self, learner: Learner, data: Encoded, run: Run, files: dict[str, bytes]) -> Trained:
        """Train the learner. `files` are what its saved model holds besides weights."""
        held_out = {"validation": data.validation}
        if self.stops_early:  # the rows that are reported must pick nothing
            rest, held_out["watched"] = data.train.hold_out()
            data = replace(data, train=rest)
        # A frozen table is no concern of the optimiser or the checkpoint, but the model needs it.
        fixed = Arrays()
        if isinstance(data.table, TokenTable):
            files = files | {TABLE: data.table.pack()}
        elif self.freeze_embedding and data.table is not None:
            fixed["embedding"] = data.table

        def bundle(weights: Arrays) -> Bundle:
            return data.bundle(self, fixed | self.as_saved(weights), files)

        feed = TrainingData(
            count_batches(len(data.train), self.batch_size),
            partial(self.batches, data.train, data.reader.padding),
            lambda weights: measure(self.scorer(bundle(weights)), data, held_out),
        )
        _warm_up(learner, next(feed.batches(np.random.default_rng(0))))
        learnt, progress = fit(learner, feed, self, run)
        return Trained(bundle(learnt), progress, learner.engine, self.count(learnt))

    def batches(
        self, rows: Examples, padding: Padding, rng: np.random.Generator
    ) -> Iterator[Batch]:
        ids = rows.ids
        # Where padding is read, all texts have one length and there is nothing to bucket.
        for batch in shuffled_batches(ids.lengths * self.masking, self.batch_size, rng):
            chosen, places = ids, batch
            if self.word_dropout:
                matrix = ids.padded(batch)
                chosen = Sequences(matrix[matrix >= 0], ids.lengths[batch])
                chosen, places = chosen.drop(self.word_dropout, rng), np.arange(len(batch))
            yield self.padded(padding, chosen, places), rows.labels[batch]

    def padded(self, padding: Padding, ids: Sequences, rows: np.ndarray) -> np.ndarray:
        return padding.batch(ids, rows, self.masking)

    def as_saved(self, weights: Arrays) -> Arrays:
        """The weights as the model is validated, scored and saved."""
        return weights

    def count(self, learnt: Arrays) -> int:
        """The number of trained parameters."""
        return sum(weight.size for weight in learnt.values())


def _warm_up(learner: Learner, batch: Batch) -> None:
    """Take a step and undo it, so that a model's training time does not include compiling."""
    before = {name: np.array(value) for name, value in learner.state().items()}
    learner.train([batch], np.zeros(1, np.float32), True)
    learner.restore(before)
