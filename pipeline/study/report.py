"""What every task's `report` stage reads and writes."""

import csv
import io
import os
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.files import digest, read_json, write_json, write_text
from pipeline.params import Study
from pipeline.reporting.charts import Chart, percent, svg
from pipeline.reporting.document import (
    Block,
    Contents,
    Figure,
    Paragraph,
    Table,
    latex,
    plain,
    write_report,
)
from pipeline.reporting.metric import Metric
from pipeline.reporting.verdict import Comparison, Need
from pipeline.study import costs
from pipeline.study.evaluate import Evaluation
from pipeline.study.task import Task
from pipeline.text.table_writer import write_table

EXAMPLES = Path("artifacts/examples.csv")  # the one place where a report puts the user's texts
COSTS = ["Parameters", "Training, s"]
SHARE = Metric("", "")
DRIFT = "The test examples likely differ from validation's in source, period or labelling."
# For `dvc plots`: a line for each model, and a dash pattern for each git revision.
CURVES_TEMPLATE = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "title": "<DVC_METRIC_TITLE>",
    "width": 420,
    "height": 300,
    "mark": {"type": "line", "point": True, "tooltip": True},
    "encoding": {
        "x": {"field": "<DVC_METRIC_X>", "type": "quantitative", "axis": {"tickMinStep": 1}},
        "y": {
            "field": "<DVC_METRIC_Y>",
            "title": "<DVC_METRIC_Y_LABEL>, mean over seeds",
            "aggregate": "mean",
            "type": "quantitative",
            "scale": {"zero": False},
        },
        "color": {"field": "model", "type": "nominal"},
        "strokeDash": {"field": "rev", "type": "nominal"},
    },
}


class Results:
    """The saved results of the models that the parameters name today."""

    def __init__(self, task: Task, settings: Study) -> None:
        self.task, self.settings, self.metric = task, settings, task.metric(settings)
        self.public = not settings.data_files()  # only then may a report quote the data
        self.models = {name: Evaluation.load(name) for name in settings.models}
        self.scores = {row: found for m in self.models.values() for row, found in m.scores.items()}
        self.sizes = {name: model.records[0]["size"] for name, model in self.models.items()}
        self.chart = Chart(list(self.models))
        path = task.reports / "costs.json"
        reported = read_json(path) if path.is_file() else {}
        self.timings = {n: _timings(m, reported.get(n, {})) for n, m in self.models.items()}
        self.seconds = {
            name: timing["train_seconds"] + timing.get("vector_seconds", 0)
            for name, timing in self.timings.items()
            if "train_seconds" in timing
        }
        self.speeds = {
            name: timing["texts_per_second"]
            for name, timing in self.timings.items()
            if "texts_per_second" in timing
        }

    def compare(
        self,
        results: Mapping[str, Any],
        groups: Any = None,
        trivial: Any = None,
        folds: Any = None,
        needs: Mapping[str, Need] | None = None,
    ) -> Comparison:
        margin = self.settings.verdict.margin
        return Comparison(self.metric, results, margin, groups, trivial, folds, needs)

    def mean(self, row: str, split: str, metric: str) -> float:
        return statistics.fmean(self.scores[row][split][metric].values())

    def spread(self, row: str, split: str, key: str, metric: Metric = SHARE) -> str:
        """The mean, and the standard deviation over seeds."""
        values = list(self.scores[row][split][key].values())
        spread = f" ± {metric.number(statistics.stdev(values))}" if len(set(values)) > 1 else ""
        return metric.number(statistics.fmean(values)) + spread

    def costs(self, row: str) -> list[str]:
        """The cells under COSTS."""
        size = f"{self.sizes[row]:,}" if row in self.sizes else ""
        return [size, f"{self.seconds[row]:,.1f}" if row in self.seconds else ""]

    def examples(self, what: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Block:
        """Write texts where git does not look, and return the link to them."""
        write_table(EXAMPLES, header, rows)
        said = f"{what} are in a table that stays out of git and MLflow:"
        return Paragraph(said, link=Path(os.path.relpath(EXAMPLES, self.task.reports)).as_posix())

    def curve(self, split: str, metric: Metric, names: Iterable[str], reading: str) -> Figure:
        histories = {name: [r["history"] for r in self.models[name].records] for name in names}
        key, label = f"{split}_{metric.key}", f"{split} {metric.name}"
        axes = self.chart.curves(key, label, histories)
        if metric.scale == "share":
            percent(axes.yaxis)
        title = f"{split.capitalize()} {metric.name} by epoch"
        return Figure(f"{key}_curve", title, reading, svg(axes))

    def write(
        self,
        subject: str,
        blocks: Sequence[Block],
        table: Table,
        validation: Comparison,
        test: Comparison | None,
        rows_digest: str,
        drift: str = DRIFT,
        about: Sequence[str] = (),
        steps: Sequence[str] = (),
        **verdict: Any,
    ) -> None:
        """`blocks` stand between the verdict and the gaps. `rows_digest` is validation's.

        What is said `about` the winner follows the headline. The first of `steps` is printed.
        """
        folder, data = self.task.reports, self.task.data_name(self.settings)
        headline = validation.headline(self.seconds, self.speeds)
        findings = validation.rivals(self.seconds, self.speeds)
        if test:
            findings.append(validation.on_test(test, drift))
        lead = [headline, *about, *findings, *validation.caveats()]
        page = [*(Paragraph(text, lead=True) for text in lead), Contents(), *blocks]
        page += validation.gaps()
        if self.public:
            page.append(Paragraph(self.task.credit))
        decided = {
            "winner": validation.winner,
            "metric": self.metric.key,
            "higher_is_better": self.metric.higher_is_better,
            "margin": validation.margin,
            "data": data,
            "validation_rows": rows_digest,
            "beats_trivial": validation.beats_trivial(validation.winner),
            "models": validation.summary(),
            "saved": {name: model.saved for name, model in self.models.items()},
        }
        self._write_numbers(folder)
        write_text(folder / "table.tex", latex(table))
        write_report(folder, f"{subject} on {data}", page)
        write_json(folder / "verdict.json", decided | verdict)  # last: it makes the run finished
        print("", plain(self._standings(validation)), "", headline, *findings, sep="\n")
        if steps:
            print(f"Next: {steps[0]}")
        print(f"Read {(folder / 'report.html').resolve()}\n")

    def _standings(self, validation: Comparison) -> Table:
        """The main table at its smallest."""
        header = ["Model", "Standing", f"Validation {self.metric.name}", COSTS[1]]
        rows = [
            [name, validation.standing(name), self.metric.value(found.mean), self.costs(name)[1]]
            for name, found in validation.estimates.items()
        ]
        if validation.trivial is not None:
            rows.append(["trivial rule", "", self.metric.value(validation.trivial.mean()), ""])
        return Table(header, rows, 2)

    def _write_numbers(self, folder: Path) -> None:
        means = {
            row: {
                split: {name: self.mean(row, split, name) for name in found}
                for split, found in splits.items()
            }
            for row, splits in self.scores.items()
        }
        write_json(folder / "metrics.json", means)
        write_json(folder / "seeds.json", self.scores)
        write_json(folder / "costs.json", self.timings)
        made = {name: timing.get("environment", {}) for name, timing in self.timings.items()}
        write_json(folder / "environment.json", made)
        write_json(folder / "figures" / "curves.vega.json", CURVES_TEMPLATE)
        epochs = [
            {"model": name, "seed": record["seed"], "epoch": epoch} | self._with_score(scores)
            for name, model in self.models.items()
            for record in model.records
            for epoch, scores in enumerate(record["history"], 1)
        ]
        write_text(folder / "curves.csv", _csv(epochs))
        write_text(folder / "table.csv", _csv([self._table_row(row, means[row]) for row in means]))

    def _with_score(self, scores: Mapping[str, float]) -> dict[str, float]:
        """The deciding metric under a fixed name too, since dvc.yaml plots it."""
        key = f"validation_{self.metric.key}"
        return {**scores, "validation_score": scores[key]} if key in scores else dict(scores)

    def _table_row(self, row: str, means: Mapping[str, Mapping[str, float]]) -> dict[str, Any]:
        cells: dict[str, Any] = {"model": row}
        for split, metrics in means.items():
            for name, mean in metrics.items():
                values = list(self.scores[row][split][name].values())
                cells[f"{split}_{name}"] = mean
                cells[f"{split}_{name}_sd"] = statistics.stdev(values) if len(values) > 1 else ""
        return cells | {
            "parameters": self.sizes.get(row, ""),
            "train_seconds": self.seconds.get(row, ""),
        }


def _timings(model: Evaluation, reported: Mapping[str, Any]) -> dict[str, Any]:
    """A result that was reported before keeps its timings, so that a rerun changes no file."""
    timings: dict[str, Any] = {"results": model.key}
    if all(seeds := [costs.noted(digest(record)) for record in model.records]):
        timings["train_seconds"] = round(statistics.fmean(seed["seconds"] for seed in seeds), 2)
        timings["environment"] = seeds[0]["environment"]
    timings |= costs.noted(model.key)
    return timings | dict(reported) if reported.get("results") == model.key else timings


def _csv(rows: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(
        {k: round(v, 6) if isinstance(v, float) else v for k, v in row.items()} for row in rows
    )
    return text.getvalue()
