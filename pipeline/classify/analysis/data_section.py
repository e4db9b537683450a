"""The report's account of the data: every row, and what the recipes do to the texts."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline.classify.params import Params
from pipeline.reporting.charts import canvas, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Quote, Table


def _method(settings: Params) -> str:
    dataset = settings.dataset
    if not dataset.file:
        return "All the reviews of a film are in one split, so validation's films are new ones."
    if dataset.time_column:
        said = f"The splits follow each other in {dataset.time_column}, with training first."
    else:
        said = "A row keeps its split as the data grows."
    group = f" or {dataset.group_column}" * bool(dataset.group_column)
    return f"{said} The splits that were cut share no text{group}."


def drift(settings: Params) -> str:
    """The likely cause, should test fall outside validation's interval."""
    dataset = settings.dataset
    if dataset.test_file or dataset.validation_file or not dataset.file:
        return "The two come from different files, which likely differ in source or labelling."
    if dataset.time_column:
        return "Test is the later period, so the data is likely drifting. Retrain often."
    return "Rows that belong together may be in both. Give dataset.group_column or time_column."


def accounts(settings: Params, summary: Mapping[str, Any]) -> list[Block]:
    files = summary["files"]
    fates = [fate for fate in files["training"] if any(file[fate] for file in files.values())]
    read = [[fate, *(f"{file[fate]:,}" for file in files.values())] for fate in fates[1:]]
    read.append(["all", *(f"{file['rows']:,}" for file in files.values())])
    unusable = {x: sum(file[x] for file in files.values()) for x in ("empty", "unlabelled")}
    places = {f"the {split} split": count for split, count in summary["splits"].items()}
    places |= {f"left out: {why}": count for why, count in (unusable | summary["left_out"]).items()}
    went = [[place, f"{count:,}"] for place, count in places.items() if count]
    went.append(["all", f"{sum(places.values()):,}"])

    notes = [_method(settings)]
    if "shared with test" in fates:
        notes.append("Test is scored with and without the texts that the training file has too.")
    if merged := "; ".join(" = ".join(map(repr, names)) for names in summary["merged"][:20]):
        notes.append(f"These spellings are read as one class: {merged}.")
    if small := ", ".join(summary["too_small"][:50]):
        notes.append(f"These classes are trained on, but validation has no row of them: {small}.")
    for split, unknown in summary["unknown"].items():
        if unknown:
            named = ", ".join(f"{name} ({count:,})" for name, count in list(unknown.items())[:20])
            effect = "are not scored" if summary["several"] else "count as errors of every model"
            notes.append(f"In {split}, labels that training lacks {effect}: {named}.")
    return [
        Heading("The data"),
        *map(Paragraph, notes),
        Table(["Rows that are", *(f"{name.capitalize()} file" for name in files)], read),
        Table(["Where they went", "Rows"], went),
    ]


def recipe_blocks(recipes: Mapping[str, Any], public: bool) -> list[Block]:
    rows = [[name, f"{r['coverage']:.1%}", f"{r['texts_cut']:.1%}"] for name, r in recipes.items()]
    blocks: list[Block] = [Table(["Input recipe", "Tokens that it knows", "Texts cut"], rows)]
    if not public:
        return blocks
    blocks.append(Heading("One text through each recipe"))
    blocks.append(Quote("As it is written", [(next(iter(recipes.values()))["text"][:2000], False)]))
    for name, recipe in recipes.items():
        runs = [(n, len(list(run))) for n, run in itertools.groupby(recipe["ids"])]
        ids = " ".join(
            f"{n} (×{count:,})" if count > 3 else " ".join([str(n)] * count) for n, count in runs
        )
        blocks.append(Quote(f"{name}: the words kept", [(" ".join(recipe["words"])[:2000], False)]))
        blocks.append(Quote(f"{name}: the padded ids", [(ids[:2000], False)]))
    return blocks


def length_histogram(lengths: np.ndarray, limit: int) -> Figure:
    axes = canvas("tokens", "validation texts", 3)
    most = int(np.quantile(lengths, 0.995)) + 1
    axes.hist(
        np.minimum(lengths, most),
        np.arange(0, most + 2 * (step := -(-most // 50)), step),
        color="#7a8794",
    )
    if limit <= most:
        axes.axvline(limit, color="#1b1f24", linestyle=":")
    reading = (
        f"Texts are cut to {limit:,} tokens (dotted, if in range). The last bar holds all longer "
        "texts."
    )
    return Figure("lengths", "Text lengths", reading, svg(axes))
