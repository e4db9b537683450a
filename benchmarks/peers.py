"""Training and inference beside Keras, PyTorch, JAX and ONNX Runtime, on the same real reviews.

A ratio is to the best peer: its median over interleaved rounds, and its range. A peer that is far
behind the best in a short heat sits the rounds out, and its rate, from the heat, has a "~".

Usage: python benchmarks/peers.py [train] [infer] [shapes]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import cache

import numpy as np
from common import (
    CORES,
    ENVIRONMENT,
    ONE_THREAD,
    PEER_PYTHON,
    Worker,
    chosen,
    header,
    ratios,
    rounds,
    row,
    spread,
)
from contestants import GATES

from pipeline.classify.data import imdb
from pipeline.runtime.numerics import PINS
from pipeline.text import tokenizer
from pipeline.text.sequences import Sequences, shuffled_batches
from pipeline.text.vocabulary import Vocabulary, count

TRAINERS = {"rnnlab": "rnnlab", "keras_xla": "Keras XLA", "pytorch": "PyTorch", "jax_scan": "JAX"}
NAMES = TRAINERS | {"ort_float32": "ONNX Runtime", "ort_int8": "ONNX Runtime, int8"}
HEAT, CLOSE = 0.2, 0.65  # its seconds, and the share of the best peer's rate that qualifies


@dataclass(frozen=True)
class Shape:
    cell: str = "lstm"
    words: int = 20_000
    dimension: int = 64
    units: int = 64
    batch: int = 64
    length: int = 200
    bidirectional: bool = False
    layers: int = 1
    readout: str = "last"
    dropout: float = 0.0
    frozen: bool = False  # the table
    shortest: int = 0  # if set, each text is cut to a length between this and `length`
    steps: int = 4

    def flops(self, train):
        """For each token, in the matrix products of the plain method."""
        ways, gates = 1 + self.bidirectional, GATES[self.cell]
        inputs = self.dimension + (self.layers - 1) * self.units * ways + self.layers * self.units
        return 2 * inputs * gates * self.units * ways * (3 if train else 1)


SMALL = Shape(words=1000, dimension=32, units=8, batch=32, length=100, steps=64)
WORKLOADS = {
    "small RNN": replace(SMALL, cell="simple_rnn"),
    "small LSTM": SMALL,
    "medium GRU": Shape("gru", steps=12),
    "medium BiLSTM": Shape(bidirectional=True, steps=12),
}
# What `rnnlab init` gives users: a pretrained token table under short texts.
DEFAULT = replace(
    Shape(words=30_522, dimension=384, units=128, batch=32, length=28, shortest=12),
    bidirectional=True,
    readout="max",
    dropout=0.3,
    frozen=True,
    steps=16,
)
OTHER_SHAPES = {
    "users' default": DEFAULT,
    "LSTM, 50 units": Shape(units=50),
    "GRU, 128 units": Shape("gru", units=128),
    "LSTM, 256 units": Shape(units=256),
    "LSTM, two layers": Shape(layers=2),
    "LSTM, batch 8": Shape(batch=8),
    "GRU, batch 256": Shape("gru", batch=256),
    "LSTM, 20 tokens": Shape(length=20, steps=32),
    "LSTM, 2,000 tokens": Shape(length=2000, batch=16, steps=2),
    "BiLSTM, max, dropout": Shape(bidirectional=True, readout="max", dropout=0.3),
}


@cache
def reviews():
    rows = imdb.load(["train"])["train"][::3]
    texts = [tokenizer.words(row.text) for row in rows]
    return texts, count(texts), np.array(["positive" in row.labels for row in rows], np.int32)


def save_batches(shape, path):
    """The pipeline's own length-bucketed batches. Returns their number of tokens."""
    texts, counts, labels = reviews()
    if shape.length > 1000:  # few reviews are that long, so join some
        texts = [[word for text in texts[n : n + 12] for word in text] for n in range(0, 6000, 12)]
    vocabulary = Vocabulary(Vocabulary.rank(counts, shape.words))
    rng = np.random.default_rng(0)
    cuts = rng.integers(shape.shortest or shape.length, shape.length + 1, len(texts))
    ids = Sequences.of(vocabulary.encode(x[-cut:]) for x, cut in zip(texts, cuts, strict=True))
    order = shuffled_batches(ids.lengths, shape.batch, np.random.default_rng(0))
    order = [rows for rows in order if len(rows) == shape.batch][: shape.steps]
    arrays = {f"x{n}": ids.padded(rows, fill=0) for n, rows in enumerate(order)}
    np.savez(path, **arrays, **{f"y{n}": labels[rows] for n, rows in enumerate(order)})
    return int(sum(ids.lengths[rows].sum() for rows in order))


def hire(names):
    """rnnlab's libraries are held to one code path, as in its stages. The peers' are free."""
    own = {"rnnlab": (sys.executable, ENVIRONMENT | PINS), "keras_xla": (sys.executable,)}
    return {name: Worker(*own.get(name, [PEER_PYTHON])) for name in names}


def prepare(workers, shape, train):
    """The number of tokens, and the start-up costs of those who can run the shape."""
    with tempfile.TemporaryDirectory() as folder:
        job = {"shape": asdict(shape), "file": f"{folder}/batches.npz", "train": train}
        tokens = save_batches(shape, job["file"])
        for number, (name, worker) in enumerate(workers.items()):
            worker.move(CORES[-(number == 1)])  # Keras compiles for as long as all the others
            worker.send(job="contestants:job", name=name, **job)
        return tokens, {name: found for name, w in workers.items() if (found := w.answer())}


class Race:
    def __init__(self, workers, shape, train):
        self.workers, self.shape, self.train = workers, shape, train
        tokens, self.costs = prepare(workers, shape, train)
        for worker in workers.values():
            worker.move(CORES[0])
        peers = {name: [workers[name]] for name in self.costs if name != "rnnlab"}
        self.heat = {name: x[0] for name, x in rounds(peers, tokens, 1, HEAT).items()}
        close = [name for name in peers if self.heat[name] >= CLOSE * max(self.heat.values())]
        rates = rounds({name: [workers[name]] for name in ("rnnlab", *close)}, tokens)
        self.rates = {name: statistics.median(found) for name, found in rates.items()}
        self.best = max(close, key=self.rates.get)
        self.ratios = ratios(rates["rnnlab"], rates[self.best])

    def cells(self):
        rates = dict.fromkeys(self.workers, "")
        rates |= {name: f"~{rate / 1e3:,.0f}" for name, rate in self.heat.items()}
        rates |= {name: f"{rate / 1e3:,.0f}" for name, rate in self.rates.items()}
        return [*rates.values(), spread(self.ratios)]

    def share(self, peak):
        return f"{self.rates['rnnlab'] * self.shape.flops(self.train) / peak:.0%}"

    def on_two_cores(self):
        """The ratios with a twin of rnnlab, and of the best peer, on another core."""
        twins = hire(["rnnlab", self.best])
        tokens, _ = prepare(twins, self.shape, self.train)
        for twin in twins.values():
            twin.move(CORES[-1])
        return ratios(*rounds({x: [self.workers[x], twins[x]] for x in twins}, tokens).values())


def sgemm_rate():
    code = (
        "import numpy as np, timeit; a = np.ones((2000, 2000), 'f');"
        "print(16e9 / min(timeit.repeat(lambda: a @ a, number=1, repeat=5)))"
    )
    command = [sys.executable, "-c", code]
    return float(subprocess.check_output(command, env=ENVIRONMENT | ONE_THREAD))


def main(parts):
    reviews()
    peak = sgemm_rate()
    print(
        f"sgemm on one core: {peak / 1e9:.0f} GFLOP/s. Rates are in thousands of tokens a second."
    )
    names = [name for name in NAMES if name in os.environ.get("CONTESTANTS", name).split()]
    trainers, costs = [name for name in names if name in TRAINERS], {}
    titles = [NAMES[name] for name in trainers]
    if "train" in parts:
        more = "Ratio", "Of sgemm", "Ratio, two seeds on two cores"
        header("Training", "Workload", *titles, *more)
        found = []
        for title, shape in WORKLOADS.items():
            race = Race(hire(trainers), shape, True)
            costs[title], two = race.costs, race.on_two_cores()
            found.append([statistics.median(x) for x in (race.ratios, two)])
            row(title, *race.cells(), race.share(peak), spread(two))
        one, two = (f"{statistics.geometric_mean(x):.2f}" for x in zip(*found, strict=True))
        row("geometric mean", *[""] * len(titles), one, "", two)
        header("Processor seconds to the end of the first pass, and peak memory", "", *titles)
        for title, each in costs.items():
            row(title, *(f"{x['start']:.1f} s, {x['megabytes']:,.0f} MB" for x in each.values()))
    workers = hire(names)
    if "infer" in parts:
        header("Inference", "Workload", "Batch", *map(NAMES.get, names), "Ratio", "Of sgemm")
        for title, shape in (WORKLOADS | {"users' default": DEFAULT}).items():
            for batch in (1, 256):
                race = Race(workers, replace(shape, batch=batch, steps=4), False)
                row(title, str(batch), *race.cells(), race.share(peak))
    if "shapes" in parts:
        header("Training on other shapes", "Shape", *titles, "Ratio")
        for title, shape in OTHER_SHAPES.items():
            row(title, *Race({name: workers[name] for name in trainers}, shape, True).cells())


if __name__ == "__main__":
    PARTS = ["train", "infer", "shapes"]
    main(chosen(sys.argv[1:], PARTS, PARTS))
