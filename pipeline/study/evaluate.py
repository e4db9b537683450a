"""What every task's `evaluate` stage saves, and its `report` and `track` stages read."""

import shutil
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
    read_arrays,
    read_json,
    write_arrays,
    write_json,
)
from pipeline.study.finished import model_digest
from pipeline.training.bundle import HELD_OUT_SCORES, RECORD, Bundle, seed_folder, seed_folders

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
        shutil.rmtree(MODELS / name, ignore_errors=True)
        return cls(name, [read_json(folder / RECORD) for folder in seed_folders(TRAINED / name)])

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

    @property
    def promises(self) -> list[dict[str, Any]]:
        """What the seed that is shipped can promise of each stated need."""
        return list(self.notes.get("needs", ()))

    @property
    def meets_need(self) -> bool:
        return all(promise["met"] for promise in self.promises)

    def trained(self, seed: int) -> Path:
        return seed_folder(TRAINED / self.name, seed)

    def held_out(self, seed: int) -> np.ndarray:
        """Raw scores of the validation rows, from trainings that did not see them."""
        return read_arrays(self.trained(seed) / HELD_OUT_SCORES)["scores"]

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

    def save_model(self, seed: int, bundle: Bundle) -> None:
        """For a task whose evaluation adds to what was trained."""
        bundle.save(self.folder(seed))
        write_json(self.folder(seed) / RECORD, self.records[self.seeds.index(seed)])

    def save(self) -> None:
        """Each seed is then in `models/`. Until the run ends, no command uses it."""
        for seed in self.seeds:
            if not self.folder(seed).is_dir():
                copy_folder(self.trained(seed), self.folder(seed))
        write_arrays(EVALUATIONS / self.name / "predictions.npz", self._kept)
        self.saved = model_digest(MODELS / self.name)
        fields = {key: getattr(self, key) for key in ("records", "scores", "notes", "saved")}
        write_json(EVALUATIONS / self.name / "scores.json", fields)
