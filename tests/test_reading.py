"""What `init` makes of labelling tools' exports: the right labels, or a refusal."""

import gzip
import json

import pyarrow
import pytest
from helpers import labelled_texts, write_csv
from pyarrow import parquet

from pipeline import params
from pipeline.classify.data.own_files import read_files
from pipeline.classify.data.preparing import prepare
from pipeline.classify.data.rows import Row, read_rows, write_rows
from pipeline.classify.data.settings import Dataset, Split
from pipeline.classify.params import Params
from pipeline.errors import UserError
from pipeline.project import choices, making
from pipeline.tagging.conll import read_conll
from pipeline.text.numbers import read_numbers
from pipeline.text.tables import packing


def read(path, **options):
    return read_files({"train": path}, Dataset(file=path.name, **options), other_columns=True)


def labels_of(tmp_path, cells, **options):
    path = write_csv(tmp_path / "a.csv", [(f"text {n}", cell) for n, cell in enumerate(cells)])
    return [row.labels for row in read(path, **options)["train"]]


def jsonl(path, objects):
    path.write_text("\n".join(map(json.dumps, objects)))
    return path


def checked(pairs, **options):
    rows = [Row((name,), text, number=n) for n, (text, name) in enumerate(pairs, 1)]
    return prepare({"train": rows}, Dataset(file="x", **options), Split(folds=2)).target.classes


@pytest.mark.parametrize(
    "cell",
    [
        *('["a b", "c"]', "['a b', 'c']", "['a b' 'c']", "['a b'\n 'c']", "('a b', 'c')"),
        *("{'c', 'a b'}", '{"a b": 1.0, "d": 0.0, "c": true}', '{"choices": ["a b", "c"]}'),
    ],
)
def test_a_structure_is_read_as_its_labels(tmp_path, cell):
    assert labels_of(tmp_path, [cell, "d", "[]"]) == [("a b", "c"), ("d",), ()]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[0, 1, 0]", "[1, 1, 0]"], "row 1: .* a number for each class"),
        (["[0. 1.]", "[1. 0.]"], "a number for each class"),
        (["[True, False]", "[False, True]"], "a number for each class"),
        (["[0.2, 0.8]", "[0.7, 0.3]"], "a number for each class"),
        (["[3, 0, 0]", "[1, 2, 0]"], "a number for each class"),
        (["a", '{"a": 0.7, "b": 0.3}'], "row 2: .* no plain list"),
        *(
            ([cell], "no plain list")
            for cell in ('[[0, 3, "PER"]]', '[{"label": "a"}]', "[a, b]", "{a,b}", '["a", "b')
        ),
        (['c("a", "b")'], "no plain list"),
    ],
)
def test_other_structures_are_refused(tmp_path, cells, message):
    with pytest.raises(UserError, match=message):
        labels_of(tmp_path, cells)
    assert labels_of(tmp_path, cells, literal_labels=True) == [(cell,) for cell in cells]


def test_lists_of_class_ids_are_labels(tmp_path):
    assert labels_of(tmp_path, ["[0, 1]", "[1]"]) == [("0", "1"), ("1",)]
    assert labels_of(tmp_path, ["[3 7]", "[0 2]"]) == [("3", "7"), ("0", "2")]


@pytest.mark.parametrize("mark", ["#", " ", "/", " + ", "||", "\n", "_", " and ", "\uff0c"])
def test_labels_joined_by_any_mark_are_refused(mark):
    names = ["joy", "fear", f"joy{mark}fear"] * 9
    with pytest.raises(UserError, match="--label-separator") as error:
        checked((f"t{n}", name) for n, name in enumerate(names))
    separator = str(error.value).split("--label-separator ")[1].split(" (dataset")[0]
    assert separator == repr(mark if mark == " and " else mark.strip() or mark)


def test_names_that_merely_hold_another_are_classes():
    names = ["3", "3.5", "5", "c", "c#", "non-toxic", "toxic", "very toxic"]
    assert checked((f"t{n}", name) for n, name in enumerate(names * 4)) == names


def test_not_labelled_is_no_label(tmp_path):
    assert labels_of(tmp_path, ['["a"]', "[]", "b"]) == [("a",), None, ("b",)]
    assert labels_of(tmp_path, ['["a"]', "[]"], label_separator=",") == [("a",), ()]
    answers = ("accept", "reject", "ignore")
    path = jsonl(tmp_path / "a.jsonl", [{"text": x, "label": "a", "answer": x} for x in answers])
    assert [row.labels for row in read(path)["train"]] == [("a",), None, None]
    names = {"names": ["neg", "pos"], "_type": "ClassLabel"}
    features = {"info": {"features": {"label": names, "tags": {"feature": names}}}}
    table = pyarrow.table({"text": ["a", "b"], "label": [1, -1], "tags": [[0, 1], [0]]})
    table = table.replace_schema_metadata({"huggingface": json.dumps(features)})
    parquet.write_table(table, path := tmp_path / "a.parquet")
    assert [row.labels for row in read(path)["train"]] == [("pos",), None]
    assert read(path, label_column="tags")["train"][0].labels == ("neg", "pos")


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("good", "call me"),
        ("w1 w2", "I was charged twice at the clinic"),
        ("w1 w2", "昨日の注文がまだ届いていません"),
        ("w1 w2", "ann@example.org"),
        ("w1 w2", "+49 30 1234567"),
        ("w1 w2", "4111 1111 1111 1111"),
    ],
)
def test_a_private_text_never_becomes_a_class(text, label):
    pairs = labelled_texts(60)
    with pytest.raises(UserError, match=r"data row 61: .*stored in git"):
        checked([*pairs, (text, label)])


def test_long_and_rare_class_names_are_kept():
    names = ["Credit reporting or other personal consumer reports", "Mortgage"] * 9
    names.append("Money transfer or virtual currency or money service")
    assert len(checked((f"t{n}", name) for n, name in enumerate(names))) == 3
    mailboxes = [(f"t{n}", f"{'ab'[n % 2]}@example.org") for n in range(20)]
    with pytest.raises(UserError, match="--literal-labels"):
        checked(mailboxes)
    assert len(checked(mailboxes, literal_labels=True)) == 2


def test_a_dotted_name_reaches_into_json(tmp_path):
    objects = [{"data": {"Text": "a"}, "notes": [{"tags": ["x"]}]}, {"data": {"Text": "b"}}]
    path = jsonl(tmp_path / "a.jsonl", objects)
    rows = read(path, text_column="data.text", label_column="notes.0.tags")["train"]
    assert [row[:2] for row in rows] == [(("x",), "a"), (None, "b")]
    with pytest.raises(UserError, match=r"as in data\.Text"):
        read(path)
    with pytest.raises(UserError, match=r"no row has anything at 'data\.body'"):
        read(path, text_column="data.body", label_column="notes.0.tags")


def test_a_split_column_is_followed(tmp_path):
    marks = ["Train"] * 6 + ["dev", "valid", "TEST "]
    rows = [(f"t{n}", "ab"[n % 2], mark) for n, mark in enumerate(marks)]
    path = write_csv(tmp_path / "a.csv", rows, header := ("text", "label", "set"))
    dataset = Dataset(file="x", split_column="set", test=True)
    data = prepare(read(path, split_column="set"), dataset, Split())
    assert data.summary["splits"] == {"train": 6, "validation": 2, "test": 1}
    with pytest.raises(UserError, match="row 10: 'later' is no split"):
        read(write_csv(path, [*rows, ("t", "a", "later")], header), split_column="set")


def test_a_row_can_be_found_in_its_file(tmp_path):
    (path := tmp_path / "a.csv").write_text('id,text,label\n7,"one\ntwo",a\n\n,,\n8,One two!,b\n')
    write_rows(tmp_path / "raw.parquet", read(path)["train"])
    found = read_rows(tmp_path / "raw.parquet")
    assert [(x.number, x.other_columns) for x in found] == [(1, {"id": "7"}), (4, {"id": "8"})]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "- text: a\n  label: b\n", "YAML files are not read"),
        ("a.json", '{"version": 1, "rows": [{"text": "a"}]}', "one JSON object.*'rows'"),
        ("a.json", '{\n "version": 1,\n "rows": []\n}', "one JSON object.*'rows'"),
    ],
)
def test_a_refusal_says_what_the_file_is(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


def test_a_folder_of_tables_is_called_that(tmp_path):
    for name in ("jan.csv", "feb.csv.gz", "README.md", "notes.txt"):
        (tmp_path / name).write_text("text,label\na,b\n")
    with pytest.raises(UserError, match="holds tables"):
        read(tmp_path)


def test_a_packed_file_is_measured_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "MOST_UNPACKED", 100_000)
    (path := tmp_path / "a.json.gz").write_bytes(gzip.compress(b"[" + b" " * 200_000))
    with pytest.raises(UserError, match="unpacks to over"):
        packing.source_of(path)


@pytest.mark.parametrize(
    "line",
    [
        *("{token} {tag}", "{n}\t{token}\t{tag}", "{n} {token} NN {tag}", "s{s} {n} {token} {tag}"),
        *("news {token} {tag}", "{s}-{n}\t{token}\t{tag}", "{token}\t{n}\t{tag}"),
    ],
)
def test_the_words_are_the_tokens(line):
    sentences = [(["Ann", "has", "2"], ["B-PER", "O", "O"]), (["3", "Rome"], ["O", "B-LOC"])]
    lines = []
    for s, sentence in enumerate(sentences):
        lines.append("# text = it ends in O")
        for n, (token, tag) in enumerate(zip(*sentence, strict=True), 1):
            lines.append(line.format(s=s, n=n, token=token, tag=tag))
        lines.append("")
    assert read_conll("a", lines) == sentences


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\tB-PER\n2\tO\n", "numbers where its tokens should be"),
        ("1\tAnn\tB-PER\tO\n2\tleft\tO\tO\n", "two columns of tags"),
        ("1\tAnn\tann\tPROPN\t_\t_\t0\troot\t_\t_\n", "CoNLL-U"),
        ('{"text": "Ann", "label": [[0, 3, "PER"]]}\n', "JSON"),
        ("a O\n\nb O\n\nc O\n", "no entity"),
    ],
)
def test_init_refuses_what_the_tagger_would_misread(tmp_path, content, message):
    (path := tmp_path / "a.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        making.add_study(tmp_path / "new", "tagging", {"train": path}, {}, pretrained=False)
    assert not (tmp_path / "new").exists()


def numbers(*cells, mark=None):
    return read_numbers(cells, lambda n: f"row {n + 1}", mark)


def test_numbers_as_people_write_them():
    assert numbers("1,234.5", "1,234", " .5", "1e3", "1,23,456") == [1234.5, 1234, 0.5, 1e3, 123456]
    assert numbers("1.234,5", "1.234", "3,5", "1\u202f234,5") == [1234.5, 1234, 3.5, 1234.5]
    assert numbers("-$1,200.50", "$-3", "7", "$ 1'000") == [-1200.5, -3, 7, 1000]
    assert numbers("\u22123,5 €", "+2€") == [-3.5, 2]
    assert numbers("12%", "0", "7.5 %") == [12, 0, 7.5]
    assert numbers("0.125", "1.250") == [0.125, 1.25]
    assert [numbers("1.250", mark=mark) for mark in ".,"] == [[1.25], [1250]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["950", "1.250"], "row 2: '1.250' could be 1.25 or 1250.*--decimal-mark"),
        (["1.5", "2.5", "3,5"], "row 3: '3,5' has another decimal mark"),
        (["12%", "0.5"], "differ in unit"),
        (["$5", "5 €"], "differ in unit"),
        *((["1", x], "row 2: .* is no number") for x in ("n/a", "nan", "1e999", "1.2.3", "3-4")),
    ],
)
def test_numbers_are_not_guessed(cells, message):
    with pytest.raises(UserError, match=message):
        numbers(*cells)


@pytest.mark.parametrize(
    ("values", "target", "said"),
    [
        (range(18, 74), "score", "read as a score"),
        ([n / 7 for n in range(15)], "score", "read as a score"),
        (range(101), "score", "read as a score"),
        (range(1, 6), "classes", "--target score"),
        (range(77), "classes", "--target score"),
        (["good", "bad", 3], "classes", ""),
    ],
)
def test_init_tells_scores_from_classes(values, target, said, capsys):
    rows = [Row((str(value),), "text") for value in values] * 5
    assert choices.target_for(rows, Dataset()) == target
    assert said in capsys.readouterr().out


def test_init_shows_what_it_read_and_writes_what_it_chose(tmp_path, capsys):
    rows = [(f"t{n}", f"{n},5", f"2024-01-{n // 3 + 1:02}") for n in range(90)] + [("x", "", "")]
    path = write_csv(tmp_path / "a.csv", rows, ("text", "label", "day"))
    making.init(tmp_path, files={"train": path}, dataset={"time_column": "day"}, pretrained=False)
    said = capsys.readouterr().out
    assert "Read 91 rows" in said
    assert "from 0.5 to 89.5, with the median 45." in said
    assert "Left out: 1 (unlabelled)" in said
    assert "Scored in fold 0: 12 rows, from 2024-01-11 to 2024-01-14" in said
    found = params.load(Params, tmp_path / "params.yaml")
    assert (found.split.folds, found.seeds, found.dataset.test) == (5, [0], False)
    assert (found.dataset.target, found.verdict.metric) == ("score", "rmse")
    assert read(path, target="score")["train"][1].labels == ("1.5",)
