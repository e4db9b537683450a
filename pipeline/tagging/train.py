"""Stage `train`: one tagger, over every seed."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline import params
from pipeline.errors import UserError
from pipeline.files import RAW, Arrays, read_json
from pipeline.nets import backend
from pipeline.study.corpus import early_stopping_rows
from pipeline.study.train import Trainer, train_seeds
from pipeline.tagging.conll import Sentence
from pipeline.tagging.entities import metrics, tally
from pipeline.tagging.features import PieceVectors, Sentences, count_vocabularies
from pipeline.tagging.network import TaggingNetwork
from pipeline.tagging.params import FrequentTags, Params, TaggerSettings
from pipeline.tagging.predictor import Tagger
from pipeline.text import pretrained
from pipeline.text.sequences import Sequences, count_batches, shuffled_batches
from pipeline.text.vocabulary import UNKNOWN, Vocabulary
from pipeline.training.bundle import Bundle
from pipeline.training.keras_learner import KerasLearner
from pipeline.training.loop import Batch, Progress, Run, Scores, Trained, TrainingData, fit


def batches(
    settings: TaggerSettings, sentences: Sentences, tags: Sequences, rng: np.random.Generator
) -> Iterator[Batch]:
    for rows in shuffled_batches(tags.lengths, settings.batch_size, rng):
        index, features, letters, vectors = sentences.batch(rows)
        features[rng.random(len(features)) < settings.word_dropout, 0] = UNKNOWN
        yield index, features, letters, vectors, tags.padded(rows)


def tag_counts(sentences: Sentences, tags: Sequences, words: int, kinds: int) -> np.ndarray:
    """The baseline. A trace of the overall frequencies settles ties and unknown words."""
    counts = np.zeros((words, kinds), np.float32)
    np.add.at(counts, (sentences.features[sentences.tokens.ids, 0], tags.ids), 1)
    return counts + 0.01 * (counts.sum(axis=0) + 1) / counts.sum()


def train(
    settings: TaggerSettings | FrequentTags,
    data: list[Sentence],
    validation: list[Sentence],
    run: Run,
    files: dict[str, bytes] | None = None,
) -> Trained:
    """`files` are those of a pretrained table."""
    is_network = isinstance(settings, TaggerSettings)
    files = files if files and is_network else {}
    data, watched = early_stopping_rows(
        data, isinstance(settings, TaggerSettings) and settings.stops_early
    )
    names = sorted({"O"}.union(*(tags for _, tags in data)))
    if names == ["O"]:
        raise UserError(
            "the training file has no entity. Its last column must hold tags such as B-PER."
        )
    words = count_vocabularies([tokens for tokens, _ in data])
    vocabularies = {kind: Vocabulary(values) for kind, values in words.items()}
    sizes = {kind: len(vocabulary) for kind, vocabulary in vocabularies.items()}
    vectors = PieceVectors(files) if files else None
    sentences = Sentences([tokens for tokens, _ in data], vocabularies, vectors)
    tags = Sequences.of([names.index(tag) for tag in row] for _, row in data)
    bundle = partial(
        Bundle, "tagging", {"model": settings.model_dump()}, words | {"tags": names}, files=files
    )

    def validate(weights: Arrays) -> Scores:
        tagger = Tagger(bundle(weights))

        def f1(part: list[Sentence]) -> float:
            guesses = tagger.tag([tokens for tokens, _ in part])
            return metrics(tally([tags for _, tags in part], guesses))["f1"]

        return {"validation_f1": f1(validation)} | (
            {"watched_loss": 1 - f1(watched)} if watched else {}
        )

    if isinstance(settings, FrequentTags):
        weights = {"counts": tag_counts(sentences, tags, sizes["word"], len(names))}
        return Trained(
            bundle(weights), Progress([validate(weights)]), "numpy", weights["counts"].size
        )
    backend.start(run.seed, settings.engine)
    learner = KerasLearner(
        TaggingNetwork(settings, sizes, len(names), vectors.width if vectors else 0), settings
    )
    feed = TrainingData(
        count_batches(len(data), settings.batch_size),
        partial(batches, settings, sentences, tags),
        validate,
    )
    weights, progress = fit(learner, feed, settings, run)
    return Trained(bundle(weights), progress, learner.engine, settings.size(weights, "recurrent"))


def main(name: str) -> None:
    settings = params.load(Params)
    model = settings.models[name]
    files = [RAW / "train.json", RAW / "validation.json"]
    table, parameters = {}, model.model_dump()
    if name_on_hub := settings.encode.model:
        table[pretrained.TOKENIZER] = pretrained.read_tokenizer(name_on_hub, settings.encode.digest)
        table[pretrained.TABLE] = pretrained.TokenTable.of(
            name_on_hub, settings.encode.digest
        ).pack()
        parameters["encode"] = settings.encode.model_dump()
    one_seed = partial(train, model, read_json(files[0]), read_json(files[1]), files=table)
    train_seeds(
        Trainer(name, parameters, files, one_seed, isinstance(model, TaggerSettings)),
        settings,
    )
