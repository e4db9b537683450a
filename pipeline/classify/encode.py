"""Stage `encode`: settle how an id enters the network.

A one-hot vector times a matrix is a row of that matrix, so one-hot inputs need nothing stored.
An embedding gets its starting table here.
"""

import time

import numpy as np

from pipeline import params
from pipeline.classify.data.inputs import INPUTS, load_reader, sequences
from pipeline.classify.data.settings import Recipe
from pipeline.classify.params import Params
from pipeline.errors import UserError
from pipeline.files import file_digest, read_arrays, read_json, user_file, write_arrays, write_bytes
from pipeline.runtime import cores
from pipeline.study import costs
from pipeline.text import vectors
from pipeline.text.pretrained import TokenTable
from pipeline.text.vocabulary import Vocabulary


def starting_table(name: str, recipe: Recipe) -> np.ndarray:
    settings = recipe.encode
    vocabulary = Vocabulary(read_json(INPUTS / name / "words.json"), recipe.vocabulary.skip_top)
    shape = len(vocabulary), settings.dimension
    table = np.random.default_rng(settings.seed).standard_normal(shape, np.float32)
    if settings.start != "random":
        ids = read_arrays(INPUTS / name / "ids.npz")
        train = sequences(ids, "train")
        if settings.file:
            path = user_file(settings.file, f"inputs.{name}.encode.file")
            found = vectors.read(path, vocabulary, settings.dimension)
        else:
            from pipeline.nets.kernels.skip_gram import skip_gram

            texts = train + sequences(ids, "unlabelled")
            found = skip_gram(texts, shape[1], settings.window, settings.epochs, settings.seed)
        counts = np.bincount(train.ids, minlength=len(table))[list(found)] + 1
        table[list(found)] = vectors.standardise(np.array(list(found.values())), counts)
        print(f"{name}: {len(found):,} of {len(table):,} rows start from word vectors.")
    return table * np.float32(settings.scale)


def main(name: str) -> None:
    recipe, target = params.load(Params).inputs[name], INPUTS / name / "table.npz"
    if recipe.encode.kind == "onehot":
        write_arrays(target, {})
        return
    cores.dedicate(1)
    began = time.process_time()
    if model := recipe.encode.model:
        table = TokenTable.of(model)
        if table.shape[0] < len(load_reader(name, recipe)):
            raise UserError(f"{model} has more tokens than its table has rows. Name another model.")
        write_bytes(target, table.pack())
    else:
        write_arrays(target, {"table": starting_table(name, recipe)})
    costs.note(file_digest(target), vector_seconds=round(time.process_time() - began, 2))
