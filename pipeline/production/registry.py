"""MLflow's model registry: its versions, their files and their aliases."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.tracking.connection import patient
from pipeline.tracking.store import Store

CHAMPION, CHALLENGER = "champion", "challenger"
JUDGED = "last_judged"  # the registered model's tag that names the last winner at the gate


def in_experiment() -> bool:
    return "DVC_EXP_BASELINE_REV" in os.environ


def saved_model(folder: Path) -> Path:
    """The seed's folder within an MLflow model."""
    return next(iter(sorted(folder.glob("data/*"))), folder)


class Registry:
    def __init__(self, store: Store) -> None:
        from mlflow.exceptions import MlflowException

        self.store, self.client, self.name = store, store.client, store.registered_name
        try:
            self.model = self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
                raise
            self.model = self.client.create_registered_model(self.name)
        self.aliases = {alias: str(number) for alias, number in (self.model.aliases or {}).items()}

    def versions(self) -> list[Any]:
        """Newest first."""
        found = self.client.search_model_versions(f"name = '{self.name}'")
        if self.store.registry_uri.startswith("databricks"):  # its search leaves the tags out
            found = [self.client.get_model_version(self.name, x.version) for x in found]
        return sorted(found, key=lambda version: -int(version.version))

    def find(self, reference: str) -> Any:
        """By number or alias."""
        versions = self.versions()
        number = self.aliases.get(reference, reference)
        if found := [version for version in versions if str(version.version) == number]:
            return found[0]
        if not versions:
            raise UserError("no model is registered. Run `dvc repro` first.")
        listing = "".join(f"\n  {self.describe(version)}" for version in versions[:12])
        if reference == CHAMPION:
            raise UserError(
                "no model has passed the gate to be champion. Name one with --model, or run "
                f"`rnnlab promote VERSION`. The newest are:{listing}"
            )
        raise UserError(
            f"there is no model, version or alias {reference}. The newest are:{listing}"
        )

    def describe(self, version: Any) -> str:
        aliases = [
            alias for alias, number in self.aliases.items() if number == str(version.version)
        ]
        what = version.description or version.tags.get("model", "")
        return f"version {version.version} ({', '.join([*aliases, what])})"

    def add(self, run: str, source: str, tags: dict[str, str], description: str) -> Any:
        with patient():
            return self.client.create_model_version(
                self.name, source, run, tags, description=description
            )

    def point(self, alias: str, version: Any) -> None:
        self.client.set_registered_model_alias(self.name, alias, version.version)
        self.aliases[alias] = str(version.version)
        if alias == CHAMPION and self.aliases.get(CHALLENGER) == self.aliases[CHAMPION]:
            self.client.delete_registered_model_alias(self.name, CHALLENGER)
            del self.aliases[CHALLENGER]

    @contextmanager
    def files(self, version: Any) -> Iterator[Path]:
        """A version's saved model, for as long as this is open."""
        with tempfile.TemporaryDirectory() as scratch:
            yield saved_model(self.store.download(version.source, Path(scratch)))
