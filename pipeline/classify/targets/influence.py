"""Any score as a value for each example, so that the statistics of a mean apply to it.

An example's value is the score plus its influence: how fast the score moves as that example gains
weight. Influences sum to zero, and their spread gives the score's sampling error to first order.
"""

import numpy as np
from scipy import sparse

from pipeline.classify.targets import metrics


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


def ranking(measure: str, positive: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Values (rows,) whose mean is `metrics.ranking`."""
    return (_roc_auc if measure == "roc_auc" else _average_precision)(positive, probabilities)


def of_guesses(
    measure: str, truth: sparse.csr_array, guessed: sparse.csr_array, chosen: np.ndarray
) -> np.ndarray:
    """Values (rows,) whose mean is that of `metrics.of_guesses` over the chosen classes."""
    weights = np.zeros(truth.shape[1])
    weights[chosen] = 1 / len(chosen)
    if measure == "macro_f1":
        return _ratios(2 * truth * guessed, truth + guessed, weights)
    if measure == "recall":
        return _ratios(truth * guessed, truth, weights)
    return _against_the_rest(truth, guessed, weights)
