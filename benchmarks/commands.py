"""Every stage and command of the four tasks, on a small input and on one twenty times as large.

The inputs are made from IMDB's sentences, and the networks are tiny: this times all that lies
around the training, which `peers.py` times.

Usage: python benchmarks/commands.py [classify] [language_model] [tagging] [transduction]
"""

import itertools
import json
import re
import sys
import tempfile
from pathlib import Path

from common import chosen, header, row
from end_to_end import run

from pipeline.classify.data import imdb
from pipeline.params import edit_yaml
from pipeline.project import making

COUNTS = 10_000, 200_000  # of sentences
TINY = {"cell": "lstm", "units": 32, "epochs": 1}


def classify(root, sentences):
    rows = "".join(json.dumps({"label": label, "text": text}) + "\n" for label, text in sentences)
    (root / "in.jsonl").write_text(rows, "utf-8")
    yield "init", ["rnnlab", "init", ".", "--data", "in.jsonl", "--no-pretrained"], root
    values = edit_yaml(root / "params.yaml")
    values["seeds"] = [0, 1]
    values["models"] = {"net": TINY | {"input": "words"}, "baseline": values["models"]["baseline"]}
    (root / "params.yaml").write_text(json.dumps(values))
    inputs = [f"{s} {name}" for name in values["inputs"] for s in ("vocabulary", "pad", "encode")]
    yield from stages("classify", root, ["split", *inputs], values["models"])
    yield "export", ["rnnlab", "export"], root
    table = ["--model", "net", "--input", "in.jsonl", "--output"]
    for suffix in ("csv", "xlsx"):
        yield f"predict to {suffix}", ["rnnlab", "predict", *table, f"out.{suffix}"], root


def language_model(root, sentences):
    lines = [text for _, text in sentences]
    more = {"vocabulary": {"tokens": "mixed", "num_words": 5000}, "dynamic": {"net": 0.1}}
    folder = study(root, "language_model", "train", lines, TINY | {"embedding": 32}, more)
    yield from stages("language_model", folder, ["vocabulary", "ngram"], ["net"])
    yield "score", ["rnnlab", "score", "--input", "in.txt"], folder
    yield "generate", ["rnnlab", "generate", "--count", str(len(lines) // 100)], folder


def tagging(root, sentences):
    lines = [
        "".join(f"{word}\t{'B-NAME' if word.istitle() else 'O'}\n" for word in text.split())
        for _, text in sentences
    ]
    folder = study(root, "tagging", "train", lines, TINY, {})
    yield from stages("tagging", folder, [], ["net"])
    (folder / "texts.txt").write_text("".join(f"{text}\n" for _, text in sentences), "utf-8")
    yield "tag", ["rnnlab", "tag", "--input", "texts.txt"], folder


def transduction(root, sentences):
    words = [" ".join(text.lower().split()[-2:])[:20].strip() for _, text in sentences]
    lines = [f"{word}\t{' '.join(word.upper())}" for word in words]
    folder = study(root, "transduction", "file", lines, TINY | {"attention": True}, {})
    yield from stages("transduction", folder, [], ["net"])
    (folder / "words.txt").write_text("\n".join(words), "utf-8")
    yield "transduce", ["rnnlab", "transduce", "--input", "words.txt"], folder


def study(root, task, key, lines, model, more):
    making.add_study(root, task, {}, {}, pretrained=False)
    folder = root / "studies" / task
    (folder / "in.txt").write_text("\n".join(lines), "utf-8")
    values = edit_yaml(folder / "params.yaml")
    values.update(more, seeds=[0], models={"net": model}, corpus={key: "in.txt"})
    (folder / "params.yaml").write_text(json.dumps(values))
    return folder


def stages(task, folder, preparing, models):
    per_model = [f"{stage} {name}" for name in models for stage in ("train", "evaluate")]
    for stage in ("check", "download", *preparing, *per_model, "report", "track"):
        yield (
            stage,
            [sys.executable, "-P", "-m", "pipeline.stage", *f"{task}.{stage}".split()],
            folder,
        )


def imdb_sentences(count):
    """Pairs of a label and a sentence."""
    sentences = (
        (review.labels[0], " ".join(text.split()))
        for pair in zip(*halves(imdb.load(["train"])["train"]), strict=True)
        for review in pair
        for text in re.split(r"(?<=[.!?]) |<br />", review.text)
        if len(text.split()) > 2
    )
    return list(itertools.islice(sentences, count))


def main(tasks):
    sentences = imdb_sentences(max(COUNTS))
    for task in tasks:
        found = {}
        for count in COUNTS:
            with tempfile.TemporaryDirectory() as scratch:
                for name, command, folder in TASKS[task](Path(scratch), sentences[:count]):
                    found.setdefault(name, []).append(run(command, folder))
        header(task, "", *(f"{count:,} sentences" for count in COUNTS))
        for name, costs in found.items():
            row(name, *(f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in costs))


def halves(rows):
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


TASKS = {task.__name__: task for task in (classify, language_model, tagging, transduction)}

if __name__ == "__main__":
    main(chosen(sys.argv[1:], TASKS, TASKS))
