"""Saved taggers on tagged sentences, for the champion's gate and for `rnnlab evaluate`."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pipeline import stats
from pipeline.errors import UserError
from pipeline.files import MODELS, RAW, read_json
from pipeline.production.gate import Incomparable, Paired
from pipeline.reporting.document import Table, markdown
from pipeline.reporting.metric import Metric
from pipeline.tagging.check import F1
from pipeline.tagging.conll import Sentence, read_conll
from pipeline.tagging.entities import metrics, tally
from pipeline.tagging.evaluate import SEEN, sentence_keys
from pipeline.tagging.params import Params
from pipeline.tagging.predictor import Tagger
from pipeline.text.decoding import read_lines


@dataclass(frozen=True)
class NewRows:
    metric: ClassVar[Metric] = F1

    sentences: list[Sentence]

    @classmethod
    def read(cls, path: Path, models: Sequence[Tagger], options: Mapping[str, Any]) -> "NewRows":
        if options.keys() - {"encoding"}:
            raise UserError("a tagger's file has no columns or other metric. Give only --encoding.")
        if not (sentences := read_conll(str(path), read_lines(path, options["encoding"]))):
            raise UserError(f"{path} holds no sentence. Name a file with a token and a tag a line.")
        return cls(sentences)

    def __len__(self) -> int:
        return len(self.sentences)

    def select(self, chosen: np.ndarray) -> "NewRows":
        return NewRows(list(itertools.compress(self.sentences, chosen)))

    def groups(self) -> np.ndarray:
        """Equal sentences are no separate evidence."""
        return sentence_keys(self.sentences)

    def trained_on(self, model: Tagger) -> np.ndarray | None:
        if SEEN not in model.bundle.files:
            return None
        return np.isin(self.groups(), np.frombuffer(model.bundle.files[SEEN], "<u4"))

    def score(self, model: Tagger) -> tuple[np.ndarray, dict[str, Any]]:
        tokens, truth = zip(*self.sentences, strict=True)
        guesses, by_type = model.tag(tokens), {}
        for kind in sorted({tag[2:] for tags in truth for tag in tags} - {""}):
            counts = tally(truth, guesses, kind)
            by_type[kind] = metrics(counts) | {"support": int(counts[:, 2].sum())}
        counts = tally(truth, guesses)
        right, predicted, there = counts.T[:, None]
        values = stats.linearised(2 * right, predicted + there)[0]
        return values, metrics(counts) | {"classes": by_type}

    def facts(self) -> tuple[dict[str, Any], list[str]]:
        return {}, ["A row is a sentence."]

    def details(self, result: Mapping[str, Any]) -> list[str]:
        rows = [
            [name, *(f"{x[key]:.1%}" for key in ("precision", "recall", "f1")), f"{x['support']:,}"]
            for name, x in result["classes"].items()
        ]
        return [markdown(Table(["Type", "Precision", "Recall", "F1", "Entities"], rows))]


@dataclass(frozen=True)
class Validation:
    winner: Tagger
    rows: NewRows

    @classmethod
    def of_run(cls, settings: Params, name: str) -> "Validation":
        return cls(Tagger.load(MODELS / name), NewRows(read_json(RAW / "validation.json")))

    def against_trivial(self) -> Paired:
        """A tagger that finds no entity has an F1 of zero."""
        rows = self._unseen_by(self.winner)
        return Paired(F1, rows.score(self.winner)[0], np.zeros(len(rows)), rows.groups())

    def against(self, champion: Tagger) -> list[Paired]:
        rows = self._unseen_by(self.winner, champion)
        return [Paired(F1, rows.score(self.winner)[0], rows.score(champion)[0], rows.groups())]

    def _unseen_by(self, *models: Tagger) -> NewRows:
        rows = self.rows
        for model in models:
            if (seen := rows.trained_on(model)) is None:
                raise Incomparable("the champion has no record of the rows that it trained on")
            if seen.all():
                raise Incomparable("every validation sentence was trained on too")
            rows = rows.select(~seen)
        return rows
