"""Reading texts with a pretrained encoder's own tokenizer."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import tokenizers

from pipeline.errors import UserError
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences, chunks

AT_ONCE = 1024  # texts


def compiled(described: dict[str, Any]) -> Any:
    """What encodes by a tokenizer.json. Before `tokenizers` 1.0, there was nothing to compile."""
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(described))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


class PieceReader:
    """`described` is the content of a tokenizer.json. Its opening and closing marks are kept."""

    def __init__(self, described: bytes, padding: Padding) -> None:
        self.described, self.padding = described, padding
        try:
            self.compiled = compiled(self.as_json() | {"padding": None})
        except Exception as error:  # before 1.0, the library raises nothing narrower
            raise UserError(f"tokenizer.json cannot be read ({error}). Get it again.") from None
        self.unknown = self.compiled.token_to_id("[UNK]") or self.compiled.token_to_id("<unk>") or 0

    def as_json(self) -> dict[str, Any]:
        """The tokenizer.json, set to cut as the recipe does and to pad a batch on the right."""
        return dict(json.loads(self.described)) | {
            "truncation": {
                "direction": "Left" if self.padding.cut == "front" else "Right",
                "max_length": max(self.padding.length, 3),
                "strategy": "LongestFirst",
                "stride": 0,
            },
            "padding": {
                "strategy": "BatchLongest",
                "direction": "Right",
                "pad_to_multiple_of": None,
                "pad_id": 0,
                "pad_type_id": 0,
                "pad_token": "[PAD]",
            },
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return PieceReader, (self.described, self.padding)

    def __len__(self) -> int:
        return int(self.compiled.get_vocab_size())

    def __call__(self, texts: Iterable[str]) -> Sequences:
        return Sequences.of(_encode(self.compiled, texts, add_special_tokens=True))

    def uncut(self, texts: Iterable[str]) -> Sequences:
        return Sequences.of(_encode(self._uncutting, texts, add_special_tokens=False))

    @cached_property
    def _uncutting(self) -> Any:
        return compiled(self.as_json() | {"padding": None, "truncation": None})

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.compiled.id_to_token(int(number)) for number in ids]


def _encode(tokenizer: Any, texts: Iterable[str], add_special_tokens: bool) -> Iterator[list[int]]:
    encodable = (text.encode(errors="replace").decode() for text in texts)  # lone surrogates
    for chunk in chunks(encodable, AT_ONCE):
        for encoded in tokenizer.encode_batch(chunk, add_special_tokens=add_special_tokens):
            yield encoded.ids
