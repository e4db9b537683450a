"""What a kind of classifier provides. Stages, reports, sweeps and commands know nothing else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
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
AT_ONCE = 4096  # texts that are scored together


class Kind(Section):
    """An entry under `models`: its fields are the settings, and its methods the model."""

    seeded: ClassVar[bool] = True  # if not, one training serves every seed
    trains_in: ClassVar[str] = ""  # its second module, if predicting can do without that
    runs_on: ClassVar[Sequence[str]] = ()  # distributions that only this kind's scorer needs
    exporters: ClassVar[Mapping[str, str]] = {}  # `module:function` in `export`, by format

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

    def effort(self, rows: int) -> float:
        """The work of one training on so many rows, in a unit of its own."""
        return rows

    @property
    def stops_early(self) -> bool:
        """Whether the user's metric steers its training."""
        return False


def raw_scores(scorer: Scorer, texts: Sequence[str], ids: Sequences) -> np.ndarray:
    """Of one text or more, some at a time, which bounds the memory."""
    chunks = (slice(first, first + AT_ONCE) for first in range(0, len(texts), AT_ONCE))
    return np.concatenate([scorer(texts[rows], ids.span(rows)) for rows in chunks])


def train_and_score(kind: Kind, data: Encoded, run: Run) -> Trained:
    """One training, with its raw scores of the validation rows."""
    trained, rows = kind.trainer(data)(run), data.validation
    if not rows:
        return trained
    return replace(trained, held_out=raw_scores(kind.scorer(trained.bundle), rows.texts, rows.ids))


def measure(scorer: Scorer, data: Encoded, held_out: Mapping[str, Examples]) -> Scores:
    """A point of a training's curves, before any calibration or decision rule."""
    scores = Scores()
    for name, rows in held_out.items():
        if not rows:  # the model that is shipped after cross-validation learns from them all
            continue
        found = data.target.probabilities(raw_scores(scorer, rows.texts, rows.ids))
        scores |= {f"{name}_{key}": x for key, x in data.target.curves(rows.labels, found).items()}
        if data.goal:  # it takes the loss's place, since that is what steers
            key = "watched_loss" if name == "watched" else f"{name}_goal"
            scores[key] = data.goal(rows.labels, found)
    return scores
