"""The commands that use the studies' models: `generate`, `score`, `tag` and `transduce`."""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pipeline.commands.options import Encoding, Texts, print_rows, use_all_cores
from pipeline.errors import UserError

Model = Annotated[
    str | None, Option(help="A model's name or folder.  [default: the last run's winner]")
]
Lines = Annotated[Path | None, Option("--input", help="A file with a text a line.")]


def _model(name: str | None, study: str) -> Any:
    from pipeline.production.choosing import open_model
    from pipeline.study.task import Task

    use_all_cores()
    return open_model(Task.named(study), name).model


def _texts(given: list[str] | None, file: Path | None, encoding: str) -> Iterator[list[str]]:
    """The arguments or the file's lines, some at a time."""
    from pipeline.text.decoding import read_lines
    from pipeline.text.sequences import chunks

    if bool(given) == bool(file):
        raise UserError("give either texts or --input FILE.")
    texts = (
        (line.rstrip("\n") for line in read_lines(file, encoding)) if file else iter(given or [])
    )
    return chunks(texts, 2048)


def generate(
    prompt: Annotated[str, Argument(show_default=False)] = "",
    model: Model = None,
    seed: Annotated[int, Option(min=0)] = 0,
    temperature: Annotated[
        float, Option(min=0, max=100, help="0 always takes the likeliest token.")
    ] = 1.0,
    top_k: Annotated[
        int, Option(min=0, help="Draw from this many likeliest tokens; 0 means all.")
    ] = 0,
    count: Annotated[int, Option(min=1)] = 1,
    max_tokens: Annotated[int, Option(min=1)] = 200,
) -> None:
    """Sample sentences from a language model."""
    samples = _model(model, "language_model").generate(prompt, seed, temperature, top_k, max_tokens)
    print_rows([sample] for sample in itertools.islice(samples, count))


def score(
    sentences: Texts = None,
    model: Model = None,
    file: Lines = None,
    following: Annotated[
        int, Option("--next", min=0, help="List this many likeliest next tokens instead.")
    ] = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each sentence's log-probability and token count."""
    network = _model(model, "language_model")
    for chunk in _texts(sentences, file, encoding):
        if following:
            print_rows(
                (f"{p:.4f}", text, word)
                for text in chunk
                for word, p in network.likeliest(text, following)
            )
        else:
            print_rows(
                (f"{log_p:.3f}", count, text)
                for text, (log_p, count) in zip(chunk, network.score(chunk), strict=True)
            )


def tag(
    texts: Texts = None, model: Model = None, file: Lines = None, encoding: Encoding = "utf-8"
) -> None:
    """Print each text's entities, as a line of JSON."""
    tagger = _model(model, "tagging")
    for chunk in _texts(texts, file, encoding):
        print_rows([json.dumps(found, ensure_ascii=False)] for found in tagger.find(chunk))


def transduce(
    words: Texts = None,
    model: Model = None,
    file: Lines = None,
    beam: Annotated[int, Option(min=1, max=256)] = 5,
    best: Annotated[int, Option(min=1, max=256, help="How many outputs to print for each.")] = 3,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each word's best outputs and their probabilities."""
    network = _model(model, "transduction")
    for chunk in _texts(words, file, encoding):
        chunk = [word.strip() for word in chunk if word.strip()]
        decoded = network.decode([network.tokenize(word) for word in chunk], max(beam, best))
        for word, found in zip(chunk, decoded, strict=True):
            print_rows(
                (word, network.spell(tokens), f"{math.exp(log_p):.4f}")
                for tokens, log_p in found[:best]
            )
