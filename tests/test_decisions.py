"""Calibration, decision rules, and the champion's gate."""

import numpy as np
import pytest
from scipy import special

from pipeline.classify.targets import needs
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
def test_a_stated_need_is_met_without_waste(key, outputs):
    found = [judged("accuracy", "b", outputs, n, 8000, **{f"min_{key}": 0.6})[0] for n in range(5)]
    got = [judgement.scores["test"][f"need_{key}"] for judgement in found]
    assert 0.6 <= np.median(got) < 0.72
    assert min(got) > 0.55
    assert all(judgement.needs[0]["met"] for judgement in found)


@pytest.mark.parametrize(
    ("need", "rows"),
    [
        (Decision(min_precision=0.5), 3000),
        (Decision(min_recall=0.8), 1000),
        (Decision(min_recall=0.99), 8000),
        (Decision(min_accuracy=0.98), 1000),
    ],
)
def test_a_need_that_is_met_holds_on_new_rows_nine_times_in_ten(need, rows):
    rng, target, held = np.random.default_rng(0), target_of(1), []
    scores, new_labels = rare_class(rng, 100_000)
    new = target.probabilities(scores / 3)
    for _ in range(100):
        scores, labels = rare_class(rng, rows)
        found = target.probabilities(scores / 3)
        rule = target.fit_rule(found, labels, "accuracy", 1, need)
        (promise,) = needs.promises(target, rule, found, labels, 1, need)
        answers = rule.answers(new)
        if promise["met"]:
            among = {"precision": answers.guesses == 1, "recall": new_labels == 1}
            right = (answers.guesses == new_labels)[among.get(promise["key"], answers.answered)]
            held.append(right.mean() >= promise["needed"])
    assert len(held) > 60
    assert np.mean(held) >= 0.9


def test_rows_that_cannot_vouch_say_what_they_can_promise_and_how_many_would():
    found, labels = judged("accuracy", "b", rows=1000, min_recall=0.99)
    (promise,), positives = found.needs, labels["validation"].sum()
    assert not promise["met"]
    assert promise["promised"] == pytest.approx(0.025 ** (1 / positives), abs=1e-6)
    assert 1 <= promise["rows"] / 1000 * positives / (np.log(0.025) / np.log(0.99)) < 1.7


@pytest.mark.parametrize("need", [{"min_precision": 0.999}, {"min_accuracy": 0.9999}])
def test_a_need_out_of_reach_wrecks_neither_the_comparison_nor_the_model(need):
    plain, needy = (judged("macro_f1", "b", **x)[0] for x in ({}, need))
    assert needy.scores["validation"]["macro_f1"] == plain.scores["validation"]["macro_f1"] > 0.3
    assert not needy.needs[0]["met"]
    assert needy.scores["test"].get("need_recall", needy.scores["test"].get("answered")) > 0.05


@pytest.mark.parametrize(
    ("target", "labels", "metric", "focus", "said"),
    [
        (SingleLabel(list("ab")), [0, 0, 1], "accuracy", "b", "a"),
        (SingleLabel(list("ab")), [0, 0, 1], "macro_f1", "b", "b"),
        (MultiLabel(list("abc")), [[0], [0], [1, 2]], "macro_f1", None, "every label"),
        (MultiLabel(list("abc")), [[0, 1], [0, 1], [2]], "accuracy", None, "a,b"),
    ],
)
def test_the_trivial_rule_is_the_best_constant(target, labels, metric, focus, said):
    labels = target.labels(labels)
    assert Objective.of(target, metric, focus).trivial(labels, labels)[0] == said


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
