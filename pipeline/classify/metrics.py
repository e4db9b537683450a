"""A classifier's scores. They equal scikit-learn's, which takes a second to import."""

import numpy as np


def confusion(labels: np.ndarray, guesses: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each true class."""
    return np.bincount(labels * classes + guesses, minlength=classes**2).reshape(classes, classes)


def roc_auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive example scores above a negative one; a tie counts half."""
    negatives = np.sort(scores[~positive])
    below = sum(
        np.searchsorted(negatives, scores[positive], side).sum() for side in ("left", "right")
    )
    return float(below / (2 * positive.sum() * len(negatives)))


def metrics(labels: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """`found` is (examples, classes). Macro F1 is over the classes that occur or are predicted."""
    counts = confusion(labels, found.argmax(axis=1), found.shape[1])
    mentions = counts.sum(axis=0) + counts.sum(axis=1)
    right = np.maximum(found[np.arange(len(labels)), labels], np.finfo(float).eps)
    scores = {
        "accuracy": counts.trace() / len(labels),
        "macro_f1": (2 * counts.diagonal()[mentions > 0] / mentions[mentions > 0]).mean(),
        "log_loss": -np.log(right).mean(),
    }
    if len(present := np.unique(labels)) > 1:  # each class against the rest
        judged = [1] if found.shape[1] == 2 else present
        scores["roc_auc"] = np.mean([roc_auc(labels == c, found[:, c]) for c in judged])
    return {name: float(value) for name, value in scores.items()}
