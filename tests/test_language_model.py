"""Language models: distributions, causality, dynamic evaluation and Kneser-Ney."""

import re
from collections import Counter, defaultdict
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_resumes_exactly

from pipeline import params
from pipeline.errors import UserError
from pipeline.language_model.check import TASK
from pipeline.language_model.counts import KneserNey, caches, mix, mixture_weights
from pipeline.language_model.download import penn_treebank, sentences
from pipeline.language_model.dynamic import STEPS, dynamic_loss
from pipeline.language_model.params import LanguageModelSettings, Params
from pipeline.language_model.predictor import LanguageModel, _draw
from pipeline.language_model.report import comparison
from pipeline.language_model.stream import END, Lexicon, previous
from pipeline.language_model.train import train
from pipeline.reporting.verdict import Comparison
from pipeline.text.vocabulary import Vocabulary
from pipeline.training.loop import Run

RNG = np.random.default_rng(0)
TEXT = [
    " ".join(f"w{min(n, 25)}" for n in RNG.zipf(1.6) + np.arange(RNG.integers(1, 7)))
    for _ in range(700)
]
LEXICON = Lexicon("spaces", Vocabulary.of(map(str.split, TEXT[:600])).words)
TRAIN, HELD = LEXICON.encode(TEXT[:600]), LEXICON.encode([*TEXT[600:], "never seen"])
KINDS = {
    "mikolov": {
        "cell": "simple_rnn",
        "activation": "sigmoid",
        "rare_below": 40,
        "input_rate": 4.0,
        "optimizer": "sgd",
        "learning_rate": 2.0,
        "schedule": "halving",
    },
    "tied": {
        "cell": "lstm",
        "embedding": 10,
        "tied": True,
        "layers": 2,
        "dropout": 0.1,
        "learning_rate": 0.03,
    },
    "stock": {"cell": "gru", "embedding": 6, "engine": "keras", "learning_rate": 0.03},
}


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    settings = LanguageModelSettings(
        units=10, epochs=4, batch_size=4, steps=8, **KINDS[request.param]
    )
    return LanguageModel(train(settings, LEXICON, TRAIN, HELD, Run(0)).bundle)


def test_it_learns_more_than_word_counts(model):
    unigram = KneserNey(TRAIN, len(LEXICON), 1)(HELD, HELD)
    assert model.log_probabilities(HELD).mean() > np.log(unigram).mean() + 0.2
    assert (model.sharers > 1) == (model.settings.rare_below > 0)


def test_every_distribution_sums_to_one(model):
    stream, size = HELD[-30:], len(LEXICON)
    network = np.array([model.following(previous(stream)[: n + 1])[0] for n in range(30)])
    np.testing.assert_allclose(
        np.log(network[np.arange(30), stream]), model.log_probabilities(stream), atol=1e-5
    )
    ngram = KneserNey(TRAIN, size, 5)
    by_word = []
    for word in range(size):
        targets = np.full(30, word)
        parts = np.vstack(
            [network[:, word], ngram(stream, targets), caches(stream, targets, size, [3, 20])]
        )
        by_word.append([*parts, mix(np.array([0.1, 0.2, 0.3, 0.15, 0.25]), parts)])
    np.testing.assert_allclose(np.sum(by_word, axis=0), 1, atol=1e-5)


def test_no_score_depends_on_later_text(model):
    other, size = np.r_[HELD[:50], HELD[:49:-1]], len(LEXICON)
    ngram = KneserNey(TRAIN, size, 5)
    for score in (
        model.log_probabilities,
        lambda s: ngram(s, s),
        lambda s: caches(s, s, size, [5, 100]),
    ):
        np.testing.assert_array_equal(score(HELD)[..., :50], score(other)[..., :50])


def test_static_scores_do_not_depend_on_the_cut(model):
    for steps in (1, 7):
        np.testing.assert_allclose(
            model.log_probabilities(HELD, steps), model.log_probabilities(HELD), atol=1e-6
        )
    alone = [model.log_probabilities(LEXICON.encode([text])).sum() for text in TEXT[:9]]
    np.testing.assert_allclose([log_p for log_p, _ in model.score(TEXT[:9])], alone, atol=1e-5)


def test_dynamic_evaluation_scores_before_it_learns(model):
    saved = {name: weight.copy() for name, weight in model.weights.items()}
    novel = np.tile(HELD[:8][::-1], 40)
    static = -model.log_probabilities(novel)
    assert dynamic_loss(model, novel[:STEPS], 5.0) == pytest.approx(static[:STEPS].mean(), abs=1e-4)
    assert dynamic_loss(model, novel, 0.0) == pytest.approx(static.mean(), abs=1e-4)
    assert dynamic_loss(model, novel, 0.3) < static.mean()
    assert all(np.array_equal(weight, model.weights[name]) for name, weight in saved.items())


def test_generation_follows_its_seed_and_top_k(model):
    assert next(model.generate("w2", seed=1)) == next(model.generate("w2", seed=1))
    assert len({next(model.generate(seed=seed)) for seed in range(9)}) > 1
    greedy = next(model.generate("w2", temperature=0, limit=1))
    assert greedy == next(model.generate("w2", 5, top_k=1, limit=1))
    assert greedy == f"w2 {model.likeliest('w2', 1)[0][0]}".removesuffix(" <end>")


def test_kneser_ney_equals_its_definition():
    def grams(stream):
        history = ("start",)
        for word in stream.tolist():
            yield (*history, word)[-3:]
            history = ("start",) if word == END else (*history, word)

    counts = Counter(grams(TRAIN))
    for length in (3, 2):
        counts.update(gram[1:] for gram in list(counts) if len(gram) == length)
    following = defaultdict(list)
    for gram, count in counts.items():
        following[gram[:-1]].append(count)

    def discount(count, length):
        n = Counter(c for gram, c in counts.items() if len(gram) == length)
        usable = all(n[k] for k in (1, 2, 3, 4))
        found = (
            [k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3)]
            if usable
            else [0]
        )
        return [0, *(found if min(found) > 0 else (0.5, 1, 1.5))][min(count, 3)]

    def p(gram):
        if not gram:
            return 1 / len(LEXICON)
        if not (seen := following[gram[:-1]]):
            return p(gram[1:])
        aside = sum(discount(count, len(gram)) for count in seen)
        return (counts[gram] - discount(counts[gram], len(gram)) + aside * p(gram[1:])) / sum(seen)

    np.testing.assert_allclose(
        KneserNey(TRAIN, len(LEXICON), 3)(HELD, HELD), [p(gram) for gram in grams(HELD)]
    )


def test_kneser_ney_has_the_published_perplexity():
    train, test = (
        sentences("", penn_treebank(split).decode().split("\n")) for split in ("train", "test")
    )
    lexicon = Lexicon(
        "spaces", [word for word in Vocabulary.of(map(str.split, train)).words if word != "<unk>"]
    )
    stream = lexicon.encode(test)
    assert (len(lexicon), len(stream)) == (10_000, 82_430)
    found = KneserNey(lexicon.encode(train), len(lexicon), 5)(stream, stream)
    assert np.exp(-np.log(found).mean()) == pytest.approx(141.2, abs=0.1)


def test_mixture_weights_are_the_likeliest():
    np.testing.assert_allclose(
        mixture_weights(np.array([[1.0, 1, 1, 0], [0, 0, 0, 1]])), [0.75, 0.25]
    )


def test_impossible_models_are_refused():
    with pytest.raises(UserError, match="would have read it already"):
        params.parse(LanguageModelSettings, {"cell": "lstm", "bidirectional": True})
    with pytest.raises(UserError, match="one batch takes 2,048"):
        train(LanguageModelSettings(cell="gru"), LEXICON, TRAIN[:99], HELD, Run(0))


@pytest.mark.parametrize("name", ["kn5", "gru_dynamic", "gru_kn5_cache"])
def test_a_model_cannot_take_the_name_of_another_row(name):
    values = {"seeds": [0], "corpus": {}, "vocabulary": {}, "ngram": {}}
    values["models"] = {"gru": {"cell": "gru"}, name: {"cell": "gru"}}
    with pytest.raises(UserError, match=f"models.{name}: the report has a row"):
        params.parse(Params, values)


def test_a_resumed_training_ends_with_the_same_bits(tmp_path):
    settings = LanguageModelSettings(
        units=10, epochs=3, batch_size=4, steps=8, dropout=0.2, **KINDS["mikolov"]
    )
    assert_resumes_exactly(partial(train, settings, LEXICON, TRAIN, HELD), tmp_path)


@pytest.mark.parametrize(("temperature", "top_k", "odds"), [(1, 0, [1, 2, 3]), (0.5, 2, [0, 4, 9])])
def test_draws_follow_the_sharpened_distribution(temperature, top_k, odds):
    p, rng = np.array([0.4, 0.1, 0.2, 0.3], np.float32), np.random.default_rng(0)
    drawn = [_draw(p, temperature, top_k, rng) for _ in range(5000)]
    np.testing.assert_allclose(np.bincount(drawn) / 5000, np.r_[0, odds] / sum(odds), atol=0.02)


def test_the_report_tells_a_tie_from_a_gap():
    noise = np.random.default_rng(0).normal(-5, 1, (3, 1, 20_000))
    log_p = {"a": noise[0], "b": noise[1], "c": noise[2] - np.log(1.5)}
    log_p["b"] = log_p["a"] - 0.002 + noise[1] / 100 + 0.05
    models = {name: SimpleNamespace(array=lambda _, x=x: x) for name, x in log_p.items()}
    metric = TASK.metric(None)
    results = SimpleNamespace(
        models=models, compare=lambda x, groups: Comparison(metric, x, 0.01, groups)
    )
    found = comparison(results, "validation")
    assert list(map(found.standing, "abc")) == ["best", "as good", "worse"]
    assert found.summary()["a"]["score"] == pytest.approx(np.exp(-noise[0].mean()))
    mean, low, high = map(float, re.findall(r"\d+\.\d+", found.judge("a", "c")))
    assert 37 > low > max(mean, 33.3) >= min(mean, 33.3) > high > 29  # percent lower


def test_validation_steers_no_halving():
    settings = LanguageModelSettings(
        cell="gru", units=4, batch_size=8, steps=8, epochs=3, schedule="halving"
    )
    first, second = (train(settings, LEXICON, TRAIN, held, Run(0)) for held in (HELD, HELD[::-1]))
    watched = [[epoch["watched_loss"] for epoch in x.progress.history] for x in (first, second)]
    assert watched[0] == watched[1]
