"""What a task's saved model provides so that it can be registered, packaged and served."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from pipeline.errors import UserError
from pipeline.text.folding import fold
from pipeline.text.recipe import joined
from pipeline.training.bundle import Bundle

Answer = dict[str, Any]  # to one text, as REST gives it
Columns = Mapping[str, Sequence[Any]]


class Interface(NamedTuple):
    """What a saved model takes, gives and runs on."""

    text_columns: Sequence[str]
    fields: Mapping[str, type]  # of an answer
    width: int = 1  # how many numbers the model computes for a text
    modules: Sequence[str] = ()  # those of ours that it reaches through a table
    libraries: Sequence[str] = ()  # distributions that it needs, and not every model


class Predictor(Protocol):
    bundle: Bundle
    name: str

    @classmethod
    def load(cls, path: Path) -> Self: ...

    @classmethod
    def of(cls, bundle: Bundle) -> Self: ...

    @staticmethod
    def interface(bundle: Bundle) -> Interface:
        """Known without building the model, which can take seconds."""

    def answer(self, texts: Sequence[str]) -> list[Answer]: ...

    def classes_in(self, answers: Sequence[Answer]) -> Iterable[str]:
        """Each class as often as the answers name it."""


def texts_of(columns: Columns, own: Sequence[str]) -> list[str]:
    """From a model's `own` text columns, or else from `text`. Names match as they do in a file."""
    names = text_columns_among(tuple(columns), tuple(own))
    if len({len(columns[name]) for name in names}) > 1:
        raise UserError("the columns differ in length. Give one value for each row in each.")
    for name in names:
        for number, cell in enumerate(columns[name]):
            if not isinstance(cell, str):
                raise UserError(f'{name}[{number}] is no string. Use "" for a missing text.')
    return list(map(joined, zip(*(columns[name] for name in names), strict=True)))


@lru_cache(maxsize=1)  # a server is asked with the same names again and again
def text_columns_among(names: tuple[Any, ...], own: tuple[str, ...]) -> list[Any]:
    keyed = [(fold(str(name)), name) for name in names]
    for wanted in (own, ["text"]):
        found = [[name for key, name in keyed if key == fold(column)] for column in wanted]
        if all(found):
            if twice := [matches for matches in found if len(matches) > 1]:
                raise UserError(f"two columns are named {twice[0][0]!r}. Rename one.")
            return [matches[0] for matches in found]
    raise no_texts(own)


def no_texts(own: Sequence[str]) -> UserError:
    others = "" if list(own) == ["text"] else f", or {' and '.join(map(repr, own))}"
    return UserError(f"there are no texts. Give them in a column named 'text'{others}.")


def as_texts(given: Any, own: Sequence[str]) -> Iterable[str]:
    """What a Python caller passes: one text, several, or a DataFrame with a text in each row."""
    if isinstance(given, str):
        return [given]
    if isinstance(given, list):
        return map(_text, given)
    if hasattr(given, "columns") and not hasattr(given, "column_names"):  # pandas or Polars
        names = text_columns_among(tuple(given.columns), tuple(own))
        return texts_of({str(name): list(given[name]) for name in names}, own)
    # A mapping would give its keys, and a set has no order for the answers to follow.
    if isinstance(given, Mapping | set | frozenset | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"texts must be a list of strings or a DataFrame, not {type(given)}.")
    return map(_text, given)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"texts must be strings, not {value!r:.60}. Use '' for a missing one.")
    return value
