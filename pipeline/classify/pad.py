"""Stage `pad`: turn texts into ids and cut them to length.

Padding is stored as each text's length, and written out when a batch is made.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline import params
from pipeline.classify.data import read_column
from pipeline.classify.inputs import INPUTS, load_reader
from pipeline.classify.params import Params
from pipeline.errors import run_stage
from pipeline.files import DATA, Arrays, write_arrays, write_json
from pipeline.text.recipe import Reader
from pipeline.text.sequences import Sequences
from pipeline.text.vocabulary import UNKNOWN


def describe(reader: Reader, texts: list[str]) -> dict[str, Any]:
    """What the recipe does to these texts, and to one short example."""

    def measure() -> Iterator[tuple[int, int, int]]:
        for tokens in map(reader.tokenize, texts):
            ids = reader.vocabulary.encode(tokens)
            yield len(tokens), len(ids), len(ids) - ids.count(UNKNOWN)

    tokens, ids, known = np.array(list(measure())).T
    example = min(texts[:50], key=lambda text: abs(len(text) - 250))
    encoded = reader([example])
    return {
        "coverage": known.sum() / max(tokens.sum(), 1),
        "texts_cut": (ids > reader.padding.length).mean(),
        "tokens_cut": np.maximum(ids - reader.padding.length, 0).sum() / max(ids.sum(), 1),
        "lengths": tokens.tolist(),
        "text": example,
        "words": reader.vocabulary.decode(encoded[0]),
        "ids": reader.padding.batch(encoded, np.array([0]), masked=False)[0].tolist(),
    }


def main(name: str) -> None:
    reader = load_reader(name, params.load(Params).inputs[name])
    arrays = Arrays()
    for part in ("train", "validation", "unlabelled"):
        path = DATA / f"{part}.parquet"
        texts: Sequences = reader(read_column(path, "text"))
        arrays |= {f"{part}_ids": texts.ids, f"{part}_lengths": texts.lengths}
        arrays[f"{part}_labels"] = np.array(read_column(path, "label"), np.int32)
    write_arrays(INPUTS / name / "ids.npz", arrays)
    write_json(
        INPUTS / name / "summary.json",
        describe(reader, read_column(DATA / "validation.parquet", "text")),
    )


if __name__ == "__main__":
    run_stage(main)
