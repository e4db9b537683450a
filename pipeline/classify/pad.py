"""Stage `pad`: turn texts into ids and cut them to length.

Padding is stored as each text's length, and written out when a batch is made.
"""

from typing import Any

import numpy as np

from pipeline import params
from pipeline.classify.data.inputs import INPUTS, load_reader, sequences
from pipeline.classify.data.settings import Recipe
from pipeline.classify.data.splits import read_folds, read_texts
from pipeline.classify.params import Params
from pipeline.files import Arrays, write_arrays, write_json
from pipeline.text.recipe import Reader
from pipeline.text.sequences import Sequences


def describe(
    reader: Reader, texts: list[str], kept: Sequences, known: np.ndarray
) -> dict[str, Any]:
    """What the recipe does to these texts, and to one short example. `known` is by id."""
    tokens = reader.uncut(texts)
    full = kept.lengths >= reader.padding.length
    example = min(range(min(len(texts), 50)), key=lambda row: abs(len(texts[row]) - 250))
    return {
        "coverage": known[tokens.ids].sum() / max(len(tokens.ids), 1),
        "texts_cut": (full & (tokens.lengths > kept.lengths)).mean(),
        "lengths": tokens.lengths.tolist(),
        "text": texts[example],
        "words": reader.decode(kept[example]),
        "ids": reader.padding.batch(kept, np.array([example]), masked=False)[0].tolist(),
    }


def known_ids(reader: Reader, recipe: Recipe, train: Sequences) -> np.ndarray:
    """With folds the scored rows made the vocabulary, so a word must have occurred beyond them."""
    known = np.arange(len(reader)) != reader.unknown
    if read_folds("validation").any() and not recipe.encode.model:
        known &= np.bincount(train.ids, minlength=len(reader)) > recipe.vocabulary.min_count
    return known


def main(name: str) -> None:
    recipe = params.load(Params).inputs[name]
    reader, arrays = load_reader(name, recipe), Arrays()
    for split in ("train", "validation", "unlabelled"):
        ids = reader(texts := read_texts(split))
        arrays |= {f"{split}_ids": ids.ids, f"{split}_lengths": ids.lengths}
        if split == "validation":
            known = known_ids(reader, recipe, sequences(arrays, "train"))
            write_json(INPUTS / name / "summary.json", describe(reader, texts, ids, known))
    write_arrays(INPUTS / name / "ids.npz", arrays)
