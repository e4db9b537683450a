"""One contestant on one core. It takes commands on standard input, so that rounds can interleave.

A contestant is a class `Contestant(shape)` in `contestants/`, with `prepare(batches)` returning a
function that takes a training step on each, and `predictor(batches)` likewise for scoring them.
Batches are (ids padded at the back with zeros, labels).
"""

import importlib
import json
import os
import resource
import sys
import time
from types import SimpleNamespace

os.sched_setaffinity(0, {int(sys.argv[2])})
began = time.perf_counter()

import numpy as np  # noqa: E402

module = importlib.import_module(f"contestants.{sys.argv[1]}")
imported = time.perf_counter() - began

for line in sys.stdin:
    command = json.loads(line)
    began = time.perf_counter()
    if "shape" in command:
        contestant = module.Contestant(SimpleNamespace(**command["shape"]))
        with np.load(command["file"]) as file:
            batches = [(file[f"x{n}"], file[f"y{n}"]) for n in range(len(file) // 2)]
        run = (contestant.prepare if command["train"] else contestant.predictor)(batches)
        run()
        answer = {"start": imported + time.perf_counter() - began}
    elif "ready" in command:
        answer = {}
    else:
        passes = 0
        while time.perf_counter() - began < command["seconds"]:
            run()
            passes += 1
        answer = {"seconds": (time.perf_counter() - began) / passes}
    answer["megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps(answer), flush=True)
