"""What gates do, shown by an experiment that needs them. benchmarks/recall.py measures it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.files import read_json
from pipeline.reporting.charts import Chart, logarithmic, percent, svg
from pipeline.reporting.document import Block, Figure, Heading, Paragraph

MEASURED = Path(__file__).with_suffix(".json")
NAMES = {"simple_rnn": "SimpleRNN", "gru": "GRU", "lstm": "LSTM"}
RELIABLE = 0.9
GATES = (
    "A plain recurrent cell rewrites its whole state at every word. What it read early is "
    "multiplied again and again until little is left, and so is the gradient that would teach it "
    "to remember. A gate is a learnt valve that says how much of the old state to keep. Through "
    "an open gate, a memory passes almost unchanged, and so does the gradient. A GRU has two "
    "gates; an LSTM has three, and a separate memory."
)
POOLING = (
    "Your task may need less of this. A model that decides from the highest or the mean value of "
    "each unit has a short path from every word, so SimpleRNN can come much closer there."
)


def section() -> list[Block]:
    measured = read_json(MEASURED)
    delays = measured["delays"]
    # By cell: (seeds, delays).
    accuracy = {
        NAMES[cell]: np.transpose([x["accuracy"] for x in results])
        for cell, results in measured["cells"].items()
    }
    return [
        Heading("What gates do"),
        Paragraph(GATES),
        Paragraph(
            "This experiment comes with rnnlab, and did not use your data. A text is one of "
            f"{measured['cues']} cue words and then filler, and a network of {measured['units']} "
            f"units has {measured['steps']:,} steps to learn to name the cue from its last state. "
            + findings(delays, accuracy)
        ),
        _figure(delays, accuracy, 1 / measured["cues"]),
        Paragraph(POOLING),
    ]


def findings(delays: list[int], accuracy: Mapping[str, np.ndarray]) -> str:
    """Written from the numbers, so that the words follow the figure."""
    said = []
    for name, seeds in accuracy.items():
        means = seeds.mean(axis=0)
        passed = int(np.cumprod(means >= RELIABLE).sum())
        if passed == len(delays):
            said.append(f"{name} manages that at every delay tried, up to {delays[-1]} words.")
        else:
            reach = f"up to {delays[passed - 1]} words" if passed else "at no delay"
            said.append(f"{name} manages that {reach}, and has {means[-1]:.0%} at {delays[-1]}.")
    return " ".join([f"The aim is to be right {RELIABLE:.0%} of the time.", *said])


def _figure(delays: list[int], accuracy: Mapping[str, Any], chance: float) -> Figure:
    series = {name: (delays, seeds) for name, seeds in accuracy.items()}
    axes = Chart(list(series)).lines("words between the cue and the end", "cues recalled", series)
    axes.axhline(chance, color="#555555", linestyle=":")
    axes.set_ylim(0, 1.04)
    logarithmic(axes, "x")
    axes.set_xticks(delays)
    percent(axes.yaxis)
    reading = "Lines are means, and bands span the seeds. The dotted line is guessing."
    return Figure("recall", "Recalling a word after a delay", reading, svg(axes))
