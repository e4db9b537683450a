"""Stage `encode`: settle how an id enters the network.

A one-hot vector times a matrix is a row of that matrix, so one-hot inputs need nothing stored.
An embedding gets its starting table here.
"""

import numpy as np

from pipeline import cores, params
from pipeline.classify.inputs import INPUTS, load_reader, sequences
from pipeline.classify.params import Params
from pipeline.errors import run_stage
from pipeline.files import read_arrays, user_file, write_arrays
from pipeline.text import vectors


def main(name: str) -> None:
    recipe = params.load(Params).inputs[name]
    settings = recipe.encode
    vocabulary = load_reader(name, recipe).vocabulary
    if settings.kind == "onehot":
        write_arrays(INPUTS / name / "table.npz", {})
        return
    cores.dedicate(1)
    table = np.random.default_rng(settings.seed).standard_normal(
        (len(vocabulary), settings.dimension), np.float32
    )
    if settings.start != "random":
        ids = read_arrays(INPUTS / name / "ids.npz")
        train = sequences(ids, "train")
        if settings.file:
            path = user_file(settings.file, f"inputs.{name}.encode.file")
            found = vectors.read(path, vocabulary, settings.dimension)
        else:
            texts = train + sequences(ids, "unlabelled")
            found = vectors.skip_gram(
                texts, settings.dimension, settings.window, settings.epochs, settings.seed
            )
        counts = np.bincount(train.ids, minlength=len(table))[list(found)] + 1
        table[list(found)] = vectors.standardise(np.array(list(found.values())), counts)
        print(f"{name}: {len(found):,} of {len(table):,} rows start from word vectors.")
    write_arrays(INPUTS / name / "table.npz", {"table": table * np.float32(settings.scale)})


if __name__ == "__main__":
    run_stage(main)
