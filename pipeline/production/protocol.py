"""The rows of a REST request and of its answer, in MLflow's protocol."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipeline.classify.serving.predictor import Classifier
from pipeline.errors import UserError
from pipeline.text.recipe import joined


def columns_of(body: Any) -> Mapping[str, Sequence[Any]]:
    """From any of the protocol's four JSON forms."""
    match body:
        case {"dataframe_split": {"columns": list(names), "data": list(rows)}}:
            if all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return {str(name): [row[n] for row in rows] for n, name in enumerate(names)}
        case {"inputs": given} | {"instances": given} | {"dataframe_records": given}:
            if isinstance(given, dict):
                return {name: x if isinstance(x, list) else [x] for name, x in given.items()}
            rows = given if isinstance(given, list) else [given]
            if rows and all(isinstance(row, dict) for row in rows):
                return {name: [row.get(name) for row in rows] for name in rows[0]}
            return {"text": rows}
    raise UserError('the body has none of the known forms. Send {"inputs": {"text": ["..."]}}.')


def texts_of(model: Classifier, columns: Mapping[str, Sequence[Any]]) -> list[str]:
    """From the model's own text columns, or else from `text`."""
    own = model.layout.text_column
    names = own if all(name in columns for name in own) else ["text"]
    if names[0] not in columns:
        others = f", or {' and '.join(map(repr, own))}" * (own != ["text"])
        raise UserError(f"the request has no texts. Send the column 'text'{others}.")
    if len({len(columns[name]) for name in names}) > 1:
        raise UserError("the columns differ in length. Send one value for each row in each.")
    for name in names:
        for number, cell in enumerate(columns[name]):
            if not isinstance(cell, str):
                raise UserError(f'{name}[{number}] is no string. Send "" for a missing text.')
    return list(map(joined, zip(*(columns[name] for name in names), strict=True)))


def answer(model: Classifier, columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    found = model.predict(texts_of(model, columns))
    return [dict(zip(model.target.fields, prediction, strict=True)) for prediction in found]
