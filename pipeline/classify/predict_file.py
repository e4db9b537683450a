"""Labelling a user's table, streamed, with its rows and their order kept."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pipeline.classify.predictor import Classifier
from pipeline.text.table_writer import Row, write_table
from pipeline.text.tables import read_table

AT_ONCE = 1024  # rows


def predict_file(model: Classifier, source: Path, column: str, encoding: str, target: Path) -> int:
    table = read_table(source, [column], encoding)
    bar, done = tqdm(unit=" rows", disable=None, leave=False), 0

    def scored() -> Iterator[tuple[list[list[str]], Future[np.ndarray]]]:
        while rows := list(itertools.islice(table.rows, AT_ONCE)):
            yield (
                rows,
                scorer.submit(model.score, model.reader(row[table.columns[0]] for row in rows)),
            )

    def labelled() -> Iterator[Row]:
        nonlocal done
        # One chunk ahead: Python tokenises the next while the kernels score this one.
        for (rows, found), _ in itertools.pairwise(itertools.chain(scored(), [None])):  # type: ignore[misc]
            best = (
                found.result().argmax(axis=1).tolist(),
                found.result().max(axis=1).round(6).tolist(),
            )
            for row, label, probability in zip(rows, *best, strict=True):
                yield [*row, model.classes[label], probability]
            done += len(rows)
            bar.update(len(rows))

    added = ["prediction", "probability"]
    kept = [f"input_{name}" if name in added else name for name in table.header]
    with bar, ThreadPoolExecutor(1) as scorer:
        write_table(target, kept + added, labelled())
    return done
