"""Which words moved a model's answer. Each is left out in turn, so any kind of model will do."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import regex

from pipeline.errors import UserError

LONGEST = 20_000  # characters; the work grows with their square
LISTED = 8  # words for each thing that is answered
FAINT = 0.15  # a word with less than this share of the strongest one's effect is not listed
_BOUNDARY = regex.compile(r"\b", regex.WORD | regex.V1)  # Unicode's, which suit every script


class Reason(NamedTuple):
    word: str
    towards: str  # a class, or "score"
    effect: float  # what the word adds to that class's log odds, or to the score


class Explanation(NamedTuple):
    answer: Any  # as `predict` gives it
    reasons: list[Reason]  # for each class, from the most in favour to the most against
    note: str  # empty unless the decision rule changed the answer


def pieces(text: str) -> list[str]:
    """Words, marks and spaces, which join to give the text."""
    return [piece for piece in _BOUNDARY.split(text) if piece]


def explain(model: Any, text: str, ignored: Collection[str] = ()) -> Explanation:
    """`model` is a Classifier. `ignored` words, in lower case, are given as no reason."""
    found = model.predict_proba([text])
    if len(text) > LONGEST:
        raise UserError(f"the text has over {LONGEST:,} characters. Explain a shorter passage.")
    cut = pieces(text)
    places: dict[str, list[int]] = {}
    for place, piece in enumerate(cut):
        if piece.strip() and piece.lower() not in ignored:
            places.setdefault(piece.lower(), []).append(place)

    def without(word: str) -> str:
        kept = cut.copy()
        for place in places[word]:
            kept[place] = " "
        return "".join(kept)

    variants = np.concatenate([found, model.predict_proba(map(without, places))])
    words = [cut[where[0]] for where in places.values()]
    # Any gap jolts a network a little, so a word such as "the" would be listed for its many gaps.
    jolts = np.array([math.sqrt(len(where)) for where in places.values()])
    guess = model.rule.answers(found).guesses[0]
    reasons = []
    for towards, evidence in model.target.evidence(variants, guess).items():
        effects = evidence[0] - evidence[1:]
        strength = np.abs(effects) / jolts
        listed = [n for n in np.argsort(-strength)[:LISTED] if strength[n] > FAINT * strength.max()]
        listed.sort(key=lambda n: -effects[n])
        reasons += [Reason(words[n], towards, float(effects[n])) for n in listed]
    (answer,) = model.target.predictions(model.rule, found)
    return Explanation(answer, reasons, _note(model, found))


def _note(model: Any, found: np.ndarray) -> str:
    target = model.target
    (given,), (plain,) = (
        target.columns(rule, found)["prediction"] for rule in (model.rule, target.plain_rule())
    )
    if given == plain:
        return ""
    said = "abstains" if given is None else f"answers {shown(given)}"
    return (
        f"The decision rule, which is fitted to your metric or need, {said}. The probabilities "
        f"alone would give {shown(plain)}."
    )


def shown(cell: str | float | None) -> str:
    """One cell of an answer."""
    if cell is None:
        return "(abstains)"
    return f"{cell:.4g}" if isinstance(cell, float) else cell or "no label"
