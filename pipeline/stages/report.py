"""What every task's `report` stage reads and writes."""

import csv
import io
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.files import TIMINGS, read_json, write_json, write_text
from pipeline.reporting.charts import Chart, svg
from pipeline.reporting.document import Block, Figure, Table, latex, write_report
from pipeline.reporting.verdict import Metric
from pipeline.stages.evaluate import Evaluation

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


def study_folder(task: str) -> Path:
    return Path("../../reports") / task


class Results:
    """The saved results of the models that the parameters name today."""

    def __init__(self, names: Iterable[str]) -> None:
        self.models = {name: Evaluation.load(name) for name in names}
        self.timings = {name: read_json(TIMINGS / f"train-{name}.json") for name in self.models}
        self.scores = {row: found for m in self.models.values() for row, found in m.scores.items()}
        self.seconds = {
            name: statistics.fmean(t["seconds"].values()) for name, t in self.timings.items()
        }
        self.sizes = {name: model.records[0]["size"] for name, model in self.models.items()}
        self.chart = Chart(list(self.models))

    def mean(self, row: str, split: str, metric: str) -> float:
        return statistics.fmean(self.scores[row][split][metric].values())

    def percent(self, row: str, split: str, metric: str) -> str:
        """The mean, and the standard deviation over seeds."""
        values = list(self.scores[row][split][metric].values())
        spread = f" ± {100 * statistics.stdev(values):.1f}" if len(set(values)) > 1 else ""
        return f"{100 * statistics.fmean(values):.1f}{spread}"

    def costs(self, row: str) -> list[str]:
        return (
            [f"{self.sizes[row]:,}", f"{self.seconds[row]:,.1f}"]
            if row in self.models
            else ["", ""]
        )

    def curve(self, key: str, names: Iterable[str], reading: str) -> Figure:
        histories = {name: [r["history"] for r in self.models[name].records] for name in names}
        title = f"{key.replace('_', ' ').capitalize()} by epoch"
        return Figure(f"{key}_curve", title, reading, svg(self.chart.curves(key, histories)))

    def write(
        self,
        folder: Path,
        title: str,
        blocks: Sequence[Block],
        table: Table,
        metric: Metric,
        winner: str,
    ) -> None:
        means = {
            row: {
                split: {name: self.mean(row, split, name) for name in found}
                for split, found in splits.items()
            }
            for row, splits in self.scores.items()
        }
        write_json(folder / "metrics.json", means)
        write_json(folder / "seeds.json", self.scores)
        verdict = {
            "winner": winner,
            "metric": metric.key,
            "higher_is_better": metric.higher_is_better,
        }
        write_json(folder / "verdict.json", verdict)
        write_json(
            folder / "environment.json",
            {name: t["environment"] for name, t in self.timings.items()},
        )
        write_json(folder / "figures" / "curves.vega.json", CURVES_TEMPLATE)
        epochs = [
            {"model": name, "seed": record["seed"], "epoch": epoch} | scores
            for name, model in self.models.items()
            for record in model.records
            for epoch, scores in enumerate(record["history"], 1)
        ]
        write_text(folder / "curves.csv", _csv(epochs))
        write_text(folder / "table.csv", _csv([self._table_row(row, means[row]) for row in means]))
        write_text(folder / "table.tex", latex(table))
        write_report(folder, title, blocks)
        print(f"Best on validation: {winner}. Read {(folder / 'report.html').resolve()}")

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
