"""What `init` chooses by looking at the data: the metric, and pretrained vectors or none."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import regex

from pipeline.classify.data.preparing import Prepared
from pipeline.errors import UserError
from pipeline.text import pretrained
from pipeline.text.recipe import Padding

UNEVEN = 3  # the commonest class has at least this many times the rows of the rarest
SAMPLE = 2000  # texts
# The default model has over 90% of everyday English words whole, and half of German or Spanish.
WHOLE_WORDS = 0.68


def metric_for(data: Prepared) -> str:
    counts = Counter(name for item in data.splits["train"] for name in item.classes).values()
    if data.summary["several"]:
        print("Rows have several labels, so the metric is macro_f1. --metric names another.")
    elif max(counts) >= UNEVEN * min(counts):
        print(
            f"The classes are uneven ({min(counts):,} to {max(counts):,} rows), so the metric is "
            "macro_f1. --metric names another."
        )
    else:
        return "accuracy"
    return "macro_f1"


def table_for(texts: Sequence[str] | None) -> dict[str, Any] | None:
    """The `encode` section for the default table, if it can be had and suits the texts."""
    model, instead = pretrained.DEFAULT_MODEL, "so the networks will learn from scratch"
    sample = " ".join(text[:2000] for text in (texts or [])[:: len(texts or []) // SAMPLE + 1])
    # Links, handles and hashtags are of no language.
    words = regex.findall(r"\p{L}{2,}", regex.sub(r"https?://\S+|[@#]\w+", " ", sample))
    foreign = f"The texts do not look like English, which {model} is for, {instead}."
    if texts and len(regex.findall(r"\p{Latin}", sample)) <= 0.8 * len(
        regex.findall(r"\p{L}", sample)
    ):
        print(foreign)
        return None
    try:
        if texts and _share_whole(words, model) < WHOLE_WORDS:
            print(foreign)
            return None
        print(
            f"The networks will read the token table of {model}. It is downloaded once "
            f"({pretrained.DEFAULT_MEGABYTES} MB); --no-pretrained does without."
        )
        return {"start": "pretrained", "model": model, "digest": pretrained.content_digest(model)}
    except UserError as error:
        print(f"No pretrained table can be had, {instead}. ({error})")
        return None


def _share_whole(words: Sequence[str], model: str) -> float:
    from pipeline.text.pieces import PieceReader

    reader = PieceReader(pretrained.fetch(model, pretrained.TOKENIZER).read_bytes(), Padding())
    pieces = reader.uncut(words)
    whole = pieces.ids[pieces.starts[pieces.lengths == 1]] != reader.unknown
    return float(whole.sum() / max(len(words), 1))
