"""rnnlab, through the learner and the scorer that its pipeline uses."""

import numpy as np

from contestants import RATE
from pipeline.classify.data.encoded import Encoded, Examples
from pipeline.classify.models.recurrent import Recurrent
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.runtime import cores
from pipeline.text.recipe import Filtering, Padding, WordReader
from pipeline.training.loop import CHUNK


class Contestant:
    def __init__(self, shape):
        cores.dedicate(1)
        keys = ("cell", "units", "layers", "bidirectional", "readout", "dropout")
        values = {key: getattr(shape, key) for key in keys}
        self.settings = Recurrent(input="x", clip=None, freeze_embedding=shape.frozen, **values)
        table = np.random.default_rng(0).normal(0, 0.03, (shape.words, shape.dimension))
        reader, rows = (
            WordReader(Filtering(), Padding(), []),
            Examples([], None, np.zeros(0), None, None),
        )
        self.data = Encoded(
            reader, SingleLabel(["no", "yes"]), rows, rows, table.astype(np.float32)
        )
        self.learner = self.settings.learner(self.data, 0)

    def prepare(self, batches):
        batches = [(np.where(ids > 0, ids, -1), labels) for ids, labels in batches]
        chunks = [batches[first : first + CHUNK] for first in range(0, len(batches), CHUNK)]
        return lambda: [
            self.learner.train(c, np.full(len(c), RATE, np.float32), False) for c in chunks
        ]

    def predictor(self, batches):
        weights = {"embedding": self.data.table} | self.settings.as_saved(self.learner.weights())
        scorer = self.settings.scorer(self.data.bundle(self.settings, weights, {}))
        scorer.prepare(np.concatenate([ids.ravel() for ids, _ in batches]))
        batches = [np.where(ids > 0, ids, -1) for ids, _ in batches]
        return lambda: [scorer.scores(index) for index in batches]
