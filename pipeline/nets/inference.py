"""A saved recurrent stack's forward pass, straight on the kernels and without TensorFlow."""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.nets.kernels.dense import affine
from pipeline.nets.kernels.layer import Layer
from pipeline.nets.settings import Network


class SavedStack:
    def __init__(
        self, settings: Network, weights: Mapping[str, np.ndarray], name: str = "recurrent"
    ) -> None:
        self.layers = [
            Layer(settings.kernel_cell, [weights[key] for key in settings.weight_names(name, n)])
            for n in range(settings.layers)
        ]

    def project(self, rows: np.ndarray | None) -> list[np.ndarray]:
        """The first layer's share of each input. For an embedding table, do it once."""
        return self.layers[0].project(rows)

    def __call__(
        self,
        projected: list[np.ndarray],
        index: np.ndarray,
        readout: str,
        states: Sequence[np.ndarray] | None = None,
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The top layer's outputs, (B * T, width) or (B, width), and each layer's final state."""
        finals = []
        for number, layer in enumerate(self.layers):
            top = layer is self.layers[-1]
            state = None if states is None else states[number]
            outputs, final, _ = layer.scan(projected, index, state, readout if top else "sequence")
            finals.append(final)
            if not top:
                projected, index = self.layers[number + 1].project(outputs), own_rows(index >= 0)
        return outputs, finals


def own_rows(mask: np.ndarray) -> np.ndarray:
    """The index that gives each live position of a batch a row of its own."""
    return np.where(mask, np.arange(mask.size, dtype=np.int32).reshape(mask.shape), np.int32(-1))


class Dense:
    def __init__(self, weights: Mapping[str, np.ndarray], name: str) -> None:
        self.kernel = weights[f"{name}.kernel"]
        self.bias = weights[f"{name}.bias"][None]
        self.outputs = self.kernel.shape[1]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return affine(inputs, self.kernel, self.bias, False)
