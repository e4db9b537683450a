"""How verdicts and users' text are written."""

import base64
import hashlib
import re

import numpy as np
import pytest
from scipy import stats as reference

from pipeline.project.compare import Change
from pipeline.reporting.document import Quote, Table, escape, html, latex, markdown
from pipeline.reporting.metric import Metric
from pipeline.reporting.verdict import Comparison, Need

ACCURACY = Metric("accuracy", "accuracy")


@pytest.mark.parametrize("seeds", [1, 3])
def test_the_verdict_says_what_to_use_and_is_chosen_on_validation(seeds):
    rng = np.random.default_rng(0)
    lstm = np.tile(rng.random(4000) < 0.9, (seeds, 1)) * 1.0
    results = {
        "gru": np.c_[lstm[:, :-4], np.zeros((seeds, 4))],
        "lstm": lstm,
        "cnn": np.roll(np.c_[lstm[:, :-24], np.zeros((seeds, 24))], 1, axis=1),
        "baseline": lstm * (rng.random(4000) < 0.8),
    }
    found = Comparison(ACCURACY, results, 0.01, trivial=(rng.random((1, 4000)) < 0.5) * 1.0)
    test = Comparison(ACCURACY, results | {"lstm": results["baseline"]}, 0.01)
    assert found.headline({"lstm": 9.0, "gru": 3.0, "baseline": 1.0}, {}).startswith("Use lstm")
    assert "or gru, which is as good and trains 3.0 times" in found.headline(
        {"lstm": 9, "gru": 3}, {}
    )
    assert "gru" not in found.headline({"lstm": 9, "gru": 8}, {})
    standings = {name: entry["standing"] for name, entry in found.summary().items()}
    assert standings == {"lstm": "best", "gru": "as_good", "cnn": "undecided", "baseline": "worse"}
    assert found.summary()["cnn"]["more_examples"] > 4000
    assert "outside validation's interval. A cause." in found.on_test(test, "A cause.")
    assert ("With one seed" in " ".join(found.caveats())) == (seeds == 1)


def test_it_says_when_no_model_beats_the_trivial_rule():
    trivial = (np.arange(400) % 10 > 0)[None] * 1.0
    found = Comparison(ACCURACY, {"lstm": np.c_[[[1.0]], trivial[:, 1:]]}, 0.01, trivial=trivial)
    assert found.headline({}, {}).startswith("Use none of these models yet: no model is shown")
    found.needs = {"lstm": Need(False, "It misses the need.")}
    assert found.headline({}, {}).endswith("for lstm. It misses the need.")


def field(rows=400, **errors):
    """Models that are wrong on these shares of the rows, each on its own."""
    rng = np.random.default_rng(0)
    return {
        name: rng.permutation(np.arange(rows) >= x * rows)[None] * 1.0 for name, x in errors.items()
    }


def test_the_winner_is_the_best_model_that_meets_the_need():
    results = field(lstm=0.1, gru=0.2, baseline=0.3)

    def with_need(*met):
        needs = {name: Need(name in met, f"Of {name}.") for name in results}
        return Comparison(ACCURACY, results, 0.01, needs=needs)

    found = with_need("gru", "baseline")
    assert (found.best, found.winner) == ("lstm", "gru")
    assert re.fullmatch(
        r"Use gru: of the models that meet .* 80.0% .* Of gru\.", found.headline({}, {})
    )
    assert "misses your need" in found.rivals({}, {})[0]
    assert [entry["need_met"] for entry in found.summary().values()] == [False, True, True]
    assert with_need("lstm", "gru").headline({}, {}).startswith("Use lstm: it has")
    assert with_need().winner == "lstm"
    assert with_need().headline({}, {}).startswith("No model is shown to meet your need. Of lstm.")


def test_a_tie_names_every_undecided_rival_and_the_cheapest():
    found = Comparison(ACCURACY, field(lstm=0.1, gru=0.105, baseline=0.11, rnn=0.4), 0.01)
    seconds = {"lstm": 9, "gru": 6, "baseline": 2, "rnn": 1}
    tie, worse = found.rivals(seconds, {"lstm": 100, "gru": 300, "baseline": 200, "rnn": 900})
    assert re.match(r"Undecided against lstm: gru \(−0.5 .* and baseline \(−1.0 ", tie)
    assert "any of lstm, gru and baseline will do" in tie
    assert "baseline trains fastest and gru predicts fastest" in tie
    assert "examples" not in tie
    assert worse.endswith(": rnn.")


def test_each_pair_stands_in_one_table_and_agrees_with_the_verdict():
    rmse = Metric("rmse", "RMSE", higher_is_better=False, scale="plain", unit=2.0)
    errors = {name: 2 - x for name, x in field(a=0.1, b=0.11, c=0.16, d=0.4).items()}
    found = Comparison(rmse, errors, 0.01)
    against_best, others = (block for block in found.gaps() if isinstance(block, Table))
    assert [row[0] for row in others.rows] == ["b − c", "b − d", "c − d"]
    assert [row[2] for row in against_best.rows] == ["+0.01", "+0.06", "+0.30"]
    for name, standing, _, bounds in against_best.rows:
        assert standing == found.standing(name)
        assert bounds.startswith("+") == (standing == "worse")


def test_folds_are_explained_and_ask_for_no_seeds():
    (said,) = Comparison(ACCURACY, field(lstm=0.1), 0.01, folds=np.arange(400) % 5).caveats()
    assert "out of fold: each of 400 rows" in said
    assert "seed" not in said


def test_the_page_allows_its_own_script_alone():
    page = html("", [])
    (script,) = re.findall(r"(?s)<script>(.*?)</script>", page)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert page.startswith("<!doctype html>")
    assert f"script-src 'sha256-{digest}'\"" in page


def test_a_sign_needs_no_escape_but_a_list_does():
    assert list(map(escape, ["+0.3", "+ a", "1. a", "---"])) == ["+0.3", r"\+ a", r"1\. a", r"\---"]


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
    assert html(text, blocks).count("<script") == html("", []).count("<script")
    assert (
        markdown(blocks[0]).splitlines()[2]
        == r"| &lt;script&gt;a\|b&lt;/script&gt; \*x\* \[y\](z) a_b |"
    )
    assert "<script" not in markdown(blocks[1])
    assert r"a\_b \& 5\% \\" in latex(Table(["a_b & 5%"], []))
