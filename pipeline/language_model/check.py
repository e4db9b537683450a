"""Stage `check`, and the declaration of this task."""

from pipeline.language_model.params import Params
from pipeline.reporting.metric import Metric
from pipeline.study.task import Task

TASK = Task(
    "language_model",
    Params,
    metric=lambda settings: Metric("perplexity", "perplexity", higher_is_better=False, scale="log"),
    public_data="Penn Treebank",
    credit="Text: Marcus et al. (1993), as Mikolov et al. (2011) prepared it. Published figures: "
    "Mikolov et al. (2011), and for the LSTM Zaremba et al. (2014).",
    predictor="predictor:LanguageModel",
    stages=["vocabulary", "ngram"],
)
main = TASK.check
