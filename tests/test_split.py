"""Labels, splitting, and the account of every row."""

from collections import Counter

import numpy as np
import pandas
import pytest
from helpers import write_csv
from hypothesis import given
from hypothesis import strategies as st

from pipeline.classify.data import imdb
from pipeline.classify.data.own_files import read_files
from pipeline.classify.data.preparing import prepare
from pipeline.classify.data.rows import Row, twin_key
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.data.splitting import cut, items
from pipeline.errors import UserError

ROWS = st.lists(
    st.builds(
        Row,
        st.lists(st.sampled_from("abc"), max_size=2, unique=True).map(tuple),
        st.integers(0, 90).map(str),
        st.sampled_from(["", *"pqrstuvwxyz"]),
    ),
    min_size=1,
    max_size=120,
)


def rows_of(pairs):
    return [Row((name,) if name else None, text) for name, text in pairs]


def prepared(train, test=(), validation=(), **options):
    files = {"test_file": "t" if test else None, "validation_file": "v" if validation else None}
    dataset = Dataset(**{"file": "x", "test": True} | files | options)
    return prepare(
        {"train": train, "test": test, "validation": validation}, dataset, Split(validation=0.1)
    )


def read(path, **options):
    return read_files({"train": path}, Dataset(file=path.name, **options))["train"]


def places(data):
    return {item.row.text: split for split, found in data.splits.items() for item in found}


@given(ROWS, st.text(max_size=2))
def test_a_cut_tears_no_group_and_loses_no_row_or_class(rows, salt):
    rest, taken = ([item.row for item in split] for split in cut(items(rows), 0.3, salt))
    assert Counter(rest + taken) == Counter(rows)
    assert not {x.text for x in rest if not x.group} & {x.text for x in taken if not x.group}
    assert not {row.group for row in rest} & {row.group for row in taken} - {""}
    assert {x for row in rest for x in row.labels} == {x for row in rows for x in row.labels}
    assert Counter(taken) == Counter(item.row for item in cut(items(rows[::-1]), 0.3, salt)[1])


@pytest.mark.parametrize(("classes", "groups"), [(2, 0), (77, 0), (3, 900)])
def test_a_row_keeps_its_split_and_classes_their_shares(classes, groups):
    rng = np.random.default_rng(0)
    rows = [
        Row(
            (f"c{rng.integers(classes)}",),
            f"text {n}",
            f"g{rng.integers(groups)}" if groups else "",
        )
        for n in range(8800)
    ]
    before, after = (places(prepared(some)) for some in (rows[:8000], rows[::-1]))
    assert np.mean([after[text] == split for text, split in before.items()]) >= 0.99
    sizes = Counter(row.labels for row in rows)
    held = Counter(row.labels for row in rows if after[row.text] == "validation")
    assert all(0.04 < held[name] / size < 0.16 for name, size in sizes.items())


def test_imdb_is_split_by_film():
    splits = prepare(imdb.load(["train"]), Dataset(), Split()).splits
    train, validation = ({item.row.group for item in splits[x]} for x in ("train", "validation"))
    assert (len(train | validation), len(train & validation)) == (3456, 0)
    assert 4500 < len(splits["validation"]) < 5500


def test_twins_are_equal_and_others_are_not():
    twins = [
        "RT @ann: Great flight, thanks! http://t.co/x",
        "great flight thanks",
        "“Great” flight… thanks @Bo",
    ]
    assert len(set(map(twin_key, twins))) == 1
    others = [
        "rte great",
        "e great",
        "good 🙂",
        "good 🙁",
        ":)",
        ":(",
        "a@b.org",
        "a@c.org",
        "@a",
        "@b",
    ]
    assert len(set(map(twin_key, others))) == len(others)


def test_a_time_split_judges_on_later_rows_of_new_groups(tmp_path):
    cells = [
        (f"text {n}", "ab"[n % 2], f"{n % 28 + 1}/{n // 28 + 1}/2024", n // 7 if n % 5 else 0)
        for n in range(300)
    ]
    path = write_csv(
        tmp_path / "a.csv", [*cells[::-1], ("", "", "", "total")], ("text", "label", "When", "user")
    )
    options = {"time_column": "when", "group_column": "user"}
    data = prepared(read(path, **options), **options)
    splits = [
        [item.row for item in data.splits[split]] for split in ("train", "validation", "test")
    ]
    for earlier, later in ((splits[0], splits[1]), (splits[0] + splits[1], splits[2])):
        assert max(row.time for row in earlier) < min(row.time for row in later)
        assert not {row.group for row in earlier} & {row.group for row in later}
    assert sum(map(len, splits)) + sum(data.summary["left_out"].values()) == 300


def test_every_row_has_one_fate():
    pairs = [
        ("a", "x"),
        ("A", "X "),
        ("a", " "),
        ("", "y"),
        ("a", "z"),
        ("b", "z"),
        ("b", "t"),
        ("b", "v"),
    ]
    data = prepared(rows_of(pairs), rows_of([("b", "t")]), rows_of([("b", "v!")]))
    fates = {"kept": 2, "empty": 1, "unlabelled": 1, "duplicate": 1, "in conflict": 2}
    assert data.summary["files"]["training"] == {"rows": 8, **fates, "shared with test": 1}
    assert data.summary["left_out"] == {"also in the validation file": 1}


def test_labels_merge_only_by_case_spaces_form_and_a_point_zero():
    names = [
        "NA",
        "None",
        "null",
        "01",
        "1",
        "1.0",
        "3.5",
        "Café",
        "cafe\u0301 ",
        "Café",
        "Food, drink",
    ]
    rows = rows_of((name, f"{n} and {k}") for n, name in enumerate(names) for k in range(4))
    assert prepared(rows).target.classes == [
        "01",
        "1",
        "3.5",
        "Café",
        "Food, drink",
        "NA",
        "None",
        "null",
    ]


@pytest.mark.parametrize("scored", [False, True])
def test_held_out_texts_leave_the_unlabelled_ones(scored):
    train, test = rows_of(("ab"[n % 2], f"t{n}") for n in range(20)), rows_of([("a", "secret")])
    spare = [Row(None, row.text) for row in train + test]
    dataset = Dataset(file="x", test_file="t", unlabelled=True, test=scored)
    found = prepare({"train": train + spare, "test": test}, dataset, Split()).splits
    assert {x.row.text for x in found["unlabelled"]} == {x.row.text for x in found["train"]}
    assert len(found["test"]) == scored


def test_a_test_label_that_training_lacks_is_reported_also_in_a_sample():
    train = rows_of(("ab"[n % 2], f"t{n}") for n in range(400))
    data = prepared(train, rows_of(("aac"[n % 3], f"u{n}") for n in range(300)), limit=100)
    assert 70 < len(data.splits["test"]) < 130
    assert list(data.summary["unknown"]["test"]) == ["c"]
    with pytest.raises(UserError, match=r"most labels of the test rows .*'c'"):
        prepared(train, rows_of([("c", "y"), ("c", "z"), ("B", "x")]))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a", "A"] * 20, "only the label"),
        ([f"{n / 41:.3f}" for n in range(40)], "looks like scores"),
        (["joy", "anger", "joy,anger", "joy,fear"] * 10, "--label-separator ','"),
    ],
)
def test_a_column_that_holds_no_classes_is_refused(names, message):
    rows = rows_of((name, f"t{n}") for n, name in enumerate(names))
    with pytest.raises(UserError, match=message):
        prepared(rows)
    if "only" not in message:
        again = [row._replace(text=f"{row.text} x{k}") for row in rows for k in range(4)]
        assert len(prepared(again, literal_labels=True).target.classes) == len(set(names))


def test_too_many_rows_times_classes_are_refused(monkeypatch):
    monkeypatch.setattr("pipeline.classify.data.preparing.MOST_CELLS", 10)
    with pytest.raises(UserError, match=r"at most 5 rows: lower split\.validation"):
        prepared(rows_of(("ab"[n % 2], f"t{n}") for n in range(200)))


def test_every_form_of_several_labels_reads_alike(tmp_path):
    texts, sets = ["one two", "three", "four"], [("joy", "fear"), (), ("fear",)]
    frame = pandas.DataFrame({"text": texts, "label": list(map(list, sets))})
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "lists.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    write_csv(tmp_path / "joined.csv", zip(texts, ["joy| fear", "", "fear|Fear|fear"], strict=True))
    flags = [("one", "two", 1, "1.0"), ("", "three", 0, 0), ("four", "", "", "TRUE")]
    write_csv(tmp_path / "flags.csv", flags, ("title", "body", "joy", "fear"))
    forms = {name: {} for name in ("a.jsonl", "lists.csv", "a.parquet")}
    forms["joined.csv"] = {"label_separator": "|"}
    forms["flags.csv"] = {"text_column": ["title", "body"], "label_column": ["joy", "fear"]}
    for name, options in forms.items():
        found = [Row(*row[:2]) for row in read(tmp_path / name, **options)]
        assert found == list(map(Row, sets, texts)), name
