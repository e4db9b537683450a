"""The statistics, by simulation. `-s` prints the rates; SIMULATION_ROUNDS sharpens them."""

import os
from dataclasses import astuple

import numpy as np
import pytest
from scipy import special
from scipy import stats as reference

from pipeline import stats
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.classify.targets.target import Answers

pytestmark = pytest.mark.filterwarnings("error")

ROUNDS = int(os.environ.get("SIMULATION_ROUNDS", 600))
POWER_ROUNDS = 150  # for rates that are far from their bounds
MARGIN = 0.01
EXAMPLES = 5000

# Of the variance of how hard an example is for a model, the shares that all models have in common,
# that the steady networks have in common, and that a model's seeds have; the rest is a seed's luck.
# Then the deviation of the seeds' true scores, which comes on top of that luck.
KINDS = {
    "steady": (0.79, 0.12, 0.03, 0.003),
    "baseline": (0.79, 0.0, 0.21, 0.0),
    "erratic 1.1": (0.79, 0.0, 0.07, 0.011),
    "erratic 1.2": (0.79, 0.0, 0.07, 0.012),
    "erratic 1.4": (0.79, 0.0, 0.07, 0.014),
}
# Each model's kind and the points by which it is truly behind. The first is the one judged.
STEADY, BASELINE = ("steady", 0), ("baseline", 0)
BYSTANDERS = [("erratic 1.1", 3), ("erratic 1.4", 4)]
EQUAL = {
    "five steady": [STEADY] * 5,
    "with bystanders": [STEADY, STEADY, STEADY, BASELINE, *BYSTANDERS],
    "erratic rivals": [STEADY, STEADY, BASELINE, ("erratic 1.1", 0), ("erratic 1.4", 0)],
    "itself erratic": [("erratic 1.4", 0), STEADY, BASELINE, ("steady", 1.5), *BYSTANDERS],
}
A_MARGIN_BEHIND = {
    "a pair": [("steady", 1), STEADY],
    "with bystanders": [("steady", 1), BASELINE, ("steady", 1), *BYSTANDERS],
    "an erratic best": [("steady", 1), ("erratic 1.4", 0), ("steady", 1)],
}
BEHIND = {
    "five steady": [("steady", 1.5), STEADY, *[("steady", 1.5)] * 3],
    "with bystanders": [("steady", 1.5), STEADY, ("steady", 1.5), ("baseline", 1.5), *BYSTANDERS],
}
DEFAULT_RUN = [
    ("erratic 1.2", 3),
    STEADY,
    ("baseline", 0.2),
    ("steady", 0.8),
    ("steady", 1.4),
    ("erratic 1.4", 4),
]


def standing(results, groups=None, folds=None):
    """The first model's, without what would settle it, which is most of the work."""
    field = stats._Field(list(results.values()), stats._Sample(results, groups, folds), MARGIN)
    return field.word(0)


def slack(rounds):
    """Two standard errors of a simulated coverage. A 95% interval has no room to spare."""
    return 2 * (0.05 * 0.95 / rounds) ** 0.5


def films(rng, count=700):
    """Groups of unequal sizes: from 1 to about 40 examples, if there are 700."""
    weights = rng.exponential(size=count)
    return rng.choice(count, EXAMPLES, p=weights / weights.sum())


def hardness(rng, groups):
    """Standard normal for each example. A quarter of its variance is the group's."""
    own = rng.standard_normal(EXAMPLES, np.float32)
    if groups is None:
        return own
    return 0.75**0.5 * own + 0.5 * rng.standard_normal(groups.max() + 1, np.float32)[groups]


def accuracy(draws, shifts, labels):
    return (draws < special.ndtri(0.91 + shifts)) * 1.0


def macro_f1(draws, shifts, labels):
    """A class of 5%, with a recall near 60% and a precision near 68%. Models differ in recall."""
    recalls, alarms = np.linspace(0.3, 0.9, 61), 0.015
    wrong = 0.05 * (1 - recalls) + 0.95 * alarms
    true_scores = sum(hits / (2 * hits + wrong) for hits in (0.05 * recalls, 0.95 * (1 - alarms)))
    recall = np.interp(0.81 + shifts, true_scores, recalls)
    right = draws < np.where(labels, special.ndtri(recall), special.ndtri(1 - alarms))
    guesses, unused = np.where(right, labels, 1 - labels), np.empty((EXAMPLES, 2), np.float32)
    return np.array(
        [
            SingleLabel(["a", "b"]).per_example(
                "macro_f1", labels, Answers(unused, row, None), None
            )
            for row in guesses
        ]
    )


def simulate(rng, models, groups=None, metric=accuracy):
    common, family = hardness(rng, groups), hardness(rng, groups)
    labels = (hardness(rng, groups) > special.ndtri(0.95)).astype(int)
    results = {}
    for name, (kind, behind) in enumerate(models):
        *shares, deviation = KINDS[kind]
        seeds = 1 if kind == "baseline" else 3
        parts = common, family, hardness(rng, groups)
        lasting = sum(share**0.5 * part for share, part in zip(shares, parts, strict=True))
        luck = max(1 - sum(shares), 0) ** 0.5 * rng.standard_normal((seeds, EXAMPLES), np.float32)
        shifts = deviation * rng.standard_normal((seeds, 1)) - behind / 100
        results[str(name)] = metric(lasting + luck, shifts, labels)
    return results


def rate(word, models, group_count, metric=accuracy, rounds=ROUNDS):
    """How often the first model gets that standing."""
    rng, count = np.random.default_rng(0), 0
    for _ in range(rounds):
        groups = films(rng, group_count) if group_count else None
        results = simulate(rng, models, groups, metric)
        count += standing(results, groups) == word
    print(f" {word} {count / rounds:.1%} ", end="")
    return count / rounds


with_and_without_groups = pytest.mark.parametrize("group_count", [None, 700])


def test_simulated_errors_are_correlated_as_the_default_runs_are():
    results = simulate(np.random.default_rng(0), DEFAULT_RUN)
    erratic, steady, baseline, other, *_ = results.values()
    measured = [
        (steady[0], steady[1], 0.72),
        (steady[0], other[0], 0.67),
        (steady[0], baseline[0], 0.51),
        (steady[0], erratic[0], 0.48),
        (erratic[0], erratic[1], 0.58),
    ]
    for first, second, correlation in measured:
        assert np.corrcoef(first, second)[0, 1] == pytest.approx(correlation, abs=0.05)


@with_and_without_groups
@pytest.mark.parametrize("field", EQUAL)
def test_an_equal_model_is_rarely_called_worse(field, group_count):
    assert rate("worse", EQUAL[field], group_count) <= 0.05


@with_and_without_groups
@pytest.mark.parametrize("field", A_MARGIN_BEHIND)
def test_a_model_a_margin_behind_is_rarely_called_as_good(field, group_count):
    assert rate("as_good", A_MARGIN_BEHIND[field], group_count) <= 0.05


@with_and_without_groups
@pytest.mark.parametrize("field", BEHIND)
def test_a_gap_of_a_point_and_a_half_is_found(field, group_count):
    assert rate("worse", BEHIND[field], group_count, rounds=POWER_ROUNDS) >= 0.7


@with_and_without_groups
def test_an_erratic_model_three_points_behind_is_mostly_found(group_count):
    assert rate("worse", DEFAULT_RUN, group_count, rounds=POWER_ROUNDS) >= 0.55


@pytest.mark.parametrize(
    ("word", "models"),
    [("worse", [BASELINE, STEADY]), ("as_good", [("baseline", 1), STEADY])],
    ids=["equal", "a margin behind"],
)
def test_a_few_large_groups_cause_no_false_claims(word, models):
    assert rate(word, models, 8) <= 0.05


@with_and_without_groups
@pytest.mark.parametrize(
    ("word", "models"),
    [("worse", EQUAL["with bystanders"]), ("as_good", A_MARGIN_BEHIND["a pair"])],
    ids=["equal", "a margin behind"],
)
def test_macro_f1_with_a_rare_class_causes_no_false_claims(word, models, group_count):
    assert rate(word, models, group_count, macro_f1) <= 0.05


@with_and_without_groups
@pytest.mark.parametrize(("gap", "least"), [(1.5, 0.05), (4, 0.7)])
def test_macro_f1_with_a_rare_class_finds_only_wider_gaps(gap, least, group_count):
    """It rests on 250 examples, so the noise of a gap is more than twice that in accuracy."""
    models = [("steady", gap), STEADY, ("steady", gap), ("baseline", gap), *BYSTANDERS]
    assert rate("worse", models, group_count, macro_f1, POWER_ROUNDS) >= least


def with_scores(results, scores):
    """The same examples, with each seed's score moved to the one given."""
    return {
        name: x - x.mean(axis=1, keepdims=True) + np.array(wanted)[:, None] / 100
        for (name, x), wanted in zip(results.items(), scores, strict=True)
    }


def test_three_points_behind_with_a_deviation_of_1_2_is_worse():
    rng = np.random.default_rng(0)
    groups = films(rng)
    steady = np.array([-0.3, 0, 0.3])
    scores = [88 + 4 * steady, 91 + steady, [90.8], 90.2 + steady, 89.6 + steady, 87 + 5 * steady]
    results = with_scores(simulate(rng, DEFAULT_RUN, groups), scores)
    assert stats.standings(results, MARGIN, groups)["0"].word == "worse"


def test_a_far_bystander_with_a_failed_seed_changes_nothing():
    results = simulate(np.random.default_rng(0), [STEADY, STEADY, ("erratic 1.4", 3)])
    results = with_scores(results, [[90.8, 90.9, 91], [90.9, 91, 91.1], [50, 87, 88]])
    beside = stats.standings(results, MARGIN)["0"]
    del results["2"]
    alone = stats.standings(results, MARGIN)["0"]
    assert beside.word == alone.word == "as_good"
    assert beside.gap.low == pytest.approx(alone.gap.low)


def test_behind_but_within_the_margin_is_as_good():
    best = (np.random.default_rng(0).random((1, 50_000)) < 0.9) * 1.0
    results = {"close": best * (np.arange(50_000) >= 200), "best": best}
    found = stats.standings(results, MARGIN)["close"]
    assert found.word == "as_good"
    assert -MARGIN < found.gap.low < found.gap.mean < found.gap.high < 0
    assert stats.standings(results, 0.001)["close"].word == "worse"


def test_the_seeds_that_are_asked_for_settle_it():
    results = simulate(np.random.default_rng(0), [("erratic 1.4", 0), STEADY])
    results = with_scores(results, [[88.1, 89.5, 90.9], [90.7, 91, 91.3]])
    found = stats.standings(results, MARGIN)["0"]
    assert (found.word, found.more_examples) == ("undecided", None)
    assert 1 <= found.more_seeds <= 6
    tripled = {name: np.tile(x, (3, 1)) for name, x in results.items()}
    assert stats.standings(tripled, MARGIN)["0"].word == "worse"


def test_the_examples_that_are_asked_for_settle_it():
    results = simulate(np.random.default_rng(0), [BASELINE, BASELINE])
    results = with_scores({name: x[:, :500] for name, x in results.items()}, [[90.0], [91.0]])
    found = stats.standings(results, MARGIN)["0"]
    assert (found.word, found.more_seeds) == ("undecided", None)

    def with_more(examples):
        grown = {name: np.tile(x, 1 + examples // 500) for name, x in results.items()}
        return stats.standings(grown, MARGIN)["0"].word

    assert with_more(found.more_examples) == "worse"
    assert with_more(found.more_examples // 3) == "undecided"


@pytest.mark.parametrize(
    ("examples", "word"), [(1, "undecided"), (250, "undecided"), (2000, "as_good")]
)
@pytest.mark.parametrize("seeds", [1, 3])
def test_agreeing_on_every_example_counts_only_if_they_are_many(seeds, examples, word):
    x = np.tile(np.arange(examples) % 10 > 0, (seeds, 1))
    found = stats.standings({"first": x, "second": x[:1]}, MARGIN)
    assert (found["first"].word, found["second"].word) == ("best", word)


@pytest.mark.parametrize("examples", [1, 2, 4])
def test_a_handful_of_examples_proves_nothing(examples):
    results = {"wrong": np.zeros((1, examples)), "right": np.ones((1, examples))}
    assert stats.standings(results, MARGIN)["wrong"].word == "undecided"


def test_one_group_proves_nothing():
    results = simulate(np.random.default_rng(0), [("steady", 5), STEADY])
    groups = np.full(EXAMPLES, 7)
    assert stats.standings(results, MARGIN, groups)["0"].word == "undecided"
    assert not stats.pairs(results, groups)[0].differs


@pytest.mark.parametrize("margin", [0, MARGIN])
@pytest.mark.parametrize("group_size", [None, 1, 2, 100])
@pytest.mark.parametrize("examples", [1, 2, 30])
def test_odd_results_give_finite_answers(examples, group_size, margin):
    rng = np.random.default_rng(0)
    groups = None if group_size is None else np.arange(examples) // group_size
    results = {
        "perfect": np.ones((3, examples)),
        "twin": np.ones((1, examples)),
        "hopeless": np.zeros((2, examples)),
        "all or nothing": np.arange(2)[:, None] * np.ones(examples),
        "random": rng.random((5, examples)) < 0.5,
    }
    standings = stats.standings(results, margin, groups).values()
    pairs = stats.pairs(results, groups)
    intervals = [*stats.estimates(results, groups).values(), *(x.gap for x in [*standings, *pairs])]
    assert np.isfinite([astuple(found) for found in intervals]).all()
    assert all(found.low <= found.mean <= found.high for found in intervals)
    assert np.isfinite([(pair.p_value, pair.effect) for pair in pairs]).all()
    for found in standings:
        advice = [more for more in (found.more_seeds, found.more_examples) if more]
        assert len(advice) == (found.word == "undecided")
    assert stats.standings({"alone": results["random"]}, margin, groups)["alone"].word == "best"


def test_groups_of_one_are_examples_and_copies_within_a_group_add_nothing():
    results = simulate(np.random.default_rng(0), [BASELINE, ("baseline", 1)])
    ids = np.random.default_rng(0).permutation(EXAMPLES) * 10**9 - 5
    copied = {name: np.tile(x, 4) for name, x in results.items()}
    expected = pytest.approx(astuple(stats.pairs(results)[0].gap))
    assert astuple(stats.pairs(results, ids)[0].gap) == expected
    assert astuple(stats.pairs(copied, np.tile(ids, 4))[0].gap) == expected


def test_intervals_cover_with_a_few_unequal_groups_that_scatter_evenly():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        groups = films(rng, 8)
        found = stats.estimates({"model": hardness(rng, groups)[None]}, groups)["model"]
        covered.append(found.low < 0 < found.high)
    print(f" coverage {np.mean(covered):.1%} ", end="")
    assert np.mean(covered) >= 0.95 - slack(1000)


@pytest.mark.parametrize(("group_count", "least"), [(8, 0.89), (700, 0.95)])
def test_intervals_of_accuracy_cover_with_groups(group_count, least):
    """Groups' error rates are skewed. Eight often lack a hard one, and so fall short of 95%."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(ROUNDS):
        groups = films(rng, group_count)
        found = stats.estimates(simulate(rng, [STEADY, STEADY], groups), groups)["0"]
        covered.append(found.low < 0.91 < found.high)
    print(f" coverage {np.mean(covered):.1%} ", end="")
    assert np.mean(covered) >= least - slack(ROUNDS)


def five_models(rng, seeds, deviation, gap=0.0, likeness=0.6):
    """Five models at 88%, the first `gap` better. They find the same examples hard."""
    hardness = likeness**0.5 * rng.standard_normal(5000, np.float32)
    accuracy = (
        0.88 + gap * np.eye(5)[0, :, None, None] + deviation * rng.standard_normal((5, seeds, 1))
    )
    luck = (1 - likeness) ** 0.5 * rng.standard_normal((5, seeds, 5000), np.float32)
    return dict(zip("abcde", (hardness + luck < special.ndtri(accuracy)) * 1.0, strict=True))


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("deviation", [0.003, 0.01])
def test_equal_models_are_rarely_called_different_and_intervals_cover(seeds, deviation):
    rng, alarms, covered = np.random.default_rng(0), [], []
    for _ in range(ROUNDS):
        results = five_models(rng, seeds, deviation)
        alarms.append(any(pair.differs for pair in stats.pairs(results)))
        covered += [found.low < 0.88 < found.high for found in stats.estimates(results).values()]
    print(f"false alarms {np.mean(alarms):.3f}, coverage {np.mean(covered):.3f}")
    assert np.mean(alarms) <= 0.05
    assert abs(np.mean(covered) - 0.95) <= slack(ROUNDS)


@pytest.mark.parametrize(("seeds", "likeness"), [(3, 0.0), (3, 0.6), (10, 0.6)])
def test_a_gap_of_three_points_is_found(seeds, likeness):
    rng = np.random.default_rng(0)
    found = np.mean(
        [stats.pairs(five_models(rng, seeds, 0.003, 0.03, likeness))[0].differs for _ in range(150)]
    )
    print(f"found {found:.3f}")
    assert found >= 0.9


def test_with_one_seed_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).random((2, 1, 200)) < [[[0.8]], [[0.7]]]
    (pair,) = stats.pairs({"a": a * 1.0, "b": b * 1.0})
    assert pair.p_value == pytest.approx(reference.ttest_rel(a[0] * 1.0, b[0] * 1.0).pvalue)


def test_a_linearised_ratio_has_the_bootstraps_error():
    rng = np.random.default_rng(0)
    below = rng.poisson(3, (1, 800))
    above, draws = rng.binomial(below, 0.7), rng.integers(0, 800, (2000, 800))
    values = stats.linearised(above, below)
    assert values.mean() == pytest.approx(above.sum() / below.sum())
    assert values.std() / 800**0.5 == pytest.approx(
        (above[0, draws].sum(1) / below[0, draws].sum(1)).std(), rel=0.06
    )


def cross_validation(rng, behind, rows, folds, deviation):
    """One pass. Each fold's training has its own luck, of this deviation in true score."""
    fold, hardness = np.arange(rows) % folds, 0.8 * rng.standard_normal(rows, np.float32)
    results = {}
    for name, points in enumerate(behind):
        accuracy = 0.8 - points / 100 + deviation * rng.standard_normal(folds)
        draws = hardness + 0.6 * rng.standard_normal((1, rows), np.float32)
        results[str(name)] = (draws < special.ndtri(accuracy)[fold]) * 1.0
    return results, None, fold


@pytest.mark.parametrize(
    ("rows", "folds", "deviation"), [(1200, 5, 0.01), (1200, 5, 0.03), (9000, 3, 0.005)]
)
@pytest.mark.parametrize(
    ("word", "behind"), [("worse", [0, 0, 0, 3]), ("as_good", [1, 0, 3])], ids=["equal", "a margin"]
)
def test_folds_cause_no_false_claims(word, behind, rows, folds, deviation):
    rng = np.random.default_rng(0)
    words = [
        standing(*cross_validation(rng, behind, rows, folds, deviation)) for _ in range(ROUNDS)
    ]
    print(f" {word} {words.count(word) / ROUNDS:.1%} ", end="")
    assert words.count(word) / ROUNDS <= 0.05


def test_folds_find_a_gap_that_a_tenth_of_the_rows_does_not():
    rng, found = np.random.default_rng(0), []
    for _ in range(POWER_ROUNDS):
        results, _, folds = cross_validation(rng, [5, 0, 3], 1200, 5, 0.01)
        tenth = {name: x[:, folds == 0][:, :120] for name, x in results.items()}
        found.append([standing(results, None, folds) == "worse", standing(tenth) == "worse"])
    with_folds, with_a_tenth = np.mean(found, axis=0)
    assert with_folds > 0.75 > 0.35 > with_a_tenth
