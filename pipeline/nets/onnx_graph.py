"""A saved recurrent stack as an ONNX graph, on ONNX's own RNN, GRU and LSTM operators.

Axes: B texts, T positions, H units, G = gates * H. The operators want T first.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pipeline.nets.settings import HELD_OPEN, PARTS, Network
from pipeline.text.recipe import Padding
from pipeline.text.vocabulary import PAD, UNKNOWN

OPSET, IR_VERSION = 17, 8  # of 2022, so that old runtimes load the file too
IDS, MASK = "input_ids", "attention_mask"
TEXTS, POSITIONS = "texts", "positions"

Input = str | np.ndarray | np.generic | float | Sequence[int]


class Graph:
    """Its inputs are `IDS` and `MASK`, both int64 (B, T) and padded on the right."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[bytes, TensorProto] = {}

    def op(self, kind: str, *inputs: Input, **attributes: Any) -> str:
        """Add an operator, and return its output's name. An input that is no name is a constant."""
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(
        self, count: int, kind: str, *inputs: Input, **attributes: Any
    ) -> list[str]:
        name = f"{kind}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        outputs = [f"{name}_{n}" for n in range(count)]
        self.nodes.append(helper.make_node(kind, names, outputs, name, **attributes))
        return outputs

    def _constant(self, value: Input) -> str:
        """Python's ints become int64, and its floats float32. Equal constants are stored once."""
        array = np.asarray(value, np.float32 if type(value) is float else None)
        tensor = numpy_helper.from_array(array)
        digest = hashlib.sha256(tensor.SerializeToString()).digest()
        tensor.name = f"constant_{len(self.constants)}"
        return self.constants.setdefault(digest, tensor).name

    def model(self, outputs: Mapping[str, tuple[str, int, list]]) -> onnx.ModelProto:
        """`outputs` gives each output's name its tensor, element type and shape."""
        declare = helper.make_tensor_value_info
        named = [helper.make_node("Identity", [x], [name]) for name, (x, _, _) in outputs.items()]
        graph = helper.make_graph(
            self.nodes + named,
            "rnnlab",
            [declare(name, TensorProto.INT64, [TEXTS, POSITIONS]) for name in (IDS, MASK)],
            [declare(name, kind, shape) for name, (_, kind, shape) in outputs.items()],
            list(self.constants.values()),
        )
        model = helper.make_model(
            graph,
            producer_name="rnnlab",
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        onnx.checker.check_model(model, full_check=True)
        return model


def recurrent_scores(
    graph: Graph,
    network: Network,
    weights: Mapping[str, np.ndarray],
    *,
    readout: str,
    masking: bool,
    padding: Padding,
    drop_unknown: bool,
) -> str:
    """The head's raw scores, float32 (B, outputs)."""
    op = graph.op
    ids, lengths = read_ids(graph, masking=masking, padding=padding, drop_unknown=drop_unknown)
    # A batch without texts crashes ONNX Runtime's GRU, process and all, so it gets a spare one.
    texts = op("Shape", ids, end=1)
    spare = op("Concat", [0, 0], op("Max", op("Sub", 1, texts), 0), [0], axis=0)
    ids, lengths = op("Transpose", op("Pad", ids, spare)), op("Pad", lengths, spare)
    # ONNX leaves a length of zero undefined, so an empty text takes one step, which is discarded.
    steps = op("Max", lengths, 1)
    sequence_lens = op("Cast", op("Squeeze", steps, [1]), to=TensorProto.INT32)
    x = op("Gather", weights["embedding"], ids) if "embedding" in weights else None
    for layer in range(network.layers):
        ways = [
            _direction(graph, network, weights, layer, way, x, ids, sequence_lens)
            for way in network.ways
        ]
        if readout == "last" and layer == network.layers - 1:
            x = op("Squeeze", op("Concat", *(final for _, final in ways), axis=-1), [0])
        else:
            x = op("Squeeze", op("Concat", *(states for states, _ in ways), axis=-1), [1])
    assert x is not None
    pooled = x if readout == "last" else _pooled(graph, x, steps, readout)
    features = op("Where", op("Greater", lengths, 0), pooled, 0.0)
    scores = op("Add", op("MatMul", features, weights["head.kernel"]), weights["head.bias"])
    return op("Slice", scores, [0], texts, [0])


def read_ids(
    graph: Graph, *, masking: bool, padding: Padding, drop_unknown: bool
) -> tuple[str, str]:
    """The ids that a model reads (B, T), with T at least one, and their lengths (B, 1).

    Unknown words are dropped, then texts are cut, then padded. Each id is sent to its final place
    in one move; those that have none go to a spare column.
    """
    op = graph.op
    # One more position, because a batch of empty texts has none to count over.
    ids, mask = (op("Pad", name, [0, 0, 0, 1]) for name in (IDS, MASK))
    live = op("Greater", mask, 0)
    if drop_unknown:
        live = op("And", live, op("Not", op("Equal", ids, UNKNOWN)))
    ones = op("Cast", live, to=TensorProto.INT64)
    counts = op("ReduceSum", ones, [1])
    lengths = op("Min", counts, padding.length)
    places = op("CumSum", ones, 1, exclusive=1)
    if padding.cut == "front":
        places = op("Sub", places, op("Sub", counts, lengths))
    inside = op("And", op("GreaterOrEqual", places, 0), op("Less", places, lengths))

    width: Input = [padding.length]
    if masking:
        width = op("Reshape", op("Max", op("ReduceMax", lengths), 1), [1])
    else:
        if padding.side == "front":
            places = op("Add", places, op("Sub", width, lengths))
        lengths = op("Expand", width, op("Shape", lengths))
    places = op("Where", op("And", live, inside), places, width)
    blank = op("Expand", PAD, op("Concat", op("Shape", ids, end=1), op("Add", width, 1), axis=0))
    return op("Slice", op("ScatterElements", blank, places, ids, axis=1), [0], width, [1]), lengths


def _direction(
    graph: Graph,
    network: Network,
    weights: Mapping[str, np.ndarray],
    layer: int,
    way: str,
    x: str | None,
    ids: str,
    sequence_lens: str,
) -> list[str]:
    """Every state (T, 1, B, H) and the final one (1, B, H). `x=None` means one-hot `ids`."""
    kernel, recurrent, bias = _in_onnx_order(
        network, *(weights[f"recurrent.{layer}.{way}.{part}"] for part in PARTS)
    )
    if x is None:  # a one-hot vector picks a row of the kernel, which the operator passes through
        x, kernel = graph.op("Gather", kernel, ids), np.eye(kernel.shape[1], dtype=np.float32)
    operators: dict[str, tuple[str, dict[str, Any]]] = {
        "simple_rnn": ("RNN", {"activations": [network.activation.capitalize()]}),
        "simple_gru": ("GRU", {"linear_before_reset": 1}),
        "gru": ("GRU", {"linear_before_reset": 1}),
        "lstm": ("LSTM", {}),
    }
    kind, attributes = operators[network.cell if network.gated else "simple_rnn"]
    return graph.op_with_outputs(
        *(2, kind, x, kernel.T[None], recurrent.T[None], bias.reshape(1, -1), sequence_lens),
        hidden_size=network.units,
        direction="reverse" if way == "backward" else "forward",
        **attributes,
    )


def _in_onnx_order(
    network: Network, kernel: np.ndarray, recurrent: np.ndarray, bias: np.ndarray
) -> list[np.ndarray]:
    """Copies of Keras's weights with ONNX's order of gates, and with both biases (2, G)."""
    if bias.ndim == 1:
        bias = np.stack([bias, np.zeros_like(bias)])
    parts = [np.array(w, np.float32) for w in (kernel, recurrent, bias)]
    if network.cell == "lstm":  # from input, forget, cell, output to input, output, forget, cell
        columns = np.arange(4 * network.units).reshape(4, -1)[[0, 3, 1, 2]].ravel()
        return [w[:, columns] for w in parts]
    if network.cell == "simple_gru":  # the kernels never read the reset gate's columns
        reset = slice(network.units, 2 * network.units)
        for w in parts:
            w[:, reset] = 0.0
        parts[2][0, reset] = HELD_OPEN
    return parts


def _pooled(graph: Graph, states: str, steps: str, readout: str) -> str:
    """The mean or the maximum of (T, B, width) over each text's own `steps` (B, 1)."""
    op = graph.op
    times = op("Range", 0, op("Gather", op("Shape", states), 0), 1)
    live = op("Less", op("Unsqueeze", times, [1, 2]), steps)
    if readout == "max":
        return op("ReduceMax", op("Where", live, states, -np.inf), axes=[0], keepdims=0)
    total = op("ReduceSum", op("Where", live, states, 0.0), [0], keepdims=0)
    return op("Div", total, op("Cast", steps, to=TensorProto.FLOAT))
