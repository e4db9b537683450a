"""A sweep's throughput on Ray clusters of one and of two one-core nodes, on loopback."""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import Project, labelled_texts
from ray_cluster import ray_cluster

TRIALS = 10
MODEL = {"cell": "lstm", "units": 128, "epochs": 12, "batch_size": 64, "learning_rate": 0.003}

rates = []
for nodes in (1, 2):
    with tempfile.TemporaryDirectory() as folder:
        project = Project.make(Path(folder, "project"), {"lstm": MODEL}, labelled_texts(20_000))
        (project.root / "sweep.yaml").write_text("all: {clip: {low: 1.0, high: 2.0}}\n")
        with ray_cluster(project, nodes) as (address, _):
            sweep = project.start("rnnlab", "sweep", "--trials", str(TRIALS), "--ray", address)
            ends = [time.perf_counter() for line in sweep.stdout if f"/{TRIALS} (" in line]
            assert sweep.wait() == 0
    # From the end of the second trial, by when every worker has loaded TensorFlow.
    rates.append(60 * (TRIALS - 2) / (ends[-1] - ends[1]))
    print(f"{nodes} node(s): {rates[-1]:.1f} trials a minute", flush=True)
print(f"Ratio: {rates[1] / rates[0]:.2f}")
