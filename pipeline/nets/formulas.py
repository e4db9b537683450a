"""Plain NumPy that the hand-rolled network and the Keras ones share."""

import numpy as np


def orthogonal(rng: np.random.Generator, size: int, rows: int | None = None) -> np.ndarray:
    """Keeps a vector's length, however often it is applied."""
    q, r = np.linalg.qr(rng.standard_normal((rows or size, size)))
    return np.asarray(q * np.sign(np.diag(r)))


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def softmax(scores: np.ndarray) -> np.ndarray:
    found = np.exp(scores - scores.max(axis=-1, keepdims=True))
    found /= found.sum(axis=-1, keepdims=True)
    return np.asarray(found)


def with_first_class(scores: np.ndarray) -> np.ndarray:
    """A lone score is the second class's: a sigmoid is a softmax whose first score is zero."""
    if scores.shape[1] > 1:
        return scores
    return np.concatenate([np.zeros(scores.shape, scores.dtype), scores], axis=1)


def cross_entropy(
    scores: np.ndarray, labels: np.ndarray, smoothing: float = 0.0
) -> tuple[float, np.ndarray]:
    """The loss summed over the batch, and its gradient for the scores. `labels` are (B,)."""
    classes = max(scores.shape[1], 2)
    truth = (np.arange(classes) == labels[:, None]).astype(scores.dtype)
    if smoothing:
        truth = truth * (1 - smoothing) + smoothing / classes
    return soft_cross_entropy(scores, truth)


def soft_cross_entropy(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The same against a distribution for each row."""
    log_p = log_softmax(with_first_class(scores))
    return -float((truth * log_p).sum()), (np.exp(log_p) - truth)[:, -scores.shape[1] :]
