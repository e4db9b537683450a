"""A trained language model, without TensorFlow: it scores text and generates it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.language_model.params import LanguageModelSettings
from pipeline.language_model.stream import END, UNKNOWN, Lexicon, previous
from pipeline.nets.formulas import log_softmax
from pipeline.nets.inference import Dense, SavedStack
from pipeline.nets.kernels.softmax import Softmax
from pipeline.text.sequences import Sequences, sorted_batches
from pipeline.training.bundle import Bundle, seed_folders

State = list[np.ndarray] | None
STEPS = 768  # tokens scored at a time


class LanguageModel:
    """Ids are ordered by frequency, so the rare words are the last ones. They share an output."""

    def __init__(self, bundle: Bundle) -> None:
        self.weights = weights = bundle.weights
        self.settings = LanguageModelSettings(**bundle.config["model"])
        self.lexicon = Lexicon(bundle.config["tokens"], bundle.vocabularies["words"])
        self.stack = SavedStack(self.settings, weights)
        self.projected = self.stack.project(weights.get("embedding"))
        self.table = weights["embedding" if self.settings.tied else "output.table"]
        self.last_output = len(self.table) - 1
        self.sharers = len(self.lexicon) - self.last_output

    @classmethod
    def load(cls, path: Path) -> "LanguageModel":
        return cls(Bundle.load(seed_folders(path)[0], "language_model"))

    def outputs(self, ids: np.ndarray) -> np.ndarray:
        return np.minimum(ids, self.last_output).astype(np.int32)

    def log_shares(self, ids: np.ndarray) -> np.ndarray:
        """The log of each word's share of its output."""
        return np.where(ids >= self.last_output, -np.log(self.sharers), 0.0)

    def _read(self, ids: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        return self.stack(self.projected, self.outputs(ids)[None], "sequence", state)

    def _log_probabilities(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        softmax = Softmax(features, self.table, self.weights["output.bias"])
        return softmax.log_probabilities(self.outputs(targets)) + self.log_shares(targets)

    def log_probabilities(self, stream: np.ndarray, steps: int = STEPS) -> np.ndarray:
        """Of each token, given all that came before it."""
        inputs, state, found = previous(stream), None, []
        for first in range(0, len(stream), steps):
            features, state = self._read(inputs[first : first + steps], state)
            found.append(self._log_probabilities(features, stream[first : first + steps]))
        return np.concatenate(found)

    @cached_property
    def _head(self) -> Dense:
        """For one position at a time, where the fused softmax would leave its lanes empty."""
        kernel = np.ascontiguousarray(self.table.T)
        return Dense({"output.kernel": kernel, **self.weights}, "output")

    def following(self, ids: np.ndarray, state: State = None) -> tuple[np.ndarray, State]:
        """The probability of every word after reading `ids`."""
        features, state = self._read(ids, state)
        p = np.exp(log_softmax(self._head(features[-1:])))[0]
        return np.append(p[:-1], np.full(self.sharers, p[-1] / self.sharers)), state

    def score(self, sentences: Sequence[str]) -> list[tuple[float, int]]:
        """Each sentence's natural log-probability, by itself, and its tokens, the end included."""
        ids = self.lexicon.encode(sentences)
        streams = Sequences(ids, np.diff(np.flatnonzero(ids == END), prepend=-1))
        inputs = Sequences(self.outputs(previous(ids)), streams.lengths)
        totals = np.zeros(len(streams))
        for rows in sorted_batches(streams.lengths, tokens=STEPS):
            if len(rows) == 1:  # it may be too long to score in one piece
                totals[rows] = self.log_probabilities(streams[rows[0]]).sum()
                continue
            index, targets = inputs.padded(rows), streams.padded(rows)
            features = self.stack(self.projected, index, "sequence")[0][index.ravel() >= 0]
            found = self._log_probabilities(features, targets[index >= 0])
            totals[rows] = np.bincount(np.nonzero(index >= 0)[0], found)
        return list(zip(totals.tolist(), streams.lengths.tolist(), strict=True))

    def likeliest(self, prompt: str, count: int) -> list[tuple[str, float]]:
        p, _ = self.following(previous(self.lexicon.encode([prompt])))
        return [
            (self.lexicon.decode([n]), float(p[n])) for n in np.argsort(-p, kind="stable")[:count]
        ]

    def generate(
        self,
        prompt: str = "",
        seed: int = 0,
        temperature: float = 1.0,
        top_k: int = 0,
        limit: int = 200,
    ) -> Iterator[str]:
        """Endless samples, each the prompt and what follows it up to the end token."""
        rng = np.random.default_rng(seed)
        opening = self.following(previous(self.lexicon.encode([prompt])))
        while True:
            (p, state), drawn = opening, list[int]()
            while len(drawn) < limit and (word := _draw(p, temperature, top_k, rng)) != END:
                drawn.append(word)
                p, state = self.following(np.array([word]), state)
            gap = "" if self.lexicon.tokens == "characters" else " "
            yield f"{prompt.strip()}{gap}{self.lexicon.decode(drawn)}".strip()


def _draw(p: np.ndarray, temperature: float, top_k: int, rng: np.random.Generator) -> int:
    odds = p.astype(np.float64)
    odds[UNKNOWN] = 0  # it is no word, and a reader gains nothing from it
    if temperature == 0:
        return int(odds.argmax())
    if 0 < top_k < len(odds):
        odds[np.argpartition(-odds, top_k)[top_k:]] = 0
    ends = ((odds / odds.max()) ** (1 / temperature)).cumsum()
    return int(ends.searchsorted(rng.random() * ends[-1], "right"))
