"""A pretrained encoder's tokenizer and token table, from the Hugging Face hub or a folder.

A model is a folder, or a name on the hub with an optional revision: `owner/name@commit`.
Only JSON and safetensors are read, so nothing that is downloaded can run code.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.errors import UserError
from pipeline.files import Arrays, digest, file_digest, find_file, pack_arrays, unpack_arrays
from pipeline.text import hub, sources

DEFAULT_MODEL, DEFAULT_MEGABYTES = "sentence-transformers/all-MiniLM-L6-v2", 91
TOKENIZER, TABLE = "tokenizer.json", "table.npz"  # their names in a saved model
FILES = (TOKENIZER, "model.safetensors")
TABLE_NAMES = (
    "word_embeddings.weight",  # BERT and its kin
    "tok_embeddings.weight",  # ModernBERT
    "embed_tokens.weight",  # Llama and its kin
    "embed_in.weight",  # GPT-NeoX
    "wte.weight",  # GPT-2
    "shared.weight",  # T5 and BART
)


def folder_of(model: str) -> Path | None:
    """The folder that a model's name stands for, or None if its files come from the hub."""
    mirror = sources.mirror_folder()
    folders = find_file(model), mirror and mirror / model.partition("@")[0]
    return next((folder for folder in folders if folder and folder.is_dir()), None)


def find(model: str, name: str) -> Path | None:
    """A file that a model may lack."""
    if folder := folder_of(model):
        return folder / name if (folder / name).is_file() else None
    try:
        return hub.download(model, name)
    except hub.Offline:
        print(f"Offline, and {name} of {model} is not cached. It is taken to have none.")
        return None


def fetch(model: str, name: str) -> Path:
    """A file that a model must have."""
    folder = folder_of(model)
    if path := find(model, name) if folder else hub.download(model, name):
        return path
    raise UserError(f"{folder or model} has no {name}. Name a model or a folder that has it.")


def pinned(model: str) -> str:
    """A name on the hub with its commit, which later edits there do not change."""
    if folder_of(model):
        return model
    commit = fetch(model, TOKENIZER).parent.name  # the hub's cache has a folder for each
    return f"{model.partition('@')[0]}@{commit}"


def content_digest(model: str, names: Sequence[str] = FILES, expected: str | None = None) -> str:
    found = digest([file_digest(fetch(model, name)) for name in names])
    if expected and found != expected:
        raise UserError(
            f"{model} is not what it was when its digest was written into params.yaml. Name a "
            "folder with the earlier files, or their commit on the hub (`model: NAME@COMMIT`), or "
            f"accept the new ones with `digest: {found}`."
        )
    return found


def fingerprint(model: str, expected: str | None) -> str:
    """The model's digest. If it is stated, only the stages that read the model need the hub."""
    if expected and not folder_of(model):
        return expected
    return content_digest(model, expected=expected)


def read_tokenizer(model: str, expected: str | None) -> bytes:
    if expected:
        content_digest(model, expected=expected)
    return fetch(model, TOKENIZER).read_bytes()


@dataclass(frozen=True)
class TokenTable:
    """Vectors in eight bits a number, with a scale for each row. Networks train on just these."""

    codes: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, model: str, expected: str | None = None) -> "TokenTable":
        """The model's table, centred by column and scaled to deviation one."""
        if expected:
            content_digest(model, expected=expected)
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
            if "embeddings" in names:
                return _model2vec_table({name: file.get_tensor(name) for name in names})
            tables = [name for name in names if name.endswith(TABLE_NAMES) or len(names) == 1]
            if not tables or len(file.get_slice(tables[0]).get_shape()) != 2:
                raise UserError(f"{path} holds no token table. Name a text encoder's model.")
            return np.asarray(file.get_tensor(tables[0]))
    except SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}). Download it again.") from None


def _model2vec_table(arrays: Arrays) -> np.ndarray:
    """Its tokens may share rows, and each may have a weight of its own."""
    table = arrays["embeddings"].astype(np.float32)
    if "mapping" in arrays:
        table = table[arrays["mapping"]]
    if "weights" in arrays:
        table = table * arrays["weights"][:, None]
    return table
