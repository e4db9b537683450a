"""The metrics that a classifier can be judged by, as reports name them."""

from pipeline.reporting.metric import Metric

NAMES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "balanced_accuracy": "balanced accuracy",
    "average_precision": "average precision",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
}
OF_ALL_CLASSES = ("accuracy", "log_loss")  # a focus changes nothing in these


def metric_of(key: str, focus: object = None) -> Metric:
    if key == "log_loss":
        return Metric(key, NAMES[key], higher_is_better=False, scale="plain")
    if focus is None or key in OF_ALL_CLASSES:
        return Metric(key, NAMES[key])
    return Metric(key, f"{NAMES[key].removeprefix('macro ')} of {focus}")
