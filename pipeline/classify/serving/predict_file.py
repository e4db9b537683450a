"""Labelling a user's table, streamed, with one row out for each row in."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from pipeline.classify.data.settings import Layout
from pipeline.classify.serving.predictor import Classifier
from pipeline.errors import UserError
from pipeline.text.recipe import joined
from pipeline.text.sequences import chunks
from pipeline.text.table_writer import Row, write_table
from pipeline.text.tables import read_table

T = TypeVar("T")
AT_ONCE = 1024  # rows


def in_any_layout(read: Callable[[Layout], T], own: Layout, given: dict[str, Any]) -> T:
    """Columns that the user does not name are those of the model's data, or `text` and `label`.

    Almost any file can be read as one without a header, so that comes last.
    """
    own = own.model_copy(update={"encoding": "utf-8"})
    plain = Layout(**own.model_dump(exclude={"text_column", "label_column", "header"}))
    first, second = (own, plain) if own.header else (plain, own)
    first, second = (Layout(**layout.model_dump() | given) for layout in (first, second))
    try:
        return read(first)
    except UserError:
        if second != first and (
            second.header or not given.keys() & {"text_column", "label_column"}
        ):
            with suppress(UserError):
                return read(second)
        raise


def predict_file(
    model: Classifier,
    source: Path,
    given: dict[str, Any],
    target: Path,
    probabilities: bool = False,
) -> int:
    """`given` holds the keys of a Layout that the user stated. Returns the number of rows."""
    table = in_any_layout(
        lambda x: read_table(source, x.text_column, x.encoding, header=x.header, keep_blank=True),
        model.layout,
        given,
    )
    bar, done = tqdm(unit=" rows", disable=None, leave=False), 0

    def scored() -> Iterator[tuple[Sequence[list[str]], Future[np.ndarray]]]:
        for rows in chunks(table.rows, AT_ONCE):
            texts = [joined([row[n] for n in table.columns]) for row in rows]
            yield rows, scorer.submit(model.score, texts, model.reader(texts))

    def labelled() -> Iterator[Row]:
        nonlocal done
        # One chunk ahead: Python tokenises the next while the kernels score this one.
        for (rows, future), _ in itertools.pairwise(itertools.chain(scored(), [None])):  # type: ignore[misc]
            found = future.result()
            by_class = found.round(6).tolist() if probabilities else [[]] * len(rows)
            answers = zip(*model.target.columns(model.rule, found).values(), strict=True)
            for row, answer, more in zip(rows, answers, by_class, strict=True):
                yield [*row, *(round(x, 6) if isinstance(x, float) else x for x in answer), *more]
            done += len(rows)
            bar.update(len(rows))

    added = list(model.target.columns(model.rule, model.predict_proba([])))
    added += [f"probability_{name}" for name in model.classes if probabilities]
    kept = [f"input_{name}" if name in added else name for name in table.header]
    with bar, ThreadPoolExecutor(1) as scorer:
        write_table(target, kept + added, labelled())
    return done
