"""Reading many texts at once. The rule for tokens stays the tokenizer's; it is only asked less."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.text.recipe import WordReader
from pipeline.text.sequences import Sequences

AT_ONCE = 8192  # texts
WORTH_IT = 200_000  # characters


class BulkReader(WordReader):
    def __call__(self, texts: Iterable[str]) -> Sequences:
        remaining, parts = iter(texts), []
        while chunk := list(itertools.islice(remaining, AT_ONCE)):
            size = sum(map(len, chunk))
            # Where few words are ASCII, or spaces are tokens, few runs would recur.
            sample = "".join(chunk[:: len(chunk) // 20 + 1])
            recurring = len(sample.encode("ascii", "ignore")) >= 0.9 * len(sample)
            if size >= WORTH_IT and recurring and self.tokenize("a a") == ["a", "a"]:
                parts.append(self._by_runs(chunk))
            else:
                parts.append(super().__call__(chunk))
        return (
            parts[0] if len(parts) == 1 else Sequences.joined([x for part in parts for x in part])
        )

    def _role(self, character: str) -> int:
        from pipeline.nets.kernels.runs import ALONE, JOINS, SKIPPED

        if len(self.tokenize(f"a{character}a")) == 1:
            return JOINS
        return ALONE if self.tokenize(character) else SKIPPED

    def _by_runs(self, texts: Sequence[str]) -> Sequences:
        """Cut the texts wherever no token can span, and tokenise each distinct run once."""
        from pipeline.nets.kernels import runs

        roles = np.array([self._role(chr(byte)) for byte in range(128)], np.uint8)
        lower = self.tokenize("A") == ["a"]
        coded = [
            (x.lower() if lower and x.isascii() else x).encode(errors="surrogatepass")
            for x in texts
        ]
        whole = np.frombuffer(b"".join(coded), np.uint8)
        ends, plain = np.cumsum(list(map(len, coded))), np.array(list(map(str.isascii, texts)))
        numbers, stops, distinct = runs.distinct_runs(whole, ends, plain, roles)
        words = [
            x.decode(errors="surrogatepass")
            for x in distinct.tobytes().split(bytes([runs.BETWEEN]))[1:]
        ]
        known, encode = self.vocabulary.ids, self.vocabulary.encode
        each = Sequences.of(
            [known[x]] if x in known and x.isascii() else encode(self.tokenize(x)) for x in words
        )
        ids = Sequences(*runs.expand(numbers, stops, each.ids, np.append(0, each.ends)))
        return Sequences.joined(list(map(self.padding.shorten, ids)))
