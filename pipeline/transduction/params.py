"""The parameters of the encoder-decoder study."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pipeline.nets.settings import Network, Width
from pipeline.params import Count, Name, Positive, Section, Study
from pipeline.text.decoding import Encoding
from pipeline.text.tokenizer import Tokens
from pipeline.training.settings import Training

LONGEST = 400  # tokens in a source or a target


class Pairs(Section):
    """CMUdict, unless `file` names the user's own pairs."""

    file: str | None = None
    columns: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    encoding: Encoding = "utf-8"
    source_tokens: Tokens = "characters"
    target_tokens: Tokens = "spaces"
    stress: bool = False
    validation: Positive = 3000
    test: Positive = 12_000
    seed: Count = 0

    def files(self) -> dict[str, str]:
        return {"corpus.file": self.file} if self.file else {}


class TransducerSettings(Network, Training):
    """`units` and `bidirectional` are the encoder's. The decoder is as wide as its output."""

    embedding: Width = 64
    attention: bool = False

    @model_validator(mode="after")
    def _decoder_fits(self) -> Self:
        if self.width > 4096:
            raise ValueError("units: the decoder would be over 4,096 wide; lower it")
        return self

    @property
    def decoder(self) -> Network:
        return self.model_copy(update={"units": self.width, "bidirectional": False})


class Params(Study):
    corpus: Pairs
    models: Annotated[dict[Name, TransducerSettings], Field(min_length=1)]
    beam: Annotated[int, Field(gt=0, le=256)] = 5

    def data_files(self) -> dict[str, str]:
        return self.corpus.files()
