"""Entities and their tags: converting, decoding and scoring."""

from collections.abc import Iterable, Sequence

import numpy as np

Entity = tuple[str, int, int]  # its type, first token, and the token after its last


def entities(tags: Sequence[str]) -> list[Entity]:
    found: list[Entity] = []
    for at, tag in enumerate(tags):
        if tag == "O":
            continue
        if at and tag[0] in "IEL" and tags[at - 1][0] in "BI" and tags[at - 1][2:] == tag[2:]:
            found[-1] = (tag[2:], found[-1][1], at + 1)
        else:
            found.append((tag[2:], at, at + 1))
    return found


def to_tags(found: Iterable[Entity], length: int) -> list[str]:
    tags = ["O"] * length
    for kind, first, end in found:
        tags[first:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - first - 1)
    return tags


def best_valid(scores: np.ndarray, lengths: np.ndarray, tags: Sequence[str]) -> list[list[str]]:
    """Viterbi over log-probabilities (B, T, tags), where I-X may follow only B-X or I-X."""
    allowed = np.array([[b[0] != "I" or a[2:] == b[2:] for b in tags] for a in tags])
    moves = np.where(allowed, 0, -np.inf)
    rows = np.arange(len(scores))
    best, came_from = scores[:, 0] + moves[tags.index("O")], []
    for at in range(1, scores.shape[1]):
        paths, live = best[:, :, None] + moves, (at < lengths)[:, None]
        came_from.append(np.where(live, paths.argmax(axis=1), np.arange(len(tags))))
        best = np.where(live, paths.max(axis=1) + scores[:, at], best)
    path = [best.argmax(axis=1)]
    for step in reversed(came_from):
        path.append(step[rows, path[-1]])
    return [
        [tags[n] for n in row[:length]]
        for row, length in zip(np.array(path[::-1]).T, lengths, strict=True)
    ]


def tally(
    truth: Sequence[Sequence[str]], guesses: Sequence[Sequence[str]], kind: str = ""
) -> np.ndarray:
    """For each sentence: entities that are exactly right, predicted, and there."""
    pairs = (
        [{entity for entity in entities(tags) if kind in ("", entity[0])} for tags in pair]
        for pair in zip(truth, guesses, strict=True)
    )
    return np.array([(len(true & guessed), len(guessed), len(true)) for true, guessed in pairs])


def metrics(counts: np.ndarray) -> dict[str, float]:
    right, predicted, there = counts.sum(axis=0).tolist()
    f1 = 2 * right / max(predicted + there, 1)
    return {"f1": f1, "precision": right / max(predicted, 1), "recall": right / max(there, 1)}
