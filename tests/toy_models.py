"""Small data in memory for training any kind of classifier, and a made-up pretrained model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from helpers import CUES, FILLER, labelled_texts
from onnx import TensorProto
from safetensors.numpy import save_file

from pipeline.classify.data.encoded import Encoded, Examples
from pipeline.classify.models.table import kind_of
from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.nets.onnx_graph import IDS, Graph
from pipeline.text.pieces import PieceReader
from pipeline.text.pretrained import TokenTable
from pipeline.text.recipe import Filtering, Padding, WordReader
from pipeline.text.vocabulary import Vocabulary
from pipeline.training.loop import Run

EXAMPLES = Path(__file__).parents[1] / "examples/layers.py"
TEXTS, NAMES = zip(*labelled_texts(330), strict=True)
CLASSES = sorted(CUES)
UNSEEN = "splendid"  # no training text has it; the pretrained table puts it beside "good"
USUAL = {
    "units": 12,
    "epochs": 8,
    "batch_size": 16,
    "learning_rate": 0.03,
    "dropout": 0.1,
    "word_dropout": 0.05,
}


def write_pretrained(folder):
    marks = ["[CLS]", "[UNK]", "[SEP]"]  # as in some real ones, id 0 is in every text
    tokens = [*marks, *FILLER, *(word for words in CUES.values() for word in words), UNSEEN]
    table = np.random.default_rng(0).normal(0, 0.1, (len(tokens), 8)).astype(np.float32)
    for column, words in enumerate(CUES.values()):
        table[[tokens.index(word) for word in words], column] += 1
    table[tokens.index("w1"), 3] += 1
    table[-1] = table[tokens.index("good")]
    described = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "vocab": {token: n for n, token in enumerate(tokens)},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    (folder / "onnx").mkdir(parents=True)
    (folder / "tokenizer.json").write_text(json.dumps(described))
    save_file({"embeddings.word_embeddings.weight": table}, folder / "model.safetensors")
    graph = Graph()
    states = (graph.op("Gather", table, IDS), TensorProto.FLOAT, ["texts", "positions", 8])
    (folder / "onnx/model.onnx").write_bytes(graph.model({"states": states}).SerializeToString())
    return folder


def set_up(onehot=False, side="back", multi_label=False, pretrained=None, **options):
    """A kind's settings and data. With `multi_label`, a fourth label marks texts that hold w1."""
    padding = Padding(length=20, side=side)
    if pretrained:
        reader = PieceReader((pretrained / "tokenizer.json").read_bytes(), padding)
        table = TokenTable.of(str(pretrained))
    else:
        reader = WordReader(Filtering(), padding, Vocabulary.of(map(str.split, TEXTS[:270])).words)
        table = np.random.default_rng(0).standard_normal((len(reader), 8), np.float32) / 2
    labels = np.array([CLASSES.index(name) for name in NAMES], np.int32)
    if multi_label:
        labels = np.c_[np.eye(3, dtype=bool)[labels], ["w1" in text.split() for text in TEXTS]]
    units = np.random.default_rng(0).integers(2**40, size=len(TEXTS))
    whole, first = (
        Examples(TEXTS, reader(TEXTS), labels, units, np.where(np.arange(len(TEXTS)) < 270, -1, 0)),
        np.arange(len(TEXTS)) < 270,
    )
    target = MultiLabel([*CLASSES, "w1"]) if multi_label else SingleLabel(CLASSES)
    data = Encoded(reader, target, whole.select(first), whole.select(~first), table)
    kind = kind_of(options)
    usual = {key: value for key, value in USUAL.items() if key in kind.model_fields}
    return kind(input="x", **usual | options), replace(data, table=None) if onehot else data


def train(settings, data, run=None):
    return settings.trainer(data)(run or Run(0))
