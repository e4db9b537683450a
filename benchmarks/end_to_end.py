"""Whole jobs, as a user runs them. Run `dvc repro` first.

Usage: python benchmarks/end_to_end.py [predict] [scale]
"""

import csv
import itertools
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from common import ENVIRONMENT, ROOT, chosen, fail, megabytes

from pipeline.classify.data import imdb
from pipeline.params import read_yaml
from pipeline.project import making

STOCK_PREDICT = """
import csv, json, sys, keras, numpy as np
from pipeline.text.tokenizer import TOKENIZERS
model, words = keras.saving.load_model("model.keras"), json.load(open("model.vocabulary.json"))
tokenize, length = TOKENIZERS[words["tokens"]], words["pad"]["length"]
ids = [[words["ids"].get(token, 2) for token in tokenize(row["text"])][-length:]
       for row in csv.DictReader(open("reviews.csv"))]
ids.sort(key=len)  # to its advantage: little padding, and large batches
for first in range(0, len(ids), 256):
    model.predict_on_batch(keras.utils.pad_sequences(ids[first : first + 256], padding="post"))
"""


def run(command, folder):
    """Seconds, and the peak memory in MB of all its processes, with shared pages counted once."""
    with tempfile.TemporaryFile("w+") as log:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=log
        )
        for tick in itertools.count():
            if process.poll() is not None:
                break
            with suppress(psutil.Error):
                if tick < 20 or tick % 10 == 0:  # a reading is costly, so long jobs get fewer
                    peak = max(peak, megabytes(process))
            time.sleep(0.05)
        if process.returncode:
            fail(" ".join(map(str, command)), log)
    return time.perf_counter() - began, peak


def write_reviews(path, count):
    """Past the 25,000 there are, each new review is the halves of two of the same class."""
    rows = imdb.load(["train"])["train"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["label", "text"])
        for number in range(count):
            turn, place = divmod(number, len(rows))
            (label,), first = rows[place].labels, rows[place].text
            second = rows[place // 12_500 * 12_500 + (place + 997 * turn) % 12_500].text
            writer.writerow([label, first[: len(first) // 2] + second[len(second) // 2 :]])


def predict(folder):
    write_reviews(folder / "reviews.csv", 25_000)
    model = ["--model", ROOT / "models/bilstm"]
    run(["rnnlab", "export", *model, "--output", "model.keras"], folder)
    ours = run(
        ["rnnlab", "predict", *model, "--input", "reviews.csv", "--output", "out.csv"], folder
    )
    theirs = run([sys.executable, "-c", STOCK_PREDICT], folder)
    for name, (seconds, memory) in (("rnnlab", ours), ("stock Keras", theirs)):
        print(f"25,000 raw reviews through bilstm, {name}: {seconds:.1f} s, {memory:,.0f} MB")
    print(f"Ratio: {theirs[0] / ours[0]:.1f}")
    print(f"One text: {run(['rnnlab', 'predict', *model, 'A joy.'], folder)[0]:.1f} s")
    print(f"--help: {run(['rnnlab', '--help'], folder)[0]:.2f} s")


def scale(folder):
    for count in (25_000, 250_000):
        (place := folder / str(count)).mkdir()
        write_reviews(place / "reviews.csv", count)
        making.init(place, "default", files={"train": place / "reviews.csv"}, pretrained=False)
        values = read_yaml(place / "params.yaml")
        lstm = values["models"]["lstm"] | {"epochs": 1, "min_steps": 0, "units": 32}
        values["models"] = {"lstm": lstm, "baseline": values["models"]["baseline"]}
        (place / "params.yaml").write_text(json.dumps(values))
        for target in ("encode", "train@lstm", "train@baseline"):
            print(
                "{:,} reviews, up to {}: {:.0f} s, {:,.0f} MB".format(
                    count, target, *run(["dvc", "repro", target], place)
                ),
                flush=True,
            )


if __name__ == "__main__":
    PARTS = {"predict": predict, "scale": scale}
    for part in chosen(sys.argv[1:], PARTS, PARTS):
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
