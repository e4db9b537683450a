"""Folds, scores, `suggest` and the estimator, on 500 and on 30,000 of IMDB's sentences.

Projects have the settings that `init` writes, but only its `gru` and `baseline`. The scores are
made up from each sentence's label and length, so only the costs mean anything.

Usage: python benchmarks/features.py
"""

import sys
import tempfile
from pathlib import Path

import pandas
from commands import imdb_sentences
from common import header, row
from end_to_end import run

from pipeline.files import write_json
from pipeline.params import read_yaml

COUNTS, POOL_TIMES = (500, 30_000), 34  # the larger pool has a million texts
ESTIMATOR = """
import pandas, pipeline
rows = pandas.read_csv("rows.csv")
pipeline.TextClassifier(cell="gru").fit(rows["text"], rows["label"]).predict(rows["text"])
"""


def project(root, column, *options):
    init = ["rnnlab", "init", column, "--data", "rows.csv", "--label-column", column, *options]
    yield f"`init` for a {column}", init, root
    values = read_yaml(file := root / column / "params.yaml")
    values["models"] = {name: values["models"][name] for name in ("gru", "baseline")}
    write_json(file, values)
    yield f"`dvc repro` for a {column}, with folds", ["dvc", "repro"], root / column


def jobs(root, rows):
    rows.to_csv(root / "rows.csv", index=False)
    pool = pandas.concat(rows["text"] + f" {number}" for number in range(POOL_TIMES))
    pool.to_csv(root / "pool.csv", index=False)
    model = ["--model", "gru", "--output", "out.csv", "--input"]
    yield from project(root, "label")
    suggest = ["rnnlab", "suggest", "--count", "200", *model, "../pool.csv"]
    yield f"`suggest` from {POOL_TIMES} times as many texts", suggest, root / "label"
    yield from project(root, "score", "--target", "score")
    yield "`predict` of their scores", ["rnnlab", "predict", *model, "../rows.csv"], root / "score"
    yield "`TextClassifier`: import, fit and predict", [sys.executable, "-c", ESTIMATOR], root


def main():
    sentences = pandas.DataFrame(imdb_sentences(10 * max(COUNTS)), columns=["label", "text"])
    sentences["score"] = 3 * (sentences["label"] == "positive") + sentences["text"].str.len() / 99
    found = {}
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            for name, *job in jobs(Path(scratch), sentences.sample(count, random_state=0)):
                found.setdefault(name, []).append(run(*job))
    header("Wall time, and peak memory", "", *(f"{count:,} rows" for count in COUNTS))
    for name, costs in found.items():
        row(name, *(f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in costs))


if __name__ == "__main__":
    main()
