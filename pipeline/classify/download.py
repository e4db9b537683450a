"""Stage `download`: IMDB or the user's files, as tables of rows."""

from pipeline import params
from pipeline.classify.data import imdb
from pipeline.classify.data.own_files import read_files
from pipeline.classify.data.rows import write_rows
from pipeline.classify.params import Params
from pipeline.files import RAW, user_file


def main() -> None:
    dataset = params.load(Params).dataset
    if dataset.file:
        paths = {split: user_file(name, key) for split, (key, name) in dataset.files().items()}
        data = read_files(paths, dataset, other_columns=True)
    else:  # the test reviews are needed to take them out of the unlabelled ones
        more = ["test", "unlabelled"] if dataset.unlabelled else ["test"] if dataset.test else []
        data = imdb.load(["train", *more])
    for split in ("train", "validation", "test", "unlabelled"):
        write_rows(RAW / f"{split}.parquet", data.get(split, []))
