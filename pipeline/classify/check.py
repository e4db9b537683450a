"""Stage `check`: validate all of params.yaml, and fingerprint each stage's code and files."""

from pipeline import params
from pipeline.classify.params import Params
from pipeline.errors import run_stage
from pipeline.stages.check import write_fingerprint, write_fingerprints


def main() -> None:
    settings = params.load(Params)
    files = {"dataset.file": settings.dataset.file, "dataset.test_file": settings.dataset.test_file}
    write_fingerprints("classify", files, ["split", "vocabulary", "pad"])
    for name, recipe in settings.inputs.items():
        vectors = {f"inputs.{name}.encode.file": recipe.encode.file}
        write_fingerprint("classify", "encode", vectors, f"encode-{name}")


if __name__ == "__main__":
    run_stage(main)
