import os

import pytest
from hypothesis import settings

for name in [name for name in os.environ if name.startswith(("RNNLAB_", "MLFLOW_", "DVC_"))]:
    del os.environ[name]
os.environ |= {"RNNLAB_OFFLINE": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "DVC_NO_ANALYTICS": "1"}
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of processes would compile the source
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """TensorFlow takes its thread settings only before its first operation."""
    from pipeline.nets import backend

    backend.start(0)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A committed project after `dvc repro`, in a path with spaces and Korean letters. Copy it."""
    from helpers import SECRET, Project, labelled_texts

    rows = [(f"{text} {SECRET}", f"<b>{name}") for text, name in labelled_texts(400)]
    rows = [(text, rows[n - 1][1] if n % 9 == 0 else name) for n, (text, name) in enumerate(rows)]
    models = {
        "handrolled": {"cell": "handrolled"},
        "gru": {"cell": "gru"},
        "baseline": {"cell": "baseline"},
    }
    project = Project.make(tmp_path_factory.mktemp("finished") / "내 실험", models, rows)
    project.repro()
    project.commit()
    return project


@pytest.fixture(scope="session")
def light(tmp_path_factory):
    """The same with one model, which needs no TensorFlow."""
    from helpers import Project

    project = Project.make(
        tmp_path_factory.mktemp("light") / "project", {"handrolled": {"cell": "handrolled"}}
    )
    project.repro()
    project.commit()
    return project


@pytest.fixture(scope="session")
def tiny_table(tmp_path_factory):
    """A folder like a hub's model: a tokenizer, a token table, and an encoder in ONNX."""
    from toy_models import write_pretrained

    return write_pretrained(tmp_path_factory.mktemp("hub") / "tiny")
