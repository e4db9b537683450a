"""Stage `download`: the Broad Twitter Corpus (Derczynski et al., 2016), or the user's files."""

from pipeline import params
from pipeline.errors import UserError
from pipeline.study.corpus import Corpus, Splits, read_corpus, save_corpus
from pipeline.tagging.conll import read_conll
from pipeline.tagging.params import Params
from pipeline.text import sources

URL = (
    "https://raw.githubusercontent.com/GateNLP/broad_twitter_corpus/"
    "0c45ef7b1924a6b8115bceab388781590b1b553a/train_dev_test_conll/"
)
FILES = {
    "train": ("btc.train", "2117732e744d8f1692786c7ebb919c52dadd406f082b43fe1e625a51f2cadd0f"),
    "validation": ("btc.dev", "9f7d33bcd195cecf9767357a5f1fe0ba879af6c55ebb68b8e846bff23c4e7fa5"),
    "test": ("btc.test", "3bd2387dfc98ebc9d8b77d8b9c59826262e9beadce71ce8edde272821b9c87c8"),
}


def broad_twitter_corpus(split: str) -> bytes:
    return sources.public_file(URL + FILES[split][0], FILES[split][1])


def read(corpus: Corpus) -> Splits:
    splits = read_corpus(corpus, broad_twitter_corpus, read_conll)
    if all(tag == "O" for _, tags in splits["train"] for tag in tags):
        raise UserError(f"{corpus.train} has no entity. Its last column needs tags such as B-PER.")
    return splits


def main() -> None:
    save_corpus(read(params.load(Params).corpus))
