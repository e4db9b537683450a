"""What the Keras and the hand-rolled recurrent classifiers share: all but the training step."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models.kind import Scorer
from pipeline.classify.models.neural import Neural
from pipeline.files import Arrays
from pipeline.nets.settings import Network
from pipeline.training.bundle import Bundle

NAMES = {
    "handrolled": "SimpleRNN, written out in NumPy,",
    "simple_rnn": "SimpleRNN",
    "simple_gru": "GRU without a reset gate",
    "gru": "GRU",
    "lstm": "LSTM",
}
READOUTS = {"last": "last state", "mean": "mean state", "max": "highest value of each unit"}


class RecurrentBase(Network, Neural):
    exporters: ClassVar[Mapping[str, str]] = {
        "keras": "keras_model:recurrent",
        "onnx": "onnx_model:recurrent",
    }

    readout: Literal["last", "mean", "max"] = "max"

    def describe(self, recipe: Recipe) -> str:
        shape = f" in each of {self.layers} layers" * (self.layers > 1)
        shape += " each way" * self.bidirectional
        return (
            f"{NAMES[self.cell]} with {self.units} units{shape}, over {self.vectors(recipe)}. It "
            f"decides from the {READOUTS[self.readout]}."
        )

    def scorer(self, bundle: Bundle) -> Scorer:
        from pipeline.classify.models.recurrent_scorer import RecurrentScorer

        return RecurrentScorer(self, bundle)

    def count(self, learnt: Arrays) -> int:
        return self.size(learnt, "recurrent")

    def memory(self, recipe: Recipe) -> int:
        positions = self.batch_size * min(recipe.pad.length, 100)  # texts may well be short
        return self.training_bytes(recipe.encode.dimension, positions)

    def notes(self, data: Encoded, first: Bundle, last: Bundle) -> dict[str, Any]:
        from pipeline.classify.models.gradient_flow import gradient_flow

        models = {"before": first, "after": last}
        flows = {when: gradient_flow(self, model, data.train.ids) for when, model in models.items()}
        return {"gradient_flow": flows}
