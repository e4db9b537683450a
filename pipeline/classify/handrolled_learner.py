"""The hand-rolled network as a learner for the shared training loop."""

from collections.abc import Sequence

import numpy as np

from pipeline.classify.params import Recurrent
from pipeline.files import Arrays
from pipeline.nets import handrolled
from pipeline.training.loop import Batch


class HandRolledLearner:
    engine = "numpy"

    def __init__(
        self, settings: Recurrent, words: int, table: np.ndarray | None, outputs: int, seed: int
    ) -> None:
        features = words if table is None else table.shape[1]
        weights = handrolled.initial_weights(
            np.random.default_rng(seed), features, settings.units, outputs
        )
        if table is not None:
            weights[handrolled.E] = table.copy()
        self.settings = settings
        self.seed = seed
        self.steps = np.zeros((), np.int64)
        self.network = handrolled.HandRolledRNN(
            weights, settings.readout, settings.dropout, settings.truncate
        )
        self.moments = {name: np.zeros((2, *w.shape), w.dtype) for name, w in weights.items()}

    def train(
        self, batches: Sequence[Batch], rates: np.ndarray, fresh: bool
    ) -> tuple[float, float]:
        total = 0.0
        rng = np.random.default_rng([self.seed, int(self.steps), 1])
        with np.errstate(all="ignore"):  # the loop reports a loss that is not finite
            for (index, labels), rate in zip(batches, rates.tolist(), strict=True):
                run = self.network.forward(index, rng)
                loss, d_scores = handrolled.cross_entropy(run.scores, labels)
                self._update(self.network.backward(run, d_scores / len(labels)), rate)
                total += loss
        return total, sum(len(labels) for _, labels in batches)

    def _update(self, gradients: Arrays, rate: float) -> None:
        self.steps += 1
        if self.settings.clip:
            handrolled.clip(gradients, self.settings.clip)
        for name, weight in self.network.weights.items():
            if self.settings.optimizer == "adam":
                handrolled.adam(weight, gradients[name], rate, self.moments[name], int(self.steps))
            else:
                handrolled.sgd(weight, gradients[name], rate)

    def weights(self) -> Arrays:
        return {name: weight.copy() for name, weight in self.network.weights.items()}

    def state(self) -> Arrays:
        moments = {f"{name}.moments": value for name, value in self.moments.items()}
        return {"steps": self.steps, **self.network.weights, **moments}

    def restore(self, state: Arrays) -> None:
        for name, value in self.state().items():
            value[...] = state[name]
