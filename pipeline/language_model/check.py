"""Stage `check`: validate all of params.yaml, and fingerprint each stage's code and files."""

from pipeline import params
from pipeline.errors import run_stage
from pipeline.language_model.params import Params
from pipeline.stages.check import write_fingerprints


def main() -> None:
    write_fingerprints(
        "language_model", params.load(Params).corpus.files(), ["vocabulary", "ngram"]
    )


if __name__ == "__main__":
    run_stage(main)
