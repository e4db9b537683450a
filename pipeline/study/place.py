"""Where a task's pipeline, reports and private state lie within a project."""

import os
from dataclasses import dataclass
from pathlib import Path

from pipeline import params
from pipeline.files import STATE, project_root

CLASSIFY = "classify"
STUDIES = ("language_model", "tagging", "transduction")


@dataclass(frozen=True)
class Place:
    root: Path
    task: str

    @classmethod
    def of(cls, task: str | None = None) -> "Place":
        """In the project that the current folder lies in."""
        return cls(project_root(), task or CLASSIFY)

    @classmethod
    def at(cls, folder: Path) -> "Place":
        """The pipeline whose dvc.yaml is in this folder, which is a project's or a study's."""
        is_study = folder.name in STUDIES and folder.parent.name == "studies"
        if is_study and not (folder / ".dvc").is_dir():
            return cls(folder.parents[1], folder.name)
        return cls(folder, CLASSIFY)

    @property
    def option(self) -> str:
        """What a command needs at its end to be about this task."""
        return "" if self.task == CLASSIFY else f" --study {self.task}"

    @property
    def repro(self) -> str:
        """The command that runs it, from the project's folder."""
        return "dvc repro" if self.task == CLASSIFY else f"dvc repro studies/{self.task}/dvc.yaml"

    @property
    def folder(self) -> Path:
        """That of its dvc.yaml."""
        return self.root if self.task == CLASSIFY else self.root / "studies" / self.task

    @property
    def reports(self) -> Path:
        return self.root / "reports" / ("" if self.task == CLASSIFY else self.task)

    @property
    def reports_from_folder(self) -> Path:
        return Path(os.path.relpath(self.reports, self.folder))

    def experiment(self) -> str:
        """Its name in MLflow."""
        values = params.read_yaml(self.folder / "params.yaml")
        return params.parse(params.Tracking, values.get("tracking", {})).experiment

    @property
    def state(self) -> Path:
        return self.root / STATE / self.task
