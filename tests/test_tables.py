"""Users' tables, as they really save them."""

import csv
import json

import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.classify.own_data import read_labelled
from pipeline.classify.params import Dataset
from pipeline.errors import UserError
from pipeline.text.table_writer import write_table

CLEAN = 'text,label\n"one, two",NA\n"say ""hi""\nagain",01\n좋다,null\n'
ROWS = [("NA", "one, two"), ("01", 'say "hi"\nagain'), ("null", "좋다")]


def read(path, content=None, **settings):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labelled(path, Dataset(**settings))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("text,label", " TEXT , Label "),
        'Reviews, 2024\n\n"Exported\n' + CLEAN + ",\n\n",
        'sep=;\ntext;label\none, two;NA\n;\n"say ""hi""\nagain";01\n좋다;null',
        'label\ttext\nNA\tone, two\n01\t"say ""hi""\nagain"\nnull\t좋다\n',
        'text\tlabel\none, two\tNA\n"say ""hi""\nagain"\t01\ntext\tlabel\n좋다\tnull\n',
        "\n".join(json.dumps({"Text": text, "label": label}) for label, text in ROWS) + "\n\n",
    ],
)
def test_variants_give_the_clean_result(tmp_path, content):
    assert read(tmp_path / ("data.jsonl" if content[0] == "{" else "data.csv"), content) == ROWS


def test_spreadsheets_parquet_and_folders(tmp_path):
    frame = pandas.DataFrame(ROWS, columns=["label", "text"])
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", startrow=2)
    for label, text in ROWS:
        (tmp_path / "a" / label).mkdir(parents=True)
        (tmp_path / "a" / label / "1.txt").write_text(text, encoding="utf-8")
        (tmp_path / "a" / label / ".DS_Store").write_bytes(b"\xff")
    assert all(
        sorted(read(tmp_path / name)) == sorted(ROWS) for name in ("a.parquet", "a.xlsx", "a")
    )


@pytest.mark.parametrize("last", ["c", 'c"'])
def test_a_stray_quote_in_a_tsv_swallows_nothing(tmp_path, last):
    found = read(tmp_path / "a.tsv", f'text\tlabel\n"a\t1\nb\t0\n{last}\t1\n')
    assert found == [("1", '"a'), ("0", "b"), ("1", last)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,label\nok,1\n"open,0\nmore,1\n', "line 3: a quote is not closed"),
        ("a.csv", "text,label\nok,1\nwell, no,0\n", "line 3: 3 fields"),
        ("a.csv", "text;class\nok;1\n", "no column 'label'. Its columns are 'text', 'class'"),
        ("a.csv", "text,label,TEXT\n", "two columns"),
        ("a.csv", "", "is empty"),
        ("a.csv", CLEAN.encode("cp949"), "`encoding`"),
        ("a.csv", "text,label\n".encode("utf-16-le"), "`encoding`"),
        ("a.jsonl", '{"text": "a", "label": 1}\n[1]\n', "line 2"),
        ("a.xlsx", "text,label", "not a whole xlsx"),
        ("a.parquet", "text,label", "not a whole Parquet"),
    ],
)
def test_faults_are_named(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


def test_another_encoding_is_read_when_named(tmp_path):
    assert read(tmp_path / "a.csv", CLEAN.encode("cp949"), encoding="cp949") == ROWS


@given(
    st.lists(st.tuples(st.sampled_from("xy"), st.text('ab,;"\n é', min_size=1)), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator):
    with (path := tmp_path_factory.mktemp("csv") / "a.csv").open(
        "w", encoding="utf-8", newline=""
    ) as file:
        csv.writer(file, delimiter=separator).writerows([("label", "text"), *rows])
    assert [(label, text.strip()) for label, text in read(path)] == [
        (label, text.strip()) for label, text in rows
    ]


def test_a_formula_stays_text(tmp_path):
    for name in ("a.csv", "a.xlsx", "a.jsonl", "a.parquet"):
        write_table(tmp_path / name, ["text", "label"], [["=1+1", "-2"]])
    assert read(tmp_path / "a.csv") == [("-2", "'=1+1")]
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"].data_type == "s"
    assert all(
        read(tmp_path / name) == [("-2", "=1+1")] for name in ("a.xlsx", "a.jsonl", "a.parquet")
    )


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(UserError, match="past the size"):
        write_table(path, ["text"], [["x" * 40_000]])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
