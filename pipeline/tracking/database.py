"""MLflow's local SQLite file. All SQL on its tables is here, behind a check of their columns.

MLflow's API cannot change where a run's files are, and takes seconds to import.
"""

import glob
import os
import shlex
import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from pipeline.errors import UserError
from pipeline.tracking.connection import (
    artifact_location,
    artifact_path,
    database_path,
    registry_uri,
    sqlite_uri,
    tracking_uri,
)

# The columns that `relocate` rewrites, and those that `local_version` reads.
PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
VERSION_COLUMNS = {
    "experiments": ["workspace", "name", "lifecycle_stage"],
    "model_versions": ["workspace", "name", "version", "current_stage", "storage_location"],
    "registered_model_aliases": ["workspace", "name", "alias", "version"],
}
VERSION_QUERY = """
    SELECT version, storage_location
    FROM model_versions JOIN experiments USING (workspace, name)
    WHERE workspace = 'default' AND name = :name
    AND lifecycle_stage = 'active' AND current_stage != 'Deleted_Internal'
    AND version = coalesce(:number, (
        SELECT version FROM registered_model_aliases
        WHERE workspace = 'default' AND name = :name AND alias = :alias
    ))
"""


def home(database: Path, experiment: str) -> str:
    """The location of an experiment's artifacts: beside the database, to move with it."""
    return artifact_location(database.parent / "mlruns" / experiment)


def prepare(database: Path) -> None:
    """Create a missing database, and refuse a damaged one before MLflow writes to it."""
    if not database.exists():
        _create(database)
    elif damage := _damage(database):
        aside = database.with_name(f"{database.name}.damaged")
        while aside.exists():
            aside = aside.with_name(f"{aside.name}~")
        raise UserError(
            f"MLflow's database {database} is damaged: {damage}. It has been left as it is, and "
            "all results are kept.\nPut back a backup, or move it aside with "
            f"`{shlex.join(['mv', str(database), str(aside)])}` and run `dvc repro`, which logs "
            "the current runs and models again without training. A new database lacks the "
            "earlier runs and model versions, and which version was champion."
        )


def _create(database: Path) -> None:
    """Build it under another name: a kill among MLflow's migrations leaves it unusable."""
    from mlflow import MlflowClient

    # SQLite would play an earlier database's journal into the new one.
    for suffix in (".partial*", "-journal", "-wal", "-shm"):
        for leftover in database.parent.glob(glob.escape(database.name) + suffix):
            leftover.unlink()
    # MLflow keeps its connection to a URI for good, so no name can serve twice.
    partial = database.with_name(f"{database.name}.partial-{uuid.uuid4().hex[:8]}")
    MlflowClient(sqlite_uri(partial)).search_experiments()
    partial.replace(database)


def _damage(database: Path) -> str | None:
    if not database.stat().st_size:  # MLflow would start afresh, and hide the loss
        return "the file is empty"
    try:
        # Writable, so that SQLite can roll back what a killed process left half done.
        with closing(_connect(database, "rw", wait=30)) as connection:
            [finding] = connection.execute("PRAGMA quick_check(1)").fetchone()
            [page] = connection.execute("PRAGMA page_size").fetchone()
    except UnicodeDecodeError:  # SQLite's complaint quotes the damaged bytes
        return "its schema is unreadable"
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError):  # locked or forbidden, but maybe whole
            raise
        return str(error)
    if database.stat().st_size % page:
        return "the file is cut short"
    return None if finding == "ok" else "it fails SQLite's integrity check"


def relocate(database: Path, old: str, new: str) -> None:
    """MLflow stores absolute paths. After the project has moved, point them at the new place."""
    with closing(_connect(database, "rw", wait=30)) as connection, connection:
        if missing := _missing(connection, PATH_COLUMNS):
            raise UserError(
                f"the project has moved, but the paths in {database} cannot be updated: this "
                f"version of MLflow's schema has no {', '.join(missing)}. Nothing was changed. "
                f"Upgrade rnnlab, or move the project back so that its artifacts are at {old}."
            )
        for table, columns in PATH_COLUMNS.items():
            for column in columns:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )


def local_version(experiment: str, reference: str) -> tuple[int, Path] | None:
    """The number and folder of a model's version, by alias or number, without importing MLflow.

    None whenever the answer is not certain: then ask MLflow, which also explains what is wrong.
    """
    database = database_path(tracking_uri())
    if not database or database != database_path(registry_uri()):
        return None
    if os.environ.get("MLFLOW_WORKSPACE"):
        return None
    number = int(reference) if reference.isascii() and reference.isdigit() else None
    wanted = {"name": experiment, "number": number, "alias": reference}
    try:
        with closing(_connect(database, "ro", wait=1)) as connection:
            if _missing(connection, VERSION_COLUMNS):
                return None
            found = connection.execute(VERSION_QUERY, wanted).fetchone()
    except (sqlite3.Error, UnicodeError, OverflowError):
        return None
    # In a copy of a project the old paths still exist, but are the original's.
    if not found or not str(found[1]).startswith(f"{home(database, experiment)}/"):
        return None
    folder = artifact_path(found[1])
    return (found[0], folder) if folder and folder.is_dir() else None


def _connect(database: Path, mode: str, wait: float) -> sqlite3.Connection:
    """Never creates the file."""
    return sqlite3.connect(f"{database.as_uri()}?mode={mode}", timeout=wait, uri=True)


def _missing(connection: sqlite3.Connection, needed: Mapping[str, Sequence[str]]) -> list[str]:
    """Columns, not the schema's version: that changes with most releases, and these seldom do."""
    missing = []
    for table, columns in needed.items():
        present = {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
        missing += [f"{table}.{column}" for column in columns if column not in present]
    return missing
