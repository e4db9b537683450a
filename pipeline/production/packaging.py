"""One seed's folder as an MLflow model that carries, and runs, the code that it was logged with."""

import re
import tempfile
from importlib.metadata import version
from pathlib import Path

from pipeline.classify.data.settings import Layout
from pipeline.classify.models.kind import Kind
from pipeline.files import write_text
from pipeline.runtime.fingerprint import PACKAGE, code_digest, modules_of, source

LOADER = "pipeline.production.mlflow_model"
# What every model needs. `Kind.runs_on` adds to it.
REQUIREMENTS = (
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "platformdirs",
    "pydantic",
    "regex",
    "ruamel.yaml",
    "scipy",
    "tokenizers",
)


def code_key(kind: Kind) -> str:
    return code_digest(LOADER, type(kind).__module__, skip=())


def save_model(model: Path, kind: Kind, layout: Layout, target: Path) -> None:
    """The code gets a package name of its own, so that no installed rnnlab can stand in for it."""
    import mlflow.pyfunc
    import pandas
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import DataType, Map

    own = [name for name in layout.text_column if name != "text"]
    inputs = [ColSpec("string", name, required=not own) for name in ("text", *own)]
    outputs = [
        ColSpec("string", "prediction", required=False),
        ColSpec("double", "probability"),
        ColSpec(Map(DataType.double), "probabilities"),
    ]
    package = f"rnnlab_{code_key(kind)[:12]}"
    with tempfile.TemporaryDirectory() as folder:
        for path in map(source, modules_of(LOADER, type(kind).__module__, skip=())):
            code = re.sub(
                r"(?m)^(\s*(?:from|import) )pipeline\b", rf"\1{package}", path.read_text("utf-8")
            )
            write_text(Path(folder, package, path.relative_to(PACKAGE)), code)
        mlflow.pyfunc.save_model(
            target,
            loader_module=LOADER.replace("pipeline", package, 1),
            data_path=str(model),
            code_paths=[f"{folder}/{package}"],
            signature=ModelSignature(Schema(inputs), Schema(outputs)),
            input_example=pandas.DataFrame({"text": ["A text to classify."]}),
            pip_requirements=[
                f"{name}=={version(name)}" for name in (*REQUIREMENTS, *kind.runs_on)
            ],
        )
