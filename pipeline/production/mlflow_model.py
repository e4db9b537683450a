"""A saved model as an MLflow model, which is loaded with no pickle."""

import sys
from pathlib import Path
from typing import Any

import pandas
from mlflow.exceptions import MlflowException

from pipeline.errors import UserError
from pipeline.production.predictor import Predictor, texts_of
from pipeline.production.protocol import csv_columns


class Served:
    def __init__(self, model: Predictor) -> None:
        self.model, self.interface = model, model.interface(model.bundle)
        model.answer([""])  # compile the kernels now, and not during the first request
        # MLflow reads CSV with pandas's defaults, which take "" and NA for missing values and cut
        # a text at its comma. It has no setting for that, and its server holds this model alone.
        if scoring_server := sys.modules.get("mlflow.pyfunc.scoring_server"):
            scoring_server.parse_csv_input = self._read_csv  # type: ignore[attr-defined]

    def _read_csv(self, csv_input: Any, schema: Any = None) -> pandas.DataFrame:
        is_path = isinstance(csv_input, str)  # from `mlflow models predict`
        text = Path(csv_input).read_text("utf-8") if is_path else csv_input.read()
        own = self.interface.text_columns
        try:
            return pandas.DataFrame({"text": texts_of(csv_columns(text, own), own)}, dtype=object)
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def predict(self, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        try:
            texts = texts_of(model_input.to_dict("list"), self.interface.text_columns)
            rows = self.model.answer(texts)
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        # As objects, or pandas would turn an abstention's None into NaN.
        fields = self.interface.fields
        frame = pandas.DataFrame(rows, model_input.index, list(fields), dtype=object)
        return frame.astype({name: float for name, kind in fields.items() if kind is float})
