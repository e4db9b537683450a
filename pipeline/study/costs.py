"""Timings. They differ on every run, so they are no stage's output, and no hash covers them.

Each is filed under the digest of the result that it timed.
"""

from typing import Any

from pipeline.files import TIMINGS, at_home, read_json, write_json


def note(key: str, **values: Any) -> None:
    write_json(at_home(TIMINGS / f"{key[:32]}.json"), values)


def noted(key: str) -> dict[str, Any]:
    """Empty for a result that was made on another machine."""
    path = at_home(TIMINGS / f"{key[:32]}.json")
    return read_json(path) if path.is_file() else {}
