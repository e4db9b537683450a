"""The report's section on labels that may be wrong, and the table in which to check them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import regex

from pipeline.classify.analysis import wrong_labels
from pipeline.classify.analysis.explanations import explain, pieces
from pipeline.classify.data import splits
from pipeline.classify.data.rows import Row, read_rows
from pipeline.classify.serving.predictor import Classifier
from pipeline.classify.targets.target import Target
from pipeline.files import RAW, read_json
from pipeline.reporting.document import Block, Heading, Paragraph, Quote
from pipeline.study.report import EXAMPLES, Results
from pipeline.training.bundle import MANIFEST

QUOTED, QUOTE_LENGTH, MARKED = 5, 700, 5  # texts, characters of each, and words in each
COMMON = 0.4  # a word that more than this share of the texts have is marked as no reason
LONGEST = 32_000  # characters that a spreadsheet's cell holds
PLAUSIBLE = 0.25  # a higher share of wrong labels says more about the models than the labels
CONFLICTS = 10  # that are named for one row
_MARKUP = regex.compile(r"(?:\s*<br\s*/?>)+\s*")


class Mistakes:
    """`names` are the models whose held-out predictions are pooled."""

    def __init__(self, results: Results, target: Target, names: Sequence[str], winner: str) -> None:
        self.results, self.target, self.winner = results, target, winner
        self.texts, labels = splits.read_texts("validation"), splits.read_labels("validation")
        found = [results.models[name].array("validation").mean(axis=0) for name in names]
        pooled = wrong_labels.pooled(target, labels, found)
        self.order = wrong_labels.likeliest_first(target, labels, pooled).tolist()
        self.count = wrong_labels.among_the_surest(target, labels, pooled)
        evaluation = results.models[winner]
        self.folder = evaluation.folder(evaluation.seeds[0])
        rule = target.rule(**read_json(self.folder / MANIFEST)["rule"])
        self.answers = target.columns(rule, evaluation.array("validation")[0])
        likeliest = target.columns(target.plain_rule(), pooled)["prediction"]
        self.suggested = ["(no label)" if label == "" else label for label in likeliest]
        self.contradicted = target.contradicted(labels, pooled)
        self.file = SourceFile(target)
        cells = splits.read_column(splits.split_path("validation"), target.column)
        self.rows = list(map(self.file.take, self.texts, cells))
        self.unscored = [row for row in self.file.untaken() if self.file.conflicts(row)]

    def blocks(self) -> list[Block]:
        others = list(dict.fromkeys(name for row in self.rows for name in row.other_columns))
        header = ["row", "text", "label", "suggested_label", *self.answers, "conflicts_with"]
        header += [f"input_{name}" if name in header else name for name in others]
        what = f"All {len(self.rows):,} scored rows, with the likeliest wrong label first,"
        return [
            Heading("Labels that may be wrong"),
            Paragraph(self._estimate()),
            self.results.examples(what, header, self._table(others)),
            Paragraph(
                "The column row is the row's number in your file, from 1 under the header. The "
                "predictions are held-out ones, from trainings that did not see the row, and not "
                "the shipped model's. Judge each text yourself: taking the suggestions unread "
                "would raise the score without making the model any better."
            ),
            *(self._quotes() if self.results.public else []),
        ]

    def steps(self) -> list[str]:
        steps = []
        if self.count and 0 < (share := self.count.share().mean) <= PLAUSIBLE:
            steps.append(
                f"Check the labels at the top of {EXAMPLES.as_posix()}: roughly "
                f"{share:.1%} of all labels may be wrong."
            )
        if conflicts := len(self.unscored) + sum(bool(self.file.conflicts(x)) for x in self.rows):
            steps.append(
                f"Settle the {conflicts:,} rows whose text stands under different labels: they "
                f"are marked under conflicts_with in {EXAMPLES.as_posix()}."
            )
        return steps

    def _estimate(self) -> str:
        if not self.count:
            return "Too few rows are scored to estimate how many labels are wrong."
        share, scored = self.count.share(), len(self.rows)
        counted = (
            f"Of the {self.count.rows:,} rows on which the models are surest, "
            f"{self.count.contradicted:,} had {self.target.contradiction}."
        )
        if share.mean > PLAUSIBLE:
            return f"{counted} That is too many to tell wrong labels from the models' own errors."
        return (
            f"{counted} At that rate, about {round(share.mean * scored):,} of the {scored:,} "
            f"scored labels are wrong ({share.mean:.1%}; 90% interval {share.low:.1%} to "
            f"{share.high:.1%}). This counts the models' own errors too, and it misses wrong "
            "labels that are nearly right or that follow a pattern."
        )

    def _table(self, others: Sequence[str]) -> Iterator[list[Any]]:
        def line(row: Row, predicted: Sequence[Any]) -> list[Any]:
            rivals = " ".join(str(other.number) for other in self.file.conflicts(row))
            given = row.other_columns
            return [
                *(row.number or None, row.text[:LONGEST], self._label(row)),
                *(float(f"{x:.4g}") if isinstance(x, float) else x for x in predicted),
                *(rivals, *(given.get(name) for name in others)),
            ]

        for n in self.order:
            suggested = self.suggested[n] if self.contradicted[n] else None
            yield line(self.rows[n], [suggested, *(column[n] for column in self.answers.values())])
        for row in self.unscored:
            yield line(row, [None] * (1 + len(self.answers)))

    def _label(self, row: Row) -> str:
        return self.target.separator.join(row.labels or ())

    def _quotes(self) -> list[Block]:
        model = Classifier.load(self.folder)
        common = common_words(self.texts[:1000])
        said = (
            f"These come first. Marked are the words that most moved the answer of {self.winner}."
        )
        blocks: list[Block] = [Paragraph(said)]
        for n in self.order[:QUOTED]:
            text = _MARKUP.sub(" ", self.texts[n])
            answer, reasons, _ = explain(model, text, common)
            words = [reason.word for reason in reasons[:MARKED] if reason.effect > 0]
            caption = f"Labelled {self._label(self.rows[n])}; read as {answer[0]}."
            if words:
                caption += f" Moved by: {', '.join(words)}"
            blocks.append(Quote(caption, highlighted(text, words)))
        return blocks


class SourceFile:
    """The labelled rows of the file that the scored rows came from."""

    def __init__(self, target: Target) -> None:
        rows = read_rows(RAW / "validation.parquet") or read_rows(RAW / "train.parquet")
        rows = [row for row in rows if row.usable]
        self.waiting: dict[tuple[str, str], list[Row]] = defaultdict(list)
        cells = list(map(str, target.cells([row.labels or () for row in rows])))
        for row, cell in zip(rows, cells, strict=True):
            self.waiting[row.text, cell].append(row)
        self.rivals: dict[Row, tuple[Row, ...]] = {}
        for twins in read_json(splits.CONFLICTS):
            by_label = defaultdict(list)
            for place in twins:
                by_label[cells[place]].append(rows[place])
            for label, alike in by_label.items():
                others = (same[0] for other, same in by_label.items() if other != label)
                self.rivals |= dict.fromkeys(alike, tuple(itertools.islice(others, CONFLICTS)))

    def take(self, text: str, cell: Any) -> Row:
        """The row with this text and label. Each of several copies is taken once."""
        return self.waiting[text, str(cell)].pop()

    def untaken(self) -> list[Row]:
        return [row for rows in self.waiting.values() for row in rows]

    def conflicts(self, row: Row) -> tuple[Row, ...]:
        """For each other label that its text has, the first such row."""
        return self.rivals.get(row, ())


def common_words(texts: Sequence[str]) -> set[str]:
    holders = Counter(word for text in texts for word in set(pieces(text.lower())))
    return {word for word, count in holders.items() if count > COMMON * len(texts)}


def highlighted(text: str, words: Sequence[str]) -> list[tuple[str, bool]]:
    """The passage of a text that is richest in `words`, with them marked."""
    cut, wanted = pieces(text), {word.lower() for word in words}
    marked = np.array([piece.lower() in wanted for piece in cut])
    starts, before = np.cumsum([0, *map(len, cut)]), np.cumsum([0, *marked])
    ends = np.searchsorted(starts, starts + QUOTE_LENGTH, side="right") - 1
    first = int((before[ends] - before).argmax())
    shown = range(first, ends[first])
    passage = [("…", False)] if first else []
    for is_marked, run in itertools.groupby(shown, lambda n: bool(marked[n])):
        passage.append(("".join(cut[n] for n in run), is_marked))
    return passage + ([("…", False)] if shown.stop < len(cut) else [])
