"""Stage `report`: perplexities beside the published ones, curves, speed and samples."""

from pathlib import Path

from pipeline import params
from pipeline.errors import run_stage
from pipeline.language_model.mixtures import interpolated
from pipeline.language_model.params import Params
from pipeline.language_model.stream import load_stream
from pipeline.reporting.charts import svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Quote, Table
from pipeline.reporting.verdict import Metric
from pipeline.stages.report import Results, study_folder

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


def main() -> None:
    settings = params.load(Params)
    results = Results(settings.models)
    characters = settings.vocabulary.tokens == "characters"
    counted = {
        row: {
            split: {metric: {"all": x} for metric, x in found.items()}
            for split, found in splits.items()
        }
        for row, splits in interpolated(settings.ngram.order).items()
    }
    results.scores = counted | results.scores
    key, unit, digits = (
        ("bits_per_token", "bits per character", 3)
        if characters
        else ("perplexity", "perplexity", 1)
    )

    def score(row: str, split: str) -> str:
        return f"{results.mean(row, split, key):,.{digits}f}"

    standard = not settings.corpus.train and settings.vocabulary.tokens == "spaces"
    table = Table(
        [
            "Model",
            "Validation",
            "Test",
            *["Published test"] * standard,
            "Parameters",
            "Training, s",
        ],
        [
            [
                row,
                score(row, "validation"),
                score(row, "test"),
                *[PUBLISHED.get(row, "")] * standard,
                *results.costs(row),
            ]
            for row in results.scores
        ],
    )
    best, network = (
        min(rows, key=lambda row: results.mean(row, "validation", key))
        for rows in (results.scores, results.models)
    )
    ngram, tokens = next(iter(counted)), len(load_stream("train"))
    speeds = {
        name: tokens * len(model.records[0]["history"]) / max(results.seconds[name], 1e-3)
        for name, model in results.models.items()
    }
    blocks: list[Block] = [
        Paragraph(
            f"{best} has the lowest validation {unit}: {score(best, 'validation')}, and "
            f"{score(best, 'test')} on test.",
            True,
        ),
        Paragraph(
            f"The best network by itself is {network}, with {score(network, 'test')} on test "
            f"against {score(ngram, 'test')} for {ngram}.",
            True,
        ),
        *[Paragraph("With one seed, a small gap between networks may be the seed's doing.", True)]
        * (len(settings.seeds) == 1),
        Heading(unit.capitalize()),
        Paragraph(
            f"Lower is better. Test has {len(load_stream('test')):,} tokens, sentence ends "
            "included. kn is the Kneser-Ney n-gram, and cache adds the recent text; mixtures "
            "are weighted on validation. A dynamic model learns from each piece of the text "
            "after it has scored it."
        ),
        table,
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
        Heading("Samples"),
        *(
            Quote(f"{name}, at temperature 0.8", [(text, False)])
            for name, model in results.models.items()
            for text in model.notes["samples"]
        ),
    ]
    source = Path(settings.corpus.train).name if settings.corpus.train else "Penn Treebank"
    if not settings.corpus.train:
        blocks.append(
            Paragraph(
                "Text: Marcus et al. (1993), as Mikolov et al. (2011) prepared it. Published "
                "figures: Mikolov et al. (2011), and for the LSTM Zaremba et al. (2014)."
            )
        )
    results.write(
        study_folder("language_model"),
        f"Language models on {source}",
        blocks,
        table,
        PERPLEXITY,
        network,
    )


if __name__ == "__main__":
    run_stage(main)
