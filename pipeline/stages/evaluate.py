"""What every task's `evaluate` stage saves, and its `report` and `track` stages read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.files import (
    EVALUATIONS,
    MODELS,
    Arrays,
    read_arrays,
    read_json,
    write_arrays,
    write_json,
)
from pipeline.training.bundle import seed_folders

Scores = dict[str, dict[str, dict[str, dict[str, float]]]]  # row, split, metric, seed


@dataclass
class Evaluation:
    """One model's. Its rows are the model and those derived from it, such as its ensemble."""

    name: str
    records: list[dict[str, Any]]  # of each seed's training
    scores: Scores = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)  # per example, with a leading axis of seeds

    @classmethod
    def begin(cls, name: str) -> "Evaluation":
        return cls(
            name, [read_json(folder / "record.json") for folder in seed_folders(MODELS / name)]
        )

    @property
    def seeds(self) -> list[int]:
        return [record["seed"] for record in self.records]

    def add(self, split: str, seed: int | str, metrics: dict[str, float], row: str = "") -> None:
        table = self.scores.setdefault(row or self.name, {}).setdefault(split, {})
        for metric, value in metrics.items():
            table.setdefault(metric, {})[str(seed)] = float(value)

    def keep(self, key: str, values: np.ndarray) -> None:
        """Append the next seed's per-example results."""
        self.arrays[key] = np.stack([*self.arrays.get(key, ()), values])

    def save(self) -> None:
        write_arrays(EVALUATIONS / self.name / "predictions.npz", self.arrays)
        saved = {"records": self.records, "scores": self.scores, "notes": self.notes}
        write_json(EVALUATIONS / self.name / "scores.json", saved)

    @classmethod
    def load(cls, name: str, arrays: bool = True) -> "Evaluation":
        found = read_arrays(EVALUATIONS / name / "predictions.npz") if arrays else {}
        return cls(name, arrays=found, **read_json(EVALUATIONS / name / "scores.json"))
