"""Writing a graph for ONNX Runtime by hand, and running it on one thread."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def op(self, kind, *inputs, outputs=("only",), **attributes):
        """An input that is no name is a constant. Returns the name of the first named output."""
        names = [output and f"{output}_{len(self.nodes)}" for output in outputs]
        given = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, given, names, str(len(self.nodes)), **attributes))
        return next(filter(None, names))

    def _constant(self, value):
        self.constants.append(numpy_helper.from_array(np.array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, path, inputs, output, int8=()):
        """`inputs` has each one's type and rank, and `int8` the operators to be quantised."""
        declare = helper.make_tensor_value_info
        given = [
            declare(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), [None] * rank)
            for name, (kind, rank) in inputs.items()
        ]
        result = declare(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "peer", given, [result], self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=versions), path)
        if int8:
            from onnxruntime.quantization import quantize_dynamic

            floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            quantize_dynamic(path, path, op_types_to_quantize=list(int8), extra_options=floats)


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
