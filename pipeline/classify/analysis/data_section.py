"""The report's account of the data: every row, and what the recipes do to the texts."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline.classify.params import Params
from pipeline.reporting.charts import canvas, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph, Quote, Table


def _method(settings: Params, folds: int) -> str:
    dataset = settings.dataset
    if not dataset.file:
        return "All the reviews of a film are in one split, so validation's films are new ones."
    shared = f"text or {dataset.group_column}" if dataset.group_column else "text"
    if folds > 1 and dataset.time_column:
        return (
            f"The {folds} folds follow each other in {dataset.time_column}, after a first block "
            "that only trains. Each fold is scored by a model that learnt from earlier rows alone."
        )
    if folds > 1:
        return (
            f"The training rows are cut into {folds} folds, which share no {shared}. Each fold is "
            "scored by a model that learnt from the others. A row keeps its fold as the data grows."
        )
    if dataset.time_column:
        said = f"The splits follow each other in {dataset.time_column}, with training first."
    else:
        said = "A row keeps its split as the data grows."
    return f"{said} The splits that were cut share no {shared}."


def _places(summary: Mapping[str, Any]) -> dict[str, int]:
    """Where each row of the files went. With folds, the validation rows are training rows."""
    sizes = dict(summary["splits"])
    places = {}
    if summary["folds"] > 1:
        del sizes["train"]
        places["trained on, and scored out of fold"] = sizes.pop("validation")
        places |= {f"trained on, not scored: {why}": n for why, n in summary["unscored"].items()}
    places |= {f"the {split} split": count for split, count in sizes.items()}
    files = summary["files"].values()
    unusable = {fate: sum(file[fate] for file in files) for fate in ("empty", "unlabelled")}
    return places | {f"left out: {why}": n for why, n in (unusable | summary["left_out"]).items()}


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
    places = _places(summary)
    went = [[place, f"{count:,}"] for place, count in places.items() if count]
    went.append(["all", f"{sum(places.values()):,}"])

    notes = [_method(settings, summary["folds"])]
    if "shared with test" in fates:
        notes.append("Test is scored with and without the texts that the training file has too.")
    if merged := "; ".join(" = ".join(map(repr, names)) for names in summary["merged"][:20]):
        notes.append(f"These spellings are read as one class: {merged}.")
    if small := ", ".join(summary["too_small"][:50]):
        notes.append(f"These classes are trained on, but validation has no row of them: {small}.")
    for split, unknown in summary["unknown"].items():
        if unknown:
            named = ", ".join(f"{name} ({count:,})" for name, count in list(unknown.items())[:20])
            effect = (
                "are not scored" if summary["multi_label"] else "count as errors of every model"
            )
            notes.append(f"In {split}, labels that training lacks {effect}: {named}.")
    return [
        Heading("The data"),
        *map(Paragraph, notes),
        Table(["Rows that are", *(f"{name.capitalize()} file" for name in files)], read),
        Table(["Where they went", "Rows"], went),
    ]


def recipe_blocks(settings: Params, recipes: Mapping[str, Any], public: bool) -> list[Block]:
    rows = [
        [
            name,
            ", ".join(model for model, kind in settings.models.items() if kind.input == name),
            f"{recipe['coverage']:.1%}",
            f"{settings.inputs[name].pad.length:,}",
            f"{recipe['texts_cut']:.1%}",
        ]
        for name, recipe in recipes.items()
    ]
    header = ["Input recipe", "Read by", "Tokens that it knows", "Cuts at", "Texts cut"]
    blocks: list[Block] = [Table(header, rows, 2)]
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


def length_histogram(lengths: np.ndarray, limit: int, model: str) -> Figure:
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
        f"In the recipe of {model}, which cuts them at {limit:,} tokens (dotted, if in range). The "
        "last bar holds all longer texts."
    )
    return Figure("lengths", "Text lengths", reading, svg(axes))
