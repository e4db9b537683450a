"""Stage `check`: validate all of params.yaml, and fingerprint each stage's code and files."""

from pipeline import params
from pipeline.errors import run_stage
from pipeline.stages.check import write_fingerprints
from pipeline.transduction.params import Params


def main() -> None:
    write_fingerprints("transduction", params.load(Params).corpus.files(), [])


if __name__ == "__main__":
    run_stage(main)
