"""Writes VERSION.tar.xz: a project that a release made and trained, and what its models said.

Run `python make.py VERSION` with the Python of a checkout of that release, from the checkout's
`tests` folder.
"""

import itertools
import json
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, "")
from helpers import Project, labelled_texts, tagged_sentences

import pipeline

VERSION = sys.argv[1]
OFFLINE = [] if VERSION == "0.2.0" else ["--no-pretrained"]
SMALL = {"units": 4, "epochs": 2, "min_steps": 0, "batch_size": 8, "learning_rate": 0.03}
TAGGED = ["".join(map("{}\t{}\n".format, *sentence)) for sentence in tagged_sentences(100)]
WORDS = ["".join(word) for word in itertools.product("abcde", repeat=3)]
STUDIES = {
    "language_model": ("a b c\nb a\n" * 80, "lstm", {"embedding": 4, "steps": 4}),
    "tagging": ("\n".join(TAGGED), "bilstm", {"embedding": 4, "letter_units": 2}),
    "transduction": ("".join(f"{x}\t{' '.join(x).upper()}\n" for x in WORDS), "attention", {}),
}
COMMANDS = [["score", "a b c", "c c"], ["tag", "we Bo said"], ["transduce", "bad"]]

with tempfile.TemporaryDirectory() as folder:
    models = {name: {"cell": name} for name in ("handrolled", "gru", "baseline")}
    if VERSION == "0.2.0":  # an option that is gone
        models["gru"]["naive_bayes"] = 0.1
    project = Project.make(Path(folder, "project"), models)
    project.repro()
    for study, (text, name, options) in STUDIES.items():
        project.run("rnnlab", "init", ".", "--study", study, *OFFLINE)
        (project.root / "studies" / study / "mine.txt").write_text(text)
        with project.params(f"studies/{study}") as values:
            values["seeds"] = [0]
            values["corpus"]["file" if study == "transduction" else "train"] = "mine.txt"
            values["models"] = {name: values["models"][name] | SMALL | options}
        project.repro(f"studies/{study}/dvc.yaml")
    texts = ["", "novel", *(text for text, _ in labelled_texts(8, seed=1))]
    said = {"texts": texts, "commands": [[x, project.run("rnnlab", *x)] for x in COMMANDS]}
    for name in models:
        model = pipeline.load(project.root / "models" / name, ensemble=name == "gru")
        said[name] = model.predict_proba(texts).tolist()
    if VERSION != "0.2.0":
        said["champion"] = project.rnnlab("predict", "--model", "champion", *texts)
    (project.root / "said.json").write_text(json.dumps(said))
    dropped = {".git", "cache", "tmp", "figures", "code", "report.html"}
    with tarfile.open(Path(__file__).with_name(f"{VERSION}.tar.xz"), "w:xz") as archive:
        archive.add(
            project.root, ".", filter=lambda x: None if dropped & set(x.name.split("/")) else x
        )
