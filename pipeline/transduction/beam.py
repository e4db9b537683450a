"""Beam search over a batch. A width of one is greedy decoding."""

from collections.abc import Callable

import numpy as np

from pipeline.text.vocabulary import END, START

# Given, for each of B * width hypotheses, the one that it continues and its newest token,
# returns the log-probabilities of the next token.
Step = Callable[[np.ndarray, np.ndarray], np.ndarray]


def beam_search(step: Step, count: int, width: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Tokens (B, width, T), filled up with END, and log-probabilities (B, width), best first.

    No output is longer than `limit` tokens. A hypothesis that does not exist has score -inf.
    """
    scores = np.full((count, width), -np.inf)
    scores[:, 0] = 0
    tokens = np.full((count * width, 1), START, np.int32)
    parents = np.arange(count * width)
    for length in range(limit + 1):
        log_p = step(parents, tokens[:, -1]).astype(np.float64)
        log_p[:, :END] = -np.inf  # padding, start and unknown are never output
        ended = tokens[:, -1] == END
        log_p[ended | (length == limit), END + 1 :] = -np.inf
        log_p[ended, END] = 0
        candidates = (scores.reshape(-1, 1) + log_p).reshape(count, -1)
        best = np.argpartition(-candidates, width - 1, axis=1)[:, :width]
        scores = np.take_along_axis(candidates, best, axis=1)
        order = np.lexsort((best, -scores))
        best, scores = (np.take_along_axis(x, order, axis=1) for x in (best, scores))
        parents = (best // log_p.shape[1] + width * np.arange(count)[:, None]).ravel()
        newest = np.where(np.isfinite(scores), best % log_p.shape[1], END)
        tokens = np.column_stack([tokens[parents], newest.ravel().astype(np.int32)])
        if (newest == END).all():
            break
    return tokens[:, 1:].reshape(count, width, -1), scores
