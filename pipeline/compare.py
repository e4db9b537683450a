"""Today's metrics against those of a git revision, beside the noise between seeds."""

import json
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from scipy import special

from pipeline.errors import UserError
from pipeline.files import read_json
from pipeline.reporting.document import Paragraph, Table, markdown
from pipeline.stats import LEVEL

# What a model without seeds, such as the baseline, may lose. It covers rounding elsewhere.
FLOOR = 0.002


@dataclass(frozen=True)
class Change:
    row: str
    split: str
    metric: str
    before: list[float]
    after: list[float]

    @property
    def gap(self) -> float:
        return statistics.fmean(self.after) - statistics.fmean(self.before)

    def noise(self, tests: int) -> float | None:
        """The loss that seeds alone exceed with probability LEVEL / tests. One seed shows none."""
        freedom = len(self.before) + len(self.after) - 2
        if not freedom:
            return None
        squares = sum(statistics.pvariance(x) * len(x) for x in (self.before, self.after))
        error = (squares / freedom * (1 / len(self.before) + 1 / len(self.after))) ** 0.5
        return max(error * float(special.stdtrit(freedom, 1 - LEVEL / tests)), FLOOR)


def _at_revision(revision: str, path: Path) -> bytes | None:
    def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(["git", *arguments], capture_output=True, check=False)

    commit = git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if commit.returncode:
        raise UserError(f"{revision} is no git revision here. Check its name, or fetch it.")
    shown = git("show", f"{commit.stdout.decode().strip()}:./{path.as_posix()}")
    return None if shown.returncode else shown.stdout


def compare(revision: str, folder: Path) -> tuple[str, bool]:
    """A Markdown summary, and whether the main metric got worse on validation."""
    if not (folder / "seeds.json").is_file():
        raise UserError(f"there is no {folder / 'seeds.json'}. Run `dvc repro` first.")
    now = read_json(folder / "seeds.json")
    verdict = read_json(folder / "verdict.json")
    if (saved := _at_revision(revision, folder / "seeds.json")) is None:
        return markdown(
            Paragraph(f"{revision} has no {folder / 'seeds.json'}, so there is nothing to compare.")
        ), False
    then = json.loads(saved)
    changes = [
        Change(row, split, metric, list(then[row][split][metric].values()), list(seeds.values()))
        for row, splits in now.items()
        for split, metrics in splits.items()
        for metric, seeds in metrics.items()
        if metric in then.get(row, {}).get(split, {})
    ]
    judged = [c for c in changes if (c.split, c.metric) == ("validation", verdict["metric"])]
    sign = 1 if verdict["higher_is_better"] else -1
    rows = []
    worse = []
    for change in sorted(changes, key=lambda change: change not in judged):
        noise, outcome = change.noise(max(len(judged), 1)), ""
        if change in judged and noise is not None:
            outcome = (
                "within noise"
                if abs(change.gap) <= noise
                else "better"
                if sign * change.gap > 0
                else "WORSE"
            )
            worse += [change.row] * (outcome == "WORSE")
        numbers = [f"{statistics.fmean(values):.4f}" for values in (change.before, change.after)]
        numbers += [
            f"{change.gap:+.4f}".replace("-", "−"),
            "one seed" if noise is None else f"±{noise:.4f}",
        ]
        rows.append([change.row, f"{change.split} {change.metric}", outcome, *numbers])

    said = (
        f"Against {revision}, validation {verdict['metric']} is worse beyond the seeds' noise for "
    )
    said += f"{', '.join(worse) or 'no model'}."
    if any(change.noise(1) is None for change in judged):
        said += " Rows with one seed on both sides show no noise, and cannot be judged."
    for word, names in (("New", now.keys() - then.keys()), ("Gone", then.keys() - now.keys())):
        said += f" {word}: {', '.join(sorted(names))}." * bool(names)
    table = Table(["Model", "Metric", "Verdict", "Before", "Now", "Change", "Seed noise"], rows, 3)
    return f"{markdown(Paragraph(said))}\n\n{markdown(table)}", bool(worse)
