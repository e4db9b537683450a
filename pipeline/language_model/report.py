"""Stage `report`: perplexities beside the published ones, curves, speed and samples."""

from typing import NamedTuple

import numpy as np

from pipeline.files import RAW, file_digest
from pipeline.language_model.check import TASK
from pipeline.language_model.mixtures import interpolated
from pipeline.language_model.stream import load_stream
from pipeline.reporting.charts import svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Quote, Table
from pipeline.reporting.metric import LOSS
from pipeline.reporting.verdict import Comparison
from pipeline.study.report import COSTS, Results


class Unit(NamedTuple):
    key: str
    name: str
    digits: int


BY_WORD = Unit("perplexity", "perplexity", 1)
BY_CHARACTER = Unit("bits_per_token", "bits per character", 3)
PASSAGES = 100
# Test perplexity on Penn Treebank: Mikolov et al. (2011), and for the LSTM Zaremba et al. (2014).
PUBLISHED = {
    "kn5": "141.2",
    "kn5_cache": "125.7",
    "rnn": "124.7",
    "rnn_dynamic": "123.2",
    "rnn_kn5": "105.7",
    "rnn_kn5_cache": "97.5",
    "lstm": "115.9 small, 82.1 medium",
}


def score(results: Results, row: str, split: str, unit: Unit) -> str:
    """The mean, and the standard deviation over seeds."""
    values = list(results.scores[row][split][unit.key].values())
    spread = f" ± {np.std(values, ddof=1):.{unit.digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):,.{unit.digits}f}{spread}"


def main_table(results: Results, unit: Unit, published: bool) -> Table:
    header = ["Model", "Validation", "Test", *["Published test"] * published]
    rows = [
        [
            row,
            *(score(results, row, split, unit) for split in ("validation", "test")),
            *[PUBLISHED.get(row, "")] * published,
            *results.costs(row),
        ]
        for row in results.scores
    ]
    return Table([*header, *COSTS], rows)


def comparison(results: Results, split: str) -> Comparison:
    """Of the networks by themselves. Neighbouring tokens are alike, so passages are the units."""
    losses = {
        name: -model.array(split).astype(np.float64) for name, model in results.models.items()
    }
    tokens = next(iter(losses.values())).shape[1]
    return results.compare(losses, np.arange(tokens) * PASSAGES // tokens)


def mixtures(results: Results, network: str, unit: Unit) -> Block:
    ngram = next(iter(results.scores))
    best = min(results.scores, key=lambda row: results.mean(row, "validation", unit.key))
    test = {row: score(results, row, "test", unit) for row in (best, network, ngram)}
    return Paragraph(
        f"The verdict is of the networks by themselves. On test, {network} has {test[network]} "
        f"against {test[ngram]} for {ngram}. Of all rows, {best} is best on validation, and has "
        f"{test[best]} on test."
    )


def samples(results: Results) -> list[Block]:
    """A model can repeat its training text, so those of the user's own are not quoted."""
    rows = [
        (name, text) for name, model in results.models.items() for text in model.notes["samples"]
    ]
    link = results.examples("Samples at temperature 0.8", ["model", "sample"], rows)
    quotes = [Quote(name, [(text, False)]) for name, text in rows if results.public]
    return [Heading("Samples"), link, *quotes]


def training(results: Results) -> list[Block]:
    tokens = len(load_stream("train"))
    speeds = {
        name: tokens * len(model.records[0]["history"]) / max(results.seconds[name], 1e-3)
        for name, model in results.models.items()
        if name in results.seconds
    }
    return [
        Heading("Training"),
        results.curve(
            "validation",
            LOSS,
            results.models,
            "The natural log of the perplexity. A sudden drop is a halved learning rate.",
        ),
        results.curve(
            "train",
            LOSS,
            results.models,
            "Measured with dropout on. Far below the validation loss, it means memorising.",
        ),
        Figure(
            "speed",
            "Training speed",
            "With a large vocabulary, the softmax is most of the cost.",
            svg(results.chart.bars("tokens a second on one core", speeds)),
        ),
    ]


def main() -> None:
    settings = TASK.settings()
    results = Results(TASK, settings)
    counted = {
        row: {
            split: {metric: {"all": x} for metric, x in found.items()}
            for split, found in splits.items()
        }
        for row, splits in interpolated(settings.ngram.order).items()
    }
    results.scores = counted | results.scores
    own, tokens = settings.corpus.train, settings.vocabulary.tokens
    unit = BY_CHARACTER if tokens == "characters" else BY_WORD
    table = main_table(results, unit, published=not own and tokens == "spaces")
    validation, test = (comparison(results, split) for split in ("validation", "test"))
    blocks = [
        Heading(unit.name.capitalize()),
        mixtures(results, validation.best, unit),
        Paragraph(
            f"Lower is better. Test has {len(load_stream('test')):,} tokens, sentence ends "
            "included. kn is the Kneser-Ney n-gram, and cache adds the recent text; mixtures "
            "are weighted on validation. A dynamic model learns from each piece of the text "
            "after it has scored it."
        ),
        table,
        *training(results),
        *samples(results),
    ]
    rows = file_digest(RAW / "validation.json")
    results.write("Language models", blocks, table, validation, test, rows)
