"""A trained classifier as one ONNX graph, from ids to its decision, and a tokenizer.json."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from pipeline.classify.data.encoded import table_of
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.serving.rule import Rule
from pipeline.errors import UserError
from pipeline.files import write_bytes, write_json
from pipeline.nets.onnx_graph import TEXTS, Graph, recurrent_scores
from pipeline.text.recipe import WordReader
from pipeline.text.tokenizer_json import as_json

MOST_BYTES = 2**31 - 2**24  # of a protocol buffer


def recurrent(model: Classifier, target: Path) -> list[Path]:
    settings: Any = model.settings
    reader: Any = model.reader
    table = table_of(model.bundle)
    weights = model.bundle.weights | ({} if table is None else {"embedding": table[:]})
    if sum(weight.nbytes for weight in weights.values()) > MOST_BYTES:
        raise UserError("this model is over 2 GB, which ONNX cannot hold. Export a smaller one.")
    counted = isinstance(reader, WordReader)
    graph = Graph()
    scores = recurrent_scores(
        graph,
        settings,
        weights,
        readout=settings.readout,
        masking=settings.masking,
        padding=reader.padding,
        drop_unknown=counted and reader.filtering.unknown == "drop",
    )
    found = _probabilities(graph, scores, model)
    shape = [TEXTS, len(model.classes)]
    chosen = _chosen(graph, found, model.rule, len(model.classes))
    written = graph.model(
        {
            "probabilities": (found, TensorProto.FLOAT, shape),
            "chosen": (chosen, TensorProto.BOOL, shape),
        }
    )
    helper.set_model_props(written, {"classes": json.dumps(model.classes)})
    write_bytes(target, written.SerializeToString())
    tokenizer = target.with_name("tokenizer.json")
    if counted:
        write_json(tokenizer, as_json(reader.filtering, reader.padding, reader.vocabulary.words))
    else:
        write_json(tokenizer, reader.as_json())
    return [target, tokenizer]


def _floats(values: Any) -> np.ndarray:
    return np.array(values, np.float32)


def _probabilities(graph: Graph, scores: str, model: Classifier) -> str:
    op, calibration = graph.op, model.calibrations[0]
    scores = op("Add", op("Mul", scores, _floats(calibration.scale)), _floats(calibration.shift))
    if model.several:
        return op("Sigmoid", scores)
    if len(model.classes) == 2:  # the first class's score is held at zero
        scores = op("Mul", scores, _floats([0, 1]))
    return op("Softmax", scores, axis=1)


def _chosen(graph: Graph, found: str, rule: Rule, classes: int) -> str:
    """`Rule`, as operators. A row is all false where the model abstains."""
    op, numbers = graph.op, np.arange(classes)
    reached = op("GreaterOrEqual", found, _floats(rule.thresholds))
    if rule.several:
        chosen = reached
        factors = op("Where", chosen, found, op("Sub", 1.0, found))
    else:
        weighted = op("Mul", found, _floats(rule.weights))
        if rule.focus is not None:
            weighted = op(
                "Where", numbers == rule.focus, op("Where", reached, 1e30, -1.0), weighted
            )
        chosen = op("Equal", op("ArgMax", weighted, axis=1), numbers)
        factors = op("Where", chosen, found, 1.0)
    confidence = op("ReduceProd", factors, axes=[1])
    return op("And", chosen, op("GreaterOrEqual", confidence, float(rule.least_confidence)))
