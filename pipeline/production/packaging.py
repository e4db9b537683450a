"""A saved model with its own copy of the code: as an MLflow model, or as a service's folder."""

import json
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pipeline.errors import UserError
from pipeline.files import write_text
from pipeline.production.predictor import Predictor
from pipeline.runtime.fingerprint import PACKAGE, code_digest, modules_of, source
from pipeline.training.bundle import Bundle

# What every model needs. Its `Interface` adds to them.
LIBRARIES = (
    "numba",
    "numpy",
    "platformdirs",
    "pydantic",
    "regex",
    "ruamel.yaml",
    "scipy",
    "tokenizers",
)
MLFLOW, MLFLOW_LIBRARIES = "pipeline.production.mlflow_model", ("mlflow", "pandas")
SERVER, SERVER_LIBRARIES = "pipeline.production.server", ("httptools", "starlette", "uvicorn")

LOADER = """\
from pathlib import Path

from {package}.production.mlflow_model import Served
from {module} import {predictor}


def _load_pyfunc(path):
    return Served({predictor}.load(Path(path)))
"""
SERVE = '''\
"""Serves the model in this folder. `python serve.py --help` lists the options."""

from pathlib import Path

from {package}.production.server import main
from {module} import {predictor}

if __name__ == "__main__":
    main({predictor}, Path(__file__).with_name("model"), version={version})
'''
DOCKERFILE = """\
# docker build -t model . && docker run -p 5001:5001 -e RNNLAB_TOKEN model
FROM python:{python}-slim
WORKDIR /service
COPY requirements.txt .
RUN pip install --no-cache-dir --no-compile -r requirements.txt
COPY --chown=nobody . .
USER nobody
ENV NUMBA_CACHE_DIR=/tmp/kernels
EXPOSE 5001
ENTRYPOINT ["python", "serve.py", "--host", "0.0.0.0"]
"""


class Package:
    """The code that a saved model runs, with the module through which it is asked."""

    def __init__(self, predictor: type[Predictor], bundle: Bundle, entry: str = MLFLOW) -> None:
        self.predictor, self.interface = predictor, predictor.interface(bundle)
        roots = [entry, predictor.__module__, *self.interface.modules]
        self.modules, self.key = modules_of(*roots, skip=()), code_digest(*roots, skip=())
        self.name = f"rnnlab_{self.key[:12]}"  # so that no installed rnnlab can stand in for it

    def write(self, folder: Path) -> None:
        for path in map(source, self.modules):
            code = re.sub(
                r"(?m)^(\s*(?:from|import) )pipeline\b", rf"\1{self.name}", path.read_text("utf-8")
            )
            write_text(folder / self.name / path.relative_to(PACKAGE), code)

    def fill(self, template: str, **values: str) -> str:
        module = self.predictor.__module__.replace("pipeline", self.name, 1)
        names = {"package": self.name, "module": module, "predictor": self.predictor.__name__}
        return template.format(**names, **values)


def save_mlflow_model(package: Package, model: Path, target: Path) -> None:
    import mlflow.pyfunc
    import pandas
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType, DataType, Map

    own = [name for name in package.interface.text_columns if name != "text"]
    inputs = [ColSpec("string", name, required=not own) for name in ("text", *own)]
    types = {str: "string", float: "double", dict: Map(DataType.double), list: AnyType()}
    outputs = [
        ColSpec(types[kind], name, required=kind is not str)  # an abstention has no label
        for name, kind in package.interface.fields.items()
    ]
    libraries = (*MLFLOW_LIBRARIES, *LIBRARIES, *package.interface.libraries)
    with tempfile.TemporaryDirectory() as folder:
        package.write(Path(folder))
        write_text(Path(folder, package.name, "loader.py"), package.fill(LOADER))
        mlflow.pyfunc.save_model(
            target,
            loader_module=f"{package.name}.loader",
            data_path=str(model),
            code_paths=[f"{folder}/{package.name}"],
            signature=ModelSignature(Schema(inputs), Schema(outputs)),
            input_example=pandas.DataFrame({"text": ["A text to label."]}),
            pip_requirements=_pinned(libraries),
        )


def save_service(model: Predictor, version: str, target: Path) -> None:
    """The folder appears whole or not at all."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{target} exists already. Remove it, or name a new folder.")
    package, target = Package(type(model), model.bundle, SERVER), target.resolve()
    libraries = _with_dependencies([*SERVER_LIBRARIES, *LIBRARIES, *package.interface.libraries])
    python = ".".join(platform.python_version_tuple()[:2])
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        model.bundle.save(partial / "model")
        package.write(partial)
        write_text(partial / "serve.py", package.fill(SERVE, version=json.dumps(version)))
        write_text(partial / "requirements.txt", "\n".join([*_pinned(libraries), ""]))
        write_text(partial / "Dockerfile", DOCKERFILE.format(python=python))
        partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _pinned(libraries: Iterable[str]) -> list[str]:
    return [f"{name}=={metadata.version(name)}" for name in sorted(libraries)]


def _with_dependencies(libraries: Iterable[str]) -> set[str]:
    found: set[str] = set()
    waiting = list(libraries)
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in found:
            found.add(name)
            needs = map(Requirement, metadata.requires(name) or ())
            waiting += [x.name for x in needs if not x.marker or x.marker.evaluate({"extra": ""})]
    return found
