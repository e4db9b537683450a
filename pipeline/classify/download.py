"""Stage `download`: IMDB or the user's files, as tables of label names and texts."""

from pipeline import params
from pipeline.classify import imdb
from pipeline.classify.data import write_columns
from pipeline.classify.own_data import read_labelled
from pipeline.classify.params import Dataset, Params
from pipeline.errors import run_stage
from pipeline.files import RAW, user_file


def read(dataset: Dataset) -> imdb.Splits:
    if dataset.file:
        names = {"train": ("file", dataset.file), "test": ("test_file", dataset.test_file)}
        return {
            split: read_labelled(user_file(name, f"dataset.{key}"), dataset)
            for split, (key, name) in names.items()
            if name
        }
    # The test reviews are needed to take them out of the unlabelled ones.
    more = ["test", "unlabelled"] if dataset.unlabelled else ["test"] if dataset.test else []
    return imdb.load(["train", *more])


def main() -> None:
    data = read(params.load(Params).dataset)
    for split in imdb.ROWS:
        rows = data.get(split, [])
        columns = {"name": [name for name, _ in rows], "text": [text for _, text in rows]}
        write_columns(RAW / f"{split}.parquet", columns)


if __name__ == "__main__":
    run_stage(main)
