"""Stage `vocabulary`: count the training part's words, and keep those that get an id."""

from pipeline import params
from pipeline.classify.data import read_column
from pipeline.classify.inputs import INPUTS
from pipeline.classify.params import Params
from pipeline.errors import UserError, run_stage
from pipeline.files import DATA, write_json
from pipeline.text.tokenizer import TOKENIZERS
from pipeline.text.vocabulary import Vocabulary, count


def main(name: str) -> None:
    settings = params.load(Params).inputs[name].vocabulary
    counts = count(map(TOKENIZERS[settings.tokens], read_column(DATA / "train.parquet", "text")))
    words = Vocabulary.rank(counts, settings.num_words, settings.min_count)
    if not (kept := len(Vocabulary(words, settings.skip_top).ids)):
        raise UserError(
            f"params.yaml: inputs.{name}.vocabulary keeps no word. Lower min_count or skip_top."
        )
    write_json(INPUTS / name / "words.json", words)
    print(f"{name}: kept {kept:,} of {len(counts):,} different tokens.")


if __name__ == "__main__":
    run_stage(main)
