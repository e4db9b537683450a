"""Stage `report`: perplexities beside the published ones, curves, speed and samples."""

from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline import params, stats
from pipeline.errors import run_stage
from pipeline.language_model.mixtures import interpolated
from pipeline.language_model.params import Params
from pipeline.language_model.stream import load_stream
from pipeline.reporting.charts import svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Quote, Table
from pipeline.reporting.verdict import Metric
from pipeline.stages.report import Results, study_folder


class Unit(NamedTuple):
    key: str
    name: str
    digits: int


BY_WORD = Unit("perplexity", "perplexity", 1)
BY_CHARACTER = Unit("bits_per_token", "bits per character", 3)
PASSAGES = 100
PERPLEXITY = Metric("perplexity", "perplexity", higher_is_better=False)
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
    return Table([*header, "Parameters", "Training, s"], rows)


def rivals(results: Results, best: str) -> Iterator[str]:
    """Each other network against the best. Neighbouring tokens are alike, so passages count."""
    losses = {}
    for name in dict.fromkeys([best, *results.models]):
        log_p = results.models[name].arrays["validation"].astype(np.float64)
        passages = np.array_split(-log_p, min(PASSAGES, log_p.shape[1]), axis=1)
        losses[name] = np.transpose([passage.mean(axis=1) for passage in passages])
    for pair in stats.comparisons(losses):
        if pair.first == best:
            mean, high, low = np.exp(np.minimum(-np.array(astuple(pair.gap)), 700))
            finding = "is worse" if pair.differs else "cannot be told apart from it"
            yield (
                f"{pair.second} {finding}: its validation perplexity is {mean:.2f} times as high "
                f"(interval {low:.2f} to {high:.2f})."
            )


def verdict(results: Results, network: str, unit: Unit) -> list[Block]:
    ngram = next(iter(results.scores))
    best = min(results.scores, key=lambda row: results.mean(row, "validation", unit.key))
    test = {row: score(results, row, "test", unit) for row in (best, network, ngram)}
    said = [
        f"{best} has the lowest validation {unit.name}: "
        f"{score(results, best, 'validation', unit)}, and {test[best]} on test.",
        f"The best network by itself is {network}, with {test[network]} on test against "
        f"{test[ngram]} for {ngram}.",
        *rivals(results, network),
    ]
    if len(results.models) > 1 and len(results.models[network].seeds) == 1:
        said.append(
            "With one seed, an interval counts only the choice of text, not the seed's luck."
        )
    return [Paragraph(text, lead=True) for text in said]


def training(results: Results) -> list[Block]:
    tokens = len(load_stream("train"))
    speeds = {
        name: tokens * len(model.records[0]["history"]) / max(results.seconds[name], 1e-3)
        for name, model in results.models.items()
    }
    return [
        Heading("Training"),
        results.curve(
            "validation_loss",
            results.models,
            "The natural log of the perplexity. A sudden drop is a halved learning rate.",
        ),
        results.curve(
            "train_loss",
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
    settings = params.load(Params)
    results = Results(settings.models)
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
    network = min(results.models, key=lambda name: results.mean(name, "validation", unit.key))
    blocks = [
        *verdict(results, network, unit),
        Heading(unit.name.capitalize()),
        Paragraph(
            f"Lower is better. Test has {len(load_stream('test')):,} tokens, sentence ends "
            "included. kn is the Kneser-Ney n-gram, and cache adds the recent text; mixtures "
            "are weighted on validation. A dynamic model learns from each piece of the text "
            "after it has scored it."
        ),
        table,
        *training(results),
        Heading("Samples"),
        *(
            Quote(f"{name}, at temperature 0.8", [(text, False)])
            for name, model in results.models.items()
            for text in model.notes["samples"]
        ),
    ]
    if not own:
        blocks.append(
            Paragraph(
                "Text: Marcus et al. (1993), as Mikolov et al. (2011) prepared it. Published "
                "figures: Mikolov et al. (2011), and for the LSTM Zaremba et al. (2014)."
            )
        )
    title = f"Language models on {Path(own).name if own else 'Penn Treebank'}"
    results.write(study_folder("language_model"), title, blocks, table, PERPLEXITY, network)


if __name__ == "__main__":
    run_stage(main)
