"""Plain NumPy that the hand-rolled network and the Keras ones share."""

import numpy as np
from scipy import special


def orthogonal(rng: np.random.Generator, size: int, rows: int | None = None) -> np.ndarray:
    """Keeps a vector's length, however often it is applied."""
    q, r = np.linalg.qr(rng.standard_normal((rows or size, size)))
    return np.asarray(q * np.sign(np.diag(r)))


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def cross_entropy(
    scores: np.ndarray, labels: np.ndarray, smoothing: float = 0.0
) -> tuple[float, np.ndarray]:
    """The loss summed over the batch, and its gradient for the scores.

    `labels` are class numbers (B,), or booleans (B, C) where a text can have several.
    """
    outputs = scores.shape[1]
    if labels.ndim == 2:  # a sigmoid for each label
        truth = labels.astype(scores.dtype) * (1 - smoothing) + smoothing / 2
        losses = -truth * special.log_expit(scores) - (1 - truth) * special.log_expit(-scores)
        return float(losses.sum()), special.expit(scores) - truth
    if outputs == 1:  # a sigmoid is a softmax whose first score is held at zero
        scores = np.concatenate([np.zeros(scores.shape, scores.dtype), scores], axis=1)
    log_p = log_softmax(scores)
    truth = (np.arange(scores.shape[1]) == labels[:, None]).astype(scores.dtype)
    if smoothing:
        truth = truth * (1 - smoothing) + smoothing / scores.shape[1]
    return -float((truth * log_p).sum()), (np.exp(log_p) - truth)[:, -outputs:]
