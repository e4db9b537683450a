"""The data stages and `train` without a project, for the estimators and the benchmarks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline.classify.data.bulk_reader import BulkReader
from pipeline.classify.data.encoded import Encoded, Examples
from pipeline.classify.data.settings import Recipe
from pipeline.classify.encode import starting_table
from pipeline.classify.models.kind import Kind, train_and_score
from pipeline.classify.targets.judge import Judge, Judgement, restoring_order
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Decision, Target
from pipeline.classify.vocabulary import ranked_words
from pipeline.text import pretrained
from pipeline.text.recipe import Reader
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Run, fold_seed

Columns = Mapping[str, Any]  # of a split's file: text, the target's column, unit and fold


def encoded(recipe: Recipe, target: Target, train: Columns, validation: Columns) -> Encoded:
    reader: Reader
    if model := recipe.encode.model:
        from pipeline.text.pieces import PieceReader

        reader = PieceReader(pretrained.read_tokenizer(model, recipe.encode.digest), recipe.pad)
    else:
        reader = BulkReader(recipe.vocabulary, recipe.pad, ranked_words(recipe, train["text"]))
    rows, scored = (
        Examples(
            x["text"],
            reader(x["text"]),
            target.labels(x[target.column]),
            np.array(x["unit"], np.int64),
            np.array(x["fold"], np.int32),
        )
        for x in (train, validation)
    )
    return Encoded(reader, target, rows, scored, starting_table(recipe, reader, rows.ids))


def cross_validated(kind: Kind, data: Encoded, seed: int = 0) -> np.ndarray:
    """Raw scores of the validation rows, from trainings that did not see them."""
    runs: dict[int | None, Run] = {fold: Run(fold_seed(seed, fold)) for fold in data.folds}
    runs = runs or {None: Run(seed)}
    scores: Any = [train_and_score(kind, data.of_fold(x), run).held_out for x, run in runs.items()]
    return np.asarray(np.concatenate(scores)[restoring_order(data.validation.folds)])


def shipped(kind: Kind, data: Encoded, seed: int = 0) -> Bundle:
    """It has no calibration or rule until `Fit.applied_to` gives it those."""
    return kind.trainer(data.of_fold(None))(Run(seed)).bundle


def judged(
    scores: np.ndarray, data: Encoded, objective: Objective, need: Decision | None = None
) -> Judgement:
    rows, no_test = data.validation, np.zeros(0, bool)
    labels = {"validation": rows.labels}
    judge = Judge(objective, need or Decision(), labels, rows.groups, rows.folds, no_test)
    return judge([{"validation": scores}])
