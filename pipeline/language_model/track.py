"""Stage `track`: make MLflow agree with the saved results."""

from pipeline.language_model.check import TASK
from pipeline.study.track import track


def main() -> None:
    track(TASK)
