"""Stage `check`, and the declaration of this task."""

from pipeline.reporting.metric import Metric
from pipeline.study.task import Task
from pipeline.transduction.params import Params

TASK = Task(
    "transduction",
    Params,
    metric=lambda settings: Metric("word_error_rate", "word error rate", higher_is_better=False),
    public_data="CMUdict",
    credit="Data: the CMU Pronouncing Dictionary, Carnegie Mellon University.",
    predictor="predictor:Transducer",
)
main = TASK.check
