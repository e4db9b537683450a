"""rnnlab: reproducible comparisons of recurrent networks."""

from pathlib import Path
from typing import Any


def load(path: str | int | Path = ".", *, ensemble: bool = False, study: str | None = None) -> Any:
    """Open a trained model, without TensorFlow.

    `path` is a project (its winner on validation), a model such as `models/lstm` (its first seed,
    or with `ensemble` all of them), or one seed's folder. Within a project, the model is that of
    the last run that finished. In the current project it may also be a model's name, a registered
    version or an alias such as "champion"; those are the classifier's, unless a `study` is named.
    """
    from pipeline.production.choosing import load

    return load(path, ensemble, study)


def __getattr__(name: str) -> Any:
    """The estimators are imported when they are asked for, since scikit-learn takes a second."""
    if name not in ("TextClassifier", "TextRegressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pipeline import estimators

    return getattr(estimators, name)
