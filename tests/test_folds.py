"""Training and judging with folds. test_cutting_folds.py has how they are cut."""

import shutil
from dataclasses import replace

import numpy as np
import pandas
import pytest
from helpers import Project, kill, labelled_texts, wait_until
from toy_models import EXAMPLES, set_up

import pipeline
from pipeline.classify import in_memory
from pipeline.classify.targets.objective import Objective
from pipeline.sweep.trial import TrialSpec, code_of, run_trial


def in_folds(first=0, **options):
    """The toy training rows in three folds. With `first` at -1, they follow a first block."""
    kind, data = set_up(**options)
    rows = replace(data.train, folds=np.arange(len(data.train)) % (3 - first) + first)
    return kind, replace(data, train=rows, validation=rows.select(rows.folds >= 0))


@pytest.mark.parametrize(
    ("first", "learnt"), [(0, [{1, 2}, {0, 2}, {0, 1}]), (-1, [{-1}, {-1, 0}, {-1, 0, 1}])]
)
def test_a_fold_learns_from_the_others_or_the_past_and_the_shipped_model_from_all(first, learnt):
    _, data = in_folds(first, cell="baseline")
    folds = list(map(data.of_fold, data.folds))
    assert [set(x.train.folds) for x in folds] == learnt
    assert [set(x.validation.folds) for x in folds] == [{0}, {1}, {2}]
    assert (len(data.of_fold(None).train), len(data.of_fold(None).validation)) == (270, 0)


def test_a_single_split_needs_one_training():
    _, data = set_up(cell="baseline")
    assert (data.folds, data.of_fold(None)) == ([], data)


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "baseline"},
        {"cell": "handrolled", "patience": 2},
        {"build": f"{EXAMPLES}:cnn", "options": {"filters": 8}, "epochs": 3},
    ],
    ids=["baseline", "early stopping", "own layer"],
)
def test_a_rows_prediction_never_depends_on_its_folds_labels(options):
    kind, data = in_folds(**options)
    own = data.train.folds == 1
    rows = replace(data.train, labels=np.where(own, (data.train.labels + 1) % 3, data.train.labels))
    honest = in_memory.cross_validated(kind, data)
    changed = in_memory.cross_validated(kind, replace(data, train=rows, validation=rows))
    assert np.array_equal(honest[own], changed[own])
    assert not np.array_equal(honest[~own], changed[~own])
    assert (honest.argmax(axis=1) == data.validation.labels).mean() > 0.85


def test_a_sweeps_trial_is_a_cross_validation(monkeypatch):
    monkeypatch.setattr("pipeline.runtime.cores.dedicate", lambda count: None)
    kind, data = in_folds(cell="handrolled", epochs=1)
    data = replace(data, goal=Objective.of(data.target, "accuracy").loss)
    right = in_memory.cross_validated(kind, data, 7).argmax(axis=1) == data.validation.labels
    whole = run_trial(TrialSpec(kind, 7, code_of(kind), []), data)
    assert whole.scores[2] == pytest.approx(right.mean())
    pruned = run_trial(TrialSpec(kind, 7, code_of(kind), [2.0] * 3), data)
    assert (pruned.state, pruned.scores) == ("PRUNED", whole.scores[:2])


def test_scores_in_folds_from_end_to_end_and_after_a_kill(tmp_path):
    means, rng = {"bad": 1, "fine": 3, "good": 5}, np.random.default_rng(0)
    rows = [(text, round(rng.normal(means[x], 0.3), 2)) for text, x in labelled_texts(400)]
    models = {"handrolled": {"cell": "handrolled", "epochs": 12}, "baseline": {"cell": "baseline"}}
    whole = Project.make(tmp_path / "whole", models, rows, seeds=[0])
    with whole.params() as values:
        values["split"]["folds"], values["dataset"]["test"] = 3, False
    whole.repro("encode")
    killed = whole.copy(tmp_path / "killed", RNNLAB_CORES="1", RNNLAB_LIVE_TRACKING="0")
    whole.repro()

    train = pandas.read_parquet(whole.root / "artifacts/data/train.parquet")
    assert (len(train), set(train["fold"])) == (400, {0, 1, 2})
    scores = whole.json("reports/metrics.json")["handrolled"]
    assert list(scores) == ["validation"]
    assert scores["validation"]["rmse"] < 0.8  # a constant has 1.6
    assert sorted(run.data.tags["model"] for run in whole.runs() if "model" in run.data.tags) == [
        "baseline",
        "handrolled",
    ]
    assert whole.champion() != "None"
    prediction, low, high = pipeline.load(whole.root).predict("good w1 great")[0]
    assert 3.5 < low < prediction <= high
    assert whole.rnnlab("predict", "good w1 great").endswith(
        f"{prediction:.6f}\t{low:.6f}\t{high:.6f}\n"
    )

    process = killed.start("dvc", "repro", "train@handrolled")
    wait_until(lambda: len(list(killed.root.glob(".checkpoints/*/*/seed-*.npz"))) > 1)
    kill(process)
    shutil.rmtree(killed.root / ".dvc/tmp")
    killed.repro("report")
    assert killed.results() == whole.results()
