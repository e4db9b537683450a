"""Calibration, decision rules, and the champion's gate."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from toy_models import set_up, train

from pipeline.classify.analysis import gate
from pipeline.classify.data.encoded import SEEN
from pipeline.classify.data.rows import short_keys, twin_key
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.judge import Judge
from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.classify.targets.target import Decision


def rare_class(rng, rows, outputs=1):
    """Scores that are three times too sure, of labels that about 6% of the rows have."""
    odds = rng.normal(-4.5, 2.2, (rows, outputs))
    labels = rng.random(odds.shape) < special.expit(odds)
    return (3 * odds).astype(np.float32), labels if outputs > 1 else labels[:, 0] * 1


def target_of(outputs):
    return MultiLabel(list("abc")) if outputs > 1 else SingleLabel(list("ab"))


def judged(metric, focus=None, outputs=1, seed=0, rows=3000, **need):
    rng = np.random.default_rng(seed)
    splits = {
        "validation": rare_class(rng, rows, outputs),
        "test": rare_class(rng, 20_000, outputs),
    }
    labels = {split: pair[1] for split, pair in splits.items()}
    objective = Objective.of(target_of(outputs), metric, focus)
    judge = Judge(
        objective, Decision(**need), labels, np.arange(rows), np.zeros(rows), np.zeros(20_000, bool)
    )
    return judge([{split: pair[0] for split, pair in splits.items()}]), labels


@pytest.mark.parametrize("outputs", [1, 3])
def test_calibration_finds_the_true_scale(outputs):
    (calibration,), _ = judged("accuracy", outputs=outputs)[0].fit
    np.testing.assert_allclose(calibration.scale, 1 / 3, rtol=0.15)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("metric", ["macro_f1", "balanced_accuracy"])
def test_the_rule_is_fitted_for_the_metric(metric, outputs):
    plain, fitted = (judged(x, outputs=outputs)[0].scores["test"] for x in ("accuracy", metric))
    assert fitted[metric] > plain[metric] + 0.01
    assert fitted["accuracy"] < plain["accuracy"]


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("key", ["precision", "recall"])
def test_a_stated_need_holds_on_new_rows(key, outputs):
    got = []
    for seed in range(5):
        found, labels = judged("accuracy", "b", outputs, seed, **{f"min_{key}": 0.6})
        got.append(
            target_of(outputs).per_class(labels["test"], found.arrays["test_guesses"])[key][1]
        )
    assert 0.6 <= np.median(got) < 0.72
    assert min(got) > 0.55


def test_it_abstains_just_enough():
    scores = judged("accuracy", min_accuracy=0.98)[0].scores["test"]
    assert scores["accuracy"] < 0.96 < 0.978 < scores["answered_accuracy"] < 0.99
    assert 0.6 < scores["answered"] < 0.95


def test_no_row_is_scored_by_a_fit_that_saw_it():
    rng = np.random.default_rng(0)
    scores, labels = rare_class(rng, 200, 3)
    changed = labels ^ (np.arange(200) % 5 == 0)[:, None]
    objective, guesses = Objective.of(target_of(3), "macro_f1"), []
    for truth in (labels, changed):
        judge = Judge(
            objective, Decision(), {"validation": truth}, np.arange(200), np.zeros(200), np.zeros(0)
        )
        guesses.append(judge([{"validation": scores}]).arrays["validation_guesses"])
    assert np.array_equal(guesses[0][::5], guesses[1][::5])
    assert not np.array_equal(*guesses)


@pytest.fixture(scope="module")
def rivals():
    settings, data = set_up(cell="handrolled")
    good = train(settings, data).bundle
    good = replace(good, config=good.config | {"data": {"shares": [0.3, 0.3, 0.4]}})

    def model(bias=(0, 0, 0), seen=data.train.texts, **changes):
        weights = good.weights | {"head.bias": good.weights["head.bias"] + np.float32(bias)}
        files = {SEEN: short_keys(list(map(twin_key, seen))).tobytes()}
        return Classifier([replace(good, **{"weights": weights, "files": files} | changes)])

    def judge(winner, champion):
        held, objective = data.validation, Objective.of(data.target, "accuracy")
        values = (winner.predict_proba(held.texts).argmax(1) == held.labels)[None] * 1.0
        rows = gate.Validation(held.texts, held.labels, held.groups, values)
        return gate.judge(winner, champion, rows, objective)

    other = good.vocabularies | {"classes": ["bad", "fine", "superb"]}
    champions = {
        "good": model(),
        "one class": model((99, 0, 0)),
        "two classes": model((-99, 0, 0)),
        "other classes": model(vocabularies=other),
        "no record": model(files={}),
        "saw all": model(seen=data.validation.texts),
        None: None,
    }
    return lambda winner, champion: judge(champions[winner], champions[champion])


@pytest.mark.parametrize(
    ("winner", "champion", "passes", "reason"),
    [
        ("good", None, True, "no champion"),
        ("good", "two classes", True, "not shown to be worse"),
        ("one class", None, False, "trivial rule"),
        ("one class", "good", False, "trivial rule"),
        ("two classes", "good", False, "it is worse than the champion"),
        ("good", "other classes", False, "the choice is yours"),
        ("good", "no record", False, "the choice is yours"),
        ("good", "saw all", False, "the choice is yours"),
    ],
)
def test_the_gate(rivals, winner, champion, passes, reason):
    outcome = rivals(winner, champion)
    assert outcome.passed == passes
    assert reason in outcome.reason
