"""Stage `report`: the verdict, the tables and the figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pipeline.classify.analysis import class_figures, data_section, sections
from pipeline.classify.analysis.figures import Figures
from pipeline.classify.analysis.mistakes import mistake_blocks
from pipeline.classify.check import TASK
from pipeline.classify.data import splits
from pipeline.classify.data.inputs import INPUTS
from pipeline.classify.params import Params, is_book
from pipeline.classify.targets.objective import Objective
from pipeline.files import DATA, read_json
from pipeline.reporting.document import Block, Heading, Paragraph
from pipeline.reporting.verdict import Comparison
from pipeline.study.report import Results
from pipeline.text.table_writer import write_table


class Report:
    def __init__(self, settings: Params) -> None:
        self.settings = settings
        self.target: Any = splits.read_target()
        self.classes = self.target.classes
        self.results = Results(TASK, settings)
        self.objective = Objective.of(self.target, settings.verdict.metric, settings.verdict.focus)
        self.results.metric = self.objective.metric  # which knows the scores' spread
        self.books = [name for name in settings.models if is_book(name)]
        self.names = [name for name in settings.models if not is_book(name)] or self.books
        self.shares = self.target.shares(splits.read_labels("train"))
        scored = self.results.scores[self.names[0]]
        present: list[str] = [split for split in ("validation", "test") if split in scored]
        self.labels = {split: splits.read_labels(split) for split in present}
        self.comparisons = {split: self.compare(self.names, split) for split in self.labels}
        self.validation = self.comparisons["validation"]
        self.figures = Figures(self.results, self.names, self.target, self.labels["validation"])

    def compare(self, names: list[str], split: str) -> Comparison:
        values = {name: self.results.models[name].array(f"{split}_values") for name in names}
        trivial = self.objective.trivial(self.labels[split], self.labels["validation"])[1][None]
        return self.results.compare(
            values, splits.read_groups(split), trivial, splits.read_folds(split)
        )

    def overview(self) -> list[Block]:
        results, ranking = self.results, self.validation.ranking
        constant, _ = self.objective.trivial(self.labels["validation"], self.labels["validation"])
        return [
            Heading("Results"),
            Paragraph(
                f"The score is {results.metric.name}, as the mean ± standard deviation over the "
                f"seeds {', '.join(map(str, self.settings.seeds))}. Times are of one core. "
                "Training is one seed's, with the word vectors that it needs. Frozen vectors are "
                "not counted as parameters."
            ),
            sections.main_table(results, self.comparisons),
            *(found.figure(results.chart, split) for split, found in self.comparisons.items()),
            *self.figures.costs(),
            sections.other_metrics(results, ranking, self.target.metrics),
            *sections.model_lines(self.settings, ranking, constant),
        ]

    def by_class(self) -> list[Block]:
        best, focus, classes = self.validation.best, self.objective.focus, self.classes
        scores = {
            (name, split): class_figures.by_class(
                self.target, labels, model.array(f"{split}_guesses")
            )
            for name, model in self.results.models.items()
            for split, labels in self.labels.items()
        }
        self.write_classes(scores)
        shown, labels = scores[best, "validation"], self.labels["validation"]
        some = "These are its weakest classes. " * (len(classes) > class_figures.LISTED_CLASSES)
        blocks: list[Block] = [
            Heading("Each class"),
            Paragraph(
                f"Of {best}, on validation. Precision is how often it is right when it says a "
                f"class, and recall how much of the class it finds. {some}Every model, split and "
                "class is in",
                link="classes.csv",
            ),
            class_figures.class_table(shown, classes, focus),
        ]
        rare = class_figures.rare_classes(self.shares, shown["support"], focus)
        columns = {name: self.figures.found(name)[:, :, rare] for name in self.names if rare}
        for place, n in enumerate(rare):
            found = {name: each[:, :, place] for name, each in columns.items()}
            point = shown["recall"][n], shown["precision"][n]
            blocks.append(
                class_figures.precision_recall(
                    self.results.chart, n, classes[n], self.target.members(labels, n), found, point
                )
            )
        if labels.ndim == 1:
            blocks += class_figures.confusion_blocks(
                labels, self.figures.guesses[best], classes, best
            )
        of_focus = {
            x: {key: y[focus or 0] for key, y in scores[best, x].items()} for x in self.labels
        }
        return blocks + sections.decision(self.settings, self.results, best, of_focus)

    def write_classes(self, scores: Mapping[tuple[str, str], Mapping[str, np.ndarray]]) -> None:
        keys = class_figures.SCORES
        rows = (
            [
                name,
                split,
                label,
                *(round(found[key][n], 6) for key in keys),
                round(found["support"][n]),
            ]
            for (name, split), found in scores.items()
            for n, label in enumerate(self.classes)
        )
        write_table(
            TASK.reports / "classes.csv", ["model", "split", "class", *keys, "support"], rows
        )

    def training(self) -> list[Block]:
        records = {name: self.results.models[name].records[0] for name in self.names}
        stepped = [name for name, record in records.items() if "train_loss" in record["history"][0]]
        blocks = sections.learning(self.results, stepped) if stepped else []
        if flowing := [name for name, record in records.items() if "gradient_flow" in record]:
            blocks += [Heading("What gates do"), Paragraph(sections.GATES)]
            blocks += self.figures.gradient_flow(flowing)
        return blocks

    def write(self) -> None:
        settings, figures, best = self.settings, self.figures, self.validation.best
        summary = read_json(DATA / "summary.json")
        used = dict.fromkeys(model.input for model in settings.models.values())
        recipes = {name: read_json(INPUTS / name / "summary.json") for name in used}
        recipe = settings.models[best].input
        lengths = np.array(recipes[recipe]["lengths"])
        blocks = [*self.overview(), *self.by_class()]
        blocks += [figures.calibration(), figures.abstaining(settings.decision.min_accuracy)]
        blocks += [Heading("Predictions"), figures.roc(), figures.by_length(lengths)]
        blocks.append(figures.disagreement())
        rows = splits.read_texts("validation"), self.labels["validation"], self.target
        blocks += mistake_blocks(
            self.results, best, *rows, figures.right[best][0], figures.confidence[best][0]
        )
        blocks += self.training()
        standings = self.validation.summary()
        if self.books and self.books != self.names:
            blocks += sections.book_table(self.results, self.books)
            if (beside := self.compare([best, *self.books], "validation")).best == best:
                standings |= {name: beside.summary()[name] for name in self.books}
        blocks += data_section.accounts(settings, summary)
        blocks.append(data_section.length_histogram(lengths, settings.inputs[recipe].pad.length))
        blocks += data_section.recipe_blocks(recipes, self.results.public)
        self.results.write(
            "Recurrent models",
            blocks,
            sections.main_table(self.results, self.comparisons),
            self.validation,
            self.comparisons.get("test"),
            summary["validation_rows"],
            data_section.drift(settings),
            winner="" if is_book(best) else best,
            focus=settings.verdict.focus,
            models=standings,
        )


def main() -> None:
    Report(TASK.settings()).write()
