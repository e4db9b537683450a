"""Stage `report`: the verdict, the tables and the figures."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import regex

from pipeline import params
from pipeline.classify.data import read_column
from pipeline.classify.figures import Figures, length_histogram
from pipeline.classify.inputs import INPUTS
from pipeline.classify.params import Params, is_book
from pipeline.errors import run_stage
from pipeline.files import DATA, read_json
from pipeline.reporting.document import Block, Heading, Paragraph, Quote, Table
from pipeline.reporting.verdict import Contest, Metric
from pipeline.stages.report import Results
from pipeline.text.tokenizer import mixed

ACCURACY = Metric("accuracy", "accuracy")
# As printed in chapter 9 of "Do it! Deep Learning Primer", by Haesun Park.
BOOK = {
    "book_handrolled": 68.2,
    "book_onehot_rnn": 70.0,
    "book_embedding_rnn": 82.2,
    "book_lstm": 83.7,
}
SPLITS = {"validation": "Validation", "test": "Test", "test_unshared": "Test, unshared"}


def contest(results: Results, names: list[str], split: str) -> Contest | None:
    if split not in results.scores[names[0]]:
        return None
    labels = np.array(read_column(DATA / f"{split}.parquet", "label"))
    return Contest(
        ACCURACY, {n: (results.models[n].arrays[f"{split}_guesses"] == labels) * 1.0 for n in names}
    )


def main_table(results: Results, ranking: list[str]) -> Table:
    found = results.scores[ranking[0]]
    splits = [split for split in SPLITS if split in found]
    others = {"macro_f1": "Macro F1", "roc_auc": "ROC AUC", "log_loss": "Log loss"}
    others = {key: title for key, title in others.items() if key in found["validation"]}
    rows = [
        [
            row,
            *(results.percent(row, split, "accuracy") for split in splits),
            *(f"{results.mean(row, 'validation', key):.3f}" for key in others),
            *results.costs(row),
        ]
        for name in ranking
        for row in results.models[name].scores
    ]
    return Table(
        [
            "Model",
            *(f"{SPLITS[s]} %" for s in splits),
            *others.values(),
            "Parameters",
            "Training, s",
        ],
        rows,
    )


def book_table(results: Results, names: list[str]) -> list[Block]:
    splits = [split for split in ("validation", "test") if split in results.scores[names[0]]]
    rows = [
        [
            name,
            str(BOOK.get(name, "")),
            *(results.percent(name, s, "accuracy") for s in splits),
            *results.costs(name),
        ]
        for name in names
    ]
    return [
        Heading("The book's models"),
        Paragraph(
            "From chapter 9 of Haesun Park's Do it! Deep Learning Primer, with its settings: "
            "100 tokens, no masking, and the last state. They read far less than the models "
            "above, and take no part in the verdict."
        ),
        Table(
            ["Model", "Book %", *(f"{SPLITS[s]} %" for s in splits), "Parameters", "Training, s"],
            rows,
        ),
    ]


def highlighted(text: str, tokens: Sequence[str], limit: int = 700) -> list[tuple[str, bool]]:
    """The part of a text that is richest in `tokens`, with them marked."""
    # A token that is a character of its own is found inside words too.
    patterns = [
        regex.escape(t) if len(mixed(t + t)) > 1 else rf"\b{regex.escape(t)}\b" for t in tokens
    ]
    pattern = regex.compile(f"({'|'.join(patterns) or '(?!)'})", regex.IGNORECASE)
    starts = range(0, max(1, len(text) - limit + 100), 100)
    start = max(starts, key=lambda at: len(pattern.findall(text[at : at + limit])))
    part = "…" * (start > 0) + text[start : start + limit] + "…" * (start + limit < len(text))
    return [(piece, n % 2 == 1) for n, piece in enumerate(pattern.split(part))]


def mistakes(results: Results, name: str, labels: np.ndarray, classes: list[str]) -> list[Block]:
    model = results.models[name]
    texts = read_column(DATA / "validation.parquet", "text")
    blocks: list[Block] = [
        Heading(f"The most confident mistakes of {name}"),
        Paragraph(
            "Marked tokens are those whose removal most weakens the wrong answer. Some such "
            "texts are labelled wrongly."
        ),
    ]
    for mistake in model.notes["mistakes"]:
        row, tokens = mistake["row"], mistake["drivers"]
        found = model.arrays["validation"][0, row]
        caption = (
            f"Labelled {classes[labels[row]]}; read as {classes[found.argmax()]} "
            f"({found.max():.1%})."
        )
        blocks.append(
            Quote(
                caption + f" Driven by: {', '.join(tokens)}" * bool(tokens),
                highlighted(texts[row], tokens),
            )
        )
    return blocks if len(blocks) > 2 else []


def data_section(settings: Params, recipes: dict[str, Any], lengths: Block) -> list[Block]:
    summary = read_json(DATA / "summary.json")
    parts = ", ".join(f"{count:,} {part}" for part, count in summary["parts"].items() if count)
    notes = [
        f"The parts: {parts}. Empty and unlabelled rows are left out. Duplicates, and equal "
        "texts whose labels conflict, stay together in one part. Rows shared with the test file "
        "stay where they are, and test is scored with and without them."
    ]
    if settings.dataset.limit:
        notes.append(
            f"Only a sample of about {settings.dataset.limit:,} rows is used (dataset.limit)."
        )
    if merged := "; ".join(" = ".join(map(repr, names)) for names in summary["merged"][:20]):
        notes.append(
            "Labels that differ only in case, outer spaces or Unicode form are one class: "
            f"{merged}."
        )
    if small := ", ".join(summary["too_small"][:50]):
        notes.append(
            "These classes are too small to split, so they are trained on but not validated: "
            f"{small}."
        )
    files = summary["files"]
    fates = [[fate, *(f"{file[fate]:,}" for file in files.values())] for fate in files["training"]]
    shares = [
        [name, *(f"{r[key]:.1%}" for key in ("coverage", "texts_cut", "tokens_cut"))]
        for name, r in recipes.items()
    ]
    blocks: list[Block] = [
        Heading("The data"),
        *map(Paragraph, notes),
        Table(["", *(f"{name.capitalize()} file" for name in files)], fates),
        Table(["Input recipe", "Tokens in the vocabulary", "Texts cut", "Tokens cut"], shares),
        lengths,
        Heading("One text through each recipe"),
        Quote("As it is written", [(next(iter(recipes.values()))["text"][:2000], False)]),
    ]
    for name, recipe in recipes.items():
        runs = [(n, len(list(run))) for n, run in itertools.groupby(recipe["ids"])]
        ids = " ".join(
            f"{n} (×{count:,})" if count > 3 else " ".join([str(n)] * count) for n, count in runs
        )
        blocks.append(Quote(f"{name}: the words kept", [(" ".join(recipe["words"])[:2000], False)]))
        blocks.append(Quote(f"{name}: the padded ids", [(ids[:2000], False)]))
    return blocks


def main() -> None:
    settings = params.load(Params)
    results = Results(settings.models)
    books = [name for name in settings.models if is_book(name)]
    names = [name for name in settings.models if not is_book(name)] or books
    baselines = [name for name in names if settings.models[name].cell == "baseline"]
    networks = [name for name in names if name not in baselines]
    recipes = {
        m.input: read_json(INPUTS / m.input / "summary.json") for m in settings.models.values()
    }
    labels = np.array(read_column(DATA / "validation.parquet", "label"))
    classes = read_json(DATA / "classes.json")

    validation = contest(results, names, "validation")
    test = contest(results, names, "test")
    assert validation
    best = validation.best
    figures = Figures(results, names, labels)
    table = main_table(results, validation.ranking)
    shown = next((name for name in validation.ranking if name in networks), best)
    recipe = settings.models[shown].input
    lengths = np.array(recipes[recipe]["lengths"])
    blocks = [
        *validation.verdict(results.seconds, baselines, test),
        Heading("Results"),
        Paragraph(
            f"Seeds: {', '.join(map(str, settings.seeds))}. Accuracy is their mean ± standard "
            "deviation. The other scores are on validation. Training time is one seed's, on one "
            "core."
        ),
        table,
        validation.figure(results.chart, "validation"),
        *([test.figure(results.chart, "test")] if test else []),
        *figures.costs(),
    ]
    if validation.pairs:
        blocks += [Heading("Every pair, on validation"), *validation.pair_table()]
    if books and books != names:
        blocks += book_table(results, books)
    if networks:
        blocks += [
            Heading("Learning"),
            results.curve(
                "validation_accuracy",
                networks,
                "Lines are means, and bands span the seeds. A line that still rises wants more "
                "epochs.",
            ),
            results.curve(
                "validation_loss",
                networks,
                "A loss that turns upward means that the model has begun to memorise.",
            ),
            *figures.gradient_flow(networks),
        ]
    blocks += [
        Heading("Predictions"),
        figures.roc(),
        figures.calibration(),
        figures.by_length(lengths),
    ]
    blocks += [
        figures.disagreement(),
        *figures.confusion(classes, best),
        *mistakes(results, shown, labels, classes),
    ]
    blocks += data_section(
        settings, recipes, length_histogram(lengths, settings.inputs[recipe].pad.length)
    )
    source = Path(settings.dataset.file).name if settings.dataset.file else "IMDB"
    if not settings.dataset.file:
        blocks.append(
            Paragraph(
                "The reviews are from the Large Movie Review Dataset (Maas et al., ACL 2011)."
            )
        )
    results.write(
        Path("reports"),
        f"Recurrent models on {source}",
        blocks,
        table,
        ACCURACY,
        "" if is_book(best) else best,
    )


if __name__ == "__main__":
    run_stage(main)
