"""What the report shows of one target's predictions. `figures.py` has the table of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.classify.params import Params
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Target
from pipeline.reporting.charts import Chart, percent, svg
from pipeline.reporting.document import Block, Figure
from pipeline.study.report import Results


@dataclass
class Views:
    """Of the models in `names`. Each figure comes with a sentence on how to read it."""

    settings: Params
    results: Results
    objective: Objective
    names: list[str]
    winner: str
    labels: Mapping[str, np.ndarray]  # of the training split, and of those that are scored
    lengths: np.ndarray  # of the validation texts, in tokens

    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def steps(self) -> list[str]:
        """For "What to do next"."""
        return []

    def class_rows(self) -> Iterable[list[Any]]:
        """Of classes.csv."""
        return []

    @staticmethod
    def run_plots(target: Target, labels: np.ndarray, guesses: np.ndarray) -> dict[str, str]:
        """For the MLflow run of one seed: SVG by file name."""
        return {}

    @property
    def target(self) -> Any:
        return self.objective.target

    @property
    def chart(self) -> Chart:
        return self.results.chart

    @property
    def truth(self) -> np.ndarray:
        return self.labels["validation"]

    @property
    def scored(self) -> list[str]:
        return [split for split in self.labels if split != "train"]

    @cached_property
    def guesses(self) -> dict[str, np.ndarray]:
        """By model, on validation, with a leading axis of seeds."""
        return {name: self.results.models[name].array("validation_guesses") for name in self.names}

    def by_length(self, what: str, values: Mapping[str, np.ndarray], shares: bool) -> Figure:
        """`values` has each model's, as (seeds, rows)."""
        series = {name: grouped(self.lengths, found, 6) for name, found in values.items()}
        axes = self.chart.lines("tokens (median of each sixth of the texts)", what, series)
        if shares:
            percent(axes.yaxis)
        reading = (
            "A model that does worse to the right forgets, or the cut removes what matters. If "
            "all do, long texts may just be harder."
        )
        return Figure("length", f"{what.capitalize()} by text length", reading, svg(axes))


def grouped(by: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows in about `count` equal groups: the median of `by`, and each seed's mean of `values`.

    Rows that are equal in `by` stay together.
    """
    edges = np.unique(np.quantile(by, np.arange(1, count) / count, method="lower"))
    places = np.searchsorted(edges, by)
    groups = [places == place for place in np.unique(places)]
    means = [values[:, group].mean(axis=1) for group in groups]
    return np.array([np.median(by[group]) for group in groups]), np.transpose(means)
