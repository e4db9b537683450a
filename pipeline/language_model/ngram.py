"""Stage `ngram`: the Kneser-Ney and cache probabilities of every held-out token."""

import numpy as np

from pipeline import params
from pipeline.files import write_arrays
from pipeline.language_model.counts import KneserNey, caches
from pipeline.language_model.mixtures import NGRAMS
from pipeline.language_model.params import Params
from pipeline.language_model.stream import load_lexicon, load_stream


def main() -> None:
    settings, size = params.load(Params).ngram, len(load_lexicon())
    model = KneserNey(load_stream("train"), size, settings.order)
    found = {}
    for split in ("validation", "test"):
        stream = load_stream(split)
        found[split] = np.vstack(
            [model(stream, stream), caches(stream, stream, size, settings.cache)]
        )
    write_arrays(NGRAMS, found)
