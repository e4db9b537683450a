"""Reading many texts at once. The rule for tokens stays the tokenizer's; it is only asked less."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.text.recipe import WordReader
from pipeline.text.sequences import Sequences, chunks
from pipeline.text.vocabulary import count, countable

READ_AT_ONCE = 16_384  # texts; the more, the fewer of their runs are new
WORTH_IT = 200_000  # characters


class BulkReader(WordReader):
    def __call__(self, texts: Iterable[str]) -> Sequences:
        plainly = super().__call__
        parts = [
            self._by_runs(x) if self._runs_pay(x) else plainly(x)
            for x in chunks(texts, READ_AT_ONCE)
        ]
        return (
            parts[0] if len(parts) == 1 else Sequences.joined([x for part in parts for x in part])
        )

    def count(self, texts: Iterable[str]) -> Counter[str]:
        """How often each token occurs outside long numbers and e-mail addresses."""
        counts: Counter[str] = Counter()
        for chunk in chunks(countable(texts, self.filtering.tokens), READ_AT_ONCE):
            if not self._runs_pay(chunk):
                counts.update(count(map(self.tokenize, chunk)))
                continue
            numbers, _, words = self._runs(chunk)
            for word, times in zip(words, np.bincount(numbers).tolist(), strict=True):
                for token in self.tokenize(word):
                    counts[token] += times
        return counts

    def _runs_pay(self, texts: Sequence[str]) -> bool:
        """Where few words are ASCII, or spaces are tokens, few runs would recur."""
        sample = "".join(texts[:: len(texts) // 20 + 1])
        recurring = len(sample.encode("ascii", "ignore")) >= 0.9 * len(sample)
        return sum(map(len, texts)) >= WORTH_IT and recurring and self.tokenize("a a") == ["a", "a"]

    def _role(self, character: str) -> int:
        from pipeline.nets.kernels.runs import ALONE, JOINS, SKIPPED

        if len(self.tokenize(f"a{character}a")) == 1:
            return JOINS
        return ALONE if self.tokenize(character) else SKIPPED

    def _runs(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Cut wherever no token can span: each run's number, each text's end, and the runs."""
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
        spaced = distinct.tobytes().replace(bytes([runs.BETWEEN]), b" ")  # no run holds a space
        return numbers, stops, spaced.decode(errors="surrogatepass").split(" ")[1:]

    def _by_runs(self, texts: Sequence[str]) -> Sequences:
        """Tokenise each distinct run once."""
        from pipeline.nets.kernels import runs

        numbers, stops, words = self._runs(texts)
        known, encode = self.vocabulary.ids, self.vocabulary.encode
        each = Sequences.of(
            [known[x]] if x in known and x.isascii() else encode(self.tokenize(x)) for x in words
        )
        ids = Sequences(*runs.expand(numbers, stops, each.ids, np.append(0, each.ends)))
        return Sequences.joined(list(map(self.padding.shorten, ids)))
