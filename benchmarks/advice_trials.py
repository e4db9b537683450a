"""What the trials of advice.py share: public sets, and the project's models without a project."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from pipeline.classify import in_memory
from pipeline.classify.data.labels import class_key
from pipeline.classify.data.rows import twin_key
from pipeline.classify.data.settings import Recipe
from pipeline.classify.models.kind import raw_scores
from pipeline.classify.models.table import kind_of
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.judge import Judge
from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.score import Score
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.classify.targets.target import Decision
from pipeline.params import read_yaml
from pipeline.project.template import PRESETS
from pipeline.text import pretrained
from pipeline.text.tables import read_table

FOLDS = 5
# The training file, its label column, and the metric. accuracy.py says where they are from.
SETS = {
    "emotion": ("emotion_train.csv", "label", "accuracy"),
    "sst2": ("sst2_train.csv", "label", "accuracy"),
    "trec": ("trec_train.csv", "label", "accuracy"),
    "banking77": ("banking77_train.csv", "category", "accuracy"),
    "subj": ("subj_train.csv", "label", "accuracy"),
    "goemotions": ("goemotions_train.tsv", "2", "macro_f1"),
    "emobank": ("emobank_train.csv", "score", "rmse"),
    "sst5": ("sst5_train.csv", "stars", "rmse"),
}
# The default recipe's models, and a network that costs a twentieth of its BiLSTM.
SMALL = {"units": 32, "epochs": 5, "min_steps": 150, "learning_rate": 0.015, "dropout": 0.2}


@dataclass(frozen=True)
class Rows:
    texts: np.ndarray
    cells: np.ndarray  # as the splits' files have them
    objective: Objective

    def __len__(self):
        return len(self.texts)

    def __getitem__(self, rows):
        return Rows(self.texts[rows], self.cells[rows], self.objective)

    @property
    def labels(self):
        return self.objective.target.labels(self.cells.tolist())

    def shuffled(self, draw):
        return self[np.random.default_rng([draw, 1]).permutation(len(self))]


@cache
def load(name):
    """A set's training file, with each text once."""
    file, column, metric = SETS[name]
    places = [Path(os.environ.get("RNNLAB_MIRROR", ""), folder, file) for folder in ("", "sets")]
    if not (found := [place for place in places if place.is_file()]):
        sys.exit(f"{name}: set RNNLAB_MIRROR to a folder that holds {file}, in itself or in sets/.")
    header = not column.isdecimal()
    table = read_table(found[0], ["text" if header else "1", column], header=header)
    rows = {twin_key(row[table.columns[0]]): [row[n] for n in table.columns] for row in table.rows}
    texts, written = zip(*rows.values(), strict=True)
    names = [cell.split(",") for cell in written]
    if metric == "rmse":
        target = Score.of(list(map(float, written)))
    else:
        classes = sorted({class_key(name) for row in names for name in row})
        target = (MultiLabel if max(map(len, names)) > 1 else SingleLabel)(classes)
    cells = np.fromiter(target.cells(names), object)
    return Rows(np.array(texts, object), cells, Objective.of(target, metric))


@cache
def model(name):
    """Its settings and its input recipe."""
    preset = read_yaml(PRESETS / "pretrained.yaml")
    preset["inputs"]["words"]["encode"]["model"] = pretrained.DEFAULT_MODEL
    entry = (preset["models"] | {"small": preset["models"]["gru"] | SMALL})[name]
    return kind_of(entry).model_validate(entry), Recipe(**preset["inputs"][entry["input"]])


def encoded(name, rows, scored=None):
    """In folds, unless other rows are `scored`."""

    def columns(rows, first, folds):
        units = [int.from_bytes(twin_key(text)[:7]) for text in rows.texts]
        cells = {"text": rows.texts.tolist(), target.column: rows.cells.tolist()}
        return cells | {"unit": units, "fold": first + np.arange(len(rows)) % folds}

    target = rows.objective.target
    if scored is None:
        splits = [columns(rows, 0, FOLDS)] * 2
    else:
        splits = [columns(rows, -1, 1), columns(scored, 0, 1)]
    return in_memory.encoded(model(name)[1], target, *splits)


def judged(name, data, objective, seed=0):
    """What the stage `evaluate` keeps of each validation row."""
    scores = in_memory.cross_validated(model(name)[0], data, seed)
    return in_memory.judged(scores, data, objective).arrays


def shipped(name, rows, seed=0):
    """A model of all the rows, with no calibration or decision rule."""
    return Classifier([in_memory.shipped(model(name)[0], encoded(name, rows, rows[:0]), seed)])


def score_on(classifier, rows):
    """Of new rows. The calibration and the rule come from other new rows, for every model alike."""
    texts = rows.texts.tolist()
    scores = raw_scores(classifier.scorers[0], texts, classifier.reader(texts))
    labels, groups = {"validation": rows.labels}, np.arange(len(rows))
    judge = Judge(rows.objective, Decision(), labels, groups, 0 * groups, np.zeros(0, bool))
    return float(judge([{"validation": scores}]).arrays["validation_values"].mean())
