"""Stage `track`: make MLflow's runs and model registry agree with the saved results."""

from functools import partial

from pipeline.production.versions import register
from pipeline.study.track import track
from pipeline.tagging.check import TASK


def main() -> None:
    track(TASK, then=partial(register, TASK))
