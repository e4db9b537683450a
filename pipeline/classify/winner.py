"""Stage `winner`: name the model that the report will name, with a digest of its results.

`learning_curve` depends on this small file alone, so a change to another model does not rerun it.
"""

import hashlib
from pathlib import Path

from pipeline import params
from pipeline.classify.params import Params
from pipeline.classify.targets.names import metric_of
from pipeline.files import write_json
from pipeline.study.evaluate import Evaluation

WINNER = Path("artifacts/winner.json")


def main() -> None:
    settings = params.load(Params)
    models = {name: Evaluation.load(name) for name in settings.contenders}
    values = {name: model.array("validation_values") for name, model in models.items()}
    name = metric_of(settings.verdict.metric).winner(values, lambda x: models[x].meets_need)
    winner = {
        "model": name,
        "trainings": models[name].key,  # which covers its settings and its data
        "scores": hashlib.sha256(values[name].tobytes()).hexdigest(),
        "verdict": settings.verdict.model_dump(include={"metric", "focus"}),
    }
    write_json(WINNER, winner)
