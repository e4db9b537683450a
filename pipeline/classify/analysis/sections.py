"""The report's tables of models, and its sections in words."""

from collections.abc import Mapping, Sequence

from pipeline.classify.params import Params
from pipeline.classify.targets.names import metric_of
from pipeline.reporting.document import Block, Heading, Paragraph, Table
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
GATES = (
    "A plain recurrent cell rewrites its whole state at every word. What it read early is "
    "multiplied again and again until little is left, and so is the signal that would teach it to "
    "remember. A gate is a learnt valve, between shut and open, that says how much of the old "
    "state to keep. A GRU has one gate for keeping and one for consulting; an LSTM has three, for "
    "forgetting, writing and reading a separate memory. Through an open gate, a memory passes "
    "almost unchanged, and so does the teaching signal. The plots show how far back it gets."
)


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
    unit = " %" * (metric.scale == "share")
    header = ["Model", "Standing", *(SPLITS[split] + unit for split in splits)]
    return Table([*header, *COSTS, "Texts a second"], rows, 2)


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
    rows.append(
        ["trivial rule", f"Reads no text, and always says {constant}: the best constant answer."]
    )
    return [Heading("The models"), Table(["Model", "What it is"], rows, 2)]


def decision(
    settings: Params, results: Results, best: str, focus: Mapping[str, Mapping[str, float]]
) -> list[Block]:
    """`focus` has the focus class's scores by split."""
    need = settings.decision
    said = [
        "Each model ships with calibrated probabilities and a decision rule, fitted on validation. "
        "Validation's own scores come from five such fits, each of which left out the rows that "
        "it scores."
    ]
    if wanted := need.min_precision or need.min_recall:
        key = "precision" if need.min_precision else "recall"
        got = "; ".join(
            f"on {split}, precision {found['precision']:.1%} and recall {found['recall']:.1%}"
            for split, found in focus.items()
        )
        said.append(
            f"The rule aims at a {key} of {wanted:.1%} for {settings.verdict.focus}. "
            f"{best} has, {got}."
        )
        if not focus["validation"]["recall"]:
            said.append(
                "No threshold reaches that, so the model never gives this class. Ask for less."
            )
    if need.min_accuracy:
        got = "; ".join(
            f"on {split}, it answers {results.mean(best, split, 'answered'):.1%} of the texts, "
            f"{results.mean(best, split, 'answered_accuracy'):.1%} of them rightly"
            for split in ("validation", "test")
            if split in results.scores[best]
        )
        said.append(
            f"{best} abstains so as to reach an accuracy of {need.min_accuracy:.1%}: {got}. All "
            "other scores count its best guess for every text."
        )
    return [Heading("The decision rule"), *map(Paragraph, said)]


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
    rising = "Lines are means, and bands span the seeds. A line that still rises wants more epochs."
    turning = "A loss that turns upward means that the model has begun to memorise."
    return [
        Heading("Learning"),
        results.curve("validation_accuracy", names, rising),
        results.curve("validation_loss", names, turning),
    ]
