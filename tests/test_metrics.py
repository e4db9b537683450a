"""Scores against scikit-learn's, and each example's share of them against the bootstrap."""

import tracemalloc

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as reference

from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.classify.targets.target import Answers

pytestmark = pytest.mark.filterwarnings("error")
KEYS = SingleLabel.metrics


def target_of(labels, classes):
    return (MultiLabel if labels.ndim == 2 else SingleLabel)(list(map(str, range(classes))))


def indicator(labels, classes):
    return target_of(labels, classes).indicator(labels)


def per_class(labels, guesses, classes):
    return target_of(labels, classes).per_class(labels, guesses)


def score(key, labels, found, guesses, focus=None):
    target = target_of(labels, found.shape[1])
    return target.score(key, labels, Answers(found, guesses, None), focus)


def per_example(key, labels, found, guesses, focus=None):
    target = target_of(labels, found.shape[1])
    return target.per_example(key, labels, Answers(found, guesses, None), focus)


def scores(*data):
    return {key: score(key, *data) for key in KEYS}


def one_label(shares, rows=600):
    rng = np.random.default_rng(0)
    labels = rng.choice(len(shares), rows, p=shares)
    logits = 1.5 * indicator(labels, len(shares)) + rng.standard_normal((rows, len(shares)))
    probabilities = special.softmax(logits.round(1), axis=1).astype(np.float32)  # with ties
    return labels, probabilities, probabilities.argmax(axis=1)


def multi_label(shares, rows=600):
    rng = np.random.default_rng(0)
    labels = rng.random((rows, len(shares))) < shares
    logits = 2 * labels - 1.5 + rng.standard_normal(labels.shape)
    probabilities = special.expit(logits.round(1)).astype(np.float32)
    return labels, probabilities, probabilities > 0.5


def with_unknown(labels, probabilities, guesses):
    return np.where(np.arange(len(labels)) % 20, labels, -1), probabilities, guesses


def against_the_rest(positive, probabilities, guessed):
    return {
        "macro_f1": reference.f1_score(positive, guessed),
        "balanced_accuracy": reference.balanced_accuracy_score(positive, guessed),
        "average_precision": reference.average_precision_score(positive, probabilities),
        "roc_auc": reference.roc_auc_score(positive, probabilities),
    }


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.1, 0.9], [0.6, 0.3, 0.05, 0.05]])
def test_one_label_scores_are_scikit_learns(shares):
    labels, probabilities, guesses = one_label(shares)
    if len(shares) == 2:
        rare = int(np.argmin(shares))
        area = reference.roc_auc_score(labels, probabilities[:, 1])
        average = reference.average_precision_score(labels == rare, probabilities[:, rare])
    else:
        area = reference.roc_auc_score(labels, probabilities, multi_class="ovr")
        average = reference.average_precision_score(labels, probabilities)
    assert scores(labels, probabilities, guesses) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, guesses),
            "macro_f1": reference.f1_score(labels, guesses, average="macro"),
            "balanced_accuracy": reference.balanced_accuracy_score(labels, guesses),
            "average_precision": average,
            "roc_auc": area,
            "log_loss": reference.log_loss(labels, probabilities),
        }
    )


@pytest.mark.parametrize("shares", [[0.3], [0.5, 0.1], [0.5, 0.2, 0.05]])
def test_multi_label_scores_are_scikit_learns(shares):
    labels, probabilities, guesses = data = multi_label(shares)
    each = [against_the_rest(*(x[:, c] for x in data)) for c in range(len(shares))]
    expected = {key: np.mean([found[key] for found in each]) for key in each[0]}
    expected["accuracy"] = reference.accuracy_score(labels, guesses)
    expected["log_loss"] = reference.log_loss(labels.ravel(), probabilities.ravel())
    assert scores(*data) == pytest.approx(expected)


@pytest.mark.parametrize("make", [one_label, multi_label])
@pytest.mark.parametrize("focus", [0, 2])
def test_a_focus_is_that_class_against_the_rest(make, focus):
    labels, probabilities, guesses = data = make([0.6, 0.3, 0.1])
    expected = against_the_rest(
        indicator(labels, 3)[:, focus], probabilities[:, focus], indicator(guesses, 3)[:, focus]
    )
    assert scores(*data, focus) == pytest.approx(scores(*data) | expected)


def test_a_label_that_training_lacks_is_always_an_error():
    labels, guesses = np.array([0, 1, 2, -1]), np.array([0, 1, 2, 2])
    found = scores(labels, np.eye(3, dtype=np.float32)[guesses], guesses)
    assert found["accuracy"] == found["balanced_accuracy"] == 0.75
    assert found["macro_f1"] == pytest.approx(reference.f1_score(labels, guesses, average="macro"))
    assert found["log_loss"] == pytest.approx(-np.log(np.finfo(np.float32).eps) / 4)
    assert per_class(labels, guesses, 3)["precision"].tolist() == [1, 1, 0.5]
    assert not indicator(labels, 3)[-1].any()


def test_an_absent_class_counts_only_in_f1_and_only_if_predicted():
    labels, guesses = np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2])
    found = scores(labels, np.eye(4, dtype=np.float32)[guesses], guesses)
    assert found["macro_f1"] == pytest.approx((1 + 2 / 3 + 0) / 3)
    assert found["balanced_accuracy"] == 0.75
    assert found["roc_auc"] == 0.875


@pytest.mark.parametrize("make", [one_label, multi_label])
def test_per_class_is_scikit_learns(make):
    labels, _, guesses = make([0.7, 0.3, 0.0])
    found = per_class(labels, guesses, 3)
    expected = reference.precision_recall_fscore_support(
        labels, guesses, labels=range(3), zero_division=0
    )
    assert list(found) == ["precision", "recall", "f1", "support"]
    np.testing.assert_allclose(list(found.values()), expected)


@pytest.mark.parametrize("focus", [None, 0, 1])
@pytest.mark.parametrize(
    "data",
    [
        one_label([0.5, 0.5], rows=1),
        one_label([1.0, 0.0]),
        one_label([0.0, 1.0, 0.0]),
        one_label([1 / 40] * 40, rows=30),
        with_unknown(*one_label([0.5, 0.5], rows=1)),
        with_unknown(*one_label([0.5, 0.3, 0.2])),
        multi_label([0.0, 0.0]),
        multi_label([1.0, 0.0, 0.3]),
        (np.zeros((3, 2), bool), np.zeros((3, 2), np.float32), np.zeros((3, 2), bool)),
    ],
)
def test_odd_data_has_finite_scores_that_the_examples_add_up_to(data, focus):
    found = scores(*data, focus)
    assert tuple(found) == KEYS
    for key, value in found.items():
        values = per_example(key, *data, focus)
        assert np.isfinite(value)
        assert (values.shape, values.dtype) == ((len(data[0]),), np.float64)
        assert values.mean() == pytest.approx(value, abs=1e-12)


def test_an_undefined_auc_is_a_half():
    assert score("roc_auc", *one_label([0.0, 1.0])) == 0.5


@pytest.mark.parametrize("function", [score, per_example])
def test_an_unknown_metric_is_refused(function):
    with pytest.raises(ValueError, match="macro_f1"):
        function("f1", *one_label([0.5, 0.5]))


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    ("data", "focus"),
    [
        (one_label([0.95, 0.05], 1500), None),
        (with_unknown(*one_label([0.6, 0.3, 0.1], 1500)), None),
        (one_label([0.6, 0.3, 0.1], 1500), 2),
        (multi_label([0.5, 0.2, 0.05], 1500), None),
    ],
    ids=["rare", "unknown", "focus", "multi_label"],
)
def test_the_examples_spread_is_the_bootstraps_error(key, data, focus):
    values = per_example(key, *data, focus)
    assert values.mean() == pytest.approx(score(key, *data, focus), abs=1e-12)
    # On the same resamples, a few are enough: the values must follow the score in each one.
    draws = np.random.default_rng(0).integers(0, len(values), (30, len(values)))
    resampled = np.array([score(key, *(x[rows] for x in data), focus) for rows in draws])
    linear = values[draws].mean(axis=1)
    assert linear.std() == pytest.approx(resampled.std(), rel=0.1)
    assert np.corrcoef(linear, resampled)[0, 1] > 0.98


def test_thousands_of_classes_make_no_dense_copies():
    data = one_label([1 / 2000] * 2000, rows=2000)
    tracemalloc.start()
    for key in ("accuracy", "macro_f1", "balanced_accuracy", "log_loss"):
        score(key, *data)
        per_example(key, *data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data[1].nbytes / 8
