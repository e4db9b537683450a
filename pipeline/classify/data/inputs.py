"""What the `vocabulary`, `pad` and `encode` stages leave for one recipe."""

from pathlib import Path

from pipeline.classify.data import splits
from pipeline.classify.data.bulk_reader import BulkReader
from pipeline.classify.data.encoded import Encoded, Examples
from pipeline.classify.data.settings import Recipe
from pipeline.files import DATA, Arrays, read_arrays, read_json
from pipeline.text.pretrained import TokenTable
from pipeline.text.recipe import Reader
from pipeline.text.sequences import Sequences

INPUTS = Path("artifacts/inputs")


def load_reader(name: str, recipe: Recipe) -> Reader:
    """A recipe's words.json is a list of words, or else a pretrained model's tokenizer.json."""
    path = INPUTS / name / "words.json"
    if recipe.encode.model:
        from pipeline.text.pieces import PieceReader

        return PieceReader(path.read_bytes(), recipe.pad)
    return BulkReader(recipe.vocabulary, recipe.pad, read_json(path))


def sequences(arrays: Arrays, split: str) -> Sequences:
    return Sequences(arrays[f"{split}_ids"], arrays[f"{split}_lengths"])


def training_files(name: str) -> list[Path]:
    own = [INPUTS / name / file for file in ("words.json", "ids.npz", "table.npz")]
    return [
        DATA / "classes.json",
        splits.split_path("train"),
        splits.split_path("validation"),
        *own,
    ]


def load_encoded(name: str, recipe: Recipe) -> Encoded:
    ids = read_arrays(INPUTS / name / "ids.npz")
    train, validation = (
        Examples(
            splits.read_texts(split),
            sequences(ids, split),
            splits.read_labels(split),
            splits.read_groups(split),
            splits.read_folds(split),
        )
        for split in ("train", "validation")
    )
    arrays = read_arrays(INPUTS / name / "table.npz")
    table = TokenTable(**arrays) if recipe.encode.model else arrays.get("table")
    return Encoded(load_reader(name, recipe), splits.read_target(), train, validation, table)
