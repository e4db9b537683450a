"""A trained classifier as a model of stock Keras layers, for use without rnnlab."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.classify.params import Params, Recurrent, is_book
from pipeline.errors import UserError
from pipeline.files import atomic, read_json, write_json
from pipeline.nets.backend import keras
from pipeline.nets.recurrent import stock_layer
from pipeline.params import load
from pipeline.text.vocabulary import MARKS, PAD, UNKNOWN, Vocabulary
from pipeline.training.bundle import Bundle


def stock_model(bundle: Bundle) -> Any:
    """From ids, padded with zeros, to the probability of every class."""
    settings = Recurrent(**bundle.config["model"])
    weights = bundle.weights
    ops = keras.ops
    ids = keras.Input(
        (None if settings.masking else bundle.config["pad"]["length"],), dtype="int32"
    )
    live = ops.not_equal(ids, PAD if settings.masking else -1)
    if (table := weights.get("embedding")) is not None:
        x = keras.layers.Embedding(*table.shape, weights=table)(ids)
    else:
        x = ops.one_hot(ids, len(MARKS) + len(bundle.vocabularies["words"]))
    for number in range(settings.layers):
        layer = stock_layer(
            settings, return_sequences=number < settings.layers - 1 or settings.readout != "last"
        )
        layer = keras.layers.Bidirectional(layer) if settings.bidirectional else layer
        x = layer(x, mask=live)
        layer.set_weights([weights[name] for name in settings.weight_names("recurrent", number)])
    share = ops.expand_dims(ops.cast(live, "float32"), -1)
    if settings.readout == "mean":
        x = ops.sum(x * share, 1) / ops.maximum(ops.sum(share, 1), 1.0)
    elif settings.readout == "max":
        x = ops.max(x * share + (share - 1.0) * 1e9, 1) * ops.max(share, 1)
    kernel, bias = weights["head.kernel"], weights["head.bias"]
    if len(bias) == 1:  # the sigmoid, as a softmax whose first score is zero
        kernel, bias = np.pad(kernel, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
    head = keras.layers.Dense(len(bias), activation="softmax")
    model = keras.Model(ids, head(x))
    head.set_weights([kernel, bias])
    return model


def best_network(project: Path) -> str | None:
    """The recurrent model that is best on validation."""
    if not (project / "reports/metrics.json").is_file():
        return None
    scores = read_json(project / "reports/metrics.json")
    models = load(Params, project / "params.yaml").models
    names = [name for name, model in models.items() if name in scores and model.cell != "baseline"]
    return max(
        names,
        key=lambda name: (not is_book(name), scores[name]["validation"]["accuracy"]),
        default=None,
    )


def export(bundle: Bundle, target: Path) -> Path:
    """Write `target`, and beside it the vocabulary, whose path is returned."""
    if bundle.config["model"]["cell"] == "baseline":
        raise UserError("the baseline is no Keras network. Name a recurrent model with --model.")
    if target.suffix != ".keras":
        raise UserError(f"{target}: end the name in .keras.")
    with tempfile.TemporaryDirectory() as folder, atomic(target) as partial:
        stock_model(bundle).save(f"{folder}/model.keras")
        partial.write_bytes(Path(folder, "model.keras").read_bytes())
    filtering = bundle.config["vocabulary"]
    described = {
        "classes": bundle.vocabularies["classes"],
        "tokens": filtering["tokens"],
        "unknown_id": UNKNOWN if filtering["unknown"] == "mark" else None,
        "pad": bundle.config["pad"],
        "ids": Vocabulary(bundle.vocabularies["words"], filtering["skip_top"]).ids,
    }
    write_json(vocabulary := target.with_suffix(".vocabulary.json"), described)
    return vocabulary
