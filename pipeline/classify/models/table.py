"""Which kind an entry under `models` is. Only that kind's module is imported."""

from importlib import import_module
from typing import Any

from pipeline.classify.models.kind import Kind

KINDS = {  # by `cell`
    "handrolled": "handrolled.HandRolled",
    "simple_rnn": "recurrent.Recurrent",
    "simple_gru": "recurrent.Recurrent",
    "gru": "recurrent.Recurrent",
    "lstm": "recurrent.Recurrent",
    "baseline": "baseline.Baseline",
    "encoder": "encoder.Encoder",
    "custom": "custom.Custom",  # what an entry with `build` is
}


def kind_of(entry: Any) -> type[Kind]:
    if not isinstance(entry, dict):
        raise ValueError("a model is a mapping, such as {cell: lstm, input: words}; write it so")
    cell = entry.get("cell", "custom" if "build" in entry else None)
    if not isinstance(cell, str) or cell not in KINDS:
        known = ", ".join(name for name in KINDS if name != "custom")
        raise ValueError(f"cell: {cell!r} is none of {known}; choose one, or give `build`")
    module, name = KINDS[cell].split(".")
    kind: type[Kind] = getattr(import_module(f"{__package__}.{module}"), name)
    return kind


def saved_settings(entry: dict[str, Any]) -> Kind:
    """Of a saved model, which may name training options that its kind no longer has."""
    kind = kind_of(entry)
    return kind(**{key: value for key, value in entry.items() if key in kind.model_fields})
