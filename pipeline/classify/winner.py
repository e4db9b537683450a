"""Stage `winner`: name the model that the report will name, with a digest of its results.

`learning_curve` depends on this small file alone, so a change to another model does not rerun it.
"""

import hashlib
from pathlib import Path

from pipeline import params
from pipeline.classify.params import Params, is_book
from pipeline.classify.targets.names import metric_of
from pipeline.files import write_json
from pipeline.study.evaluate import Evaluation

WINNER = Path("artifacts/winner.json")


def main() -> None:
    settings = params.load(Params)
    sign = metric_of(settings.verdict.metric).sign

    def merit(model: Evaluation) -> tuple[bool, bool, float]:
        meets_need = all(promise["met"] for promise in model.notes.get("needs", ()))
        return not is_book(model.name), meets_need, sign * model.array("validation_values").mean()

    best = max(map(Evaluation.load, settings.models), key=merit)
    winner = {
        "model": best.name,
        "trainings": best.key,  # which covers its settings and its data
        "scores": hashlib.sha256(best.array("validation_values").tobytes()).hexdigest(),
        "verdict": settings.verdict.model_dump(include={"metric", "focus"}),
    }
    write_json(WINNER, winner)
