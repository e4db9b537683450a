"""Building, saving and running the user's own Keras layer."""

import json
import re
import traceback
import types
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pipeline.classify.data.encoded import Encoded, table_of
from pipeline.classify.models.network import ClassifierNetwork
from pipeline.errors import UserError
from pipeline.nets import backend
from pipeline.nets.backend import keras, tf
from pipeline.nets.recurrent import Inputs
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences, sorted_batches
from pipeline.training.bundle import Bundle
from pipeline.training.keras_learner import KerasLearner, Tensor

if TYPE_CHECKING:
    from pipeline.classify.models.custom import Custom

# A saved model has one of these: the layer as Keras describes it, or else the code that builds it.
DESCRIPTION, CODE = "layer.json", "layer.py"


class CustomBody(keras.layers.Layer):
    """Padding reaches the layer as zero vectors with a mask."""

    engine = "keras"

    def __init__(
        self, settings: "Custom", files: Mapping[str, bytes], padding: Padding, features: int
    ) -> None:
        super().__init__()
        self.masking = keras.layers.Masking()
        self.built = True
        positions = int(settings.widths(padding, np.array([1]))[0])
        with _blamed_on(settings, files.get(CODE, b"")):
            self.layer = _layer(settings, files)
            found = self.on_vectors(tf.ones((2, positions, features)), False)
            if not hasattr(found, "shape") or len(found.shape) != 2 or found.shape[0] != 2:
                raise TypeError(
                    f"for (2, {positions}, {features}) the layer gives "
                    f"{getattr(found, 'shape', type(found))}, not (texts, features); end it with "
                    "a pooling layer"
                )
            self.width = found.shape[1]
            self.shape = tf.TensorSpec([None, None if settings.masking else positions, features])
            tf.function(self.on_vectors, autograph=False).get_concrete_function(self.shape, True)
            if (
                settings.masking
                and self.on_vectors(tf.ones((1, 2 * positions, features)), False).shape[1]
                != self.width
            ):
                raise TypeError("the layer needs texts of one length; set `masking: false`")
        self.files = _description(self.layer) or dict(files)

    def on_vectors(self, vectors: Tensor, training: bool) -> Tensor:
        return self.layer(self.masking(vectors), training=training)

    def summary(self, inputs: Inputs, training: bool) -> Tensor:
        vectors = tf.where((inputs.index >= 0)[..., None], inputs.vectors(), 0.0)
        return self.on_vectors(tf.ensure_shape(vectors, self.shape.shape), training)

    def named_weights(self) -> dict[str, Any]:
        return {f"layer.{n}.{weight.name}": weight for n, weight in enumerate(self.layer.weights)}


def _layer(settings: "Custom", files: Mapping[str, bytes]) -> Any:
    if DESCRIPTION in files:
        return keras.saving.deserialize_keras_object(json.loads(files[DESCRIPTION]), safe_mode=True)
    module = types.ModuleType("own_layer")
    exec(compile(files[CODE], settings.file, "exec"), vars(module))
    name = settings.build.rpartition(":")[2]
    if not hasattr(module, name):
        raise NameError(f"the file defines no {name}")
    layer = getattr(module, name)(**settings.options)
    if not isinstance(layer, keras.layers.Layer):
        raise TypeError(f"{name} returns {type(layer).__name__}, not a Keras layer")
    return layer


def _description(layer: Any) -> dict[str, bytes] | None:
    """None unless all of it is Keras's own."""
    try:
        text = json.dumps(keras.saving.serialize_keras_object(layer))
    except (NotImplementedError, TypeError, ValueError):
        return None
    modules = re.findall(r'"module": ("[^"]*"|null)', text)
    foreign = re.search(r'"class_name": "(__lambda__|function)"', text)
    if foreign or not all(module.startswith('"keras') for module in modules):
        return None
    numbers: dict[str, int] = {}  # Keras marks a shared object with its address

    def renumbered(match: re.Match[str]) -> str:
        return f'"shared_object_id": {numbers.setdefault(match[1], len(numbers) + 1)}'

    return {DESCRIPTION: re.sub(r'"shared_object_id": (\d+)', renumbered, text).encode()}


@contextmanager
def _blamed_on(settings: "Custom", code: bytes) -> Iterator[None]:
    """Say what went wrong, at the last line of the user's that ran, or else at their function."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 0 for frame in frames if frame.filename == settings.file]
        source = code.decode(errors="replace").split("\n")
        opening = re.compile(rf"(def|class) {settings.build.rpartition(':')[2]}\b")
        lines = lines or [n for n, line in enumerate(source, 1) if opening.match(line)]
        where = f", line {lines[-1]} (`{source[lines[-1] - 1].strip()}`)" if lines else ""
        plain = re.sub(r"\x1b\[\d+m", "", str(error)).partition("Arguments received")[0]
        cause = " ".join(plain.split())[:400].rstrip(".")
        raise UserError(
            f"{settings.file}{where}: {type(error).__name__}: {cause}. Fix the file or `options`."
        ) from None


def learner(settings: "Custom", data: Encoded, seed: int) -> KerasLearner:
    keras.utils.clear_session(free_memory=False)  # so that its layers' names are always the same
    backend.start(seed)
    files, padding = {CODE: settings.source}, data.reader.padding
    network = ClassifierNetwork(settings, data, lambda n: CustomBody(settings, files, padding, n))
    return KerasLearner(network, settings)


class CustomScorer:
    def __init__(self, settings: "Custom", bundle: Bundle) -> None:
        backend.set_up()
        self.settings, self.weights = settings, bundle.weights
        self.padding = Padding(**bundle.config["pad"])
        self.table = cast(np.ndarray, table_of(bundle))
        self.body = CustomBody(settings, bundle.files, self.padding, self.table.shape[1])
        for name, weight in self.body.named_weights().items():
            weight.assign(bundle.weights[name])
        self.summary = tf.function(
            lambda vectors: self.body.on_vectors(vectors, False), [self.body.shape], autograph=False
        )

    def __call__(self, texts: Sequence[str], ids: Sequences) -> np.ndarray:
        kernel, bias = self.weights["head.kernel"], self.weights["head.bias"]
        scores = np.empty((len(ids), len(bias)), np.float32)
        widths = self.settings.widths(self.padding, ids.lengths)
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            for chosen in sorted_batches(widths[alike], tokens=8192):
                index = self.settings.padded(self.padding, ids, alike[chosen])
                vectors = self.table[np.maximum(index, 0)] * (index >= 0)[..., None]
                scores[alike[chosen]] = self.summary(vectors).numpy() @ kernel + bias
        return scores
