"""Any score as a value for each example, so that the statistics of a mean apply to it.

An example's value is the score plus its influence: how fast the score moves as that example gains
weight. Influences sum to zero, and their spread gives the score's sampling error to first order.
"""

import numpy as np
from scipy import sparse

from pipeline.classify.analysis import metrics


def _ratios(above: sparse.csr_array, below: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """A weighted sum over classes of ratios of sums, linearised. An empty ratio is 0."""
    totals = np.maximum(below.sum(axis=0), 1)
    ratios = above.sum(axis=0) / totals
    influence = above @ (weights / totals) - below @ (weights * ratios / totals)
    return weights @ ratios + above.shape[0] * influence


def _against_the_rest(
    truth: sparse.csr_array, guessed: sparse.csr_array, weights: np.ndarray
) -> np.ndarray:
    """The mean of the true positive and true negative rates, or the one of them that exists."""
    rows, positives = truth.shape[0], truth.sum(axis=0)
    negatives = rows - positives
    weights = weights / np.where((positives > 0) & (negatives > 0), 2, 1)
    hits = truth * guessed
    sensitivity = _ratios(hits, truth, weights)
    # As `_ratios`, but the matrix of negatives would be dense, so it is written as 1 - truth.
    alarms, totals = guessed - hits, np.maximum(negatives, 1)
    weights = weights * (negatives > 0)
    rates = alarms.sum(axis=0) / totals
    expected = weights * rates / totals
    influence = alarms @ (weights / totals) - (expected.sum() - truth @ expected)
    return sensitivity + weights @ (1 - rates) - rows * influence


def _tied(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's rank among the distinct scores, and each rank's positives and negatives."""
    _, rank, counts = np.unique(scores, return_inverse=True, return_counts=True)
    positives = np.bincount(rank, positive)
    return rank, positives, counts - positives


def _roc_auc(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """From DeLong's placements: the share of the other side that a row is ranked rightly with."""
    if positive.all() or not positive.any():
        return np.full(len(positive), metrics.UNDEFINED["roc_auc"])
    rank, positives, negatives = _tied(positive, scores)
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    placements = np.where(positive, negatives_below[rank], positives_above[rank])
    area, share = placements[positive].mean(), positive.mean()
    return area + (placements - area) / np.where(positive, share, 1 - share)


def _average_precision(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A positive adds its own precision, and every row moves that of the positives below it."""
    if not positive.any():
        return np.full(len(positive), metrics.UNDEFINED["average_precision"])
    rank, positives, negatives = _tied(positive, scores)
    flagged = (positives + negatives)[::-1].cumsum()[::-1]
    precision = positives[::-1].cumsum()[::-1] / flagged
    average = positives @ precision / positives.sum()
    raised = (positives / flagged).cumsum()
    diluted = (positives * precision / flagged).cumsum()
    influence = positive * (precision - average + raised)[rank] - diluted[rank]
    return average + influence / positive.mean()


def per_example(
    key: str,
    labels: np.ndarray,
    probabilities: np.ndarray,
    guesses: np.ndarray,
    focus: int | None = None,
) -> np.ndarray:
    """Values (rows,) whose mean is `metrics.score` of the same arguments."""
    if key not in metrics.KEYS:
        raise ValueError(f"{key!r} is not a metric. Choose from {', '.join(metrics.KEYS)}.")
    if key == "accuracy":
        return metrics.matches(labels, guesses).astype(np.float64)
    if key == "log_loss":
        return metrics.losses(labels, probabilities)
    rows, classes = probabilities.shape
    chosen = metrics.averaged(key, labels, guesses, classes, focus)
    if not len(chosen):
        return np.full(rows, metrics.UNDEFINED[key])
    if key in ("roc_auc", "average_precision"):
        of_class = _roc_auc if key == "roc_auc" else _average_precision
        total = np.zeros(rows)
        for c in chosen:
            total += of_class(metrics.members(labels, c), probabilities[:, c])
        return total / len(chosen)
    truth, guessed = metrics.memberships(labels, classes), metrics.memberships(guesses, classes)
    weights = np.zeros(classes + 1)
    weights[chosen] = 1 / len(chosen)
    if key == "macro_f1":
        return _ratios(2 * truth * guessed, truth + guessed, weights)
    if labels.ndim == 1 and focus is None:
        return _ratios(truth * guessed, truth, weights)
    return _against_the_rest(truth, guessed, weights)
