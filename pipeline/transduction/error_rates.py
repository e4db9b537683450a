"""Word and token error rates, where any of a source's variants counts as right."""

from collections.abc import Sequence

import numpy as np

Tokens = Sequence[str]


def edit_distance(a: Tokens, b: Tokens) -> int:
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        diagonal, row[0] = row[0], i
        for j, y in enumerate(b, 1):
            diagonal, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, diagonal + (x != y))
    return row[-1]


def tally(variants: Sequence[Sequence[Tokens]], guesses: Sequence[Tokens]) -> np.ndarray:
    """For each source: the edits to its nearest variant, and that variant's length."""
    pairs = zip(variants, guesses, strict=True)
    return np.array(
        [min((edit_distance(guess, t), len(t)) for t in truths) for truths, guess in pairs]
    )


def metrics(counts: np.ndarray) -> dict[str, float]:
    edits, lengths = counts.T
    return {
        "word_error_rate": float((edits > 0).mean()),
        "phoneme_error_rate": float(edits.sum() / lengths.sum()),
    }
