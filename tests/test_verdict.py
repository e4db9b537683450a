"""How verdicts and users' text are written."""

import numpy as np
import pytest
from scipy import stats as reference

from pipeline.project.compare import Change
from pipeline.reporting.document import Quote, Table, escape, html, latex, markdown
from pipeline.reporting.metric import Metric
from pipeline.reporting.verdict import Comparison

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
    assert found.headline({}, {}).startswith("Use none of these models yet: no model beats")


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
    assert "<script" not in html(text, blocks)
    assert (
        markdown(blocks[0]).splitlines()[2]
        == r"| &lt;script&gt;a\|b&lt;/script&gt; \*x\* \[y\](z) a_b |"
    )
    assert "<script" not in markdown(blocks[1])
    assert r"a\_b \& 5\% \\" in latex(Table(["a_b & 5%"], []))
