"""One class's scores, from scikit-learn, which is imported late since it takes a second.

`truth` and `guessed` are sparse indicators, which stay small with thousands of classes. Their last
column is for labels that training lacks.
"""

import numpy as np
from scipy import sparse

RANKINGS = ("average_precision", "roc_auc")  # these need probabilities, and no guesses
# What an average is when no class takes part in it.
UNDEFINED = {"macro_f1": 0.0, "balanced_accuracy": 0.5, "average_precision": 0.0, "roc_auc": 0.5}


def memberships(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    ones = np.ones(len(rows), np.int64)
    return sparse.csr_array((ones, (rows, columns)), shape=(shape[0], shape[1] + 1))


def losses(likelihoods: np.ndarray) -> np.ndarray:
    """Each row's cross-entropy, clipped as scikit-learn's is. It overwrites its argument.

    Their `log_loss` has no place for an unknown label, and makes dense copies of (rows, classes).
    """
    least = np.finfo(np.float32).eps
    np.clip(likelihoods, least, 1 - least, out=likelihoods)
    return -np.log(likelihoods, out=likelihoods).mean(axis=1, dtype=np.float64)


def by_class(truth: sparse.csr_array, guessed: sparse.csr_array) -> dict[str, np.ndarray]:
    """An undefined ratio is 0."""
    from sklearn.metrics import precision_recall_fscore_support

    found = precision_recall_fscore_support(truth, guessed, zero_division=0)
    return dict(zip(("precision", "recall", "f1", "support"), found, strict=True))


def of_guesses(measure: str, truth: sparse.csr_array, guessed: sparse.csr_array) -> np.ndarray:
    """Each class's F1, recall, or balanced accuracy against the rest."""
    from sklearn.metrics import multilabel_confusion_matrix

    if measure != "balanced_accuracy":
        return by_class(truth, guessed)[measure.removeprefix("macro_")]
    # The mean of the true positive and true negative rates, or the one of them that exists.
    tables = multilabel_confusion_matrix(truth, guessed)
    sizes = tables.sum(axis=2)
    rates = tables.diagonal(axis1=1, axis2=2) / np.maximum(sizes, 1)
    return np.asarray(rates.sum(axis=1) / (sizes > 0).sum(axis=1))


def ranking(measure: str, positive: np.ndarray, probabilities: np.ndarray) -> float:
    from sklearn.metrics import average_precision_score, roc_auc_score

    if not positive.any() or (measure == "roc_auc" and positive.all()):
        return UNDEFINED[measure]
    function = roc_auc_score if measure == "roc_auc" else average_precision_score
    return float(function(positive, probabilities))
