"""A trained classifier as a Keras model, for use without rnnlab."""

import tempfile
from pathlib import Path
from typing import Any

from pipeline.classify.data.encoded import table_of
from pipeline.classify.serving.predictor import Classifier
from pipeline.files import write_bytes, write_json
from pipeline.nets.backend import keras, set_up
from pipeline.nets.recurrent import stock_layer
from pipeline.text.recipe import WordReader
from pipeline.text.vocabulary import PAD, UNKNOWN

ops = keras.ops


def recurrent(model: Classifier, target: Path) -> list[Path]:
    settings: Any = model.settings
    ids, live, x = _inputs(model)
    for number in range(settings.layers):
        layer = stock_layer(
            settings, return_sequences=number < settings.layers - 1 or settings.readout != "last"
        )
        layer = keras.layers.Bidirectional(layer) if settings.bidirectional else layer
        x = layer(x, mask=live)
        names = settings.weight_names("recurrent", number)
        layer.set_weights([model.bundle.weights[name] for name in names])
    share = ops.expand_dims(ops.cast(live, "float32"), -1)
    if settings.readout == "mean":
        x = ops.sum(x * share, 1) / ops.maximum(ops.sum(share, 1), 1.0)
    elif settings.readout == "max":
        x = ops.max(x * share + (share - 1.0) * 1e9, 1) * ops.max(share, 1)
    return _save(model, ids, x, target)


def custom(model: Classifier, target: Path) -> list[Path]:
    scorer: Any = model.scorers[0]
    ids, live, x = _inputs(model)
    x = keras.layers.Masking()(x * ops.expand_dims(ops.cast(live, "float32"), -1))
    return _save(model, ids, scorer.body.layer(x), target)


def _pad_id(model: Classifier) -> int:
    """Some pretrained vocabularies use id 0 in every text."""
    masking = model.bundle.config["model"]["masking"]
    return -1 if masking and not isinstance(model.reader, WordReader) else PAD


def _inputs(model: Classifier) -> tuple[Any, Any, Any]:
    """Padded ids, which of them count, and their vectors."""
    set_up()
    masking = model.bundle.config["model"]["masking"]
    ids = keras.Input((None if masking else model.reader.padding.length,), dtype="int32")
    live = ops.not_equal(ids, _pad_id(model) if masking else -1)
    if (table := table_of(model.bundle)) is None:
        return ids, live, ops.one_hot(ids, len(model.reader))
    return ids, live, keras.layers.Embedding(*table.shape, weights=table[:])(ops.maximum(ids, 0))


def _save(model: Classifier, ids: Any, summary: Any, target: Path) -> list[Path]:
    """Add the calibrated head, and write the model and what reads texts for it."""
    head = keras.layers.Dense(len(model.classes), activation=model.target.activation)
    whole = keras.Model(ids, head(summary))
    head.set_weights(list(model.calibrated_head().values()))
    with tempfile.TemporaryDirectory() as folder:
        whole.save(saved := Path(folder, "model.keras"))
        write_bytes(target, saved.read_bytes())

    reader: Any = model.reader
    written = [target, target.with_suffix(".vocabulary.json")]
    described: dict[str, Any] = {"classes": model.classes, "rule": model.rule.model_dump()}
    described |= {"pad": reader.padding.model_dump(), "pad_id": _pad_id(model)}
    if isinstance(reader, WordReader):
        described["tokens"] = reader.filtering.tokens
        described["unknown_id"] = UNKNOWN if reader.filtering.unknown == "mark" else None
        described["ids"] = reader.vocabulary.ids
    else:
        written.append(target.with_suffix(".tokenizer.json"))
        write_json(written[-1], reader.as_json())
    write_json(written[1], described)
    return written
