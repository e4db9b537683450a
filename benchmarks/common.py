"""What the benchmarks share: environments, interleaved rounds on one core, and tables."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PEER_PYTHON = ROOT / ".venv-peers/bin/python"
CORES = sorted(os.sched_getaffinity(0))
ROUNDS, SECONDS = 3, 1.0

# Everyone gets the processor's own BLAS kernels, and nobody reports home.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
}
ENVIRONMENT |= {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
# A contestant also gets one thread, and rnnlab's allocator settings.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def call(command, folder=None, environment=ENVIRONMENT):
    """Run a command, and show its output only if it fails."""
    with tempfile.TemporaryFile("w+") as log:
        if subprocess.call(command, cwd=folder, env=environment, stdout=log, stderr=log):
            fail(" ".join(map(str, command)), log)


def fail(what, log):
    log.seek(0)
    sys.exit(f"{log.read()[-4000:]}\n{what} failed.")


def chosen(words, known, default):
    if unknown := set(words) - set(known):
        sys.exit(f"Unknown: {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    return list(words or default)


def megabytes(process):
    """Of a process and its descendants, with shared pages counted once."""
    return sum(p.memory_full_info().pss for p in (process, *process.children(True))) / 2**20


class Worker:
    """A process that runs worker.py."""

    def __init__(self, python=sys.executable, environment=ENVIRONMENT):
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        command = [python, HERE / "worker.py"]
        environment = environment | ONE_THREAD | ALLOCATOR
        self.process = subprocess.Popen(command, env=environment, text=True, **pipes)
        self.move(CORES[0])

    def send(self, **command):
        print(json.dumps(command, default=str), file=self.process.stdin, flush=True)
        return self

    def answer(self):
        return json.loads(self.process.stdout.readline() or fail("A contestant", self.log))

    def move(self, core):
        for thread in psutil.Process(self.process.pid).threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, {core})

    def __del__(self):
        self.process.kill()
        self.process.wait()


def rounds(teams, work, count=None, seconds=None):
    """Each team's work a second in each round. Teams take turns; a team's workers run at once."""
    rates = {name: [] for name in teams}
    for _ in range(count or ROUNDS):
        for name, team in teams.items():
            running = [worker.send(seconds=seconds or SECONDS) for worker in team]
            rates[name].append(sum(work / worker.answer()["seconds"] for worker in running))
    return rates


def ratios(above, below):
    return [a / b for a, b in zip(above, below, strict=True)]


def spread(values, form=".2f"):
    """The median, and the range."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def line(*cells):
    return "| " + " | ".join(cells) + " |"


def row(*cells):
    print(line(*cells), flush=True)


def header(title, *cells):
    print(f"\n{title}\n")
    row(*cells)
    row(*["---"] * len(cells))
