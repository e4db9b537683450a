"""Stage `track`: make MLflow agree with the saved results."""

from pipeline.study.track import track
from pipeline.transduction.check import TASK


def main() -> None:
    track(TASK)
