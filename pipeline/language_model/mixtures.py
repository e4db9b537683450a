"""Scores of probabilities, alone and interpolated with the count-based models."""

from pathlib import Path

import numpy as np

from pipeline.files import Arrays, read_arrays
from pipeline.language_model.counts import mix, mixture_weights

NGRAMS = Path("artifacts/ngrams.npz")  # per split: Kneser-Ney's row, then the caches' rows


def metrics(loss: float) -> dict[str, float]:
    """From the mean negative log-probability."""
    return {"perplexity": float(np.exp(min(loss, 700))), "bits_per_token": float(loss / np.log(2))}


def interpolated(
    order: int, network: Arrays | None = None
) -> dict[str, dict[str, dict[str, float]]]:
    """Metrics by row and split.

    Weights are fitted on validation. Each half of it is scored with the other half's.
    """
    counted, rows = read_arrays(NGRAMS), {}
    for row, used in ((f"kn{order}", slice(1)), (f"kn{order}_cache", slice(None))):
        parts = {
            split: np.vstack([found[used], *([network[split]] if network else [])])
            for split, found in counted.items()
        }
        halves = np.array_split(parts["validation"], 2, axis=1)
        crossed = [mix(mixture_weights(a), b) for a, b in zip(halves[::-1], halves, strict=True)]
        mixed = {
            "validation": np.concatenate(crossed),
            "test": mix(mixture_weights(parts["validation"]), parts["test"]),
        }
        rows[row] = {split: metrics(-np.log(p).mean()) for split, p in mixed.items()}
    return rows
