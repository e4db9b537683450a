"""Stage `train`: one model, over every seed."""

from dataclasses import replace

from pipeline import params
from pipeline.classify.data.inputs import load_encoded, training_files
from pipeline.classify.params import Params
from pipeline.study.train import Trainer, train_seeds


def main(name: str) -> None:
    settings = params.load(Params)
    model = settings.models[name]
    recipe = settings.inputs[model.input]
    data = load_encoded(model.input, recipe)
    if model.stops_early:
        from pipeline.classify.analysis.objective import Objective

        objective = Objective.of(settings.verdict.metric, settings.verdict.focus, data.classes)
        data = replace(data, goal=objective.loss)
    parameters = model.model_dump() | recipe.model_dump()
    files = training_files(model.input)
    train_seeds(
        Trainer("classify", name, parameters, files, model.trainer(data), model.seeded), settings
    )
