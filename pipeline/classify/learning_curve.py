"""Stage `learning_curve`: train the winner on fewer rows, to see whether more would pay.

Each such model is scored on the scored rows that it did not learn from, and paired there with the
held-out predictions of the run. So the curve needs no rows of its own.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline import params, stats
from pipeline.classify import in_memory
from pipeline.classify.analysis.curve import Curve, Point
from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.inputs import load_encoded
from pipeline.classify.models.kind import Kind, raw_scores
from pipeline.classify.params import Params, is_book
from pipeline.classify.targets.objective import Objective
from pipeline.classify.winner import WINNER
from pipeline.errors import UserError
from pipeline.files import read_json
from pipeline.study.evaluate import Evaluation
from pipeline.study.workers import Send, side_by_side
from pipeline.training.loop import Run

# Where each subset begins and ends among the shuffled rows, the most telling first.
SUBSETS = ((0.0, 0.25), (0.5, 1.0), (0.25, 0.5))
BUDGET = 0.52  # of the work of the winner's own trainings: half, with room for rounding
FEWEST = 20  # rows to learn from, and to score


class Experiment:
    """`values` are the model's per-example results on the validation rows: (seeds, rows)."""

    def __init__(self, kind: Kind, data: Encoded, objective: Objective, values: np.ndarray) -> None:
        self.kind, self.objective, self.rows = kind, objective, len(data.train)
        sizes = [len(data.of_fold(fold).train) for fold in data.folds]
        work = sum(map(kind.effort, [*sizes, self.rows]))
        self.budget = BUDGET * work * (len(values) if kind.seeded else 1)
        self.values = values.mean(axis=0, dtype=np.float64)
        # Whether the scored rows are training rows too. Folds in time learn from the past alone.
        self.shared = bool(data.train.folds.min() >= 0)
        if sizes and not self.shared:
            last = data.folds[-1]
            self.values, sizes = self.values[data.validation.folds == last], sizes[-1:]
            data = data.of_fold(last)
        self.data, self.scored_at = data, round(np.mean(sizes or [self.rows]))

    def subsets(self) -> list[int]:
        """Those that the budget allows, and the first in any case."""
        chosen: list[int] = []
        spent = 0.0
        for number in range(len(SUBSETS)):
            rows = int(self._members(number).sum())
            if not FEWEST <= rows <= 0.7 * self.scored_at:  # a large group has tipped it
                continue
            if not chosen or spent + self.kind.effort(rows) <= self.budget:
                chosen.append(number)
                spent += self.kind.effort(rows)
        return chosen

    def _members(self, number: int) -> np.ndarray:
        """Whole groups, up to about the subset's share of the rows."""
        _, group, sizes = np.unique(self.data.train.groups, return_inverse=True, return_counts=True)
        order = np.random.default_rng(0).permutation(len(sizes))
        middles = (sizes[order].cumsum() - sizes[order] / 2) / self.scored_at
        first, end = SUBSETS[number]
        return np.isin(group, order[(first <= middles) & (middles < end)])

    def point(self, number: int) -> Point | None:
        """None if the model cannot be trained on so few rows."""
        data, train = self.data, self.data.train.select(self._members(number))
        outside = np.ones(len(data.validation), bool)
        if self.shared:
            outside = ~np.isin(data.validation.groups, train.groups)
        scored = data.validation.select(outside)
        if len(scored) < FEWEST:
            return None
        fewer = replace(data, train=train, validation=data.validation.select(outside & False))
        try:
            bundle = self.kind.trainer(fewer)(Run(number)).bundle
        except UserError:
            return None
        scores = raw_scores(self.kind.scorer(bundle), scored.texts, scored.ids)
        judged = in_memory.judged(scores, replace(data, validation=scored), self.objective)
        sign = self.objective.metric.sign
        losses = sign * (self.values[outside] - judged.arrays["validation_values"])
        loss = stats.estimates({"loss": losses[None]}, scored.groups)["loss"]
        error = (loss.high - loss.mean) / 1.96
        return Point(len(train), loss.mean, error, float(losses.std()))

    def curve(self, points: Iterable[Point | None]) -> Curve:
        return Curve(
            self.rows, self.scored_at, float(self.values.mean()), sorted(filter(None, points))
        )


def _work(experiment: Experiment, subset: int, send: Send) -> Point | None:
    return experiment.point(subset)


def main() -> None:
    settings, name = params.load(Params), read_json(WINNER)["model"]
    kind = settings.models[name]
    data = load_encoded(kind.input, settings.inputs[kind.input])
    objective = Objective.of(data.target, settings.verdict.metric, settings.verdict.focus)
    if kind.stops_early:
        data = replace(data, goal=objective.loss)
    experiment = Experiment(kind, data, objective, Evaluation.load(name).array("validation_values"))
    points = []
    if subsets := [] if is_book(name) else experiment.subsets():
        print(f"{name}: training on fewer rows, to see whether more would pay.")
        kind.trainer(data)  # its imports, before the workers fork
        points = [point for *_, point in side_by_side(partial(_work, experiment), subsets)]
    experiment.curve(points).save()
