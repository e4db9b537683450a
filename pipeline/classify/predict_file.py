"""Labelling a user's table, streamed, with its rows and their order kept."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from pipeline.classify.predictor import AT_ONCE, Classifier
from pipeline.text.table_writer import Row, write_table
from pipeline.text.tables import read_table


def predict_file(model: Classifier, source: Path, column: str, encoding: str, target: Path) -> int:
    table = read_table(source, [column], encoding)
    bar, done = tqdm(unit=" rows", disable=None, leave=False), 0

    def labelled() -> Iterator[Row]:
        nonlocal done
        while rows := list(itertools.islice(table.rows, AT_ONCE)):
            found = model.predict_proba(row[table.columns[0]] for row in rows)
            for row, p in zip(rows, found, strict=True):
                yield [*row, model.classes[p.argmax()], round(float(p.max()), 6)]
            done += len(rows)
            bar.update(len(rows))

    added = ["prediction", "probability"]
    kept = [f"input_{name}" if name in added else name for name in table.header]
    with bar:
        write_table(target, kept + added, labelled())
    return done
