"""The user's own Keras layer, between rnnlab's embedding and head."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models.kind import Scorer
from pipeline.classify.models.neural import Neural
from pipeline.errors import UserError
from pipeline.files import digest, user_file
from pipeline.text.recipe import Padding
from pipeline.text.sequences import MASKED, Sequences
from pipeline.text.vocabulary import PAD
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Learner, Run, Trained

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

        return super().trainer(data)

    def learner(self, data: Encoded, seed: int) -> Learner:
        from pipeline.classify.models import custom_network

        return custom_network.learner(self, data, seed)

    def own_files(self, learner: Any) -> dict[str, bytes]:
        return dict(learner.model.body.files)

    def scorer(self, bundle: Bundle) -> Scorer:
        from pipeline.classify.models.custom_network import CustomScorer

        return CustomScorer(self, bundle)
