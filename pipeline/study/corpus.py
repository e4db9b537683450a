"""A study's corpus: three public files, or the user's own, of which only `train` is required."""

from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from pydantic import model_validator

from pipeline.errors import UserError
from pipeline.files import RAW, user_file, write_json
from pipeline.params import Section
from pipeline.text.decoding import Encoding, read_lines

T = TypeVar("T")
Splits = dict[str, list[Any]]
SPLITS = ("train", "validation", "test")


class Corpus(Section):
    train: str | None = None
    validation: str | None = None
    test: str | None = None
    encoding: Encoding = "utf-8"

    @model_validator(mode="after")
    def _train_comes_first(self) -> Self:
        if not self.train and (self.validation or self.test):
            raise ValueError("validation and test need train; name the training file too")
        return self

    def files(self) -> dict[str, str]:
        return {f"corpus.{split}": name for split in SPLITS if (name := getattr(self, split))}


def read_corpus(
    corpus: Corpus, public: Callable[[str], bytes], parse: Callable[[str, Iterable[str]], list[Any]]
) -> Splits:
    """`parse` turns a file's name and lines into sentences."""
    splits = {}
    for split in SPLITS:
        if not corpus.train:
            splits[split] = parse(split, public(split).decode().split("\n"))
        elif name := getattr(corpus, split):
            splits[split] = parse(
                name, read_lines(user_file(name, f"corpus.{split}"), corpus.encoding)
            )
            if not splits[split]:
                raise UserError(f"{name} holds no text. Name another file as corpus.{split}.")
    tenth = max(1, len(splits["train"]) // 10)
    for split in ("test", "validation"):
        if split not in splits:  # from the file's end, since neighbours resemble each other
            splits[split] = splits["train"][-tenth:]
            del splits["train"][-tenth:]
    if not splits["train"]:
        raise UserError(
            f"{corpus.train} has too few sentences to hold any out. It needs three or more."
        )
    return splits


def save_corpus(splits: Splits) -> None:
    for split, sentences in splits.items():
        write_json(RAW / f"{split}.json", sentences, indent=None)


def early_stopping_rows(data: T, stops_early: bool, share: float = 0.1) -> tuple[T, T]:
    """The training data less its end, and that end, if a held-out loss is to steer the training.

    The split that is reported must pick nothing.
    """
    rows: Any = data
    if stops_early and len(rows) < 2:
        raise UserError("there is too little training data to hold any out. Add some.")
    kept = len(rows) - stops_early * max(1, int(share * len(rows)))
    return rows[:kept], rows[kept:]
