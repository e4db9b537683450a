"""The parameters of the data: its files and columns, its splits, and its input recipes."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline.nets.settings import Width
from pipeline.params import Count, Positive, Section
from pipeline.text.decoding import Encoding
from pipeline.text.recipe import Filtering, Padding, Start

Fraction = Annotated[float, Field(gt=0, lt=1)]
Column = Annotated[str, BeforeValidator(lambda x: str(x) if type(x) is int else x)]
Columns = Annotated[
    list[Column],
    BeforeValidator(lambda x: x if isinstance(x, list) else [x]),
    Field(min_length=1),
]


class Layout(Section):
    """How a table holds texts and labels. A saved model remembers its own."""

    text_column: Columns = ["text"]  # noqa: RUF012  (several are joined)
    label_column: Columns = ["label"]  # noqa: RUF012  (several hold 0 or 1, one for each label)
    label_separator: Annotated[str, Field(min_length=1)] | None = None
    literal_labels: bool = False  # every different cell is a class, whatever it looks like
    target: Literal["classes", "score"] = "classes"
    decimal_mark: Literal[".", ","] | None = None  # of scores; needed only where both would fit
    header: bool = True
    encoding: Encoding = "utf-8"

    @model_validator(mode="after")
    def _one_score_a_row(self) -> Self:
        if self.target == "score" and (len(self.label_column) > 1 or self.label_separator):
            raise ValueError("a score is one number; name one label_column and no label_separator")
        return self


class Dataset(Layout):
    """IMDB, unless `file` names the user's own data."""

    test: bool = False
    unlabelled: bool = False
    limit: Annotated[int, Field(ge=10)] | None = None
    file: str | None = None
    validation_file: str | None = None
    test_file: str | None = None
    split_column: Column | None = None  # the user's own marks: train, dev and test
    group_column: Column | None = None
    time_column: Column | None = None
    time_format: str | None = None
    day_first: bool | None = None

    @model_validator(mode="after")
    def _others_need_file(self) -> Self:
        if (self.validation_file or self.test_file) and not self.file:
            raise ValueError("validation_file and test_file need file; name the training data too")
        if (self.validation_file or self.test_file) and self.split_column:
            raise ValueError(
                "split_column and a validation or test file both give splits; keep one"
            )
        if self.target == "score" and not self.file:
            raise ValueError("IMDB has no scores; name your own data as file")
        return self

    def files(self) -> dict[str, tuple[str, str]]:
        """The key and the file of each split that has one."""
        keys = {"train": "file", "validation": "validation_file", "test": "test_file"}
        named = {split: (f"dataset.{key}", getattr(self, key)) for split, key in keys.items()}
        return {split: pair for split, pair in named.items() if pair[1]}


class Split(Section):
    seed: Count = 0
    folds: Annotated[int, Field(ge=1, le=10)] = 1  # 1 is a single split
    validation: Fraction = 0.2
    test: Fraction = 0.1

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.validation + self.test > 0.9:
            raise ValueError("validation and test leave too little to train on; lower them")
        return self


class Encode(Start):
    kind: Literal["onehot", "embedding"] = "embedding"
    dimension: Width = 64
    start: Literal["random", "file", "skip_gram", "pretrained"] = "random"  # type: ignore[assignment]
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
    """How a text becomes vectors. A pretrained table brings its own vocabulary."""

    vocabulary: Filtering = Filtering()
    pad: Padding
    encode: Encode
