"""What a task declares, and the `check` stage that follows from it.

A stage depends on a fingerprint in place of source files. So it reruns exactly when its own code,
libraries or settings change, whether rnnlab is a checkout or an installed wheel.
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pipeline import params
from pipeline.files import FINGERPRINTS, file_digest, in_workspace, write_json
from pipeline.params import Study
from pipeline.reporting.metric import Metric
from pipeline.runtime.fingerprint import BYSTANDERS, PACKAGE, code_of
from pipeline.study import dvc, finished
from pipeline.study.place import CLASSIFY, Place

P = TypeVar("P", bound=Study)


class Needs(NamedTuple):
    """What a stage depends on besides its imports and what dvc.yaml lists."""

    values: Any = None
    modules: Sequence[str] = ()  # that it reaches through a table
    unused: Sequence[str] = ()  # modules that it imports, but whose code does not shape this result


@dataclass(frozen=True)
class Task(Generic[P]):
    """A task is this object, and a module in `pipeline.<name>` for each stage."""

    name: str
    parameters: type[P]
    metric: Callable[[P], Metric]  # the one that decides
    public_data: str  # what it runs on unless the user names files
    credit: str  # for that data
    # The parts are `module:class` within the task's package. Each is imported when it is needed.
    predictor: str  # loads a saved model: a `production.predictor.Predictor`, if the task ships
    validation: str = ""  # scores saved models row by row: a `production.gate.Validation`
    new_rows: str = ""  # reads and scores a labelled file: a `production.new_rows.NewRows`
    stages: Sequence[str] = ()  # its own, that run once
    # By fingerprint: a stage's name, or `<stage>-<key>` for a stage that runs for each key.
    needs: Callable[[P], Mapping[str, Needs]] = lambda settings: {}

    @staticmethod
    def named(name: str | None) -> "Task":
        """The classifier, unless a study is named."""
        task: Task = pkgutil.resolve_name(f"pipeline.{name or CLASSIFY}.check:TASK")
        return task

    def part(self, role: Literal["predictor", "validation", "new_rows"]) -> Any:
        return pkgutil.resolve_name(f"pipeline.{self.name}.{getattr(self, role)}")

    @property
    def ships(self) -> bool:
        """Whether its models are registered and served. That takes rows for the gate."""
        return bool(self.validation)

    @property
    def reports(self) -> Path:
        """From the folder of its dvc.yaml."""
        return Place.of(self.name).reports_from_folder

    def settings(self) -> P:
        return params.load(self.parameters)

    def data_name(self, settings: P) -> str:
        return next((Path(name).name for name in settings.data_files().values()), self.public_data)

    def check(self) -> None:
        """Validate params.yaml, keep the last run's models at hand, and fingerprint each stage."""
        dvc.require_current_stages()
        settings = self.settings()
        if in_workspace():
            finished.keep(Place.of(self.name))
            dvc.depend_on(list(settings.data_files().values()))
        for name, fingerprint in self.fingerprints(settings).items():
            write_json(FINGERPRINTS / name, fingerprint)

    def fingerprints(self, settings: P) -> dict[str, dict[str, Any]]:
        by_model = [f"{x}-{name}" for x in ("train", "evaluate") for name in settings.models]
        needs = dict.fromkeys(["download", *self.stages, *by_model], Needs())
        page = [file_digest(PACKAGE / "reporting" / x) for x in ("page.html", "recall.json")]
        needs["report"] = Needs([page, settings.model_dump(exclude={"tracking"})])
        found = {}
        for name, (values, modules, unused) in (needs | dict(self.needs(settings))).items():
            stage = f"pipeline.{self.name}.{name.partition('-')[0]}"
            found[name] = code_of(
                stage, "pipeline.runtime.numerics", *modules, skip=(*BYSTANDERS, *unused)
            ) | {"values": values}
        return found
