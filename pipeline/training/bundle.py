"""A saved model: one folder with its configuration, weights and vocabularies. No pickle."""

import hashlib
import io
import json
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.files import (
    Arrays,
    digest,
    json_bytes,
    pack_arrays,
    read_json,
    unpack_arrays,
    write_bytes,
    write_json,
)

FORMAT = 3
WEIGHTS, VOCABULARY, MANIFEST = "weights.npz", "vocabulary.json", "model.json"
RECORD, HELD_OUT_SCORES = "record.json", "scores.npz"  # what `train` leaves beside those


@dataclass(frozen=True)
class Bundle:
    task: str
    config: dict[str, Any]
    vocabularies: dict[str, list[str]]  # words, and the names of labels
    weights: Arrays
    files: dict[str, bytes] = field(default_factory=dict)  # such as a pretrained table

    def save(self, folder: Path) -> None:
        """The manifest comes last, and holds a digest of each file and of itself."""
        files = {WEIGHTS: pack_arrays(self.weights), VOCABULARY: json_bytes(self.vocabularies)}
        files |= self.files
        for name, content in files.items():
            write_bytes(folder / name, content)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        manifest = {"format": FORMAT, "task": self.task, **self.config, "files": digests}
        write_json(folder / MANIFEST, manifest | {"digest": digest(manifest)})

    @classmethod
    def load(cls, folder: Path, task: str) -> "Bundle":
        try:
            config = read_json(folder / MANIFEST)
            files = {}
            for name, expected in _digests(folder, config).items():
                files[name] = (folder / name).read_bytes()
                if expected and hashlib.sha256(files[name]).hexdigest() != expected:
                    raise ValueError(f"{name} has changed since it was saved")
            found = config.pop("task")
            vocabularies = json.loads(files.pop(VOCABULARY))
            weights = unpack_arrays(io.BytesIO(files.pop(WEIGHTS)))
        except (FileNotFoundError, EOFError, KeyError, TypeError, ValueError) as error:
            raise _damaged(folder, error) from None
        except zipfile.BadZipFile:
            raise _damaged(folder, f"{WEIGHTS} is not whole") from None
        if found != task:
            raise UserError(f"{folder} holds a {found} model, and this needs a {task} model.")
        return cls(task, config, vocabularies, weights, files)


def _digests(folder: Path, config: dict[str, Any]) -> dict[str, str | None]:
    """Take the format's own keys out of `config`, and return each file's expected digest."""
    if config["format"] > FORMAT:
        raise UserError(f"{folder} was saved by a newer rnnlab. Upgrade rnnlab to open it.")
    if config["format"] == 1 and "digest" not in config:  # it had one digest, in its record
        record = folder / RECORD
        weights = read_json(record)["weights_digest"] if record.is_file() else None
        config["files"] = {WEIGHTS: weights, VOCABULARY: None}
    elif config.pop("digest", None) != digest(config):
        raise ValueError(f"{MANIFEST} has changed since it was saved")
    del config["format"]
    return dict(config.pop("files"))


def _damaged(folder: Path, cause: object) -> UserError:
    return UserError(
        f"the model in {folder} is damaged: {cause}. Restore it with `dvc checkout --force`, or "
        "copy it again."
    )


def seed_folder(model: Path, seed: int | str) -> Path:
    return model / f"seed-{seed}"


def seed_folders(path: Path) -> list[Path]:
    """The saved seeds of a model, lowest first; or just `path`, if that is one seed's folder."""
    if (path / MANIFEST).is_file():
        return [path]
    found = [folder for folder in path.glob("seed-*") if re.fullmatch(r"seed-\d+", folder.name)]
    if not found:
        raise UserError(f"there is no saved model in {path}. Correct the path, or run `dvc repro`.")
    return sorted(found, key=lambda folder: int(folder.name.removeprefix("seed-")))
