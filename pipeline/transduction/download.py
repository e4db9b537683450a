"""Stage `download`: CMUdict or the user's pairs, with a source's variants in one split."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from pipeline import params
from pipeline.errors import UserError
from pipeline.files import user_file
from pipeline.study.corpus import Splits, save_corpus
from pipeline.text import sources
from pipeline.text.decoding import read_lines
from pipeline.text.tables import read_table
from pipeline.text.tokenizer import TOKENIZERS
from pipeline.transduction.params import LONGEST, Pairs, Params

URL = "https://raw.githubusercontent.com/cmusphinx/cmudict/0f8072f814306c5ee4fbf992ed853601b12c01f9/cmudict.dict"
SHA256 = "81917843c7f44ce2b094ac63873c2c7a4cf802040792c455ba3ca406891c3d22"
Located = Iterator[tuple[str, list[str]]]  # where a pair stands, and its fields


def split_lines(name: str, lines: Iterable[str]) -> Located:
    """At a tab; in a .csv at a comma; otherwise as CMUdict is, at the first space."""
    for number, line in enumerate(lines, 1):
        if "\t" in line:
            fields = line.rstrip().split("\t")
        elif name.lower().endswith(".csv"):
            fields = next(csv.reader([line]), [])
        else:
            fields = re.sub(r"(^|\s)#.*|^;;;.*|(?<=\S)\(\d+\)(?=\s)", "", line).split(None, 1)
        if any(map(str.strip, fields)):
            yield f"{name}, line {number}", fields


def read_pairs(corpus: Pairs) -> Located:
    if not corpus.file:
        return split_lines("cmudict.dict", sources.public_file(URL, SHA256).decode().split("\n"))
    path = user_file(corpus.file, "corpus.file")
    if not corpus.columns:
        return split_lines(corpus.file, read_lines(path, corpus.encoding))
    table = read_table(path, corpus.columns, corpus.encoding)
    return (
        (f"{corpus.file}, data row {n}", [row[c] for c in table.columns])
        for n, row in table.numbered
    )


def group(corpus: Pairs, pairs: Located) -> list[tuple[list[str], list[list[str]]]]:
    """Each source's tokens, and the tokens of all its different targets."""
    variants: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for place, fields in pairs:
        source = TOKENIZERS[corpus.source_tokens](fields[0])
        target = TOKENIZERS[corpus.target_tokens](fields[-1])
        if len(fields) != 2 or not source or not target:
            raise UserError(
                f"{place}: expected a source and a target, and found {fields[:4]}. Fix the "
                "line; for a table with a header, set corpus.columns."
            )
        if max(len(source), len(target)) > LONGEST:
            raise UserError(f"{place}: over {LONGEST} tokens, the limit. Shorten or remove it.")
        if not corpus.stress:  # ARPAbet writes stress as a digit after a vowel
            target = [re.sub(r"^([AEIOU][A-Z])[012]$", r"\1", token) for token in target]
        if target not in variants[tuple(source)]:
            variants[tuple(source)].append(target)
    return [(list(source), targets) for source, targets in sorted(variants.items())]


def read(corpus: Pairs) -> Splits:
    words = group(corpus, read_pairs(corpus))
    if len(words) < 10:
        raise UserError(f"{corpus.file} has {len(words)} different sources. It needs ten or more.")
    words = [words[n] for n in np.random.default_rng(corpus.seed).permutation(len(words))]
    test, validation = (min(size, len(words) // 10) for size in (corpus.test, corpus.validation))
    held = test + validation
    return {"test": words[:test], "validation": words[test:held], "train": words[held:]}


def main() -> None:
    save_corpus(read(params.load(Params).corpus))
