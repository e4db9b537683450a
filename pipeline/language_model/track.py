"""Stage `track`: make MLflow agree with the saved results."""

from pipeline import params
from pipeline.errors import run_stage
from pipeline.language_model.params import Params
from pipeline.stages.track import track


def main() -> None:
    settings = params.load(Params)
    track(settings.tracking.experiment, settings.models)


if __name__ == "__main__":
    run_stage(main)
