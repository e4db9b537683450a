"""A classifier as an MLflow model. MLflow loads it by calling `_load_pyfunc`, with no pickle."""

from pathlib import Path
from typing import Any

import pandas
from mlflow.exceptions import MlflowException

from pipeline.classify.serving.predictor import Classifier
from pipeline.errors import UserError
from pipeline.production import protocol


class Served:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def predict(self, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        try:
            rows = protocol.answer(self.classifier, model_input.to_dict("list"))
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        # As objects, or pandas would turn an abstention's None into NaN.
        frame = pandas.DataFrame(
            rows, model_input.index, list(self.classifier.target.fields), dtype=object
        )
        return frame.astype({"probability": float})


def _load_pyfunc(path: str) -> Served:
    classifier = Classifier.load(Path(path))
    classifier.predict([""])  # compile the kernels now, and not during the first request
    return Served(classifier)
