"""How good rnnlab's advice is, on draws from public sets.

Usage: python benchmarks/advice.py labels|curve|suggest [SET ...] [--models M ...] [--draws N]

labels   Flip 8% of 1,000 labels. How many are among the first 80 of the list, beside cleanlab's
         list from TF-IDF logistic regression? And what share does each estimate to be wrong?
curve    Does the stated range hold the real gain from doubling 500 or 1,000 rows?
suggest  From 300 rows, three rounds of 100 suggested rows against 300 random ones.

cleanlab comes from .venv-peers (benchmarks/requirements.txt), or from PYTHONPATH.
A model is one of the preset pretrained.yaml, or `small`: a GRU of 32 units that takes 150 steps.
"""

import argparse
import statistics
import sys

import numpy as np
from advice_trials import FOLDS, SETS, Rows, encoded, judged, load, model, score_on, shipped
from common import ROOT, chosen, header, row

from pipeline.classify.analysis import wrong_labels
from pipeline.classify.analysis.suggestions import suggest
from pipeline.classify.learning_curve import Experiment
from pipeline.errors import UserError
from pipeline.runtime import cores

ROWS, FLIPPED = 1000, 80
FIRST, ROUNDS, EACH, POOL = 300, 3, 100, 4000
NEW = 2000  # rows that a finished model is scored on, at most


def with_flips(rows, count, draw):
    """A class becomes any other. A set of labels or a score becomes another row's."""
    rng, cells = np.random.default_rng(draw), rows.cells.copy()
    others = np.unique(cells) if rows.objective.target.name == "single_label" else rows.cells
    flipped = rng.permutation(len(rows))[:count]
    for n in flipped:
        while cells[n] == rows.cells[n]:
            cells[n] = others[rng.integers(len(others))]
    return Rows(rows.texts, cells, rows.objective), flipped


def by_rnnlab(rows, models):
    """The rows with the likeliest wrong label first, and the share that is said to be wrong."""
    target, labels = rows.objective.target, rows.labels
    found = [judged(name, encoded(name, rows), rows.objective)["validation"] for name in models]
    pooled = wrong_labels.pooled(target, labels, found)
    count = wrong_labels.among_the_surest(target, labels, pooled)
    return wrong_labels.likeliest_first(target, labels, pooled), count.share().mean


def by_cleanlab(rows):
    """On words and characters, as the baseline, and at the strength with the least log loss."""
    sys.path += map(str, ROOT.glob(".venv-peers/lib/*/site-packages"))  # it is pure Python
    from cleanlab import count, rank
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_union

    usual = {"min_df": 2, "sublinear_tf": True}
    words = TfidfVectorizer(ngram_range=(1, 2), **usual)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **usual)
    features, labels = make_union(words, letters).fit_transform(rows.texts), rows.labels
    machines = (LogisticRegression(C=strength, max_iter=300) for strength in (1, 3, 10))
    tried = [
        cross_val_predict(machine, features, labels, cv=FOLDS, method="predict_proba")
        for machine in machines
    ]
    found = min(tried, key=lambda found: log_loss(labels, found))
    order = np.argsort(rank.get_label_quality_scores(labels, found))
    return order, count.num_label_issues(labels, found) / len(labels)


def labels(sets, models, draws):
    header(
        f"Of {FLIPPED} flipped labels, with {' and '.join(models)}: means of {draws} draws",
        *("Set", f"In the first {FLIPPED}", "cleanlab", "Estimate", "cleanlab"),
        *("Estimate with no flips (one draw)", "cleanlab"),
    )
    for name in sets:
        rows = load(name)
        finders = [lambda rows: by_rnnlab(rows, models)]
        if rows.objective.target.name == "single_label":
            finders.append(by_cleanlab)
        columns = [["", "", ""], ["", "", ""]]
        for place, find in enumerate(finders):
            hits, shares = [], []
            for draw in range(draws):
                noisy, flipped = with_flips(rows.shuffled(draw)[:ROWS], FLIPPED, draw)
                order, share = find(noisy)
                hits.append(np.isin(order[:FLIPPED], flipped).sum())
                shares.append(share)
            _, clean = find(rows.shuffled(0)[:ROWS])
            columns[place] = [f"{np.mean(hits):.1f}", f"{np.mean(shares):.1%}", f"{clean:.1%}"]
        row(name, *(cell for pair in zip(*columns, strict=True) for cell in pair))


def doubling(rows, name, size):
    """The forecast, and the real gain."""
    first, objective, new = rows[:size], rows.objective, rows[2 * size :][:NEW]
    data = encoded(name, first)
    values = judged(name, data, objective)["validation_values"]
    experiment = Experiment(model(name)[0], data, objective, values[None])
    forecast = experiment.curve(map(experiment.point, experiment.subsets())).gain(objective.metric)
    before, after = (score_on(shipped(name, rows[:count]), new) for count in (size, 2 * size))
    return forecast, objective.metric.sign * (after - before)


def curve(sets, models, draws):
    header(
        "The gain from doubling 500 or 1,000 rows in turn: means of the draws",
        *("Set", "Model", "Forecast", "Range", "Real gain", "Range held it"),
    )
    held = []
    for name, kind in ((name, kind) for name in sets for kind in models):
        rows, gap = load(name), load(name).objective.metric.gap
        found = [doubling(rows.shuffled(n), kind, (1000, 500)[n % 2]) for n in range(draws)]
        held += [x.low <= real <= x.high for x, real in found]
        means = np.mean([(x.mean, x.low, x.high, real) for x, real in found], axis=0)
        forecast, low, high, real = map(gap, means)
        row(name, kind, forecast, f"{low} to {high}", real, f"{sum(held[-draws:])} of {draws}")
    print(f"\nThe range held the real gain in {sum(held)} of {len(held)} draws.")


def rounds(rows, name):
    """The scores of random rows and of suggested ones."""
    new, rest = rows[: min(NEW, len(rows) // 3)], rows[min(NEW, len(rows) // 3) :]
    pool = list(zip(rest.texts[: FIRST + POOL], range(FIRST + POOL), strict=False))
    known = list(range(FIRST))
    for _ in range(ROUNDS):
        seen = set(rest.texts[known])
        picked = suggest(
            shipped(name, rest[known]),
            pool,
            EACH,
            lambda texts, seen=seen: [text in seen for text in texts],
        )
        known += [candidate.row for candidate in picked]
    return [score_on(shipped(name, x), new) for x in (rest[: len(known)], rest[known])]


def suggestions(sets, models, draws):
    header(
        f"After {FIRST} rows and {ROUNDS * EACH} more: means of {draws} draws",
        *("Set", "Model", "Random", "Suggested", "Gain", "Its standard error", "Draws won"),
    )
    for name, kind in ((name, kind) for name in sets for kind in models):
        rows, metric = load(name), load(name).objective.metric
        try:
            scores = np.array([rounds(rows.shuffled(draw), kind) for draw in range(draws)])
        except UserError:
            row(name, kind, "", "refused", "", "", "")
            continue
        gains = metric.sign * (scores[:, 1] - scores[:, 0])
        error = metric.number(statistics.stdev(gains) / draws**0.5) if draws > 1 else ""
        means = map(metric.number, scores.mean(axis=0))
        row(name, kind, *means, metric.gap(gains.mean()), error, f"{sum(gains > 0)} of {draws}")


if __name__ == "__main__":
    trials = {"labels": labels, "curve": curve, "suggest": suggestions}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("sets", nargs="*", default=[x for x in SETS if x != "banking77"])
    parser.add_argument("--models", nargs="+", default=["baseline", "small"])
    parser.add_argument("--draws", type=int, default=4)
    given = parser.parse_args()
    cores.dedicate(1)
    trials[given.trial](chosen(given.sets, SETS, ()), given.models, given.draws)
