"""Word vectors, by token id: read from a GloVe or word2vec text file."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from pipeline.errors import UserError
from pipeline.text.decoding import read_lines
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
                f"{path}, line {number}: expected a word and {dimension} numbers. Fix it."
            ) from None
    if len(found) < 2:
        raise UserError(
            f"{path} holds hardly a word of the vocabulary. Use vectors for this language."
        )
    return found


def standardise(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give each feature mean 0 and deviation 1 over running text."""
    centred = rows - np.average(rows, 0, counts)
    return centred / np.sqrt(np.average(centred**2, 0, counts) + 1e-12)
