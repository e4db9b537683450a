"""How well cross-validation judges models on the few rows that users have.

Usage: python benchmarks/folds.py [coverage] [vocabulary] [balance]

coverage    Draws 1,000 rows, picks a winner with five folds and with a single split, and scores the
            shipped models on other rows of the same file. The models are the baseline and a small
            hand-rolled network on the pretrained table.
vocabulary  Whether folds that share a vocabulary and word vectors get a flattering score.
balance     The baseline's macro F1 on uneven classes, beside class-balanced logistic regression.

Only the sets' training files are read.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

from pipeline.runtime import numerics

numerics.pin()

import numpy as np  # noqa: E402
from accuracy import find, table  # noqa: E402
from common import chosen  # noqa: E402

from pipeline import params  # noqa: E402
from pipeline.classify import in_memory  # noqa: E402
from pipeline.classify.data.own_files import read_files  # noqa: E402
from pipeline.classify.data.preparing import prepare  # noqa: E402
from pipeline.classify.data.settings import Dataset, Recipe, Split  # noqa: E402
from pipeline.classify.models.baseline import Baseline  # noqa: E402
from pipeline.classify.models.handrolled import HandRolled  # noqa: E402
from pipeline.classify.models.kind import train_and_score  # noqa: E402
from pipeline.classify.serving.predictor import Classifier  # noqa: E402
from pipeline.classify.targets.objective import Objective  # noqa: E402
from pipeline.project.template import PRESETS  # noqa: E402
from pipeline.reporting.verdict import Comparison  # noqa: E402
from pipeline.runtime import cores  # noqa: E402
from pipeline.text.pretrained import DEFAULT_MODEL  # noqa: E402
from pipeline.training.loop import Run  # noqa: E402

GOEMOTIONS = {"header": False, "text_column": "1", "label_column": "2", "label_separator": ","}
POOLS = {
    "sst2": ("sst2_train.csv", {}),
    "trec": ("trec_train.csv", {}),
    "sst5": ("sst5_train.csv", {"label_column": "stars"}),
    "goemotions": ("goemotions_train.tsv", GOEMOTIONS),
    "emotion": ("emotion_train.csv", {}),
    "banking77": ("banking77_train.csv", {"label_column": "category"}),
}
ROWS, REST = 1000, 6000
DRAWS = {"sst2": 10, "trec": 10, "sst5": 10, "goemotions": 10, "banking77": 4}
SMALL = {"cell": "handrolled", "input": "words", "units": 48, "batch_size": 32, "epochs": 6}
SMALL |= {"learning_rate": 0.006, "dropout": 0.3, "word_dropout": 0.1, "weight_decay": 0.2}
MODELS = {"network": HandRolled(**SMALL), "baseline": Baseline(cell="baseline", input="ngrams")}


def recipe(name):
    values = params.read_yaml(PRESETS / "pretrained.yaml")["inputs"]
    values["words"]["encode"]["model"] = DEFAULT_MODEL
    return params.parse(Recipe, values[name])


def draw(name, number, count=ROWS):
    """Some of a pool's single-label rows, and others with other texts."""
    file, options = POOLS[name]
    rows = read_files({"train": find(file)}, Dataset(**options))["train"]
    rows = list({x.text: x for x in rows if x.usable and len(x.labels) == 1}.values())
    order = np.random.default_rng(number).permutation(len(rows))[: count + REST]
    return [rows[n] for n in order[:count]], [rows[n] for n in order[count:]]


def prepared(rows, folds):
    """As `init` sets it up: a single split also keeps a tenth for a test."""
    dataset = Dataset(file="drawn", test=folds == 1, literal_labels=True)
    return prepare({"train": rows}, dataset, Split(folds=folds, validation=0.1))


def encoded(data, how):
    return in_memory.encoded(how, data.target, data.columns("train"), data.columns("validation"))


def trained(kind, data, objective, seeds):
    """The held-out values of each seed, and the first seed's shipped model."""
    if data.folds:
        scores, bundle = [in_memory.cross_validated(kind, data)], in_memory.shipped(kind, data)
    else:
        runs = [
            train_and_score(kind, data, Run(seed)) for seed in range(seeds if kind.seeded else 1)
        ]
        scores, bundle = [run.held_out for run in runs], runs[0].bundle
    judged = [in_memory.judged(x, data, objective) for x in scores]
    values = np.array([x.arrays["validation_values"] for x in judged])
    return values, Classifier([judged[0].fit.applied_to(bundle)])


def score_on(model, rows, objective):
    labels = model.target.labels(model.target.cells([row.labels for row in rows]))
    return objective.score(labels, model.rule.answers(model.predict_proba([x.text for x in rows])))


def one_draw(name, number):
    """For each way: whether its interval holds, its width, its error, and its winner's score."""
    cores.dedicate(1)
    (rows, rest), found, best = draw(name, number), [], 0
    for folds in (5, 1):
        data, values, truth = prepared(rows, folds), {}, {}
        objective = Objective.of(data.target, "accuracy")
        for key, kind in MODELS.items():
            inputs = encoded(data, recipe(kind.input))
            values[key], model = trained(kind, inputs, objective, seeds=3)
            truth[key] = score_on(model, rest, objective)
        scored = inputs.validation
        verdict = Comparison(objective.metric, values, 0.01, scored.groups, None, scored.folds)
        said, real = verdict.estimates[verdict.best], truth[verdict.best]
        found.append(
            [
                said.low <= real <= said.high,
                said.high - said.low,
                said.mean - real,
                real,
                max(truth.values()),
            ]
        )
        best = max(best, *truth.values())
    return [[*x[:3], x[4] - x[3], best - x[3]] for x in found]


def coverage():
    jobs = [(name, number) for name, count in DRAWS.items() for number in range(count)]
    with ProcessPoolExecutor(cores.available()) as pool:
        found = 100 * np.array(list(pool.map(one_draw, *zip(*jobs, strict=True))))
    names = np.array([name for name, _ in jobs])
    columns = (
        "Holds %",
        "Width",
        "Estimate less truth",
        "Loss against its own best",
        "Loss against the best",
    )
    lines = [["Set", "Draws", "Way", *columns]]
    for name, rows in ({x: names == x for x in DRAWS} | {"all": names != ""}).items():
        for way, means in zip(
            ("five folds", "single split"), found[rows].mean(axis=0), strict=True
        ):
            lines.append([name, str(rows.sum()), way, *(f"{x:.2f}" for x in means)])
    return table(*lines)


def vocabulary():
    """Accuracy out of fold. Its own way, each fold counts words and trains vectors on its rows."""
    encode = {"dimension": 64, "start": "skip_gram", "scale": 0.3, "epochs": 5}
    how = Recipe(vocabulary={"min_count": 2}, pad={"length": 600}, encode=encode)
    lines = [["Set", "Model", "Shared %", "Each fold's own %"]]
    for name in ("sst2", "trec", "emotion"):
        right = {key: ([], []) for key in MODELS}
        for number in range(3):
            data = prepared(draw(name, number)[0], 5)
            shared, columns = encoded(data, how), [data.columns(x) for x in ("train", "validation")]
            for fold in shared.folds:
                kept = np.array(columns[0]["fold"]) != fold, np.array(columns[1]["fold"]) == fold
                rows = (
                    {k: np.array(x, object)[mask].tolist() for k, x in found.items()}
                    for found, mask in zip(columns, kept, strict=True)
                )
                own = in_memory.encoded(how, data.target, *rows)
                for key, kind in MODELS.items():
                    for way, inputs in zip(right[key], (shared.of_fold(fold), own), strict=True):
                        found = data.target.probabilities(
                            train_and_score(kind, inputs, Run(fold)).held_out
                        )
                        way.extend(found.argmax(axis=1) == inputs.validation.labels)
        lines += [[name, key, *(f"{100 * np.mean(x):.1f}" for x in right[key])] for key in MODELS]
    return table(*lines)


def balance():
    """Macro F1 on new rows, after 1,500. Each chooses its strength by cross-validation."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_union

    lines = [["Set", "Baseline", "Class-balanced logistic regression"]]
    for name in ("goemotions", "emotion", "trec", "sst5"):
        rows, rest = draw(name, 1, 1500)
        data = prepared(rows, 5)
        objective = Objective.of(data.target, "macro_f1")
        _, model = trained(MODELS["baseline"], encoded(data, recipe("ngrams")), objective, 1)
        features = make_union(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True),
        )
        peer = LogisticRegression(class_weight="balanced", max_iter=500)
        peer = GridSearchCV(peer, {"C": [0.1, 0.3, 1, 3, 10]}, scoring="f1_macro", cv=3)
        peer.fit(features.fit_transform([x.text for x in rows]), [x.labels[0] for x in rows])
        guesses = peer.predict(features.transform([x.text for x in rest]))
        theirs = f1_score([x.labels[0] for x in rest], guesses, average="macro")
        lines.append([name, f"{100 * score_on(model, rest, objective):.1f}", f"{100 * theirs:.1f}"])
    return table(*lines)


FIGURES = {figure.__name__: figure for figure in (coverage, vocabulary, balance)}

if __name__ == "__main__":
    for word in chosen(sys.argv[1:], FIGURES, FIGURES):
        print(f"{word}\n\n{FIGURES[word]()}\n", flush=True)
