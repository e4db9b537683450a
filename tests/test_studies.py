"""Each study from end to end, on a user's own small files."""

import itertools
import json

import mlflow.pyfunc
import pandas
import pytest
from helpers import free_port, post, serving, tagged_sentences
from isolation import alone

import pipeline
from pipeline.files import RAW
from pipeline.study.corpus import SPLITS, Corpus, read_corpus

SMALL = {"units": 8, "epochs": 4, "min_steps": 0, "batch_size": 8, "learning_rate": 0.03}


def run_study(light, tmp_path, study, text, keep, **changes):
    project, folder = light.copy(tmp_path / "project"), f"studies/{study}"
    command = {"language_model": "score", "tagging": "tag", "transduction": "transduce"}[study]
    refusal = project.run("rnnlab", command, "a", fails=True)
    assert f"rnnlab init . --study {study} && dvc repro {folder}/dvc.yaml" in refusal
    project.run("rnnlab", "init", ".", "--study", study, "--no-pretrained")
    (project.root / folder / "mine.txt").write_text(text, encoding="utf-8")
    with project.params(folder) as values:
        values["seeds"] = [0]
        values["corpus"]["file" if study == "transduction" else "train"] = "mine.txt"
        values["models"] = {name: dict(values["models"][name]) | keep[name] for name in keep}
        values.update(changes)
    project.repro(f"{folder}/dvc.yaml")
    assert sorted(
        run.data.tags["model"] for run in project.runs(study) if run.data.tags["current"] == "true"
    ) == sorted(keep)
    project.commit()
    quoted = (project.root / folder / "artifacts/examples.csv").read_text("utf-8")
    lines = [x.split(",")[study == "language_model"] for x in quoted.splitlines()[1:]]
    for secret in [max(text.splitlines(), key=len), *(x for x in lines if len(x) > 5)]:
        project.run("git", "grep", "-qF", secret, fails=True)
    return project, project.json(f"reports/{study}/metrics.json")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, [range(80), range(80, 90), range(90, 100)]),
        ({"test": "own.txt"}, [range(90), range(90, 100), [100]]),
        ({"validation": "own.txt"}, [range(90), [100], range(90, 100)]),
    ],
)
def test_a_missing_split_is_taken_out_of_train(tmp_path, monkeypatch, files, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.txt").write_text("\n".join(map(str, range(100))))
    (tmp_path / "own.txt").write_text("100")
    corpus = Corpus(train="train.txt", **files)
    splits = read_corpus(corpus, None, lambda _, lines: list(map(int, lines)))
    assert [splits[split] for split in SPLITS] == list(map(list, expected))


def test_a_character_model_of_korean_text(light, tmp_path):
    model = SMALL | {"embedding": 8, "steps": 8, "dropout": 0.0}
    text = "영화가 정말 좋다\n\n날씨가 맑다\n" * 200
    project, metrics = run_study(
        light,
        tmp_path,
        "language_model",
        text,
        {"lstm": model},
        vocabulary={"tokens": "characters"},
    )
    assert set(metrics) == {
        "kn5",
        "kn5_cache",
        "lstm",
        "lstm_dynamic",
        "lstm_kn5",
        "lstm_kn5_cache",
    }
    assert project.rnnlab("generate", "날씨", "--temperature", "0").endswith("\n날씨가 맑다\n")
    good, bad = (
        float(line.split()[0])
        for line in project.run("rnnlab", "score", "날씨가 맑다", "맑다 날씨가").splitlines()[1:]
    )
    assert good > bad
    model = pipeline.load(project.root, study="language_model")
    assert model.score(["날씨가 맑다"])[0][0] == pytest.approx(good, abs=1e-3)
    refusal = project.rnnlab("serve", "--study", "language_model", fails=True)
    assert "no registry or server" in refusal
    (project.root / "studies/language_model/mine.txt").write_text("\n")
    assert "holds no text" in project.run(
        "dvc", "repro", "studies/language_model/dvc.yaml", fails=True
    )


def test_tagging(light, tmp_path):
    sentences = [  # a first word of its own makes each one new to the models
        ([f"w{n}", *tokens], ["O", *tags]) for n, (tokens, tags) in enumerate(tagged_sentences(340))
    ]
    lines = ["".join(map("{}\t{}\n".format, *sentence)) for sentence in sentences]
    text = "\n".join(lines[:300])
    project, metrics = run_study(
        light, tmp_path, "tagging", text, {"baseline": {}, "lstm": SMALL, "bilstm": SMALL}
    )
    assert metrics["bilstm"]["test"]["f1"] > metrics["baseline"]["test"]["f1"]
    assert "right-hand context" in (project.root / "reports/tagging/report.md").read_text("utf-8")
    bo = [{"text": "Bo", "type": "PER", "start": 3, "end": 5}]
    assert json.loads(project.rnnlab("tag", "we Bo said").splitlines()[1]) == bo
    for path in ("studies/tagging", "studies/tagging/models/bilstm"):
        assert pipeline.load(project.root / path).find("we Bo said") == [bo]

    study = ["--study", "tagging"]
    (project.root / "new.txt").write_text("\n".join(lines[:5] + lines[300:]))
    said = project.rnnlab("evaluate", "new.txt", "--model", "champion", "--model", 1, *study)
    assert "Using version 3 (bilstm), the champion" in said
    assert "40 rows are scored. 5 more are left out" in said
    assert "champion is better" in said

    project.rnnlab("export", "--format", "service", "--output", "service", *study)
    assert "It was version 3" in project.rnnlab("promote", 1, *study)
    source = project.client().get_model_version("tagging", "3").source
    answers = mlflow.pyfunc.load_model(source).predict(pandas.DataFrame({"text": ["we Bo said"]}))
    assert answers["entities"].tolist() == [bo]
    for command in (["rnnlab", "serve", "--model", "3", *study], alone(project.root / "service")):
        url = f"http://127.0.0.1:{(port := free_port())}"
        with serving(project.start(*command, "--port", str(port)), f"{url}/ping"):
            answer = post(url, {"inputs": ["we Bo said"]})[1]
        assert answer == {"predictions": [{"entities": bo}], "version": "3"}


def test_transduction(light, tmp_path):
    text = "".join(
        f"{''.join(word)}\t{' '.join(word).upper()}\n"
        for word in itertools.product("abcdefg", repeat=3)
    )
    project, metrics = run_study(
        light, tmp_path, "transduction", text, {"attention": SMALL | {"units": 16, "epochs": 8}}
    )
    assert metrics["attention"]["test"]["word_error_rate"] < 0.3
    parts = [project.json(f"studies/transduction/{RAW}/{split}.json") for split in SPLITS]
    sources = sorted(tuple(source) for part in parts for source, _ in part)
    assert sources == list(itertools.product("abcdefg", repeat=3))  # each in one split
    assert project.rnnlab("transduce", "Bad").splitlines()[1].startswith("Bad\tB A D\t")
    model = pipeline.load(project.root / "studies/transduction")
    assert model.decode([list("bad")])[0][0][0] == ["B", "A", "D"]
