"""The parameters of a training, and its learning-rate schedules."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.params import Amount, Count, Positive, Section, Share

WARM_UP = 0.1


class Training(Section):
    epochs: Positive = 5
    min_steps: Count = 0  # a small data set gets as many more epochs as it takes to reach this
    max_steps: Positive | None = None  # and a large one as many fewer, down to one
    batch_size: Annotated[int, Field(gt=0, le=8192)] = 64
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Annotated[float, Field(gt=0)] = 0.003
    schedule: Literal["constant", "one_cycle", "halving"] = "one_cycle"
    clip: Annotated[float, Field(gt=0)] | None = 1.0
    weight_decay: Amount = 0.0
    average: Share = 0.0  # the final weights are the mean over this last share of the steps
    patience: Positive | None = None  # stop early after this many epochs without a gain

    @property
    def stops_early(self) -> bool:
        """Whether a held-out loss steers the training."""
        return self.patience is not None or self.schedule == "halving"

    def epochs_for(self, steps_per_epoch: int) -> int:
        epochs = max(self.epochs, math.ceil(self.min_steps / steps_per_epoch))
        return (
            min(epochs, math.ceil(self.max_steps / steps_per_epoch)) if self.max_steps else epochs
        )

    def rates(self, progress: np.ndarray, halvings: int) -> np.ndarray:
        """The learning rate at each point of `progress`, which runs from 0 to 1."""
        shape = np.full(len(progress), 0.5**halvings)
        if self.schedule == "one_cycle":
            falling = 0.5 + 0.5 * np.cos(np.pi * (progress - WARM_UP) / (1 - WARM_UP))
            shape = np.where(progress < WARM_UP, progress / WARM_UP, falling)
        return np.asarray(self.learning_rate * shape, np.float32)
