"""CoNLL-style files: a token a line with its tag last, and a blank line after a sentence."""

import itertools
import re
from collections.abc import Iterable

from pipeline.errors import UserError
from pipeline.tagging.entities import entities, to_tags

Sentence = tuple[list[str], list[str]]  # tokens and tags
Lines = list[list[str]]  # the fields of a sentence's lines
TAG = re.compile(r"O|[BIESLU]-\S+", re.IGNORECASE)
POSITION = re.compile(r"[a-z]?\d+([-._:]\d+)*")  # as in 7, 2-7 or s2_7
COMMENT = re.compile(r"#\s*[\w. ]+ = ")
SAMPLE = 200  # sentences
FORM = "a token and then a tag such as O, B-PER or I-PER"


def read_conll(name: str, lines: Iterable[str]) -> list[Sentence]:
    """IOB1, BIOES and BILOU tags all become BIO."""
    sentences = _sentences(name, lines)
    column = _token_column(name, sentences[:SAMPLE]) if sentences else 0
    found = []
    for sentence in sentences:
        if short := [fields for fields in sentence if len(fields) < column + 2]:
            raise UserError(f"{name}: the line {' '.join(short[0])[:60]!r} lacks a column. Fix it.")
        tags = [fields[-1].strip().upper() for fields in sentence]
        found.append(([fields[column] for fields in sentence], to_tags(entities(tags), len(tags))))
    return found


def _sentences(name: str, lines: Iterable[str]) -> list[Lines]:
    sentences: list[Lines] = [[]]
    for number, line in enumerate(lines, 1):
        # Between tabs, a token may be empty or hold a space.
        fields = line.rstrip().split("\t") if "\t" in line else line.split()
        tagged = len(fields) > 1 and TAG.fullmatch(fields[-1].strip())
        if not line.strip() or fields[0] == "-DOCSTART-":
            sentences.append([])
        elif tagged and not COMMENT.match(line):
            sentences[-1].append(fields)
        elif sentences[-1] or not (fields[0] == "#" or COMMENT.match(line)):
            raise UserError(f"{name}, line {number}: {_fault(line, fields)}")
    return [sentence for sentence in sentences if sentence]


def _fault(line: str, fields: list[str]) -> str:
    if line.startswith(('{"', "[{")) or line.strip() in ("[", "{"):
        return f"this is JSON. Export it as CoNLL: on each line {FORM}."
    if len(fields) == 10 and POSITION.fullmatch(fields[0]):
        return f"this is CoNLL-U, whose last column names no entities. Each line needs {FORM}."
    return f"expected {FORM}, and found {line.strip()[:60]!r}. Fix or remove the line."


def _token_column(name: str, sentences: list[Lines]) -> int:
    """The first column that neither numbers the lines nor names their sentence or document."""
    lines = [fields for sentence in sentences for fields in sentence]
    width = min(map(len, lines))
    for column in range(width - 1):
        cells = [fields[column].strip() for fields in lines]
        steps = [
            (above[column], below[column])
            for sentence in sentences
            for above, below in itertools.pairwise(sentence)
        ]
        counts_up = sum(_follows(*step) for step in steps) > len(steps) / 2
        constant = bool(steps) and all(above == below for above, below in steps)
        if counts_up or (column < width - 2 and (constant or all(map(POSITION.fullmatch, cells)))):
            continue
        if column and column < width - 2 and all(TAG.fullmatch(x[-2].strip()) for x in lines):
            raise UserError(f"{name} has two columns of tags. Keep the one to learn, as the last.")
        return column
    raise UserError(f"{name} has numbers where its tokens should be. Each line needs {FORM}.")


def _follows(above: str, below: str) -> bool:
    return above.isdecimal() and len(above) < 10 and below == str(int(above) + 1)
