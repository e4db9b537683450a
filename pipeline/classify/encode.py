"""Stage `encode`: settle how an id enters the network.

A one-hot vector times a matrix is a row of that matrix, so one-hot inputs need nothing stored.
An embedding gets its starting table here.
"""

import time
from typing import Any

import numpy as np

from pipeline import params
from pipeline.classify.data.inputs import INPUTS, load_reader, sequences
from pipeline.classify.data.settings import Recipe
from pipeline.classify.params import Params
from pipeline.errors import UserError
from pipeline.files import (
    file_digest,
    pack_arrays,
    read_arrays,
    user_file,
    write_arrays,
    write_bytes,
)
from pipeline.runtime import cores
from pipeline.study import costs
from pipeline.text import vectors
from pipeline.text.pretrained import TokenTable
from pipeline.text.sequences import Sequences


def starting_table(
    recipe: Recipe, reader: Any, train: Sequences, unlabelled: Sequences | None = None
) -> np.ndarray | TokenTable | None:
    settings = recipe.encode
    if settings.kind == "onehot":
        return None
    if settings.model:
        pretrained = TokenTable.of(settings.model, settings.digest)
        if pretrained.shape[0] < len(reader):
            raise UserError(
                f"{settings.model} has more tokens than its table has rows. Name another model."
            )
        return pretrained
    shape = len(reader), settings.dimension
    table = np.random.default_rng(settings.seed).standard_normal(shape, np.float32)
    if settings.start != "random":
        if settings.file:
            found = vectors.read(
                user_file(settings.file, "encode.file"), reader.vocabulary, shape[1]
            )
        else:
            from pipeline.nets.kernels.skip_gram import skip_gram

            texts = train + unlabelled if unlabelled else train
            found = skip_gram(texts, shape[1], settings.window, settings.epochs, settings.seed)
        counts = np.bincount(train.ids, minlength=len(table))[list(found)] + 1
        table[list(found)] = vectors.standardise(np.array(list(found.values())), counts)
        print(f"{len(found):,} of the table's {len(table):,} rows start from word vectors.")
    return table * np.float32(settings.scale)


def main(name: str) -> None:
    recipe, path = params.load(Params).inputs[name], INPUTS / name / "table.npz"
    if recipe.encode.kind == "onehot":
        write_arrays(path, {})
        return
    cores.dedicate(1)
    began, ids = time.process_time(), read_arrays(INPUTS / name / "ids.npz")
    texts = sequences(ids, "train"), sequences(ids, "unlabelled")
    table = starting_table(recipe, load_reader(name, recipe), *texts)
    write_bytes(
        path, table.pack() if isinstance(table, TokenTable) else pack_arrays({"table": table})
    )
    costs.note(file_digest(path), vector_seconds=round(time.process_time() - began, 2))
