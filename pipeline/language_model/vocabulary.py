"""Stage `vocabulary`: count the training text's tokens, and turn each split into a stream."""

from pipeline import params
from pipeline.files import DATA, RAW, read_json, write_arrays, write_json
from pipeline.language_model.params import Params
from pipeline.language_model.stream import Lexicon
from pipeline.study.corpus import SPLITS
from pipeline.text.tokenizer import TOKENIZERS
from pipeline.text.vocabulary import MARKS, UNKNOWN, Vocabulary, count, countable


def main() -> None:
    settings = params.load(Params).vocabulary
    texts = countable(read_json(RAW / "train.json"), settings.tokens)
    counts = count(map(TOKENIZERS[settings.tokens], texts))
    del counts[MARKS[UNKNOWN]]  # prepared corpora have written the unknown token out already
    words = Vocabulary.rank(counts, settings.num_words, settings.min_count)
    lexicon = Lexicon(settings.tokens, words)
    write_json(DATA / "lexicon.json", {"tokens": settings.tokens, "words": words})
    for split in SPLITS:
        stream = lexicon.encode(read_json(RAW / f"{split}.json"))
        write_arrays(DATA / f"{split}.npz", {"stream": stream})
        print(f"{split}: {len(stream):,} tokens of {len(lexicon):,} kinds.")
