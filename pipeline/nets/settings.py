"""The parameters of a recurrent stack, which every task shares."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from pipeline.params import Section, Share

Width = Annotated[int, Field(gt=0, le=4096)]
PARTS = ("kernel", "recurrent_kernel", "bias")
HELD_OPEN = 30.0  # as a gate's bias: the sigmoid is exactly 1 in float32, and its slope exactly 0


class Network(Section):
    cell: Literal["simple_rnn", "simple_gru", "gru", "lstm"]
    activation: Literal["tanh", "relu", "sigmoid"] = "tanh"
    units: Width = 64
    layers: Annotated[int, Field(gt=0, le=8)] = 1
    bidirectional: bool = False
    dropout: Share = 0.0
    engine: Literal["auto", "fused", "keras"] = "auto"

    @model_validator(mode="after")
    def _gates_are_tanh(self) -> Self:
        if self.activation != "tanh" and self.gated:
            raise ValueError(f"activation: {self.cell} is always tanh; remove the key")
        return self

    @property
    def gated(self) -> bool:
        return self.cell.endswith(("gru", "lstm"))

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

    def size(self, weights: Mapping[str, np.ndarray]) -> int:
        """The number of trained parameters. A reset gate that is held open has none."""
        held = (w.size // 3 for name, w in weights.items() if name.count(".") == 3)
        return sum(w.size for w in weights.values()) - sum(held) * (self.cell == "simple_gru")

    def weight_names(self, stack: str, layer: int) -> list[str]:
        """One layer's names in a saved model, in the order of Keras's `get_weights`."""
        return [f"{stack}.{layer}.{way}.{part}" for way in self.ways for part in PARTS]


def _kind(model: Any) -> str:
    cell = model.get("cell") if isinstance(model, dict) else getattr(model, "cell", None)
    return "[baseline]" if cell == "baseline" else "[network]"


# For a task's union of its network and its baseline: `cell` says which one a model is.
NETWORK = Tag("[network]")
BASELINE = Tag("[baseline]")
BY_CELL = Discriminator(_kind)
