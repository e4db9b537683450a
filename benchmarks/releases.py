"""This checkout beside another, which has its own .venv. Neither is changed.

repro     the default `dvc repro` from nothing, in a new project of each; only when named
sst2      `init` and `dvc repro` on that set's training file, in a new project of each; only alone
rerun     the overhead of changing one setting of a small model, and running `dvc repro` again
label     25,000 raw reviews through `simple_rnn`, on one core

`repro` and `sst2` also show where this checkout's time went, and what more cores would gain.
The last two use the projects of `repro`, or else projects with just their own two models.

Usage: python benchmarks/releases.py OLD_CHECKOUT [repro] [sst2] [rerun] [label]
"""

import ctypes
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from accuracy import find
from common import (
    CORES,
    ENVIRONMENT,
    ROOT,
    ROUNDS,
    Worker,
    call,
    chosen,
    header,
    ratios,
    rounds,
    row,
    spread,
)

from pipeline.classify.data import imdb
from pipeline.files import read_json, write_json
from pipeline.params import edit_yaml, read_yaml, yaml_text

SMALL, LABELLER = "book_embedding_rnn", "simple_rnn"
ADOPT_ORPHANS = 36  # prctl's PR_SET_CHILD_SUBREAPER
STAGE = re.compile(r"Running stage '(\w+)")
TRAINED = re.compile(r": trained seeds? ([\d, ]+?)(?:, in (\d+) folds .*,)? in ([\d,]+) s;")
MORE_CORES = (8, 16)


class Release:
    def __init__(self, checkout, python, project, *options):
        self.python, self.project = python, project
        path = os.pathsep.join([str(python.parent), ENVIRONMENT["PATH"]])
        self.environment = ENVIRONMENT | {"PATH": path, "PYTHONPATH": str(checkout)}
        call(["rnnlab", "init", project, *options], project.parent, self.environment)

    def run_two_models(self):
        """The labeller's speed does not depend on its weights, so it hardly trains."""
        values = read_yaml(file := self.project / "params.yaml")
        models = values["models"] = {name: values["models"][name] for name in (LABELLER, SMALL)}
        values["inputs"] = {x["input"]: values["inputs"][x["input"]] for x in models.values()}
        models[LABELLER]["epochs"] = 1
        values["inputs"][models[LABELLER]["input"]]["encode"]["start"] = "random"
        write_json(file, values)
        self.repro()

    def repro(self):
        """Wall and processor seconds. The latter count every descendant, orphans too."""
        before, began = _children_seconds(), time.perf_counter()
        pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        variables = self.environment | {"PYTHONUNBUFFERED": "1"}
        with subprocess.Popen(["dvc", "repro"], cwd=self.project, env=variables, **pipe) as run:
            self.said = [(time.perf_counter() - began, line) for line in run.stdout]
        self.wall = time.perf_counter() - began
        if run.returncode:
            sys.exit("".join(line for _, line in self.said[-50:]) + "dvc repro failed.")
        return self.wall, _children_seconds() - before

    def rerun(self):
        """`repro` with a new learning rate: its seconds, those less training, and training's."""
        values = edit_yaml(file := self.project / "params.yaml")
        values["models"][SMALL]["learning_rate"] = values["models"][SMALL]["learning_rate"] * 1.01
        file.write_text(yaml_text(values), "utf-8")
        began, seeds = time.time(), []
        wall, processor = self.repro()
        for file in (self.project / "artifacts/timings").iterdir():
            if file.stat().st_mtime > began and (found := read_json(file).get("seconds")):
                seeds += found.values() if isinstance(found, dict) else [found]
        waited = max(*seeds, sum(seeds) / len(CORES))  # seeds train side by side
        return wall, processor, wall - waited, processor - sum(seeds), sum(seeds)

    def work(self):
        values = read_yaml(self.project / "params.yaml")
        return values["seeds"], {name: x.get("epochs") for name, x in values["models"].items()}


def _children_seconds():
    """A process counts once it has been waited for, so this waits for those that are left."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(titles, measure, releases, count):
    found = [[measure(release) for release in releases] for _ in range(count)]
    for number, title in enumerate(titles):
        old, new = ([each[side][number] for each in found] for side in (0, 1))
        row(title, *(f"{statistics.median(x):.1f}" for x in (old, new)), spread(ratios(old, new)))


def parts_of(release):
    """The last run in parts: a kind of stage, wall seconds, and how many jobs shared those.

    A stage lasts until the next begins, so it includes DVC's work on it.
    """
    starts = [(at, found[1]) for at, line in release.said if (found := STAGE.match(line))]
    for (began, stage), (ended, _) in pairwise([(0, "DVC's start"), *starts, (release.wall, "")]):
        seconds, jobs = ended - began, 1
        said = "".join(line for at, line in release.said if began <= at < ended)
        if found := TRAINED.search(said):
            training = min(seconds, int(found[3].replace(",", "")))
            yield stage, training, len(found[1].split(",")) * (int(found[2] or 0) + 1)
            seconds -= training
        elif stage == "learning_curve":
            jobs = len(read_json(release.project / "artifacts/learning_curve.json")["points"]) or 1
        yield stage, seconds, jobs


def scaling(release):
    """Amdahl's law for each part, if its jobs are equally long and each has one core at most."""

    def on(cores, seconds, jobs):
        return seconds * min(jobs, len(CORES)) / jobs * math.ceil(jobs / cores)

    parts = defaultdict(float)
    for stage, seconds, jobs in parts_of(release):
        parts[stage, jobs] += seconds
    titles = [f"{cores} cores" for cores in (len(CORES), *MORE_CORES)]
    header("Wall seconds: measured, then projected", "Stage", "Jobs side by side", *titles)
    totals = [0.0] * len(titles)
    for (stage, jobs), seconds in parts.items():
        found = [seconds, *(on(cores, seconds, jobs) for cores in MORE_CORES)]
        totals = [total + x for total, x in zip(totals, found, strict=True)]
        row(stage, str(jobs), *(f"{x:.1f}" for x in found))
    serial = sum(seconds for (_, jobs), seconds in parts.items() if jobs == 1)
    row("All", "", *(f"{total:.1f}" for total in totals))
    row("Serial share", "", *(f"{serial / total:.0%}" for total in totals))
    row("Times as fast", "", *(f"{totals[0] / total:.2f}" for total in totals))


def accuracies(releases):
    old, new = (read_json(x.project / "reports/metrics.json") for x in releases)
    header("Validation accuracy in percent, mean over seeds", "Model", "Old", "New", "Change")
    for name in (name for name in new if name in old):
        before, after = (100 * x[name]["validation"]["accuracy"] for x in (old, new))
        row(name, f"{before:.2f}", f"{after:.2f}", f"{after - before:+.2f}")


def label(releases, texts):
    write_json(texts, reviews := [review.text for review in imdb.load(["train"])["train"]])
    teams = {x: [Worker(x.python, x.environment)] for x in releases}
    for release, (worker,) in teams.items():
        model = release.project / "models" / LABELLER
        worker.send(job="__main__:labelling", model=model, texts=texts).answer()
    old, new = rounds(teams, len(reviews)).values()
    rates = (f"{statistics.median(x):,.0f}" for x in (old, new))
    row(f"Raw reviews a second, {LABELLER}", *rates, spread(ratios(new, old)))


def warmed_up(checkouts, scratch, *options):
    """A run of a few steps comes first, so that neither compiles its kernels while it is timed."""
    releases = []
    for name, (checkout, python) in zip(("old", "new"), checkouts, strict=True):
        short = Release(checkout, python, scratch / f"{name}-short", *options)
        values = read_yaml(short.project / "params.yaml")
        values["seeds"], values["dataset"]["limit"] = [0], 600
        for model in values["models"].values():
            model |= {"epochs": 1, "min_steps": 0} if "epochs" in model else {}
        write_json(short.project / "params.yaml", values)
        call(["dvc", "repro", "evaluate"], short.project, short.environment)
        releases.append(Release(checkout, python, scratch / name, *options))
    return releases


def own_data(releases):
    header("One round", "", "Old", "New", "Times as fast")
    compare([f"sst2, {kind} seconds" for kind in ("wall", "processor")], Release.repro, releases, 1)
    scaling(releases[1])


def main(old, parts, scratch):
    if not (python := old / ".venv/bin/python").exists():
        sys.exit(f"{python} is missing. Run `make environment` in that checkout.")
    ctypes.CDLL(None).prctl(ADOPT_ORPHANS, 1, 0, 0, 0)
    checkouts = [(old, python), (ROOT, Path(sys.executable))]
    if "sst2" in parts:
        return own_data(warmed_up(checkouts, scratch, "--data", find("sst2_train.csv")))
    releases = warmed_up(checkouts, scratch)
    if "repro" not in parts:
        for release in releases:
            release.run_two_models()
    if releases[0].work() != releases[1].work():
        print("The two differ in their models, epochs or seeds, so this is not the same work.")
    kinds = ["wall seconds", "processor seconds"]
    if "repro" in parts:
        header("One round", "", "Old", "New", "Times as fast")
        compare([f"From nothing, {kind}" for kind in kinds], Release.repro, releases, 1)
        scaling(releases[1])
        accuracies(releases)
    if {"rerun", "label"} & set(parts):
        header("Medians, and each ratio's range", "", "Old", "New", "Times as fast")
    if "rerun" in parts:
        titles = [f"{what}, {kind}" for what in ("Rerun", "Its overhead") for kind in kinds]
        compare([*titles, "Its training, processor seconds"], Release.rerun, releases, ROUNDS)
    if "label" in parts:
        label(releases, scratch / "texts.json")


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    parts = chosen(sys.argv[2:], ["repro", "sst2", "rerun", "label"], ["rerun", "label"])
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), parts, Path(scratch))
