"""Stage `train`: one model, over every seed and fold."""

from dataclasses import replace
from functools import partial

from pipeline import params
from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.inputs import load_encoded, training_files
from pipeline.classify.models.kind import Kind, train_and_score
from pipeline.classify.params import Params
from pipeline.classify.targets.objective import Objective
from pipeline.study.train import Trainer, train_seeds
from pipeline.training.loop import Run, Trained


def train_fold(kind: Kind, data: Encoded, fold: int | None, run: Run) -> Trained:
    return train_and_score(kind, data.of_fold(fold), run)


def main(name: str) -> None:
    settings = params.load(Params)
    kind = settings.models[name]
    recipe = settings.inputs[kind.input]
    data = load_encoded(kind.input, recipe)
    if kind.stops_early:
        objective = Objective.of(data.target, settings.verdict.metric, settings.verdict.focus)
        data = replace(data, goal=objective.loss)
    kind.trainer(data)  # its imports, before the workers fork
    trainer = Trainer(
        name,
        kind.model_dump() | recipe.model_dump(),
        training_files(kind.input),
        partial(train_fold, kind, data, None),
        kind.seeded,
        [partial(train_fold, kind, data, fold) for fold in data.folds],
    )
    train_seeds(trainer, settings)
