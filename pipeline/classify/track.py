"""Stage `track`: make MLflow's runs and model registry agree with the saved results."""

from functools import partial

from pipeline.classify.check import TASK
from pipeline.production.versions import register
from pipeline.study.evaluate import Evaluation
from pipeline.study.track import track


def plots(model: Evaluation, place: int) -> dict[str, str]:
    from pipeline.classify.analysis.figures import run_plots  # matplotlib, only for a new run

    return run_plots(model, place)


def main() -> None:
    track(TASK, plots, partial(register, TASK))
