"""The parameters of a recurrent stack, which every task shares."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pipeline.params import Section, Share

Width = Annotated[int, Field(gt=0, le=4096)]
PARTS = ("kernel", "recurrent_kernel", "bias")
GATES = {"handrolled": 1, "simple_rnn": 1, "simple_gru": 3, "gru": 3, "lstm": 4}
HELD_OPEN = 30.0  # as a gate's bias: the sigmoid is exactly 1 in float32, and its slope exactly 0


class Network(Section):
    cell: Literal["simple_rnn", "simple_gru", "gru", "lstm"]
    activation: Literal["tanh", "relu", "sigmoid"] = "tanh"
    units: Width = 64
    layers: Annotated[int, Field(gt=0, le=8)] = 1
    bidirectional: bool = False
    dropout: Share = 0.0
    engine: Literal["auto", "fused", "keras"] = "auto"  # auto is fused; only keras uses a GPU

    @model_validator(mode="after")
    def _gates_are_tanh(self) -> Self:
        if self.activation != "tanh" and self.gated:
            raise ValueError(f"activation: {self.cell} is always tanh; remove the key")
        return self

    @property
    def gated(self) -> bool:
        return GATES[self.cell] > 1

    @property
    def kernel_cell(self) -> str:
        """The cell's name in the kernels."""
        return self.cell if self.gated else self.activation

    @property
    def ways(self) -> tuple[str, ...]:
        return ("forward", "backward") if self.bidirectional else ("forward",)

    @property
    def width(self) -> int:
        """Of a layer's output."""
        return self.units * len(self.ways)

    def state_shape(self, texts: int) -> tuple[int, int, int]:
        return len(self.ways), texts, self.units * (2 if self.cell == "lstm" else 1)

    def size(self, learnt: Mapping[str, np.ndarray], *stacks: str) -> int:
        """The number of trained parameters. A reset gate that is held open has none."""
        held = sum(w.size // 3 for name, w in learnt.items() if name.split(".")[0] in stacks)
        return sum(w.size for w in learnt.values()) - held * (self.cell == "simple_gru")

    def training_bytes(self, features: int, positions: int) -> int:
        """About what a training holds, with `positions` in its largest batch."""
        columns = GATES[self.cell] * self.width
        rows = features + (self.layers - 1) * self.width + self.layers * self.units
        # Each weight has a gradient, two moments, and copies for averaging and checkpoints.
        return 4 * (8 * rows * columns + positions * self.layers * (3 * columns + 4 * self.width))

    def weight_names(self, stack: str, layer: int) -> list[str]:
        """One layer's names in a saved model, in the order of Keras's `get_weights`."""
        return [f"{stack}.{layer}.{way}.{part}" for way in self.ways for part in PARTS]
