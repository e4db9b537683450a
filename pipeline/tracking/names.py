"""What a project's experiment and registered model are called. Databricks has rules for both."""

import os
import re

from pipeline.errors import UserError


def experiment_name(name: str, tracking_uri: str) -> str:
    """On Databricks, an experiment's name is an absolute path in the workspace."""
    if _scheme(tracking_uri) != "databricks":
        return name
    folder = os.environ.get("RNNLAB_DATABRICKS_FOLDER") or "/Shared"
    if not folder.startswith("/"):
        raise UserError(
            f"RNNLAB_DATABRICKS_FOLDER is {folder}, but Databricks needs an absolute path, such "
            "as /Users/you@example.org."
        )
    return f"{folder.rstrip('/')}/{name}"


def registered_name(name: str, registry_uri: str) -> str:
    """In Unity Catalog, a model's name has three levels and is kept in lower case."""
    if _scheme(registry_uri) == "databricks":
        raise UserError(
            "Databricks's workspace registry has no aliases, so it cannot mark a champion. Set "
            "MLFLOW_REGISTRY_URI to databricks-uc, or to another registry."
        )
    if _scheme(registry_uri) not in ("databricks-uc", "uc"):
        return name
    schema = os.environ.get("RNNLAB_DATABRICKS_SCHEMA", "")
    if not re.fullmatch(r"[^./\s]+\.[^./\s]+", schema):
        raise UserError(
            "Unity Catalog keeps a model in a catalog and a schema. Name them in "
            "RNNLAB_DATABRICKS_SCHEMA, such as main.default."
        )
    return f"{schema}.{name}".lower()


def _scheme(uri: str) -> str:
    """Also of a bare `databricks`, which names no profile."""
    return uri.partition(":")[0]
