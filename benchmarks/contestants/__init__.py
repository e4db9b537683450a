"""A contestant is a module with a class `Contestant(shape)`. Its `prepare(batches)` returns a
function that takes a training step on each batch, and `predictor(batches)` one that scores them.
Batches are (ids padded at the back with zeros, labels).
"""

from collections import defaultdict
from importlib import import_module
from types import SimpleNamespace

import numpy as np

RATE = 1e-3
GATES = {"simple_rnn": 1, "gru": 3, "lstm": 4}


def job(name, shape, file, train):
    contestant = import_module(f"contestants.{name}").Contestant(SimpleNamespace(**shape))
    with np.load(file) as arrays:
        batches = [(arrays[f"x{n}"], arrays[f"y{n}"]) for n in range(len(arrays) // 2)]
    return (contestant.prepare if train else contestant.predictor)(batches)


def by_width(batches):
    """For XLA, which compiles once per shape: widths rounded up to 4s or 20s, and grouped."""
    groups, step = defaultdict(list), 20 if max(ids.shape[1] for ids, _ in batches) > 40 else 4
    for ids, labels in batches:
        ids = np.pad(ids, ((0, 0), (0, -ids.shape[1] % step)))
        groups[ids.shape[1]].append((ids, labels))
    return list(groups.values())
