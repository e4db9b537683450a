"""A model's most confident mistakes, and the words behind them."""

from collections.abc import Sequence

import numpy as np
import regex

from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.classes import Classes
from pipeline.reporting.document import Block, Heading, Paragraph, Quote
from pipeline.study.report import Results
from pipeline.text.tokenizer import mixed

LISTED, QUOTED = 200, 5
LONGEST = 32_000  # characters that a spreadsheet's cell holds


def drivers(model: Classifier, text: str, guess: int) -> list[str]:
    """The tokens whose removal most weakens the model's belief in `guess`."""
    tokens = mixed(text)
    distinct = list(dict.fromkeys(tokens))
    variants = [" ".join(t for t in tokens if t != gone) for gone in ("", *distinct)]
    p = np.clip(model.predict_proba(variants)[:, guess], 1e-12, 1 - 1e-12)
    odds = np.log(p / (1 - p))
    losses = odds[0] - odds[1:]
    strongest = np.argsort(-losses, kind="stable")[:5]
    return [distinct[n] for n in strongest if losses[n] > max(0, 0.2 * losses.max())]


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


def mistake_blocks(
    results: Results,
    name: str,
    texts: Sequence[str],
    labels: np.ndarray,
    target: Classes,
    right: np.ndarray,
    confidence: np.ndarray,
) -> list[Block]:
    """Of the model's first seed. Only public texts are quoted."""
    evaluation = results.models[name]
    guesses = evaluation.array("validation_guesses")[0]
    worst = [n for n in np.argsort(-confidence, kind="stable").tolist() if not right[n]][:LISTED]
    names = np.array(target.classes, object)
    true, read = (
        [", ".join(names[row]) for row in target.indicator(x[worst])] for x in (labels, guesses)
    )
    rows = [
        [texts[n][:LONGEST], label, guess, round(float(confidence[n]), 4)]
        for n, label, guess in zip(worst, true, read, strict=True)
    ]
    blocks = [
        Heading(f"The most confident mistakes of {name}"),
        results.examples("The worst of them", ["text", "label", "prediction", "probability"], rows),
    ]
    if results.public and worst:
        model = Classifier.load(evaluation.folder(evaluation.seeds[0]))
        said = "Marked are the tokens whose removal most weakens the wrong answer."
        blocks.append(Paragraph(f"{said} Some such texts are labelled wrongly."))
        for n, label, guess in zip(worst[:QUOTED], true, read, strict=False):
            tokens = drivers(model, texts[n], guesses[n])
            caption = f"Labelled {label}; read as {guess} ({confidence[n]:.1%})."
            caption += f" Driven by: {', '.join(tokens)}" * bool(tokens)
            blocks.append(Quote(caption, highlighted(texts[n], tokens)))
    return blocks
