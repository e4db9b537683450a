"""Trains tiny models of every kind and task through their stages, and prints digests of them.

`make golden` writes those to golden.json. NumPy is imported only once the libraries are pinned.
"""

import hashlib
import json
import multiprocessing
import os
import random
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from importlib import import_module
from pathlib import Path

from pipeline.runtime import numerics

WORDS = [f"{letter}{number}" for letter in "abcdef" for number in range(20)]
# Widths that fill no register evenly, and a clip so low that the gradient's norm always counts.
SMALL = {"units": 37, "epochs": 2, "batch_size": 50, "dropout": 0.1, "clip": 0.01}
EMBEDDING = {"dimension": 27, "scale": 0.3}
LAYERS = Path(__file__).parents[1] / "examples/layers.py"


def sentences(count):
    rng = random.Random(count)
    return [rng.choices(WORDS, k=rng.randint(3, 20)) for _ in range(count)]


def network(cell, recipe, **settings):
    return {"cell": cell, "input": recipe} | SMALL | settings


def classification(rows, inputs, models, **sections):
    lines = (json.dumps({"text": " ".join(words), "label": label}) for words, label in rows)
    Path("rows.jsonl").write_text("\n".join(lines))
    return {
        "dataset": {"file": "rows.jsonl", "test": True},
        "split": {"validation": 0.2},
        "inputs": {name: {"pad": {"length": 30}, "encode": x} for name, x in inputs.items()},
        "models": models,
    } | sections


def three_classes():
    from toy_models import write_pretrained

    write_pretrained(Path("tiny"))
    rows = [([*x, f"w{ord(x[0][0]) % 3}"], "xyz"[ord(x[0][0]) % 3]) for x in sentences(400)]
    inputs = {
        "learnt": EMBEDDING | {"start": "skip_gram", "epochs": 2},
        "pretrained": {"start": "pretrained", "model": "tiny"},
    }
    models = {
        "handrolled": network("handrolled", "learnt", readout="mean", word_dropout=0.1),
        "early_stopping": network("gru", "pretrained", epochs=6, patience=1, label_smoothing=0.1),
        "averaging": network("lstm", "learnt", bidirectional=True, layers=2, average=0.6),
        "wide": network("gru", "learnt", units=101),  # its products are in integers
        "baseline": {"cell": "baseline", "input": "learnt"},
        "encoder": {"cell": "encoder", "input": "learnt", "model": "tiny"},
        "own": {
            "build": f"{LAYERS}:cnn",
            "options": {"filters": 4},
            "input": "learnt",
            "epochs": 1,
        },
    }
    return "classify", classification(rows, inputs, models, verdict={"metric": "macro_f1"})


def two_classes():
    rng = random.Random(0)  # over 2,048 words make a table that is read a row at a time
    rows = [
        ([*x, *(f"r{rng.randrange(9999)}" for _ in range(9))], x[0] < "c") for x in sentences(400)
    ]
    inputs = {"large": EMBEDDING, "onehot": {"kind": "onehot"}}
    models = {
        "large_table": network("simple_rnn", "large", readout="last", weight_decay=0.1),
        "halving": network("handrolled", "onehot", optimizer="sgd", schedule="halving", epochs=5),
    }
    verdict = {"metric": "average_precision", "focus": "true"}
    return "classify", classification(rows, inputs, models, verdict=verdict)


def multi_label():
    rows = [(x, sorted({word[0] for word in x[:2]})) for x in sentences(400)]
    models = {
        "simple_gru": network("simple_gru", "words", label_smoothing=0.1),
        "baseline": {"cell": "baseline", "input": "words"},
    }
    verdict = {"metric": "macro_f1"}
    return "classify", classification(rows, {"words": EMBEDDING}, models, verdict=verdict)


def scores_in_folds():
    rows = [(x, WORDS.index(x[0]) / 10) for x in sentences(300)]
    models = {"gru": network("gru", "words"), "baseline": {"cell": "baseline", "input": "words"}}
    dataset = {"file": "rows.jsonl", "test": True, "target": "score"}
    sections = {"dataset": dataset, "split": {"folds": 2}, "verdict": {"metric": "rmse"}}
    return "classify", classification(rows, {"words": EMBEDDING}, models, **sections)


def language_model():
    Path("text.txt").write_text("\n".join(map(" ".join, sentences(150))))
    return "language_model", {
        "corpus": {"train": "text.txt"},
        "vocabulary": {"tokens": "spaces"},
        "ngram": {"order": 3, "cache": [50]},
        "models": {
            "lstm": SMALL | {"cell": "lstm", "embedding": 27, "steps": 5},
            "wide": SMALL | {"cell": "lstm", "embedding": 27, "steps": 5, "units": 75},
        },
        "dynamic": {"lstm": 0.5},
    }


def tagging():
    tagged = (
        "".join(f"{x}\t{'O' if x < 'd' else 'B-' + x[0]}\n" for x in row) for row in sentences(120)
    )
    Path("text.txt").write_text("\n".join(tagged))
    models = {"baseline": {"cell": "baseline"}, "gru": SMALL | {"cell": "gru"}}
    return "tagging", {"corpus": {"train": "text.txt"}, "models": models}


def transduction():
    pairs = (f"{' '.join(x[:5])}\t{' '.join(x[4::-1])}\n" for x in sentences(120))
    Path("text.txt").write_text("".join(pairs))
    return "transduction", {
        "corpus": {"file": "text.txt", "source_tokens": "spaces"},
        "models": {"attention": SMALL | {"cell": "gru", "attention": True}},
    }


PROJECTS = (
    three_classes,
    two_classes,
    multi_label,
    scores_in_folds,
    language_model,
    tagging,
    transduction,
)


def run_stages(task, values):
    """In the order of dvc.yaml, each in a process of its own."""
    from pipeline.files import FINGERPRINTS, write_json

    write_json(Path("params.yaml"), {"seeds": [0]} | values)
    declared = import_module(f"pipeline.{task}.check").TASK
    for name, fingerprint in declared.fingerprints(declared.settings()).items():
        write_json(FINGERPRINTS / name, fingerprint)
    stages = [(x,) for x in ("download", *declared.stages) if x not in ("winner", "learning_curve")]
    stages += [
        (x, key) for x in ("vocabulary", "pad", "encode") for key in values.get("inputs", ())
    ]
    stages += [(x, key) for x in ("train", "evaluate") for key in values["models"]]
    for name, *key in stages:
        main = import_module(f"pipeline.{task}.{name}").main
        process = multiprocessing.get_context("fork").Process(target=main, args=key)
        process.start()
        process.join()
        assert process.exitcode == 0, (task, name, key)


def digest(*values):
    import numpy as np

    contents = (
        x.tobytes() if isinstance(x, np.ndarray) else json.dumps(x).encode() for x in values
    )
    return hashlib.sha256(b"".join(contents)).hexdigest()[:12]


def results(name):
    """Digests, or for an engine that rounds by the processor, a few of its probabilities."""
    from pipeline.files import read_arrays, read_json

    record = read_json(Path("models", name, "seed-0/record.json"))
    predictions = read_arrays(Path("artifacts/evaluations", name, "predictions.npz"))
    if record["engine"] not in numerics.ENGINES:
        return {"probabilities": predictions["test"][0, :4].ravel().astype(float).round(5).tolist()}
    weights = read_arrays(Path("models", name, "seed-0/weights.npz"))
    kept = (f"{x}{y}" for x in ("validation", "test") for y in ("", "_guesses", "_values"))
    return {
        "weights": digest(*weights.values()),
        "history": digest(record["history"]),
        "predictions": digest(*(predictions[key] for key in kept if key in predictions)),
        "scores": digest(read_json(Path("artifacts/evaluations", name, "scores.json"))["scores"]),
    }


def main():
    numerics.pin()
    os.environ |= {"RNNLAB_LIVE_TRACKING": "0", "RNNLAB_OFFLINE": "1", "RNNLAB_CORES": "1"}
    import sklearn.metrics  # noqa: F401  (once, for all the stages)

    import pipeline.training.keras_learner  # noqa: F401

    found = {}
    for project in PROJECTS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
            task, values = project()
            run_stages(task, values)
            found |= {f"{project.__name__}/{name}": results(name) for name in values["models"]}
    lines = (f" {json.dumps(name)}: {json.dumps(x)}" for name, x in found.items())
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
