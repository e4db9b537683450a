"""Wrong labels, the learning curve, suggestions and explanations, for each target."""

import csv
import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pandas
import pytest
from helpers import CUES, Project, labelled_texts, write_csv
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pipeline
from pipeline.classify import in_memory
from pipeline.classify.analysis import explanations, suggestions, wrong_labels
from pipeline.classify.analysis.curve import DECAY, Curve, Point
from pipeline.classify.analysis.mistakes import common_words, highlighted
from pipeline.classify.data.settings import Recipe
from pipeline.classify.learning_curve import Experiment
from pipeline.classify.models.baseline import Baseline
from pipeline.classify.models.handrolled import HandRolled
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.names import metric_of
from pipeline.classify.targets.objective import Objective
from pipeline.classify.targets.score import Score
from pipeline.classify.targets.single_label import SingleLabel, SingleLabelRule
from pipeline.errors import UserError
from pipeline.params import edit_yaml, read_yaml, yaml_text
from pipeline.project.template import TEMPLATE
from pipeline.project.upgrading import RETIRED_PLOT, upgrade

RECIPE = Recipe(pad={"length": 200}, encode={"dimension": 8})
BASELINE = Baseline(cell="baseline", input="words", characters=0, strength=1)
NETWORK = HandRolled(cell="handrolled", input="words", units=8, batch_size=16, learning_rate=0.03)
# Each target, its metric, and its labels for the three kinds of text.
TARGETS = {
    "single_label": (SingleLabel(list(CUES)), "accuracy", [["bad"], ["fine"], ["good"]]),
    "multi_label": (MultiLabel(list(CUES)), "macro_f1", [["bad"], ["fine"], ["fine", "good"]]),
    "score": (Score.of([1.0, 3.0, 5.0]), "rmse", [["1"], ["3"], ["5"]]),
}
ROWS = 400


def set_up(name, flipped=0, folds=range(ROWS), groups=range(ROWS), rows=ROWS):
    """The first rows have the `flipped` labels. A negative fold is one that is never scored."""
    target, metric, names = TARGETS[name]
    texts, kinds = zip(*labelled_texts(rows), strict=True)
    numbers = [(list(CUES).index(kind) + (n < flipped)) % 3 for n, kind in enumerate(kinds)]
    columns = {
        "text": texts,
        target.column: target.cells([names[n] for n in numbers]),
        "unit": list(groups)[:rows],
        "fold": [fold % 4 if fold >= 0 else fold for fold in folds][:rows],
    }
    data = in_memory.encoded(RECIPE, target, columns, columns)
    data = replace(data, validation=data.validation.select(data.train.folds >= 0))
    return data, Objective.of(target, metric)


def held_out(kind, data, objective):
    return in_memory.judged(in_memory.cross_validated(kind, data), data, objective).arrays


@cache
def model_of(name, kind=NETWORK):
    return Classifier([in_memory.shipped(kind, set_up(name)[0])])


@pytest.mark.parametrize("name", TARGETS)
def test_flipped_labels_come_first_and_a_useless_model_has_no_say(name):
    data, objective = set_up(name, flipped=40)
    target, labels = data.target, data.validation.labels
    good = held_out(BASELINE, data, objective)["validation"]
    pooled = wrong_labels.pooled(target, labels, [good[::-1], good])
    assert np.abs(pooled - good).max() <= 0.1 + 1e-6
    assert (wrong_labels.likeliest_first(target, labels, pooled)[:40] < 40).sum() >= 30  # chance: 4


@pytest.mark.parametrize("wrong", [0, 0.08, 0.2])
def test_the_estimate_counts_flipped_labels_and_not_the_models_own_errors(wrong):
    rng, target = np.random.default_rng(0), SingleLabel(["a", "b"])
    found = target.probabilities(rng.normal(0, 3, (20_000, 1)))
    labels = (rng.random(20_000) < found[:, 1]) ^ (rng.random(20_000) < wrong)
    assert (found.argmax(axis=1) != labels).mean() > wrong + 0.09
    count = wrong_labels.among_the_surest(target, labels.astype(int), found)
    share = count.share()
    assert share.mean == pytest.approx(wrong, abs=0.015)
    beta = stats.beta(count.contradicted + 0.5, count.rows - count.contradicted + 0.5)
    assert (share.low, share.high) == pytest.approx(beta.interval(0.9))
    assert wrong_labels.among_the_surest(target, labels[:100].astype(int), found[:100]) is None


@pytest.mark.parametrize("key", ["accuracy", "rmse"])
def test_the_forecast_is_exact_on_its_power_law(key):
    def error(rows):
        return 0.1 + 0.5 * rows ** np.log2(DECAY)

    points = [Point(rows, error(rows) - error(800), 0.01, 0.4) for rows in (190, 210, 400)]
    gain = Curve(1000, 800, 0.5, points).gain(metric_of(key))
    assert gain.mean == pytest.approx(error(1000) - error(2000))
    assert gain.low < gain.mean < gain.high


def test_no_forecast_passes_a_perfect_score_or_rests_on_no_point():
    accuracy = metric_of("accuracy")
    assert Curve(1000, 800, 0.99, [Point(200, 0.3, 0.01, 0.4)]).gain(accuracy).high <= 0.010001
    assert Curve(1000, 800, 0.99, []).gain(accuracy) is None


class Spy(Baseline):
    """Notes the groups that it learns from."""

    def trainer(self, data):
        LEARNT.append(data.train)
        return super().trainer(data)


LEARNT = []
DESIGNS = {
    "folds": {"groups": np.arange(ROWS) // 4, "folds": np.arange(ROWS) // 4},
    "time": {"folds": np.arange(ROWS) // 80 - 1},
}


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("design", [*DESIGNS, "single"])
def test_a_point_is_scored_on_no_row_of_its_groups_or_its_past(name, design, monkeypatch):
    data, objective = set_up(name, **DESIGNS.get(design, {"folds": [-1] * 300 + [0] * 100}))
    if design == "single":
        data = replace(data, train=data.train.select(data.train.folds < 0))
    values = held_out(BASELINE, data, objective)["validation_values"][None]
    experiment = Experiment(Spy(**BASELINE.model_dump()), data, objective, values)
    scored, judged = [], in_memory.judged
    monkeypatch.setattr(in_memory, "judged", lambda *x: scored.append(x[1]) or judged(*x))
    assert experiment.subsets()
    for subset in experiment.subsets():
        point = experiment.point(subset)
        learnt, asked = LEARNT[-1], scored[-1].validation
        assert point.rows == len(learnt) <= 0.55 * experiment.scored_at
        assert not set(learnt.groups) & set(asked.groups)
        assert design == "folds" or learnt.folds.max() < asked.folds.min()
        assert point == experiment.point(subset)


def test_the_curve_costs_half_the_winners_work_at_most():
    data, objective = set_up("single_label")
    for kind in (NETWORK, NETWORK.model_copy(update={"min_steps": 750})):
        experiment = Experiment(kind, data, objective, np.ones((1, ROWS)))
        spent = sum(kind.effort(experiment._members(x).sum()) for x in experiment.subsets())
        assert 0 < spent <= 0.52 * (4 * kind.effort(300) + kind.effort(400))


def test_a_model_that_cannot_learn_from_so_few_rows_gives_no_point():
    data, objective = set_up("single_label")
    demanding = BASELINE.model_copy(update={"min_count": 45})
    values = held_out(demanding, data, objective)["validation_values"][None]
    assert Experiment(demanding, data, objective, values).point(0) is None
    few, _ = set_up("single_label", rows=40)
    assert Experiment(BASELINE, few, objective, np.ones((1, 40))).subsets() == []


def picks(model, texts, count, labelled=()):
    pool = zip(texts, range(10**9), strict=False)
    return suggestions.suggest(model, pool, count, lambda x: [text in labelled for text in x])


@pytest.mark.parametrize("name", TARGETS)
def test_suggestions_are_the_most_uncertain_of_the_whole_pool(name, monkeypatch):
    monkeypatch.setattr(suggestions, "AT_ONCE", 7)
    model = model_of(name)
    texts = [f"{'x' * (n + 1)} {text} {'y' * (n + 1)}" for n, (text, _) in enumerate(POOL)]
    order = np.argsort(-model.target.uncertainty(model.predict_proba(texts)), kind="stable")
    found = picks(model, [*texts, " "], 10, labelled={texts[order[0]]})
    assert [candidate.row for candidate in found] == order[1:11].tolist()


POOL = labelled_texts(100, seed=5)


@pytest.mark.parametrize("name", ["single_label", "multi_label"])
def test_a_text_with_both_cues_is_suggested_before_plain_ones(name):
    texts = [*(text for text, _ in POOL), "w1 w2 awful w3 great w4"]
    assert picks(model_of(name, BASELINE), texts, 1)[0].text == "w1 w2 awful w3 great w4"


def test_near_copies_are_suggested_once_and_memory_stays_flat():
    def peak(count):
        texts = (
            f"Order {n} is good and bad, says {['Ann', 'Bo'][n % 2]} of the shop down the road"
            if n
            else "a dull day"
            for n in range(count)
        )
        tracemalloc.start()
        assert len(picks(model_of("single_label", BASELINE), texts, 5)) == 2
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    model_of("single_label", BASELINE)
    assert peak(6200) < 1.2 * peak(2100)


def test_a_regression_refuses_to_suggest():
    with pytest.raises(UserError, match="Name a network"):
        picks(model_of("score", BASELINE), ["good", "bad"], 1)


@pytest.mark.parametrize("kind", [NETWORK, BASELINE], ids=["network", "baseline"])
@pytest.mark.parametrize("name", TARGETS)
def test_the_cue_is_the_first_reason(name, kind):
    model, text = model_of(name, kind), "w1 w2, Superb w3!"
    answer, reasons, note = model.explain(text)
    assert (answer, note) == (model.predict([text])[0], "")
    first = max(reasons, key=lambda reason: reason.effect)
    assert first.word == "Superb"
    whole, without = model.predict_proba([text, "w1 w2, w3!"])
    if name == "score":
        assert first.effect == pytest.approx((whole - without) @ [1, 3, 5])
    else:
        whole, without = (x[model.classes.index(first.towards)] for x in (whole, without))
        assert first.effect == pytest.approx(np.log(whole / (1 - whole) * (1 - without) / without))
    assert model.explain(" ").reasons == []


def test_an_explanation_says_when_the_rule_overrides_the_likeliest_class():
    bundle = model_of("single_label").bundle
    eager = Classifier([bundle], SingleLabelRule(thresholds=[0.0], focus=0).model_dump())
    answer, reasons, note = eager.explain("great w1")
    assert answer.label == reasons[0].towards == "bad"
    assert "answers bad. The probabilities alone would give good." in note
    shy = Classifier([bundle], SingleLabelRule(least_confidence=2).model_dump())
    assert "abstains" in shy.explain("great").note
    with pytest.raises(UserError, match="shorter passage"):
        shy.explain("a " * explanations.LONGEST)


@given(st.text())
def test_pieces_join_to_give_the_text(text):
    assert "".join(explanations.pieces(text)) == text


def test_a_quote_is_the_passage_with_the_marked_words():
    assert explanations.pieces("Don't, 很好") == ["Don't", ",", " ", "很", "好"]
    quote = highlighted("the filler " * 200 + "Dull, dullest. " + "the end " * 200, ["dull"])
    assert [text for text, marked in quote if marked] == ["Dull"]
    assert quote[0] == quote[-1] == ("…", False)
    assert common_words(["The cat", "the dog", "a hen"]) - {" "} == {"the"}


def test_upgrade_adds_the_stages_and_spares_one_of_the_same_name(tmp_path):
    (tmp_path / "params.yaml").write_bytes((TEMPLATE / "params.yaml").read_bytes())
    stages = edit_yaml(TEMPLATE / "dvc.yaml")
    stages["stages"]["check"]["meta"]["rnnlab"] = 2
    stages["plots"][0] = RETIRED_PLOT
    del stages["stages"]["learning_curve"]
    stages["stages"]["winner"] = {"cmd": "python mine.py"}
    (tmp_path / "dvc.yaml").write_text(yaml_text(stages))
    with pytest.raises(UserError, match="`winner` of your own"):
        upgrade(tmp_path)
    del stages["stages"]["winner"]
    (tmp_path / "dvc.yaml").write_text(yaml_text(stages))
    upgrade(tmp_path)
    assert read_yaml(tmp_path / "dvc.yaml") == read_yaml(TEMPLATE / "dvc.yaml")


def test_from_the_report_to_a_fixed_label_and_more_rows(tmp_path):
    rows = [(f"{text} k{n}", name) for n, (text, name) in enumerate(labelled_texts(300))]
    rows[16] = ("superb great good", "bad")
    rows.append((rows[0][0].upper(), next(name for name in CUES if name != rows[0][1])))
    loser = {"cell": "handrolled", "epochs": 1, "learning_rate": 1e-5}
    models = {"baseline": {"cell": "baseline"}, "loser": loser}
    project = Project.make(tmp_path / "project", models, rows, seeds=[0])
    table = [(*row, f"=id{n}") for n, row in enumerate(rows, 1)]
    write_csv(project.root / "data.csv", table, ("text", "label", "row"))
    with project.params() as values:
        values["split"]["folds"], values["dataset"]["test"] = 3, False
    assert "learning_curve" in project.repro("report")

    found = pandas.read_csv(project.root / "artifacts/examples.csv", dtype={"conflicts_with": str})
    assert sorted(found["row"]) == list(range(1, 302))
    for line in found.itertuples():
        assert (line.text, line.label, line.input_row) == (*rows[line.row - 1], f"'=id{line.row}")
    assert found[:2].set_index("row").loc[17, "suggested_label"] == "good"
    conflicts = found.dropna(subset="conflicts_with")
    assert dict(zip(conflicts["row"], conflicts["conflicts_with"], strict=True)) == {
        1: "301",
        301: "1",
    }
    report = (project.root / "reports/report.md").read_text("utf-8")
    assert "oubling the 301 training rows" in report
    assert "superb" not in report

    with project.params() as values:
        values["models"]["loser"]["units"] = 5
    ran = project.repro("report")
    assert ran == {"check", "train@loser", "evaluate@loser", "winner", "report"}
    project.repro()

    pool = [("a", rows[5][0] + "!"), ("b", "awful superb"), ("c", ""), ("d", "great great")]
    write_csv(project.root / "pool.csv", pool, ("id", "text"))
    command = ["suggest", "--input", "pool.csv", "--count", "3", "--output", "next.csv"]
    assert "Wrote 2 rows" in project.rnnlab(*command)
    with (project.root / "next.csv").open(newline="") as file:
        written = list(csv.reader(file))
    assert written == [["id", "text", "label"], [*pool[1], ""], [*pool[3], ""]]
    assert "may hold your labels" in project.rnnlab(*command, fails=True)
    (reason, *_) = pipeline.load(project.root / "models/baseline").explain("w1 superb").reasons
    assert f"{reason.effect:+.3f}  superb" in project.rnnlab("explain", "w1 superb")
