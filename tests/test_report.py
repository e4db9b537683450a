"""The classification report's own numbers: classes, scores, rows and the recall experiment."""

import re

import numpy as np
from helpers import Project, labelled_texts
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, f1_score

from pipeline.classify.analysis.class_figures import class_results, class_table, weakest_first
from pipeline.classify.analysis.views import grouped
from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.reporting import recall


@given(st.integers(0, 1000))
def test_each_class_is_taken_for_its_largest_confusion(seed):
    rng, names = np.random.default_rng(seed), list("abcde")
    labels, guesses = rng.integers(-1, 4, 30), rng.integers(0, 5, (2, 30))
    found = class_results(SingleLabel(names), labels, guesses, np.repeat(range(5), range(5)))
    counts = sum(confusion_matrix(labels, x, labels=range(5)) for x in guesses) * (1 - np.eye(5))
    f1 = [f1_score(labels, x, labels=range(5), average=None, zero_division=0) for x in guesses]
    assert np.allclose([x.f1 for x in found], np.mean(f1, axis=0))
    assert [x.training_rows for x in found] == list(range(5))
    for result, row in zip(found, counts, strict=True):
        assert (row[names.index(result.taken_for)] if result.taken_for else 0) == row.max()
        assert bool(result.taken_for) == row.any()
    assert not weakest_first(found)[-1].rows


def test_a_label_is_taken_only_for_one_that_is_given_in_its_place():
    labels = np.array([[1, 1, 0]] * 30 + [[0, 0, 1]] * 3, bool)
    guesses = np.array([[0, 1, 0]] * 29 + [[0, 1, 1]] + [[0, 0, 1]] * 3, bool)
    found = class_results(MultiLabel(list("abc")), labels, guesses[None], labels)
    assert [x.taken_for for x in found] == ["c", "", ""]
    assert [row[0] for row in class_table(weakest_first(found)).rows] == ["a", "c †", "b"]
    assert found[2].in_words() == "c (F1 86%, on only 3 rows; 3 rows to learn from)"


@given(st.lists(st.integers(1, 5), min_size=1, max_size=40))
def test_equal_ratings_fall_in_one_group(ratings):
    by = np.array(ratings, float)
    middles, (means,) = grouped(by, by[None], 10)
    assert (np.diff(middles) > 0).all()
    assert (np.diff(means) > 0).all()


def test_the_words_on_gates_follow_the_numbers():
    accuracy = {"A": np.array([[1, 0.5, 1], [1, 0.9, 0.9]]), "B": np.ones((2, 3))}
    said = recall.findings([5, 10, 20], accuracy)
    assert "A manages that up to 5 words, and has 95% at 20." in said
    assert "B manages that at every delay tried, up to 20 words." in said
    assert "did not use your data" in recall.section()[2].text


def test_a_report_on_scores_in_folds_counts_each_row_once(tmp_path):
    rng, means = np.random.default_rng(0), {"bad": 1, "fine": 2, "good": 3}
    rows = [(text, round(rng.normal(means[name], 0.3), 2)) for text, name in labelled_texts(300)]
    project = Project.make(tmp_path / "p", {"baseline": {"cell": "baseline"}}, rows + rows[:7], [0])
    with project.params() as values:
        values["split"]["folds"], values["dataset"]["test"] = 3, False
    project.repro("report")
    text = (project.root / "reports/report.md").read_text("utf-8")
    assert "Use baseline: it has the best validation RMSE" in text
    assert "three or more seeds" not in text
    assert re.findall(r"\| all \| (\d+)", text) == ["307", "307"]
    held = re.search(r"Mean width \|\n.*\n\| baseline \| ([\d.]+)", text)[1]
    assert 85 < float(held) < 95
    for figure in ("predicted", "error_by_score", "coverage"):
        assert (project.root / f"reports/figures/{figure}.svg").is_file()
