"""From ids to class probabilities, for every kind of model, without TensorFlow."""

import numpy as np

from pipeline import cores
from pipeline.classify.params import Baseline, Recurrent
from pipeline.files import Arrays
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences, sorted_batches


def probabilities(scores: np.ndarray) -> np.ndarray:
    """A softmax. A single score is a sigmoid's: the first class's score is held at zero."""
    scores = scores.astype(np.float64)
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class RecurrentScorer:
    def __init__(self, settings: Recurrent, padding: Padding, weights: Arrays) -> None:
        from pipeline.nets import inference  # the baseline need not wait for Numba

        self.settings, self.padding = settings, padding
        self.stack = inference.Stack(settings, weights)
        self.projected = self.stack.project(weights.get("embedding"))
        self.head = inference.Dense(weights, "head")

    def scores(self, index: np.ndarray) -> np.ndarray:
        """For one padded batch."""
        return self.head(self.stack(self.projected, index, self.settings.readout)[0])

    def __call__(self, texts: Sequences) -> np.ndarray:
        scores = np.empty((len(texts), self.head.outputs), np.float32)

        def score(rows: np.ndarray) -> None:
            scores[rows] = self.scores(self.padding.batch(texts, rows, self.settings.masking))

        cores.spread(
            [lambda rows=rows: score(rows) for rows in sorted_batches(texts.lengths)], len(texts)
        )
        return probabilities(scores)


class BaselineScorer:
    def __init__(self, settings: Baseline, weights: Arrays) -> None:
        self.order, self.weights = settings.ngrams, weights

    def __call__(self, texts: Sequences) -> np.ndarray:
        from pipeline.classify import ngrams

        present = ngrams.presence(texts, self.order, self.weights["ngrams"])
        scores = present @ self.weights["head.kernel"] + self.weights["head.bias"]
        # Each class has a sigmoid of its own; with many classes they are scaled to sum to one.
        return probabilities(scores if scores.shape[1] == 1 else -np.logaddexp(0, -scores))


def scorer(
    settings: Recurrent | Baseline, padding: Padding, weights: Arrays
) -> RecurrentScorer | BaselineScorer:
    if isinstance(settings, Baseline):
        return BaselineScorer(settings, weights)
    return RecurrentScorer(settings, padding, weights)
