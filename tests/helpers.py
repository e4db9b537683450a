"""Small made-up data, and projects in which the real DVC runs."""

import csv
import errno
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from pipeline import params
from pipeline.project import making
from pipeline.runtime.fingerprint import PACKAGE
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.loop import Run

CUES = {
    "bad": ["bad", "awful", "dull"],
    "fine": ["fine", "okay", "fair"],
    "good": ["good", "great", "superb"],
}
SECRET = "ann@example.org 4111111111111111"
FILLER = [f"w{n}" for n in range(30)]


def labelled_texts(count, seed=0):
    rng = np.random.default_rng(seed)
    rows = []
    for name in rng.choice(list(CUES), count).tolist():
        words = [*rng.choice(FILLER, rng.integers(1, 9)), *rng.choice(CUES[name], 2)]
        rows.append((" ".join(rng.permutation(words)), name))
    return rows


def tagged_sentences(count):
    """Only the word after a name tells whether it is a person or a place."""
    rng, endings = np.random.default_rng(0), [("said", "B-PER"), ("town", "B-LOC")]
    sentences = []
    for _ in range(count):
        lead = rng.choice(["we", "saw", "old"], rng.integers(3)).tolist()
        after, tag = endings[rng.integers(2)]
        sentences.append(
            ([*lead, str(rng.choice(["Ann", "Bo", "Cy"])), after], ["O"] * len(lead) + [tag, "O"])
        )
    return sentences


def write_csv(path, rows, header=("text", "label")):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


class Project:
    def __init__(self, root, **variables):
        self.root = Path(root)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        names = {
            f"GIT_{who}_{key}": "test@example.org"
            for who in ("AUTHOR", "COMMITTER")
            for key in ("NAME", "EMAIL")
        }
        self.variables = (
            os.environ
            | names
            | {"PATH": path, "DVC_SITE_CACHE_DIR": f"{self.root}.site"}
            | variables
        )

    @classmethod
    def make(cls, root, models, rows=None, seeds=(0, 1)):
        """With tiny models, each given by the keys that differ from the usual."""
        root.mkdir(parents=True)
        data = write_csv(root / "data.csv", rows or labelled_texts(400))
        making.init(root, files={"train": data}, pretrained=False)
        made = cls(root)
        usual = {
            "input": "words",
            "units": 6,
            "epochs": 3,
            "batch_size": 16,
            "learning_rate": 0.03,
            "dropout": 0.1,
        }
        with made.params() as values:
            values["seeds"], values["split"]["validation"] = list(seeds), 0.2
            values["split"].pop("folds", None)
            values["dataset"]["test"] = True
            values["inputs"] = {
                "words": {
                    "vocabulary": {"tokens": "mixed"},
                    "pad": {"length": 30},
                    "encode": {"dimension": 8},
                }
            }
            values["models"] = {
                n: {"input": "words", **m} if m.get("cell") == "baseline" else usual | m
                for n, m in models.items()
            }
        return made

    def copy(self, root, **variables):
        shutil.copytree(self.root, root)
        return Project(root, **variables)

    def take_source(self):
        """Its stages then run a copy of the package, with the kernels that are compiled already."""
        from numba.core.caching import UserProvidedCacheLocator

        from pipeline.nets.kernels import compiler

        copy = shutil.copytree(PACKAGE, self.root / "pipeline") / "nets/kernels/compiler.py"
        filed_under = UserProvidedCacheLocator.get_suitable_cache_subpath
        cache = Path(f"{self.root}.kernels", compiler._CACHE.name, filed_under(copy))
        unfinished = shutil.ignore_patterns("*.tmp.*")  # another test may be compiling
        shutil.copytree(compiler._CACHE / filed_under(compiler.__file__), cache, ignore=unfinished)
        self.variables["NUMBA_CACHE_DIR"] = f"{self.root}.kernels"

    def start(self, *command, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.Popen(
            command, cwd=self.root, env=self.variables | variables, start_new_session=True, **pipes
        )

    def run(self, *command, fails=False, **variables):
        process = self.start(*command, **variables)
        output = process.communicate(timeout=900)[0]
        assert bool(process.returncode) == fails, output
        assert "Traceback" not in output, output
        return output

    def repro(self, *arguments, **variables):
        """The names of the stages that really ran."""
        output = self.run("dvc", "repro", *arguments, **variables)
        return {
            line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")
        }

    def rnnlab(self, *arguments, **options):
        return self.run("rnnlab", *map(str, arguments), **options)

    def champion(self):
        return str(self.client().get_registered_model("rnnlab").aliases.get("champion"))

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "Results")

    @contextmanager
    def params(self, folder="."):
        path = self.root / folder / "params.yaml"
        yield (values := params.edit_yaml(path))
        path.write_text(params.yaml_text(values), encoding="utf-8")

    def json(self, name):
        return json.loads((self.root / name).read_bytes())

    def results(self, folder="."):
        """The bytes of everything that must be the same on a rerun."""
        patterns = (
            "models/**/*.*",
            "artifacts/evaluations/**/*.*",
            "artifacts/data/*",
            "artifacts/inputs/*/[!.]*",
            "reports/metrics.json",
        )
        return {
            str(p.relative_to(self.root)): p.read_bytes()
            for x in patterns
            for p in (self.root / folder).glob(x)
        }

    def client(self):
        from mlflow import MlflowClient

        uri = self.variables.get("MLFLOW_TRACKING_URI")
        if not uri:  # MLflow keeps a database open for good, so it gets a snapshot
            snapshot = shutil.copy(self.root / "mlflow.db", f"{self.root}.{time.time_ns()}.db")
            uri = f"sqlite:///{snapshot}"
        return MlflowClient(uri, uri)

    def runs(self, experiment="rnnlab"):
        client = self.client()
        return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def post(url, body, kind="application/json"):
    """The status and the JSON of the answer."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(f"{url}/invocations", content, {"Content-Type": kind})
    try:
        with urllib.request.urlopen(request) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as refusal:
        return refusal.code, json.load(refusal)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, 9)
    return process.communicate()[0]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


@contextmanager
def serving(process, url):
    def answers():
        assert process.poll() is None, process.stdout.read()
        with suppress(OSError), urllib.request.urlopen(url, timeout=2):
            return True

    try:
        wait_until(answers)
        yield
    finally:
        kill(process)


def assert_resumes_exactly(train, folder):
    """`train` takes a job of three epochs. The disk fills up after the second."""

    def fill_the_disk(history, _):
        if len(history) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    whole, checkpoint, shares = train(Run(1)), Checkpoint(folder / "state.npz"), []
    with pytest.raises(OSError, match="No space"):
        train(Run(1, checkpoint, fill_the_disk))
    resumed = train(Run(1, checkpoint, on_progress=shares.append))
    assert min(shares) > 2 / 3
    assert resumed.progress.history == whole.progress.history
    for name, weight in whole.bundle.weights.items():
        assert np.array_equal(weight, resumed.bundle.weights[name]), name
