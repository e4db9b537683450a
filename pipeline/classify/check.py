"""Stage `check`, and the declaration of the classification task."""

import psutil

from pipeline.classify.data.settings import Layout
from pipeline.classify.params import Params
from pipeline.classify.targets.names import metric_of
from pipeline.errors import UserError
from pipeline.files import file_digest, user_file
from pipeline.runtime import cores
from pipeline.runtime.fingerprint import PACKAGE
from pipeline.study.task import Needs, Task
from pipeline.text import pretrained

# A stage's settings are hashed by value, so the code that parses them shapes no result.
PARSING = ["pipeline.classify.params"]
DECIDING = ["pipeline.classify.targets.thresholds"]
SKIP_GRAM = ["pipeline.nets.kernels.skip_gram"]
READING = ["pipeline.classify.data.bulk_reader"]  # `pad` has used it; a training reads the ids


def needs(settings: Params) -> dict[str, Needs]:
    films = file_digest(PACKAGE / "classify/data/imdb_films.npz")
    found = {"download": Needs([settings.dataset.model_dump(), films], unused=PARSING)}
    for name, recipe in settings.inputs.items():
        encode = recipe.encode
        model = encode.model and pretrained.fingerprint(encode.model, encode.digest)
        file = encode.file and file_digest(user_file(encode.file, f"inputs.{name}.encode.file"))
        reading = [recipe.vocabulary.model_dump(), model]
        found[f"vocabulary-{name}"] = Needs(reading, unused=PARSING)
        found[f"pad-{name}"] = Needs([*reading, recipe.pad.model_dump()], unused=PARSING)
        unused = PARSING + SKIP_GRAM * (encode.start != "skip_gram")
        found[f"encode-{name}"] = Needs([encode.model_dump(), model, file], unused=unused)

    judged_by = settings.verdict.model_dump(include={"metric", "focus"})
    layout = settings.dataset.model_dump(include=set(Layout.model_fields))
    found["winner"] = Needs([judged_by, settings.contenders])
    for name, kind in settings.models.items():
        _require_memory(name, settings)
        own = [type(kind).__module__]
        values = [kind.model_dump(), kind.sources(), kind.stops_early and judged_by]
        found[f"train-{name}"] = Needs(values, [*own, kind.trains_in], PARSING + READING + DECIDING)
        deciding = [judged_by, settings.decision.model_dump(), name in settings.ensembles, layout]
        found[f"evaluate-{name}"] = Needs(deciding, own)
    return found


def _require_memory(name: str, settings: Params) -> None:
    model = settings.models[name]
    trainings = settings.split.folds + 1 if settings.split.folds > 1 else 1
    jobs = len(settings.seeds) * trainings
    workers = cores.workers_for(min(jobs, cores.available() + 1))  # as the last ones run
    needed, there = model.memory(settings.inputs[model.input]), psutil.virtual_memory().total
    if needed * workers > there:
        fewer = ", or set RNNLAB_CORES=1 to run one at a time" if needed <= there else ""
        raise UserError(
            f"params.yaml: models.{name} needs about {needed / 2**30:,.0f} GB for each of "
            f"{workers} trainings at a time, and this machine has {there / 2**30:,.0f} GB. Lower "
            f"its units, layers or batch_size{fewer}."
        )


TASK = Task(
    "classify",
    Params,
    metric=lambda settings: metric_of(settings.verdict.metric, settings.verdict.focus),
    public_data="IMDB",
    credit="The reviews are from the Large Movie Review Dataset (Maas et al., ACL 2011).",
    predictor="serving.predictor:Classifier",
    validation="analysis.gate:Validation",
    new_rows="analysis.new_rows:NewRows",
    stages=["split", "winner", "learning_curve"],
    needs=needs,
)
main = TASK.check
