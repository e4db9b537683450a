"""A linear SVM on TF-IDF of word and character n-grams.

Where classes are few, a feature is also scaled for each by the root of its naive-Bayes log ratio,
after Wang and Manning (2012).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.classify.data.encoded import Encoded
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models import linear
from pipeline.classify.models.kind import Kind, Scorer
from pipeline.errors import UserError
from pipeline.files import Arrays
from pipeline.params import Positive
from pipeline.text.folding import fold
from pipeline.text.sequences import Sequences
from pipeline.text.vocabulary import without_private
from pipeline.training.bundle import Bundle
from pipeline.training.loop import Run, Trained

MOST_WEIGHTS = 20_000_000
MOST_NGRAMS = 2_000_000
MOST_LETTERS = 15_000_000  # in the training split; past that, their n-grams take gigabytes
LETTERS_READ = 3000  # of one text


class Baseline(Kind):
    seeded: ClassVar[bool] = False

    cell: Literal["baseline"]
    ngrams: Annotated[int, Field(gt=0, le=6)] = 2
    characters: Annotated[int, Field(ge=0, le=6)] = 5  # the longest n-gram of characters
    min_count: Positive = 2
    strength: Annotated[float, Field(gt=0)] | None = None  # scikit-learn's C; None chooses it

    def describe(self, recipe: Recipe) -> str:
        letters = f" and {self.characters} characters" * (self.characters > 1)
        return (
            "A linear SVM (for scores, a ridge regression) on TF-IDF of runs of up to "
            f"{self.ngrams} tokens{letters}, and no network."
        )

    def trainer(self, data: Encoded) -> Callable[[Run], Trained]:
        return partial(linear.fitted, self, data, partial(self._fit, data), {})

    def _views(self, texts: Sequence[str], ids: Sequences, names: Any) -> dict[str, Any]:
        """For each named set of n-grams: the sequences that it is cut from, and its lengths."""
        views = {"ngrams": (ids, range(1, self.ngrams + 1))}
        if "letters" in names:
            spaced = [f" {' '.join(fold(text[:LETTERS_READ]).split())} " for text in texts]
            codes = np.frombuffer("".join(spaced).encode("utf-32-le", "replace"), np.int32)
            letters = Sequences(codes, np.array(list(map(len, spaced)), np.int64))
            views["letters"] = letters, range(2, self.characters + 1)
        return views

    def _fit(self, data: Encoded, run: Run) -> Arrays:
        from pipeline.text import ngrams

        texts = list(map(without_private, data.train.texts))  # an n-gram's key can be reversed
        few = sum(min(len(text), LETTERS_READ) for text in texts) <= MOST_LETTERS
        views = self._views(texts, data.train.ids, ["letters"] * (few and self.characters > 1))
        most = min(MOST_NGRAMS, MOST_WEIGHTS // data.target.outputs) // len(views)
        weights, blocks = Arrays(), []
        for name, (sequences, lengths) in views.items():
            if len(known := ngrams.common(sequences, lengths, self.min_count, most)):
                present = ngrams.presence(sequences, lengths, known)
                weights |= {name: known, f"{name}.idf": ngrams.rarity(present)}
                blocks.append(ngrams.tf_idf(present, weights[f"{name}.idf"]))
        if not blocks:
            raise UserError("no n-gram is frequent enough. In params.yaml, lower its min_count.")
        features = ngrams.side_by_side(blocks)
        del blocks, present
        # With many classes, each has too few rows for its naive-Bayes ratios to help.
        few_classes = data.target.outputs <= linear.FEW_CLASSES
        weigh = ngrams.by_evidence if few_classes else linear.as_it_is
        return weights | linear.fit_linear(features, data, self.strength, weigh, run)

    def scorer(self, bundle: Bundle) -> Scorer:
        return partial(self._score, bundle.weights)

    def _score(self, weights: Arrays, texts: Sequence[str], ids: Sequences) -> np.ndarray:
        from pipeline.text import ngrams

        blocks = []
        for name, (sequences, lengths) in self._views(texts, ids, weights).items():
            if name in weights:
                present = ngrams.presence(sequences, lengths, weights[name])
                idf = weights.get(f"{name}.idf")
                blocks.append(present if idf is None else ngrams.tf_idf(present, idf))
        scores = ngrams.side_by_side(blocks) @ weights["head.kernel"] + weights["head.bias"]
        if "strength" not in weights and scores.shape[1] > 1:
            return np.asarray(-np.logaddexp(0, -scores))  # format 1 has a sigmoid for each class
        return np.asarray(scores)
