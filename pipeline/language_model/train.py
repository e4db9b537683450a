"""Stage `train`: one language model, over every seed."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline import params
from pipeline.errors import UserError
from pipeline.files import DATA, Arrays
from pipeline.language_model.network import LanguageNetwork, shift_biases
from pipeline.language_model.params import LanguageModelSettings, Params
from pipeline.language_model.predictor import LanguageModel
from pipeline.language_model.stream import END, Lexicon, load_lexicon, load_stream, previous
from pipeline.nets import backend
from pipeline.study.corpus import early_stopping_rows
from pipeline.study.train import Trainer, train_seeds
from pipeline.training.bundle import Bundle
from pipeline.training.keras_learner import KerasLearner
from pipeline.training.loop import Batch, Run, Scores, Trained, TrainingData, fit


def merge_rare(stream: np.ndarray, size: int, below: int) -> tuple[np.ndarray, np.ndarray]:
    """The stream with one id for all rare words, and the count of each id that is left."""
    frequent = END + 1 + int((np.bincount(stream, minlength=size)[END + 1 :] >= below).sum())
    merged = np.minimum(stream, frequent)
    return merged, np.bincount(merged, minlength=min(size, frequent + 1))


def batches(
    settings: LanguageModelSettings, stream: np.ndarray, rng: np.random.Generator
) -> Iterator[Batch]:
    """The text cut into parallel streams, read left to right so that the state carries over."""
    length = len(stream) // (settings.batch_size * settings.steps) * settings.steps
    offset = rng.integers(len(stream))  # the cuts fall elsewhere in every epoch
    words, targets = (
        np.roll(part, offset)[: settings.batch_size * length].reshape(-1, length)
        for part in (previous(stream), stream)
    )
    for first in range(0, length, settings.steps):
        yield (
            words[:, first : first + settings.steps].copy(),
            targets[:, first : first + settings.steps].copy(),
        )


def train(
    settings: LanguageModelSettings,
    lexicon: Lexicon,
    stream: np.ndarray,
    validation: np.ndarray,
    run: Run,
) -> Trained:
    stream, watched = early_stopping_rows(stream, settings.stops_early, share=0.02)

    def bundle(weights: Arrays) -> Bundle:
        config = {"model": settings.model_dump(), "tokens": lexicon.tokens}
        plain = {name: np.array(x) for name, x in shift_biases(settings, weights, -1).items()}
        return Bundle("language_model", config, {"words": lexicon.vocabulary.words}, plain)

    def validate(weights: Arrays) -> Scores:
        model = LanguageModel(bundle(weights))
        parts = {"validation_loss": validation, "watched_loss": watched}
        return {
            key: float(-model.log_probabilities(x).mean()) for key, x in parts.items() if len(x)
        }

    per_batch = settings.batch_size * settings.steps
    if len(stream) < per_batch:
        raise UserError(
            f"the training text has {len(stream):,} tokens, and one batch takes {per_batch:,}. Add "
            "text, or lower batch_size and steps in params.yaml."
        )
    stream, counts = merge_rare(stream, len(lexicon), settings.rare_below)
    backend.start(run.seed, settings.engine)
    learner = KerasLearner(LanguageNetwork(settings, counts), settings)
    feed = TrainingData(len(stream) // per_batch, partial(batches, settings, stream), validate)
    weights, progress = fit(learner, feed, settings, run)
    return Trained(bundle(weights), progress, learner.engine, settings.size(weights, "recurrent"))


def main(name: str) -> None:
    settings = params.load(Params)
    model = settings.models[name]
    files = [DATA / f for f in ("lexicon.json", "train.npz", "validation.npz")]
    one_seed = partial(
        train, model, load_lexicon(), load_stream("train"), load_stream("validation")
    )
    train_seeds(Trainer(name, model.model_dump(), files, one_seed), settings)
