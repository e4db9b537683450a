"""What `init` chooses by looking at the data: the target, the folds, the metric and the table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import regex

from pipeline.classify.data import labels
from pipeline.classify.data.preparing import Prepared, prepare
from pipeline.classify.data.rows import Row
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.data.splitting import CannotJudge
from pipeline.classify.data.usefulness import require_useful
from pipeline.errors import UserError
from pipeline.text import pretrained
from pipeline.text.numbers import is_number
from pipeline.text.recipe import Padding

UNEVEN = 3  # the commonest class has at least this many times the rows of the rarest
MANY_NUMBERS = 20  # more different ones are scores, unless they look like class ids
SAMPLE = 2000  # texts
# The default model has over 90% of everyday English words whole, and half of German or Spanish.
WHOLE_WORDS = 0.68


def target_for(rows: Sequence[Row], dataset: Dataset) -> str:
    """`rows` were read as classes."""
    keys, column = list(labels.spellings(rows)), dataset.label_column[0]
    numbers = [key for key in keys if is_number(key)]
    if len(numbers) <= max(2, 0.9 * len(keys)) or labels.is_multi_label(rows, dataset):
        return "classes"
    many = len(numbers) > MANY_NUMBERS and not _are_ids(numbers)
    if many or labels.looks_like_scores(keys, len(rows)):
        print(
            f"Column {column!r} has {len(numbers):,} different numbers, so it is read as a score. "
            "If they are classes, give --target classes."
        )
        return "score"
    print(
        f"The {len(numbers):,} numbers in column {column!r} are read as unrelated classes. If they "
        "are ratings or amounts, give --target score."
    )
    return "classes"


def _are_ids(numbers: Sequence[str]) -> bool:
    """Class ids count up from 0 or 1 with few gaps, or are padded. Percentages end at 100."""
    if not all(map(str.isdecimal, numbers)):
        return False
    ids = list(map(int, numbers))
    padded = any(len(number) > 1 and number[0] == "0" for number in numbers)
    return padded or (min(ids) <= 1 and len(ids) >= 0.8 * max(ids) and max(ids) != 100)


def split_for(
    raw: Mapping[str, Sequence[Row]], dataset: Dataset, settings: Split, folds: int | None
) -> tuple[Prepared, str]:
    """The data in that many `folds`, and a sentence on them if they were left to choose.

    Their number falls with the rows, and further where groups or times leave them very uneven.
    """

    def attempt(count: int) -> Prepared:
        tested = dataset.model_copy(update={"test": count == 1 or "test" in raw})
        split = settings.model_copy(update={"folds": count})
        data = prepare(raw, tested, split)
        require_useful(data, tested, split)
        return data

    if folds or "validation" in raw:
        return attempt(folds or 1), ""
    rows = sum(row.usable for row in raw["train"])
    most = 5 if rows < 5000 else 3 if rows <= 50_000 else 1
    for count in range(most, 1, -1):
        try:
            data = attempt(count)
        except CannotJudge:
            continue
        sizes = data.summary["fold_rows"]
        if count == 2 or min(sizes) >= sum(sizes) / count / 4:
            return data, (
                f"With {rows:,} rows, the models are judged by cross-validation in {count} folds, "
                "and the saved ones learn from all the rows. --folds names another number."
            )
    why = "Folds do not suit these rows" if most > 1 else f"There are {rows:,} rows"
    return attempt(1), f"{why}, so the models are judged on a single split. --folds changes that."


def metric_for(data: Prepared, dataset: Dataset) -> str:
    if dataset.target == "score":
        return "rmse"
    counts = Counter(name for item in data.splits["train"] for name in item.classes).values()
    if data.summary["multi_label"]:
        print("The data is multi-label, so the metric is macro_f1. --metric names another.")
    elif max(counts) >= UNEVEN * min(counts):
        print(
            f"The classes are uneven ({min(counts):,} to {max(counts):,} rows), so the metric is "
            "macro_f1. --metric names another."
        )
    else:
        return "accuracy"
    return "macro_f1"


def least_steps(classes: int) -> int:
    """Many classes need more steps on few rows. With few, more steps only learn wrong labels."""
    return min(250 + 5 * classes, 750)


def table_for(texts: Sequence[str] | None) -> dict[str, Any] | None:
    """The `encode` section for the default table, if it can be had and suits the texts."""
    model, instead = pretrained.DEFAULT_MODEL, "so the networks will learn from scratch"
    sample = " ".join(text[:2000] for text in (texts or [])[:: len(texts or []) // SAMPLE + 1])
    # Links, handles and hashtags are of no language.
    words = regex.findall(r"\p{L}{2,}", regex.sub(r"https?://\S+|[@#]\w+", " ", sample))
    foreign = f"The texts do not look like English, which {model} is for, {instead}."
    if texts and len(regex.findall(r"\p{Latin}", sample)) <= 0.8 * len(
        regex.findall(r"\p{L}", sample)
    ):
        print(foreign)
        return None
    try:
        if texts and _share_whole(words, model) < WHOLE_WORDS:
            print(foreign)
            return None
        print(
            f"The networks will read the token table of {model}. It is downloaded once "
            f"({pretrained.DEFAULT_MEGABYTES} MB); --no-pretrained does without."
        )
        model = pretrained.pinned(model)
        return {"start": "pretrained", "model": model, "digest": pretrained.content_digest(model)}
    except UserError as error:
        print(f"No pretrained table can be had, {instead}. ({error})")
        return None


def _share_whole(words: Sequence[str], model: str) -> float:
    from pipeline.text.pieces import PieceReader

    reader = PieceReader(pretrained.fetch(model, pretrained.TOKENIZER).read_bytes(), Padding())
    pieces = reader.uncut(words)
    whole = pieces.ids[pieces.starts[pieces.lengths == 1]] != reader.unknown
    return float(whole.sum() / max(len(words), 1))
