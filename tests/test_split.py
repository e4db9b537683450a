"""Splitting, and the account of every row."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.classify.params import Dataset, Split
from pipeline.classify.split import account, check_classes, cut, divide, spellings, to_rows
from pipeline.errors import UserError

PAIRS = st.lists(
    st.tuples(st.sampled_from("abc"), st.integers(0, 40).map(str)), min_size=1, max_size=120
)


@given(PAIRS, st.integers(0, 9))
def test_parts_share_no_text_and_lose_no_row_or_class(pairs, seed):
    rest, taken = cut(to_rows(pairs), 0.3, seed)
    assert sorted(row[:2] for row in rest + taken) == sorted(pairs)
    assert not {row.text for row in rest} & {row.text for row in taken}
    assert {row.name for row in rest} == {name for name, _ in pairs}
    assert (rest, taken) == cut(to_rows(pairs[::-1]), 0.3, seed)


def test_the_cut_is_stratified_exactly():
    pairs = [("ab"[n < 100], str(n if n % 50 else n + 1)) for n in range(1000)]
    assert Counter(row.name for row in cut(to_rows(pairs), 0.2, 0)[1]) == {"a": 180, "b": 20}


def test_every_row_has_one_fate():
    rows = to_rows(
        [("a", "x"), ("A", "X "), ("a", " "), ("", "y"), ("a", "z"), ("b", "z"), ("b", "t")]
    )
    fates = {
        "kept": 1,
        "empty": 1,
        "unlabelled": 1,
        "duplicate": 1,
        "in conflict": 2,
        "shared with test": 1,
    }
    assert account(rows, {rows[-1].key}) == {"rows": 7, **fates}


def test_labels_are_text_and_merge_only_by_case_spaces_and_form():
    names = ["NA", "None", "null", "01", "1", "Café", "cafe\u0301 ", "Café"]
    found = spellings(to_rows([(name, "x") for name in names]))
    assert len(found) == 6
    assert found["café"] == ["Café", "cafe\u0301 "]


@pytest.mark.parametrize("scored", [False, True])
def test_held_out_texts_leave_the_unlabelled_ones(scored):
    raw = {"train": [("ab"[n % 2], f"t{n}") for n in range(20)], "test": [("a", "secret")]}
    raw["unlabelled"] = [("", text) for _, text in raw["train"] + raw["test"]]
    parts = divide(
        {k: to_rows(v) for k, v in raw.items()}, Dataset(test=scored, unlabelled=True), Split()
    )
    assert {row.text for row in parts["unlabelled"]} == {row.text for row in parts["train"]}
    assert len(parts["test"]) == scored


def test_impossible_classes_are_refused():
    with pytest.raises(UserError, match="only the label 'a'"):
        check_classes(to_rows([("a", "x"), ("A", "y")]), [])
    with pytest.raises(UserError, match="training lacks: 'c'"):
        check_classes(to_rows([("a", "x"), ("b", "y")]), to_rows([("c", "z"), ("B", "z")]))
