"""ONNX Runtime, for inference: one operator for both directions, true lengths, and no guards."""

import tempfile

import numpy as np
from onnx_session import Graph, session

from contestants import GATES

OPERATORS = {"simple_rnn": "RNN", "gru": "GRU", "lstm": "LSTM"}


class Contestant:
    int8 = ()

    def __init__(self, shape):
        assert shape.layers == 1
        self.shape, self.graph, rng = shape, Graph(), np.random.default_rng(0)
        op, ways, gates = self.graph.op, 1 + shape.bidirectional, GATES[shape.cell] * shape.units
        self.inputs = {"ids": (np.int32, 2), "lengths": (np.int32, 1)}

        def normal(*size):
            return rng.normal(0, 0.05, size).astype(np.float32)

        x = op(
            OPERATORS[shape.cell],
            op("Gather", normal(shape.words, shape.dimension), "ids"),
            *(normal(ways, gates, width) for width in (shape.dimension, shape.units)),
            *(normal(ways, 2 * gates), "lengths"),
            outputs=["states"] if shape.readout == "max" else ["", "last"],
            hidden_size=shape.units,
            direction="bidirectional" if shape.bidirectional else "forward",
            **({"linear_before_reset": 1} if shape.cell == "gru" else {}),
        )
        if shape.readout == "max":
            if shape.batch > 1:  # one text has no padding
                x, self.inputs["penalty"] = op("Add", x, "penalty"), (np.float32, 4)
            x = op("ReduceMax", x, axes=[0], keepdims=0)
        if ways > 1 and shape.batch > 1:
            x = op("Transpose", x, perm=[1, 0, 2])
        x = op("Reshape", x, [shape.batch, -1])
        self.scores = op("Gemm", x, normal(ways * shape.units, 1), normal(1))

    def _feed(self, ids):
        """Time first. This is not timed."""
        penalty = np.where(ids.T > 0, 0, -2)[:, None, :, None]
        given = {"ids": ids.T, "lengths": (ids > 0).sum(1), "penalty": penalty}
        return {x: np.ascontiguousarray(given[x], kind) for x, (kind, _) in self.inputs.items()}

    def predictor(self, batches):
        with tempfile.TemporaryDirectory() as folder:
            self.graph.save(f"{folder}/model.onnx", self.inputs, self.scores, self.int8)
            run = session(f"{folder}/model.onnx").run
        feeds, outputs = [self._feed(ids) for ids, _ in batches], [self.scores]
        return lambda: [run(outputs, feed) for feed in feeds]
