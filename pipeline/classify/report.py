"""Stage `report`: the verdict, what to do next, and the tables and figures behind them."""

from typing import Any

import numpy as np

from pipeline.classify.analysis import data_section, needs, sections
from pipeline.classify.analysis.advice import Advice
from pipeline.classify.analysis.figures import VIEWS
from pipeline.classify.check import TASK
from pipeline.classify.data import splits
from pipeline.classify.data.inputs import INPUTS
from pipeline.classify.params import Params, is_book
from pipeline.classify.targets.objective import Objective
from pipeline.files import DATA, read_json
from pipeline.reporting import recall
from pipeline.reporting.document import Block, Heading
from pipeline.reporting.verdict import Comparison
from pipeline.study.report import Results
from pipeline.text.table_writer import write_table

CLASSES_HEADER = ["model", "split", "class", "precision", "recall", "f1", "support"]


class Report:
    def __init__(self, settings: Params) -> None:
        self.settings, self.results = settings, Results(TASK, settings)
        target = splits.read_target()
        self.objective = Objective.of(target, settings.verdict.metric, settings.verdict.focus)
        self.results.metric = self.objective.metric  # which knows the scores' spread
        self.books = [name for name in settings.models if is_book(name)]
        self.names = settings.contenders
        scored: list[str] = [
            x for x in ("validation", "test") if x in self.results.scores[self.names[0]]
        ]
        self.labels = {split: splits.read_labels(split) for split in ["train", *scored]}
        self.comparisons = {split: self.compare(self.names, split) for split in scored}
        self.validation = self.comparisons["validation"]
        self.winner = self.validation.winner

        used = dict.fromkeys(model.input for model in settings.models.values())
        self.recipes = {name: read_json(INPUTS / name / "summary.json") for name in used}
        self.lengths = np.array(self.recipes[settings.models[self.winner].input]["lengths"])
        self.views = VIEWS[target.name](
            settings,
            self.results,
            self.objective,
            self.names,
            self.winner,
            self.labels,
            self.lengths,
        )
        self.advice = Advice(self.results, self.objective, self.names, self.winner)

    def compare(self, names: list[str], split: str) -> Comparison:
        values = {name: self.results.models[name].array(f"{split}_values") for name in names}
        _, trivial = self.objective.trivial(self.labels[split], self.labels["validation"])
        stated = needs.of_models(self.results, names, self.settings.verdict.focus)
        groups, folds = splits.read_groups(split), splits.read_folds(split)
        return self.results.compare(values, groups, trivial[None], folds, stated)

    def steps(self) -> list[str]:
        """What stands in the way of shipping comes first."""
        steps = []
        if not self.validation.beats_trivial(self.winner):
            steps.append(
                "Check that the text and label columns are the right ones, and that verdict.metric "
                "measures what you want. If they are, label more rows."
            )
        steps += needs.steps(self.results, self.winner)
        steps += [*self.advice.steps, *self.views.steps()]
        return steps + sections.more_evidence(self.settings, self.validation)

    def models(self) -> list[Block]:
        ranking, labels = self.validation.ranking, self.labels["validation"]
        constant, _ = self.objective.trivial(labels, labels)
        return [
            *sections.model_lines(self.settings, ranking, constant),
            *sections.costs(self.results, self.names),
            sections.other_metrics(self.results, ranking, self.objective.target.metrics),
        ]

    def training(self) -> list[Block]:
        firsts = {name: self.results.models[name].records[0]["history"][0] for name in self.names}
        networks = [name for name, epoch in firsts.items() if "train_loss" in epoch]
        return [*sections.learning(self.results, networks), *recall.section()] if networks else []

    def data(self, summary: dict[str, Any]) -> list[Block]:
        settings = self.settings
        limit = settings.inputs[settings.models[self.winner].input].pad.length
        return [
            *data_section.accounts(settings, summary),
            data_section.length_histogram(self.lengths, limit, self.winner),
            *data_section.recipe_blocks(settings, self.recipes, self.results.public),
        ]

    def standings(self) -> dict[str, Any]:
        """The book's models have one against the best, unless one of them beats it."""
        standings, best = self.validation.summary(), self.validation.best
        if self.books and self.books != self.names:
            beside = self.compare([best, *self.books], "validation")
            if beside.best == best:
                standings |= {name: beside.summary()[name] for name in self.books}
        return standings

    def write(self) -> None:
        settings, results, validation = self.settings, self.results, self.validation
        summary = read_json(DATA / "summary.json")
        table, steps = sections.main_table(results, self.comparisons), self.steps()
        blocks: list[Block] = [
            Heading("Results"),
            table,
            sections.table_note(settings, validation),
            *(found.figure(results.chart, split) for split, found in self.comparisons.items()),
            *needs.section(results, validation.ranking),
            *sections.next_steps(steps),
            *self.advice.blocks,
            *self.views.blocks(),
            *self.models(),
            *self.training(),
        ]
        if self.books and self.books != self.names:
            blocks += sections.book_table(results, self.books)
        write_table(TASK.reports / "classes.csv", CLASSES_HEADER, self.views.class_rows())
        results.write(
            "Recurrent models",
            [*blocks, *self.data(summary)],
            table,
            validation,
            self.comparisons.get("test"),
            summary["validation_rows"],
            data_section.drift(settings),
            about=[sections.about(settings, results, self.winner)],
            steps=steps,
            winner="" if is_book(self.winner) else self.winner,
            focus=settings.verdict.focus,
            models=self.standings(),
        )


def main() -> None:
    Report(TASK.settings()).write()
