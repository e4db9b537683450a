"""The shipped files that a project starts from."""

from pathlib import Path

from pipeline.files import write_bytes
from pipeline.runtime.fingerprint import PACKAGE

# A wheel carries the checkout's own dvc.yaml and params.yaml files.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
PRESETS = PACKAGE / "presets"
IGNORED = (
    "artifacts/",
    "/models/",
    "/studies/*/models/",
    ".checkpoints/",
    ".*.partial",
    "/.rnnlab/",
    "/mlflow.db*",
    "/mlruns/",
    "/dvc_plots/",
)


def ignore_results(path: Path) -> None:
    """Add what the user's own file lacks: MLflow's store and the models do not belong in git."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    if missing := [line for line in map(str.encode, IGNORED) if line not in lines]:
        write_bytes(path, b"\n".join([*lines, *missing, b""]))
