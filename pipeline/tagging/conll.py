"""CoNLL-style files: a token a line with its tag last, and a blank line after a sentence."""

import re
from collections.abc import Iterable

from pipeline.errors import UserError
from pipeline.tagging.entities import entities, to_tags

Sentence = tuple[list[str], list[str]]  # tokens and tags
TAG = re.compile(r"O|[BIESLU]-\S+", re.IGNORECASE)


def read_conll(name: str, lines: Iterable[str]) -> list[Sentence]:
    """IOB1, BIOES and BILOU tags all become BIO."""
    sentences: list[Sentence] = [([], [])]
    for number, line in enumerate(lines, 1):
        # Between tabs, a token may be empty or hold a space.
        fields = line.rstrip().split("\t") if "\t" in line else line.split()
        if not line.strip() or fields[0] == "-DOCSTART-":
            sentences.append(([], []))
        elif len(fields) > 1 and TAG.fullmatch(tag := fields[-1].strip()):
            sentences[-1][0].append(fields[0])
            sentences[-1][1].append(tag.upper())
        elif not (line.startswith("# ") and not sentences[-1][0]):  # a comment above a sentence
            raise UserError(
                f"{name}, line {number}: expected a token and then a tag such as O, B-PER or "
                f"I-PER, and found {line.strip()[:60]!r}. Fix or remove the line."
            )
    return [(tokens, to_tags(entities(tags), len(tags))) for tokens, tags in sentences if tokens]
