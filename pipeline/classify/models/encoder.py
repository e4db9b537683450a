"""A frozen transformer's sentence vectors under a linear head: a reference for the networks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models import linear
from pipeline.classify.models.kind import Kind, Scorer
from pipeline.classify.models.sentence_vectors import Origin, SentenceVectors
from pipeline.files import Arrays
from pipeline.text import pretrained
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Run, Trained


class Encoder(Kind):
    seeded: ClassVar[bool] = False
    runs_on: ClassVar[Sequence[str]] = ("onnxruntime",)

    cell: Literal["encoder"]
    model: str = "Xenova/all-MiniLM-L6-v2"  # a name on the Hugging Face hub, or a folder
    digest: str | None = None
    length: Annotated[int, Field(gt=0, le=20_000)] = 256  # tokens read, from a text's start

    def describe(self, recipe: Recipe) -> str:
        name = self.model.partition("@")[0]
        return f"A transformer, for reference: {name}, frozen, under a linear SVM."

    def sources(self) -> str:
        if self.digest and not pretrained.folder_of(self.model):
            return self.digest  # a training checks it, so a rerun needs no hub
        return Origin(self.model).digest(self.digest)

    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        origin = Origin(self.model)
        origin.digest(self.digest)
        files = origin.read()
        fit = partial(self._fit, files, data)
        return partial(linear.fitted, self, data, fit, files, engine="onnxruntime")

    def _fit(self, files: dict[str, bytes], data: Encoded, run: Run) -> Arrays:
        encoder = SentenceVectors(files, self.length)
        encoder.require_positions()
        vectors = encoder(data.train.texts, run.on_progress)
        return linear.fit_linear(vectors, data, None, linear.as_it_is, run)

    def scorer(self, bundle: Bundle) -> Scorer:
        vectors, weights = SentenceVectors(bundle.files, self.length), bundle.weights
        return lambda texts, ids: vectors(texts) @ weights["head.kernel"] + weights["head.bias"]
