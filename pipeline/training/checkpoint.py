"""A training's state after an epoch, in one file that is either whole or ignored."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.files import Arrays, read_arrays, write_arrays


@dataclass(frozen=True)
class Checkpoint:
    """The caller names `path` after everything that the training depends on."""

    path: Path

    def save(self, notes: dict[str, Any], groups: dict[str, Arrays]) -> None:
        flat = {f"{group}/{k}": v for group, arrays in groups.items() for k, v in arrays.items()}
        listed = {"notes": notes, "groups": {group: list(names) for group, names in groups.items()}}
        write_arrays(self.path, {"notes": np.array(json.dumps(listed)), **flat})

    def load(self) -> tuple[dict[str, Any], dict[str, Arrays]] | None:
        try:
            flat = read_arrays(self.path)  # reading a zip member checks its CRC
            listed = json.loads(flat["notes"].item())
            return listed["notes"], {
                group: {name: flat[f"{group}/{name}"] for name in names}
                for group, names in listed["groups"].items()
            }
        except (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile):
            return None
