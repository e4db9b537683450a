"""MLflow's model registry: its versions, their files and their aliases."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.study.place import Place
from pipeline.tracking import database
from pipeline.tracking.connection import explained, patient
from pipeline.tracking.store import Store

CHAMPION, CHALLENGER = "champion", "challenger"


@contextmanager
def files_of(place: Place, reference: str) -> Iterator[tuple[str, Path]]:
    """The number and the saved model of a version or an alias, for as long as this is open."""
    if local := database.local_version(place.experiment(), reference):  # MLflow takes 2 s to import
        yield str(local[0]), saved_model(local[1])
        return
    with explained():
        registry = Registry(Store(place.experiment()), place)
        version = registry.find(reference)
        with registry.files(version) as folder:
            yield str(version.version), folder


def saved_model(folder: Path) -> Path:
    """The seed's folder within an MLflow model."""
    return next(iter(sorted(folder.glob("data/*"))), folder)


class Registry:
    def __init__(self, store: Store, place: Place) -> None:
        from mlflow.exceptions import MlflowException

        self.store, self.client, self.name = store, store.client, store.registered_name
        self.place = place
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
            raise UserError(f"no model is registered. Run `{self.place.repro}` first.")
        listing = "".join(f"\n  {self.describe(version)}" for version in versions[:12])
        if reference == CHAMPION:
            raise UserError(
                "no model has passed the gate to be champion. Name one with --model, or run "
                f"`{self.promotion('VERSION')}`. The newest are:{listing}"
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

    def promotion(self, number: object) -> str:
        return f"rnnlab promote {number}{self.place.option}"

    def tag(self, version: Any, key: str, value: str) -> None:
        self.client.set_model_version_tag(self.name, version.version, key, value)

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
