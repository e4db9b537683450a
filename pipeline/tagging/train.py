"""Stage `train`: one tagger, over every seed."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline import params
from pipeline.errors import UserError, run_stage
from pipeline.files import RAW, Arrays, read_json
from pipeline.nets import backend
from pipeline.stages.train import Plan, Trained, train_seeds
from pipeline.tagging.conll import Sentence
from pipeline.tagging.entities import metrics, tally
from pipeline.tagging.features import Sentences, count_vocabularies
from pipeline.tagging.network import TaggingNetwork
from pipeline.tagging.params import Baseline, Params, Recurrent
from pipeline.tagging.predictor import Tagger
from pipeline.text.sequences import Sequences, count_batches, shuffled_batches
from pipeline.text.vocabulary import UNKNOWN, Vocabulary
from pipeline.training.bundle import Bundle
from pipeline.training.keras_learner import KerasLearner
from pipeline.training.loop import Batch, Course, Job, Progress, Scores, fit


def batches(
    settings: Recurrent, sentences: Sentences, tags: Sequences, rng: np.random.Generator
) -> Iterator[Batch]:
    for rows in shuffled_batches(tags.lengths, settings.batch_size, rng):
        index, features, letters = sentences.batch(rows)
        features[rng.random(len(features)) < settings.word_dropout, 0] = UNKNOWN
        yield index, features, letters, tags.padded(rows)


def tag_counts(sentences: Sentences, tags: Sequences, words: int, kinds: int) -> np.ndarray:
    """The baseline. A trace of the overall frequencies settles ties and unknown words."""
    counts = np.zeros((words, kinds), np.float32)
    np.add.at(counts, (sentences.features[sentences.tokens.ids, 0], tags.ids), 1)
    return counts + 0.01 * (counts.sum(axis=0) + 1) / counts.sum()


def train(
    settings: Recurrent | Baseline, data: list[Sentence], validation: list[Sentence], job: Job
) -> Trained:
    names = sorted({"O"}.union(*(tags for _, tags in data)))
    if names == ["O"]:
        raise UserError(
            "the training file has no entity. Its last column must hold tags such as B-PER."
        )
    words = count_vocabularies([tokens for tokens, _ in data])
    vocabularies = {kind: Vocabulary(values) for kind, values in words.items()}
    sizes = {kind: len(vocabulary) for kind, vocabulary in vocabularies.items()}
    sentences = Sentences([tokens for tokens, _ in data], vocabularies)
    tags = Sequences.of([names.index(tag) for tag in row] for _, row in data)
    bundle = partial(Bundle, "tagging", {"model": settings.model_dump()}, words | {"tags": names})

    def validate(weights: Arrays) -> Scores:
        guesses = Tagger(bundle(weights)).tag([tokens for tokens, _ in validation])
        f1 = metrics(tally([tags for _, tags in validation], guesses))["f1"]
        watched = isinstance(settings, Recurrent) and settings.watches
        return {"validation_f1": f1} | ({"watched_loss": 1 - f1} if watched else {})

    if isinstance(settings, Baseline):
        weights = {"counts": tag_counts(sentences, tags, sizes["word"], len(names))}
        return Trained(
            bundle(weights), Progress([validate(weights)]), "numpy", weights["counts"].size
        )
    backend.start(job.seed)
    learner = KerasLearner(TaggingNetwork(settings, sizes, len(names)), settings)
    course = Course(
        count_batches(len(data), settings.batch_size),
        partial(batches, settings, sentences, tags),
        validate,
    )
    weights, progress = fit(learner, course, settings, job)
    return Trained(bundle(weights), progress, learner.engine, settings.size(weights))


def main(name: str) -> None:
    settings = params.load(Params)
    model = settings.models[name]
    files = [RAW / "train.json", RAW / "validation.json"]
    one_seed = partial(train, model, *map(read_json, files))
    train_seeds(
        Plan("tagging", name, model.model_dump(), files, one_seed, isinstance(model, Recurrent)),
        settings,
    )


if __name__ == "__main__":
    run_stage(main)
