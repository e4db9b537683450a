"""Stage `report`: error rates, the verdict, error by length, and an attention map."""

from pathlib import Path

import numpy as np

from pipeline import params
from pipeline.errors import run_stage
from pipeline.files import RAW, read_json
from pipeline.reporting.charts import heatmap, percent, svg
from pipeline.reporting.document import Figure, Heading, Paragraph, Table
from pipeline.reporting.verdict import Contest, Metric
from pipeline.stages.report import Results, study_folder
from pipeline.transduction.params import Params

WORD_ERRORS = Metric("word_error_rate", "word error rate", higher_is_better=False)


def contest(results: Results, split: str) -> Contest:
    return Contest(
        WORD_ERRORS, {n: (m.arrays[split][..., 0] > 0) * 1.0 for n, m in results.models.items()}
    )


def by_length(results: Results, test: Contest, lengths: np.ndarray) -> Figure:
    lengths = np.clip(lengths, *np.quantile(lengths, [0.01, 0.99]).round())
    sizes = np.unique(lengths)
    series = {
        name: (sizes, np.transpose([wrong[:, lengths == size].mean(axis=1) for size in sizes]))
        for name, wrong in test.results.items()
    }
    axes = results.chart.lines("tokens in the source", "test word error rate", series)
    percent(axes.yaxis)
    reading = (
        "Without attention the whole source must pass through one state, so long ones suffer most."
    )
    return Figure("length", "Error by length", reading, svg(axes))


def main() -> None:
    settings = params.load(Params)
    results = Results(settings.models)
    words = read_json(RAW / "test.json")
    validation = contest(results, "validation")
    test = contest(results, "test")
    columns = {
        "Validation word errors": ("validation", "word_error_rate"),
        "Test word errors": ("test", "word_error_rate"),
        "The same, greedy": ("test", "greedy_word_error_rate"),
        "Test phoneme errors": ("test", "phoneme_error_rate"),
    }
    table = Table(
        ["Model", *columns, "Parameters", "Training, s"],
        [
            [name, *(results.percent(name, *c) for c in columns.values()), *results.costs(name)]
            for name in validation.ranking
        ],
    )
    blocks = [
        *validation.verdict(results.seconds, [], test),
        Heading("Results"),
        Paragraph(
            "In percent, as the mean ± standard deviation over seeds, with a beam of "
            f"{settings.beam}. Test has {len(words):,} sources, and any of a source's variants "
            "counts as right. Phoneme errors are the edits to the nearest variant, over its "
            "length."
        ),
        table,
        *validation.pair_table(),
        test.figure(results.chart, "test"),
        results.curve(
            "validation_word_error_rate",
            results.models,
            "With greedy decoding. Bands span the seeds.",
        ),
        by_length(results, test, np.array([len(source) for source, _ in words])),
    ]
    for name, model in results.models.items():
        if (look := model.notes.get("attention")) and look["target"]:
            axes = heatmap(
                "source", "output", np.array(look["weights"]), look["source"], look["target"]
            )
            reading = (
                "Each row shows where the decoder looked as it wrote that token. Nothing told "
                "it how the two line up."
            )
            blocks.append(Figure(f"attention_{name}", f"Where {name} looks", reading, svg(axes)))
    gap = "" if settings.corpus.source_tokens == "characters" else " "
    rows = [
        [
            gap.join(source),
            " / ".join(map(" ".join, variants)),
            *(m.notes["test"][n] for m in results.models.values()),
        ]
        for n, (source, variants) in enumerate(words[:10])
    ]
    blocks += [
        Heading("The first test words"),
        Table(["Source", "Target", *results.models], rows, 2 + len(results.models)),
    ]
    if not settings.corpus.file:
        blocks.append(
            Paragraph("Data: the CMU Pronouncing Dictionary, Carnegie Mellon University.")
        )
    source = Path(settings.corpus.file).name if settings.corpus.file else "CMUdict"
    results.write(
        study_folder("transduction"),
        f"Encoder-decoders on {source}",
        blocks,
        table,
        WORD_ERRORS,
        validation.best,
    )


if __name__ == "__main__":
    run_stage(main)
