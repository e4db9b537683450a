"""The user's own Keras layer, between rnnlab's embedding and head."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal, cast

import numpy as np
from pydantic import Field

from pipeline.classify.data.encoded import Encoded, table_of
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models.kind import Scorer
from pipeline.classify.models.neural import Neural
from pipeline.errors import UserError
from pipeline.files import digest, user_file
from pipeline.text.recipe import Padding
from pipeline.text.sequences import MASKED, Sequences, sorted_batches
from pipeline.text.vocabulary import PAD
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Run, Trained

NARROWEST = 16  # positions, so that a wide convolution has room


class Custom(Neural):
    runs_on: ClassVar[Sequence[str]] = ("keras", "tensorflow")
    exporters: ClassVar[Mapping[str, str]] = {"keras": "keras_model:custom"}

    cell: Literal["custom"] = "custom"
    build: Annotated[str, Field(pattern=r"^.+\.py:\w+$")]  # FILE.py:function
    options: dict[str, Any] = {}  # noqa: RUF012  (the function's arguments)

    @property
    def file(self) -> str:
        return self.build.rpartition(":")[0]

    @cached_property
    def source(self) -> bytes:
        """Once it is read, it goes along with the settings to a sweep's workers."""
        return user_file(self.file, "build").read_bytes()

    def sources(self) -> str:
        from pipeline.study import dvc

        dvc.require_in_experiment(self.file)
        try:
            return digest(ast.unparse(ast.parse(self.source)))
        except SyntaxError as error:
            raise UserError(f"{self.file}, line {error.lineno}: {error.msg}. Fix it.") from None

    def describe(self, recipe: Recipe) -> str:
        return f"Your own Keras layer, from {self.build}, over {self.vectors(recipe)}."

    def check(self, recipe: Recipe) -> None:
        if recipe.encode.kind == "onehot":
            raise ValueError("input: a layer of your own needs an embedding, not one-hot inputs")

    def widths(self, padding: Padding, lengths: np.ndarray) -> np.ndarray:
        """A layer may ignore its mask, so a text's padding must follow from its own length."""
        if not self.masking:
            return np.full(len(lengths), padding.length)
        return 2 ** np.frexp(np.maximum(lengths, NARROWEST) - 1)[1]  # the next power of two

    def padded(self, padding: Padding, ids: Sequences, rows: np.ndarray) -> np.ndarray:
        width = int(self.widths(padding, ids.lengths[rows]).max())
        index = ids.padded(rows, padding.side, MASKED if self.masking else PAD, width)
        index[ids.lengths[rows] == 0, 0] = PAD  # a mean over no position would be NaN
        return index

    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        import pipeline.classify.models.custom_network  # noqa: F401  (TensorFlow, once)

        return partial(self._train, data)

    def _train(self, data: Encoded, run: Run) -> Trained:
        from pipeline.classify.models import custom_network

        own = self._own_layer({custom_network.CODE: self.source}, data.reader.padding)
        learner = custom_network.learner(self, own, data, run.seed)
        return self.fit(learner, data, run, learner.model.body.files)

    def _own_layer(self, files: Mapping[str, bytes], padding: Padding) -> Any:
        from pipeline.classify.models.custom_network import OwnLayer

        positions = int(self.widths(padding, np.array([1]))[0])
        function = self.build.rpartition(":")[2]
        return OwnLayer(self.file, function, self.options, files, self.masking, positions)

    def scorer(self, bundle: Bundle) -> Scorer:
        return CustomScorer(self, bundle)


class CustomScorer:
    def __init__(self, settings: Custom, bundle: Bundle) -> None:
        from pipeline.classify.models.custom_network import restored

        self.settings, self.weights = settings, bundle.weights
        self.padding = Padding(**bundle.config["pad"])
        self.table = cast(np.ndarray, table_of(bundle))
        own = settings._own_layer(bundle.files, self.padding)
        self.body, self.summary = restored(own, self.table.shape[1], bundle.weights)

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
