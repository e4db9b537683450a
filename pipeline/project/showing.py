"""What `init` shows of the data, so that a misreading is seen before anything trains."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pipeline.classify.data import labels
from pipeline.classify.data.preparing import Prepared
from pipeline.classify.data.settings import Dataset
from pipeline.classify.data.splitting import Item
from pipeline.classify.targets.names import class_key

MOST_CLASSES = 12  # that are listed
OFTEN = 5  # rows of one text that are worth a line


def account(data: Prepared, dataset: Dataset) -> Iterator[str]:
    summary, train = data.summary, data.splits["train"]
    files = summary["files"]
    sizes = [f"{file['rows']:,} {name}" for name, file in files.items()]
    yield (
        f"Read {files['training']['rows']:,} rows."
        if len(files) == 1
        else f"Read {', '.join(sizes)} rows."
    )
    yield f"  A text: {train[0].row.text[:70]!r}"
    yield from _scores(train) if dataset.target == "score" else _classes(data)

    unusable = {why: sum(file[why] for file in files.values()) for why in ("empty", "unlabelled")}
    if left_out := _reasons(unusable | summary["left_out"]):
        yield f"  Left out: {left_out}."
    if unscored := _reasons(summary["unscored"]):
        yield f"  Trained on, but not scored: {unscored}."
    if data.commonest[1] >= OFTEN:
        text, rows = data.commonest
        yield f"  One text fills {rows:,} rows, and counts once at most in a score: {text[:40]!r}"
    if conflicts := sum(file["in conflict"] for file in files.values()):
        yield f"  {conflicts:,} rows have the text of another row, and a different label."
    yield from _splits(data, dataset)


def _classes(data: Prepared) -> Iterator[str]:
    train, classes = data.splits["train"], data.target.classes
    counts = Counter(key for item in train for key in item.classes)
    ranked = sorted(classes, key=lambda name: -counts[class_key(name)])
    listed = [f"{name[:40]!r} {counts[class_key(name)]:,}" for name in ranked]
    if len(listed) > MOST_CLASSES:
        listed[MOST_CLASSES - 3 : -3] = ["..."]
    kind = "labels, any number a row" if data.summary["multi_label"] else "classes, one a row"
    yield f"  Target: {len(classes):,} {kind}. In training: {', '.join(listed)}"
    if bare := sum(not item.classes for item in train):
        yield f"  {bare:,} training rows have none of the labels."
    for split, unknown in data.summary["unknown"].items():
        if unknown:
            names = ", ".join(repr(name[:40]) for name in list(unknown)[:MOST_CLASSES])
            yield f"  In {split}, but not in training: {names}"


def _scores(train: Sequence[Item]) -> Iterator[str]:
    scores = labels.scores_of(item.row for item in train)
    yield (
        f"  Target: a score, from {min(scores):,.10g} to {max(scores):,.10g}, with the median "
        f"{statistics.median(scores):,.10g}."
    )


def _reasons(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} ({why})" for why, count in counts.items() if count)


def _splits(data: Prepared, dataset: Dataset) -> Iterator[str]:
    scored, sizes = data.splits["validation"], data.summary["fold_rows"]
    yield f"  Training: {_size(data.splits['train'], dataset)}"
    if len(sizes) == 1:
        yield f"  Validation: {_size(scored, dataset)}"
    elif dataset.time_column:
        for fold in range(len(sizes)):
            rows = [item for item in scored if item.fold == fold]
            yield f"  Scored in fold {fold}: {_size(rows, dataset)}"
    else:
        each = ", ".join(f"{size:,}" for size in sizes)
        yield f"  Scored: {_size(scored, dataset)}, in folds of {each}"
    if data.splits["test"]:
        yield f"  Test: {_size(data.splits['test'], dataset)}"


def _size(items: Sequence[Item], dataset: Dataset) -> str:
    size = f"{len(items):,} rows"
    if dataset.group_column:
        size += f" of {len({item.group for item in items}):,} groups"
    if dataset.time_column:
        from pipeline.text.dates import written

        times = [item.row.time for item in items]
        size += ", from {} to {}".format(*written([min(times), max(times)]))
    return size
