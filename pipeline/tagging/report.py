"""Stage `report`: entity scores, the verdict, and what the right-hand context is worth."""

import numpy as np

from pipeline import stats
from pipeline.files import RAW, file_digest, read_json
from pipeline.reporting.document import Block, Heading, Paragraph, Quote, Table
from pipeline.reporting.verdict import Comparison
from pipeline.study.report import COSTS, Results
from pipeline.tagging.check import TASK
from pipeline.tagging.conll import Sentence
from pipeline.tagging.entities import entities
from pipeline.tagging.params import Params, TaggerSettings


def comparison(results: Results, split: str) -> Comparison:
    counts = {name: model.array(split) for name, model in results.models.items()}
    return results.compare(
        {n: stats.linearised(2 * c[..., 0], c[..., 1] + c[..., 2]) for n, c in counts.items()}
    )


def named_entities(tokens: list[str], tags: list[str]) -> str:
    return ", ".join(f"{' '.join(tokens[a:b])} ({kind})" for kind, a, b in entities(tags))


def mistakes(results: Results, name: str, sentences: list[Sentence]) -> Block:
    model = results.models[name]
    right, predicted, there = model.array("validation")[0].T
    errors = predicted + there - 2 * right
    rows = [
        [" ".join(tokens), named_entities(tokens, tags), named_entities(tokens, guessed)]
        for n in np.argsort(-errors, kind="stable")[: min(200, np.count_nonzero(errors))]
        for (tokens, tags), guessed in [(sentences[n], model.notes["validation"][n].split())]
    ]
    return results.examples(f"The worst mistakes of {name}", ["text", "entities", "found"], rows)


def twins(settings: Params) -> list[tuple[str, str]]:
    """Pairs of models that differ only in that the first is bidirectional."""
    networks = {name: m for name, m in settings.models.items() if isinstance(m, TaggerSettings)}
    return [
        (both, one)
        for both, a in networks.items()
        for one, b in networks.items()
        if a.bidirectional and a.model_copy(update={"bidirectional": False}) == b
    ]


def right_context(results: Results, both: str, one: str, test: Comparison) -> list[Block]:
    sentences = read_json(RAW / "validation.json")
    perfect = {n: np.ptp(results.models[n].array("validation"), axis=2) == 0 for n in (both, one)}
    only = np.flatnonzero(perfect[both].all(axis=0) & ~perfect[one].any(axis=0))
    reverse = (perfect[one].all(axis=0) & ~perfect[both].any(axis=0)).sum()
    blocks: list[Block] = [
        Heading("What the right-hand context is worth"),
        Paragraph(
            f"{both} is {one} plus a backward pass. On test, {test.judge(both, one)} In "
            f"{len(only)} validation sentences every seed of {both} is right and every seed of "
            f"{one} wrong; the reverse holds in {reverse}."
        ),
    ]
    if not results.public:
        return blocks
    # Ordinary names come first: a handle or a hashtag shows little of what context does.
    shown = [row for row in only if entities(sentences[row][1])]
    shown.sort(
        key=lambda row: sum(
            tag != "O" and not t.isalpha() for t, tag in zip(*sentences[row], strict=True)
        )
    )
    for row in shown[:6]:
        tokens, tags = sentences[row]
        guessed = results.models[one].notes["validation"][row].split()
        true, found = (named_entities(tokens, each) for each in (tags, guessed))
        pieces = [
            p
            for token, tag in zip(tokens, tags, strict=True)
            for p in ((token, tag != "O"), (" ", False))
        ]
        blocks.append(Quote(f"{both} finds {true}; {one} finds {found or 'nothing'}.", pieces))
    return blocks


def main() -> None:
    settings = TASK.settings()
    results = Results(TASK, settings)
    validation = comparison(results, "validation")
    test = comparison(results, "test")
    networks = [n for n, model in settings.models.items() if isinstance(model, TaggerSettings)]
    columns = [("validation", "f1"), ("test", "f1"), ("test", "precision"), ("test", "recall")]
    table = Table(
        [
            "Model",
            "Standing",
            "Validation F1",
            "Test F1",
            "Test precision",
            "Test recall",
            *COSTS,
        ],
        [
            [
                name,
                validation.standing(name),
                *(results.spread(name, *column) for column in columns),
                *results.costs(name),
            ]
            for name in validation.ranking
        ],
        2,
    )
    kinds = [
        key.removeprefix("f1_")
        for key in results.scores[validation.best]["test"]
        if key.startswith("f1_")
    ]
    by_type = [
        [
            kind,
            name,
            *(
                results.spread(name, "test", f"{metric}_{kind}")
                for metric in ("precision", "recall", "f1")
            ),
        ]
        for kind in kinds
        for name in validation.ranking
    ]
    blocks: list[Block] = [
        Heading("Results"),
        Paragraph(
            "In percent, as the mean ± standard deviation over seeds. An entity counts only if "
            "its type and both its ends are right. A baseline gives each word its commonest tag."
        ),
        table,
        validation.figure(results.chart, "validation"),
        test.figure(results.chart, "test"),
        results.curve(
            "validation",
            results.metric,
            networks,
            "Lines are means, and bands span the seeds.",
        ),
    ]
    for both, one in twins(settings)[:1]:
        blocks += right_context(results, both, one, test)
    blocks += [
        Heading("By type, on test"),
        Table(["Type", "Model", "Precision", "Recall", "F1"], by_type, 2),
    ]
    blocks.append(mistakes(results, validation.best, read_json(RAW / "validation.json")))
    results.write("Taggers", blocks, table, validation, test, file_digest(RAW / "validation.json"))
