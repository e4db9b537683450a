"""The report's tables of models, and its sections in words."""

from collections.abc import Mapping, Sequence

from pipeline.classify.params import Params
from pipeline.classify.targets.names import metric_of
from pipeline.reporting.charts import percent, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Steps, Table
from pipeline.reporting.metric import LOSS
from pipeline.reporting.verdict import Comparison
from pipeline.study.report import COSTS, Results

# As printed in chapter 9 of "Do it! Deep Learning Primer", by Haesun Park.
BOOK = {
    "book_handrolled": 68.2,
    "book_onehot_rnn": 70.0,
    "book_embedding_rnn": 82.2,
    "book_lstm": 83.7,
}
SPLITS = {"validation": "Validation", "test": "Test", "test_unshared": "Test, unshared"}


def about(settings: Params, results: Results, name: str) -> str:
    """What a model is, and what it costs."""
    kind = settings.models[name]
    said = f"{name}: {kind.describe(settings.inputs[kind.input])}"
    if name in results.seconds and name in results.speeds:
        said += (
            f" On one core, it trains in {results.seconds[name]:,.1f} s and predicts "
            f"{results.speeds[name]:,.0f} texts a second."
        )
    return said


def table_note(settings: Params, validation: Comparison) -> Paragraph:
    better = "higher" if validation.metric.higher_is_better else "lower"
    said = [f"The score is {validation.metric.name}, and {better} is better."]
    if len(settings.seeds) > 1:
        seeds = ", ".join(map(str, settings.seeds))
        said.append(f"It is the mean ± standard deviation over the seeds {seeds}.")
    said.append("Training is the mean time of one saved model on one core, word vectors included.")
    if validation.cross_validated:
        said.append("Its folds take extra.")
    return Paragraph(" ".join([*said, "Frozen vectors are not counted as parameters."]))


def main_table(results: Results, comparisons: Mapping[str, Comparison]) -> Table:
    validation, metric = comparisons["validation"], results.metric
    splits = [split for split in SPLITS if split in results.scores[validation.best]]
    rows = [
        [
            row,
            validation.standing(row),
            *(results.spread(row, split, metric.key, metric) for split in splits),
            *results.costs(row),
            f"{results.speeds[row]:,.0f}" if row in results.speeds else "",
        ]
        for name in validation.ranking
        for row in results.models[name].scores
    ]
    trivial = {split: found.trivial for split, found in comparisons.items()}
    cells = [
        x if (x := trivial.get(split)) is None else metric.number(x.mean()) for split in splits
    ]
    rows.append(["trivial rule", "", *(cell or "" for cell in cells), "0", "", ""])
    unit = " %" if metric.scale == "share" else ""
    header = ["Model", "Standing", *(SPLITS[split] + unit for split in splits)]
    return Table([*header, *COSTS, "Texts a second"], rows, 2)


def costs(results: Results, names: list[str]) -> list[Block]:
    metric = results.metric

    def against(cost: Mapping[str, float], label: str) -> str:
        places = {
            name: (cost[name], results.mean(name, "validation", metric.key))
            for name in names
            if name in cost
        }
        axes = results.chart.points(label, f"validation {metric.name}", places)
        if metric.scale == "share":
            percent(axes.yaxis)
        return svg(axes)

    better = "Higher" if metric.higher_is_better else "Lower"
    return [
        Figure(
            "time",
            "The score against training time",
            f"{better} and further left is better.",
            against(results.seconds, "seconds of one core"),
        ),
        Figure(
            "speed",
            "The score against inference speed",
            f"From raw text to probabilities. {better} and further right is better.",
            against(results.speeds, "texts a second on one core"),
        ),
    ]


def more_evidence(settings: Params, validation: Comparison) -> list[str]:
    """The step that settles a tie without new labels, where there is one."""
    one_file = settings.dataset.file and not settings.dataset.validation_file
    if one_file and not validation.cross_validated and validation.with_standing("undecided"):
        return ["Set split.folds to 5 and seeds to [0], to compare the models on every row."]
    return []


def next_steps(steps: Sequence[str]) -> list[Block]:
    manual = "In rnnlab's manual, docs/improving.md shows how to get a better model."
    listed = [Steps(steps)] if steps else []
    return [Heading("What to do next"), *listed, Paragraph(manual)]


def other_metrics(results: Results, ranking: list[str], metrics: Sequence[str]) -> Table:
    keys = [key for key in metrics if key != results.metric.key]
    rows = [
        [name, *(f"{results.mean(name, 'validation', x):.3f}" for x in keys)] for name in ranking
    ]
    names = [metric_of(key).name for key in keys]
    return Table(["On validation", *(name[0].upper() + name[1:] for name in names)], rows)


def model_lines(settings: Params, ranking: list[str], constant: str) -> list[Block]:
    kinds = {name: settings.models[name] for name in ranking}
    rows = [[name, kind.describe(settings.inputs[kind.input])] for name, kind in kinds.items()]
    trivial = f"Reads no text, and always says {constant}: the best constant answer on validation."
    rows.append(["trivial rule", trivial])
    return [Heading("The models"), Table(["Model", "What it is"], rows, 2)]


def book_table(results: Results, names: list[str]) -> list[Block]:
    splits = [split for split in ("validation", "test") if split in results.scores[names[0]]]
    rows = [
        [
            name,
            str(BOOK.get(name, "")),
            *(results.spread(name, split, "accuracy") for split in splits),
            *results.costs(name),
        ]
        for name in names
    ]
    return [
        Heading("The book's models"),
        Paragraph(
            "From chapter 9 of Haesun Park's Do it! Deep Learning Primer, with its settings: "
            "100 tokens, no masking, and the last state. They read far less than the models "
            "above, and take no part in the verdict. The scores are accuracies."
        ),
        Table(["Model", "Book %", *(f"{SPLITS[split]} %" for split in splits), *COSTS], rows),
    ]


def learning(results: Results, names: list[str]) -> list[Block]:
    """Of the models that train in epochs."""
    metric = metric_of(results.metric.key)  # the curves know no focus
    improving = (
        "Before calibration and the decision rule. Bands span the seeds. A line that still "
        "improves at its end wants more epochs."
    )
    turning = "A loss that turns upward means that the model has begun to memorise."
    blocks: list[Block] = [Heading("Learning")]
    if f"validation_{metric.key}" in results.models[names[0]].records[0]["history"][0]:
        blocks.append(results.curve("validation", metric, names, improving))
    return [*blocks, results.curve("validation", LOSS, names, turning)]
