"""Stage `train`: one model, over every seed."""

import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline import params
from pipeline.classify import ngrams
from pipeline.classify.gradient_flow import gradient_flow
from pipeline.classify.handrolled_learner import HandRolledLearner
from pipeline.classify.inputs import Encoded, Labelled
from pipeline.classify.params import Baseline, Params, Recurrent
from pipeline.classify.scorers import scorer
from pipeline.errors import UserError, run_stage
from pipeline.files import Arrays
from pipeline.stages.train import Plan, Trained, train_seeds
from pipeline.text.sequences import Sequences, count_batches, shuffled_batches
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Batch, Course, Job, Learner, Progress, Scores, fit


def hold_out(data: Labelled, salt: int = 0) -> tuple[Labelled, Labelled]:
    """The rest of the training part, and a tenth of it. Equal texts fall on the same side."""
    chosen = np.array([zlib.crc32(ids.tobytes()) // 10**salt % 10 == 0 for ids in data.texts])
    if chosen.all() or not chosen.any():
        raise UserError("there are too few training texts to hold a tenth out. Add texts.")
    return data.select(~chosen), data.select(chosen)


def starting_table(settings: Recurrent, data: Encoded, seed: int) -> np.ndarray | None:
    """The recipe's table, plus each word's naive-Bayes log ratios along random directions."""
    if data.table is None or not settings.naive_bayes:
        return data.table
    words, dimension = data.table.shape
    present = ngrams.presence(data.train.texts, 1, np.arange(words, dtype=np.uint64))
    ratios = ngrams.log_ratios(present, data.train.labels, len(data.classes))
    ratios[np.bincount(present.indices, minlength=words) == 0] = 0
    signs = np.random.default_rng(seed).choice([-1, 1], (data.outputs, dimension))
    return data.table + (ratios @ signs * settings.naive_bayes / data.outputs**0.5).astype(
        np.float32
    )


def new_learner(settings: Recurrent, data: Encoded, seed: int) -> Learner:
    shape = len(data.reader.vocabulary), starting_table(settings, data, seed), data.outputs
    if settings.cell == "handrolled":
        return HandRolledLearner(settings, *shape, seed)
    from pipeline.classify.network import RecurrentClassifier
    from pipeline.nets import backend
    from pipeline.training.keras_learner import KerasLearner

    backend.start(seed)
    return KerasLearner(RecurrentClassifier(settings, *shape), settings)


def batches(settings: Recurrent, data: Encoded, rng: np.random.Generator) -> Iterator[Batch]:
    def padded(texts: Sequences, rows: np.ndarray) -> np.ndarray:
        if settings.word_dropout:
            ids = texts.padded(rows)
            texts = Sequences(ids[ids >= 0], texts.lengths[rows]).drop(settings.word_dropout, rng)
            rows = np.arange(len(rows))
        return data.reader.padding.batch(texts, rows, settings.masking)

    texts, labels = data.train.texts, data.train.labels
    # Where padding is read, all texts have one length and there is nothing to bucket.
    order = shuffled_batches(texts.lengths * settings.masking, settings.batch_size, rng)
    if not settings.virtual_adversarial:
        return ((padded(texts, rows), labels[rows]) for rows in order)
    spare = texts + data.unlabelled
    pairs = zip(order, shuffled_batches(spare.lengths, settings.batch_size, rng), strict=False)
    return ((padded(texts, rows), labels[rows], padded(spare, more)) for rows, more in pairs)


def measure(
    settings: Recurrent | Baseline, data: Encoded, parts: dict[str, Labelled], weights: Arrays
) -> Scores:
    predict = scorer(settings, data.reader.padding, weights)
    scores = {}
    for name, part in parts.items():
        found = predict(part.texts)
        right = found[np.arange(len(found)), part.labels]
        scores[f"{name}_loss"] = float(-np.log(np.maximum(right, 1e-15)).mean())
        scores[f"{name}_accuracy"] = float((found.argmax(axis=1) == part.labels).mean())
    return scores


def train_recurrent(settings: Recurrent, data: Encoded, job: Job) -> Trained:
    parts = {"validation": data.validation}
    if settings.watches:  # the split that is reported must pick nothing
        rest, parts["watched"] = hold_out(data.train)
        data = replace(data, train=rest)
    learner = new_learner(settings, data, job.seed)
    # A frozen table is no concern of the optimiser or the checkpoint, but the saved model needs it.
    table = starting_table(settings, data, job.seed) if settings.freeze_embedding else None
    frozen = Arrays() if table is None else {"embedding": table}
    before = gradient_flow(settings, frozen | learner.weights(), data.train.texts)
    course = Course(
        count_batches(len(data.train.texts), settings.batch_size),
        partial(batches, settings, data),
        lambda weights: measure(settings, data, parts, frozen | weights),
    )
    learnt, progress = fit(learner, course, settings, job)
    weights = frozen | learnt
    flow = {"before": before, "after": gradient_flow(settings, weights, data.train.texts)}
    bundle = _bundle(settings, data, weights)
    return Trained(
        bundle, progress, learner.engine, settings.size(weights), {"gradient_flow": flow}
    )


def train_baseline(settings: Baseline, data: Encoded, job: Job) -> Trained:
    from pipeline.classify.baseline import fit_baseline

    began = time.process_time()
    weights = fit_baseline(settings, data, job)
    progress = Progress(seconds=time.process_time() - began)
    progress.history.append(measure(settings, data, {"validation": data.validation}, weights))
    job.on_epoch(progress.history, 1)
    size = weights["head.kernel"].size + data.outputs
    return Trained(_bundle(settings, data, weights), progress, "scikit-learn", size)


def _bundle(settings: Recurrent | Baseline, data: Encoded, weights: Arrays) -> Bundle:
    sections = {"model": settings, "vocabulary": data.reader.filtering, "pad": data.reader.padding}
    config = {name: section.model_dump() for name, section in sections.items()}
    return Bundle(
        "classify",
        config,
        {"words": data.reader.vocabulary.words, "classes": data.classes},
        weights,
    )


def main(name: str) -> None:
    settings = params.load(Params)
    model = settings.models[name]
    recipe = settings.inputs[model.input]
    data = Encoded.load(model.input, recipe)
    if isinstance(model, Baseline):
        train = partial(train_baseline, model, data)
    else:
        train = partial(train_recurrent, model, data)
        data.train.texts.with_margins()  # before the workers fork, so that they share it
        if model.cell != "handrolled":
            import pipeline.classify.network  # noqa: F401  (once, before the workers fork)
    parameters = model.model_dump() | recipe.model_dump()
    plan = Plan(
        "classify",
        name,
        parameters,
        Encoded.files(model.input),
        train,
        isinstance(model, Recurrent),
    )
    train_seeds(plan, settings)


if __name__ == "__main__":
    run_stage(main)
