"""An input recipe as a `tokenizer.json`, which the `tokenizers` library reads in any language.

Sets of characters are spelled out from Python's tables, because the library's regex engines have
their own ideas of a letter and of white space. Two things cannot be matched. The library refuses a
lone surrogate. And it normalizes and lower-cases by its own version of Unicode, so it may differ
on a character that was added or changed between the two versions.
"""

import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import regex

from pipeline.text.recipe import Filtering, Padding
from pipeline.text.tokenizer import _BY_CHARACTER, _MIXED, _PUNCTUATION
from pipeline.text.vocabulary import PAD, UNKNOWN, Vocabulary

Step = dict[str, Any]
Rule = tuple[list[Step], str]  # the normalizers, and the pattern of one token

# No rule makes a token of a space and more, so no text can spell these, as it can "<pad>".
PAD_TOKEN, UNKNOWN_TOKEN = "<no word>", "<unknown word>"
_CASED, _IGNORED = r"[\p{Cased}&&\P{Case_Ignorable}]", r"\p{Case_Ignorable}"
_FINAL_SIGMA = rf"\x{{3a3}}(?<={_CASED}{_IGNORED}*\x{{3a3}})(?!{_IGNORED}*{_CASED})"


def as_json(filtering: Filtering, padding: Padding, words: Sequence[str]) -> dict[str, Any]:
    """The file's contents in format 1.0, which `tokenizers` reads before and after its 1.0.

    Unknown words are dropped before a text is cut, and a tokenizer cannot drop them. So with
    `unknown: drop` it does neither, and leaves both to the graph.
    """
    ids = Vocabulary(words, filtering.skip_top).ids
    rules = {"mixed": _mixed, "words": _words, "characters": _characters, "spaces": _spaces}
    normalizers, token = rules[filtering.tokens](set("".join(ids)))
    truncation = {
        "direction": "Left" if padding.cut == "front" else "Right",
        "max_length": padding.length,
        "strategy": "LongestFirst",
        "stride": 0,
    }
    return {
        "version": "1.0",
        "truncation": truncation if filtering.unknown == "mark" else None,
        "padding": {
            "strategy": "BatchLongest",
            "direction": "Right",
            "pad_to_multiple_of": None,
            "pad_id": PAD,
            "pad_type_id": 0,
            "pad_token": PAD_TOKEN,
        },
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": normalizers} if normalizers else None,
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": token},
            "behavior": "Removed",
            "invert": True,
        },
        "post_processor": None,
        "decoder": None,
        "model": {
            "type": "WordLevel",
            "vocab": {PAD_TOKEN: PAD, UNKNOWN_TOKEN: UNKNOWN}
            | {word: n for word, n in ids.items() if not re.search("[\ud800-\udfff]", word)},
            "unk_token": UNKNOWN_TOKEN,
        },
    }


def _mixed(alphabet: set[str]) -> Rule:
    # Each replacement is a pass over the text. One that can neither make nor spoil a known word
    # is left out: it turns letters into letters, so the token is unknown either way.
    folds = [
        _replace(char, char.casefold())
        for char in _unfolded()
        if char in alphabet or alphabet.issuperset(char.casefold())
    ]
    letter = _ranges(regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_BY_CHARACTER}]+", regex.V1))
    space = _ranges(regex.compile(r"\s+"))
    token = _MIXED.replace(r"\S", "[^{space}]").format(letter=f"[{letter}]", space=space)
    return [{"type": "NFKC"}, {"type": "Lowercase"}, *folds, _replace("\u2019", "'")], token


def _words(alphabet: set[str]) -> Rule:
    # Python lower-cases a capital sigma by its place in the word, and the library does not.
    sigmas = [_replace(_FINAL_SIGMA, "\u03c2", "Regex"), _replace("\u03a3", "\u03c3")]
    steps = [] if alphabet.isdisjoint("\u03c2\u03c3") else sigmas
    between = "".join(map(_escaped, _PUNCTUATION + b" "))
    return [*steps, {"type": "Lowercase"}], f"[^{between}]+"


def _characters(alphabet: set[str]) -> Rule:
    one_space = _replace(f"[{_white_space()}]+", " ", "Regex")
    strip = {"type": "Strip", "strip_left": True, "strip_right": True}
    return [{"type": "NFC"}, one_space, strip], "."


def _spaces(alphabet: set[str]) -> Rule:
    return [], f"[^{_white_space()}]+"


def _replace(pattern: str, content: str, kind: str = "String") -> Step:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


@cache
def _every_character() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))


@cache
def _unfolded() -> list[str]:
    """What lower-casing leaves for case folding to do, such as ß."""
    return [char for char in _every_character() if char.casefold() != char == char.lower()]


def _white_space() -> str:
    """As `str.split` sees it, which is with four control characters."""
    return _ranges(re.compile(r"\s+"))


@cache
def _ranges(run: Any) -> str:
    """The inside of a character class, for the characters whose runs a pattern matches."""
    spans = (found.span() for found in run.finditer(_every_character()))
    return "".join(f"{_escaped(start)}-{_escaped(end - 1)}" for start, end in spans)


def _escaped(code: int) -> str:
    return rf"\x{{{code:x}}}"
