"""A pretrained encoder's tokenizer and token table, from the Hugging Face hub or a folder.

Only JSON and safetensors are read, so nothing that is downloaded can run code.
"""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.errors import UserError
from pipeline.files import digest, file_digest, find_file, pack_arrays, unpack_arrays
from pipeline.text import sources

DEFAULT_MODEL, DEFAULT_MEGABYTES = "sentence-transformers/all-MiniLM-L6-v2", 91
TOKENIZER, TABLE = "tokenizer.json", "table.npz"  # their names in a saved model
FILES = (TOKENIZER, "model.safetensors")
TABLE_NAMES = ("word_embeddings.weight", "embed_tokens.weight", "wte.weight", "shared.weight")


def fetch(model: str, name: str) -> Path:
    """One file of a model. A copy on this machine comes first, so a rerun reads the same one."""
    mirror = sources.mirror_folder()
    for folder in (find_file(model), mirror and mirror / model):
        if folder and folder.is_dir():
            if not (folder / name).is_file():
                raise UserError(f"{folder} has no {name}. Name a folder that holds the model.")
            return folder / name
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub

    huggingface_hub.logging.set_verbosity_error()
    try:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(model, name), str):
            return Path(cached)
        if sources.offline():
            raise sources.Unavailable("RNNLAB_OFFLINE is set")
        return Path(huggingface_hub.hf_hub_download(model, name))
    except Exception as error:  # the hub's client fails in the ways of each layer beneath it
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise UserError(
            f"{model} is no folder, and its {name} cannot be downloaded: {cause}. Check the name, "
            "or download the model elsewhere and name its folder."
        ) from None


def content_digest(model: str, names: Sequence[str] = FILES, expected: str | None = None) -> str:
    found = digest([file_digest(fetch(model, name)) for name in names])
    if expected and found != expected:
        raise UserError(
            f"{model} is not what it was when its digest was written into params.yaml. Name a "
            f"folder with the earlier files, or accept the new ones with `digest: {found}`."
        )
    return found


@dataclass(frozen=True)
class TokenTable:
    """Vectors in eight bits a number, with a scale for each row. Networks train on just these."""

    codes: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, model: str) -> "TokenTable":
        """The model's table, centred by column and scaled to deviation one."""
        table = _read_table(fetch(model, FILES[1])).astype(np.float32)
        table -= table.mean(axis=0, dtype=np.float64).astype(np.float32)
        table /= np.float32(table.std(dtype=np.float64))
        scales = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-6) / np.float32(127)
        return cls(np.rint(table / scales).astype(np.int8), scales)

    @classmethod
    def unpack(cls, content: bytes) -> "TokenTable":
        return cls(**unpack_arrays(io.BytesIO(content)))

    def pack(self) -> bytes:
        return pack_arrays({"codes": self.codes, "scales": self.scales})

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __getitem__(self, ids: np.ndarray | slice) -> np.ndarray:
        return np.asarray(self.codes[ids] * self.scales[ids])


def _read_table(path: Path) -> np.ndarray:
    import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16)
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            names = list(file.keys())
            tables = [name for name in names if name.endswith(TABLE_NAMES) or len(names) == 1]
            if not tables:
                raise UserError(f"{path} holds no token table. Name a text encoder's model.")
            return np.asarray(file.get_tensor(tables[0]))
    except SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}). Download it again.") from None
