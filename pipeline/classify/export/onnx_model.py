"""A trained classifier as one ONNX graph, from ids to its answer, and a tokenizer.json."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from pipeline.classify.data.encoded import table_of
from pipeline.classify.serving.predictor import Classifier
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
    weights = model.bundle.weights | model.calibrated_head()
    weights |= {} if table is None else {"embedding": table[:]}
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
    probabilities = graph.op(model.target.activation.capitalize(), scores)
    outputs = model.rule.onnx(graph, probabilities, len(model.classes))
    written = graph.model(
        {
            name: (node, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), [TEXTS, *shape])
            for name, (node, kind, shape) in outputs.items()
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
