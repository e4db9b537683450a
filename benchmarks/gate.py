"""How often the champion's gate promotes a better and a worse model.

Usage: python benchmarks/gate.py [simulations] [rows]

simulations  Seeded draws of two models that are three points apart in accuracy.
rows         `dvc repro` with the baseline on 1,200 rows of sst2's training file, and again with
             twice and with half as many.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas
from accuracy import find
from common import ENVIRONMENT, call, chosen, header, row

from pipeline import params
from pipeline.production import gate
from pipeline.reporting.metric import Metric

SIZES = (20, 50, 100, 130, 200, 500, 1200, 5000, 20_000)
DISAGREEMENTS = (0.03, 0.1, 0.2, 0.3)  # the share of rows on which just one of the two is right
ROWS = 1200


def promoted(rows, lead, disagree, folds):
    rng, accuracy = np.random.default_rng(0), Metric("accuracy", "accuracy")
    ends = np.cumsum([(disagree + lead) / 2, (disagree - lead) / 2, 0.85 * (1 - disagree)])
    passed = []
    for _ in range(1000 if rows <= ROWS else 100):
        kind = np.searchsorted(ends, rng.random(rows))
        values = (1.0 * np.isin(kind, [own, 2]) for own in (0, 1))
        paired = gate.Paired(accuracy, *values, folds=np.arange(rows) % folds)
        passed.append(gate.compare(paired, params.Verdict().margin).passed)
    return np.mean(passed)


def simulations():
    title = "Promoted in 1,000 draws (100 on over 1,200 rows), over the disagreements"
    header(title, "Rows", "Worse, one split", "Worse, five folds", "Better, five folds")
    for rows in SIZES:
        cases = ((-0.03, 1), (-0.03, 5), (0.03, 5))
        found = [[promoted(rows, lead, x, folds) for x in DISAGREEMENTS] for lead, folds in cases]
        row(f"{rows:,}", *(f"{min(shares):.1%} to {max(shares):.1%}" for shares in found))


def rerun(project, data):
    """What the gate says."""
    data.to_csv(project / "data.csv", index=False)
    options = {"cwd": project, "env": ENVIRONMENT, "text": True}
    return re.search(r"is the (.*)", subprocess.check_output(["dvc", "repro"], **options))[1]


def rows():
    data = pandas.read_csv(find("sst2_train.csv")).sample(frac=1, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "first")
        project.mkdir()
        data[:ROWS].to_csv(project / "data.csv", index=False)
        call(["rnnlab", "init", ".", "--data", "data.csv", "--no-pretrained"], project)
        values = params.edit_yaml(project / "params.yaml")
        values["models"] = {"baseline": values["models"]["baseline"]}
        values["inputs"]["words"]["encode"] = {"dimension": 8}  # the baseline reads no vectors
        (project / "params.yaml").write_text(params.yaml_text(values), "utf-8")
        rerun(project, data[:ROWS])
        header(f"Against a champion of {ROWS:,} rows", "Rows", "The new model is the")
        for count in (2 * ROWS, ROWS // 2):
            copy = shutil.copytree(project, Path(folder, str(count)))
            row(f"{count:,}", rerun(copy, data[:count]))


if __name__ == "__main__":
    for word in chosen(sys.argv[1:], ["simulations", "rows"], ["simulations", "rows"]):
        {"simulations": simulations, "rows": rows}[word]()
