"""The fingerprints that `check` writes, one for each stage.

A stage depends on its fingerprint in place of source files and the user's files. So it reruns
exactly when its own code or input changes, whether rnnlab is a checkout or an installed wheel.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.files import FINGERPRINTS, file_digest, user_file, write_json
from pipeline.fingerprint import PACKAGE, code_digest


def write_fingerprint(
    task: str, stage: str, files: Mapping[str, str | None], name: str = ""
) -> None:
    """`files` maps a parameter's key to the user's file that it names, if any."""
    paths: dict[str, Path] = {key: user_file(file, key) for key, file in files.items() if file}
    if stage == "report":
        paths["template"] = PACKAGE / "reporting" / "page.html"
    digests = {key: file_digest(path) for key, path in paths.items()}
    write_json(
        FINGERPRINTS / (name or stage), {"code": code_digest(f"pipeline.{task}.{stage}"), **digests}
    )


def write_fingerprints(task: str, sources: Mapping[str, str | None], stages: Iterable[str]) -> None:
    write_fingerprint(task, "download", sources)
    for stage in (*stages, "train", "evaluate", "report"):
        write_fingerprint(task, stage, {})
