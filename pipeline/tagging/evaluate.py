"""Stage `evaluate`: one tagger's entity-level scores, overall and by type."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.files import RAW, read_json
from pipeline.runtime import cores
from pipeline.study.evaluate import Evaluation
from pipeline.tagging.conll import Sentence
from pipeline.tagging.entities import metrics, tally
from pipeline.tagging.predictor import Tagger

SEEN = "seen.bin"  # in a saved model: the key of each training sentence


def sentence_keys(sentences: Sequence[Sentence]) -> np.ndarray:
    """Four bytes each: enough to recognise a sentence, and too few to recover it."""
    texts = (" ".join(tokens).casefold().encode(errors="replace") for tokens, _ in sentences)
    return np.frombuffer(b"".join(hashlib.sha1(text).digest()[:4] for text in texts), "<u4")


def main(name: str) -> None:
    result = Evaluation.begin(name)
    cores.dedicate(cores.available())
    seen = np.unique(sentence_keys(read_json(RAW / "train.json"))).tobytes()
    for seed in result.seeds:
        tagger = Tagger.load(result.trained(seed))
        config, files = tagger.bundle.config | {"name": name}, tagger.bundle.files | {SEEN: seen}
        result.save_model(seed, replace(tagger.bundle, config=config, files=files))
        for split in ("validation", "test"):
            sentences, truth = zip(*read_json(RAW / f"{split}.json"), strict=True)
            guesses = tagger.tag(sentences)
            result.keep(split, counts := tally(truth, guesses))
            result.add(split, seed, metrics(counts))
            for kind in sorted({tag[2:] for tags in truth for tag in tags} - {""}):
                by_type = metrics(tally(truth, guesses, kind))
                result.add(split, seed, {f"{metric}_{kind}": x for metric, x in by_type.items()})
            result.notes.setdefault(split, [" ".join(tags) for tags in guesses])  # the first seed's
    result.save()
