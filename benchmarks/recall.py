"""Recalling a word after a growing delay, which is what gates are for.

A text is one of a few cue words and then filler, and its label is the cue. Each network decides
from its last state, so the cue has to last through all the filler. For each delay, a new network
learns from texts with up to that much filler, and is scored on texts with exactly that much. Its
learning rate is chosen on validation texts; the test texts are scored once.

This writes pipeline/reporting/recall.json, from which every classification report draws a figure.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from pipeline.runtime import numerics

numerics.pin()  # before NumPy loads

import numpy as np  # noqa: E402

from pipeline.classify import in_memory  # noqa: E402
from pipeline.classify.data.encoded import reader_of  # noqa: E402
from pipeline.classify.data.settings import Recipe  # noqa: E402
from pipeline.classify.models.kind import raw_scores  # noqa: E402
from pipeline.classify.models.recurrent import Recurrent  # noqa: E402
from pipeline.classify.targets.single_label import SingleLabel  # noqa: E402
from pipeline.files import write_json  # noqa: E402
from pipeline.reporting.recall import MEASURED  # noqa: E402

CELLS = ("simple_rnn", "gru", "lstm")
CUES = ["red", "green", "blue", "gold", "pink", "grey", "black", "white"]
FILLER = [f"w{n}" for n in range(30)]
DELAYS = (2, 5, 10, 20, 50, 100, 200)  # words of filler
RATES = (0.001, 0.004, 0.016)
SEEDS = (0, 1, 2)
UNITS, STEPS, BATCH, SCORED_TEXTS = 32, 1000, 32, 400
RECIPE = Recipe(pad={"length": max(DELAYS) + 1}, encode={"dimension": 16, "scale": 0.3})


def columns(delays, rng, fold):
    cues = rng.integers(len(CUES), size=len(delays))
    texts = [" ".join([CUES[x], *rng.choice(FILLER, n)]) for x, n in zip(cues, delays, strict=True)]
    return {"text": texts, "label": cues, "unit": range(len(texts)), "fold": [fold] * len(texts)}


def accuracy(kind, bundle, rows):
    scores = raw_scores(kind.scorer(bundle), rows["text"], reader_of(bundle)(rows["text"]))
    return float((scores.argmax(axis=1) == rows["label"]).mean())


def measure(cell, data, validation, test):
    """The chosen learning rate, and each seed's accuracy with it."""

    def trained(rate, seed):
        settings = {"units": UNITS, "epochs": 1, "batch_size": BATCH, "learning_rate": rate}
        kind = Recurrent(cell=cell, input="words", readout="last", **settings)
        return kind, in_memory.shipped(kind, data, seed)

    tried = {rate: trained(rate, SEEDS[0]) for rate in RATES}
    rate = max(RATES, key=lambda rate: accuracy(*tried[rate], validation))
    models = [tried[rate], *(trained(rate, seed) for seed in SEEDS[1:])]
    return {"learning_rate": rate, "accuracy": [accuracy(*model, test) for model in models]}


def main():
    cells = {cell: [] for cell in CELLS}
    for delay in DELAYS:
        rng = np.random.default_rng(delay)
        train = columns(rng.integers(1, delay + 1, STEPS * BATCH), rng, fold=-1)
        validation, test = (columns([delay] * SCORED_TEXTS, rng, fold=0) for _ in range(2))
        data = in_memory.encoded(RECIPE, SingleLabel(CUES), train, validation)
        for cell, results in cells.items():
            results.append(measure(cell, data, validation, test))
            print(f"{cell} after {delay} words: {results[-1]}", flush=True)
    setting = {"cues": len(CUES), "units": UNITS, "steps": STEPS, "delays": DELAYS}
    write_json(MEASURED, setting | {"cells": cells})


if __name__ == "__main__":
    main()
