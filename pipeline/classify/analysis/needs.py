"""What the terminal, the headline and the report say of a stated need."""

import math
from collections.abc import Sequence

from pipeline.reporting.document import Block, Heading, Paragraph, Table
from pipeline.reporting.verdict import Need
from pipeline.study.report import Results

DELIVERED = {
    "need_precision": "Precision %",
    "need_recall": "Recall %",
    "answered": "Answers %",
    "answered_accuracy": "Right %",
}


def in_words(results: Results, name: str, focus: object) -> str:
    """Whether this model meets the need, and at what price."""
    scores = results.scores[name]["validation"]
    got = {key: next(iter(scores[key].values())) for key in DELIVERED if key in scores}
    said = []
    for promise in results.models[name].promises:
        key = promise["key"]
        need = f"the stated {key} of {promise['needed']:.1%}"
        if key == "accuracy":
            price = f"it answers {got['answered']:.1%} of the texts"
        else:
            need += f" for {focus}"
            other = "recall" if key == "precision" else "precision"
            price = f"its {other} is then {got[f'need_{other}']:.1%}"
        if promise["met"]:
            said.append(f"{name} meets {need}, and {price}.")
            continue
        said.append(
            f"These rows cannot vouch for {need}. {name} can promise {promise['promised']:.1%}, "
            f"and {price}."
        )
        if promise["rows"]:
            said.append(f"It would take about {promise['rows']:,} scored rows.")
        else:
            said.append("More rows to score would not be enough: it takes a better model.")
    return " ".join(said)


def of_models(results: Results, names: Sequence[str], focus: object) -> dict[str, Need]:
    """Empty without a need."""
    return {
        name: Need(results.models[name].meets_need, in_words(results, name, focus))
        for name in names
        if results.models[name].promises
    }


def steps(results: Results, name: str) -> list[str]:
    """What to do about each need that this model misses."""
    said = []
    for promise in results.models[name].promises:
        if promise["met"]:
            continue
        if promise["rows"]:
            step = f"label more rows, until about {promise['rows']:,} are scored"
        else:
            step = "improve the model with more or cleaner labels"
        # Rounded down, so that the value can be promised.
        if (reachable := math.floor(100 * promise["promised"]) / 100) > 0:
            step += f", or lower decision.min_{promise['key']} to {reachable}"
        said.append(f"To meet your need, {step}.")
    return said


def section(results: Results, ranking: Sequence[str]) -> list[Block]:
    if not results.models[ranking[0]].promises:
        return []
    scores = results.scores[ranking[0]]
    splits = [split for split in ("validation", "test") if split in scores]
    keys = [(split, key) for split in splits for key in DELIVERED if key in scores[split]]
    rows = [
        [
            name,
            "met" if results.models[name].meets_need else "not met",
            " and ".join(f"{100 * x['promised']:.1f}" for x in results.models[name].promises),
            *(results.spread(name, split, key) for split, key in keys),
        ]
        for name in ranking
    ]
    header = [DELIVERED[key] + (", test" if split == "test" else "") for split, key in keys]
    return [
        Heading("Under your need"),
        Paragraph(
            "This is what each model delivers as it is served. A need is met only where the "
            "held-out rows vouch for it, so that it holds on new rows nine times in ten. A model "
            "that does not meet it never becomes the champion. All other scores in this report "
            "compare the models without the need."
        ),
        Table(["Model", "Need", "Promised %", *header], rows, 2),
    ]
