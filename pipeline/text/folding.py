"""Comparing names and labels as people do."""

import unicodedata


def fold(text: str) -> str:
    """Equal for texts that differ only in case, outer spaces or Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold().strip()
