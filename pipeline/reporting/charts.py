"""The charts that all reports draw, as SVG that is the same on every run.

Text stays text, so the reader's own fonts draw every script.
"""

import io
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

Axes = Any
History = Sequence[Mapping[str, float]]  # of one training: its scores after each epoch
# Okabe and Ito's colours, less their yellow, and two of Tol's. Markers repeat what colours say.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#332288", "#999933")
MARKERS = "os^DvP<X>"
matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "rnnlab",
        "text.parse_math": False,
        "font.size": 10.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#e8eaed",
        "legend.frameon": False,
        "lines.markersize": 5,
    }
)
warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")


def canvas(x: str, y: str, height: float = 3.6) -> Axes:
    axes = Figure(figsize=(5, height), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    return axes


def svg(axes: Axes) -> str:
    text = io.StringIO()
    # `savefig` would draw it twice.
    FigureCanvasSVG(axes.figure).print_svg(text, metadata={"Date": None, "Creator": None})
    return text.getvalue()


def short(label: str, limit: int = 20) -> str:
    """Fit for an axis, and for XML."""
    label = "".join(c if c.isprintable() else " " for c in label)
    return label if len(label) <= limit else label[: limit - 1] + "…"


def percent(axis: Any) -> None:
    axis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"{round(100 * x, 2):g}%"))


def logarithmic(axes: Axes, name: str) -> None:
    getattr(axes, f"set_{name}scale")("log")
    axis = getattr(axes, f"{name}axis")
    low, high = getattr(axes, f"get_{name}lim")()
    if high < 100 * low:
        axis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5)) if high > 5 * low else ticker.MaxNLocator(4)
        )
    axis.set_major_formatter(
        ticker.FuncFormatter(lambda x, _: f"{x:,.0f}" if 1000 <= x < 1e9 else f"{x:.3g}")
    )
    axis.set_minor_formatter(ticker.NullFormatter())


class Chart:
    """Gives each model one colour and marker throughout a report."""

    def __init__(self, names: Sequence[str]) -> None:
        colours = itertools.cycle(COLOURS)
        markers = itertools.cycle(MARKERS)
        self.styles = {
            name: {
                "color": "#333333" if name == "baseline" else next(colours),
                "marker": next(markers),
            }
            for name in names
        }

    def lines(self, x: str, y: str, series: Mapping[str, tuple[Any, Any]]) -> Axes:
        """A series is its x values and its y values, a row a seed. Bands span the seeds."""
        axes = canvas(x, y)
        for name, (across, values) in series.items():
            values, style = np.atleast_2d(values), self.styles[name]
            axes.plot(
                across,
                values.mean(axis=0),
                label=short(name),
                markevery=max(1, len(across) // 8),
                **style,
            )
            axes.fill_between(
                across,
                values.min(axis=0),
                values.max(axis=0),
                color=style["color"],
                alpha=0.15,
                lw=0,
            )
        axes.grid(True)
        if series:
            wide = max(len(short(name)) for name in series) > 12
            axes.figure.legend(loc="outside lower center", ncols=2 if wide else 3, columnspacing=1)
        return axes

    def curves(self, key: str, label: str, histories: Mapping[str, Sequence[History]]) -> Axes:
        """One logged score against the epoch, for as long as all of a model's seeds trained."""
        series = {}
        for name, seeds in histories.items():
            if key in seeds[0][0]:
                epochs = min(map(len, seeds))
                series[name] = (
                    range(1, epochs + 1),
                    [[row[key] for row in h[:epochs]] for h in seeds],
                )
        axes = self.lines("epoch", label, series)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        return axes

    def points(self, x: str, y: str, places: Mapping[str, tuple[float, float]]) -> Axes:
        axes = self.lines(x, y, {name: ([max(a, 1e-3)], [b]) for name, (a, b) in places.items()})
        for line in axes.lines:
            line.set(linestyle="none", markersize=9)
        logarithmic(axes, "x")
        return axes

    def intervals(self, x: str, rows: Mapping[str, Sequence[Any]], shares: bool = True) -> Axes:
        """A row is a mean, its interval's ends, and the single seeds."""
        axes = canvas(x, "", 0.9 + 0.4 * len(rows))
        for y, (name, (mean, low, high, seeds)) in enumerate(rows.items()):
            axes.errorbar(
                mean,
                y,
                xerr=[[max(mean - low, 0)], [max(high - mean, 0)]],
                capsize=3,
                ms=7,
                **self.styles[name],
            )
            axes.plot(seeds, [y + 0.25] * len(seeds), "|", color=self.styles[name]["color"])
        axes.set_yticks(range(len(rows)), [short(name) for name in rows])
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.grid(True, axis="x")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
        if shares:
            percent(axes.xaxis)
        return axes

    def bars(self, x: str, values: Mapping[str, float]) -> Axes:
        axes = canvas(x, "", 0.9 + 0.4 * len(values))
        colours = [self.styles[name]["color"] for name in values]
        axes.bar_label(
            axes.barh(range(len(values)), list(values.values()), color=colours),
            fmt="{:,.0f}",
            padding=3,
        )
        axes.set_yticks(range(len(values)), [short(name) for name in values])
        axes.set(xticks=[], xmargin=0.25)
        axes.invert_yaxis()
        return axes


def heatmap(
    x: str, y: str, values: np.ndarray, columns: Sequence[str], rows: Sequence[str], cell: str = ""
) -> Axes:
    """`cell` formats the numbers, which are written in where they fit."""
    axes = canvas(x, y, 4.4)
    wide = max(map(len, columns)) * len(columns) > 36
    axes.imshow(values, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    axes.set_xticks(range(len(columns)), [short(c, 14) for c in columns], rotation=90 * wide)
    axes.set_yticks(range(len(rows)), [short(row, 14) for row in rows])
    if cell and len(columns) <= 8:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if value > 0.55 * values.max() else "black"
            axes.text(
                column, row, cell.format(value), ha="center", va="center", color=colour, size=9
            )
    return axes


def history_chart(history: History, metric: str) -> Axes:
    """One training's losses in one panel, and its score in another."""
    losses = [key for key in history[0] if key.endswith("loss")]
    others = [key for key in history[0] if key not in losses]
    if f"validation_{metric}" in others:
        others = [f"validation_{metric}"]
    panels = {label: keys for label, keys in (("loss", losses), ("score", others)) if keys}
    figure = Figure(figsize=(4.5 * len(panels), 3.4), layout="constrained")
    styles = Chart([*losses, *others]).styles
    for number, (label, keys) in enumerate(panels.items(), 1):
        axes: Axes = figure.add_subplot(1, len(panels), number, xlabel="epoch")
        axes.set_ylabel(keys[0].replace("_", " ") if len(keys) == 1 else label)
        for key in keys:
            values = [row[key] for row in history]
            axes.plot(range(1, len(values) + 1), values, label=key.replace("_", " "), **styles[key])
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(True)
        axes.legend()
    return axes
