"""Building, saving and running the user's own Keras layer."""

import json
import re
import traceback
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.network import ClassifierNetwork
from pipeline.classify.models.neural import Neural
from pipeline.errors import UserError
from pipeline.files import Arrays
from pipeline.nets import backend, fused
from pipeline.nets.backend import keras, tf
from pipeline.nets.recurrent import Inputs
from pipeline.training.keras_learner import KerasLearner, Tensor

# A saved model has one of these: the layer as Keras describes it, or else the code that builds it.
DESCRIPTION, CODE = "layer.json", "layer.py"


class OwnLayer(NamedTuple):
    file: str
    function: str  # in that file; it builds the layer
    options: dict[str, Any]
    files: Mapping[str, bytes]  # DESCRIPTION or CODE
    masking: bool
    positions: int  # of the narrowest batch


class CustomBody(keras.layers.Layer):
    """Padding reaches the layer as zero vectors with a mask."""

    engine = "keras"

    def __init__(self, own: OwnLayer, features: int) -> None:
        super().__init__()
        self.masking = keras.layers.Masking()
        self.built = True
        positions = own.positions
        with _blamed_on(own):
            self.layer = _layer(own)
            found = self.on_vectors(tf.ones((2, positions, features)), False)
            if not hasattr(found, "shape") or len(found.shape) != 2 or found.shape[0] != 2:
                raise TypeError(
                    f"for (2, {positions}, {features}) the layer gives "
                    f"{getattr(found, 'shape', type(found))}, not (texts, features); end it with "
                    "a pooling layer"
                )
            self.width = found.shape[1]
            self.shape = tf.TensorSpec([None, None if own.masking else positions, features])
            tf.function(self.on_vectors, autograph=False).get_concrete_function(self.shape, True)
            if (
                own.masking
                and self.on_vectors(tf.ones((1, 2 * positions, features)), False).shape[1]
                != self.width
            ):
                raise TypeError("the layer needs texts of one length; set `masking: false`")
        self.files = _description(self.layer) or dict(own.files)

    def on_vectors(self, vectors: Tensor, training: bool) -> Tensor:
        return self.layer(self.masking(vectors), training=training)

    def summary(self, inputs: Inputs, training: bool) -> Tensor:
        vectors = tf.where((inputs.index >= 0)[..., None], inputs.vectors(), 0.0)
        return self.on_vectors(tf.ensure_shape(vectors, self.shape.shape), training)

    def loss(self, inputs: Inputs, head: fused.Head) -> Tensor:
        return head.loss(self.summary(inputs, True))

    def named_weights(self) -> dict[str, Any]:
        return {f"layer.{n}.{weight.name}": weight for n, weight in enumerate(self.layer.weights)}


def _layer(own: OwnLayer) -> Any:
    if DESCRIPTION in own.files:
        return keras.saving.deserialize_keras_object(
            json.loads(own.files[DESCRIPTION]), safe_mode=True
        )
    module = types.ModuleType("own_layer")
    exec(compile(own.files[CODE], own.file, "exec"), vars(module))
    name = own.function
    if not hasattr(module, name):
        raise NameError(f"the file defines no {name}")
    layer = getattr(module, name)(**own.options)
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
def _blamed_on(own: OwnLayer) -> Iterator[None]:
    """Say what went wrong, at the last line of the user's that ran, or else at their function."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 0 for frame in frames if frame.filename == own.file]
        source = own.files.get(CODE, b"").decode(errors="replace").split("\n")
        opening = re.compile(rf"(def|class) {own.function}\b")
        lines = lines or [n for n, line in enumerate(source, 1) if opening.match(line)]
        where = f", line {lines[-1]} (`{source[lines[-1] - 1].strip()}`)" if lines else ""
        plain = re.sub(r"\x1b\[\d+m", "", str(error)).partition("Arguments received")[0]
        cause = " ".join(plain.split())[:400].rstrip(".")
        raise UserError(
            f"{own.file}{where}: {type(error).__name__}: {cause}. Fix the file or `options`."
        ) from None


def learner(settings: Neural, own: OwnLayer, data: Encoded, seed: int) -> KerasLearner:
    keras.utils.clear_session(free_memory=False)  # so that its layers' names are always the same
    backend.start(seed)
    return KerasLearner(ClassifierNetwork(settings, data, partial(CustomBody, own)), settings)


def restored(own: OwnLayer, features: int, weights: Arrays) -> tuple[CustomBody, Any]:
    """A saved layer, and its traced function from vectors to summaries."""
    backend.set_up()
    body = CustomBody(own, features)
    for name, weight in body.named_weights().items():
        weight.assign(weights[name])
    return body, tf.function(lambda x: body.on_vectors(x, False), [body.shape], autograph=False)
