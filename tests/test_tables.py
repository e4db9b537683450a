"""Users' tables, as they really save them."""

import csv
import datetime
import gzip
import json
import re
import zipfile

import openpyxl
import pandas
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from pipeline.errors import UserError
from pipeline.text.table_writer import write_table
from pipeline.text.tables import packing, read_table

CLEAN = 'text,label\n"one, two",NA\n"say ""hi""\nagain",01\n좋다,null\n'
ROWS = [("NA", "one, two"), ("01", 'say "hi"\nagain'), ("null", "좋다")]


def read(path, content=None, wanted=("label", "text"), **settings):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(path, wanted, **settings)
    return [tuple(row[column] for column in table.columns) for row in table.rows]


def texts(path, content=None, column="text", **settings):
    return [text for (text,) in read(path, content, [column], keep_blank=True, **settings)]


def sheet(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.active["A20"].number_format = "0.0"  # formatting alone makes no row
    book.save(path)
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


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
        ("a.json", '[{"text": "a", "label": 1}, 2]', "item 2"),
        ("a.json", '[{"text": "a", "label": 1},', "not a whole JSON array"),
        ("a.json", '{"text": {"0": "a"}, "label": {"0": 1}}', "orient='records'"),
        ("a.json", "[]", "is empty"),
        ("a.tsv", "well, no\tx\nyes\ty\n", "starts with 'well, no', 'x'.*--no-header"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "not a whole .gz"),
        ("a.csv.gz", CLEAN, "not a whole .gz"),
        ("a.tar.gz", CLEAN, "unpack it"),
        ("a.zip", CLEAN, "not a whole .zip"),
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


@pytest.mark.parametrize("separator", ",\t;|")
def test_no_header(tmp_path, separator):
    rows = [*ROWS, ("1", "2"), ("x", "a; b | c, d")]
    with (path := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    assert read(path, wanted="12", header=False) == rows
    assert texts(path, column="1", header=False) == [label for label, _ in rows]
    with pytest.raises(UserError, match="--no-header"):
        read(path, wanted="12")
    with pytest.raises(UserError, match=r"no column '9'. Its columns are '1', '2'"):
        read(path, wanted="19", header=False)


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("a.csv", "x;well, no\ny;well, yes\n", ["x", "y"]),
        ("a.tsv", '"a, b\t1,2\nc, d\t3,4\n', ['"a, b', "c, d"]),
        ("a.txt", 'well, no\n\n"so", yes\n', ["well, no", "", '"so", yes']),
        ("a.csv", "well, no\nyes\nso\n", ["well, no", "yes", "so"]),
        ("a.csv", "sep=;\na,b;c\n", ["a,b"]),
    ],
)
def test_commas_in_prose_are_no_separators(tmp_path, name, content, first):
    assert texts(tmp_path / name, content, "1", header=False) == first


@pytest.mark.parametrize(
    ("content", "message"),
    [("a,b;c\nd,e;f\n", "sep=;"), ("x,a, b\ny,c, d\nz,e\n", "line 3: 2 fields"), ("", "empty")],
)
def test_no_header_does_not_guess(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv", content, "12", header=False)


def test_a_sheet_with_no_header(tmp_path):
    assert read(sheet(tmp_path / "a.xlsx", ROWS), wanted="12", header=False) == ROWS


def test_keep_blank_gives_a_row_for_each_row(tmp_path):
    found = texts(tmp_path / "a.csv", 'text\na\n""\n \n\ntext\ntext, please\nb\n')
    assert found == ["a", "", " ", "", "text", "text, please", "b"]
    assert texts(tmp_path / "a.csv", "id,text\n1,a\n\n,\nid,text\n\n") == ["a", "", "text"]
    assert texts(tmp_path / "a.csv", "Text\n\nid,text\n1,a\n") == ["a"]
    assert texts(tmp_path / "a.jsonl", '{}\nnull\n\n{"text": "a"}\n') == ["", "", "a"]
    assert texts(tmp_path / "a.json", '[{}, null, {"text": "text"}]') == ["", "", "text"]
    parquet.write_table(pyarrow.table({"text": [None, "a", None]}), tmp_path / "a.parquet")
    assert texts(tmp_path / "a.parquet") == ["", "a", ""]
    assert texts(sheet(tmp_path / "a.xlsx", [["text"], [], ["a"], ["#N/A"]])) == ["", "a", ""]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
def test_packed_and_linked_tables(tmp_path, suffix):
    write_table(plain := tmp_path / f"a{suffix}", ["label", "text"], ROWS)
    (tmp_path / "blob").write_bytes(gzip.compress(plain.read_bytes()))
    (link := tmp_path / f"a{suffix}.gz").symlink_to("blob")
    assert read(link) == ROWS
    litter = dict.fromkeys(["__MACOSX/b.csv", "README.txt", "x/.DS_Store"], "")
    assert read(zipped(tmp_path / "a.zip", {f"x/a{suffix}": plain.read_bytes(), **litter})) == ROWS


def test_limits_of_packed_files(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="holds 2 files"):
        read(zipped(tmp_path / "a.zip", {"train.csv": CLEAN, "test.csv": CLEAN}))
    monkeypatch.setattr(packing, "MOST_UNPACKED", 100_000)
    content = b"label,text\n" + b"a,b\n" * 30_000
    (tmp_path / "a.gz").write_bytes(gzip.compress(content))
    for path in (tmp_path / "a.gz", zipped(tmp_path / "a.zip", {"a.csv": content})):
        with pytest.raises(UserError, match="unpacks to over"):
            read(path)


def test_a_json_array_with_half_a_surrogate_pair(tmp_path):
    content = json.dumps([{"text": "a\ud83d 😀", "label": ["\udc00", "b"]}], indent=1)
    assert read(tmp_path / "a.json", content) == [('["\ufffd", "b"]', "a\ufffd 😀")]


def test_fasttext(tmp_path):
    content = "none\n__label__a one, two\n\n__label__a __label__é\tboth\nlast __label__b\n"
    rows = [("", "none"), ("a", "one, two"), ('["a", "é"]', "both"), ("b", "last")]
    assert read(tmp_path / "a.train", content) == rows
    assert read(tmp_path / "a.train", wanted="12", header=False) == rows
    assert read(tmp_path / "a.txt", "label\ttext\n__label__a\tb\n") == [("__label__a", "b")]


def test_parquet_parts(tmp_path):
    parts = {
        "label=01": {"text": ["a"]},
        "label=__HIVE_DEFAULT_PARTITION__": {"text": ["b"]},
        "label=x%2Fy": {"id": [7], "text": ["c"]},
    }
    for name, columns in parts.items():
        (tmp_path / name).mkdir()
        parquet.write_table(pyarrow.table(columns), tmp_path / name / "train-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    found = read(tmp_path, wanted=["label", "text", "id"])
    assert found == [("01", "a", ""), ("", "b", ""), ("x/y", "c", "7")]
    parquet.write_table(pyarrow.table({"text": ["d"]}), tmp_path / "test-0.parquet")
    with pytest.raises(UserError, match="several splits"):
        read(tmp_path)


def test_linked_class_folders(tmp_path):
    for folder in ("data/a", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "1.txt").write_text(folder)
    (tmp_path / "data/b").symlink_to("../elsewhere")
    (tmp_path / "data/a/loop").symlink_to("..")
    (tmp_path / "data/a/up").symlink_to("../..")
    assert read(tmp_path / "data") == [("a", "data/a"), ("b", "elsewhere")]
    assert texts(tmp_path / "elsewhere") == ["elsewhere"]
    (tmp_path / "data/c").symlink_to("gone")
    with pytest.raises(UserError, match="leads nowhere"):
        read(tmp_path / "data")


def test_parquet_bytes_and_times(tmp_path):
    columns = {
        "text": ["좋다".encode("cp949"), None],
        "label": [[b"a", b"b"], []],
        "image": [b"\xff", b""],
        "time": pyarrow.array([1000, 253_402_300_800_000], pyarrow.timestamp("ms")),
    }
    parquet.write_table(pyarrow.table(columns), path := tmp_path / "a.parquet")
    assert list(read_table(path, ["text", "label", "time"], "cp949").rows) == [
        ["좋다", '["a", "b"]', "ff", "1970-01-01T00:00:01"],
        ["", "[]", "", "10000-01-01T00:00:00.000"],
    ]
    with pytest.raises(UserError, match="column 'text' is not utf-8"):
        read(path)


def test_marks_of_excel(tmp_path):
    rows = [
        ["label", "text", "sum"],
        ["#N/A", "a_x000D_\nb_x000D_c", "=1+1"],
        [datetime.date(2024, 1, 3), datetime.datetime(2024, 1, 3, 17)],
    ]
    path = sheet(tmp_path / "a.xlsx", rows)
    assert read(path) == [("", "a\nb\nc"), ("2024-01-03", "2024-01-03T17:00:00")]
    with pytest.raises(UserError, match="cell C2: the formula has no stored value"):
        read(path, wanted=["sum"])


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_any_cell_can_be_written(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_table(path, ["label", "text", "\ud800"], [[None, "_x000D_\ud800\uffff.", None]])
    assert read(path) == [("", "_x000D_\ufffd" + (" ." if suffix == ".xlsx" else "\uffff."))]


def test_a_parquet_column_takes_its_type_from_any_row(tmp_path):
    rows = [[None, None, 1]] * 5000 + [[0.5, None, 1.5]]
    write_table(path := tmp_path / "a.parquet", ["late", "never", "mixed"], rows)
    table = parquet.read_table(path)
    assert list(map(str, table.schema.types)) == ["double", "string", "double"]
    assert [list(row.values()) for row in table.to_pylist()] == rows
    write_table(path, ["text"], [])
    assert texts(path) == []


def test_a_formula_is_read_as_its_stored_value(tmp_path):
    with zipfile.ZipFile(sheet(tmp_path / "a.xlsx", [["text"], ["=A9"], ["=1+1"]])) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    cells = files[name := "xl/worksheets/sheet1.xml"].replace('r="A2"', 'r="A2" t="str"')
    files[name] = re.sub(r"(1\+1</f>)<v ?(/|></v)>", r"\1<v>2</v>", cells)
    assert texts(zipped(tmp_path / "b.xlsx", files)) == ["", "2"]
