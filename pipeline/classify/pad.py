"""Stage `pad`: turn texts into ids and cut them to length.

Padding is stored as each text's length, and written out when a batch is made.
"""

from typing import Any

import numpy as np

from pipeline import params
from pipeline.classify.data.inputs import INPUTS, load_reader
from pipeline.classify.data.splits import read_texts
from pipeline.classify.params import Params
from pipeline.files import Arrays, write_arrays, write_json
from pipeline.text.recipe import Reader
from pipeline.text.sequences import Sequences


def describe(reader: Reader, texts: list[str], kept: Sequences) -> dict[str, Any]:
    """What the recipe does to these texts, and to one short example."""
    tokens = reader.uncut(texts)
    full = kept.lengths >= reader.padding.length
    example = min(range(min(len(texts), 50)), key=lambda row: abs(len(texts[row]) - 250))
    return {
        "coverage": (tokens.ids != reader.unknown).sum() / max(len(tokens.ids), 1),
        "texts_cut": (full & (tokens.lengths > kept.lengths)).mean(),
        "lengths": tokens.lengths.tolist(),
        "text": texts[example],
        "words": reader.decode(kept[example]),
        "ids": reader.padding.batch(kept, np.array([example]), masked=False)[0].tolist(),
    }


def main(name: str) -> None:
    reader = load_reader(name, params.load(Params).inputs[name])
    arrays = Arrays()
    for split in ("train", "validation", "unlabelled"):
        ids = reader(texts := read_texts(split))
        arrays |= {f"{split}_ids": ids.ids, f"{split}_lengths": ids.lengths}
        if split == "validation":
            write_json(INPUTS / name / "summary.json", describe(reader, texts, ids))
    write_arrays(INPUTS / name / "ids.npz", arrays)
