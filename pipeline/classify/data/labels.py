"""The classes of a label column, and the columns that hold something else."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pipeline.classify.data.label_cells import LITERAL
from pipeline.classify.data.rows import Row
from pipeline.classify.data.settings import Layout
from pipeline.classify.targets.names import class_key, shown
from pipeline.errors import UserError
from pipeline.text import tokenizer
from pipeline.text.numbers import is_number
from pipeline.text.vocabulary import ADDRESS, LONG_NUMBER

MOST_CLASSES = 2000
COMMON = 3  # different texts that make a label an established class
SENTENCE = 5  # words
_PHONE = re.compile(r"\+\d[\d ().-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0\d{1,4}[ /-][\d -]{6,}")


def scores_of(rows: Iterable[Row]) -> list[float]:
    return [float(name) for row in rows for name in row.labels or ()]


def spellings(rows: Iterable[Row]) -> dict[str, list[str]]:
    """For each class, the ways in which its label is written, commonest first."""
    counts = Counter(name for row in rows for name in row.labels or ())
    found = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        found[class_key(name)].append(name)
    return dict(sorted(found.items()))


def is_multi_label(rows: Iterable[Row], layout: Layout) -> bool:
    return (
        bool(layout.label_separator)
        or len(layout.label_column) > 1
        or any(row.labels is not None and len(row.labels) != 1 for row in rows)
    )


def refuse_private(files: Mapping[str, Sequence[Row]], layout: Layout) -> None:
    """Class names go to git and MLflow, so a text, an address or a number must not become one.

    A rare label is judged beside the established ones, which may well be long.
    """
    texts: dict[str, set[str]] = defaultdict(set)
    first: dict[str, tuple[str, Row]] = {}
    for file, rows in files.items():
        for row in rows:
            for name in row.labels or () if row.usable else ():
                first.setdefault(name, (file, row))
                if len(found := texts[class_key(name)]) < COMMON:
                    found.add(row.text)
    common = {key for key, found in texts.items() if len(found) >= COMMON}
    longest, numbered = max(map(len, common), default=0), any(map(LONG_NUMBER.search, common))

    for name, (file, row) in first.items():
        contact = ADDRESS.search(name) or _PHONE.fullmatch(name.strip())
        fault, fix = "", "Correct or remove the row; its cells may be swapped."
        if contact and not (layout.literal_labels and common):
            fault, fix = "is an e-mail address or a phone number", f"{fix} {LITERAL}"
        elif class_key(name) in common:
            continue
        elif class_key(row.text.split(layout.label_separator or "\0")[0]) in common:
            fault = "stands where a text should, and the row's text is a class"
        elif LONG_NUMBER.search(name) and not numbered:
            fault = "holds a long number, as no other class does"
        elif len(name) > 2 * longest and sum(map(str.isalnum, tokenizer.mixed(name))) >= SENTENCE:
            fault = "looks like a text, not a class"
        if fault:
            raise UserError(
                f"{file}, data row {row.number}: the label {name[:40]!r} {fault}. Class names are "
                f"stored in git and MLflow. {fix}"
            )


def check_classes(rows: Sequence[Row], layout: Layout) -> None:
    """Refuse a label column that holds something other than classes."""
    classes, column = spellings(rows), layout.label_column[0]
    if not (layout.literal_labels or is_multi_label(rows, layout)):
        _refuse_scores(list(classes), len(rows), column)
        _refuse_joined([names[0] for names in classes.values()], column)
    if len(classes) < 2:
        found = "no row with both a text and a label"
        if classes:
            found = f"only the label {next(iter(classes.values()))[0]!r}"
        raise UserError(f"the data has {found}. Two classes are needed: check label_column.")
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"the data has {len(classes):,} labels; the limit is {MOST_CLASSES:,}. Check "
            "label_column."
        )


def looks_like_scores(keys: Sequence[str], rows: int) -> bool:
    """Stars and half stars are classes. Many fine or seldom repeated numbers are not."""
    numbers = [key for key in keys if is_number(key)]
    fine = any(re.search(r"[.,](?!50*$)\d*[1-9]", key) for key in numbers)
    scattered = len(numbers) > 25 and rows < 3 * len(numbers)
    return len(numbers) > max(11, 0.9 * len(keys)) and (fine or scattered)


def _refuse_scores(keys: Sequence[str], rows: int, column: str) -> None:
    if looks_like_scores(keys, rows):
        raise UserError(
            f"column {column!r} looks like scores, not classes: it has {len(keys):,} different "
            f"values, such as {' and '.join(keys[:2])}. Give --target score (dataset.target), or "
            f"name another column. {LITERAL}"
        )


def _refuse_joined(names: Sequence[str], column: str) -> None:
    """A usual separator needs one known class beside it. Others need all: "not spam" is fine."""
    known = set(map(class_key, names))
    for name in names:
        marks = re.findall(r"[\W_]+", name.strip()) + re.findall(r"[,;|#]| and ", name)
        for separator in dict.fromkeys(
            mark if mark == " and " else mark.strip() or mark for mark in marks
        ):
            pieces = set(map(class_key, name.split(separator))) - {""}
            usual = separator in (",", ";", "|", "#")
            joined = bool(pieces & known) if usual else pieces <= known and not is_number(name)
            if len(pieces) > 1 and joined:
                raise UserError(
                    f"column {column!r} looks like several labels a row, as in {name[:60]!r}. If "
                    f"it is, give --label-separator {separator!r} (dataset.label_separator). "
                    f"{LITERAL}"
                )


def unknown_labels(rows: Sequence[Row], classes: Iterable[str], where: str) -> Counter[str]:
    """How often each label that training lacks stands in held-out rows. Most may not be such."""
    known = set(map(class_key, classes))
    names = [name for row in rows for name in row.labels or ()]
    unknown = Counter(shown(name) for name in names if class_key(name) not in known)
    if unknown.total() > len(names) / 2:
        examples = ", ".join(repr(name[:40]) for name, _ in unknown.most_common(5))
        raise UserError(
            f"most labels of {where} are not among the training labels: {examples}. Write them "
            "as training does, or check the label column."
        )
    return unknown
