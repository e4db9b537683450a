"""One trial. It needs no file and no service, so it runs the same on any machine."""

import hashlib
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.models.kind import Kind
from pipeline.errors import UserError
from pipeline.runtime import cores
from pipeline.runtime.fingerprint import code_digest
from pipeline.training.loop import Run, Trained, fold_seed

GOAL = "validation_goal"
Report = Callable[[float, int], None]  # the goal after a step (an epoch or a fold), and the steps


def code_of(model: Kind) -> str:
    return code_digest(__name__, type(model).__module__, model.trains_in)


@dataclass(frozen=True)
class TrialSpec:
    settings: Kind
    seed: int
    code: str
    hopeless: list[float]  # for each step, the score below which the trial stops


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

    def report(goal: float, steps: int) -> None:
        scores.append(1 - goal)  # higher is better
        done = len(scores)
        # Never in the first half: a low rate or much dropout starts slowly, and may end best.
        late = steps / 2 <= done < min(steps, len(order.hopeless))
        if late and scores[-1] < order.hopeless[done - 1]:
            raise _Pruned

    try:
        trained = (_by_fold if data.folds else _by_epoch)(order, data, report)
    except _Pruned:
        return Outcome("PRUNED", scores)
    except UserError as error:
        return Outcome("FAIL", scores, str(error))
    weights = b"".join(value.tobytes() for value in trained.bundle.weights.values())
    kept = len(data.folds) or _kept_epochs(trained)
    return Outcome("COMPLETE", scores[:kept], hashlib.sha256(weights).hexdigest())


def _kept_epochs(trained: Trained) -> int:
    """Early stopping returns an earlier epoch."""
    return trained.progress.best_epoch or len(trained.progress.history)


def _by_epoch(order: TrialSpec, data: Encoded, report: Report) -> Trained:
    run = Run(order.seed, on_epoch=lambda history, epochs: report(history[-1][GOAL], epochs))
    return order.settings.trainer(data)(run)


def _by_fold(order: TrialSpec, data: Encoded, report: Report) -> Trained:
    """Each step's score is the mean of the folds so far."""
    goals = []
    for fold in data.folds:
        trained = order.settings.trainer(data.of_fold(fold))(Run(fold_seed(order.seed, fold)))
        goals.append(trained.progress.history[_kept_epochs(trained) - 1][GOAL])
        report(statistics.fmean(goals), len(data.folds))
    return trained
