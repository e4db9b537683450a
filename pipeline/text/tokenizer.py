"""Cutting text into tokens."""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal

import regex

Tokens = Literal["mixed", "words", "characters", "spaces"]

_PUNCTUATION = b'!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
# Scripts that are written without spaces, or whose spaced words take too many forms to count.
_BY_CHARACTER = r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_MIXED = r"{letter}+(?:'{letter}+)*|\S"
_ANY_SCRIPT = regex.compile(
    _MIXED.format(letter=rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_BY_CHARACTER}]"), regex.V1
)
_ASCII = re.compile(_MIXED.format(letter="[a-z0-9]"), re.ASCII)  # the same rule, and quicker


def words(text: str) -> list[str]:
    """Keras's classic rule: lower-case, turn ASCII punctuation into spaces, split on spaces."""
    # Bytes translate many times faster, and no ASCII byte is part of another UTF-8 character.
    spaced = text.lower().encode(errors="replace").translate(_TO_SPACES).decode()
    return list(filter(None, spaced.split(" ")))


def mixed(text: str) -> list[str]:
    """Lower-case words, but single characters for Chinese, Japanese, Korean, Thai and symbols."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return (_ASCII if folded.isascii() else _ANY_SCRIPT).findall(folded)


def characters(text: str) -> list[str]:
    """Every character, in its own case, with each run of white space as one space."""
    return list(" ".join(unicodedata.normalize("NFC", text).split()))


TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "mixed": mixed,
    "words": words,
    "characters": characters,
    "spaces": str.split,
}
