"""The champion's gate: its rule by simulation, and its evidence from really trained models."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import CUES, FILLER

from pipeline.classify import evaluate, in_memory
from pipeline.classify.analysis.gate import Validation
from pipeline.classify.data.encoded import HELD_OUT, SEEN
from pipeline.classify.data.preparing import prepare
from pipeline.classify.data.rows import Row, record_of
from pipeline.classify.data.settings import Dataset, Recipe, Split
from pipeline.classify.models.baseline import Baseline
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.target import Decision
from pipeline.files import pack_arrays
from pipeline.production import gate
from pipeline.production.gate import Paired
from pipeline.reporting.metric import Metric

ACCURACY, MARGIN = Metric("accuracy", "accuracy"), 0.01


def promoted(rows, lead, disagree, folds=1, rounds=1000):
    """How often. `disagree` is the share of rows on which just one of the two is right."""
    rng, fold = np.random.default_rng(rows), np.arange(rows) % folds
    shares = [(disagree + lead) / 2, (disagree - lead) / 2, 0.85 * (1 - disagree)]
    count = 0
    for _ in range(rounds):
        kind = np.searchsorted(np.cumsum(shares), rng.random(rows))
        winner, champion = (1.0 * np.isin(kind, [own, 2]) for own in (0, 1))
        count += gate.compare(Paired(ACCURACY, winner, champion, None, fold), MARGIN).passed
    return count / rounds


@pytest.mark.parametrize("rows", [20, 70, 130, 200, 500, 1200, 20_000])
@pytest.mark.parametrize("disagree", [0.03, 0.1, 0.3])
def test_a_model_three_points_worse_is_seldom_promoted(rows, disagree):
    assert promoted(rows, -0.03, disagree, rounds=500 if rows < 2000 else 40) <= 0.05


@pytest.mark.parametrize("disagree", [0.05, 0.15, 0.25])
def test_a_model_three_points_better_is_promoted(disagree):
    assert promoted(1200, 0.03, disagree, folds=5, rounds=400) >= 0.9


def test_twenty_points_worse_on_twenty_rows_keeps_the_champion():
    winner, champion = 1.0 * (np.arange(20) < 12), 1.0 * (np.arange(20) >= 3)
    passed, reason = gate.compare(Paired(ACCURACY, winner, champion), MARGIN)
    assert not passed
    assert "too little evidence" in reason
    assert "60.0% against 85.0%, a gap of −25.0 points with a 95% interval from −" in reason


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
def test_an_error_is_judged_in_shares_of_the_scores_spread(unit):
    mae = Metric("mae", "MAE", higher_is_better=False, scale="plain", unit=unit)
    errors = np.random.default_rng(0).random(5000)
    outcomes = [
        gate.compare(Paired(mae, (errors + more) * unit, errors * unit), MARGIN).passed
        for more in (-0.02, 0.002, 0.02)
    ]
    assert outcomes == [True, True, False]


def noisy_rows(count, start=0, groups=0):
    """Many rare cues, so that more rows make a better model. A row follows from its number."""
    rows = []
    for number in range(start, start + count):
        rng = np.random.default_rng(number)
        name = list(CUES)[rng.integers(3)]
        words = [*rng.choice(FILLER, 4), f"{name}{rng.integers(120)}", f"n{number}"]
        rows.append(Row((name,), " ".join(words), f"user {number % groups}" if groups else ""))
    return rows


def run(rows, folds=3, metric="accuracy", focus=None, need=None, **dataset):
    """What `dvc repro` leaves for the gate, and whether the need is met, without a project."""
    dataset = Dataset(file="data.csv", **dataset)
    prepared = prepare({"train": rows}, dataset, Split(folds=folds))
    train, scored = prepared.columns("train"), prepared.columns("validation")
    recipe = Recipe(vocabulary={"tokens": "spaces"}, pad={}, encode={"dimension": 2})
    data = in_memory.encoded(recipe, prepared.target, train, scored)
    kind = Baseline(cell="baseline", input="x", ngrams=1, characters=0, min_count=1, strength=1.0)
    objective = Objective.of(prepared.target, metric, focus)
    judged = in_memory.judged(in_memory.cross_validated(kind, data), data, objective, need)
    bundle = judged.fit.applied_to(in_memory.shipped(kind, data))
    config = {
        "layout": dataset.model_dump(include=set(evaluate.Layout.model_fields)),
        "split": dataset.model_dump(include={"group_column", "time_column"}) | {"folds": folds},
    }
    files = {
        SEEN: record_of(item.key for item in prepared.splits["train"]),
        HELD_OUT: pack_arrays({"keys": scored["key"], **judged.held_out._asdict()}),
    }
    model = Classifier.of(replace(bundle, config=bundle.config | config, files=files))
    held, values = data.validation, judged.arrays["validation_values"]
    columns = held.texts, np.array(scored["key"]), held.labels, held.groups, held.folds
    made = Validation(model, objective, need or Decision(), values, *columns)
    return made, all(x["met"] for x in judged.needs)


def judge(challenger, champion):
    rows, need_met = challenger
    return gate.judge(rows, champion and champion[0].winner, MARGIN, need_met)


def changed(made, **changes):
    rows, need_met = made
    return replace(rows, winner=Classifier.of(replace(rows.winner.bundle, **changes))), need_met


@pytest.fixture(scope="module")
def small():
    return run(noisy_rows(400))


@pytest.fixture(scope="module")
def large():
    return run(noisy_rows(800))


def test_more_rows_win_and_fewer_lose_on_every_row(small, large):
    assert judge(small, None) == (True, "it beats the trivial rule, and there was no champion")
    passed, reason = judge(large, small)
    assert passed
    assert "is better than the champion" in reason
    assert "on 800 held-out rows" in reason
    passed, reason = judge(small, large)
    assert not passed
    assert "is worse than the champion" in reason


def test_each_row_gets_the_champions_own_fair_answer(small, large):
    (old, _), (new, _) = small, large
    (paired,) = new.against(old.winner)
    stored = dict(zip(old.texts, old.values, strict=True))
    served = old.winner.predict_proba(new.texts).argmax(axis=1) == new.labels
    expected = [stored.get(text, right) for text, right in zip(new.texts, served, strict=True)]
    assert paired.rival.tolist() == expected
    assert paired.rival.mean() < served.mean() - 0.1  # it knows its training rows by heart


def test_the_gates_score_is_the_reports_and_not_that_of_a_rule_fitted_on_its_rows():
    rows, _ = run(noisy_rows(300), folds=1, metric="macro_f1", focus="good")
    (paired,) = rows.against(rows.winner)
    assert paired.winner.tolist() == paired.rival.tolist() == rows.values.tolist()
    answers = rows.winner.rule.answers(rows.winner.predict_proba(rows.texts))
    assert rows.objective.score(rows.labels, answers) > rows.values.mean()


def test_a_champion_of_the_last_release_is_judged_on_rows_that_it_has_not_seen(small, large):
    bundle = small[0].winner.bundle
    config = {key: value for key, value in bundle.config.items() if key != "split"}
    old = changed(small, config=config, files={SEEN: bundle.files[SEEN]})
    assert "on 400 held-out rows" in judge(large, old).reason
    assert "trained on all the validation rows" in judge(small, old).reason


def test_a_group_that_the_champion_knows_is_left_out():
    old = run(noisy_rows(300, groups=50), group_column="user")
    new = run(noisy_rows(300, groups=50) + noisy_rows(100, 300, groups=100), group_column="user")
    assert "on 350 held-out rows" in judge(new, old).reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"text_column": "body"}, "other text columns"),
        ({"group_column": "user"}, "another group_column"),
        ({"folds": 2}, "in other folds"),
    ],
)
def test_nothing_is_claimed_where_the_rows_cannot_be_told(large, change, reason):
    outcome = judge(large, run(noisy_rows(800), **change))
    assert not outcome.passed
    assert reason in outcome.reason
    assert "%" not in outcome.reason


def test_a_champion_with_other_classes_or_no_record_stays(small, large):
    words = small[0].winner.bundle.vocabularies
    other = changed(small, vocabularies=words | {"classes": ["bad", "fine", "superb"]})
    for champion, reason in ((other, "other classes"), (changed(small, files={}), "no record")):
        assert not judge(large, champion).passed
        assert reason in judge(large, champion).reason


@pytest.mark.parametrize(
    "need", [Decision(min_accuracy=0.999), Decision(min_precision=0.999)], ids=str
)
def test_an_unmet_need_never_becomes_champion(need):
    passed, reason = judge(run(noisy_rows(400), metric="macro_f1", focus="good", need=need), None)
    assert not passed
    assert "need" in reason


def test_a_model_that_answers_less_does_not_replace_one_that_also_meets_the_need():
    loose, strict = (run(noisy_rows(1200), need=Decision(min_accuracy=x)) for x in (0.93, 0.985))
    assert strict[1]
    assert loose[0].values.tolist() == strict[0].values.tolist()
    shy = replace(strict[0], need=loose[0].need), True
    passed, reason = judge(shy, loose)
    assert not passed
    assert "worse than the champion (texts answered rightly" in reason
    assert judge(loose, strict).passed


@pytest.mark.parametrize("need", [Decision(min_recall=0.95), Decision(min_accuracy=0.95)], ids=str)
def test_meeting_a_new_need_is_no_loss_but_a_worse_model_is(need):
    options = {"metric": "macro_f1", "focus": "good"}
    meeting = run(noisy_rows(800), need=need, **options)
    same, better = (run(noisy_rows(count), **options)[0] for count in (800, 1600))
    passed, reason = judge(meeting, (same, True))
    assert passed
    assert "the champion misses the stated need" in reason
    assert "worse than the champion" in judge(meeting, (better, True)).reason


def test_giving_every_label_to_every_text_is_the_trivial_rule():
    rng = np.random.default_rng(0)
    rows = [
        row._replace(labels=tuple(name for name in "abc" if rng.random() < 0.4))
        for row in noisy_rows(600)
    ]
    made, _ = run(rows, metric="macro_f1", label_separator=",")
    answers = made.winner.rule.answers(np.ones(made.labels.shape))
    assert answers.guesses.all()
    everything = replace(made, values=made.objective.per_example(made.labels, answers))
    assert "not shown to beat the trivial rule" in gate.judge(everything, None, MARGIN).reason


def test_models_of_scores_are_compared_whatever_their_bins():
    def scored(count):
        centres, rng = dict(zip(CUES, (100, 500, 900), strict=True)), np.random.default_rng(0)
        rows = noisy_rows(count)
        rows = [x._replace(labels=(f"{rng.normal(centres[x.labels[0]], 50):.1f}",)) for x in rows]
        return run(rows, metric="rmse", target="score")

    few, many = scored(600), scored(1200)
    assert few[0].winner.classes != many[0].winner.classes
    assert "is better than the champion (RMSE" in judge(many, few).reason
    assert "is worse than the champion (RMSE" in judge(few, many).reason
