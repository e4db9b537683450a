"""Stage `check`, and the declaration of this task."""

from pipeline.reporting.metric import Metric
from pipeline.study.task import Needs, Task
from pipeline.tagging.params import Params
from pipeline.text import pretrained

F1 = Metric("f1", "F1")


def needs(settings: Params) -> dict[str, Needs]:
    encode = settings.encode
    table = encode.model and [encode.model, pretrained.fingerprint(encode.model, encode.digest)]
    return {f"train-{name}": Needs(table) for name in settings.models}


TASK = Task(
    "tagging",
    Params,
    metric=lambda settings: F1,
    public_data="the Broad Twitter Corpus",
    credit="Data: Derczynski, Bontcheva and Roberts (2016) and their annotators, CC BY 4.0.",
    predictor="predictor:Tagger",
    validation="labelled:Validation",
    new_rows="labelled:NewRows",
    needs=needs,
)
main = TASK.check
