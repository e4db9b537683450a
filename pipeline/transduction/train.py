"""Stage `train`: one encoder-decoder, over every seed."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline import params
from pipeline.errors import run_stage
from pipeline.files import RAW, Arrays, read_json
from pipeline.nets import backend
from pipeline.stages.train import Plan, Trained, train_seeds
from pipeline.text.sequences import Sequences, count_batches, shuffled_batches
from pipeline.text.vocabulary import END, START, Vocabulary
from pipeline.training.bundle import Bundle
from pipeline.training.keras_learner import KerasLearner
from pipeline.training.loop import Batch, Course, Job, Scores, fit
from pipeline.transduction.error_rates import metrics, tally
from pipeline.transduction.network import TransductionNetwork
from pipeline.transduction.params import Pairs, Params, Recurrent
from pipeline.transduction.predictor import Transducer

Entries = list[tuple[list[str], list[list[str]]]]


def train(
    settings: Recurrent, corpus: Pairs, data: Entries, validation: Entries, job: Job
) -> Trained:
    sources, targets = zip(
        *((source, target) for source, variants in data for target in variants), strict=True
    )
    letters, sounds = Vocabulary.of(sources), Vocabulary.of(targets)
    source = letters.encode_all(sources)
    before = Sequences.of([START, *sounds.encode(target)] for target in targets)
    after = Sequences.of([*sounds.encode(target), END] for target in targets)
    config = {"model": settings.model_dump(), "longest": int(after.lengths.max())}
    config |= corpus.model_dump(include={"source_tokens", "target_tokens"})
    bundle = partial(
        Bundle, "transduction", config, {"source": letters.words, "target": sounds.words}
    )

    def batches(rng: np.random.Generator) -> Iterator[Batch]:
        for rows in shuffled_batches(after.lengths, settings.batch_size, rng):
            yield source.padded(rows), before.padded(rows), after.padded(rows)

    def validate(weights: Arrays) -> Scores:
        found = Transducer(bundle(weights)).decode([source for source, _ in validation])
        counts = tally(
            [variants for _, variants in validation], [best[0][0] if best else [] for best in found]
        )
        wrong = metrics(counts)["word_error_rate"]
        return {"validation_word_error_rate": wrong} | (
            {"watched_loss": wrong} if settings.watches else {}
        )

    backend.start(job.seed)
    learner = KerasLearner(TransductionNetwork(settings, len(letters), len(sounds)), settings)
    course = Course(count_batches(len(source), settings.batch_size), batches, validate)
    weights, progress = fit(learner, course, settings, job)
    return Trained(bundle(weights), progress, learner.engine, settings.size(weights))


def main(name: str) -> None:
    settings = params.load(Params)
    model = settings.models[name]
    files = [RAW / "train.json", RAW / "validation.json"]
    one_seed = partial(train, model, settings.corpus, *map(read_json, files))
    train_seeds(Plan("transduction", name, model.model_dump(), files, one_seed), settings)


if __name__ == "__main__":
    run_stage(main)
