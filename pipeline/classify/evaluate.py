"""Stage `evaluate`: one model's predictions and scores, from raw text as a user would get them."""

import time
from typing import Any

import numpy as np

from pipeline import cores, params
from pipeline.classify.data import read_column
from pipeline.classify.metrics import metrics
from pipeline.classify.params import Params
from pipeline.classify.predictor import Classifier
from pipeline.errors import run_stage
from pipeline.files import DATA, MODELS, TIMINGS, write_json
from pipeline.stages.evaluate import Evaluation
from pipeline.text.sequences import Sequences
from pipeline.training.bundle import seed_folder

MISTAKES = 5


def drivers(model: Classifier, text: str, guess: int) -> list[str]:
    """The tokens whose removal most weakens the model's belief in `guess`."""
    ids = model.reader([text])[0]
    distinct = np.unique(ids)[-400:]
    variants = Sequences.of(ids[ids != token].tolist() for token in (-1, *distinct))
    p = np.clip(model.score(variants)[:, guess], 1e-12, 1 - 1e-12)
    odds = np.log(p / (1 - p))
    losses = odds[0] - odds[1:]
    strongest = [
        n for n in np.argsort(-losses, kind="stable")[:5] if losses[n] > max(0, 0.2 * losses.max())
    ]
    return model.reader.vocabulary.decode(distinct[strongest])


def mistakes(
    model: Classifier, texts: list[str], labels: np.ndarray, found: np.ndarray
) -> list[dict[str, Any]]:
    guesses, confidence = found.argmax(axis=1), found.max(axis=1)
    worst = [n for n in np.argsort(-confidence, kind="stable").tolist() if guesses[n] != labels[n]]
    return [{"row": n, "drivers": drivers(model, texts[n], guesses[n])} for n in worst[:MISTAKES]]


def subsets(split: str, count: int) -> dict[str, np.ndarray]:
    """Test is also scored without the texts that the training file has too."""
    found = {split: np.ones(count, bool)}
    if split == "test":
        shared = np.array(read_column(DATA / "test.parquet", "shared"))
        if shared.any() and not shared.all():
            found["test_unshared"] = ~shared
    return found


def main(name: str) -> None:
    ensembles = params.load(Params).ensembles
    result = Evaluation.begin(name)
    cores.dedicate(cores.available())
    seeds = {r["weights_digest"]: r["seed"] for r in result.records}  # the baseline's are all one
    models = {key: Classifier.load(seed_folder(MODELS / name, seed)) for key, seed in seeds.items()}
    first = next(iter(models.values()))
    first.predict([""])  # load the kernels before any timing

    for split in ("validation", "test"):
        path = DATA / f"{split}.parquet"
        if not (texts := read_column(path, "text")):
            continue
        labels = np.array(read_column(path, "label"))
        parts = subsets(split, len(texts))
        began = time.process_time()
        ids = first.reader(texts)
        read = time.process_time()
        scored = {key: model.score(ids) for key, model in models.items()}
        seconds = read - began + (time.process_time() - read) / len(models)
        by_seed = {record["seed"]: scored[record["weights_digest"]] for record in result.records}

        for seed, found in by_seed.items():
            result.keep(split, found.astype(np.float32))
            result.keep(f"{split}_guesses", found.argmax(axis=1))
            for subset, rows in parts.items():
                result.add(subset, seed, metrics(labels[rows], found[rows]))
        if name in ensembles:
            mean = np.mean(list(by_seed.values()), axis=0)
            for subset, rows in parts.items():
                result.add(subset, "all", metrics(labels[rows], mean[rows]), f"{name}_ensemble")
        if split == "validation":
            result.notes["mistakes"] = mistakes(first, texts, labels, by_seed[result.seeds[0]])
            write_json(
                TIMINGS / f"evaluate-{name}.json",
                {"texts_per_second": len(texts) / max(seconds, 1e-4)},
            )
    result.save()


if __name__ == "__main__":
    run_stage(main)
