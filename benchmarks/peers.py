"""Training and inference beside Keras, PyTorch and JAX, on the same batches of real reviews.

Usage: python benchmarks/peers.py [train] [shapes] [infer]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from pipeline.classify import imdb
from pipeline.text import tokenizer
from pipeline.text.sequences import Sequences, shuffled_batches
from pipeline.text.vocabulary import Vocabulary, count

HERE = Path(__file__).parent
PEER_PYTHON = HERE.parent / ".venv-peers/bin/python"
NAMES = {
    "rnnlab": "rnnlab",
    "keras_stock": "Keras",
    "keras_xla": "Keras XLA",
    "pytorch": "PyTorch",
    "jax_scan": "JAX",
}
# Everyone gets one thread, the processor's own BLAS kernels and rnnlab's allocator settings.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
}
ENVIRONMENT |= {
    "OMP_NUM_THREADS": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}
ROUNDS, SECONDS = 3, 0.25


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
    steps: int = 4

    def flops(self, train):
        """For each token, in the matrix products of the plain method."""
        ways, gates = 1 + self.bidirectional, {"simple_rnn": 1, "gru": 3, "lstm": 4}[self.cell]
        inputs = self.dimension + (self.layers - 1) * self.units * ways + self.layers * self.units
        return 2 * inputs * gates * self.units * ways * (3 if train else 1)


SMALL = Shape(words=1000, dimension=32, units=8, batch=32, length=100, steps=64)
WORKLOADS = {
    "small RNN": replace(SMALL, cell="simple_rnn"),
    "small LSTM": SMALL,
    "medium GRU": Shape("gru", steps=12),
    "medium BiLSTM": Shape(bidirectional=True, steps=12),
}
OTHER_SHAPES = {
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
    texts = [tokenizer.words(text) for _, text in rows]
    return texts, count(texts), np.array([name == "positive" for name, _ in rows], np.int32)


def save_batches(shape, path):
    """The pipeline's own length-bucketed batches. Returns their number of tokens."""
    texts, counts, labels = reviews()
    if shape.length > 1000:  # few reviews are that long, so join some
        texts = [[word for text in texts[n : n + 12] for word in text] for n in range(0, 6000, 12)]
    vocabulary = Vocabulary(Vocabulary.rank(counts, shape.words))
    ids = Sequences.of(vocabulary.encode(text[-shape.length :]) for text in texts)
    order = shuffled_batches(ids.lengths, shape.batch, np.random.default_rng(0))
    order = [rows for rows in order if len(rows) == shape.batch][: shape.steps]
    arrays = {f"x{n}": ids.padded(rows, fill=0) for n, rows in enumerate(order)}
    np.savez(path, **arrays, **{f"y{n}": labels[rows] for n, rows in enumerate(order)})
    return int(sum(ids.lengths[rows].sum() for rows in order))


class Worker:
    def __init__(self, name, core):
        python = PEER_PYTHON if name in ("pytorch", "jax_scan") else sys.executable
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        command = [python, HERE / "worker.py", name, str(core)]
        self.process = subprocess.Popen(command, env=ENVIRONMENT, text=True, **pipes)

    def send(self, **command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return self

    def answer(self):
        if not (line := self.process.stdout.readline()):
            self.log.seek(0)
            sys.exit(self.log.read())
        return json.loads(line)


def together(workers, **command):
    return [worker.answer() for worker in [worker.send(**command) for worker in workers]]


def race(teams, shape, train):
    """Each team's tokens a second (the median of interleaved rounds), start-up and memory."""
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/batches.npz"
        tokens = save_batches(shape, file)
        results = {
            name: together(team, shape=asdict(shape), file=file, train=train)[0]
            for name, team in teams.items()
        }
    rates = {name: [] for name in teams}
    for _ in range(ROUNDS):
        for name, team in teams.items():
            rates[name].append(sum(tokens / a["seconds"] for a in together(team, seconds=SECONDS)))
    return {name: results[name] | {"rate": statistics.median(rates[name])} for name in teams}


def hire(names, count=1):
    teams = {}
    for name in names:  # one team at a time, so that start-ups do not compete
        teams[name] = [Worker(name, core) for core in sorted(os.sched_getaffinity(0))[:count]]
        together(teams[name], ready=True)
    return teams


def best_peer(results):
    return max(
        (name for name in results if name != "rnnlab"), key=lambda name: results[name]["rate"]
    )


def ratio(results):
    return results["rnnlab"]["rate"] / results[best_peer(results)]["rate"]


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(title, *cells):
    print(f"\n{title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def rates(results):
    return [f"{result['rate'] / 1e3:,.0f}" for result in results.values()]


def sgemm_rate():
    code = (
        "import numpy as np, timeit; a = np.ones((2000, 2000), 'f');"
        "print(16e9 / min(timeit.repeat(lambda: a @ a, number=1, repeat=5)))"
    )
    return float(subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT))


def main(parts):
    reviews()
    peak = sgemm_rate()
    print(
        f"sgemm on one core: {peak / 1e9:.0f} GFLOP/s. Rates are in thousands of tokens a second."
    )
    names = os.environ.get("CONTESTANTS", " ".join(NAMES)).split()
    titles, costs = [NAMES[name] for name in names], {}

    def share(shape, results, train):
        return f"{results['rnnlab']['rate'] * shape.flops(train) / peak:.0%}"

    if "train" in parts:
        header(
            "Training", "Workload", *titles, "Ratio", "Of sgemm", "Ratio, two seeds on two cores"
        )
        ratios = []
        for title, shape in WORKLOADS.items():
            costs[f"training, {title}"] = one = race(hire(names), shape, True)
            two = race(hire(["rnnlab", best_peer(one)], 2), shape, True)
            ratios.append((ratio(one), ratio(two)))
            row(
                title,
                *rates(one),
                f"{ratio(one):.2f}",
                share(shape, one, True),
                f"{ratio(two):.2f}",
            )
        one, two = (f"{statistics.geometric_mean(x):.2f}" for x in zip(*ratios, strict=True))
        row("geometric mean", *[""] * len(names), one, "", two)
    if "infer" in parts:
        header("Inference", "Workload", "Batch", *titles, "Ratio", "Of sgemm")
        teams = hire(names)
        for title, shape in WORKLOADS.items():
            for batch in (1, 256):
                results = race(teams, replace(shape, batch=batch, steps=4), False)
                row(
                    title,
                    str(batch),
                    *rates(results),
                    f"{ratio(results):.2f}",
                    share(shape, results, False),
                )
        costs["inference, the last row"] = results
    if "shapes" in parts:
        fast = [name for name in names if name != "keras_stock"]
        header("Training on other shapes", "Shape", *[NAMES[name] for name in fast], "Ratio")
        teams = hire(fast)
        for title, shape in OTHER_SHAPES.items():
            results = race(teams, shape, True)
            row(title, *rates(results), f"{ratio(results):.2f}")
    header("Seconds to the end of the first pass, and peak memory", "", *titles)
    for title, results in costs.items():
        row(title, *(f"{r['start']:.1f} s, {r['megabytes']:,.0f} MB" for r in results.values()))


if __name__ == "__main__":
    main(sys.argv[1:] or ["train", "infer", "shapes"])
