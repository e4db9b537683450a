"""Folds, shared texts, and splits that could judge nothing."""

import hashlib
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.classify.data.preparing import prepare
from pipeline.classify.data.rows import Row, in_record, record_of, twin_key
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.data.splitting import CannotJudge, divide, items
from pipeline.classify.data.usefulness import require_useful
from pipeline.errors import UserError
from pipeline.project import choices

ROWS = st.lists(
    st.builds(
        Row,
        st.sampled_from([("a",), ("b",), ("c",), ("a", "b")]),
        st.integers(0, 150).map(str),
        st.sampled_from(["", "", *"pqrstuvwxyz"]),
        st.integers(0, 60),
    ),
    min_size=30,
    max_size=120,
)


def numbered(count, classes=3, group=lambda n: "", time=lambda n: 0):
    return [Row((f"c{n % classes}",), f"text {n}", group(n), time(n)) for n in range(count)]


def prepared(rows, folds=5, **options):
    dataset, split = Dataset(file="x", **options), Split(folds=folds, validation=0.1)
    require_useful(data := prepare({"train": rows}, dataset, split), dataset, split)
    return data


def folds_of(data):
    return {item.row.text: item.fold for item in data.splits["train"]}


@given(ROWS, st.integers(1, 4), st.booleans(), st.booleans())
def test_no_model_trains_on_a_text_or_group_that_scores_it(rows, folds, in_time, test):
    dataset = Dataset(file="x", time_column="t" if in_time else None, test=test)
    with suppress(CannotJudge):  # too few different times
        found, again = (
            divide({"train": items(x)}, dataset, Split(folds=folds)) for x in (rows, rows[::-1])
        )
        train, scored, tested = found.splits.values()
        pairs = [(train + scored, tested)]
        for fold in range(folds):
            learnt = [x for x in train if (x.fold < fold if in_time else x.fold != fold)]
            pairs.append((learnt, [x for x in scored if x.fold == fold]))
        for learnt, held in pairs:
            assert not {x.row.text for x in learnt} & {x.row.text for x in held}
            assert not {x.row.group for x in learnt} & {x.row.group for x in held} - {""}
            assert not in_time or all(x.row.time < y.row.time for x in learnt for y in held)
        assert len({x.row.text for x in scored}) == len(scored)
        placed = len(train) + len(tested) + (len(scored) if folds == 1 else 0)
        assert placed + sum(found.left_out.values()) == len(rows)
        if folds > 1:
            assert set(scored) <= set(train)
            assert len(scored) + sum(found.unscored.values()) == len(train)
            assert (min(x.fold for x in train) < 0) == in_time
            assert test or not tested
        for ours, theirs in zip(found.splits.values(), again.splits.values(), strict=True):
            assert [(x.row[:3], x.fold) for x in ours] == [(x.row[:3], x.fold) for x in theirs]


@pytest.mark.parametrize(("rows", "classes"), [(750, 150), (300, 150), (1200, 3), (5000, 77)])
def test_every_row_is_scored_and_classes_keep_their_shares(rows, classes):
    data = prepared(numbered(rows, classes))
    assert data.splits["validation"] == data.splits["train"]
    assert all(abs(5 * size - rows) <= rows / 10 for size in data.summary["fold_rows"])
    counts, due = Counter((x.classes, x.fold) for x in data.splits["train"]), rows / classes / 5
    found = [counts[(f"c{name}",), fold] for name in range(classes) for fold in range(5)]
    assert all(abs(count - due) < max(1, 0.1 * due + 1) for count in found)
    assert due != 1 or set(found) == {1}


@pytest.mark.parametrize(
    ("classes", "groups", "kept"), [(3, 0, 0.98), (77, 0, 0.9), (3, 500, 0.95)]
)
def test_a_row_keeps_its_fold_as_rows_come(classes, groups, kept):
    rows = numbered(4400, classes, lambda n: f"g{n % groups}" if groups else "")
    before, after = (folds_of(prepared(some)) for some in (rows[:4000], rows[::-1]))
    assert np.mean([after[text] == fold for text, fold in before.items()]) >= kept


def test_few_groups_of_one_class_each_fill_every_fold():
    data = prepared(numbered(300, 3, lambda n: f"g{n % 12}"), group_column="g")
    assert sorted(data.summary["fold_rows"]) == [50, 50, 50, 75, 75]


@pytest.mark.parametrize("folds", [1, 5])
def test_a_shared_text_chains_no_groups(folds):
    rows = numbered(1200, 3, lambda n: f"user {n // 12}")
    rows = [row._replace(text="Thanks!") if n % 12 == 0 else row for n, row in enumerate(rows)]
    data = prepared(rows, folds, group_column="user")
    due = 1100 / 5 if folds > 1 else 110
    assert all(abs(size / due - 1) <= 0.25 for size in data.summary["fold_rows"])
    assert "Thanks!" not in {item.row.text for item in data.splits["validation"]}


def test_a_text_counts_once_with_its_commonest_label():
    rows = numbered(100) + [Row((name,), "thank you") for name in ["c1"] * 40 + ["c0"] * 20]
    scored = [x.row for x in prepared(rows).splits["validation"] if x.row.text == "thank you"]
    assert [row.labels for row in scored] == [("c1",)]
    given = prepare({"train": rows[:50], "validation": rows[50:]}, Dataset(file="x"), Split())
    assert len(given.splits["validation"]) == 51


def test_scores_are_not_stratified_by_value():
    rows = [Row((repr(n / 7),), f"text {n}") for n in range(1000)]
    assert 70 < len(prepared(rows, 1, target="score").splits["validation"]) < 130


@pytest.mark.parametrize(
    ("rows", "folds", "options", "message"),
    [
        (numbered(40), 1, {}, "not 10 or more.*--folds"),
        (numbered(300, 3, lambda n: f"g{n // 25}"), 1, {"group_column": "g"}, "of the groups"),
        (numbered(300, 3, lambda n: f"g{n // 100}"), 5, {"group_column": "g"}, "of the 5 folds"),
        (numbered(300, 3, lambda n: f"g{max(n, 280)}"), 5, {"group_column": "g"}, "one alone"),
        (numbered(300, 3, lambda n: "g"), 1, {"group_column": "g"}, "too few different"),
        (
            numbered(1000, 3, time=lambda n: (n >= 31) + (n >= 900)),
            1,
            {"time_column": "t"},
            "train on only 31 of 900 rows.*one time stay together",
        ),
        (numbered(300, 3, time=lambda n: n // 100), 5, {"time_column": "t"}, "different times"),
    ],
)
def test_splits_that_judge_nothing_are_refused(rows, folds, options, message):
    with pytest.raises(UserError, match=message):
        prepared(rows, folds, **options)


def test_folds_and_validation_rows_exclude_each_other():
    with pytest.raises(UserError, match="take the place of validation rows"):
        prepare({"train": numbered(50), "validation": numbered(9)}, Dataset(), Split(folds=2))


def chosen(rows, **options):
    data, _ = choices.split_for({"train": rows}, Dataset(file="x", **options), Split(), None)
    return data.summary["folds"], bool(data.splits["test"])


def test_init_chooses_fewer_folds_for_more_rows_fewer_groups_or_too_many_cells(monkeypatch):
    found = [chosen(numbered(rows)) for rows in (4999, 5000, 50_001)]
    assert found == [(5, False), (3, False), (1, True)]
    strays = numbered(302, 3, lambda n: f"g{n // 75 if n < 300 else n}")
    assert chosen(strays, group_column="g") == (4, False)
    monkeypatch.setattr("pipeline.classify.data.preparing.MOST_CELLS", 1000)
    assert chosen(numbered(400)) == (1, True)


def test_punctuation_that_means_something_makes_texts_differ():
    texts = ["great", "great :)", "great :(", "great ;-)", "great)))", "c# help", "c help"]
    texts += ["-5%", "5%", "5", "-$5", "$5", ".5", "1.0", "10", "1-0", "1:0", "1 0"]
    record = record_of(map(twin_key, texts[::2]))
    assert len(set(map(twin_key, texts))) == len(texts)
    assert in_record(record, texts).tolist() == [n % 2 == 0 for n in range(len(texts))]
    twins = [("Covid-19 (bad): 5 %!", "covid 19 bad 5%"), ("Great :) @ann", "great:)")]
    assert all(twin_key(one) == twin_key(other) for one, other in twins)


def test_the_training_texts_of_an_older_model_are_still_recognised():
    keys = sorted(hashlib.sha1(text).digest()[:4] for text in (b"great", b"down5"))
    found = in_record(b"".join(keys), ["Great :)", "down -5%", "great!", "other"])
    assert found.tolist() == [True, True, True, False]
