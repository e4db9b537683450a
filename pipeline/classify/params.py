"""The parameters of the classification pipeline."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pipeline.nets.settings import BASELINE, BY_CELL, NETWORK, Network, Width
from pipeline.params import Amount, Count, Name, Positive, Section, Share, Study
from pipeline.text.decoding import Encoding
from pipeline.text.recipe import Filtering, Padding
from pipeline.training.settings import Training

Fraction = Annotated[float, Field(gt=0, lt=1)]


class Dataset(Section):
    """IMDB, unless `file` names the user's own data."""

    test: bool = False
    unlabelled: bool = False
    limit: Annotated[int, Field(ge=10)] | None = None
    file: str | None = None
    test_file: str | None = None
    text_column: str = "text"
    label_column: str = "label"
    encoding: Encoding = "utf-8"

    @model_validator(mode="after")
    def _test_file_needs_file(self) -> Self:
        if self.test_file and not self.file:
            raise ValueError("test_file needs file; name the training data too")
        return self


class Split(Section):
    seed: Count = 0
    validation: Fraction = 0.2
    test: Fraction = 0.1

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.validation + self.test > 0.9:
            raise ValueError("validation and test leave too little to train on; lower them")
        return self


class Encode(Section):
    kind: Literal["onehot", "embedding"] = "embedding"
    dimension: Width = 64
    start: Literal["random", "file", "skip_gram"] = "random"
    file: str | None = None
    scale: Annotated[float, Field(gt=0)] = 0.03  # the starting table's standard deviation
    epochs: Positive = 3
    window: Positive = 5
    seed: Count = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.start == "file") != (self.file is not None):
            raise ValueError("`start: file` and `file` go together; set both or neither")
        if self.kind == "onehot" and self.start != "random":
            raise ValueError("start: one-hot inputs have no table; set `kind: embedding`")
        return self


class Recipe(Section):
    vocabulary: Filtering
    pad: Padding
    encode: Encode


class Recurrent(Network, Training):
    cell: Literal["handrolled", "simple_rnn", "simple_gru", "gru", "lstm"]  # type: ignore[assignment]
    input: Name
    readout: Literal["last", "mean", "max"] = "max"
    masking: bool = True
    word_dropout: Share = 0.0
    freeze_embedding: bool = False
    naive_bayes: Amount = 0.0
    adversarial: Amount = 0.0
    virtual_adversarial: Amount = 0.0
    truncate: Positive | None = None

    @model_validator(mode="after")
    def _supported(self) -> Self:
        if self.cell != "handrolled":
            if self.truncate:
                raise ValueError("truncate: only the handrolled cell cuts its gradient; remove it")
            return self
        for key in (
            "layers",
            "bidirectional",
            "activation",
            "engine",
            "weight_decay",
            "freeze_embedding",
            "adversarial",
            "virtual_adversarial",
        ):
            if getattr(self, key) != Recurrent.model_fields[key].default:
                raise ValueError(f"{key}: the handrolled cell has no such option; use simple_rnn")
        return self


class Baseline(Section):
    cell: Literal["baseline"]
    input: Name
    ngrams: Annotated[int, Field(gt=0, le=6)] = 2
    min_count: Positive = 2
    strength: Annotated[float, Field(gt=0)] = 1.0  # scikit-learn's C: higher fits harder


AnyModel = Annotated[Annotated[Recurrent, NETWORK] | Annotated[Baseline, BASELINE], BY_CELL]


class Params(Study):
    dataset: Dataset
    split: Split
    inputs: dict[Name, Recipe]
    models: Annotated[dict[Name, AnyModel], Field(min_length=1)]
    ensembles: list[Name] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for name, model in self.models.items():
            if model.input not in self.inputs:
                known = ", ".join(self.inputs)
                raise ValueError(
                    f"models.{name}.input: no recipe {model.input!r}; choose from {known}"
                )
            if is_book(name) and self.dataset.file:
                raise ValueError(f"models.{name}: the book's models are for IMDB only; remove it")
            if isinstance(model, Recurrent) and self.inputs[model.input].encode.kind == "onehot":
                for key in (
                    "freeze_embedding",
                    "naive_bayes",
                    "adversarial",
                    "virtual_adversarial",
                ):
                    if getattr(model, key):
                        raise ValueError(
                            f"models.{name}.{key}: needs an embedding, not one-hot inputs"
                        )
            if name.endswith("_ensemble"):
                raise ValueError(f"models.{name}: that ending is kept for ensembles; rename it")
        if unknown := [name for name in self.ensembles if name not in self.models]:
            raise ValueError(
                f"ensembles: no model {unknown[0]!r}; choose from {', '.join(self.models)}"
            )
        return self


def is_book(name: str) -> bool:
    """The book's models have a table of their own, and never win."""
    return name.startswith("book_")
