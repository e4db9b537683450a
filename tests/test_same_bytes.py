"""The same results on every x86-64 processor with AVX2 and FMA.

Run as a program, this file trains small models as a stage would and prints their digests. So it
imports NumPy only inside functions, once the libraries are pinned.
"""

import hashlib
import json
import os
import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import numerics

pytestmark = pytest.mark.skipif(not numerics.can_pin(), reason=f"needs {numerics.PROCESSORS}")
OLDER = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+64bit,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}
# Widths that fill no register evenly, and a clip so low that the gradient's norm always counts.
SMALL = {"units": 37, "epochs": 1, "batch_size": 50, "dropout": 0.1, "clip": 0.01}
CLASSIFIERS = {  # the table, the number of classes (negative for several labels), the settings
    "handrolled": ("skip_gram", 3, {"readout": "mean"}),
    "simple_rnn": ("random", 2, {"readout": "last"}),
    "simple_gru": ("random", -3, {"label_smoothing": 0.1}),
    "gru": ("pretrained", 21, {"readout": "mean", "label_smoothing": 0.1}),
    "lstm": ("skip_gram", 3, {"bidirectional": True, "layers": 2}),
    "baseline": ("random", -3, {}),
}
STUDIES = ("language_model", "tagging", "transduction")
WORDS = [f"{letter}{number}" for letter in "abcdef" for number in range(20)]


def sentences(count):
    rng = random.Random(count)
    return [rng.choices(WORDS, k=rng.randint(3, 20)) for _ in range(count)]


def encoded(start, classes):
    import numpy as np

    from pipeline.classify.data.encoded import Encoded, Examples
    from pipeline.nets.kernels.skip_gram import skip_gram
    from pipeline.text import vectors
    from pipeline.text.pretrained import TokenTable
    from pipeline.text.recipe import Filtering, Padding, WordReader

    reader, count = WordReader(Filtering(), Padding(), WORDS), abs(classes)

    def examples(rows):
        numbers = np.array([list(map(WORDS.index, row[:3])) for row in rows], np.int32)
        labels = numbers < 50 if classes < 0 else numbers[:, 0] % count
        texts = [" ".join(row) for row in rows]
        return Examples(texts, reader(texts), labels, np.arange(len(rows)) * 101)

    train = examples(sentences(200))
    table = np.random.default_rng(0).standard_normal((len(reader), 27), np.float32)
    if start == "skip_gram":
        found = skip_gram(train.ids + examples(sentences(2000)).ids, 27, 5, 2, 0)
        table[list(found)] = vectors.standardise(np.array([*found.values()]), np.array([*found]))
    elif start == "pretrained":
        from safetensors.numpy import save_file

        save_file({"table": table}, "model.safetensors")
        table = TokenTable.of(str(Path.cwd()))
    return Encoded(reader, WORDS[:count], train, examples(sentences(60)), table)


def classifier(cell, run):
    import numpy as np

    from pipeline.classify.analysis.judge import Judge
    from pipeline.classify.analysis.objective import Objective
    from pipeline.classify.models.table import kind_of
    from pipeline.classify.params import Decision

    start, classes, settings = CLASSIFIERS[cell]
    entry = {"cell": cell, "input": "x"} | settings | (SMALL if cell != "baseline" else {})
    kind, data = kind_of(entry)(**entry), encoded(start, classes)
    trained, held = kind.trainer(data)(run), data.validation
    scores = kind.scorer(trained.bundle)(held.texts, held.ids)
    objective = Objective.of("macro_f1", None, data.classes)
    judge = Judge(objective, Decision(), {"validation": held.labels}, held.units, np.zeros(0, bool))
    fit, metrics, arrays = judge([{"validation": scores}])
    return trained, [scores.tolist(), fit, metrics, arrays["validation"].tolist()]


def language_model(run):
    from pipeline.language_model.params import LanguageModelSettings
    from pipeline.language_model.stream import Lexicon
    from pipeline.language_model.train import train

    lexicon = Lexicon("spaces", WORDS)
    streams = [lexicon.encode(map(" ".join, sentences(count))) for count in (100, 20)]
    settings = LanguageModelSettings(cell="lstm", embedding=27, steps=5, **SMALL)
    return train(settings, lexicon, *streams, run)


def tagging(run):
    from pipeline.tagging.params import TaggerSettings
    from pipeline.tagging.train import train

    data = [(row, ["O" if word < "d" else f"B-{word[0]}" for word in row]) for row in sentences(99)]
    return train(TaggerSettings(cell="gru", **SMALL), data, data[:20], run)


def transduction(run):
    from pipeline.transduction.params import Pairs, TransducerSettings
    from pipeline.transduction.train import train

    data = [(row, [row[::-1]]) for row in sentences(100)]
    settings = TransducerSettings(cell="gru", attention=True, **SMALL)
    return train(settings, Pairs(), data, data[:5], run)


def main(*names):
    from pipeline import cores
    from pipeline.fingerprint import environment
    from pipeline.nets.kernels.simd import LANES
    from pipeline.training.loop import Run

    cores.dedicate(1)
    found = {"lanes": LANES, "environment": environment()}
    for name in names:
        trained, results = (
            classifier(name, Run(0)) if name in CLASSIFIERS else (globals()[name](Run(0)), [])
        )
        assert trained.engine in numerics.ENGINES
        weights = b"".join(weight.tobytes() for weight in trained.bundle.weights.values())
        rest = repr([trained.progress.history, trained.notes, results]).encode()
        found[name] = [hashlib.sha256(part).hexdigest()[:12] for part in (weights, rest)]
    print(json.dumps(found))


def played(variables, folder):
    # A machine may set OpenBLAS's core for reasons of its own, and the pins override it anyway.
    chosen = (OLDER | numerics.PINS).keys() - {"OPENBLAS_CORETYPE"}
    own = {key: x for key, x in os.environ.items() if key not in chosen}
    done = subprocess.run(
        [sys.executable, __file__, *CLASSIFIERS, *STUDIES],
        env=own | variables | {"PYTHONPATH": str(Path(__file__).parents[1])},
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert not done.returncode, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_an_older_processor_gives_the_same_bytes(tmp_path):
    native, older = played({}, tmp_path), played(OLDER, tmp_path)
    assert older.pop("lanes") == 8 <= native.pop("lanes")
    assert older == native


def test_only_portable_work_is_recorded_under_the_class(monkeypatch):
    from pipeline.fingerprint import environment
    from pipeline.verify import _changes

    for name in OLDER:
        monkeypatch.delenv(name, raising=False)
    portable, exact = environment(), environment(portable=False)
    assert portable["processor"] == numerics.PROCESSORS != exact["processor"]
    assert not _changes(portable) | _changes(exact)
    assert _changes(exact | {"processor": "x86_64 another"}) == {"processor"}
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")  # which has no FMA
    assert _changes(portable) == {"processor", "NUMBA_CPU_NAME"}


def test_a_program_that_imports_the_package_is_not_pinned():
    code = "import os, pipeline.stage, pipeline.classify.serving.predictor; print(*os.environ)"
    pins = numerics.PINS.keys() - {"OPENBLAS_CORETYPE"}
    own = {key: x for key, x in os.environ.items() if key not in pins}
    names = subprocess.check_output([sys.executable, "-c", code], env=own, text=True).split()
    assert not pins & set(names)


if __name__ == "__main__":
    sys.modules["pipeline.probe"] = sys.modules[__name__]
    sys.argv.insert(1, "probe")
    runpy.run_module("pipeline.stage", run_name="__main__")
