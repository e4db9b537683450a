"""Stage `evaluate`: give one model its calibration and decision rule, score it, and save it."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline import params
from pipeline.classify.data import splits
from pipeline.classify.data.encoded import ENSEMBLE, HELD_OUT, SEEN, reader_of
from pipeline.classify.data.inputs import INPUTS
from pipeline.classify.data.settings import Layout
from pipeline.classify.models.kind import AT_ONCE, Kind, raw_scores
from pipeline.classify.params import Params
from pipeline.classify.targets.judge import BySplit, Judge, Judgement, restoring_order
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Target
from pipeline.files import DATA, MODELS, digest, file_digest, pack_arrays, read_json, write_json
from pipeline.runtime import cores
from pipeline.study import costs
from pipeline.study.evaluate import Evaluation
from pipeline.training.bundle import Bundle


def timed_scores(kind: Kind, bundle: Bundle, texts: list[str]) -> tuple[np.ndarray, int]:
    """Raw scores, and how many texts a second one core turns into them."""
    reader, scorer = reader_of(bundle), kind.scorer(bundle)
    scorer([""], reader([""]))  # load the kernels before any timing
    began = time.process_time()
    scores = raw_scores(scorer, texts, reader(texts))
    return scores, round(len(texts) / max(time.process_time() - began, 1e-4))


def description(settings: Params, name: str, target: Target) -> dict[str, Any]:
    """What a saved model knows of its data, for `predict` and `rnnlab evaluate`."""
    shares = target.shares(splits.read_labels("train"))
    known = read_json(INPUTS / settings.models[name].input / "summary.json")["coverage"]
    return {
        "name": name,
        "layout": settings.dataset.model_dump(include=set(Layout.model_fields)),
        "verdict": settings.verdict.model_dump(include={"metric", "focus"}),
        "split": settings.dataset.model_dump(include={"group_column", "time_column"})
        | {"folds": len(np.unique(splits.read_folds("validation")))},
        "data": {"shares": shares.round(6).tolist(), "known_tokens": round(known, 6)},
    }


def finished(bundle: Bundle, judged: Judgement, described: dict[str, Any]) -> Bundle:
    """With its held-out answers, so that the gate can judge it on rows that it has learnt from."""
    bundle = judged.fit.applied_to(bundle)
    held_out = {"keys": splits.read_keys("validation"), **judged.held_out._asdict()}
    files = {SEEN: (DATA / SEEN).read_bytes(), HELD_OUT: pack_arrays(held_out)}
    return replace(bundle, config=bundle.config | described, files=bundle.files | files)


def main(name: str) -> None:
    settings, result = params.load(Params), Evaluation.begin(name)
    cores.dedicate(cores.available())
    kind, target, test = settings.models[name], splits.read_target(), splits.read_texts("test")
    judge = Judge(
        Objective.of(target, settings.verdict.metric, settings.verdict.focus),
        settings.decision,
        {split: splits.read_labels(split) for split in ["validation", "test"][: 1 + bool(test)]},
        splits.read_groups("validation"),
        splits.read_folds("validation"),
        np.array(splits.read_column(splits.split_path("test"), "shared"), bool),
    )
    described = description(settings, name, target)

    raw: list[BySplit] = []  # a model that has no seed is scored once
    for seed in result.seeds:
        bundle = Bundle.load(result.trained(seed), "classify")
        if kind.seeded or not raw:
            raw.append({"validation": result.held_out(seed)[restoring_order(judge.folds)]})
            if test:
                raw[-1]["test"], speed = timed_scores(kind, bundle, test)
            elif len(raw) == 1:
                _, speed = timed_scores(kind, bundle, splits.read_texts("validation")[:AT_ONCE])
            judged = judge(raw[-1:])
        result.save_model(seed, finished(bundle, judged, described))
        result.notes.setdefault("needs", judged.needs)  # of the seed that is shipped
        for key, values in judged.arrays.items():
            result.keep(key, values)
        for split, scores in judged.scores.items():
            result.add(split, seed, scores)
    table = file_digest(INPUTS / kind.input / "table.npz")
    costs.note(result.key, texts_per_second=speed, **costs.noted(table))

    seeds = [result.folder(seed).name for seed in result.seeds]
    saved = {"seeds": seeds, "rule": judge.fit(raw, settings.decision).rule.model_dump()}
    write_json(MODELS / name / ENSEMBLE, saved | {"digest": digest(saved)})
    if name in settings.ensembles:
        for split, scores in judge(raw).scores.items():
            result.add(split, "all", scores, f"{name}_ensemble")
    result.save()
