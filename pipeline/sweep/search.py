"""One model's Optuna study, kept in a file so that a killed sweep resumes."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial, TrialState

from pipeline.classify.models.kind import Kind
from pipeline.files import digest
from pipeline.sweep.space import rounded, settings_of
from pipeline.sweep.trial import Outcome

STORE = Path(".rnnlab/sweeps.db")
MARGIN = 0.01  # a trial is hopeless this far below three quarters of the finished ones
REDRAWS = 20
optuna.logging.set_verbosity(optuna.logging.ERROR)


class Search:
    def __init__(self, name: str, model: Kind, axes: dict[str, Any], context: Any) -> None:
        """`context` is all else that a score depends on. If it changes, the search starts anew."""
        self.name, self.model, self.axes = name, model, axes
        fixed = {key: value for key, value in settings_of(model).items() if key not in axes}
        key = digest([fixed, repr(axes), context])
        self.study = optuna.create_study(
            storage=f"sqlite:///{STORE}",
            study_name=f"{name}-{key[:16]}",
            direction="maximize",
            load_if_exists=True,
        )
        for cut_off in self.study.get_trials(states=[TrialState.RUNNING]):
            if cut_off.params:
                self.study.enqueue_trial(cut_off.params)
            self.study.tell(cut_off.number, state=TrialState.FAIL)
        current = {key: settings_of(model).get(key) for key in axes}
        if not self.study.trials and all(
            _holds(axes[key], value) for key, value in current.items()
        ):
            self.study.enqueue_trial(current)  # today's settings compete too
        self.begun = len(self.finished())

    def finished(self) -> list[FrozenTrial]:
        """The trials that count toward the budget: all but repeats, and those a kill cut off."""
        return [t for t in self.study.trials if t.state.is_finished() and "note" in t.user_attrs]

    def best(self) -> FrozenTrial | None:
        return (
            self.study.best_trial if self.study.get_trials(states=[TrialState.COMPLETE]) else None
        )

    def ask(self) -> Trial:
        """Settings that have not been tried, as far as the space has any."""
        self.begun += 1
        running = self.study.get_trials(states=[TrialState.RUNNING])
        tried = [rounded(trial.params) for trial in (*self.finished(), *running)]
        for redraw in itertools.count():
            # Seeded by the trial's number, so that a resumed sweep draws what it would have. TPE
            # favours what did well, which a repeat just did, so a redraw is at random.
            self.study.sampler = (
                RandomSampler(self.begun * REDRAWS + redraw)
                if redraw
                else TPESampler(seed=self.begun, n_startup_trials=5, constant_liar=True)
            )
            trial = self.study.ask(self.axes)
            if redraw == REDRAWS or rounded(trial.params) not in tried:
                break
            self.study.tell(trial, state=TrialState.FAIL)  # without a note, so it does not count
        return trial

    def hopeless(self) -> list[float]:
        curves = [
            list(t.intermediate_values.values())
            for t in self.study.get_trials(states=[TrialState.COMPLETE])
        ]
        if len(curves) < 3:
            return []
        return [float(np.quantile(epoch, 0.25)) - MARGIN for epoch in zip(*curves, strict=False)]

    def tell(self, trial: Trial, outcome: Outcome) -> None:
        for epoch, score in enumerate(outcome.scores, 1):
            trial.report(score, epoch)
        trial.set_user_attr("note", outcome.note)
        self.study.tell(
            trial,
            outcome.scores[-1] if outcome.state == "COMPLETE" else None,
            TrialState[outcome.state],
        )


def _holds(axis: Any, value: Any) -> bool:
    if isinstance(axis, optuna.distributions.CategoricalDistribution):
        return value in axis.choices
    if value is None or not axis.low <= value <= axis.high:
        return False
    return (
        not axis.step
        or abs(round((value - axis.low) / axis.step) * axis.step + axis.low - value) < 1e-9
    )
