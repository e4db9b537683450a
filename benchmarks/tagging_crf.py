"""A CRF with ordinary hand-made features, beside the tagging study's models.

Run the study first. The CRF's two penalties are chosen on validation; test is scored once.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import pycrfsuite

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from pipeline.tagging.entities import metrics, tally  # noqa: E402

PENALTIES = [(0.1, 0.1), (0.5, 0.05), (0.05, 1.0)]


def features(tokens):
    def of(at, mark):
        if not 0 <= at < len(tokens):
            return [f"{mark}edge"]
        word = tokens[at]
        flags = {"title": word.istitle(), "upper": word.isupper(), "digit": word.isdigit()}
        return [f"{mark}word={word.lower()}", *(mark + flag for flag, on in flags.items() if on)]

    def affixes(word):
        return [
            f"{side}={part}" for n in (2, 3) for side, part in (("p", word[:n]), ("s", word[-n:]))
        ]

    return [
        ["bias", *affixes(word), *of(at, ""), *of(at - 1, "-"), *of(at + 1, "+")]
        for at, word in enumerate(tokens)
    ]


def f1(tagger, sentences):
    guesses = [tagger.tag(features(tokens)) for tokens, _ in sentences]
    return metrics(tally([tags for _, tags in sentences], guesses))["f1"]


def main():
    raw = ROOT / "studies/tagging/artifacts/raw"
    data = {path.stem: json.loads(path.read_bytes()) for path in raw.glob("*.json")}
    trainer, found = pycrfsuite.Trainer(verbose=False), []
    for tokens, tags in data["train"]:
        trainer.append(features(tokens), tags)
    for c1, c2 in PENALTIES:
        trainer.set_params({"c1": c1, "c2": c2, "max_iterations": 100})
        tagger, began = pycrfsuite.Tagger(), time.perf_counter()
        with tempfile.NamedTemporaryFile() as file:
            trainer.train(file.name)
            tagger.open(file.name)
        found.append((f1(tagger, data["validation"]), time.perf_counter() - began, tagger))
    validation, seconds, tagger = max(found, key=lambda x: x[0])
    print(f"CRF ({seconds:.0f} s): validation F1 {validation:.3f}")
    if "--validation" not in sys.argv:
        print(f"CRF: test F1 {f1(tagger, data['test']):.3f}")
        for name, scores in json.loads(
            (ROOT / "reports/tagging/metrics.json").read_bytes()
        ).items():
            print(
                f"{name}: validation F1 {scores['validation']['f1']:.3f}, test F1 "
                f"{scores['test']['f1']:.3f}"
            )


if __name__ == "__main__":
    main()
