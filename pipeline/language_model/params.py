"""The parameters of the language model study."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pipeline.nets.settings import Network, Width
from pipeline.params import Amount, Count, Name, Positive, Section, Study
from pipeline.study.corpus import Corpus
from pipeline.text.tokenizer import Tokens
from pipeline.training.settings import Training


class Words(Section):
    tokens: Tokens = "spaces"
    num_words: Annotated[int, Field(gt=4, le=200_000)] = 50_000
    min_count: Positive = 1


class Ngram(Section):
    order: Annotated[int, Field(gt=0, le=12)] = 5
    cache: Annotated[list[Positive], Field(min_length=1)] = [50, 200, 1000]  # noqa: RUF012


class LanguageModelSettings(Network, Training):
    embedding: Width | None = None  # None feeds one-hot words straight into the recurrent layer
    tied: bool = False
    steps: Annotated[int, Field(gt=0, le=1024)] = 32  # of truncated backpropagation
    # Times the first layer's input gradient. A batch holds a word once or twice, so under SGD its
    # one-hot row can take far longer steps than the weights that every word shares.
    input_rate: Annotated[float, Field(gt=0)] = 1.0
    rare_below: Count = 0  # words seen fewer times share one output

    @model_validator(mode="after")
    def _can_predict(self) -> Self:
        if self.bidirectional:
            raise ValueError(
                "bidirectional: a language model predicts the next word, and a backward pass "
                "would have read it already; remove the key"
            )
        if self.tied and self.embedding != self.units:
            raise ValueError(
                "tied: input and output share a table, so set embedding equal to units"
            )
        return self


class Params(Study):
    corpus: Corpus
    vocabulary: Words
    ngram: Ngram
    models: Annotated[dict[Name, LanguageModelSettings], Field(min_length=1)]
    dynamic: dict[Name, Amount] = {}  # noqa: RUF012  (each model's rate under dynamic evaluation)

    def data_files(self) -> dict[str, str]:
        return self.corpus.files()

    @model_validator(mode="after")
    def _rows_are_distinct(self) -> Self:
        """The report has a row for each model, and for each mixture made from it."""
        counted = [f"kn{self.ngram.order}", f"kn{self.ngram.order}_cache"]
        derived = [f"{name}_{row}" for name in self.models for row in ("dynamic", *counted)]
        if taken := [name for name in self.models if name in counted + derived]:
            raise ValueError(f"models.{taken[0]}: the report has a row of that name; rename it")
        return self
