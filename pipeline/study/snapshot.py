"""Holding every stage of a run to the params.yaml that `check` fingerprinted.

A stage that read a later edit would be recorded under the earlier fingerprint. And DVC reads a
stage's `params` once more after the stage has ended. Either way, a stale result would count as
current. Only values are compared, so comments and layout may change at any time.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline import params
from pipeline.errors import UserError
from pipeline.files import FINGERPRINTS, read_json, write_json

PARAMS, SNAPSHOT = Path("params.yaml"), FINGERPRINTS / "params"


@contextmanager
def taken() -> Iterator[None]:
    """Around `check`."""
    with params.held(PARAMS) as values:
        yield
    write_json(SNAPSHOT, dict(sorted(_leaves(values))))


@contextmanager
def enforced() -> Iterator[None]:
    """Around any other stage. An edit while it runs costs its work only if DVC would record it."""
    if not SNAPSHOT.is_file():
        raise UserError("the stage `check` has not run. Run `dvc repro`, without -s.")
    with params.held(PARAMS) as values:
        if edited := _edited(values):
            raise UserError(
                f"params.yaml has changed since the stage `check` read it ({_listed(edited)}). "
                "Run `dvc repro` again, without -s or --downstream, to use the new values."
            )
        yield
    edited = _edited(params.read_yaml(PARAMS))
    if edited and (recorded := _recorded_by_dvc(edited)):
        raise UserError(
            f"params.yaml changed while this stage ran ({_listed(recorded)}), so its result is "
            "out of date. Run `dvc repro` again to use the new values."
        )


def _leaves(value: Any, *path: str) -> Iterator[tuple[str, str]]:
    """Each value, as text, by its dotted key."""
    if isinstance(value, dict) and value:
        for name, child in value.items():
            yield from _leaves(child, *path, str(name))
    else:
        yield ".".join(path), repr(value)


def _edited(values: Any) -> list[str]:
    differing = set(_leaves(values)) ^ set(read_json(SNAPSHOT).items())
    return sorted({key for key, _ in differing})


def _listed(keys: list[str]) -> str:
    return ", ".join(keys if len(keys) <= 3 else [*keys[:3], "and more"])


def _recorded_by_dvc(keys: list[str]) -> list[str]:
    """Those of the keys that lie under the running stage's `params` in dvc.yaml."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    name = os.environ.get("DVC_STAGE", "").rpartition(":")[2]
    try:
        with Repo() as project:
            stage = project.stage.load_one("dvc.yaml", name)
    except DvcException:  # the edit removed the stage, or something that it names
        return keys
    sections = tuple(f"{section}." for file in stage.params for section in file.params)
    return [key for key in keys if f"{key}.".startswith(sections)]
