"""Stage `evaluate`: give one model its calibration and decision rule, and score it."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline import params
from pipeline.classify.analysis.judge import BySplit, Judge, Judgement
from pipeline.classify.analysis.metrics import shares
from pipeline.classify.analysis.objective import Objective
from pipeline.classify.data import splits
from pipeline.classify.data.inputs import INPUTS
from pipeline.classify.data.settings import Layout
from pipeline.classify.params import Params
from pipeline.classify.serving.predictor import AT_ONCE, ENSEMBLE, SEEN, Classifier
from pipeline.files import DATA, MODELS, digest, file_digest, read_json, write_json
from pipeline.runtime import cores
from pipeline.study import costs
from pipeline.study.evaluate import Evaluation
from pipeline.training.bundle import Bundle


def raw_scores(result: Evaluation, texts: dict[str, list[str]]) -> dict[str, BySplit]:
    """By the weights' digest, so that a model without seeds is scored once."""
    chunks = {
        x: [t[at : at + AT_ONCE] for at in range(0, len(t), AT_ONCE)] for x, t in texts.items()
    }
    scored, ids = {}, None
    for weights, seed in {r["weights_digest"]: r["seed"] for r in result.records}.items():
        model = Classifier.load(result.folder(seed))
        model.predict([""])  # load the kernels before any timing
        began = time.process_time()
        ids = ids or {split: list(map(model.reader, chunks[split])) for split in texts}
        scored[weights] = {
            split: np.concatenate(list(map(model.scorers[0], chunks[split], ids[split])))
            for split in texts
        }
        if len(scored) == 1:
            speed = sum(map(len, texts.values())) / max(time.process_time() - began, 1e-4)
            table = file_digest(INPUTS / model.settings.input / "table.npz")
            costs.note(result.key, texts_per_second=round(speed), **costs.noted(table))
    return scored


def description(settings: Params, name: str) -> dict[str, Any]:
    """What a saved model knows of its data, for `predict` and `rnnlab evaluate`."""
    trained = shares(splits.read_labels("train"), len(splits.read_classes()))
    known = read_json(INPUTS / settings.models[name].input / "summary.json")["coverage"]
    return {
        "name": name,
        "layout": settings.dataset.model_dump(include=set(Layout.model_fields)),
        "verdict": settings.verdict.model_dump(include={"metric", "focus"}),
        "data": {"shares": trained.round(6).tolist(), "known_tokens": round(known, 6)},
    }


def finish_seed(
    result: Evaluation, seed: int, judged: Judgement, described: dict[str, Any]
) -> None:
    (calibration,), rule = judged.fit
    bundle = Bundle.load(result.folder(seed), "classify")
    config = bundle.config | {"calibration": calibration.model_dump(), "rule": rule.model_dump()}
    files = bundle.files | {SEEN: (DATA / SEEN).read_bytes()}
    replace(bundle, config=config | described, files=files).save(result.folder(seed))
    for key, values in judged.arrays.items():
        result.keep(key, values)
    for split, scores in judged.scores.items():
        result.add(split, seed, scores)


def main(name: str) -> None:
    settings, result = params.load(Params), Evaluation.begin(name)
    cores.dedicate(cores.available())
    texts = {x: found for x in ("validation", "test") if (found := splits.read_texts(x))}
    judge = Judge(
        Objective.of(settings.verdict.metric, settings.verdict.focus, splits.read_classes()),
        settings.decision,
        {split: splits.read_labels(split) for split in texts},
        splits.read_groups("validation"),
        np.array(splits.read_column(splits.split_path("test"), "shared"), bool),
    )
    scored, described = raw_scores(result, texts), description(settings, name)
    for weights, scores in scored.items():
        judged = judge([scores])
        for record in result.records:
            if record["weights_digest"] == weights:
                finish_seed(result, record["seed"], judged, described)

    together = list(scored.values())
    seeds = [result.folder(seed).name for seed in result.seeds]
    saved = {"seeds": seeds, "rule": judge.fit(together).rule.model_dump()}
    write_json(MODELS / name / ENSEMBLE, saved | {"digest": digest(saved)})
    if name in settings.ensembles:
        for split, values in judge(together).scores.items():
            result.add(split, "all", values, f"{name}_ensemble")
    result.save()
