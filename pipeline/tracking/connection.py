"""Where MLflow is, how long to wait for it, and what to say when it fails."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from pipeline.errors import UserError
from pipeline.files import workspace_root

SQLITE = "sqlite:///"
TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
TRANSFER_SECONDS = 600  # of silence; a transfer that keeps moving may take any time
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    TIMEOUT: "5",
    # A request whose answer was lost may have been carried out. `track` looks before it writes,
    # so running it again is the safe way to retry.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_DATABRICKS_ENDPOINT_HTTP_RETRY_TIMEOUT": "1",  # its SDK would resend for 500 s
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def configure() -> str:
    """Set MLflow's environment, and return the tracking URI. A password leaves it if it can."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    uri = tracking_uri()
    if uri.startswith("http") and (parts := urlsplit(uri)).username:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password or "")
        uri = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    os.environ["MLFLOW_TRACKING_URI"] = uri
    if os.environ.get("MLFLOW_REGISTRY_URI"):
        os.environ["MLFLOW_REGISTRY_URI"] = registry_uri()
    return uri


def tracking_uri() -> str:
    return _anchored(os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db")


def registry_uri() -> str:
    """As in MLflow, it defaults to the tracking store, and on Databricks to Unity Catalog."""
    if uri := os.environ.get("MLFLOW_REGISTRY_URI"):
        return _anchored(uri)
    return re.sub(r"^databricks(?=$|:)", "databricks-uc", tracking_uri())


def _anchored(uri: str) -> str:
    """An SQLite URI made absolute, since a study or a scratch copy runs in another folder."""
    if uri.startswith(f"{SQLITE}file:"):
        raise UserError(
            f"{redact(uri)}: SQLite's `file:` form is not supported. Name MLflow's database by "
            f"its path, as in {SQLITE}mlflow.db?timeout=30."
        )
    if (path := database_path(uri)) is None:
        return uri
    _, mark, query = uri.partition("?")
    return sqlite_uri(workspace_root() / path) + mark + query


def database_path(uri: str) -> Path | None:
    """The file that an SQLite URI names, read as SQLAlchemy reads it."""
    if not uri.startswith(SQLITE):
        return None
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))


def sqlite_uri(path: Path) -> str:
    return SQLITE + re.sub(r"[%?]", lambda found: quote(found[0]), str(path))


def artifact_location(folder: Path) -> str:
    """MLflow parses even a plain path as a URI, so one that it would misread is written as one."""
    return folder.as_uri() if re.search(r"[%?#]", str(folder)) else str(folder)


def artifact_path(uri: str) -> Path | None:
    """Where MLflow keeps these artifacts, if that is a path and not a server or a bucket."""
    scheme = urlsplit(uri).scheme
    if scheme not in ("", "file"):
        return None
    return Path(unquote(urlsplit(uri).path if scheme else uri))


@contextmanager
def patient() -> Iterator[None]:
    """Give requests the time that a large model needs on a slow link."""
    usual = os.environ.setdefault(TIMEOUT, SETTINGS[TIMEOUT])
    os.environ[TIMEOUT] = str(max(int(usual), TRANSFER_SECONDS))
    try:
        yield
    finally:
        os.environ[TIMEOUT] = usual


def redact(text: str) -> str:
    text = re.sub(r"://\S*@", "://", text)
    return re.sub(r"(?i)\b(password|pwd|token|secret)=[^&\s]*", r"\1=...", text)


@contextmanager
def explained() -> Iterator[None]:
    """MLflow fails in the ways of every layer beneath it. Say so in a line, without passwords."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        # urllib3 buries the reason behind the whole request.
        cause = re.sub(r"HTTPS?ConnectionPool\(.*?\(Caused by ", "(", str(error))
        cause = redact(cause).strip().partition("\n")[0][:300] or type(error).__name__
        where, setting = redact(tracking_uri()), "MLFLOW_TRACKING_URI"
        if os.environ.get("MLFLOW_REGISTRY_URI"):
            where += f" (registry at {redact(registry_uri())})"
            setting += " or MLFLOW_REGISTRY_URI"
        raise UserError(
            f"MLflow at {where} failed: {cause}\nAll results are kept. Once it is back, or "
            f"{setting} is corrected, `dvc repro` logs what is missing."
        ) from None
