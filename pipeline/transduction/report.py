"""Stage `report`: error rates, the verdict, error by length, and an attention map."""

import numpy as np

from pipeline.files import RAW, file_digest, read_json
from pipeline.reporting.charts import heatmap, percent, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Table
from pipeline.reporting.verdict import Comparison
from pipeline.study.report import COSTS, Results
from pipeline.transduction.check import TASK


def comparison(results: Results, split: str) -> Comparison:
    edits = {name: model.array(split)[..., 0] for name, model in results.models.items()}
    return results.compare({name: (found > 0) * 1.0 for name, found in edits.items()})


def mistakes(results: Results, name: str, gap: str) -> list[Block]:
    model, words = results.models[name], read_json(RAW / "validation.json")
    edits = model.array("validation")[0, :, 0]
    rows = [
        [
            gap.join(words[n][0]),
            " / ".join(map(" ".join, words[n][1])),
            model.notes["validation"][n],
        ]
        for n in np.argsort(-edits, kind="stable")[: min(200, np.count_nonzero(edits))]
    ]
    header = ["Source", "Target", "Output"]
    blocks = [Heading(f"The worst mistakes of {name}"), results.examples("They", header, rows)]
    return blocks + [Table(header, rows[:10], 3)] * results.public


def by_length(results: Results, test: Comparison, lengths: np.ndarray) -> Figure:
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
    settings = TASK.settings()
    results = Results(TASK, settings)
    words = read_json(RAW / "test.json")
    validation = comparison(results, "validation")
    test = comparison(results, "test")
    columns = {
        "Validation word errors": ("validation", "word_error_rate"),
        "Test word errors": ("test", "word_error_rate"),
        "The same, greedy": ("test", "greedy_word_error_rate"),
        "Test phoneme errors": ("test", "phoneme_error_rate"),
    }
    table = Table(
        ["Model", "Standing", *columns, *COSTS],
        [
            [
                name,
                validation.standing(name),
                *(results.spread(name, *c) for c in columns.values()),
                *results.costs(name),
            ]
            for name in validation.ranking
        ],
        2,
    )
    blocks: list[Block] = [
        Heading("Results"),
        Paragraph(
            "In percent, as the mean ± standard deviation over seeds, with a beam of "
            f"{settings.beam}. Test has {len(words):,} sources, and any of a source's variants "
            "counts as right. Phoneme errors are the edits to the nearest variant, over its "
            "length."
        ),
        table,
        validation.figure(results.chart, "validation"),
        test.figure(results.chart, "test"),
        results.curve(
            "validation",
            results.metric,
            results.models,
            "With greedy decoding. Bands span the seeds.",
        ),
        by_length(results, test, np.array([len(source) for source, _ in words])),
    ]
    for name, model in results.models.items():
        if (look := model.notes.get("attention")) and look["target"] and results.public:
            axes = heatmap(
                "source", "output", np.array(look["weights"]), look["source"], look["target"]
            )
            reading = (
                "Each row shows where the decoder looked as it wrote that token. Nothing told "
                "it how the two line up."
            )
            blocks.append(Figure(f"attention_{name}", f"Where {name} looks", reading, svg(axes)))
    gap = "" if settings.corpus.source_tokens == "characters" else " "
    blocks += mistakes(results, validation.best, gap)
    rows = file_digest(RAW / "validation.json")
    results.write("Encoder-decoders", blocks, table, validation, test, rows)
