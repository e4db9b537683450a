"""A classifier as an MLflow model. MLflow loads it by calling `_load_pyfunc`, with no pickle."""

from pathlib import Path
from typing import Any

import pandas

from pipeline.classify.predictor import Classifier


class Served:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def predict(self, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        found = self.classifier.predict(model_input["text"].fillna(""))
        return pandas.DataFrame(
            found, model_input.index, ["prediction", "probability", "probabilities"]
        )


def _load_pyfunc(path: str) -> Served:
    classifier = Classifier.load(Path(path))
    classifier.predict([""])  # compile the kernels now, and not during the first request
    return Served(classifier)
