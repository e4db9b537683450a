"""The scikit-learn estimators, and the manual's Python examples."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from helpers import labelled_texts, write_csv
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import pipeline
from pipeline.classify.models.table import KINDS, kind_of
from pipeline.estimators import TextClassifier, TextRegressor

TEXTS, NAMES = map(list, zip(*labelled_texts(240), strict=True))
STARS = [{"bad": 1, "fine": 3, "good": 5}[name] for name in NAMES]
QUICK = {"cell": "handrolled", "units": 8, "min_steps": 60, "learning_rate": 0.03}
QUICK |= {"pretrained": False}


@pytest.fixture(scope="module")
def fitted():
    return TextClassifier(**QUICK).fit(TEXTS[:200], NAMES[:200])


@pytest.mark.parametrize("estimator", [TextClassifier(), TextRegressor()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_numeric_features(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_its_parameters_are_the_keys_of_every_kind():
    keys = {key for cell in KINDS for key in kind_of({"cell": cell}).model_fields} - {"input"}
    assert set(TextClassifier().get_params()) == keys | {"pretrained", "random_state"}


def test_it_predicts_plain_labels_and_survives_pickle_and_save(fitted, tmp_path):
    assert fitted.classes_.tolist() == ["bad", "fine", "good"]
    assert fitted.score(TEXTS[200:], NAMES[200:]) > 0.9
    before, found = dict(vars(fitted)), fitted.predict_proba(TEXTS)
    assert vars(fitted).keys() == before.keys()
    assert np.array_equal(fitted.classes_[found.argmax(axis=1)], fitted.predict(TEXTS))
    fitted.save(tmp_path)
    loaded = TextClassifier.load(tmp_path)
    assert loaded.get_params() == fitted.get_params()
    for other in (loaded, pickle.loads(pickle.dumps(fitted)), pipeline.load(tmp_path)):
        assert np.array_equal(other.predict_proba(TEXTS), found)
    assert np.array_equal(fitted.predict_proba(pandas.DataFrame({"a": TEXTS})), found)
    with pytest.raises(Exception, match="no TextRegressor saved"):
        TextRegressor.load(tmp_path)


def test_a_fit_depends_on_the_rows_and_the_seed_alone(fitted):
    again = clone(fitted).fit(TEXTS[199::-1], NAMES[199::-1])
    assert np.array_equal(again.predict_proba(TEXTS), fitted.predict_proba(TEXTS))
    other = again.set_params(random_state=1).fit(TEXTS[:200], NAMES[:200])
    assert not np.array_equal(other.predict_proba(TEXTS), fitted.predict_proba(TEXTS))


def test_it_works_in_a_grid_search_over_a_pipeline():
    frame = pandas.DataFrame({"body": TEXTS, "id": range(len(TEXTS))})
    steps = make_pipeline(
        make_column_transformer(("passthrough", ["body"])), TextClassifier(**QUICK)
    )
    grid = {"textclassifier__learning_rate": np.array([1e-7, 0.03])}
    search = GridSearchCV(steps, grid, cv=2, error_score="raise").fit(frame, STARS)
    assert search.best_params_ == {"textclassifier__learning_rate": 0.03}
    assert set(search.predict(frame).tolist()) == {1, 3, 5}


def test_multi_label_rows_get_an_indicator():
    labels = np.array([[name == "good", name != "bad"] for name in NAMES], int)
    model = TextClassifier(cell="baseline", pretrained=False)
    assert (cross_val_predict(model, TEXTS, labels, cv=2) == labels).mean() > 0.95


@pytest.mark.parametrize("settings", [QUICK, {"cell": "baseline", "pretrained": False}])
def test_the_regressor_answers_with_scores_and_intervals(settings):
    model = TextRegressor(**settings).fit(TEXTS[:200], STARS[:200])
    assert model.score(TEXTS[200:], STARS[200:]) > 0.8
    low, high = model.predict_interval(TEXTS[200:]).T
    assert ((low <= STARS[200:]) & (STARS[200:] <= high)).mean() >= 0.8


@pytest.mark.parametrize(
    ("estimator", "texts", "labels", "message"),
    [
        (TextClassifier(), "one text", ["a"], "one text or more"),
        (TextClassifier(), ["a", None], ["a", "b"], "must hold strings"),
        (TextClassifier(), ["a", "b"], ["a"], "inconsistent numbers"),
        (TextClassifier(), ["a", "b"], ["a", "a"], "one class"),
        (TextClassifier(), ["a", "b"], [0.5, 0.7], "Unknown label type"),
        (TextRegressor(), ["a", "b"], [1, np.nan], "NaN"),
        (TextClassifier(**QUICK, strength=1.0), TEXTS, NAMES, "strength: this key does not apply"),
        (TextClassifier(cell="bigru", pretrained=False), TEXTS, NAMES, "'bigru' is none of"),
    ],
)
def test_bad_input_is_one_clear_error(estimator, texts, labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        estimator.fit(texts, labels)
    with pytest.raises(NotFittedError):
        estimator.predict(["a"])


def test_the_manuals_examples_run_and_leave_the_caller_as_it_was(tmp_path):
    rows = zip(TEXTS, NAMES, STARS, strict=True)
    write_csv(tmp_path / "reviews.csv", rows, ("text", "label", "stars"))
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")
    examples = [x for x in re.findall(r"(?s)```python\n(.*?)```", manual) if "cleanlab" not in x]
    quick = "\n".join(examples).replace('cell="gru"', 'cell="gru", units=8, min_steps=30')
    state = "dict(os.environ), threadpoolctl.threadpool_info()"
    lines = ["import os, sys, threadpoolctl, pipeline.estimators", f"before = {state}", quick]
    lines += [f"assert before == ({state})", "assert 'tensorflow' not in sys.modules"]
    own = {key: x for key, x in os.environ.items() if not key.startswith(("TF_", "KERAS_"))}
    own["HF_HOME"] = str(tmp_path)  # so that there is no pretrained table
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(lines)], cwd=tmp_path, env=own, capture_output=True
    )
    assert (len(examples), done.returncode) == (3, 0), done.stderr.decode()
