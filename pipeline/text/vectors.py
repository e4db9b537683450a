"""Word vectors, by token id: read from a GloVe or word2vec text file, or trained."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pipeline.errors import UserError
from pipeline.text.decoding import read_lines
from pipeline.text.sequences import Sequences
from pipeline.text.vocabulary import Vocabulary


def read(path: Path, vocabulary: Vocabulary, dimension: int) -> dict[int, np.ndarray]:
    """A word that the file has only with capitals takes that entry."""
    found: dict[int, np.ndarray] = {}
    width = 0
    for number, line in enumerate(
        tqdm(read_lines(path), unit=" words", disable=None, leave=False), 1
    ):
        word, *rest = line.split(None, 1) or [""]
        if not rest or (
            not width and word.isdigit() and rest[0].strip().isdigit() and dimension > 1
        ):
            continue  # a blank line, or word2vec's header
        if not width and (width := len(rest[0].split())) != dimension:
            raise UserError(
                f"{path} has vectors of {width} numbers. Set encode.dimension to {width}."
            )
        token = vocabulary.ids.get(word) or vocabulary.ids.get(word.lower())
        if token is None or (token in found and word not in vocabulary.ids):
            continue
        if len(numbers := rest[0].split()) > dimension:
            continue  # a phrase that begins with this word
        try:
            found[token] = np.asarray_chkfinite(numbers, np.float32).reshape(dimension)
        except ValueError:
            raise UserError(
                f"{path}, line {number}: expected a word and {dimension} numbers. Mend it."
            ) from None
    if len(found) < 2:
        raise UserError(
            f"{path} holds hardly a word of the vocabulary. Use vectors for this language."
        )
    return found


def skip_gram(
    texts: Sequences, dimension: int, window: int, epochs: int, seed: int
) -> dict[int, np.ndarray]:
    from gensim.models import Word2Vec

    class Corpus:
        def __iter__(self) -> Iterator[list[int]]:
            bar = tqdm(texts, "word vectors", len(texts), leave=False, disable=None)
            return (ids.tolist() for ids in bar)

    # With more workers than one, the result depends on how their threads happen to interleave.
    model = Word2Vec(
        Corpus(),
        vector_size=dimension,
        window=window,
        epochs=epochs,
        seed=seed,
        sg=1,
        sample=1e-4,
        min_count=1,
        workers=1,
    )
    return dict(zip(model.wv.index_to_key, model.wv.vectors, strict=True))


def standardise(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give each feature mean 0 and deviation 1 over running text."""
    centred = rows - np.average(rows, 0, counts)
    return centred / np.sqrt(np.average(centred**2, 0, counts) + 1e-12)
