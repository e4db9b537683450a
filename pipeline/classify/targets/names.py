"""The metrics that a classifier can be judged by, and which spellings are one class.

The command line imports this, so it imports nothing heavy.
"""

import re
from functools import lru_cache
from typing import Literal

from pipeline.reporting.metric import Metric
from pipeline.text.folding import fold

ClassMetric = Literal[
    "accuracy", "macro_f1", "balanced_accuracy", "average_precision", "roc_auc", "log_loss"
]
ScoreMetric = Literal["rmse", "mae", "spearman"]
MetricKey = Literal[ClassMetric, ScoreMetric]
OF_ALL_CLASSES = ("accuracy", "log_loss")  # a focus changes nothing in these
_WHOLE = re.compile(r"([-+]?\d+)\.0+")


def metric_of(key: str, focus: object = None, spread: float = 1.0) -> Metric:
    """An error is in the scores' own units, so margins are shares of their `spread`."""
    if key in ("rmse", "mae"):
        return Metric(key, key.upper(), higher_is_better=False, scale="plain", unit=spread)
    if key == "spearman":
        return Metric(key, "Spearman correlation", scale="correlation")
    name = {"macro_f1": "macro F1", "roc_auc": "ROC AUC"}.get(key, key.replace("_", " "))
    if key == "log_loss":
        return Metric(key, name, higher_is_better=False, scale="plain")
    if focus is None or key in OF_ALL_CLASSES:
        return Metric(key, name)
    return Metric(key, f"{name.removeprefix('macro ')} of {focus}")


def shown(name: str) -> str:
    """Without the `.0` that a column of numbers gains once it has a gap."""
    return match[1] if (match := _WHOLE.fullmatch(name.strip())) else name.strip()


@lru_cache(maxsize=65_536)
def class_key(name: str) -> str:
    """Equal for the spellings of one class."""
    return shown(fold(name))
