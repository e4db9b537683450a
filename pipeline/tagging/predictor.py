"""A trained tagger, without TensorFlow."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import regex

from pipeline.errors import UserError
from pipeline.nets.formulas import log_softmax
from pipeline.nets.inference import Dense, SavedStack
from pipeline.production.predictor import Answer, Interface, as_texts
from pipeline.tagging.entities import best_valid, entities
from pipeline.tagging.features import KINDS, PieceVectors, Sentences
from pipeline.tagging.params import TaggerSettings
from pipeline.text.pretrained import TABLE
from pipeline.text.sequences import sorted_batches
from pipeline.text.vocabulary import Vocabulary
from pipeline.training.bundle import Bundle, seed_folders

LONGEST = 100_000  # characters of a text in a request; all its tokens are read at once
TOKEN = regex.compile(r"https?://\S+|['\u2019](?:s|m|d|ll|re|ve)\b|\w+(?:-\w+)*|\X(?<!\s)")


class Tagger:
    def __init__(self, bundle: Bundle) -> None:
        self.weights = weights = bundle.weights
        self.bundle, self.name = bundle, bundle.config.get("name", bundle.config["model"]["cell"])
        self.tags = bundle.vocabularies["tags"]
        self.vocabularies = {kind: Vocabulary(words) for kind, words in bundle.vocabularies.items()}
        self.vectors = PieceVectors(bundle.files) if TABLE in bundle.files else None
        self.penalties = np.zeros(len(self.tags), np.float32)
        if "counts" not in weights:
            settings = TaggerSettings(**bundle.config["model"])
            self.penalties[self.tags.index("O")] = settings.outside_penalty
            self.speller = SavedStack(settings.speller, weights, "speller")
            self.stack = SavedStack(settings, weights)
            self.letters = self.speller.project(weights["embedding.letters"])
            self.head = Dense(weights, "head")

    @classmethod
    def of(cls, bundle: Bundle) -> "Tagger":
        return cls(bundle)

    @classmethod
    def load(cls, path: Path) -> "Tagger":
        return cls(Bundle.load(seed_folders(path)[0], "tagging"))

    @staticmethod
    def interface(bundle: Bundle) -> Interface:
        return Interface(["text"], {"entities": list})

    def scores(
        self, index: np.ndarray, features: np.ndarray, letters: np.ndarray, vectors: np.ndarray
    ) -> np.ndarray:
        """Log-probabilities (B, T, tags)."""
        if "counts" in self.weights:  # the baseline: how often the word had each tag
            return log_softmax(np.log(self.weights["counts"][features[index, 0]]))
        parts = [self.weights[f"embedding.{kind}"][features[:, n]] for n, kind in enumerate(KINDS)]
        rows = np.hstack([*parts, self.speller(self.letters, letters, "max")[0], vectors])
        outputs, _ = self.stack(self.stack.project(rows), index, "sequence")
        return log_softmax(self.head(outputs)).reshape(*index.shape, -1)

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        encoded = Sentences(sentences, self.vocabularies, self.vectors)
        found = [list[str]() for _ in sentences]
        lengths = encoded.tokens.lengths
        for rows in sorted_batches(lengths):
            if lengths[rows].any():
                best = best_valid(
                    self.scores(*encoded.batch(rows)) - self.penalties, lengths[rows], self.tags
                )
                for row, tags in zip(rows, best, strict=True):
                    found[row] = tags
        return found

    def find(self, texts: Iterable[str]) -> list[list[dict[str, Any]]]:
        """Each text's entities, with their character spans. A DataFrame will do too."""
        texts = list(as_texts(texts, ["text"]))
        tokens = [list(TOKEN.finditer(text)) for text in texts]
        tagged = self.tag([[match[0] for match in matches] for matches in tokens])
        return [
            [
                {"text": text[start:end], "type": kind, "start": start, "end": end}
                for kind, first, after in entities(tags)
                for start, end in [(matches[first].start(), matches[after - 1].end())]
            ]
            for text, matches, tags in zip(texts, tokens, tagged, strict=True)
        ]

    def answer(self, texts: Sequence[str]) -> list[Answer]:
        if any(len(text) > LONGEST for text in texts):
            raise UserError(f"a text has over {LONGEST:,} characters, the limit. Split it.")
        return [{"entities": found} for found in self.find(texts)]

    def classes_in(self, answers: Sequence[Answer]) -> list[str]:
        return [entity["type"] for answer in answers for entity in answer["entities"]]
