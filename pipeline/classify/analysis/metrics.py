"""A classifier's scores, from scikit-learn, which is imported late since it takes a second.

With one label a row, `labels` and `guesses` are integers (rows,); with several, booleans (rows,
classes). The label -1 is one that training lacks. No model can guess it, so macro F1 and balanced
accuracy count it as one more class, always missed. `focus` is the one class that matters: the
averages over classes then become that class against the rest.
"""

import numpy as np
from scipy import sparse

KEYS = ("accuracy", "macro_f1", "balanced_accuracy", "average_precision", "roc_auc", "log_loss")
# What an average is when no class takes part in it.
UNDEFINED = {"macro_f1": 0.0, "balanced_accuracy": 0.5, "average_precision": 0.0, "roc_auc": 0.5}


def indicator(labels: np.ndarray, classes: int) -> np.ndarray:
    """Booleans (rows, classes), whichever form the labels have. A row labelled -1 has none set."""
    if labels.ndim == 2:
        return labels.astype(bool, copy=False)
    return labels[:, None] == np.arange(classes)


def memberships(labels: np.ndarray, classes: int) -> sparse.csr_array:
    """The indicator as a sparse matrix, with a last column for -1.

    It gives both forms of labels one path, and stays small with thousands of classes.
    """
    if labels.ndim == 2:
        rows, columns = np.nonzero(labels)
    else:
        rows, columns = np.arange(len(labels)), np.where(labels < 0, classes, labels)
    ones = np.ones(len(rows), np.int64)
    return sparse.csr_array((ones, (rows, columns)), shape=(len(labels), classes + 1))


def shares(labels: np.ndarray, classes: int) -> np.ndarray:
    """Of the rows that have each label."""
    return np.asarray(memberships(labels, classes).sum(axis=0)[:classes] / len(labels))


def members(labels: np.ndarray, of: int) -> np.ndarray:
    """One column of the indicator."""
    return labels[:, of].astype(bool) if labels.ndim == 2 else labels == of


def averaged(
    key: str, labels: np.ndarray, guesses: np.ndarray, classes: int, focus: int | None
) -> np.ndarray:
    """The classes that a score is the mean over, as columns of `memberships`."""
    if focus is not None:
        return np.array([focus])
    support = memberships(labels, classes).sum(axis=0)
    if key == "macro_f1":
        return np.flatnonzero(support + memberships(guesses, classes).sum(axis=0))
    if key == "balanced_accuracy":
        return np.flatnonzero(support)
    if labels.ndim == 1 and classes == 2:
        first_is_rarer = key == "average_precision" and support[0] < support[1]
        return np.array([0 if first_is_rarer else 1])
    return np.flatnonzero(support[:classes])  # -1 has no probabilities to rank by


def matches(labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Whether each row is wholly right."""
    same = labels == guesses
    return same.all(axis=1) if labels.ndim == 2 else same


def losses(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's cross-entropy, clipped as scikit-learn's is.

    Its `log_loss` has no place for -1, and makes several dense copies of (rows, classes).
    """
    if labels.ndim == 2:
        given = np.where(labels, probabilities, 1 - probabilities)
    else:
        given = np.where(labels < 0, 0, probabilities[np.arange(len(labels)), labels])[:, None]
    least = np.finfo(np.float32).eps
    np.clip(given, least, 1 - least, out=given)
    return -np.log(given, out=given).mean(axis=1, dtype=np.float64)


def _by_class(labels: np.ndarray, guesses: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    from sklearn.metrics import precision_recall_fscore_support

    found = precision_recall_fscore_support(
        memberships(labels, classes), memberships(guesses, classes), zero_division=0
    )
    return dict(zip(("precision", "recall", "f1", "support"), found, strict=True))


def per_class(labels: np.ndarray, guesses: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    """Each class's precision, recall, F1 and support. An undefined ratio is 0."""
    found = {name: x[:classes] for name, x in _by_class(labels, guesses, classes).items()}
    return found | {"support": found["support"].astype(np.int64)}


def _against_the_rest(labels: np.ndarray, guesses: np.ndarray, classes: int) -> np.ndarray:
    """Each class's mean of its true positive and true negative rates, or the one that exists."""
    from sklearn.metrics import multilabel_confusion_matrix

    tables = multilabel_confusion_matrix(
        memberships(labels, classes), memberships(guesses, classes)
    )
    sizes = tables.sum(axis=2)
    rates = tables.diagonal(axis1=1, axis2=2) / np.maximum(sizes, 1)
    return rates.sum(axis=1) / (sizes > 0).sum(axis=1)


def _ranking(key: str, positive: np.ndarray, probabilities: np.ndarray) -> float:
    from sklearn.metrics import average_precision_score, roc_auc_score

    if not positive.any() or (key == "roc_auc" and positive.all()):
        return UNDEFINED[key]
    measure = roc_auc_score if key == "roc_auc" else average_precision_score
    return float(measure(positive, probabilities))


def score(
    key: str,
    labels: np.ndarray,
    probabilities: np.ndarray,
    guesses: np.ndarray,
    focus: int | None = None,
) -> float:
    """One of `KEYS`. With several labels, accuracy is exact match and log loss is per label."""
    if key not in KEYS:
        raise ValueError(f"{key!r} is not a metric. Choose from {', '.join(KEYS)}.")
    if key == "accuracy":
        return float(matches(labels, guesses).mean())
    if key == "log_loss":
        return float(losses(labels, probabilities).mean())
    classes = probabilities.shape[1]
    chosen = averaged(key, labels, guesses, classes, focus)
    if not len(chosen):
        return UNDEFINED[key]
    if key == "macro_f1":
        values = _by_class(labels, guesses, classes)["f1"][chosen]
    elif key == "balanced_accuracy" and labels.ndim == 1 and focus is None:
        values = _by_class(labels, guesses, classes)["recall"][chosen]
    elif key == "balanced_accuracy":
        values = _against_the_rest(labels, guesses, classes)[chosen]
    else:  # a class at a time, so that memory does not grow with their number
        values = np.array([_ranking(key, members(labels, c), probabilities[:, c]) for c in chosen])
    return float(values.mean())


def scores(
    labels: np.ndarray, probabilities: np.ndarray, guesses: np.ndarray, focus: int | None = None
) -> dict[str, float]:
    """All of `KEYS`, each finite."""
    return {key: score(key, labels, probabilities, guesses, focus) for key in KEYS}
