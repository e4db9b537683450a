"""What every task's `evaluate` stage saves, and its `report` and `track` stages read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.files import (
    EVALUATIONS,
    MODELS,
    TRAINED,
    copy_folder,
    digest,
    read_json,
    write_arrays,
    write_json,
)
from pipeline.study.finished import model_digest
from pipeline.training.bundle import seed_folder, seed_folders

Scores = dict[str, dict[str, dict[str, dict[str, float]]]]  # row, split, metric, seed


@dataclass
class Evaluation:
    """One model's. Its rows are the model and those derived from it, such as its ensemble."""

    name: str
    records: list[dict[str, Any]]  # of each seed's training
    scores: Scores = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    saved: str | None = None  # the digest of the evaluated model
    _kept: dict[str, list[np.ndarray]] = field(default_factory=dict)

    @classmethod
    def begin(cls, name: str) -> "Evaluation":
        """Put the trained seeds into `models/`. Until the run ends, no command uses them."""
        folders = seed_folders(TRAINED / name)
        for folder in folders:
            copy_folder(folder, MODELS / name / folder.name)
        return cls(name, [read_json(folder / "record.json") for folder in folders])

    @classmethod
    def load(cls, name: str) -> "Evaluation":
        return cls(name, **read_json(EVALUATIONS / name / "scores.json"))

    @property
    def seeds(self) -> list[int]:
        return [record["seed"] for record in self.records]

    @property
    def key(self) -> str:
        """Equal for equal trainings."""
        return digest(self.records)

    def folder(self, seed: int) -> Path:
        return seed_folder(MODELS / self.name, seed)

    def add(self, split: str, seed: int | str, metrics: dict[str, float], row: str = "") -> None:
        table = self.scores.setdefault(row or self.name, {}).setdefault(split, {})
        for metric, value in metrics.items():
            table.setdefault(metric, {})[str(seed)] = float(value)

    def keep(self, key: str, values: np.ndarray) -> None:
        """Append the next seed's per-example results."""
        self._kept.setdefault(key, []).append(values)

    def array(self, key: str) -> np.ndarray:
        """What was kept, with a leading axis of seeds. It can be large, so each call reads it."""
        with np.load(EVALUATIONS / self.name / "predictions.npz") as archive:
            return np.asarray(archive[key])

    def save(self) -> None:
        write_arrays(EVALUATIONS / self.name / "predictions.npz", self._kept)
        self.saved = model_digest(MODELS / self.name)
        fields = {key: getattr(self, key) for key in ("records", "scores", "notes", "saved")}
        write_json(EVALUATIONS / self.name / "scores.json", fields)
