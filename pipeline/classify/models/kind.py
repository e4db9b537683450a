"""What a kind of classifier provides. Stages, reports, sweeps and commands know nothing else."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from pipeline.classify.data.encoded import Encoded, Examples
from pipeline.classify.data.settings import Recipe
from pipeline.params import Name, Section
from pipeline.text.sequences import Sequences
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Run, Scores, Trained

# From texts and their ids to raw scores (texts, outputs). No text's scores depend on another's.
Scorer = Callable[[Sequence[str], Sequences], np.ndarray]


class Kind(Section):
    """An entry under `models`: its fields are the settings, and its methods the model."""

    seeded: ClassVar[bool] = True  # if not, one training serves every seed
    runs_on: ClassVar[Sequence[str]] = ()  # distributions that only this kind's scorer needs
    exporters: ClassVar[Mapping[str, str]] = {}  # `module:function` in `serving`, by format

    input: Name

    def describe(self, recipe: Recipe) -> str:
        """A sentence for the report."""
        raise NotImplementedError

    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        """Do what all seeds share, such as a slow import, and return what trains one."""
        raise NotImplementedError

    def scorer(self, bundle: Bundle) -> Scorer:
        raise NotImplementedError

    def check(self, recipe: Recipe) -> None:
        """Raise ValueError if it cannot read this recipe."""

    def sources(self) -> Any:
        """Digests of what it reads besides the data. When they change, it is trained again."""

    def memory(self, recipe: Recipe) -> int:
        """About how many bytes one training needs at the least."""
        return 0

    @property
    def stops_early(self) -> bool:
        """Whether the user's metric steers its training."""
        return False


def probabilities(scores: np.ndarray, several: bool = False) -> np.ndarray:
    """A softmax, or with several labels a sigmoid for each. A lone score is the second class's."""
    scores = scores.astype(np.float64)
    if several:
        return np.exp(-np.logaddexp(0, -scores))
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def log_loss(labels: np.ndarray, found: np.ndarray) -> float:
    if labels.ndim == 2:
        right = np.where(labels, found, 1 - found)
    else:  # a label that training lacks says nothing of a training
        right = found[np.arange(len(found)), labels][labels >= 0]
    return float(-np.log(np.maximum(right, 1e-15)).mean())


def measure(scorer: Scorer, data: Encoded, parts: Mapping[str, Examples]) -> Scores:
    """A training's held-out scores, before any calibration or decision rule."""
    scores = {}
    for name, part in parts.items():
        found = probabilities(scorer(part.texts, part.ids), data.several)
        if data.several:
            right = ((found >= 0.5) == part.labels).all(axis=1)
        else:
            right = found.argmax(axis=1) == part.labels
        scores[f"{name}_loss"] = log_loss(part.labels, found)
        scores[f"{name}_accuracy"] = float(right.mean())
        if data.goal:  # it takes the loss's place, since that is what steers
            key = "watched_loss" if name == "watched" else f"{name}_goal"
            scores[key] = data.goal(part.labels, found)
    return scores
