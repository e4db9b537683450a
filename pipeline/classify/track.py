"""Stage `track`: make MLflow's runs and model registry agree with the saved results."""

import shutil
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pipeline import params
from pipeline.classify.params import Params
from pipeline.errors import run_stage
from pipeline.files import DATA, MODELS, digest, read_json
from pipeline.fingerprint import PACKAGE, code_digest, modules_of
from pipeline.stages.evaluate import Evaluation
from pipeline.stages.track import track
from pipeline.tracking.store import Store
from pipeline.training.bundle import seed_folders

LOADER = "pipeline.classify.mlflow_model"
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
    "threadpoolctl",
)


def plots(name: str, place: int) -> dict[str, str]:
    import numpy as np

    from pipeline.classify.data import read_column
    from pipeline.classify.figures import confusion_chart
    from pipeline.classify.metrics import confusion
    from pipeline.reporting.charts import svg

    classes = read_json(DATA / "classes.json")
    labels = np.array(read_column(DATA / "validation.parquet", "label"))
    guesses = Evaluation.load(name).arrays["validation_guesses"][place]
    counts = confusion(labels, guesses, len(classes))
    return {"confusion.svg": svg(confusion_chart(counts, classes))}


def save_model(model: Path, target: Path) -> None:
    """One seed's folder as an MLflow model that carries the code it runs."""
    import mlflow.pyfunc
    import pandas
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import DataType, Map

    outputs = [
        ColSpec("string", "prediction"),
        ColSpec("double", "probability"),
        ColSpec(Map(DataType.double), "probabilities"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for module in modules_of(LOADER):
            source = Path(*module.split(".")).with_suffix(".py")
            for file in (source, *(package / "__init__.py" for package in source.parents[:-1])):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(PACKAGE.parent / file, folder / file)
        mlflow.pyfunc.save_model(
            target,
            loader_module=LOADER,
            data_path=str(model),
            code_paths=[f"{folder}/pipeline"],
            signature=ModelSignature(Schema([ColSpec("string", "text")]), Schema(outputs)),
            input_example=pandas.DataFrame({"text": ["A text to classify."]}),
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
        )


def register(settings: Params, store: Store, runs: dict[str, str]) -> None:
    """A version for each model's first seed, and the alias `champion` on the winner."""
    client, name = store.client, settings.tracking.experiment
    if not (known := client.search_registered_models(f"name = '{name}'")):
        known = [client.create_registered_model(name)]
    code = code_digest(LOADER)
    winner = read_json(Path("reports/verdict.json"))["winner"]
    for model, run in runs.items():
        key = digest([run, code])
        found: list[Any] = client.search_model_versions(f"name = '{name}' and tags.key = '{key}'")
        if not found or not store.holds(found[0].source):
            place = f"model-{code[:8]}"  # a version's files never change
            with tempfile.TemporaryDirectory() as folder:
                save_model(seed_folders(MODELS / model)[0], Path(folder, "model"))
                client.log_artifacts(run, f"{folder}/model", place)
            source = f"{client.get_run(run).info.artifact_uri}/{place}"
            found = found or [
                client.create_model_version(name, source, run, {"model": model, "key": key})
            ]
        if model == winner and str(known[0].aliases.get("champion")) != str(found[0].version):
            client.set_registered_model_alias(name, "champion", found[0].version)


def main() -> None:
    settings = params.load(Params)
    track(settings.tracking.experiment, settings.models, plots, partial(register, settings))


if __name__ == "__main__":
    run_stage(main)
