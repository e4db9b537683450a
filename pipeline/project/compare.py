"""Today's metrics against those of a git revision, beside the noise between seeds."""

import json
import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy import special

from pipeline.errors import UserError
from pipeline.files import read_json
from pipeline.reporting.document import Paragraph, Table, markdown
from pipeline.stats import LEVEL
from pipeline.study.dvc import git
from pipeline.study.place import Place

# What a model without seeds, such as the baseline, may lose. It covers rounding elsewhere.
FLOOR = 0.002
PASSED, REGRESSED, REFUSED = 0, 1, 3  # exit codes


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


def _commit(root: Path, revision: str) -> str:
    """DVC keeps an experiment as a ref of its own."""
    listing = ["for-each-ref", "--sort=-committerdate", "--format=%(refname)", "refs/exps"]
    refs = [ref for ref in (git(root, *listing) or "").split() if ref.endswith(f"/{revision}")]
    for name in (revision, *refs):
        if commit := git(
            root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        ):
            return commit
    raise UserError(
        f"{revision} is no git revision or DVC experiment here. Check its name, or fetch it."
    )


def _refusal(then: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    if "validation_rows" not in then:
        return "its results do not say which rows they were validated on"
    if then["validation_rows"] != now.get("validation_rows"):
        return "the validation rows differ, so a change of score may be a change of rows"
    if (then["metric"], then.get("focus")) != (now["metric"], now.get("focus")):
        return "the metric or its focus differs, and with it the decision rule"
    return None


def _outcome(change: Change, tests: int, verdict: Mapping[str, Any]) -> str:
    """One seed shows no noise. It is still judged where the change is wider than its interval."""
    noise, unsure = change.noise(tests), "within noise"
    if noise is None:
        low, high = verdict["models"].get(change.row, {}).get("interval", (0, math.inf))
        noise, unsure = max(high - low, FLOOR), "cannot judge" if change.gap else "the same"
    if abs(change.gap) <= noise:
        return unsure
    return "better" if (change.gap > 0) == verdict["higher_is_better"] else "WORSE"


def compare(revision: str, place: Place) -> tuple[str, int]:
    """A Markdown summary, and an exit code."""
    names = ("seeds.json", "verdict.json")
    if not all((place.reports / name).is_file() for name in names):
        raise UserError(f"there are no results in {place.reports}. Run `dvc repro` first.")
    now, verdict = (read_json(place.reports / name) for name in names)
    commit = _commit(place.root, revision)
    saved = [git(place.reports, "show", f"{commit}:./{name}") for name in names]
    if not all(saved):
        return markdown(
            Paragraph(f"{revision} has no results, so there is nothing to compare.")
        ), PASSED
    then, earlier = (json.loads(text or "") for text in saved)
    if reason := _refusal(earlier, verdict):
        fix = "To judge two saved models on the same rows, give rnnlab evaluate --model twice."
        return markdown(Paragraph(f"Cannot compare with {revision}: {reason}. {fix}")), REFUSED

    changes = [
        Change(row, split, metric, list(then[row][split][metric].values()), list(seeds.values()))
        for row, splits in now.items()
        for split, metrics in splits.items()
        for metric, seeds in metrics.items()
        if metric in then.get(row, {}).get(split, {})
    ]
    judged = [c for c in changes if (c.split, c.metric) == ("validation", verdict["metric"])]
    tests = max(len(judged), 1)
    outcomes = {change.row: _outcome(change, tests, verdict) for change in judged}
    rows = [
        [
            change.row,
            f"{change.split} {change.metric}",
            outcomes[change.row] if change in judged else "",
            *(f"{statistics.fmean(values):.4f}" for values in (change.before, change.after)),
            f"{change.gap:+.4f}".replace("-", "−"),
            "one seed" if (noise := change.noise(tests)) is None else f"±{noise:.4f}",
        ]
        for change in sorted(changes, key=lambda change: change not in judged)
    ]
    worse, unsure = ([r for r, x in outcomes.items() if x == w] for w in ("WORSE", "cannot judge"))
    said = f"Against {revision}, validation {verdict['metric']} is shown to be worse for "
    said += f"{', '.join(worse) or 'no model'}."
    if unsure:
        said += f" One seed cannot judge so small a change of {', '.join(unsure)}: list more seeds."
    for word, found in (("New", now.keys() - then.keys()), ("Gone", then.keys() - now.keys())):
        said += f" {word}: {', '.join(sorted(found))}." * bool(found)
    table = Table(["Model", "Metric", "Verdict", "Before", "Now", "Change", "Seed noise"], rows, 3)
    return f"{markdown(Paragraph(said))}\n\n{markdown(table)}", REGRESSED if worse else PASSED
