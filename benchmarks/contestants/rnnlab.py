"""rnnlab, through the learner and the scorer that its pipeline uses."""

import numpy as np

from contestants import RATE
from pipeline import cores
from pipeline.classify.network import RecurrentClassifier
from pipeline.classify.params import Recurrent
from pipeline.classify.scorers import RecurrentScorer
from pipeline.nets import backend
from pipeline.text.recipe import Padding
from pipeline.training.keras_learner import KerasLearner
from pipeline.training.loop import CHUNK


class Contestant:
    def __init__(self, shape):
        cores.dedicate(1)
        backend.start(0)
        keys = ("cell", "units", "layers", "bidirectional", "readout", "dropout")
        self.settings = Recurrent(input="x", clip=None, **{k: getattr(shape, k) for k in keys})
        table = np.random.default_rng(0).normal(0, 0.03, (shape.words, shape.dimension))
        model = RecurrentClassifier(self.settings, shape.words, table.astype(np.float32), 1)
        self.learner = KerasLearner(model, self.settings)

    def prepare(self, batches):
        batches = [(np.where(ids > 0, ids, -1), labels) for ids, labels in batches]
        chunks = [batches[first : first + CHUNK] for first in range(0, len(batches), CHUNK)]
        return lambda: [
            self.learner.train(c, np.full(len(c), RATE, np.float32), False) for c in chunks
        ]

    def predictor(self, batches):
        scorer = RecurrentScorer(self.settings, Padding(), self.learner.weights())
        batches = [np.where(ids > 0, ids, -1) for ids, _ in batches]
        return lambda: [scorer.scores(index) for index in batches]
