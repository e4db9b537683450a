"""Stage `report`: entity scores, the verdict, and what the right-hand context is worth."""

from pathlib import Path

import numpy as np

from pipeline import params, stats
from pipeline.errors import run_stage
from pipeline.files import RAW, read_json
from pipeline.reporting.document import Block, Heading, Paragraph, Quote, Table
from pipeline.reporting.verdict import Contest, Metric
from pipeline.stages.report import Results, study_folder
from pipeline.tagging.entities import entities
from pipeline.tagging.params import Params, Recurrent

F1 = Metric("f1", "F1")


def contest(results: Results, split: str) -> Contest:
    counts = {name: model.arrays[split] for name, model in results.models.items()}
    return Contest(
        F1, {n: stats.linearised(2 * c[..., 0], c[..., 1] + c[..., 2]) for n, c in counts.items()}
    )


def twins(settings: Params) -> list[tuple[str, str]]:
    """Pairs of models that differ only in that the first is bidirectional."""
    networks = {name: m for name, m in settings.models.items() if isinstance(m, Recurrent)}
    return [
        (both, one)
        for both, a in networks.items()
        for one, b in networks.items()
        if a.bidirectional and a.model_copy(update={"bidirectional": False}) == b
    ]


def right_context(
    results: Results, both: str, one: str, validation: Contest, test: Contest
) -> list[Block]:
    sentences = read_json(RAW / "validation.json")
    perfect = {n: np.ptp(results.models[n].arrays["validation"], axis=2) == 0 for n in (both, one)}
    only = np.flatnonzero(perfect[both].all(axis=0) & ~perfect[one].any(axis=0))
    reverse = (perfect[one].all(axis=0) & ~perfect[both].any(axis=0)).sum()
    blocks: list[Block] = [
        Heading("What the right-hand context is worth"),
        Paragraph(
            f"{both} is {one} plus a backward pass. On validation, {validation.judge(both, one)} "
            f"On test, {test.judge(both, one)} In {len(only)} validation sentences every seed of "
            f"{both} is right and every seed of {one} wrong; the reverse holds in {reverse}. "
            "True entities are marked."
        ),
    ]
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
        true, found = (
            ", ".join(f"{' '.join(tokens[a:b])} ({kind})" for kind, a, b in entities(t))
            for t in (tags, guessed)
        )
        pieces = [
            p
            for token, tag in zip(tokens, tags, strict=True)
            for p in ((token, tag != "O"), (" ", False))
        ]
        blocks.append(Quote(f"{both} finds {true}; {one} finds {found or 'nothing'}.", pieces))
    return blocks


def main() -> None:
    settings = params.load(Params)
    results = Results(settings.models)
    validation = contest(results, "validation")
    test = contest(results, "test")
    baselines = [name for name, model in settings.models.items() if model.cell == "baseline"]
    columns = [("validation", "f1"), ("test", "f1"), ("test", "precision"), ("test", "recall")]
    table = Table(
        [
            "Model",
            "Validation F1",
            "Test F1",
            "Test precision",
            "Test recall",
            "Parameters",
            "Training, s",
        ],
        [
            [name, *(results.percent(name, *column) for column in columns), *results.costs(name)]
            for name in validation.ranking
        ],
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
                results.percent(name, "test", f"{metric}_{kind}")
                for metric in ("precision", "recall", "f1")
            ),
        ]
        for kind in kinds
        for name in validation.ranking
    ]
    blocks = [
        *validation.verdict(results.seconds, baselines, test),
        Heading("Results"),
        Paragraph(
            "In percent, as the mean ± standard deviation over seeds. An entity counts only if "
            "its type and both its ends are right."
        ),
        table,
        validation.figure(results.chart, "validation"),
        test.figure(results.chart, "test"),
        results.curve(
            "validation_f1",
            [name for name in results.models if name not in baselines],
            "Lines are means, and bands span the seeds.",
        ),
    ]
    for both, one in twins(settings)[:1]:
        blocks += right_context(results, both, one, validation, test)
    blocks += [
        Heading("By type, on test"),
        Table(["Type", "Model", "Precision", "Recall", "F1"], by_type, 2),
    ]
    if validation.pairs:
        blocks += [Heading("Every pair, on validation"), *validation.pair_table()]
    source = (
        Path(settings.corpus.train).name if settings.corpus.train else "the Broad Twitter Corpus"
    )
    if not settings.corpus.train:
        blocks.append(
            Paragraph(
                "Data: Derczynski, Bontcheva and Roberts (2016) and their annotators, CC BY 4.0."
            )
        )
    results.write(
        study_folder("tagging"), f"Taggers on {source}", blocks, table, F1, validation.best
    )


if __name__ == "__main__":
    run_stage(main)
