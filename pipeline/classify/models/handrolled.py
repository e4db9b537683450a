"""The hand-rolled NumPy network as a kind of classifier. It predicts as a SimpleRNN does."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.recurrent import Recurrent
from pipeline.files import Arrays
from pipeline.nets import handrolled
from pipeline.params import Positive
from pipeline.training.loop import Batch, Learner


class HandRolled(Recurrent):
    trains_in: ClassVar[str] = __name__

    cell: Literal["handrolled"]  # type: ignore[assignment]
    truncate: Positive | None = None  # the gradient goes back this many tokens from a text's end

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        for key in ("layers", "bidirectional", "activation", "engine"):
            if getattr(self, key) != HandRolled.model_fields[key].default:
                raise ValueError(f"{key}: the handrolled cell has no such option; use simple_rnn")
        return self

    def learner(self, data: Encoded, seed: int) -> Learner:
        return HandRolledLearner(self, data, seed)


class HandRolledLearner:
    engine = "numpy"

    def __init__(self, settings: HandRolled, data: Encoded, seed: int) -> None:
        features = len(data.reader) if data.table is None else data.table.shape[1]
        rng, frozen = np.random.default_rng(seed), settings.frozen(data)
        weights = handrolled.initial_weights(rng, features, settings.units, data.target.outputs)
        table = {} if data.table is None else {handrolled.E: np.array(data.table[:])}
        self.settings = settings
        self.loss = data.target.loss
        self.seed = seed
        self.steps = np.zeros((), np.int64)
        self.network = handrolled.HandRolledRNN(
            weights | table, settings.readout, settings.dropout, settings.truncate, frozen
        )
        self.learning = weights if frozen else self.network.weights
        self.moments = {name: np.zeros((2, *w.shape), w.dtype) for name, w in self.learning.items()}

    def train(
        self, batches: Sequence[Batch], rates: np.ndarray, fresh: bool
    ) -> tuple[float, float]:
        total = 0.0
        rng = np.random.default_rng([self.seed, int(self.steps), 1])
        with np.errstate(all="ignore"):  # the loop reports a loss that is not finite
            for (index, labels), rate in zip(batches, rates.tolist(), strict=True):
                run = self.network.forward(index, rng)
                loss, d_scores = self.loss(run.scores, labels, self.settings.label_smoothing)
                self._update(self.network.backward(run, d_scores / len(labels)), rate)
                total += loss
        return total, sum(len(labels) for _, labels in batches)

    def _update(self, gradients: Arrays, rate: float) -> None:
        self.steps += 1
        if self.settings.clip:
            handrolled.clip(gradients, self.settings.clip)
        for name, weight in self.learning.items():
            if self.settings.weight_decay and not name.endswith("bias"):
                weight *= 1 - rate * self.settings.weight_decay
            if self.settings.optimizer == "adam":
                handrolled.adam(weight, gradients[name], rate, self.moments[name], int(self.steps))
            else:
                handrolled.sgd(weight, gradients[name], rate)

    def weights(self) -> Arrays:
        return {name: weight.copy() for name, weight in self.learning.items()}

    def state(self) -> Arrays:
        moments = {f"{name}.moments": value for name, value in self.moments.items()}
        return {"steps": self.steps, **self.learning, **moments}

    def restore(self, state: Arrays) -> None:
        for name, value in self.state().items():
            value[...] = state[name]
