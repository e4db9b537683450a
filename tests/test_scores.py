"""Ratings and scores as a target."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from scipy import special, stats
from sklearn import linear_model, metrics
from toy_models import EXAMPLES, TEXTS, set_up, train

from pipeline.classify import in_memory
from pipeline.classify.export import onnx_model
from pipeline.classify.models import linear
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.score import Score
from pipeline.classify.targets.target import Answers, Decision
from pipeline.errors import UserError
from pipeline.nets.backend import keras, tf
from pipeline.reporting.verdict import Comparison

REFERENCES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "spearman": lambda labels, guesses: stats.spearmanr(labels, guesses).statistic,
}
STARS = Score.of([1, 2, 3, 4, 5])


def answers(guesses):
    return Answers(None, guesses[:, None], None)


@pytest.mark.parametrize("decimals", [0, 6], ids=["ties", "no ties"])
@pytest.mark.parametrize("key", REFERENCES)
def test_a_metric_is_the_references_and_its_spread_the_bootstraps(key, decimals):
    rng = np.random.default_rng(0)
    labels = rng.normal(3, 1, 1500).round(decimals)
    guesses = (labels / 2 + rng.normal(1.5, 0.5, 1500)).round(decimals)
    values = STARS.per_example(key, labels, answers(guesses), None)
    assert values.mean() == pytest.approx(REFERENCES[key](labels, guesses), abs=1e-12)
    draws = rng.integers(0, len(values), (30, len(values)))
    resampled = np.array([REFERENCES[key](labels[rows], guesses[rows]) for rows in draws])
    assert values[draws].mean(axis=1).std() == pytest.approx(resampled.std(), rel=0.05)
    assert np.corrcoef(values[draws].mean(axis=1), resampled)[0, 1] > 0.99


def test_skewed_scores_and_a_far_outlier_waste_no_bins():
    prices = np.append(np.random.default_rng(0).lognormal(3, 1, 999), 1e9)
    centres = Score.of(prices).centres
    assert 25 <= len(centres) <= 32
    assert centres[-1] < 1000
    assert np.histogram(prices, centres)[0].max() < 0.1 * len(prices)
    assert STARS.centres.tolist() == [1, 2, 3, 4, 5]
    assert len(Score.of([0] * 9000 + list(range(1, 15))).centres) >= 2


def test_the_loss_is_keras_against_a_gaussian_over_the_bins():
    scores = np.random.default_rng(0).normal(0, 2, (3, 5)).astype(np.float32)
    truth = stats.norm.pdf(np.arange(1, 6), [[1], [3.5], [5]], 0.5)
    with tf.GradientTape() as tape:
        tape.watch(given := tf.constant(scores))
        shares = (truth / truth.sum(axis=1, keepdims=True)).astype(np.float32)
        theirs = tf.reduce_sum(keras.losses.categorical_crossentropy(shares, given, True))
    loss, gradient = STARS.loss(scores, np.array([1, 3.5, 70]), 0.1)
    assert loss == pytest.approx(float(theirs), rel=1e-5)
    np.testing.assert_allclose(gradient, tape.gradient(theirs, given), atol=1e-5)


def test_the_answer_and_the_trivial_rule_suit_the_metric():
    found, labels = np.array([[0.6, 0, 0, 0, 0.4]] * 5), np.array([1.0, 1, 1, 5, 5])
    for key, best in (("rmse", 2.6), ("mae", 1.0)):
        rule = STARS.fit_rule(found, labels, key, None, Decision())
        assert STARS.predictions(rule, found)[0] == pytest.approx((best, 1, 5))
        assert Objective.of(STARS, key).trivial(labels, labels)[0] == f"{best:g}"
    with pytest.raises(UserError, match="rmse, mae, spearman"):
        Objective.of(STARS, "accuracy")


@pytest.mark.parametrize("sureness", [None, 0.3, 4], ids=["regression", "vague", "too sure"])
def test_the_interval_holds_nine_new_scores_in_ten(sureness):
    rng = np.random.default_rng(0)
    means = rng.normal(50, 10, 12_000)
    labels = means + rng.normal(0, 5, len(means))
    target = Score.of(labels[:2000])
    found = target.probabilities(means[:, None])
    if sureness:
        found = special.softmax(-sureness * ((target.centres - means[:, None]) / 7) ** 2, axis=1)
    rule = target.fit_rule(found[:2000], labels[:2000], "rmse", None, Decision())
    answer, low, high = rule.answers(found[2000:]).guesses.T
    assert ((low <= labels[2000:]) & (labels[2000:] <= high)).mean() == pytest.approx(0.9, abs=0.02)
    assert ((low <= answer) & (answer <= high)).all()


def test_the_verdict_does_not_depend_on_the_scores_units():
    rng = np.random.default_rng(0)
    labels = rng.normal(0, 1, 4000)
    errors = rng.normal(0, 0.5, 4000)
    for unit in (0.001, 1000):
        objective = Objective.of(Score.of(unit * labels), "rmse")
        values = {
            name: objective.per_example(unit * labels, answers(unit * (labels + x * errors)))[None]
            for name, x in (("best", 1), ("close", 1.005), ("far", 1.1))
        }
        standings = Comparison(objective.metric, values, 0.01).standings
        assert [x.word for x in standings.values()] == ["best", "as_good", "worse"]


def scored(**options):
    """The toy texts, with the scores 10, 30 and 50 for their classes, and some noise."""
    kind, data = set_up(**options)
    rng = np.random.default_rng(0)
    rows, held = (
        replace(x, labels=10 + 20 * x.labels + rng.normal(0, 2, len(x)))
        for x in (data.train, data.validation)
    )
    return kind, replace(data, target=Score.of(rows.labels), train=rows, validation=held)


@pytest.mark.parametrize(
    "options", [{"cell": "handrolled"}, {"cell": "baseline"}, {"build": f"{EXAMPLES}:cnn"}]
)
def test_every_kind_learns_scores(options):
    assert (
        train(*scored(**options)).progress.history[-1]["validation_rmse"] < 7
    )  # a constant has 16


def test_the_baseline_is_ridge_regression():
    data = scored(cell="baseline")[1]
    features = np.random.default_rng(0).normal(size=(200, 6))
    labels = 30 + features @ np.arange(6) / 2
    kernel, bias = linear.Ridge(data.target, None).fit(features, labels, 0.1, None)
    expected = linear_model.Ridge(5).fit(features, labels).predict(features)
    found = data.target.plain_rule().answers(data.target.probabilities(features @ kernel + bias))
    np.testing.assert_allclose(found.guesses[:, 0], expected, atol=0.02)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_onnx_gives_the_same_answer_and_interval(metric, tmp_path):
    kind, data = scored(cell="gru")
    scores = in_memory.cross_validated(kind, data)
    fit = in_memory.judged(scores, data, Objective.of(data.target, metric)).fit
    model = Classifier([fit.applied_to(in_memory.shipped(kind, data))])
    onnx_model.recurrent(model, tmp_path / "model.onnx")
    ids = model.reader(TEXTS[:40]).padded(np.arange(40)).astype(np.int64)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    found = session.run(None, {"input_ids": np.maximum(ids, 0), "attention_mask": (ids >= 0) * 1})
    assert [output.name for output in session.get_outputs()] == ["prediction", "low", "high"]
    np.testing.assert_allclose(np.transpose(found), model.predict(TEXTS[:40]), atol=0.01)
