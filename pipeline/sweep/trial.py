"""One trial. It needs no file and no service, so it runs the same on any machine."""

import hashlib
from dataclasses import dataclass, field

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.kind import Kind
from pipeline.errors import UserError
from pipeline.runtime import cores
from pipeline.runtime.fingerprint import code_digest
from pipeline.training.loop import Run, Scores

GOAL = "validation_goal"  # a trial's "validation" is a slice of the training split


def code_of(model: Kind) -> str:
    return code_digest(__name__, type(model).__module__, model.trains_in)


@dataclass(frozen=True)
class TrialSpec:
    settings: Kind
    seed: int
    code: str
    hopeless: list[float]  # for each epoch, the score below which the trial stops


@dataclass
class Outcome:
    state: str  # COMPLETE, PRUNED or FAIL
    scores: list[float] = field(default_factory=list)
    note: str = ""  # the weights' digest, or the cause of the failure


class _Pruned(Exception):
    pass


def run_trial(order: TrialSpec, data: Encoded) -> Outcome:
    if order.code != code_of(order.settings):
        return Outcome(
            "FAIL", note="this worker has another version of rnnlab; install the driver's"
        )
    cores.dedicate(1)
    scores: list[float] = []

    def on_epoch(history: list[Scores], epochs: int) -> None:
        scores.append(1 - history[-1][GOAL])  # higher is better
        done = len(scores)
        # Never in the first half: a low rate or much dropout starts slowly, and may end best.
        if (
            epochs / 2 <= done < min(epochs, len(order.hopeless))
            and scores[-1] < order.hopeless[done - 1]
        ):
            raise _Pruned

    try:
        trained = order.settings.trainer(data)(Run(order.seed, on_epoch=on_epoch))
    except _Pruned:
        return Outcome("PRUNED", scores)
    except UserError as error:
        return Outcome("FAIL", scores, str(error))
    weights = b"".join(value.tobytes() for value in trained.bundle.weights.values())
    kept = trained.progress.best_epoch or len(scores)  # early stopping returns an earlier epoch
    return Outcome("COMPLETE", scores[:kept], hashlib.sha256(weights).hexdigest())
