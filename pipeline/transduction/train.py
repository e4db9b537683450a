"""Stage `train`: one encoder-decoder, over every seed."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline import params
from pipeline.files import RAW, Arrays, read_json
from pipeline.nets import backend
from pipeline.study.corpus import early_stopping_rows
from pipeline.study.train import Trainer, train_seeds
from pipeline.text.sequences import Sequences, count_batches, shuffled_batches
from pipeline.text.vocabulary import END, START, Vocabulary
from pipeline.training.bundle import Bundle
from pipeline.training.keras_learner import KerasLearner
from pipeline.training.loop import Batch, Run, Scores, Trained, TrainingData, fit
from pipeline.transduction.error_rates import metrics, tally
from pipeline.transduction.network import TransductionNetwork
from pipeline.transduction.params import Pairs, Params, TransducerSettings
from pipeline.transduction.predictor import Transducer

Entries = list[tuple[list[str], list[list[str]]]]


def train(
    settings: TransducerSettings, corpus: Pairs, data: Entries, validation: Entries, run: Run
) -> Trained:
    data, watched = early_stopping_rows(data, settings.stops_early)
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
        model = Transducer(bundle(weights))

        def wrong(part: Entries) -> float:
            found = model.decode([source for source, _ in part])
            guesses = [best[0][0] if best else [] for best in found]
            return metrics(tally([variants for _, variants in part], guesses))["word_error_rate"]

        scores = {"validation_word_error_rate": wrong(validation)}
        return scores | ({"watched_loss": wrong(watched)} if watched else {})

    backend.start(run.seed, settings.engine)
    learner = KerasLearner(TransductionNetwork(settings, len(letters), len(sounds)), settings)
    feed = TrainingData(count_batches(len(source), settings.batch_size), batches, validate)
    weights, progress = fit(learner, feed, settings, run)
    return Trained(
        bundle(weights), progress, learner.engine, settings.size(weights, "encoder", "decoder")
    )


def main(name: str) -> None:
    settings = params.load(Params)
    model = settings.models[name]
    files = [RAW / "train.json", RAW / "validation.json"]
    one_seed = partial(train, model, settings.corpus, *map(read_json, files))
    train_seeds(Trainer(name, model.model_dump(), files, one_seed), settings)
