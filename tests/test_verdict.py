"""The statistics, by simulation; and how verdicts and users' text are written."""

import numpy as np
import pytest
from scipy import special
from scipy import stats as reference

from pipeline import stats
from pipeline.compare import Change
from pipeline.reporting.document import Quote, Table, html, latex, markdown
from pipeline.reporting.verdict import Comparison, Metric

ROUNDS = 300
SLACK = 2 * (0.05 * 0.95 / ROUNDS) ** 0.5  # two standard errors of the simulation


def simulate(rng, seeds, deviation, gap=0.0, likeness=0.6):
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
        results = simulate(rng, seeds, deviation)
        alarms.append(any(pair.differs for pair in stats.comparisons(results)))
        covered += [found.low < 0.88 < found.high for found in stats.estimates(results).values()]
    print(f"false alarms {np.mean(alarms):.3f}, coverage {np.mean(covered):.3f}")
    assert np.mean(alarms) <= 0.05 + SLACK
    assert abs(np.mean(covered) - 0.95) <= SLACK


@pytest.mark.parametrize(("seeds", "likeness"), [(3, 0.0), (3, 0.6), (10, 0.6)])
def test_a_gap_of_three_points_is_found(seeds, likeness):
    rng = np.random.default_rng(0)
    found = np.mean(
        [
            stats.comparisons(simulate(rng, seeds, 0.003, 0.03, likeness))[0].differs
            for _ in range(150)
        ]
    )
    print(f"found {found:.3f}")
    assert found >= 0.9


def test_with_one_seed_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).random((2, 1, 200)) < [[[0.8]], [[0.7]]]
    (pair,) = stats.comparisons({"a": a * 1.0, "b": b * 1.0})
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


@pytest.mark.parametrize("seeds", [1, 3])
def test_the_verdict_says_ties_and_is_chosen_on_validation(seeds):
    rng, metric = np.random.default_rng(0), Metric("accuracy", "accuracy")
    lstm = (rng.random((seeds, 2000)) < 0.9) * 1.0
    results = {
        "gru": np.c_[lstm[:, :-2], np.zeros((seeds, 2))],
        "lstm": lstm,
        "baseline": lstm * (rng.random(2000) < 0.8),
    }
    test = Comparison(metric, results | {"gru": np.ones_like(lstm)})
    said = " ".join(
        b.text
        for b in Comparison(metric, results).verdict(dict.fromkeys(results, 1), ["baseline"], test)
    )
    assert said.startswith("lstm has the best")
    assert "gru cannot be told apart" in said
    assert "lstm beats baseline" in said
    assert ("With one seed" in said) == (seeds == 1)


def test_compares_noise_is_the_corrected_t_test():
    before, after = [0.90, 0.91, 0.905], [0.89, 0.885, 0.897]
    change = Change("m", "validation", "accuracy", before, after)
    bound = (
        reference.ttest_ind(after, before, alternative="less")
        .confidence_interval(1 - 0.05 / 4)
        .high
    )
    assert change.noise(4) == pytest.approx(bound - change.gap)


def test_users_text_stays_text():
    text = "<script>a|b</script> *x* [y](z) a_b"
    blocks = [Table([text], [[text]]), Quote(text, [(text, True)])]
    assert "<script" not in html(text, blocks)
    assert (
        markdown(blocks[0]).splitlines()[2]
        == r"| &lt;script&gt;a\|b&lt;/script&gt; \*x\* \[y\](z) a_b |"
    )
    assert "<script" not in markdown(blocks[1])
    assert r"a\_b \& 5\% \\" in latex(Table(["a_b & 5%"], []))
