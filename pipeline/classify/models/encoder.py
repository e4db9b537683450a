"""A frozen transformer's sentence vectors under a linear head: a reference for the networks."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models import linear
from pipeline.classify.models.kind import Kind, Scorer
from pipeline.errors import UserError, needs_extra
from pipeline.files import Arrays
from pipeline.params import Positive
from pipeline.text import pretrained
from pipeline.text.recipe import Padding
from pipeline.text.sequences import sorted_batches
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Run, Trained

# Each file's name in a saved model, and in the hub's repository.
FILES = {"encoder.onnx": "onnx/model.onnx", "encoder.json": "tokenizer.json"}


class Encoder(Kind):
    seeded: ClassVar[bool] = False
    runs_on: ClassVar[Sequence[str]] = ("onnxruntime",)

    cell: Literal["encoder"]
    model: str = "Xenova/all-MiniLM-L6-v2"  # a name on the Hugging Face hub, or a folder
    digest: str | None = None
    length: Positive = 256  # tokens read, from a text's start

    def describe(self, recipe: Recipe) -> str:
        return f"A transformer, for reference: {self.model}, frozen, under a linear SVM."

    def sources(self) -> str:
        return pretrained.content_digest(self.model, list(FILES.values()), self.digest)

    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        files = {ours: pretrained.fetch(self.model, x).read_bytes() for ours, x in FILES.items()}

        def fit(run: Run) -> Arrays:
            vectors = SentenceVectors(files, self.length)(data.train.texts, run.on_progress)
            return linear.fit_linear(vectors, data, None, linear.as_it_is, run)

        return partial(linear.fitted, self, data, fit, files, engine="onnxruntime")

    def scorer(self, bundle: Bundle) -> Scorer:
        vectors, weights = SentenceVectors(bundle.files, self.length), bundle.weights
        return lambda texts, ids: vectors(texts) @ weights["head.kernel"] + weights["head.bias"]


class SentenceVectors:
    """The mean of a text's last hidden states, at length one."""

    def __init__(self, files: dict[str, bytes], length: int) -> None:
        from pipeline.text.pieces import PieceReader

        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        with needs_extra("onnx"):
            import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more would sum in another order
        self.reader = PieceReader(files["encoder.json"], Padding(length=length, cut="back"))
        try:
            self.session = onnxruntime.InferenceSession(files["encoder.onnx"], options)
        except Exception as error:  # its errors share no class of their own
            raise UserError(
                f"ONNX Runtime cannot load the encoder ({error}). Name another."
            ) from None
        self.names = [given.name for given in self.session.get_inputs()]

    def __call__(self, texts: Sequence[str], done: Callable[[float], object] = id) -> np.ndarray:
        ids = self.reader(texts)
        batches = list(sorted_batches(ids.lengths, 32, 2048))
        found = []
        for rows in batches:
            index = ids.padded(rows).astype(np.int64)
            live = index >= 0
            given = {
                "input_ids": index * live,
                "attention_mask": live * 1,
                "token_type_ids": index * 0,
            }
            states = self.session.run(None, {name: given[name] for name in self.names})[0]
            found.append((states * live[..., None]).sum(axis=1))
            done(len(found) / len(batches) / 2)
        sums = np.concatenate(found)[np.argsort(np.concatenate(batches))]
        return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9))
