"""Reading texts with a pretrained encoder's own tokenizer."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import tokenizers

from pipeline.errors import UserError
from pipeline.text.recipe import Padding
from pipeline.text.sequences import Sequences

AT_ONCE = 1024  # texts


class PieceReader:
    """`described` is the content of a tokenizer.json. Its opening and closing marks are kept."""

    def __init__(self, described: bytes, padding: Padding) -> None:
        self.described, self.padding = described, padding
        try:
            self.compiled = tokenizers.Tokenizer.from_str(json.dumps(self.as_json())).compile()
        except (TypeError, ValueError) as error:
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

    def __len__(self) -> int:
        return self.compiled.get_vocab_size()

    def __call__(self, texts: Iterable[str]) -> Sequences:
        return Sequences.of(self._encode(texts))

    def uncut(self, texts: Iterable[str]) -> Sequences:
        return Sequences.of(self._encode(texts, truncation=None, add_special_tokens=False))

    def decode(self, ids: Iterable[int]) -> list[str]:
        return self.compiled.decode_tokens(list(map(int, ids)))

    def _encode(self, texts: Iterable[str], **options: Any) -> Iterator[list[int]]:
        remaining = (text.encode(errors="replace").decode() for text in texts)  # lone surrogates
        while chunk := list(itertools.islice(remaining, AT_ONCE)):
            yield from (x.ids for x in self.compiled.encode_batch(chunk, padding=None, **options))
