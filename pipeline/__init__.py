"""rnnlab: reproducible comparisons of recurrent networks."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.classify.serving.predictor import Classifier


def load(path: str | Path = ".", *, ensemble: bool = False) -> "Classifier":
    """Open a trained classifier, without TensorFlow.

    `path` is a project (its winner on validation), a model such as `models/lstm` (its first seed,
    or with `ensemble` all of them), or one seed's folder. Within a project, the model is that of
    the last run that finished.
    """
    from pipeline.classify.serving.predictor import Classifier
    from pipeline.study import finished

    return Classifier.load(finished.at(Path(path), "classify").folder, ensemble)
